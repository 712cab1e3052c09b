"""Tables of numbers in text files, as people and spreadsheets save them, and the timestamps in them."""

import json
import re
import unicodedata
from array import array
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal
from itertools import chain, pairwise
from pathlib import Path

import numpy as np

from splat_thermal.capture.headers import Header
from splat_thermal.errors import InputError, reading

MOST_MEGABYTES = 500
LONGEST_LINE = 4000  # Characters.
EPOCH_SECONDS = 10**9, 4 * 10**9  # The years 2001 to 2096.
NUMBER = re.compile(r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:[eE][+-]?\d{1,3})?")
_NO_NUMBER = re.compile(r"[+-]?(nan|inf(inity)?|n/?a|none|null|-+$)|#.*", re.IGNORECASE)
# A spreadsheet's #N/A or #REF! is a damaged cell, and a line of # before numbers is one that was too narrow.
_COMMENT = re.compile(r"^[\s\"]*(%|//)|(?<![^\s,;|\"])#(?!N/[ADB]\b|NV\b|[A-Z/0]+[!?]|##+[\s,;]+[-\d.]+[\s,;]+[-\d])")
_SEPARATOR = re.compile(r"\s*[,;|]\s*|\s+")
_FILE = re.compile(
    rf"(?<![^\s,;|\"'])(?!{NUMBER.pattern}\s)[^\s,;|\"'][^,;|\t\"']{{0,255}}?\.(png|tiff?|jpe?g|pgm|bmp|npy)\b", re.I
)
_DATE = re.compile(r"(\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d)(\.\d+)?(Z|[+-]\d\d:?\d\d)?")


def read_text(path: Path, what: str = "text", megabytes: int = MOST_MEGABYTES) -> str:
    """With plain spaces, digits and minus signs in place of the typographic ones that pasting brings."""
    with reading(path, what), path.open("rb") as file:
        encoding = json.detect_encoding(start := file.read(1024))  # UTF-8, 16 or 32. Others have UTF-8's numbers.
        if start.startswith((b"ply\n", b"ply\r")):
            raise ValueError("it is a PLY file of points or Gaussians.")
        if "\0" in start.decode(encoding, "replace"):
            raise ValueError("it is not a text file.")
        if path.stat().st_size > megabytes * 10**6:
            raise ValueError(f"it is over {megabytes} MB, the limit for this kind of file.")
        text = path.read_text(encoding, "replace")
    return unicodedata.normalize("NFKC", text).translate({0x2212: "-", 0x2013: "-", 0x200B: "", 0xFEFF: ""})


@dataclass(frozen=True)
class Table:
    path: Path
    times: list[Decimal]  # Decimal keeps every nanosecond of an epoch time.
    unit: str  # Of the times, as the header gives it.
    values: np.ndarray  # [N, C]: the other columns that were asked for
    files: list[str]  # The image that each row names, if they do.
    places: list[int]  # Where the columns stand in a row.
    euroc: bool

    def series(self) -> tuple[np.ndarray, np.ndarray]:
        """Nanoseconds and values, without the odd row that a logger stamped as it did the one before."""
        fresh = np.array([True, *(earlier != later for earlier, later in pairwise(self.times))])
        fresh |= fresh.mean() < 0.9
        times = [time for time, keep in zip(self.times, fresh, strict=True) if keep]
        return nanoseconds(times, self.path, self.unit), self.values[fresh]


@dataclass(frozen=True)
class _Row:
    number: int
    line: str
    cells: list[str]
    file: str


def _rows(text: str) -> Iterator[_Row]:
    for number, line in enumerate(text.split("\n"), 1):
        content = _COMMENT.split(line, 1)[0] if len(line) <= LONGEST_LINE else "#"
        file = _FILE.search(content) if re.search(r"\.[a-zA-Z]{3}", content) else None
        content = _DATE.sub(_seconds, content.replace(file[0], "file") if file else content)
        content = content.replace('"', " ").replace("'", " ").strip()
        if not re.search(r"\d\.\d", content) and re.search(r";|\d\s+[-+\d]", content):
            content = re.sub(r"(?<=\d),(?=\d)", ".", content)
        yield _Row(number, line, _SEPARATOR.split(content.rstrip(",;| \t")), file[0] if file else "")


def _seconds(date: re.Match[str]) -> str:
    moment = datetime.fromisoformat(date[1] + (date[3] or ""))
    return f"{moment.replace(tzinfo=moment.tzinfo or UTC).timestamp():.0f}{date[2] or '.0'}"


def _count(cells: list[str]) -> int:
    return sum(NUMBER.fullmatch(cell) is not None for cell in cells)


def _is_title(row: _Row, width: int) -> bool:
    """A first row with a damaged time must not pass for one."""
    first = next(filter(None, row.cells), "")
    stamp = re.search(r"\d{9}|\d\.\d{3}", first) and len(row.cells) == 1
    blank = _NO_NUMBER.fullmatch(first) and (first != "-" or _count(row.cells))  # A row of units may begin so.
    return not (row.file or stamp or blank or _count([first]) or _count(row.cells) >= width)


