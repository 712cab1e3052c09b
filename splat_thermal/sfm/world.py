"""The world frame of estimated poses: its scale and which way is up, from GPS, an IMU or a known distance."""

from dataclasses import dataclass, field

import numpy as np
import torch
from scipy.integrate import cumulative_trapezoid
from scipy.interpolate import make_interp_spline
from scipy.spatial.transform import Rotation

from splat_thermal.capture.imu import Imu
from splat_thermal.geometry.poses import Poses, inverse, rigid, square, transform
from splat_thermal.geometry.trajectory import Trajectory

GRAVITY = 9.81
BIAS = 0.1  # m/s^2: what an accelerometer's is expected to be.
HALF_WINDOW = 0.3  # Seconds. Accelerations are compared over twice this, where the poses' noise matters little.
WORST_ERROR = 0.1  # A scale that is less sure than this share, or a tilt than these radians, is not used.


@dataclass(frozen=True)
class Similarity:
    """Scales about the origin, then moves rigidly."""

    scale: float = 1.0
    move: np.ndarray = field(default_factory=lambda: np.eye(4))

    def points(self, points: np.ndarray) -> np.ndarray:
        return transform(self.move, self.scale * points)

    def poses(self, poses: Poses) -> Poses:
        old = poses.world_from_camera
        return Poses(poses.stamps_ns, self.move @ rigid(old[:, :3, :3], self.scale * old[:, :3, 3]))


def finite(stamps_ns: np.ndarray, world_from_camera: np.ndarray) -> Poses:
    """Without the poses that are NaN."""
    keep = np.isfinite(world_from_camera[:, 0, 0])
    return Poses(stamps_ns[keep], world_from_camera[keep])


def resampled(poses: Poses, stamps_ns: np.ndarray) -> Poses:
    trajectory = Trajectory.through(poses, np.zeros(3))
    return Poses(stamps_ns, square(trajectory.at(torch.from_numpy(trajectory.seconds(stamps_ns))).numpy()))


def levelled(poses: Poses, scale: float, up: np.ndarray | None) -> Similarity:
    """Puts the first camera at the origin, z along `up` and x to its right. With no `up`, the pictures' own serves."""
    cameras = poses.world_from_camera
    up = -cameras[:, :3, 1].mean(0) - 1e-3 * cameras[0, :3, 1] if up is None else up
    turn = Rotation.align_vectors(np.eye(3)[[2, 0]], [up, cameras[0, :3, 0]], weights=[np.inf, 1])[0].as_matrix()
    return Similarity(scale, rigid(turn, -scale * turn @ cameras[0, :3, 3]))


def onto(ours: np.ndarray, theirs: np.ndarray) -> Similarity:
    """The rigid move that takes our poses `[N, 4, 4]` nearest to theirs."""
    turn = Rotation.from_matrix(theirs[:, :3, :3] @ ours[:, :3, :3].mT).mean().as_matrix()
    return Similarity(1.0, rigid(turn, (theirs[:, :3, 3] - ours[:, :3, 3] @ turn.T).mean(0)))


def central_distance(world_from_camera: np.ndarray, points: np.ndarray) -> float:
    """The depth of what a camera sees at its centre."""
    local = transform(inverse(world_from_camera), points)
    off_axis = np.arctan2(np.linalg.norm(local[:, :2], axis=1), local[:, 2])
    return float(np.median(local[off_axis.argsort()[:9], 2]))


def from_gps(centres: np.ndarray, fixes: np.ndarray) -> tuple[float | None, Similarity | None]:
    """The scale, and the way into metres east, north and up from the first fix. A straight path has only a scale."""
    keep = np.isfinite(fixes).all(1)
    if keep.sum() < 4:
        return None, None
    from splat_thermal.sfm.colmap import east_north_up  # Only now: exports use this module, and need no pycolmap.

    centres, metres = centres[keep], east_north_up(fixes[keep])
    if not np.ptp(metres, axis=0).any():
        return None, None
    keep = np.ones(len(centres), bool)
    for _ in range(3):
        ours, theirs = centres[keep] - centres[keep].mean(0), metres[keep] - metres[keep].mean(0)
        left, strengths, right = np.linalg.svd(theirs.T @ ours)
        signs = np.array([1, 1, np.sign(np.linalg.det(left @ right))])
        turn, scale = left * signs @ right, float(strengths @ signs / np.square(ours).sum())
        world = Similarity(scale, rigid(turn, metres[keep].mean(0) - scale * turn @ centres[keep].mean(0)))
        misses = np.linalg.norm(world.points(centres) - metres, axis=1)
        keep = misses <= 3 * np.median(misses)
    along, across, _ = WORST_ERROR * scale * np.linalg.svd(ours, compute_uv=False)
    noise = np.sqrt(np.square(misses[keep]).mean()) + 0.01
    return scale if noise < along else None, world if noise < across else None


def from_imu(poses: Poses, imu: Imu) -> tuple[float | None, np.ndarray | None]:
    """The scale and the up direction that make the path's accelerations the accelerometer's, where it can tell."""
    trajectory = Trajectory.through(poses)
    times = trajectory.seconds(imu.stamps_ns)
    start, end = np.clip(trajectory.runs.numpy(), times[0], times[-1]).T
    half = min(HALF_WINDOW, (end - start).max() / 8)
    if half < 0.05:
        return None, None
    middles = np.concatenate([np.arange(a + half, b - half, half / 2) for a, b in zip(start, end, strict=True)])
    cameras = trajectory.at(torch.from_numpy(times)).numpy()
    units = cameras[..., :3] @ imu.thermal_from_imu[:3]  # The unit's axes, and its lever from the camera.

    def acceleration(positions: np.ndarray) -> np.ndarray:
        before, now, after = make_interp_spline(times, positions, k=1)(middles + np.array([[-half], [0], [half]]))
        return (before - 2 * now + after) / half**2

    def mean(values: np.ndarray) -> np.ndarray:
        """Over each window, with the weights that `acceleration` gives."""
        once = cumulative_trapezoid(values, times, axis=0, initial=0)
        return acceleration(cumulative_trapezoid(once, times, axis=0, initial=0))

    # scale * the camera's acceleration + the lever's + upward gravity + bias = the force that was measured
    forces = mean(np.einsum("nij,nj->ni", units[..., :3], imu.forces)) - acceleration(units[..., 3])
    gravity = np.broadcast_to(np.eye(3), (len(middles), 3, 3))
    system = np.dstack([acceleration(cameras[..., 3]), gravity, mean(units[..., :3])]).reshape(-1, 7)
    noise = 0.05
    for _ in range(3):  # Windows overlap, so four of them count as one.
        normal = system.T @ system / (2 * noise) ** 2 + np.diag([1e-12, 0, 0, 0, *[BIAS**-2] * 3])
        found = np.linalg.solve(normal, system.T @ forces.ravel() / (2 * noise) ** 2)
        noise = np.sqrt(np.square(system @ found - forces.ravel()).mean()) + 1e-3
    errors, scale, up = np.sqrt(np.diag(np.linalg.inv(normal))), float(found[0]), found[1:4]
    if abs(np.linalg.norm(up) - GRAVITY) + errors[1:4].max() > WORST_ERROR * GRAVITY:
        return None, None
    return scale if errors[0] < WORST_ERROR * scale / 2 else None, up
