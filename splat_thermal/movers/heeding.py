"""Which pixels of a frame are not to shape the static scene. Only large movers can, so this works on a coarse grid.

Where a frame and the scene differ, either the frame holds a mover or the scene holds the ghost of one. Whichever stands
out more from its surroundings is taken to be at fault. A ghost is heeded in full, so that it is worn away.
"""

import cv2
import numpy as np

from splat_thermal.movers.blobs import FAINT, noise_of, surprise

CELLS = 80  # Across a frame.
CLEAR, FEWEST = 6.0, 12  # A mover has so many cells of that surprise.
LEAST_NOISE = 0.025  # Far above the true noise, lest texture that the scene has yet to learn be taken for a mover.
AROUND = 4  # Cells.
# A static thing that the scene still lacks must be learned, so what may be one is heeded a little. But where no other
# frame objects, that little is enough to grow a floater. So in a frame with a large mover, none is heeded at all.
HEED = 0.003
LARGE, LARGE_EARLY = 0.015, 0.04  # Of the frame. Early in a fit, the scene's own gaps are larger.


def is_calm(residual: np.ndarray) -> bool:
    """A quick look, which most frames of a static recording pass."""
    return int(np.count_nonzero(np.abs(cv2.blur(residual, (3, 3))) > CLEAR * LEAST_NOISE)) < FEWEST


def heed_cells(residual: np.ndarray, predicted: np.ndarray, usable: np.ndarray, early: bool) -> np.ndarray | None:
    """How much each cell is to count, or None if the frame shows no mover."""
    surprises, moving = (
        surprise(residual, predicted, noise_of(residual, usable, LEAST_NOISE)),
        np.zeros(residual.shape, bool),
    )
    if np.count_nonzero(clear := surprises > CLEAR) < FEWEST:
        return None
    signs, odd, seen = np.sign(cv2.blur(residual, (3, 3))), surprises > FAINT, predicted + residual
    for sign in (-1, 1):
        labels = cv2.connectedComponents((odd & (signs == sign)).view(np.uint8))[1]
        counts = np.bincount(labels[clear], minlength=1)
        for label in 1 + np.flatnonzero(counts[1:] >= FEWEST):
            own = labels == label
            near = cv2.dilate(own.view(np.uint8), np.ones((2 * AROUND + 1,) * 2)) > own
            level = np.median(seen[near]) if near.any() else 0
            if np.abs(seen[own] - level).mean() > np.abs(predicted[own] - level).mean():
                moving |= own
    if not moving.any():
        return None
    large = np.count_nonzero(moving & clear) > (LARGE_EARLY if early else LARGE) * clear.size
    return np.where(cv2.dilate(moving.view(np.uint8), np.ones((3, 3))), np.float32(0 if large else HEED), 1)
