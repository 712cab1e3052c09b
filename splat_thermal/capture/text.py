"""Tables of numbers in text files, as people and spreadsheets save them, and the timestamps in them."""

import re
from decimal import Decimal
from pathlib import Path

import numpy as np

from splat_thermal.errors import InputError, reading

_NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d{1,3})?")


def read_rows(path: Path, what: str, columns: str) -> list[list[Decimal]]:
    """The rows under any titles, each with the named `columns`. Decimal keeps every nanosecond of an epoch time."""
    with reading(path, what):
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    rows: list[list[Decimal]] = []
    for number, line in enumerate(lines, 1):
        cells = re.findall(r"[^\s,;|\"']+", line.partition("#")[0])
        numeric = [bool(_NUMBER.fullmatch(cell)) for cell in cells]
        if not cells or not (rows or numeric[0]):
            continue
        if not all(numeric) or len(cells) != len(columns.split()):
            raise InputError(
                f"Line {number} of {path} should hold `{columns}` as numbers with decimal points, not {line[:120]!r}."
            )
        rows.append([Decimal(cell) for cell in cells])
    if not rows:
        raise InputError(f"{path} holds no lines of the form `{columns}`.")
    return rows


def nanoseconds(times: list[Decimal], path: Path) -> np.ndarray:
    """Times in seconds or nanoseconds, told apart by their spacing: no camera takes 1 ns or 10 days over a frame."""
    steps = sorted(abs(later - earlier) for earlier, later in zip(times, times[1:], strict=False))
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
