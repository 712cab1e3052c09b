"""The TRNeRF dataset's layout."""

from dataclasses import replace
from pathlib import Path

from splat_thermal.capture.calibration import Camchain, read_camchain
from splat_thermal.capture.frames import open_h5
from splat_thermal.capture.pose_files import read_h5_poses, read_tum
from splat_thermal.capture.recording import Capture, Stream, checked_stream
from splat_thermal.errors import InputError
from splat_thermal.geometry.poses import Poses
from splat_thermal.settings import DataSettings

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
    thermal = _windowed(_stream(folder, camera, camera, chain), scene)
    pair = [name for name in (data.names.mono_left, data.names.mono_right) if (folder / f"{name}.h5").exists()]
    mono = tuple(_stream(folder, name, camera, chain) for name in pair)
    slow = None
    if speed != "slow" and all((slow_folder / f"{name}.h5").exists() for name in (camera, data.names.poses)):
        slow = Capture(
            f"{place}_slow",
            _windowed(_stream(slow_folder, camera, camera, chain), f"{place}_slow"),
            read_poses(slow_folder / f"{data.names.poses}.h5", camera, chain, data),
        )
    poses = read_poses(Path(data.poses or folder / f"{data.names.poses}.h5"), camera, chain, data)
    return Capture(scene, thermal, poses, mono, slow, simulated=(root / "simulated.yaml").exists())


def read_poses(path: Path, camera: str | None, chain: Camchain, data: DataSettings) -> Poses:
    """The thermal camera's poses. A TUM file holds its own; the dataset's files hold the left monochrome camera's."""
    if path.suffix.lower() not in (".h5", ".hdf5"):
        return read_tum(path)
    left = chain.find(data.names.mono_left, "data.names.mono_left")
    return read_h5_poses(path, "poses_mono_left").of(chain.a_from_b(left, chain.find(camera)))


def _stream(folder: Path, name: str, thermal: str, chain: Camchain) -> Stream:
    path = folder / f"{name}.h5"
    frames, stamps_ns = open_h5(path)
    camera = chain.find(name, "data.camera" if name == thermal else "data.names")
    stream = checked_stream(frames, stamps_ns, camera.lens, path)
    return replace(stream, thermal_from_camera=chain.a_from_b(chain.find(thermal), camera))


def _windowed(stream: Stream, scene: str) -> Stream:
    """Leaves the plates out of a published recording. Any other, which does not span the window, stays whole."""
    (start, end), seconds = WINDOWS[scene], stream.stamps_ns * 1e-9
    return stream.only((seconds >= start) & (seconds <= end)) if seconds[0] < start and seconds[-1] > end else stream
