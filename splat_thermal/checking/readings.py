"""Other ways to read a pose file, each with how well it follows the image."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

import numpy as np

from splat_thermal.capture.conventions import AXES, DIRECTIONS, ORDERS, Convention
from splat_thermal.capture.pose_files import THERMAL, GivenPoses, Written
from splat_thermal.checking.misfit import misses, moves
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sfm.sighted import Pairs

CLOCK_REACH, CLOCK_GRID = 5.0, 0.02  # Seconds, for a clock that is further off than the fit looks.
CLOCK_PAIRS = 100
_WORDS = {
    "camera_to_world": "camera to world",
    "world_to_camera": "world to camera",
    "inverse_rotation": "camera positions with world-to-camera rotations",
    "xyzw": "quaternions with w last",
    "wxyz": "quaternions with w first",
    "opencv": "OpenCV's axes (x right, y down, z forward)",
    "opengl": "OpenGL's axes (x right, y up, z back)",
}
_POINTING = {"r": "right", "l": "left", "d": "down", "u": "up", "f": "forward", "b": "back"}


@dataclass(frozen=True)
class Reading:
    miss: float  # Pixels.
    changes: tuple[str, ...]  # In words: how it differs from the reading that was set.
    settings: str  # What to type for it.


def other_readings(poses: GivenPoses, pairs: Pairs, shifts: np.ndarray) -> Iterator[Reading]:
    """Every direction and quaternion order, with every set of axes or as any part of the rig. The usual come first."""
    usual, written = poses.written.usual, _near(poses.written, pairs, 1.0)
    rest = replace(written, stamps_ns=np.zeros(1, int), transforms=np.eye(4)[None], usual=Convention())
    bodies = [(poses.owner, axes) for axes in AXES] + [(owner, poses.convention.axes) for owner in poses.owners()[1:]]
    for direction, order in product(DIRECTIONS, ORDERS if usual.order else [None]):
        path = written.read(Convention(direction, order), THERMAL, None, None)
        moved = moves(pairs, Trajectory.through(path), shifts)
        for owner, axes in bodies:
            mount = rest.read(Convention(axes=axes), owner, poses.camera, poses.chain).world_from_camera[0]
            convention = Convention(direction, order, axes)
            if changes := (*map(_described, convention.words(poses.convention)), *_whose(owner, poses)):
                words = "+".join(convention.words(usual) or convention.words(poses.convention))
                settings = [f"data.poses_as={words}"] * bool(words) + [f"data.poses_of={owner}"] * (
                    owner != poses.owner
                )
                yield Reading(float(misses(pairs, moved, mount).min()), changes, " ".join(settings))


def other_clocks(pairs: Pairs, near: float, ahead: float) -> list[Reading]:
    """The best, unless it is within the `near` seconds that the fit searches. `ahead` is the present setting."""
    shift, miss, pairs = 0.0, np.inf, pairs.only(slice(CLOCK_PAIRS))
    for reach, grid in ((CLOCK_REACH, CLOCK_GRID), (CLOCK_GRID, CLOCK_GRID / 8)):
        shifts = shift + np.arange(-reach, reach + grid, grid)
        found = misses(pairs, moves(pairs, pairs.posed.trajectory, shifts), np.eye(4))
        shift, miss = shifts[found.argmin()], found.min()
    change = f"on a clock {abs(shift):.2f} s {'ahead of' if shift > 0 else 'behind'} the frames'"
    return [Reading(float(miss), (change,), f"data.poses_ahead={ahead + shift:.3f}")] if abs(shift) > near else []


def _near(written: Written, pairs: Pairs, seconds: float) -> Written:
    """Only the poses about those frames, so that the work does not grow with the recording."""
    stamps_ns, reach = np.sort(pairs.posed.stream.stamps_ns), round(seconds * 1e9)
    before, after = (np.searchsorted(stamps_ns, written.stamps_ns + side * reach) for side in (-1, 1))
    keep = (after > before) | (after <= before).all()
    return replace(written, stamps_ns=written.stamps_ns[keep], transforms=written.transforms[keep])


def _described(word: str) -> str:
    return _WORDS.get(word) or "the axes x {}, y {}, z {}".format(*(_POINTING[letter] for letter in word))


def _whose(owner: str, poses: GivenPoses) -> list[str]:
    return [{THERMAL: "the thermal camera's", "imu": "the IMU's"}.get(owner, f"{owner}'s")] * (owner != poses.owner)
