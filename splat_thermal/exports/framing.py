"""The axes of an export. Upright ones are those of splat viewers: x to the right, y down and z forward."""

import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.fitting.model import Model
from splat_thermal.geometry.poses import rigid
from splat_thermal.sfm.world import Similarity

HANDY = 0.3, 30.0  # The typical depths that viewers' clipping planes and speeds are made for.
MOST_ROLL = np.sin(np.radians(6))
ROUNDING = 0.25  # Pixels by which float32 may move a point.


def up_direction(rotations: np.ndarray) -> np.ndarray:
    """From the cameras `[N, 3, 3]`, which may pitch freely but seldom roll. The world's z serves if it fits them."""
    right, down, forward = rotations.transpose(2, 0, 1)
    rolls = right.T @ right / len(right)  # `up @ rolls @ up` is the mean squared sine of the roll.
    up = -np.linalg.solve(rolls + 0.05 * np.eye(3), down.mean(0) + 1e-3 * down[0])
    up /= np.linalg.norm(up)
    fits = rolls[2, 2] < up @ rolls @ up + MOST_ROLL**2 and down[:, 2].mean() < 0.2 and forward[:, 2].mean() < 0.7
    return np.array([0.0, 0.0, 1.0]) if fits else up


def upright(model: Model, up: str = "auto") -> Similarity:
    """From the user's world frame to one that is centred on what the camera looked at, and faces the way it did."""
    cameras, depth = model.poses().world_from_camera, model.sensor.motion.depth
    rotations = cameras[:, :3, :3]
    above = up_direction(rotations) if up == "auto" else np.eye(3)["xyz".index(up[-1])] * (-1 if "-" in up else 1)
    right = rotations[:, :, 0].mean(0) + 1e-3 * rotations[0, :, 0]
    turn = Rotation.align_vectors([[0, -1, 0], [1, 0, 0]], [above, right], weights=[np.inf, 1])[0].as_matrix()
    scale = 1.0 if HANDY[0] <= depth <= HANDY[1] else 10.0 ** -round(np.log10(depth / 3))
    centre = np.median(cameras[:, :3, 3] + depth * rotations[:, :, 2], 0)
    return Similarity(scale, rigid(turn, -scale * turn @ centre))


def world_from_file(framing: Similarity) -> np.ndarray:
    """`[4, 4]`: the way back to the user's world frame."""
    turn = framing.move[:3, :3].T / framing.scale
    return rigid(turn, -turn @ framing.move[:3, 3])


def needs_doubles(points: np.ndarray, footprints: np.ndarray | float) -> bool:
    """Whether `points [N, 3]`, at which a pixel is `footprints [N]` wide, lie too far from the origin for float32."""
    return bool((np.abs(points.astype(np.float32) - points).max(1) > ROUNDING * footprints).any())
