"""Places a capture by its thermal frames alone, and says what that took."""

from dataclasses import replace

import numpy as np

from splat_thermal.capture import exif
from splat_thermal.capture.coverage import enough
from splat_thermal.capture.recording import Capture, Placement
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses
from splat_thermal.settings.run import Timing
from splat_thermal.sfm import world
from splat_thermal.sfm.from_thermal import Known, ThermalPath, thermal_path

LEAST_TURNING = 10.0  # Degrees rms. A camera that only travels shows nothing of its focal length.
_SCALES = {
    "gps": "The scale comes from GPS.",
    "imu": "The scale comes from the IMU.",
    "distance": "The scale comes from data.distance.",
    "arbitrary": "The scale is arbitrary. For metres, give data.distance: how far the first frame's centre is.",
}


def place_by_thermal(capture: Capture, distance: float | None, sensor: Timing, free_readout: bool) -> Capture:
    found = _solve(capture, sensor, free_readout, fixed_stamps=capture.stamped)
    placed = np.isfinite(found.poses[:, 0, 0])
    if not enough(placed):
        raise InputError(
            f"Only {placed.sum()} of {len(placed)} frames could be placed from their features. {_why(capture, found)} "
            "Supply poses with data.poses=POSES.tum"
            + ("" if capture.calibrated else " or a calibration with data.calibration=CAMCHAIN.yaml")
            + ", or choose a better stretch with data.start and data.end."
        )
    # A feature shows where the camera was at its row's time, less the lag.
    readout = found.told_readout
    late = (sensor if readout is None else replace(sensor, readout=readout)).middle
    thermal = replace(capture.thermal, stamps_ns=found.stamps_ns).only(placed)
    poses = world.resampled(Poses(thermal.stamps_ns + round(late * 1e9), found.poses[placed]), thermal.stamps_ns)
    unplaced = int((~placed).sum())
    placement = Placement("thermal", readout=readout, unplaced=unplaced, dropped=found.dropped, error=found.error)
    capture = replace(capture, thermal=thermal, poses=poses, points=found.points, placement=placement).noting(
        f"Thermal features placed {placed.sum()} of {len(placed)} frames, with a median error of {found.error:.2f} px."
        + (" The others are left out." if unplaced else "")
    )
    if found.dropped:
        capture = capture.noting(
            f"The motion shows dropped frames ({found.dropped}). Later frames' times allow for them."
        )
    return _scaled(capture if capture.calibrated else _with_lens(capture, found), distance)


def find_lens(capture: Capture, sensor: Timing, free_readout: bool) -> Capture:
    """For a capture that has poses and no calibration."""
    found = _solve(capture, sensor, free_readout, fixed_stamps=True)
    if not len(found.points):
        raise InputError(
            f"The lens cannot be estimated from the frames. {_why(capture, found)} Give data.calibration=CAMCHAIN.yaml."
        )
    return _with_lens(replace(capture, placement=replace(capture.placement, readout=found.told_readout)), found)


def _solve(capture: Capture, sensor: Timing, free_readout: bool, fixed_stamps: bool) -> ThermalPath:
    known = Known(sensor.tau, sensor.readout, not free_readout, capture.calibrated, fixed_stamps)
    return thermal_path(capture.thermal, known)


def _why(capture: Capture, found: ThermalPath) -> str:
    if capture.thermal.stills:
        return "Stills must share half of their view or more, show some detail, and be taken from different places."
    if found.lost:
        return (
            f"Tracking was lost {found.lost} times in {len(found.poses)} frames: "
            "they show too little detail above their noise, or the view jumps."
        )
    return "The frames can be tracked but show too little depth: the camera must travel, and not only turn or rest."


def _with_lens(capture: Capture, found: ThermalPath) -> Capture:
    numbers = tuple(found.lens.tolist())
    lens = replace(capture.thermal.lens, intrinsics=numbers[:4], coefficients=numbers[4:])
    try:
        degrees = np.degrees(np.ptp(np.arctan(lens.rays[lens.height // 2, :, 0].numpy())))
    except InputError as error:
        raise InputError(f"The estimated lens is unusable. Give data.calibration=CAMCHAIN.yaml. {error}") from error
    axes = found.poses[np.isfinite(found.poses[:, 0, 0]), :3, 2]
    turning, doubt = np.degrees(np.sqrt(axes.var(0).sum())), ""
    if turning < LEAST_TURNING:
        doubt = (
            f" It may be poorly told, since the view turns by only {turning:.1f} degrees rms: the focal length, and "
            "depths with it, can then be 10% off. Give data.calibration=CAMCHAIN.yaml, or a clip that turns further."
        )
    placement = replace(capture.placement, lens_estimated=True)
    return replace(capture, thermal=replace(capture.thermal, lens=lens), placement=placement, calibrated=True).noting(
        f"The lens is estimated: a focal length of {lens.focal:.0f} px, and {degrees:.0f} degrees across." + doubt
    )


def _scaled(capture: Capture, distance: float | None) -> Capture:
    """In the best world frame that the capture offers. With none, the first frame's centre is one unit away."""
    assert capture.points is not None
    poses, frames = capture.path, capture.thermal.frames
    fixes = exif.fixes([frames.files[index] for index in frames.indices if frames.files])
    by_gps, earth = world.from_gps(poses.world_from_camera[:, :3, 3], fixes)
    by_imu, up = world.from_imu(poses, capture.imu) if capture.imu else (None, None)
    unit = 1 / world.central_distance(poses.world_from_camera[0], capture.points)
    offers = {"distance": distance and distance * unit, "gps": by_gps, "imu": by_imu, "arbitrary": unit}
    source, scale = next((source, scale) for source, scale in offers.items() if scale)
    if earth and source == "gps":
        move = earth
        origin = ", ".join(f"{value:.7f}" for value in fixes[np.isfinite(fixes).all(1)][0])
        axes = f"The axes point east, north and up from latitude, longitude and altitude {origin}."
    else:
        up = earth.move[2, :3] if earth else up
        move, axes = world.levelled(poses, scale, up), "The z axis points up." if up is not None else "Up is not known."
    placement = replace(capture.placement, scale=source, upright=earth is not None or up is not None)  # type: ignore[arg-type]
    moved = replace(capture, poses=move.poses(poses), points=move.points(capture.points), placement=placement)
    return moved.noting(f"{_SCALES[source]} {axes}")
