"""What real cameras do wrong: pixels that are dead or flicker, and frames that freeze while the shutter calibrates."""

from pathlib import Path

import cv2
import numpy as np
from scipy.spatial import KDTree
from tqdm import tqdm

from splat_thermal.capture.frames import Frames
from splat_thermal.storage import cached, digest

SAMPLED = 32  # Frames from which pixels are judged.
FEWEST = 8
UNCHANGED = 0.995  # The share of pixels that a frozen frame repeats exactly. An overlay's clock may go on.


def bad_pixels(frames: Frames) -> np.ndarray:
    """`[H, W]` bool. The scene moves over neighbouring pixels alike, so each is judged against those around it."""
    if len(frames) < FEWEST:
        return np.zeros(frames.size[::-1], bool)
    images = frames.sample(SAMPLED)
    excess = np.stack([image.astype(np.float32) - cv2.medianBlur(image, 3) for image in images], -1)
    excess.sort(-1)
    offset = np.abs(excess[..., len(images) // 2])
    flicker = excess[..., -1 - len(images) // 8] - excess[..., len(images) // 8]
    change = np.ptp(images, axis=0).astype(np.float32)

    def usual(values: np.ndarray) -> np.ndarray:
        return np.maximum(cv2.medianBlur(values, 5), max(np.median(values), 1))

    stuck = (change < 0.05 * cv2.medianBlur(change, 5)) & (cv2.medianBlur(change, 5) > 8)
    return stuck | (flicker > 8 * usual(flicker)) | (offset > 8 * (usual(offset) + usual(flicker)))


def mended(frames: Frames, bad: np.ndarray) -> Frames:
    """Each bad pixel takes the mean of the four nearest good ones."""
    good = np.argwhere(cv2.dilate(bad.astype(np.uint8), np.ones((5, 5))).astype(bool) & ~bad)
    where = np.nonzero(bad)
    rows, columns = good[KDTree(good).query(np.transpose(where), 4)[1]].T

    def mend(frame: np.ndarray) -> np.ndarray:
        frame = frame.copy()
        frame[where] = frame[rows, columns].mean(0).round()
        return frame

    return frames.mapped(mend, digest(bad.tobytes()))


def frozen_frames(frames: Frames) -> np.ndarray:
    """`[N]` bool: those that repeat the one before. Every frame is read, once for each recording."""

    def build(folder: Path) -> None:
        frozen, before = np.zeros(len(frames), bool), frames[0]
        for index in tqdm(range(1, len(frames)), "Checking frames", leave=False, disable=None, delay=2):
            frame = frames[index]
            frozen[index], before = np.count_nonzero(frame == before) > UNCHANGED * frame.size, frame
        np.save(folder / "frozen.npy", frozen)

    return np.load(cached("frozen", digest(frames.identity, UNCHANGED), build) / "frozen.npy")
