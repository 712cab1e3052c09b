"""The search for a clock's shift, on simulated frames with their poses put wrong."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splat_thermal.capture.loading import open_capture
from splat_thermal.geometry.poses import Poses, inverse, rigid
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings.data import DataSettings
from splat_thermal.sfm import sighted
from splat_thermal.sfm.clock import find_clock
from splat_thermal.sfm.posed import Posed

SHIFT, READOUT = 0.0005 - 0.008, 0.01423


@pytest.fixture(scope="module")
def capture(small_root):
    return open_capture(DataSettings(scene="indoor_fast", root=str(small_root)))


@pytest.mark.parametrize("late", [0, 0.01655, -0.07])
def test_the_shift_is_found_and_nothing_else_moves(capture, late):
    poses = Poses(capture.poses.stamps_ns + round(late * 1e9), capture.poses.world_from_camera)
    found = find_clock(Posed(capture.thermal, Trajectory.through(poses), SHIFT, READOUT), readout=False, mounting=False)
    assert found.shift == pytest.approx(SHIFT + late, abs=0.001)
    assert found.readout is None and found.turn is None and found.miss < 0.3


def test_the_readout_and_the_mounting_are_found(capture):
    turn = np.radians([1.0, -1.2, 0.8])
    poses = capture.poses.of(rigid(Rotation.from_rotvec(-turn).as_matrix(), np.zeros(3)))
    found = find_clock(Posed(capture.thermal, Trajectory.through(poses)))
    assert found.shift == pytest.approx(SHIFT, abs=0.0015) and found.readout == pytest.approx(READOUT, abs=0.002)
    assert np.degrees(np.linalg.norm(found.turn - turn)) < 0.4


def test_inverted_poses_give_no_shift(capture):
    poses = Poses(capture.poses.stamps_ns, inverse(capture.poses.world_from_camera))
    assert find_clock(Posed(capture.thermal, Trajectory.through(poses))).shift is None


def test_a_camera_at_rest_gives_no_shift(capture):
    frames = capture.thermal.frames
    stream = replace(capture.thermal, frames=replace(frames, indices=np.zeros(len(frames), int)))
    poses = Poses(capture.poses.stamps_ns, capture.poses.world_from_camera[0 * capture.poses.stamps_ns])
    assert find_clock(Posed(stream, Trajectory.through(poses))).shift is None


def test_stills_give_no_shift(capture):
    assert find_clock(Posed(capture.slow.thermal, Trajectory.through(capture.slow.poses))).shift is None


def test_a_long_recording_is_read_only_in_part(capture):
    frames, read = capture.thermal.frames, set()

    def counted(index):
        read.add(index)
        return frames[index % len(frames)]

    long = replace(frames, read=counted, indices=np.arange(20_000), source="long")
    stream = replace(capture.thermal, frames=long, stamps_ns=capture.thermal.stamps_ns[0] + 16_548_000 * long.indices)
    find_clock(Posed(stream, Trajectory.through(capture.poses)))
    assert 0 < len(read) <= sighted.BURSTS * sighted.BURST_FRAMES + 1
