"""Poses against the image's motion: written down wrongly, or merely imperfect."""

import re
from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splat_thermal.capture.calibration import read_camchain
from splat_thermal.capture.loading import open_capture
from splat_thermal.capture.pose_files import thermal_poses
from splat_thermal.checking.misfit import misses
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses, inverse, rigid, rigid_from_xyzw, transform
from splat_thermal.jobs.opening import judgement, placed
from splat_thermal.settings.run import MethodSettings, RefineSettings
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.sighted import Pairs

BODY = np.array([[0, -1, 0, 0], [0, 0, -1, 0], [1, 0, 0, 0], [0, 0, 0, 1]])  # A camera from x forward, y left, z up.


def w_first(poses):
    return rigid_from_xyzw(Rotation.from_matrix(poses[:, :3, :3]).as_quat(scalar_first=True), poses[:, :3, 3])


def jittered(poses, degrees=0.15, metres=0.004):
    turns, shifts = np.random.default_rng(0).normal(size=(2, len(poses), 3))
    return poses @ rigid(Rotation.from_rotvec(turns * degrees, degrees=True).as_matrix(), shifts * metres)


@pytest.fixture(scope="module")
def capture(small_settings):
    return open_capture(small_settings(1).data)


@pytest.fixture(scope="module")
def chain(small_root):
    return read_camchain(small_root / "cam_calibration/camchain.yaml")


@pytest.fixture(scope="module")
def judge(small_settings, chain):
    def judge(capture, written, late=0.0, **data):
        settings, poses = small_settings(1, data), Poses(capture.poses.stamps_ns + round(late * 1e9), written)
        poses = thermal_poses(poses, settings.data, "adk_right", chain)
        return judgement(replace(capture, poses=poses, notes=()), settings)

    return judge


@pytest.mark.parametrize(
    ("slip", "mend"),
    [
        (lambda poses: w_first(poses @ np.diag([1, -1, -1, 1])), "wxyz+opengl"),
        (lambda poses: inverse(jittered(poses) @ BODY), "world_to_camera+flu"),
    ],
)
def test_a_slip_of_convention_is_named_and_its_setting_mends_it(capture, judge, slip, mend):
    written = slip(capture.poses.world_from_camera)
    with pytest.raises(InputError, match=re.escape(f"set data.poses_as={mend}. ")):
        judge(capture, written)
    mended = judge(capture, written, poses_as=mend)
    assert mended.miss < 0.3 and not mended.capture.notes
    np.testing.assert_allclose(mended.capture.poses.world_from_camera, capture.poses.world_from_camera, atol=0.02)


def test_stills_are_tested_too(capture, judge):
    stills = capture.slow
    assert not judge(stills, jittered(stills.poses.world_from_camera)).capture.notes
    with pytest.raises(InputError, match="Read as world to camera"):
        judge(stills, inverse(stills.poses.world_from_camera))


def test_a_clock_far_off_is_named(capture, judge):
    with pytest.raises(InputError, match=r"set data.poses_ahead=0\.(30|29)"):
        judge(capture, capture.poses.world_from_camera, late=0.3)
    assert judge(capture, capture.poses.world_from_camera, late=1e9, poses_ahead=1e9).miss < 0.3


def test_other_poses_are_refused_unless_the_check_is_off(capture, judge):
    others = capture.poses.world_from_camera[[0] * len(capture.poses.stamps_ns)]
    with pytest.raises(InputError, match=r"No other convention fits.*data.check_poses=false"):
        judge(capture, others)
    assert judge(capture, others, check_poses=False).miss is None


def test_a_rival_is_spared_wrong_poses_too(capture, small_settings):
    splat = MethodSettings("splat", lacks=["sensor.tau"])
    settings = small_settings(
        1, sensor={"tau": 0, "readout": 0}, method=splat, refine=RefineSettings(time_offset=False)
    )
    assert placed(capture, settings).notes == capture.notes
    with pytest.raises(InputError, match="miss the image's motion"):
        placed(
            replace(capture, poses=Poses(capture.poses.stamps_ns, inverse(capture.poses.world_from_camera))), settings
        )


def test_noisy_poses_five_frames_late_raise_no_alarm_and_lose_no_frame(capture, judge):
    verdict = judge(capture, jittered(capture.poses.world_from_camera), late=0.083)
    assert verdict.time_offset == pytest.approx(0.083, abs=0.003)
    assert len(verdict.capture.thermal) == len(capture.thermal) and not verdict.capture.notes


def test_a_resting_camera_raises_no_alarm(capture, judge):
    frames = capture.thermal.frames
    resting = replace(capture, thermal=replace(capture.thermal, frames=replace(frames, indices=0 * frames.indices)))
    verdict = judge(resting, jittered(capture.poses.world_from_camera[0 * capture.poses.stamps_ns], 0.5))
    assert verdict.miss is None and not verdict.capture.notes


def test_a_jump_is_pointed_out(capture, judge):
    written = capture.poses.world_from_camera.copy()
    written[-2:, 0, 3] += 2
    assert "jump in 1 of their steps, by up to 2" in judge(capture, written).capture.notes[0].replace("1.9", "2")


@pytest.mark.parametrize("degrees", [0, 5])
def test_only_points_in_front_fit_so_a_straight_path_is_told_from_its_reverse(capture, degrees):
    points = np.random.default_rng(0).uniform([-1, -1, 2], [1, 1, 9], (50, 3))
    turn, mount = Rotation.from_rotvec([0, degrees, 0], degrees=True).as_matrix(), rigid(BODY[:3, :3], np.ones(3))
    right, reverse = (rigid(turn, sign * np.array([0.3, 0.1, 0.1])) for sign in (1, -1))
    ends = np.stack([points, transform(right, points)])
    pairs = Pairs(
        Posed(capture.thermal, None), np.zeros((2, 50), int), np.zeros((2, 50)), ends[..., :2] / ends[..., 2:]
    )
    moves = mount @ np.array([[right] * 50, [reverse] * 50]) @ inverse(mount)
    fits, reversed_fits = misses(pairs, moves, mount)
    assert fits < 1e-4 and reversed_fits > 4
