"""Frames made fit for tracking: without the fixed pattern, which features would cling to, or the lag's smear."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property

import cv2
import numpy as np

from splat_thermal.capture.recording import Stream
from splat_thermal.sfm.features import blurred, destriped, evened
from splat_thermal.sfm.flow import Flow, grid
from splat_thermal.storage import digest
from splat_thermal.threads import threaded

PATTERN_FRAMES, FEWEST_PATTERN_FRAMES = 64, 16
PATTERN_WIDTH = 4  # Pixels. Coarser parts of the pattern cannot be told from the scene, and hardly move a feature.
CELLS = 32
USUAL_TAU = 0.008  # Seconds: a guess for a microbolometer of which nothing is known.
LONGEST_SIDE = 800
DROWNING = 1.5  # Times the contrast down the columns.


def prepared(stream: Stream) -> Stream:
    """At the size at which features are found, and without stripes that drown the scene."""
    images = stream.frames.sample(16).astype(np.float32)
    stripes = np.median(np.diff(images), axis=(0, 1)).std() / np.sqrt(2)
    if stripes > DROWNING * np.median((images - images.mean(1, keepdims=True)).std((1, 2))):
        columns = images.mean((0, 1)) - images.mean()  # Features would cling even to what `destriped` leaves.
        stream = replace(stream, frames=stream.frames.mapped(lambda frame: frame - columns, digest(columns.tobytes())))
    side = max(stream.frames.size)
    return stream.scaled(LONGEST_SIDE / side) if side > LONGEST_SIDE else stream


@dataclass(frozen=True)
class Cleared:
    stream: Stream
    flow: Flow
    tau: float = 0.0  # A rough value serves: it changes how features look, and not where they are said to be.
    thermal: bool = True  # Other cameras have no pattern to take out.

    @cached_property
    def _pattern(self) -> np.ndarray | None:
        """The fine detail that stays in place while the image moves."""
        travel = self.flow.travel()
        marks = np.arange(0, travel[-1], max(travel[-1] / PATTERN_FRAMES, PATTERN_WIDTH / 2))
        chosen = np.unique(np.searchsorted(travel, marks))
        if len(chosen) < FEWEST_PATTERN_FRAMES:
            return None
        frames = (self.stream.frames[frame].astype(np.float32) for frame in chosen)
        details = np.stack([frame - blurred(frame, PATTERN_WIDTH) for frame in frames], 1)
        details.sort(1)  # Row by row it stays in the cache, and takes a ninth of `median`'s time.
        return details[:, [(len(chosen) - 1) // 2, len(chosen) // 2]].mean(1)

    def velocities(self, frame: int, pixels: np.ndarray) -> np.ndarray:
        return self.flow.velocities(frame, pixels, self.stream.stamps_ns)

    def images(self, frames: Iterable[int]) -> Iterator[np.ndarray]:
        pattern = self._pattern if self.thermal else None
        return threaded(lambda shot: self._image(*shot, pattern), ((f, self.stream.frames[f]) for f in frames))

    def _image(self, frame: int, counts: np.ndarray, pattern: np.ndarray | None) -> np.ndarray:
        """A pixel lags its input by `tau` times its rate of change, which is the image's gradient along its motion."""
        raw, size = counts.astype(np.float32), self.stream.frames.size
        if not self.thermal:
            return evened(raw)
        image = destriped(raw) if pattern is None else raw - pattern
        smear = self.tau * self.velocities(frame, grid(size, CELLS)).astype(np.float32)
        if smear.any():
            image = cv2.GaussianBlur(image, (0, 0), 1.0)
            across, down = (cv2.resize(part, size) / 8 for part in smear.T.reshape(2, CELLS, CELLS))
            image = image - across * cv2.Sobel(image, -1, 1, 0) - down * cv2.Sobel(image, -1, 0, 1)
        return evened(image)

    def in_frame(self, frame: int, pixels: np.ndarray) -> np.ndarray:
        """From the pixels `[M, 2]` of an image to the centres of their smears in the frame itself."""
        return pixels - self.tau * self.velocities(frame, pixels)
