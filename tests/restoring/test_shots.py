"""The camera's path between its frames, and without its shake."""

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splat_thermal.errors import InputError
from splat_thermal.fitting.model import Footage, Model, Start
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.restoring.shots import CameraPath
from splat_thermal.sensor.model import Sensor
from splat_thermal.sensor.motion import Motion
from splat_thermal.settings.run import SensorSettings

EPOCH = 1_700_000_000 * 10**9


def walk(seconds, shake=0.0):
    """It turns right round, so that its quaternion changes sign."""
    wobble = shake * np.sin(2 * np.pi * 5 * seconds)
    turn = Rotation.from_rotvec(np.outer(2 + seconds + wobble, [0, 0, 1])).as_matrix()
    return rigid(turn, np.outer(seconds, [1, 0, 0]) + np.outer(wobble, [0, 0, 1]) + [5e5, 5e6, 0])


def path_along(seconds, shake=0.0, stabilise=0.0):
    stamps_ns = EPOCH + np.round(seconds * 1e9).astype(np.int64)
    motion = Motion(Trajectory.through(Poses(stamps_ns, walk(seconds, shake))), stamps_ns, 3.0)
    sensor = Sensor(Lens(16, 16, (16, 16, 8, 8)), motion, SensorSettings(), 0, torch.device("cpu"))
    footage = Footage("walk", True, stamps_ns.tolist(), [], 16, (0, 1), True)
    return CameraPath(Model(None, sensor, None, footage, Start(1, [], [], False, [], False, [])), stabilise)


def poses(path, stamps_ns):
    return np.array([path.world_from_camera(path.at(stamp)) for stamp in stamps_ns.tolist()])


def test_between_frames_the_path_is_true_and_has_no_jump():
    path = path_along(np.arange(30) / 60)
    stamps_ns = path.stamps(600)
    assert len(stamps_ns) == 291
    assert poses(path, stamps_ns) - walk((stamps_ns - EPOCH) * 1e-9) == pytest.approx(0, abs=1e-5)
    path.model.sensor.motion.twists[3, ::2] = 0.001  # 3 mm on every other frame, which a jump would make in one step.
    assert np.abs(np.diff(poses(path, stamps_ns)[:, :3, 3], axis=0) - [1 / 600, 0, 0]).max() < 0.0004


def test_no_motion_is_invented_across_a_break():
    path = path_along(np.r_[0:30, 120:150] / 60)
    seconds = (path.stamps(100) - EPOCH) * 1e-9
    assert seconds == pytest.approx(np.r_[0:49, 200:249] / 100)


def test_stabilising_takes_out_shake_and_keeps_the_walk():
    seconds = np.arange(240) / 60
    path = path_along(seconds, shake=0.03, stabilise=1)
    assert np.abs(poses(path, path.stamps()) - walk(seconds))[30:-30].max() < 0.003


def test_too_many_frames_are_refused_at_once():
    with pytest.raises(InputError, match="limit"):
        path_along(np.arange(30) / 10).stamps(1e6)
