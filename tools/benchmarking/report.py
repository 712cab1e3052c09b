"""The tables, which are printed as each ends and written after every row."""

from collections.abc import Iterable
from pathlib import Path

from splat_thermal.quality.tables import Row, Table
from splat_thermal.storage import write_text


class Report:
    def __init__(self, path: Path, conditions: str) -> None:
        self.path, self.text = path, f"{conditions}\n"
        print(self.text, flush=True)

    def add(self, title: str, rows: Iterable[Row]) -> None:
        seen, table = [], ""
        try:
            for row in rows:
                seen.append(row)
                table = f"\n## {title.rstrip('.')}\n\n{Table([seen], []).as_markdown()}"
                write_text(self.path, self.text + table)
        finally:
            self.text += table
            print(table, end="", flush=True)
