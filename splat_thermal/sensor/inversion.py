"""A pixel's lag, run backwards."""

import math

import numpy as np


def unlagged(reading: np.ndarray, earlier: np.ndarray, gap: float, tau: float) -> tuple[np.ndarray, float]:
    """What fell on each pixel in the `gap` seconds since an `earlier` reading, and the mean age of that in seconds.

    It is exact, and multiplies the readings' noise by `hypot(1, a) / (1 - a)`, where `a = exp(-gap / tau)`.
    """
    if not tau:
        return reading, 0.0
    kept = math.exp(-gap / tau)
    return earlier + (reading - earlier) / (1 - kept), tau - gap * kept / (1 - kept)
