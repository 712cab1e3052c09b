"""Which column of a table is which, from the names and units in its header."""

import math
import re
from dataclasses import dataclass

# For each kind of column, the names that it goes by, the surest first. `{}` stands for the axis.
_NAMES = {
    "time": (".*stamp.*", "time.*|t", ".*time|sec(ond)?s?|[mun]s"),
    "t": ("[tp]?(rsr)?{}", "(?!.*(quat|orient|rot)).*(pos|trans).*{}", "(?!q|index).*{}"),
    "q": ("[qr]{}", "(q|.*(quat|orient|rot)).*{}"),
    "w": ("[wg](rss)?{}", ".*(gyr|angular|omega).*{}"),
    "a": ("a(rss)?{}", ".*acc.*{}"),
}
_UNIT = re.compile(r"[\[(]([^\[\]()]{0,40})[\])]|[_ ]([mun]s|[cm]m|dps)$")
_DEGREES = dict.fromkeys(("deg/s", "°/s", "dps"), math.pi / 180)
_FACTORS = {"t": {"mm": 1e-3, "cm": 1e-2}, "w": _DEGREES, "a": {"g": 9.80665}}


@dataclass(frozen=True)
class Header:
    names: list[str]  # In small letters and digits only.
    units: list[str]

    @staticmethod
    def of(line: str) -> Header:
        line = line.lower().replace("\N{GREEK SMALL LETTER MU}", "u").lstrip("#%/ \t\"'").replace('"', "").rstrip(",;|")
        bare = _UNIT.sub("", line).strip()
        separator = next((mark for mark in ";,|\t" if mark in bare), r"\s+(?![\s\[(])")
        cells = [cell.strip(" \t'") for cell in re.split(separator.replace("|", r"\|"), line.strip(" "))]
        units = ["".join(found.groups("")) if (found := _UNIT.search(cell)) else cell for cell in cells]
        return Header([re.sub(r"[\W_]", "", _UNIT.sub("", cell)) for cell in cells], units)

    def places(self, columns: list[str]) -> list[int] | None:
        """Where each of `columns`, such as `time` or `qx`, stands. None unless all are named."""
        found = []
        for column in columns:
            patterns = _NAMES.get(column) or [pattern.format(column[1]) for pattern in _NAMES[column[0]]]
            matches = (at for pattern in patterns for at, name in enumerate(self.names) if re.fullmatch(pattern, name))
            found.append(next(matches, -1))
        return found if len({-1, *found}) > len(columns) else None

    def factor(self, column: str, place: int) -> float:
        """To metres, radians a second, or m/s^2."""
        return _FACTORS.get(column[0], {}).get(self.units[place], 1.0)
