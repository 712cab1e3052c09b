"""The ways in which a pose can be written down, and the words for them in `data.poses_as`."""

from dataclasses import astuple, dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import inverse, rigid, rigid_from_xyzw

# In the last, the rotation is world to camera while the position is the camera's own.
DIRECTIONS = "camera_to_world", "world_to_camera", "inverse_rotation"
ORDERS = "xyzw", "wxyz"
_POINTING = dict(zip("rdflub", np.vstack([np.eye(3), -np.eye(3)]), strict=True))  # Right, down, forward, and so on.
# Our camera's axes in those of a camera whose x, y and z point as its letters say. The usual ones come first.
AXES = {
    {"rdf": "opencv", "rub": "opengl"}.get(letters, letters): matrix
    for letters in ["rdf", "rub", "flu", "frd", *map("".join, product(_POINTING, repeat=3))]
    if np.linalg.det(matrix := np.array([_POINTING[letter] for letter in letters])) > 0
}


@dataclass(frozen=True)
class Convention:
    direction: str = "camera_to_world"
    order: str | None = "xyzw"  # None for matrices.
    axes: str = "opencv"

    def changed(self, words: str | None) -> Convention:
        kinds = {"direction": DIRECTIONS, "order": ORDERS if self.order else (), "axes": AXES}
        given = words.lower().replace("rdf", "opencv").replace("rub", "opengl").split("+") if words else []
        changes = {kind: word for word in given for kind, known in kinds.items() if word in known}
        if len(changes) < len(given):
            raise InputError(
                f"data.poses_as={words} should be up to three words joined by +: one of {', '.join(DIRECTIONS)}; "
                "for quaternions, xyzw or wxyz; and opencv, opengl or the camera's axes in letters, such as flu."
            )
        return replace(self, **changes)

    def words(self, usual: Convention) -> list[str]:
        """Those that turn `usual` into this."""
        return [ours for ours, theirs in zip(astuple(self), astuple(usual), strict=True) if ours != theirs]

    def world_from_camera(self, written: np.ndarray, usual: Convention) -> np.ndarray:
        """From transforms `[N, 4, 4]` whose quaternions were read in the `usual` order."""
        rotations, positions = written[:, :3, :3], written[:, :3, 3]
        if self.order != usual.order:
            cells = Rotation.from_matrix(rotations).as_quat(scalar_first=usual.order == "wxyz")
            rotations = Rotation.from_quat(cells, scalar_first=self.order == "wxyz").as_matrix()
        poses = rigid(rotations.swapaxes(1, 2) if self.direction == "inverse_rotation" else rotations, positions)
        poses = inverse(poses) if self.direction == "world_to_camera" else poses
        return poses if self.axes == "opencv" else poses @ rigid(AXES[self.axes], np.zeros(3))


def transforms(xyzw: np.ndarray, positions: np.ndarray, path: Path) -> np.ndarray:
    """`[N, 4, 4]`. A quaternion may be off unit length by about as much as the file's others are."""
    slack = np.abs(np.linalg.norm(xyzw.clip(-9, 9), axis=1) - 1)
    sound = (slack < np.clip(10 * np.quantile(np.nan_to_num(slack), 0.9), 0.005, 0.05)) & (abs(positions) < 1e12).all(1)
    if not sound.all():
        raise InputError(f"Pose {sound.argmin() + 1} in {path} is not a finite position and a unit quaternion.")
    return rigid_from_xyzw(xyzw, positions)
