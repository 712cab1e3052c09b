"""Frames read on demand, at their full bit depth."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from splat_thermal.storage import digest


@dataclass(frozen=True)
class Frames:
    read: Callable[[int], np.ndarray]  # The source's own numbering, and its own size.
    indices: np.ndarray
    size: tuple[int, int]  # Width and height, as they are given out.
    source: str  # Changes when the files do.
    names: tuple[str, ...] = ()  # For each frame of the source, if it has names.
    files: tuple[Path, ...] = ()  # Likewise.
    unmended: Frames | None = None  # What they were made from, if bad pixels were replaced.

    def __len__(self) -> int:
        return len(self.indices)

    def __getitem__(self, index: int) -> np.ndarray:
        frame = self.read(int(self.indices[index]))
        return frame if frame.shape[::-1] == self.size else cv2.resize(frame, self.size, interpolation=cv2.INTER_AREA)

    @property
    def identity(self) -> str:
        return digest(self.source, self.indices.tobytes(), self.size)

    def only(self, keep: np.ndarray) -> Frames:
        return replace(self, indices=self.indices[keep])

    def thinned(self, most: int) -> Frames:
        return self.only(np.unique(np.linspace(0, len(self) - 1, most).astype(int)))

    def sample(self, most: int) -> np.ndarray:
        """`[most or fewer, H, W]`, spread evenly."""
        frames = self.thinned(most)
        return np.array([frames[index] for index in range(len(frames))])

    def mapped(self, change: Callable[[np.ndarray], np.ndarray], name: str) -> Frames:
        """With `change` made to each frame as it is read. `name` must tell that change from any other."""
        return replace(self, read=lambda index: change(self.read(index)), source=digest(self.source, name))


def like(frame: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Those counts in that frame's type."""
    if frame.dtype.kind != "f":
        counts = counts.round().clip(0, np.iinfo(frame.dtype).max)
    return counts.astype(frame.dtype)
