"""What a reader hands over."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.text import rising
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses


@dataclass(frozen=True)
class Stream:
    """One camera's frames."""

    frames: Frames
    stamps_ns: np.ndarray  # [N] int64, rising
    lens: Lens
    thermal_from_camera: np.ndarray = field(default_factory=lambda: np.eye(4))

    def __len__(self) -> int:
        return len(self.stamps_ns)

    def only(self, keep: np.ndarray) -> "Stream":
        return replace(self, frames=self.frames.only(keep), stamps_ns=self.stamps_ns[keep])

    def scaled(self, scale: float) -> "Stream":
        lens = self.lens.scaled(scale)
        return replace(self, frames=replace(self.frames, size=(lens.width, lens.height)), lens=lens)


@dataclass(frozen=True)
class Capture:
    name: str
    thermal: Stream
    poses: Poses  # The thermal camera's.
    mono: tuple[Stream, ...] = ()
    slow: "Capture | None" = None  # A slow pass through the same place, in the same world frame.
    simulated: bool = False
    notes: tuple[str, ...] = ()  # What the user should know of how it was read.


def checked_stream(frames: Frames, stamps_ns: np.ndarray, lens: Lens, path: Path) -> Stream:
    if len(frames) != len(stamps_ns):
        raise InputError(f"{path} has {len(frames)} frames, but there are {len(stamps_ns)} timestamps.")
    if frames.size != (lens.width, lens.height):
        raise InputError(
            f"{path} has frames of {frames.size[0]}x{frames.size[1]}, "
            f"but the calibration is for {lens.width}x{lens.height}."
        )
    return Stream(frames, rising(stamps_ns, path), lens)
