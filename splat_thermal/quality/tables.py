"""One table as plain text, CSV, Markdown and LaTeX. Whatever a cell says stays text in each."""

import csv
import re
from collections.abc import Callable
from dataclasses import dataclass, replace
from io import StringIO
from pathlib import Path

from splat_thermal.errors import InputError
from splat_thermal.storage import write_text

LATEX = {char: f"\\{char}" for char in "&%$#_{}"} | {char: f"{{{char}}}" for char in "[]*"}
LATEX |= {
    char: f"\\text{name}{{}}"
    for char, name in zip("\\~^|<>", ["backslash", "asciitilde", "asciicircum", "bar", "less", "greater"], strict=True)
}
SUFFIXES = "html", "csv", "md", "tex", "png"


@dataclass(frozen=True)
class Number:
    value: float
    digits: int | None = None  # After the point. None shows it as short as it can be.
    best: Callable | None = None  # min or max, if one value beats another.

    def __str__(self) -> str:
        return f"{self.value:.10g}" if self.digits is None else f"{self.value:.{self.digits}f}"


Row = dict[str, str | Number]


def unranked(row: Row) -> Row:
    return {name: replace(cell, best=None) if isinstance(cell, Number) else cell for name, cell in row.items()}


@dataclass(frozen=True)
class Table:
    groups: list[list[Row]]  # Rows compete only within their group.
    notes: list[str]
    details: tuple[str, ...] = ()  # Columns that only CSV has. Elsewhere the notes say as much.

    @property
    def rows(self) -> list[Row]:
        return [row for group in self.groups for row in group]

    def headings(self, details: bool = False) -> list[str]:
        """In the order that the rows give them. Without `details`, only of the columns that hold anything."""
        order: list[str] = []
        for row in self.rows:
            for index, name in enumerate(row):
                if name not in order:
                    order.insert(
                        min((order.index(n) for n in list(row)[index:] if n in order), default=len(order)), name
                    )
        filled = (name for name in order if name not in self.details and any(row.get(name) for row in self.rows))
        return order if details else list(filled)

    def numeric(self, heading: str) -> bool:
        return any(isinstance(row.get(heading), Number) for row in self.rows)

    def cells(self) -> list[list[list[tuple[str, bool]]]]:
        """For each group, row and heading: the text, and whether it is the best of several."""
        headings = self.headings()
        return [
            [
                [(" ".join(str(row.get(name, "")).split()), _wins(row, name, group)) for name in headings]
                for row in group
            ]
            for group in self.groups
        ]

    def _lines(self, escape: Callable[[str], str], bold: str) -> tuple[list[str], list[list[list[str]]]]:
        groups = [
            [[bold % escape(text) if wins else escape(text) for text, wins in row] for row in group]
            for group in self.cells()
        ]
        return list(map(escape, self.headings())), groups

    def as_text(self) -> str:
        head, groups = self._lines(str, "%s")
        lines = [head, *(row for group in groups for row in group)]
        columns = [("<>"[self.numeric(name)], max(len(line[at]) for line in lines)) for at, name in enumerate(head)]
        rows = (
            "  ".join(f"{c:{side}{width}}" for c, (side, width) in zip(line, columns, strict=True)) for line in lines
        )
        return "\n".join([*map(str.rstrip, rows), *self.notes])

    def as_csv(self) -> str:
        def cell(value: str | Number) -> str:
            if isinstance(value, Number):
                return f"{value.value:.10g}"
            return (
                f"'{value}" if value.lstrip().startswith(tuple("=+-@")) else value
            )  # Else a spreadsheet would run it.

        headings, text = self.headings(details=True), StringIO()
        rows = ([cell(row.get(name, "")) for name in headings] for row in self.rows)
        csv.writer(text, lineterminator="\n").writerows([list(map(cell, headings)), *rows])
        return text.getvalue()

    def as_markdown(self) -> str:
        def escape(text: str) -> str:
            return re.sub(r"[\\`*_\[\]|~$#]", r"\\\g<0>", text).replace("&", "&amp;").replace("<", "&lt;")

        head, groups = self._lines(escape, "**%s**")
        rule = ["---:" if self.numeric(name) else "---" for name in self.headings()]
        lines = (f"| {' | '.join(line)} |" for line in (head, rule, *(row for group in groups for row in group)))
        return "\n\n".join(["\n".join(lines), *map(escape, self.notes)]) + "\n"

    def as_latex(self) -> str:
        def escape(text: str) -> str:
            return text.translate(str.maketrans(LATEX))

        head, groups = self._lines(escape, "\\textbf{%s}")
        sides = "".join("lr"[self.numeric(name)] for name in self.headings())
        blocks = ("".join(f"{' & '.join(row)} \\\\\n" for row in group) for group in ([head], *groups))
        body = "\\hline\n".join(["", *blocks, ""])
        return "\n\n".join([f"\\begin{{tabular}}{{{sides}}}\n{body}\\end{{tabular}}", *map(escape, self.notes)]) + "\n"

    def write(self, stem: Path) -> None:
        for suffix, text in (("csv", self.as_csv()), ("md", self.as_markdown()), ("tex", self.as_latex())):
            write_text(stem.with_suffix(f".{suffix}"), text)


def _wins(row: Row, heading: str, group: list[Row]) -> bool:
    """Numbers are compared as they are shown."""
    shown = {float(str(cell)) for other in group if isinstance(cell := other.get(heading), Number) and cell.best}
    own = row.get(heading)
    if not (isinstance(own, Number) and own.best and len(shown) > 1):
        return False
    return float(str(own)) == own.best(shown)


def reserve(stem: Path, overwrite: bool) -> None:
    """A summary of runs takes the place of an earlier one, but not of other files that have its name."""
    marker = stem.with_name(f".{stem.name}")
    taken = [file for suffix in SUFFIXES if (file := stem.with_suffix(f".{suffix}")).exists()]
    if taken and not (overwrite or marker.exists()):
        raise InputError(
            f"{taken[0]} exists, and is no {stem.name} of runs. Choose another out=, or add overwrite=true."
        )
    marker.mkdir(parents=True, exist_ok=True)
