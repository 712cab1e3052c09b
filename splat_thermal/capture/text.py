"""Tables of numbers in text files, as people and spreadsheets save them, and the timestamps in them."""

import re
import unicodedata
from decimal import Decimal
from itertools import pairwise
from pathlib import Path

import numpy as np

from splat_thermal.errors import InputError, reading

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")
_NO_NUMBER = re.compile(r"[+-]?(nan|inf(inity)?|n/a)", re.IGNORECASE)
_CELL = re.compile(r"[^\s,;|\"']+")


def read_text(path: Path) -> str:
    """With plain spaces, digits and minus signs in place of the typographic ones that pasting brings."""
    return unicodedata.normalize("NFKC", path.read_text(encoding="utf-8-sig")).replace("\N{MINUS SIGN}", "-")


def read_rows(path: Path, what: str, columns: str) -> list[list[Decimal]]:
    """The rows under any titles, each with the named `columns`. Decimal keeps every nanosecond of an epoch time.

    A header may put the columns in another order, and words after a row's numbers, such as a file's name, are ignored.
    """
    with reading(path, what):
        lines = read_text(path).splitlines()
    rows: list[list[Decimal]] = []
    names = layout = columns.split()
    for number, line in enumerate(lines, 1):
        content = line.partition("#")[0]
        cells = _CELL.findall(content.replace(",", ".") if ";" in content and "." not in content else content)
        numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        # A first row with a damaged time must not pass for a title.
        is_row = cells and (numeric[0] or _NO_NUMBER.fullmatch(cells[0]) or sum(numeric) >= max(len(names) - 1, 4))
        if not rows and not is_row:
            header = _column_names(line)[: len(names)]
            layout = header if sorted(header) == sorted(names) else layout
        elif cells:
            if sum(numeric[: len(names)]) < len(names) or any(numeric[len(names) :]):
                raise InputError(
                    f"Line {number} of {path} should hold `{' '.join(layout)}` as numbers with decimal points, "
                    f"not {line[:120]!r}."
                )
            rows.append([Decimal(cells[layout.index(name)]) for name in names])
    if not rows:
        raise InputError(f"{path} holds no lines of the form `{columns}`.")
    return rows


def _column_names(line: str) -> list[str]:
    """A header in TUM's terms: `Timestamp [s], pos_x, Q_w` is `time tx qw`."""
    cells = _CELL.findall(re.sub(r"#|\[.*?\]|\(.*?\)", " ", line.lower()))
    return [("q" if cell[0] == "q" else "t") + cell[-1] if cell[-1] in "wxyz" else "time" for cell in cells]


def nanoseconds(times: list[Decimal], path: Path) -> np.ndarray:
    """Times in seconds or nanoseconds, told apart by their spacing: no camera takes 1 ns or 10 days over a frame."""
    steps = sorted(abs(later - earlier) for earlier, later in pairwise(times))
    step = steps[len(steps) // 2] if steps else Decimal(1)
    whole = all(time.as_tuple().exponent == 0 for time in times)
    if step < 10**6 and (step > 1000 or (whole and step > 1)):
        raise InputError(
            f"The times in {path} are {step} apart, and their unit is unclear. "
            "Write them as nanoseconds, or as seconds with a decimal point."
        )
    stamps = [round(time if step >= 10**6 else time * 10**9) for time in times]
    if max(map(abs, stamps)) >= 2**62:
        raise InputError(f"A time in {path} is too large: {max(times, key=abs)}.")
    return rising(np.array(stamps, np.int64), path)


def rising(stamps_ns: np.ndarray, path: Path) -> np.ndarray:
    if len(wrong := np.flatnonzero(np.diff(stamps_ns) <= 0)):
        earlier, later = stamps_ns[wrong[0] : wrong[0] + 2] * 1e-9
        raise InputError(
            f"The times in {path} must rise, but entry {wrong[0] + 2} is {later:.6f} s after {earlier:.6f} s."
        )
    return stamps_ns


def read_timestamps(path: Path) -> np.ndarray:
    return nanoseconds([row[0] for row in read_rows(path, "the timestamps", "time")], path)
