"""An IMU on the moving rig, with white noise and no bias."""

import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.simulation.motion import Motion

RATE = 400.0
GYROSCOPE_NOISE_DENSITY = 1e-4  # rad/s/sqrt(Hz)
ACCELEROMETER_NOISE_DENSITY = 1.5e-3  # m/s^2/sqrt(Hz)
GRAVITY = (0.0, 0.0, -9.81)
_STEP = 2e-4  # Seconds, for central differences.


def measure(
    motion: Motion, rig_from_imu: np.ndarray, seconds: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Angular velocity [N, 3] in rad/s and specific force [N, 3] in m/s^2, both in the IMU's frame."""
    before, now, after = (motion(seconds + step) @ rig_from_imu for step in (-_STEP, 0, _STEP))
    turn = Rotation.from_matrix(before[:, :3, :3].mT @ after[:, :3, :3]).as_rotvec() / (2 * _STEP)
    acceleration = (before - 2 * now + after)[:, :3, 3] / _STEP**2
    force = np.einsum("nji,nj->ni", now[:, :3, :3], acceleration - GRAVITY)
    return (
        rng.normal(turn, GYROSCOPE_NOISE_DENSITY * np.sqrt(RATE)),
        rng.normal(force, ACCELEROMETER_NOISE_DENSITY * np.sqrt(RATE)),
    )
