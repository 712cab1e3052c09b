"""Which pixels of a frame are not to shape the static scene. Only large movers can, so this works on a coarse grid.

Where a frame and the scene differ, either the frame holds a mover or the scene holds the ghost of one. Whichever stands
out more from its surroundings is taken to be at fault. A ghost is heeded in full, so that it is worn away.
"""

import cv2
import numpy as np
from scipy import ndimage

from splat_thermal.movers.blobs import FAINT, surprise

CELLS = 80  # Across a frame.
CLEAR, FEWEST = 6.0, 12  # A mover has so many cells of that surprise.
LEAST_NOISE = 0.025  # Far above the true noise, lest texture that the scene has yet to learn be taken for a mover.
AROUND = 4  # Cells.
RIM = 0.1  # Of the frame's size.
# Not zero, so that a static thing that the scene still lacks is learned. At the rim, that is what most blobs are.
HEED, RIM_HEED = 0.003, 0.02


def heed_cells(residual: np.ndarray, predicted: np.ndarray, usable: np.ndarray) -> np.ndarray | None:
    """How much each cell is to count, or None if the frame shows no mover."""
    surprises, heed = surprise(residual, predicted, usable, LEAST_NOISE), np.ones_like(residual)
    if np.count_nonzero(surprises > CLEAR) < FEWEST:
        return None
    signs, odd = np.sign(cv2.blur(residual, (3, 3))), surprises > FAINT
    for sign in (-1, 1):
        labels = cv2.connectedComponents((odd & (signs == sign)).view(np.uint8))[1]
        clear = np.bincount(labels[surprises > CLEAR], minlength=1)
        for label in 1 + np.flatnonzero(clear[1:] >= FEWEST):
            own = labels == label
            near = ndimage.maximum_filter(own, 2 * AROUND + 1) & ~own
            level = np.median((predicted + residual)[near]) if near.any() else 0
            if np.abs((predicted + residual)[own] - level).mean() > np.abs(predicted[own] - level).mean():
                inner = (np.abs((np.argwhere(own).mean(0) + 0.5) / own.shape - 0.5) < 0.5 - RIM).all()
                heed[own] = HEED if inner else RIM_HEED
    return ndimage.minimum_filter(heed, 3) if heed.min() < 1 else None
