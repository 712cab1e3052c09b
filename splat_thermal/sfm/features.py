"""SIFT features, and their matches between two images."""

from dataclasses import dataclass

import cv2
import numpy as np
import torch

MOST_FEATURES = 3000
LONGEST_SIDE = 1000  # Larger images are reduced before the search.
RATIO = 0.8
SPECKLE = 10  # Times the usual difference between a pixel and its neighbours.


@dataclass(frozen=True)
class Features:
    pixels: np.ndarray  # [N, 2]
    descriptors: np.ndarray  # [N, 128] RootSIFT, of unit length


def blurred(image: np.ndarray, width: float) -> np.ndarray:
    """A wide Gaussian blur, done at a reduced size."""
    size = [max(round(side * min(2 / width, 1)), 1) for side in image.shape[::-1]]
    small = cv2.GaussianBlur(cv2.resize(image, size, interpolation=cv2.INTER_AREA), (0, 0), min(width, 2))
    return cv2.resize(small, image.shape[::-1])


def despeckled(frame: np.ndarray) -> np.ndarray:
    """Without the dead and hot pixels, which make strong features that never move."""
    median = cv2.medianBlur(frame, 3)
    excess = cv2.absdiff(frame, median)
    return np.where(excess > SPECKLE * (np.quantile(excess[::5, ::5], 0.75) + 1), median, frame)


def destriped(frame: np.ndarray) -> np.ndarray:
    image = frame.astype(np.float32)
    for axis, kernel in enumerate([(17, 1), (1, 17)]):
        image -= np.median(image - cv2.GaussianBlur(image, kernel, 2), axis=axis, keepdims=True)
    return image


def evened(image: np.ndarray) -> np.ndarray:
    """A float image with its local contrast evened out, in 8 bits."""
    width = max(image.shape) / 30
    image = image - blurred(image, width)
    contrast = blurred(np.abs(image), width)
    return (128 + 127 * np.tanh(image / (2 * (contrast + np.median(contrast[::8, ::8])) + 1e-6))).astype(np.uint8)


def legible(frame: np.ndarray) -> np.ndarray:
    """A frame without its stripes and with its contrast stretched. For matching only."""
    return evened(destriped(frame))


def extract(frame: np.ndarray) -> Features:
    scale = min(LONGEST_SIDE / max(frame.shape), 1)
    found = describe(legible(cv2.resize(despeckled(frame), None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)))
    return Features((found.pixels + 0.5) / scale - 0.5, found.descriptors)


def describe(image: np.ndarray, most: int = MOST_FEATURES) -> Features:
    """The features of an image that is already legible."""
    sift = cv2.SIFT.create(most, contrastThreshold=0.02, enable_precise_upscale=True)
    points, descriptors = sift.detectAndCompute(image, None)
    if not points:
        return Features(np.empty((0, 2)), np.empty((0, 128), np.float32))
    pixels = np.array([point.pt for point in points])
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
