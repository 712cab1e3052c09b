"""The TRNeRF dataset's layout."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np

from splat_thermal.capture.calibration import Camchain, read_camchain, read_mounting
from splat_thermal.capture.formats.arrays import open_h5
from splat_thermal.capture.imu import Imu, read_imu, read_mounted_imu
from splat_thermal.capture.plates import find_plates
from splat_thermal.capture.pose_files import given_poses, read_poses
from splat_thermal.capture.recording import Capture, Stream, checked_stream
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses
from splat_thermal.settings.data import DatasetNames, DataSettings

IMU_MOUNTING = "imu_cam_calibration/transformation_imu_to_mono_left.yaml"
# Seconds. The published recordings show a hot and a cold plate before and after these.
WINDOWS = {
    "indoor_slow": (1237.73, 1467.73),
    "indoor_medium": (1839.44, 1999.44),
    "indoor_fast": (2398.75, 2498.75),
    "outdoor_slow": (1505.29, 1735.29),
    "outdoor_medium": (2003.35, 2163.35),
    "outdoor_fast": (2438.4, 2538.4),
}


def read_dataset(root: Path, scene: str, data: DataSettings) -> Capture:
    place, speed = scene.split("_")
    folder, slow_folder = root / f"{speed}_{place}", root / f"slow_{place}"
    if not folder.is_dir():
        problem = f"has no folder {folder.name}" if root.is_dir() else "is not a folder"
        raise InputError(f"data.root={root} {problem}. Leave data.root out for the built-in simulated scene.")
    chain = read_camchain(Path(data.calibration or root / "cam_calibration/camchain.yaml"))
    camera = data.camera or "adk_right"
    for name, stem in asdict(data.names).items():
        if stem != getattr(DatasetNames(), name) and not (folder / f"{stem}.h5").exists():
            raise InputError(f"data.names.{name}={stem} names no file: {folder / stem}.h5 does not exist.")

    def sequence(folder: Path, name: str, data: DataSettings) -> Capture:
        whole = _stream(folder, camera, camera, chain)
        inside = _window(whole, name)
        plates = find_plates(whole.frames.only(~inside)) if name == scene and not inside.all() else None
        pair = [stem for stem in (data.names.mono_left, data.names.mono_right) if (folder / f"{stem}.h5").exists()]
        mono = tuple(_stream(folder, stem, camera, chain) for stem in pair)
        own = folder / f"{data.names.poses}.h5"
        if own.exists() and not data.poses:
            poses: Poses | None = read_poses(own, camera, chain, data)
        else:
            poses = given_poses(data, camera, chain, whole.frames, whole.stamps_ns)
        return Capture(name, whole.only(inside), poses, mono, plates=plates)

    named, slow = sequence(folder, scene, data), None
    if speed != "slow" and (slow_folder / f"{camera}.h5").exists():
        slow = sequence(slow_folder, f"{place}_slow", DataSettings(names=data.names))
    imu = _imu(root, folder, camera, chain, data)
    return replace(named, slow=slow, imu=imu, simulated=(root / "simulated.yaml").exists())


def _imu(root: Path, folder: Path, camera: str, chain: Camchain, data: DataSettings) -> Imu | None:
    path, mounting = Path(data.imu or folder / "imu.h5"), root / IMU_MOUNTING
    if not mounting.exists():
        return read_mounted_imu(path, chain, chain.find(camera)) if data.imu else None
    if not (data.imu or path.exists()):
        return None
    left = chain.find(data.names.mono_left, "data.names.mono_left")
    return read_imu(path, chain.a_from_b(chain.find(camera), left) @ read_mounting(mounting))


def _stream(folder: Path, name: str, thermal: str, chain: Camchain) -> Stream:
    path = folder / f"{name}.h5"
    frames, stamps_ns = open_h5(path, thermal=name == thermal)
    camera = chain.find(name, "data.camera" if name == thermal else "data.names")
    stream = checked_stream(frames, stamps_ns, camera.lens, path)
    return replace(stream, thermal_from_camera=chain.a_from_b(chain.find(thermal), camera))


def _window(stream: Stream, scene: str) -> np.ndarray:
    """Leaves the plates out of a published recording. Any other, which does not span the window, stays whole."""
    (start, end), seconds = WINDOWS[scene], stream.stamps_ns * 1e-9
    return ((seconds >= start) & (seconds <= end)) | (seconds[0] >= start) | (seconds[-1] <= end)
