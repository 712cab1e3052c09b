"""The parts of a frame that the static scene does not explain."""

from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

LEAST_NOISE = 0.002
EDGE_SHARE = 0.04  # Of the contrast about a pixel, which is added to its noise: a scene's own flaws are at its edges.
FAINT, CLEAR, STARK = 2.5, 5.0, 12.0  # Surprises. A blob reaches as far as the first, and must hold the second.
CLEAR_PIXELS, STARK_PIXELS = 4, 9
STRONG = 0.07  # A contrast that reflections and the scene's own flaws seldom keep up.
LOUD = 10.0  # Times the noise: about half a kelvin for an uncooled camera.
STARK_SHARE = 0.01  # Of the frame. So many clear pixels are as sure as a few stark ones.
MOST_BLOBS = 64  # In a frame.
_NEAR = np.ones((5, 5), np.uint8)


@dataclass(frozen=True, eq=False)
class Blob:
    frame: int
    outline: np.ndarray  # [N, 1, 2], as OpenCV has it
    centre: np.ndarray  # [2]
    area: int
    contrast: float  # The mean, weighted by its own size.
    stark: bool
    noise: float  # Of its frame.
    inverse_depth: float  # Of the scene behind it.

    @cached_property
    def box(self) -> np.ndarray:
        """`[2, 2]`: its first pixel, and the one beyond its last."""
        return np.array([self.outline.min((0, 1)), self.outline.max((0, 1)) + 1])

    @property
    def strong(self) -> bool:
        return (self.loud or self.stark) and abs(self.contrast) > STRONG

    @property
    def loud(self) -> bool:
        return abs(self.contrast) > LOUD * self.noise

    def grown(self, margin: int | np.ndarray) -> np.ndarray:
        return self.box + np.array([[-1], [1]]) * margin

    def mask(self, box: np.ndarray, margin: int = 0) -> np.ndarray:
        return _filled([self.outline - box[0]], box[1] - box[0], margin)

    def cut(self, size: np.ndarray) -> np.ndarray:
        """`[2]`: whether it reaches the frame's rim in x and in y."""
        return (self.box[0] <= 0) | (self.box[1] >= size)

    def shared(self, other: Blob) -> int:
        box = np.array([np.maximum(self.box[0], other.box[0]), np.minimum(self.box[1], other.box[1])])
        return int((self.mask(box) * other.mask(box)).sum()) if (box[1] > box[0]).all() else 0

    def parts(self, mask: np.ndarray) -> list[Blob]:
        """What a `mask` over its box leaves of it, without slivers."""
        solid, parts = cv2.morphologyEx(mask.view(np.uint8), cv2.MORPH_OPEN, _NEAR[:3, :3]), []
        for outline in cv2.findContours(solid, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
            own = np.argwhere(_filled([outline], self.box[1] - self.box[0], 0))[:, ::-1] + self.box[0]
            if len(own) > 0.05 * self.area:
                parts.append(replace(self, outline=outline + self.box[0], centre=own.mean(0), area=len(own)))
        return parts


def by_frame(blobs: list[Blob]) -> dict[int, list[Blob]]:
    frames: dict[int, list[Blob]] = {}
    for blob in blobs:
        frames.setdefault(blob.frame, []).append(blob)
    return frames


def crop(image: np.ndarray, box: np.ndarray) -> np.ndarray:
    return image[..., box[0, 1] : box[1, 1], box[0, 0] : box[1, 0]]


def window(image: np.ndarray, box: np.ndarray, beyond: float | None = None) -> np.ndarray:
    """A crop that may reach beyond the image, whose edge is then repeated unless a value is given."""
    columns, rows = (np.arange(*ends) for ends in box.T)
    down, across = rows.clip(0, image.shape[-2] - 1), columns.clip(0, image.shape[-1] - 1)
    part = image[..., down[:, None], across]
    return part if beyond is None else np.where((down == rows)[:, None] & (across == columns), part, np.float32(beyond))


def _filled(outlines: list[np.ndarray], size: np.ndarray, margin: int) -> np.ndarray:
    mask = cv2.drawContours(np.zeros(size[::-1], np.uint8), outlines, -1, (1,), cv2.FILLED)
    return cv2.dilate(mask, np.ones((2 * margin + 1,) * 2, np.uint8)).astype(np.float32)


def contrast_about(image: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, _NEAR)


def noise_of(residual: np.ndarray, usable: np.ndarray, least: float = LEAST_NOISE) -> float:
    sizes = np.abs(residual[::5, ::5][usable[::5, ::5] > 0])
    return max(1.48 * float(np.median(sizes)), least) if sizes.size else 1.0


def expected(noise: float, predicted: np.ndarray) -> np.ndarray:
    """`[H, W]`: the size of the residual that noise and the scene's flaws would give."""
    return noise + EDGE_SHARE * contrast_about(predicted)


def surprise(residual: np.ndarray, predicted: np.ndarray, noise: float) -> np.ndarray:
    """`[H, W]`: the residual's local mean, over what is expected."""
    return np.abs(cv2.blur(residual, (3, 3))) / expected(noise, predicted)


def find_blobs(
    frame: int, residual: np.ndarray, predicted: np.ndarray, noise: float, inverse_depths: np.ndarray
) -> list[Blob]:
    """The largest come first. `inverse_depths` cover the frame, at any resolution."""
    surprises = surprise(residual, predicted, noise)
    if np.count_nonzero(surprises > CLEAR) < CLEAR_PIXELS:
        return []
    faint = cv2.morphologyEx((surprises > FAINT).view(np.uint8), cv2.MORPH_CLOSE, _NEAR)
    blobs = []
    for outline in cv2.findContours(faint, cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)[0]:
        box = np.reshape(cv2.boundingRect(outline), (2, 2)).cumsum(0)
        if np.count_nonzero(crop(surprises, box) > CLEAR) < CLEAR_PIXELS:
            continue
        mask = _filled([outline - box[0]], box[1] - box[0], 0)
        own, sizes = crop(surprises, box) * mask, np.abs(crop(residual, box)) * mask
        if np.count_nonzero(own > CLEAR) >= CLEAR_PIXELS:
            shares, stark = sizes / sizes.sum(), np.count_nonzero(own > STARK) >= STARK_PIXELS
            stark |= np.count_nonzero(own > CLEAR) > STARK_SHARE * residual.size
            centre = np.array([shares.sum(axis) @ np.arange(*ends) for axis, ends in enumerate(box.T)])
            contrast = float((shares * crop(residual, box)).sum())
            behind = float(inverse_depths[*(centre[::-1] / residual.shape * inverse_depths.shape).astype(int)])
            blobs.append(Blob(frame, outline, centre, int(mask.sum()), contrast, bool(stark), noise, behind))
    return sorted(blobs, key=lambda blob: -blob.area)[:MOST_BLOBS]
