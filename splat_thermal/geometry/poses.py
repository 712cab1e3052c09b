"""Rigid transforms as 4x4 float64 matrices, named `a_from_b`, and timed lists of them."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation


def rigid(rotation: np.ndarray, translation: np.ndarray) -> np.ndarray:
    """`[..., 3, 3]` and `[..., 3]` to `[..., 4, 4]`."""
    matrix = np.zeros((*rotation.shape[:-2], 4, 4))
    matrix[..., :3, :3], matrix[..., :3, 3], matrix[..., 3, 3] = rotation, translation, 1
    return matrix


def rigid_from_xyzw(xyzw: np.ndarray, translation: np.ndarray) -> np.ndarray:
    return rigid(Rotation.from_quat(xyzw).as_matrix(), translation)


def square(a_from_b: np.ndarray) -> np.ndarray:
    """`[..., 3, 4]` to `[..., 4, 4]`."""
    return rigid(a_from_b[..., :3], a_from_b[..., 3])


def inverse(a_from_b: np.ndarray) -> np.ndarray:
    """`[..., 3 or 4, 4]` to `[..., 4, 4]`."""
    rotation = a_from_b[..., :3, :3].swapaxes(-1, -2)
    return rigid(rotation, -(rotation @ a_from_b[..., :3, 3:])[..., 0])


def transform(a_from_b: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Points `[N, 3]` under one transform, or under one each."""
    return np.einsum("...ij,...j->...i", a_from_b[..., :3, :3], points) + a_from_b[..., :3, 3]


@dataclass(frozen=True)
class Poses:
    """One camera's poses, in the user's own world frame and clock."""

    stamps_ns: np.ndarray  # [N] int64, rising
    world_from_camera: np.ndarray  # [N, 4, 4]

    def of(self, camera_from_other: np.ndarray) -> Poses:
        """The poses of another camera on the same rig."""
        return Poses(self.stamps_ns, self.world_from_camera @ camera_from_other)
