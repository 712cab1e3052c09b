"""SIFT features, and their matches between two images."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

MOST_FEATURES = 3000
LONGEST_SIDE = 1000  # Larger images are reduced before the search.
RATIO = 0.8


@dataclass(frozen=True)
class Features:
    pixels: np.ndarray  # [N, 2]
    descriptors: np.ndarray  # [N, 128] RootSIFT, of unit length


def legible(frame: np.ndarray) -> np.ndarray:
    """A frame without its stripes and with its local contrast evened out, in 8 bits. For matching only."""
    image = frame.astype(np.float32)
    for axis in (0, 1):
        image -= np.median(image - gaussian_filter1d(image, 2, axis=1 - axis), axis=axis, keepdims=True)
    width = max(image.shape) / 30
    image -= cv2.GaussianBlur(image, (0, 0), width)
    contrast = cv2.GaussianBlur(np.abs(image), (0, 0), width)
    return (128 + 127 * np.tanh(image / (2 * (contrast + np.median(contrast)) + 1e-6))).astype(np.uint8)


def extract(frame: np.ndarray) -> Features:
    scale = min(LONGEST_SIDE / max(frame.shape), 1)
    small = cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    sift = cv2.SIFT.create(MOST_FEATURES, contrastThreshold=0.02, enable_precise_upscale=True)
    points, descriptors = sift.detectAndCompute(legible(small), None)
    if not points:
        return Features(np.empty((0, 2)), np.empty((0, 128), np.float32))
    pixels = (np.array([point.pt for point in points]) + 0.5) / scale - 0.5
    return Features(pixels, np.sqrt(descriptors / descriptors.sum(1, keepdims=True).clip(min=1)))


def match(a: Features, b: Features) -> np.ndarray:
    """`[M, 2]`: the pairs that are each other's best, by a clear margin."""
    if min(len(a.pixels), len(b.pixels)) < 2:
        return np.empty((0, 2), np.uint32)
    likeness = torch.from_numpy(a.descriptors) @ torch.from_numpy(b.descriptors).T
    rows, best_for_b = np.arange(len(likeness)), likeness.amax(0).numpy()
    partner = likeness.numpy().argmax(1)
    best = likeness.numpy()[rows, partner]
    likeness[rows, partner] = -1
    clear = (1 - best < RATIO**2 * (1 - likeness.amax(1).numpy())) & (best >= best_for_b[partner])
    return np.stack([rows[clear], partner[clear]], 1).astype(np.uint32)
