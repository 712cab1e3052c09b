"""An inertial unit's readings, from the dataset's HDF5 or from a table in EuRoC's order."""

from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np

from splat_thermal.capture.calibration import Camchain, Camera
from splat_thermal.capture.text import read_table, rising
from splat_thermal.errors import InputError, reading


@dataclass(frozen=True)
class Imu:
    """The readings are in the unit's own axes."""

    stamps_ns: np.ndarray  # [N] int64, rising, on the cameras' clock
    turn_rates: np.ndarray  # [N, 3] rad/s
    forces: np.ndarray  # [N, 3] m/s^2: at rest, 9.81 upwards
    thermal_from_imu: np.ndarray  # [4, 4]


def read_imu(path: Path, thermal_from_imu: np.ndarray, ahead: float = 0.0) -> Imu:
    """`ahead` is the seconds by which its clock is ahead of the cameras'."""
    if path.suffix.lower() in (".h5", ".hdf5"):
        with reading(path, "the IMU"), h5py.File(path, locking=False) as file:
            stamps_ns = rising(file["imu/timestamps"][:].astype(np.int64), path)
            rates, forces = (file[f"imu/{name}"][:] for name in ("angular_velocities", "linear_accelerations"))
    else:
        stamps_ns, values = read_table(path, "the IMU", "time wx wy wz ax ay az").series()
        rates, forces = np.hsplit(values, 2)
    if len(stamps_ns) < 2 or not all(a.shape == (len(stamps_ns), 3) and np.isfinite(a).all() for a in (rates, forces)):
        raise InputError(f"{path} must hold three finite turn rates and accelerations at each of two or more times.")
    return Imu(stamps_ns - round(ahead * 1e9), rates.astype(np.float64), forces.astype(np.float64), thermal_from_imu)


def read_mounted_imu(path: Path, chain: Camchain, thermal: Camera) -> Imu:
    """With the mounting and the clock that Kalibr wrote into the camchain."""
    return read_imu(path, *chain.imu(thermal))
