"""How far tracked points end from where a trajectory lets them go, at the clock shift that suits it best."""

from dataclasses import replace

import numpy as np

from splat_thermal.geometry.poses import inverse
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sfm.sighted import Pairs


def moves(pairs: Pairs, trajectory: Trajectory, shifts: np.ndarray) -> np.ndarray:
    """`[S, M, 4, 4]`: each second sighting's camera from the first's, under each of the `shifts [S]` in seconds."""
    posed = replace(pairs.posed, trajectory=trajectory)
    a, b = np.stack([replace(posed, shift=posed.shift + by).poses(pairs.frames, pairs.rows) for by in shifts], 1)
    return inverse(b) @ a


def misses(pairs: Pairs, b_from_a: np.ndarray, mount: np.ndarray) -> np.ndarray:
    """The median in pixels `[S]`, for a camera that is `mount`ed on what made those moves.

    A point may be at any depth in front of the camera, which leaves it half of its epipolar line. The whole line would
    not tell a straight path from its reverse.
    """
    rays = np.concatenate([pairs.rays, np.ones((2, len(pairs), 1))], -1) @ mount[:3, :3].T
    a, b = rays / np.linalg.norm(rays, axis=-1, keepdims=True)
    rotation, lever = b_from_a[..., :3, :3], mount[:3, 3]
    far, shift = np.einsum("smij,mj->smi", rotation, a), b_from_a[..., :3, 3] + rotation @ lever - lever
    nearer = shift - far * (shift * far).sum(-1, keepdims=True)
    nearer /= np.linalg.norm(nearer, axis=-1, keepdims=True) + 1e-9
    along = (b * nearer).sum(-1, keepdims=True).clip(min=0)
    nearest = far * np.sqrt(1 - along.clip(max=1) ** 2) + nearer * along
    # Both sightings share the error, as in Sampson's distance.
    return np.median(np.linalg.norm(b - nearest, axis=-1), axis=1) * pairs.posed.stream.lens.focal / np.sqrt(2)
