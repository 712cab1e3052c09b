"""What a reader hands over."""

from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

import cv2
import numpy as np

from splat_thermal.capture.frames import Frames
from splat_thermal.capture.imu import Imu
from splat_thermal.capture.plates import Plates
from splat_thermal.capture.text import rising
from splat_thermal.capture.values import Values
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses
from splat_thermal.geometry.trajectory import STILLS_APART

SHORTEST_PERIOD = 5e-4  # Seconds.


@dataclass(frozen=True)
class Stream:
    """One camera's frames."""

    frames: Frames
    stamps_ns: np.ndarray  # [N] int64, rising
    lens: Lens
    thermal_from_camera: np.ndarray = field(default_factory=lambda: np.eye(4))
    mask: np.ndarray | None = None  # [H, W] bool: the pixels that show the scene, if not all do.
    ahead: float = 0.0  # Seconds by which its clock is ahead of the thermal camera's, as the calibration has it.

    def __len__(self) -> int:
        return len(self.stamps_ns)

    @property
    def period(self) -> float:
        """The usual time between frames, in seconds."""
        return float(np.median(np.diff(self.stamps_ns))) * 1e-9

    @property
    def stills(self) -> bool:
        return self.period > STILLS_APART

    def only(self, keep: np.ndarray) -> Stream:
        return replace(self, frames=self.frames.only(keep), stamps_ns=self.stamps_ns[keep])

    def scaled(self, scale: float) -> Stream:
        lens, mask = self.lens.scaled(scale), self.mask
        size = lens.width, lens.height
        if mask is not None:  # A pixel that holds any of what is covered is covered.
            mask = cv2.resize((~mask).astype(np.float32), size, interpolation=cv2.INTER_AREA) < 1e-4
        return replace(self, frames=replace(self.frames, size=size), lens=lens, mask=mask)


@dataclass(frozen=True)
class Placement:
    """What was estimated because it was not given. The defaults describe a capture that came with everything."""

    source: Literal["given", "rig", "thermal"] = "given"  # Of the poses.
    scale: Literal["given", "baseline", "gps", "imu", "distance", "arbitrary"] = "given"
    upright: bool = False  # Whether the world's z axis is known to point up.
    lens_estimated: bool = False
    readout: float | None = None  # Seconds, if it was estimated. The poses then go with this value.
    unplaced: int = 0  # Frames that were left out.
    dropped: int = 0  # Frames that the recording lacks, though its frame rate does not say so.
    error: float | None = None  # Pixels: the median distance from a feature to where its point should appear.


@dataclass(frozen=True)
class Capture:
    name: str
    thermal: Stream
    poses: Poses | None  # The thermal camera's. If none were given, `sfm.placing.place` finds them.
    mono: tuple[Stream, ...] = ()
    slow: Capture | None = None  # A slow pass through the same place, in the same world frame.
    simulated: bool = False
    notes: tuple[str, ...] = ()  # What the user should know of how it was read.
    imu: Imu | None = None
    plates: Plates | None = None
    calibrated: bool = True  # If not, the thermal lens is a first guess.
    stamped: bool = True  # If not, the timestamps only count the frames, at a given rate.
    placement: Placement = Placement()
    values: Values = Values()
    checksum: str = ""  # Changes with any of the thermal frames, whatever the dates of their files.
    points: np.ndarray | None = None  # [P, 3] in the poses' frame, if they were triangulated along with the poses.

    @property
    def path(self) -> Poses:
        """The poses of a capture that is known to have them."""
        assert self.poses is not None, "The capture has not been placed."
        return self.poses

    def noting(self, note: str) -> Capture:
        return replace(self, notes=(*self.notes, note))


def check_lens(frames: Frames, lens: Lens, path: Path) -> None:
    if frames.size != (lens.width, lens.height):
        raise InputError(
            f"{path} has frames of {frames.size[0]}x{frames.size[1]}, "
            f"but the calibration is for {lens.width}x{lens.height}."
        )


def checked_stream(frames: Frames, stamps_ns: np.ndarray, lens: Lens, path: Path) -> Stream:
    if len(frames) != len(stamps_ns):
        raise InputError(f"{path} has {len(frames)} frames, but there are {len(stamps_ns)} timestamps.")
    check_lens(frames, lens, path)
    stream = Stream(frames, rising(stamps_ns, path), lens)
    if len(stream) > 1 and stream.period < SHORTEST_PERIOD:
        raise InputError(
            f"The times in {path} are {stream.period * 1e9:.0f} ns apart, and no camera is so fast. "
            "Save them in nanoseconds, or give data.timestamps=FILE or data.fps=RATE."
        )
    return stream
