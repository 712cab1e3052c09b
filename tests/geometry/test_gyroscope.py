import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from splat_thermal.geometry.gyroscope import steadied
from splat_thermal.geometry.poses import Poses, rigid


def orientation(times):
    return Rotation.from_rotvec(
        np.sin(times[:, None] * [3, 5, 7] + [0, 1, 2]) * 0.4 + 0.01 * np.sin(60 * times[:, None])
    )


def recording(noise):
    rng, times, readings = np.random.default_rng(0), np.arange(240) / 60, np.arange(-40, 1640) / 400
    measured = orientation(times) * Rotation.from_rotvec(rng.normal(0, np.radians(noise), (240, 3)))
    rates = (orientation(readings - 1e-5).inv() * orientation(readings + 1e-5)).as_rotvec() / 2e-5
    poses = Poses((times * 1e9).round().astype(int), rigid(measured.as_matrix(), rng.normal(size=(240, 3))))
    return poses, (readings * 1e9).round().astype(int), rates + 0.002 + rng.normal(0, 0.002, rates.shape)


def degrees_off(poses):
    error = orientation(poses.stamps_ns * 1e-9).inv() * Rotation.from_matrix(poses.world_from_camera[:, :3, :3])
    return np.degrees(np.sqrt(np.square(error.magnitude()).mean()))


@pytest.mark.parametrize("ahead_ns", [0, 4_000_000])
def test_a_biased_gyroscope_takes_most_of_the_jitter_out(ahead_ns):
    poses, stamps_ns, rates = recording(0.15)
    result = steadied(poses, stamps_ns + ahead_ns, rates)
    assert degrees_off(result) < degrees_off(poses) / 4
    assert np.array_equal(result.world_from_camera[:, :3, 3], poses.world_from_camera[:, :3, 3])


def test_exact_poses_stay_exact():
    assert degrees_off(steadied(*recording(0))) < 0.005


def test_a_gyroscope_on_other_axes_or_another_clock_is_not_used():
    poses, stamps_ns, rates = recording(0.15)
    assert steadied(poses, stamps_ns, rates[:, [1, 2, 0]]) is None
    assert steadied(poses, stamps_ns + 10**12, rates) is None
