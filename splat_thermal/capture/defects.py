"""What real cameras do wrong: pixels that are dead or flicker, and frames that freeze while the shutter calibrates."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree
from tqdm import tqdm

from splat_thermal.capture.frames import Frames, like
from splat_thermal.storage import cached, digest

SAMPLED = 32  # Frames from which pixels are judged.
FEWEST = 8
ALONE = 10
ABRUPT = 6  # A freeze begins and ends with a change this many times its own. No camera stops so suddenly.
LEAST_CHANGE = 1.0  # Counts. Compression alone makes less.


def bad_pixels(frames: Frames, plain: bool = False) -> np.ndarray:
    """`[H, W]` bool. The scene moves over neighbouring pixels alike, so each is judged against those around it.

    The `plain` rule knows nothing of stills, fine detail and hot spots. Checkpoints of 0.1 know their frames by it.
    """
    images = frames.sample(SAMPLED)
    # A rest counts once, or a small hot thing would pass for a hot pixel.
    small = np.array([cv2.resize(image.astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA) for image in images])
    moved = np.diff(small, axis=0, prepend=small[-1:]).std((1, 2))
    if (moving := moved > 0.1 * np.quantile(moved, 0.9)).sum() < FEWEST:
        return np.all([_alone(image.astype(np.float32)) for image in images], axis=0) & (not plain)
    images = images[moving]
    excess = np.stack([image.astype(np.float32) - cv2.medianBlur(image, 3) for image in images], 1)
    excess.sort(1)
    low, high = excess[:, len(images) // 8], excess[:, -1 - len(images) // 8]
    chance = max(len(images) // 8, 0 if plain else 3)  # Fine detail falls on one pixel in this many sharp frames.
    offset, flicker = np.maximum(low, -high).clip(min=0), excess[:, -1 - chance] - excess[:, chance]
    change = np.ptp(images, axis=0).astype(np.float32)

    def usual(values: np.ndarray) -> np.ndarray:
        return np.maximum(cv2.medianBlur(values, 5), max(np.median(values), 1))

    stuck = (change < 0.05 * cv2.medianBlur(change, 5)) & (cv2.medianBlur(change, 5) > 8)
    # The edges of something small and far hotter than the scene stand out too, wherever it lingers.
    swing = np.ptp([cv2.medianBlur(image, 3) for image in images], axis=0).astype(np.float32)
    passed = (cv2.dilate(swing, np.ones((5, 5))) > 8 * max(float(np.median(swing)), 1)) & (not plain)
    return stuck | (~passed & ((flicker > 8 * usual(high - low)) | (offset > 8 * (usual(offset) + usual(high - low)))))


def _alone(image: np.ndarray) -> np.ndarray:
    """Pixels far outside the range of the eight around them. A lens spreads even the smallest lamp onto those."""
    ring = np.array([[1, 1, 1], [1, 0, 1], [1, 1, 1]], np.uint8)
    low, high = cv2.erode(image, ring), cv2.dilate(image, ring)
    return np.maximum(image - high, low - image) > ALONE * (high - low).clip(min=max(float(np.median(high - low)), 1))


def mended(frames: Frames, bad: np.ndarray) -> Frames:
    """Each bad pixel takes the mean of the four nearest good ones."""
    good = np.argwhere(cv2.dilate(bad.astype(np.uint8), np.ones((5, 5))).astype(bool) & ~bad)
    where = np.nonzero(bad)
    rows, columns = good[KDTree(good).query(np.transpose(where), 4)[1]].T

    def mend(frame: np.ndarray) -> np.ndarray:
        frame = frame.copy()
        frame[where] = like(frame, frame[rows, columns].mean(0))
        return frame

    return replace(frames.mapped(mend, digest(bad.tobytes())), unmended=frames)


def frozen_frames(frames: Frames) -> np.ndarray:
    """`[N]` bool: those that repeat the one before, exactly or but for compression."""
    changes = np.append(frame_changes(frames), np.inf)
    frozen = np.append(False, changes[:-1] == 0) & (frames[0].itemsize > 1)  # Raw counts always have noise.
    for start in np.flatnonzero((changes[:-1] > LEAST_CHANGE) & (changes[:-1] > ABRUPT * changes[1:])) + 1:
        stop = start + np.argmax(changes[start:] > changes[start - 1] / 3)
        frozen[start + 1 : stop + 1] |= np.inf > changes[stop] > ABRUPT * changes[start:stop].max() / 2
    return frozen


def frame_changes(frames: Frames) -> np.ndarray:
    """`[N - 1]`: the mean absolute change from each frame to the next. All are read, once for each recording."""

    def build(folder: Path) -> None:
        images = (frames[index] for index in tqdm(range(len(frames)), "Checking frames", leave=False, disable=None))
        np.save(folder / "changes.npy", [cv2.norm(a, b, cv2.NORM_L1) / a.size for a, b in pairwise(images)])

    return np.load(cached("changes", frames.identity, build) / "changes.npy")
