"""SIFT features, and their matches between two images."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

MOST_FEATURES = 3000
LONGEST_SIDE = 1000  # Larger images are reduced before the search.
RATIO = 0.8
BLOCK = 256  # Features that are matched at once, so that their likenesses stay in the processor's cache.
MASK_MARGIN = 6  # Pixels between a feature and what is masked, whose edge stays where it is.


@dataclass(frozen=True)
class Features:
    pixels: np.ndarray  # [N, 2]
    packed: np.ndarray  # [N, 128] uint8: RootSIFT, in a quarter of the memory

    @property
    def descriptors(self) -> np.ndarray:
        """Of unit length."""
        values = self.packed.astype(np.float32)
        values /= np.sqrt(np.einsum("ij,ij->i", values, values)).clip(min=1)[:, None]
        return values


def blurred(image: np.ndarray, width: float) -> np.ndarray:
    """A wide Gaussian blur, done at a reduced size."""
    size = [max(round(side * min(2 / width, 1)), 1) for side in image.shape[::-1]]
    small = cv2.GaussianBlur(cv2.resize(image, size, interpolation=cv2.INTER_AREA), (0, 0), min(width, 2))
    return cv2.resize(small, image.shape[::-1])


def unmasked(mask: np.ndarray | None, size: tuple[int, ...], margin: int) -> np.ndarray:
    """`[H, W]` uint8 for an image of that width and height: 1 where no masked pixel is within `margin`."""
    if mask is None:
        return np.ones(size[::-1], np.uint8)
    whole = cv2.resize(mask.astype(np.float32), size, interpolation=cv2.INTER_AREA) > 0.999
    return cv2.erode(whole.astype(np.uint8), np.ones((2 * margin + 1,) * 2, np.uint8))


def values_at(image: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    return map_coordinates(image, pixels.T[::-1], np.float32, order=1, mode="nearest")


def lie_on(area: np.ndarray, pixels: np.ndarray) -> np.ndarray:
    """`[N]`: which of `pixels [N, 2]` have `area [H, W]` set on all sides."""
    return values_at(area, pixels) > 0.9999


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


def extract(frame: np.ndarray, mask: np.ndarray | None = None, side: float = LONGEST_SIDE) -> Features:
    scale = min(side / max(frame.shape), 1)
    found = describe(legible(cv2.resize(frame, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)), mask=mask)
    return Features((found.pixels + 0.5) / scale - 0.5, found.packed)


def describe(image: np.ndarray, most: int = MOST_FEATURES, mask: np.ndarray | None = None) -> Features:
    """The features of an image that is already legible."""
    sift = cv2.SIFT.create(most, contrastThreshold=0.02, enable_precise_upscale=True)
    points, descriptors = sift.detectAndCompute(image, unmasked(mask, image.shape[::-1], MASK_MARGIN))
    if not points:
        return Features(np.empty((0, 2)), np.empty((0, 128), np.uint8))
    pixels = np.array([point.pt for point in points])
    roots = np.sqrt(descriptors / descriptors.sum(1, keepdims=True).clip(min=1))
    return Features(pixels, (512 * roots).round().clip(max=255).astype(np.uint8))


def match(a: Features, b: Features) -> np.ndarray:
    """`[M, 2]`: the pairs that are each other's best, by a clear margin."""
    if min(len(a.pixels), len(b.pixels)) < 2:
        return np.empty((0, 2), np.uint32)
    ours, theirs, blocks = a.descriptors, b.descriptors.T.copy(), []
    best_for_b = np.full(len(b.pixels), -1, np.float32)
    for start in range(0, len(ours), BLOCK):
        likeness = ours[start : start + BLOCK] @ theirs
        rows, partner = np.arange(len(likeness)), likeness.argmax(1)
        np.maximum(best_for_b, likeness.max(0), out=best_for_b)
        best = likeness[rows, partner]
        likeness[rows, partner] = -1
        blocks.append((partner, best, likeness.max(1)))
    partner, best, second = map(np.concatenate, zip(*blocks, strict=True))
    clear = np.flatnonzero((1 - best < RATIO**2 * (1 - second)) & (best >= best_for_b[partner]))
    return np.stack([clear, partner[clear]], 1).astype(np.uint32)