def _layout(titles: list[_Row], first: _Row, names: list[str]) -> tuple[Header | None, list[int], int]:
    """The header that names the columns, where they stand, and how many numbers a row has."""
    for header in (Header.of(title.line) for title in reversed(titles)):
        if places := header.places(names):
            if len(header.names) == len(first.cells):
                return header, places, _count(first.cells)
            if max(places) < len(names):
                return header, places, len(names)
    cells = list(filter(None, first.cells))
    if "qw" in names and _count(cells) in (11, 17) and re.fullmatch(r"\d{10,}", cells[0]):  # EuRoC's, or VINS-Mono's.
        return None, [0, 1, 2, 3, 5, 6, 7, 4], _count(cells)
    return None, list(range(len(names))), len(names)


def read_table(path: Path, what: str, columns: str) -> Table:
    """The rows under any titles. `columns` begin with `time`; a header may put them in another order, among others."""
    names, titles = columns.split(), list[_Row]()
    with reading(path, what):
        rows = _rows(text := read_text(path, what))
        while (first := next(rows, None)) and _is_title(first, max(len(names) - 1, 4)):
            titles = [*titles[-99:], first] if first.line.strip() else titles
        if first is None:
            raise InputError(f"{path} holds no lines of the form `{columns}`.")
        header, places, count = _layout(titles, first, names)
        repeats, times, values, files, ends = {title.line for title in titles}, [], array("d"), [], list[str]()
        for row in chain([first], rows):
            if not any(row.cells) or row.line in repeats:
                continue
            cells = row.cells if header else [cell for cell in row.cells if cell and cell != "file"]
            picked = [cells[place] for place in places if place < len(cells)]
            if _count(picked) < len(names) or _count(cells) != count:
                layout = " ".join(name for _, name in sorted(zip(places, names, strict=True)))
                others = f" among {count}" * (count > len(names))
                raise InputError(
                    f"Line {row.number} of {path} should hold `{layout}` as numbers with decimal points{others}, "
                    f"not {row.line[:120]!r}."
                )
            if bool(row.file) != bool(first.file):
                raise InputError(f"Only one of lines {first.number} and {row.number} of {path} names an image.")
            times.append(Decimal(picked[0]))
            values.extend(map(float, picked[1:]))
            files.append(row.file)
            ends = [*ends[-50:], cells[max(places)]]
    if text.endswith(ends[-1]) and _cut_short(ends):
        raise InputError(f"{path} seems cut short in its last number, {ends[-1]}. If it is whole, end that line.")
    factors = [header.factor(*pair) if header else 1 for pair in zip(names[1:], places[1:], strict=True)]
    numbers = np.array(values).reshape(len(times), len(factors)) * factors
    euroc = "prsrx" in header.names if header else count > len(names)
    unit = header.units[places[0]] if header else ""
    return Table(path, times, unit, numbers, files if first.file else [], places, euroc)


def _cut_short(column: list[str]) -> bool:
    """Whether the last cell has too few decimals beside those above it."""
    *above, last = (len(cell.partition(".")[2]) for cell in column)
    return len(above) > 2 and min(above) > 2 and last < (min(above) if min(above) == max(above) else min(above) / 2)


def nanoseconds(times: list[Decimal], path: Path, unit: str = "") -> np.ndarray:
    """Unless `unit` or the date tells, seconds and nanoseconds go by the spacing: no frame takes 1 ns or 10 days."""
    steps = sorted(abs(later - earlier) for earlier, later in pairwise(times))
    step, middle = steps[len(steps) // 2] if steps else Decimal(1), times[len(times) // 2]
    if not step and len(times) > 2:
        raise InputError(f"Most times in {path} repeat, such as {middle}: they were saved with too few digits.")
    dated = [power for power in (6, 3, 0) if EPOCH_SECONDS[0] < middle.scaleb(power - 9) < EPOCH_SECONDS[1]]
    whole = all(time.as_tuple().exponent == 0 for time in times)
    if unit in ("ms", "us"):
        power = 6 if unit == "ms" else 3
    elif step >= 10**6 or (unit == "ns" and step > 1000):
        power = 0
    elif dated:
        power = dated[0]
    elif step > 1000 or (whole and step > 1 and unit != "s"):
        raise InputError(
            f"The times in {path} are {step} apart, and their unit is unclear. "
            "Write them as nanoseconds or as seconds with a decimal point, or name it in a header: `time [ms]`."
        )
    else:
        power = 9
    stamps = [round(time.scaleb(power)) for time in times]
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


def read_frame_list(path: Path) -> tuple[np.ndarray, list[str]]:
    """Each frame's time in nanoseconds, and its file's name if the rows have one."""
    table = read_table(path, "the timestamps", "time")
    return nanoseconds(table.times, path, table.unit), table.files
