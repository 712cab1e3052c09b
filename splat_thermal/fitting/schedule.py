"""How long a fit runs, on which frames, and how far its scene may grow."""

import numpy as np


def held_out(count: int, every: int | None) -> np.ndarray:
    """`[count]` bool: the frames that are kept for scoring. The first is always fitted."""
    return np.arange(count) % every == every - 1 if every else np.zeros(count, bool)
