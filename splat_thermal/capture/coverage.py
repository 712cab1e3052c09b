"""Which frames have a pose."""

from dataclasses import replace

import numpy as np

from splat_thermal.capture.recording import Capture
from splat_thermal.errors import InputError
from splat_thermal.geometry.trajectory import Trajectory

FEWEST_FRAMES = 3
LEAST_COVERED = 0.5  # Poses that cover less of the frames than this are taken to be on another clock.


def span(stamps_ns: np.ndarray) -> str:
    return f"{stamps_ns[0] * 1e-9:.3f} to {stamps_ns[-1] * 1e-9:.3f} s"


def enough(covered: np.ndarray) -> bool:
    """Whether the frames that have poses, out of all `[N]`, make a fit."""
    return bool(covered.mean() >= LEAST_COVERED and covered.sum() >= FEWEST_FRAMES)


def coverage(capture: Capture, trajectory: Trajectory, time_offset: float = 0.0) -> np.ndarray:
    """`[N]` bool."""
    return trajectory.covers(trajectory.seconds(capture.thermal.stamps_ns) + time_offset)


def only_covered(capture: Capture, covered: np.ndarray) -> Capture:
    thermal = capture.thermal
    if not enough(covered):
        raise InputError(
            f"The poses cover only {covered.sum()} of {len(covered)} frames: they run from "
            f"{span(capture.path.stamps_ns)}, and the frames from {span(thermal.stamps_ns)}. Give the seconds between "
            "their clocks as data.poses_ahead, or choose the covered part with data.start and data.end."
        )
    if covered.all():
        return capture
    note = f"{(~covered).sum()} of {len(covered)} frames have no pose and are left out."
    return replace(capture, thermal=thermal.only(covered)).noting(note)
