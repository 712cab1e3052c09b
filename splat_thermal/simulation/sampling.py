"""Where and when a pixel's rays are cast, and what each weighs."""

from functools import lru_cache

import numpy as np
from scipy.special import xlogy

# With equal shares of the lag, the oldest sample would stand for so long a time that a thin, hot thing could slip by.
# This power spaces the samples as kernel^(-2/3), which gives the least error where edges pass at random.
_TAIL_POWER = 1.5
_FINE = 4  # Shares of the lag for each sample, when it is convolved with the box.


@lru_cache(maxsize=32)
def pixel_samples(count: int, tau: float, exposure: float) -> np.ndarray:
    """[count, 4]: seconds from the row's time, columns and rows from the pixel's centre, and weights that sum to 1."""
    times, weights = _kernel_bins(count, tau, exposure)
    points = _lattice(count)
    return np.column_stack([times, points - weights @ points, weights])


def _kernel_bins(count: int, tau: float, exposure: float) -> tuple[np.ndarray, np.ndarray]:
    """Centroids and shares of the kernel, which is the lag convolved with the box, oldest first. No tail is cut."""
    power = _TAIL_POWER if tau > 0 else 1
    lag_edges = np.linspace(0, 1, _FINE * count + 1) ** power
    lag = tau * np.diff(xlogy(lag_edges, lag_edges) - lag_edges) / np.diff(lag_edges)
    box = exposure * ((np.arange(count) + 0.5) / count - 0.5) if exposure > 0 else np.zeros(1)

    times, shares = np.add.outer(lag, box).ravel(), np.diff(lag_edges).repeat(len(box)) / len(box)
    order = np.argsort(times)
    mass, moment = (np.append(0, np.cumsum(values[order])) for values in (shares, shares * times))
    edges = np.linspace(0, 1, count + 1) ** power
    return np.diff(np.interp(edges, mass, moment)) / np.diff(edges), np.diff(edges)


def _lattice(count: int) -> np.ndarray:
    """[count, 2] in the unit square. With their order as a third axis, the points form a rank-1 lattice.

    Each axis takes the step with the least worst-case integration error (the P2 figure), given the axes before it.
    Pairs of axes count extra, since a still edge varies over space alone, and a fast one mostly over time.
    """
    index = np.arange(count)
    residues = np.outer(index[1::2], index) % count
    fractions = residues / count
    terms = 1 + 2 * np.pi**2 * (fractions**2 - fractions + 1 / 6)
    across = np.argmin(terms @ terms[0])
    down = np.argmin(terms @ (terms[0] * terms[across]) + 8 * (terms @ terms[across] + terms @ terms[0]))
    return (residues[[across, down]].T + 0.5) / count
