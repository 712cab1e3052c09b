"""Steadies measured orientations with a gyroscope, which is exact from moment to moment but drifts."""

import numpy as np
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from splat_thermal.geometry.poses import Poses, rigid
from splat_thermal.geometry.smoothing import smooth

LOWEST_CUTOFF_HZ = 0.3
LONGEST_GAP = 0.05  # Seconds between readings.
SHIFTS = np.linspace(-0.02, 0.02, 81)  # Seconds by which the gyroscope's clock may differ from the poses'.


def steadied(poses: Poses, stamps_ns: np.ndarray, rates: np.ndarray) -> Poses | None:
    """The poses with their jitter in rotation removed, or None if the gyroscope does not bear them out.

    `rates [N, 3]` are radians a second about the camera's axes. What the poses and the integrated gyroscope differ by
    is the one's jitter and the other's drift. Smoothing it keeps only the drift.
    """
    times, readings = (poses.stamps_ns - stamps_ns[0]) * 1e-9, (stamps_ns - stamps_ns[0]) * 1e-9
    inside = (times > readings[0] - SHIFTS[0]) & (times < readings[-1] - SHIFTS[-1])
    if inside.sum() < 16 or np.diff(readings).max() > LONGEST_GAP:
        return None
    times, measured = times[inside], Rotation.from_matrix(poses.world_from_camera[inside, :3, :3])
    turned = make_interp_spline(readings, cumulative_trapezoid(rates, readings, axis=0, initial=0), k=3)
    reach = max(round(0.05 / np.median(np.diff(times))), 1)
    steps = (measured[:-reach].inv() * measured[reach:]).as_rotvec()
    errors = [
        np.var(turned(times[reach:] + shift) - turned(times[:-reach] + shift) - steps, 0).sum() for shift in SHIFTS
    ]
    if min(errors) > 0.1 * steps.var(0).sum():
        return None
    fine = np.linspace(SHIFTS[0], SHIFTS[-1], 4001)
    shift = fine[make_interp_spline(SHIFTS, errors)(fine).argmin()]

    grid = np.union1d(readings, times + shift)
    integrated = _running_product(Rotation.from_rotvec(np.diff(turned(grid), axis=0)))[grid.searchsorted(times + shift)]
    difference = (measured * integrated.inv()).as_quat()
    difference[1:] *= np.cumprod(np.sign((difference[1:] * difference[:-1]).sum(1)))[:, None]
    rotations = poses.world_from_camera[:, :3, :3].copy()
    rotations[inside] = (Rotation.from_quat(smooth(times, difference, LOWEST_CUTOFF_HZ)) * integrated).as_matrix()
    return Poses(poses.stamps_ns, rigid(rotations, poses.world_from_camera[:, :3, 3]))


def _running_product(steps: Rotation) -> Rotation:
    """`N + 1` rotations from `N` steps, by doubling."""
    products, reach = np.concatenate([np.eye(3)[None], steps.as_matrix()]), 1
    while reach < len(products):
        products[reach:], reach = products[:-reach] @ products[reach:], 2 * reach
    return Rotation.from_matrix(products)
