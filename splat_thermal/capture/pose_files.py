"""Pose files: TUM text, and the dataset's HDF5."""

from decimal import Decimal
from pathlib import Path

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.capture.calibration import Camchain
from splat_thermal.capture.text import nanoseconds, read_rows, rising
from splat_thermal.errors import InputError, reading
from splat_thermal.geometry.poses import Poses, inverse, rigid_from_xyzw
from splat_thermal.settings.data import DataSettings

TUM_COLUMNS = "time tx ty tz qx qy qz qw"


def read_tum(path: Path) -> Poses:
    rows = read_rows(path, "the poses", TUM_COLUMNS)
    numbers = np.array([row[1:] for row in rows], np.float64)
    return Poses(nanoseconds([row[0] for row in rows], path), _matrices(numbers[:, 3:], numbers[:, :3], path))


def read_h5_poses(path: Path, group: str) -> Poses:
    with reading(path, "the poses"), h5py.File(path, locking=False) as file:
        xyzw, positions, stamps = (file[f"{group}/{name}"][:] for name in ("quaternions", "positions", "timestamps"))
        if not len(xyzw) == len(positions) == len(stamps) > 0:
            raise InputError(f"{path} has {len(stamps)} times, {len(positions)} positions and {len(xyzw)} rotations.")
        return Poses(rising(stamps.astype(np.int64), path), inverse(_matrices(xyzw, positions, path)))


def _matrices(xyzw: np.ndarray, positions: np.ndarray, path: Path) -> np.ndarray:
    sound = (np.abs(np.linalg.norm(xyzw, axis=1) - 1) < 0.05) & (np.abs(positions) < 1e12).all(1)
    if not sound.all():
        raise InputError(f"Pose {sound.argmin() + 1} in {path} is not a finite position and a unit quaternion.")
    return rigid_from_xyzw(xyzw, positions)


def format_tum(poses: Poses) -> str:
    xyzw = Rotation.from_matrix(poses.world_from_camera[:, :3, :3]).as_quat()
    lines = [f"# {TUM_COLUMNS} (camera to world)"]
    for stamp, row in zip(poses.stamps_ns.tolist(), np.hstack([poses.world_from_camera[:, :3, 3], xyzw]), strict=True):
        lines.append(" ".join(f"{number:.9f}" for number in [Decimal(stamp).scaleb(-9), *row]))
    return "\n".join(lines) + "\n"


def read_poses(path: Path, camera: str | None, chain: Camchain, data: DataSettings) -> Poses:
    """The thermal camera's poses. A TUM file holds its own; the dataset's files hold the left monochrome camera's."""
    if path.suffix.lower() not in (".h5", ".hdf5"):
        return read_tum(path)
    left = chain.find(data.names.mono_left, "data.names.mono_left")
    return read_h5_poses(path, "poses_mono_left").of(chain.a_from_b(left, chain.find(camera)))
