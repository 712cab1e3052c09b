import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.geometry.smoothing import smooth
from splat_thermal.geometry.trajectory import Trajectory

EPOCH_NS, UTM = 1_706_282_470_098_386_526, np.array([458_074.6, 5_429_380.2, 162.9])
VIDEO = np.arange(181) / 60


def walk(times):
    """It turns through more than a full circle, so that its quaternions change sign."""
    angles = np.stack([2.5 * times, 0.3 * np.sin(4 * times), 0.2 * np.cos(5 * times)], -1)
    positions = np.stack([2 * times, np.sin(3 * times), 0.05 * np.sin(12 * times)], -1)
    return rigid(Rotation.from_euler("ZYX", angles).as_matrix(), positions)


def through(times, epoch_ns=0, place=0.0):
    poses = walk(times)
    poses[:, :3, 3] += place
    return Trajectory.through(Poses(epoch_ns + np.round(times * 1e9).astype(np.int64), poses))


def at(trajectory, times):
    poses = trajectory.at(torch.tensor(times, dtype=torch.float64)).numpy()
    poses[..., 3] += trajectory.origin.numpy()
    return poses


def test_it_follows_the_motion_between_the_poses():
    times = np.linspace(0, 3, 1001)
    np.testing.assert_allclose(at(through(VIDEO), times), walk(times)[:, :3], atol=1e-5)


def test_map_coordinates_and_epoch_times_lose_nothing():
    far, times = through(VIDEO, EPOCH_NS, UTM), torch.linspace(0, 3, 100, dtype=torch.float64)
    np.testing.assert_allclose(far.at(times), through(VIDEO).at(times), atol=1e-7)
    np.testing.assert_allclose(at(far, VIDEO)[..., 3] - UTM, walk(VIDEO)[:, :3, 3], atol=1e-6)
    np.testing.assert_allclose(far.seconds(EPOCH_NS + np.array([1, -3])), [1e-9, -3e-9])


def test_the_velocity_is_the_true_one_at_poses_and_between_them():
    times = torch.tensor([0.0, 0.5, 1.2345, 3.0], dtype=torch.float64)
    _, velocity = torch.autograd.functional.jvp(through(VIDEO).at, times, torch.ones_like(times))
    expected = (walk(times.numpy() + 1e-6) - walk(times.numpy() - 1e-6)) / 2e-6
    np.testing.assert_allclose(velocity, expected[:, :3], atol=2e-3)


def test_a_few_dropped_poses_are_bridged():
    trajectory = through(np.delete(VIDEO, range(60, 64)))
    assert trajectory.covers(VIDEO).all()
    np.testing.assert_allclose(at(trajectory, VIDEO), walk(VIDEO)[:, :3], atol=3e-4)


def test_a_dropout_breaks_the_trajectory_and_each_side_goes_on_for_50_ms():
    trajectory = through(np.delete(VIDEO, range(61, 90)))
    times = np.array([-0.051, -0.049, 1.049, 1.051, 1.449, 1.451, 3.049, 3.051])
    assert trajectory.covers(times).tolist() == [False, True, True, False, False, True, True, False]
    np.testing.assert_allclose(at(trajectory, times), walk(times)[:, :3], atol=0.02)
    steps = np.diff(at(trajectory, [2.99999, 3, 3.02, 3.04])[..., 3], axis=0) / [[1e-5], [0.02], [0.02]]
    np.testing.assert_allclose(steps, steps[[0, 0, 0]], atol=1e-3)


@pytest.mark.parametrize("count", [1, 2, 20])
def test_stills_do_not_move(count):
    times = 1.5 * np.arange(count)
    trajectory = through(times)
    for shift in (-0.04, 0, 0.04):
        np.testing.assert_allclose(at(trajectory, times + shift), walk(times)[:, :3], atol=1e-12)
    assert not trajectory.covers(times + 0.7).any()


def test_a_camera_at_rest_stays_at_rest():
    trajectory = Trajectory.through(Poses(np.arange(40) * 10**7, np.tile(np.eye(4), (40, 1, 1))))
    np.testing.assert_allclose(at(trajectory, [-0.01, 0.123, 0.5]), np.tile(np.eye(4)[:3], (3, 1, 1)), atol=1e-12)


@pytest.mark.parametrize("times", [VIDEO, np.delete(VIDEO, [20, 21, 90]), np.arange(2000) / 400, np.arange(40) / 10])
def test_smoothing_leaves_exact_poses_alone(times):
    positions = walk(times)[:, :3, 3]
    np.testing.assert_allclose(smooth(times, positions), positions, atol=2e-5)


def test_smoothing_halves_jitter():
    positions = walk(VIDEO)[:, :3, 3]
    noisy = positions + np.random.default_rng(0).normal(0, 0.004, positions.shape)
    assert (smooth(VIDEO, noisy) - positions).std() < 0.002
