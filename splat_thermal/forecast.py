"""Says how long a stage is expected to take, if that is long."""

import sys

from tqdm import tqdm

LONG = 120  # Seconds.


def forecast(stage: str, least: float, most: float) -> None:
    """`least` and `most` are in seconds."""
    if most >= LONG:
        size, digits, unit = (3600, 1, "hours") if most > 7200 else (60, 0, "minutes")
        figures = dict.fromkeys(f"{seconds / size:.{digits}f}" for seconds in (least, most))
        tqdm.write(f"{stage} should take about {' to '.join(figures)} {unit}.")
        sys.stdout.flush()
