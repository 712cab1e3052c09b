"""From a pose file of any format, of any part of the rig, to the thermal camera's poses."""

from contextlib import suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from pathlib import Path

import h5py
import numpy as np
from scipy.spatial.transform import Rotation

from splat_thermal.capture.calibration import Camchain
from splat_thermal.capture.conventions import Convention, transforms
from splat_thermal.capture.frames import Frames
from splat_thermal.capture.reconstructions import (
    Reconstruction,
    Shot,
    is_reconstruction,
    read_colmap,
    read_reconstruction,
)
from splat_thermal.capture.text import read_table, rising
from splat_thermal.errors import InputError, reading
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses, inverse
from splat_thermal.settings.data import DataSettings

TUM_COLUMNS = "time tx ty tz qx qy qz qw"
IMU, THERMAL = "imu", "thermal"


@dataclass(frozen=True)
class Written:
    """Poses as a file holds them, and what its format says of them."""

    stamps_ns: np.ndarray  # [N]
    transforms: np.ndarray  # [N, 4, 4]
    usual: Convention
    owner: str = THERMAL
    own_clock: bool = True  # If not, the times are the frames'.

    def read(self, convention: Convention, owner: str, camera: str | None, chain: Camchain | None) -> Poses:
        poses = Poses(self.stamps_ns, convention.world_from_camera(self.transforms, self.usual))
        if owner == THERMAL:
            return poses
        if chain is None:
            raise InputError(f"The poses are {owner}'s, and data.calibration must say how that is mounted.")
        thermal = chain.find(camera)
        if owner.lower() == IMU:
            thermal_from_imu, ahead = chain.imu(thermal)
            mount = inverse(thermal_from_imu)
        else:
            other = chain.find(owner, "data.poses_of")
            mount, ahead = chain.a_from_b(other, thermal), other.ahead_of(thermal)
        return Poses(self.stamps_ns - round(ahead * 1e9) * self.own_clock, poses.of(mount).world_from_camera)


@dataclass(frozen=True)
class GivenPoses(Poses):
    """They keep how they were read, so that other readings can be tried."""

    written: Written
    convention: Convention
    owner: str
    camera: str | None
    chain: Camchain | None

    def owners(self) -> list[str]:
        """Whose they could be, as far as the calibration tells."""
        found, cameras = [self.owner], self.chain.cameras if self.chain else []
        for owner in [THERMAL, IMU, *(camera.name for camera in cameras)]:
            with suppress(InputError):
                self.written.read(self.convention, owner, self.camera, self.chain)
                found.append(owner)
        return list(dict.fromkeys(found))


def _table(path: Path) -> Written:
    table = read_table(path, "the poses", TUM_COLUMNS)
    stamps_ns, values = table.series()
    usual = Convention(order="wxyz" if table.places[7] < table.places[4] else "xyzw")
    return Written(stamps_ns, transforms(values[:, 3:], values[:, :3], path), usual, IMU if table.euroc else THERMAL)


def _h5(path: Path, owner: str) -> Written:
    with reading(path, "the poses"), h5py.File(path, locking=False) as file:
        names = "quaternions", "positions", "timestamps"
        xyzw, positions, stamps = (file[f"poses_mono_left/{name}"][:] for name in names)
        if not len(xyzw) == len(positions) == len(stamps) > 0:
            raise InputError(f"{path} has {len(stamps)} times, {len(positions)} positions and {len(xyzw)} rotations.")
        stamps_ns, written = rising(stamps.astype(np.int64), path), transforms(xyzw, positions, path)
    return Written(stamps_ns, written, Convention("world_to_camera"), owner, own_clock=False)


def _as_set(written: Written, data: DataSettings, camera: str | None, chain: Camchain | None) -> GivenPoses:
    written = replace(written, stamps_ns=written.stamps_ns - round(Decimal(str(data.poses_ahead)).scaleb(9)))
    reading = written.usual.changed(data.poses_as), data.poses_of or written.owner, camera, chain
    poses = written.read(*reading)
    return GivenPoses(poses.stamps_ns, poses.world_from_camera, written, *reading)


def thermal_poses(poses: Poses, data: DataSettings, camera: str | None, chain: Camchain | None) -> Poses:
    """From poses in TUM's convention, by `data.poses_as`, `poses_of` and `poses_ahead`."""
    return _as_set(Written(poses.stamps_ns, poses.world_from_camera, Convention()), data, camera, chain)


def read_poses(path: Path, camera: str | None, chain: Camchain | None, data: DataSettings) -> Poses:
    """From a file with times. The dataset's hold the left monochrome camera's poses, and EuRoC's the IMU's."""
    if path.suffix.lower() in (".h5", ".hdf5"):
        left = data.names.mono_left
        if chain and not data.poses_of:
            left = chain.find(left, "data.names.mono_left").name
        return _as_set(_h5(path, left), data, camera, chain)
    written = _table(path)
    if not (chain and any(camera.camera_from_imu is not None for camera in chain.cameras)):
        written = replace(written, owner=THERMAL)
    return _as_set(written, data, camera, chain)


def _posed_images(
    data: DataSettings, frames: Frames, stamps_ns: np.ndarray
) -> tuple[Reconstruction, list[Shot], np.ndarray, bool] | None:
    """From `data.poses`, or from `data.colmap` if that stands alone and its images are the frames."""
    if data.pose_file and is_reconstruction(Path(data.pose_file)):
        model = read_reconstruction(Path(data.pose_file))
        if not (timed := model.timed(frames, stamps_ns))[0]:
            ours = f"are named like {frames.names[0]}" if frames.names else "have no names"
            raise InputError(
                f"The {len(model.shots)} images in {model.path} are named like {model.shots[0].name.name}, and the "
                f"{len(frames)} frames {ours}. Each image must have its frame's name, or its time for a name."
            )
        return model, *timed
    if data.colmap and not data.poses:
        model = read_colmap(Path(data.colmap))
        if model.shots and (timed := model.timed(frames, stamps_ns))[0]:
            return (model, *timed) if data.poses_of or timed[0][0].size == frames.size else None
    return None


def given_poses(
    data: DataSettings, camera: str | None, chain: Camchain | None, frames: Frames, stamps_ns: np.ndarray
) -> Poses | None:
    if not (found := _posed_images(data, frames, stamps_ns)):
        return read_poses(Path(data.pose_file), camera, chain, data) if data.pose_file else None
    model, shots, times_ns, framed = found
    written = np.array([shot.transform for shot in shots])
    if data.colmap and model.world_from_colmap is not None:  # The poses go back to where the points are.
        written = inverse(model.world_from_colmap) @ written
    return _as_set(Written(times_ns, written, model.convention, own_clock=not framed), data, camera, chain)


def given_lens(data: DataSettings, frames: Frames, stamps_ns: np.ndarray) -> Lens | None:
    """The lens that the poses' source holds for the frames."""
    found = _posed_images(data, frames, stamps_ns) if data.poses_of in (None, THERMAL) else None
    return found[0].lens(found[1]) if found and found[1][0].parameters else None


def format_tum(poses: Poses) -> str:
    xyzw = Rotation.from_matrix(poses.world_from_camera[:, :3, :3]).as_quat()
    lines = [f"# {TUM_COLUMNS} (camera to world)"]
    for stamp, row in zip(poses.stamps_ns.tolist(), np.hstack([poses.world_from_camera[:, :3, 3], xyzw]), strict=True):
        lines.append(" ".join(f"{number:.9f}" for number in [Decimal(stamp).scaleb(-9), *row]))
    return "\n".join(lines) + "\n"
