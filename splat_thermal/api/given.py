"""What callers hand over, checked and made plain."""

from dataclasses import asdict
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from splat_thermal.capture.lenses import checked_lens
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, inverse, square
from splat_thermal.settings.presets import preset
from splat_thermal.settings.run import RunSettings, SensorSettings
from splat_thermal.settings.schema import assigned, flatten

SHORTEST_PERIOD_NS = 10_000


def stamps_from(times: ArrayLike) -> np.ndarray:
    """`[N]` int64 nanoseconds, from those or from floats in seconds."""
    times = np.asarray(times)
    if times.ndim != 1 or times.dtype.kind not in "iuf" or not np.isfinite(times).all():
        raise InputError("Times must be a row of numbers: floats in seconds, or integers in nanoseconds.")
    if times.dtype.kind == "f" and np.abs(times).max(initial=0) > 2**63 / 1e9:
        raise InputError("These times are too large for seconds. Nanoseconds must be integers.")
    stamps_ns = (np.round(times.astype(np.float64) * 1e9) if times.dtype.kind == "f" else times).astype(np.int64)
    if (np.diff(stamps_ns) <= 0).any():
        raise InputError("Times must rise.")
    if len(stamps_ns) > 1 and np.median(np.diff(stamps_ns)) < SHORTEST_PERIOD_NS:
        raise InputError(
            "These times are under 10 microseconds apart. Integers are nanoseconds; give seconds as floats."
        )
    return stamps_ns


def matrices_from(poses: ArrayLike, dimensions: int) -> np.ndarray:
    """`[..., 4, 4]` float64, from rigid transforms of three or four rows."""
    given = np.asarray(poses, np.float64)
    if given.ndim != dimensions or given.shape[-2:] not in ((3, 4), (4, 4)):
        raise InputError(f"A pose is a 4x4 matrix from the camera to the world. This array's shape is {given.shape}.")
    matrices = square(given[..., :3, :])
    sound = np.isfinite(given).all() and np.allclose(matrices[..., : given.shape[-2], :], given)
    if not (
        sound and np.allclose(inverse(matrices) @ matrices, np.eye(4), atol=1e-3) and np.linalg.det(matrices).min() > 0
    ):
        raise InputError("A pose must be a rigid transform, with its translation in the last column.")
    return matrices


def poses_from(poses: Poses) -> Poses:
    if not isinstance(poses, Poses):
        raise InputError("Give the poses with their times, as Poses(times, matrices).")
    stamps_ns, matrices = stamps_from(poses.stamps_ns), matrices_from(poses.world_from_camera, 3)
    if len(stamps_ns) != len(matrices):
        raise InputError(f"There are {len(matrices)} poses for {len(stamps_ns)} times.")
    return Poses(stamps_ns, matrices)


def lens_from(lens: Lens) -> Lens:
    """Its numbers may be lists or arrays, and its coefficients any of OpenCV's sets."""
    if not isinstance(lens, Lens):
        raise InputError(f"A lens must be a Lens(width, height, (fx, fy, cx, cy)), not {type(lens).__name__}.")
    size, coefficients = (lens.width, lens.height), np.ravel(lens.coefficients).tolist()
    return _first(checked_lens(size, np.ravel(lens.intrinsics).tolist(), lens.model, coefficients, "the given Lens"))


@lru_cache(8)
def _first(lens: Lens) -> Lens:
    """Of equal ones. It keeps its rays, which take long to find."""
    return lens


def sensor_entries(sensor: str | SensorSettings) -> dict[str, Any]:
    return preset("sensor", sensor) if isinstance(sensor, str) else flatten(asdict(sensor), "sensor.")


def known_sensor(sensor: str | SensorSettings) -> SensorSettings:
    """A preset, or settings that leave nothing to be estimated."""
    settings = assigned(RunSettings(), sensor_entries(sensor)).sensor
    settings.check()
    if settings.tau is None or settings.readout is None:
        raise InputError("Give the sensor's tau and readout, in seconds. 0 switches either off.")
    return settings
