"""How long a fit runs, on which frames, and how far its scene may grow."""

import os

import numpy as np

E = lambda k, d: float(os.environ.get(k, d))
GROWTH = E("GROW", 2.0)  # The scene may end with this many Gaussians for each seed.
ROUNDS = 12  # Of densification,
FIRST_ROUND, LAST_ROUND = 0.08, E("UNTIL", 0.55)  # and when they fall, as shares of the fit.
SETTLING = E("TAIL", 0.4)  # The share of the fit, at its end, over which all rates fall.
STEPS_PER_VIEW = 250


def held_out(count: int, every: int | None) -> np.ndarray:
    """`[count]` bool: the frames that are kept for scoring. The first is always fitted."""
    return np.arange(count) % every == every - 1 if every else np.zeros(count, bool)


def default_steps(frames: int, views: float) -> int:
    """`views` is how many frames it would take to see the whole scene once."""
    return int(round(max(1000 + STEPS_PER_VIEW * views, frames), -2))


def frame_at(step: int, frames: np.ndarray, seed: int) -> int:
    """Each pass takes every frame once, in an order of its own. Nothing is remembered, so a fit can resume anywhere."""
    epoch, place = divmod(step, len(frames))
    return int(np.random.default_rng([seed, epoch]).permutation(frames)[place])


def rounds_due(progress: float) -> int:
    return int(np.searchsorted(np.linspace(FIRST_ROUND, LAST_ROUND, ROUNDS), progress))


def pace(progress: float) -> float:
    """What all rates are multiplied by."""
    return min(1.0, (1 - progress) / SETTLING + 0.03)
