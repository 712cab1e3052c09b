"""Places a capture, and its slow pass, by the monochrome stereo pair."""

from dataclasses import replace

import numpy as np

from splat_thermal.capture.coverage import enough
from splat_thermal.capture.recording import Capture, Placement, Stream
from splat_thermal.geometry.poses import Poses
from splat_thermal.geometry.trajectory import EXTRAPOLATION, Trajectory
from splat_thermal.sfm import world
from splat_thermal.sfm.from_rig import rig_path
from splat_thermal.sfm.posed import FEWEST_KEYFRAMES, MANY_KEYFRAMES
from splat_thermal.sfm.triangulation import partners

SECONDS_PER_KEYFRAME = 1.5  # Of the slow pass.


def place_by_rig(capture: Capture) -> Capture | None:
    """None if too few frames can be placed."""
    left, right = (_during(mono, capture.thermal) for mono in capture.mono)
    slow, other = capture.slow, _keyframes(capture.slow)
    if min(len(left), len(right)) < 2:
        return None
    found = rig_path(left, right, other)
    poses = world.finite(left.stamps_ns, found.poses)
    covered = _covers(poses, capture.thermal.stamps_ns)
    if not enough(covered):
        return None
    theirs = world.finite(other.stamps_ns, found.others) if other else None
    given = _onto(theirs, slow.poses) if slow else None
    up = world.from_imu(poses, capture.imu)[1] if capture.imu and not given else None
    move = given or world.levelled(poses, 1.0, up)
    frame = f"the world frame of {slow.name}'s poses" if slow and given else "a world frame of their own"
    placed = replace(
        capture,
        thermal=capture.thermal.only(covered),
        poses=move.poses(poses),
        points=move.points(found.points),
        placement=Placement("rig", "baseline", upright=up is not None, unplaced=int((~covered).sum())),
    )
    placed = placed.noting(
        f"The monochrome pair placed {covered.sum()} of {len(covered)} frames, in metres and in {frame}."
    )
    return _with_slow(placed, move.poses(theirs) if theirs else None)


def place_slow_pass(capture: Capture) -> Capture:
    """For a capture that has poses where its slow pass has none. The slow pass is then the one with the stereo pair."""
    slow, other, poses = capture.slow, _keyframes(capture), None
    if slow and len(slow.mono) == 2 and other and (left := _keyframes(slow)):
        found = rig_path(left, slow.mono[1], other)
        if move := _onto(world.finite(other.stamps_ns, found.others), capture.poses):
            poses = move.poses(world.finite(left.stamps_ns, found.poses))
    return _with_slow(capture, poses)


def _during(mono: Stream, thermal: Stream) -> Stream:
    first, last = thermal.stamps_ns[[0, -1]] + round(2e9 * EXTRAPOLATION) * np.array([-1, 1])
    return mono.only((mono.stamps_ns >= first) & (mono.stamps_ns <= last))


def _keyframes(capture: Capture | None) -> Stream | None:
    """A bounded number of the left camera's frames, at triggers that the thermal camera has too."""
    if capture is None or not capture.mono:
        return None
    left = capture.mono[0].only(partners(capture.mono[0].stamps_ns, capture.thermal.stamps_ns) >= 0)
    if not len(left):
        return None
    count = np.clip(np.ptp(left.stamps_ns) * 1e-9 / SECONDS_PER_KEYFRAME, FEWEST_KEYFRAMES, MANY_KEYFRAMES)
    return left.only(np.unique(np.linspace(0, len(left) - 1, int(count)).round().astype(int)))


def _covers(poses: Poses, stamps_ns: np.ndarray) -> np.ndarray:
    if not len(poses.stamps_ns):
        return np.zeros(len(stamps_ns), bool)
    trajectory = Trajectory.through(poses)
    return trajectory.covers(trajectory.seconds(stamps_ns))


def _onto(ours: Poses | None, given: Poses | None) -> world.Similarity | None:
    """The way into the given poses' frame, if they cover some of ours."""
    if ours is None or given is None or not (shared := _covers(given, ours.stamps_ns)).any():
        return None
    return world.onto(ours.world_from_camera[shared], world.resampled(given, ours.stamps_ns[shared]).world_from_camera)


def _with_slow(capture: Capture, poses: Poses | None) -> Capture:
    """The slow pass keeps only its placed keyframes: they are too far apart to tell the poses between them."""
    if capture.slow is None:
        return capture
    if poses is None or not len(poses.stamps_ns):
        return replace(capture, slow=None).noting(f"{capture.slow.name} could not be placed, and is not used.")
    thermal = capture.slow.thermal
    thermal = thermal.only(partners(thermal.stamps_ns, poses.stamps_ns) >= 0)
    return replace(capture, slow=replace(capture.slow, thermal=thermal, poses=poses))
