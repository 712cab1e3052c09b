"""From the `data` settings to a checked `Capture`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from splat_thermal.capture import exif
from splat_thermal.capture.calibration import read_camchain
from splat_thermal.capture.dataset import read_dataset
from splat_thermal.capture.frames import Frames, open_frames
from splat_thermal.capture.habits import read_plates, without_habits
from splat_thermal.capture.imu import read_mounted_imu
from splat_thermal.capture.pose_files import read_poses, read_tum
from splat_thermal.capture.recording import Capture, Stream, checked_stream
from splat_thermal.capture.text import read_timestamps
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings.data import DataSettings

FEWEST_FRAMES = 3
STILLS_SECONDS = 10  # Between stills that have no times.
LEAST_COVERED = 0.5  # Poses that cover less of the frames than this are taken to be on another clock.


def open_capture(data: DataSettings) -> Capture:
    capture = read_dataset(Path(data.root), data.scene, data) if data.root and data.scene else _loose_files(data)
    if data.hot and data.cold:
        capture = replace(capture, plates=read_plates(data.hot, data.cold, capture.thermal.frames.size))
    capture = without_habits(replace(capture, thermal=_window(capture.thermal, data)))
    thermal = capture.thermal
    if len(thermal) < FEWEST_FRAMES:
        raise InputError(f"All but {len(thermal)} of the frames repeat the one before: the camera was frozen.")
    if data.scale != 1:
        thermal = thermal.scaled(data.scale)
        if min(thermal.frames.size) < 16:
            raise InputError(f"data.scale={data.scale} leaves frames under 16 pixels on a side.")
    _ = thermal.lens.rays  # An unusable lens is refused now.
    capture = replace(capture, thermal=thermal)
    if capture.poses is None and data.colmap:
        raise InputError("data.colmap gives points only, and needs poses in the same world frame: data.poses=FILE.")
    if capture.poses is not None and data.distance:
        raise InputError("data.distance scales estimated poses, and would be ignored. Add data.poses=estimate.")
    return capture if capture.poses is None else _posed(capture)


def _loose_files(data: DataSettings) -> Capture:
    assert data.frames
    path, chain = Path(data.frames), read_camchain(Path(data.calibration)) if data.calibration else None
    camera = chain.find(data.camera) if chain else None
    poses = None
    if data.pose_file:
        poses = read_poses(Path(data.pose_file), data.camera, chain, data) if chain else read_tum(Path(data.pose_file))
    imu = read_mounted_imu(Path(data.imu), chain, camera) if data.imu and chain and camera else None
    stamps_ns = read_timestamps(Path(data.timestamps)) if data.timestamps else None
    if path.is_file() and not (data.timestamps or data.fps):
        raise InputError("A video needs data.timestamps=FILE or data.fps=RATE.")
    frames, notes = open_frames(path), list[str]()
    if data.fps:
        stamps_ns = np.round(np.arange(len(frames)) * 1e9 / data.fps).astype(np.int64)
    elif stamps_ns is None and (stamps_ns := exif.times_ns(frames.files)) is None:
        stamps_ns = np.arange(len(frames)) * STILLS_SECONDS * 10**9
        notes.append("The frames have no times, and are taken for separate stills. For a video, give data.fps=RATE.")
    stream = checked_stream(frames, stamps_ns, camera.lens if camera else _guessed_lens(frames), path)
    return Capture(
        path.resolve().name, stream, poses, notes=tuple(notes), imu=imu, calibrated=bool(camera), stamped=not data.fps
    )


def _guessed_lens(frames: Frames) -> Lens:
    width, height = frames.size
    focal = (exif.focal_length(frames.files[0]) if frames.files else None) or float(max(width, height))
    return Lens(width, height, (focal, focal, (width - 1) / 2, (height - 1) / 2))


def _span(stamps_ns: np.ndarray) -> str:
    return f"{stamps_ns[0] * 1e-9:.3f} to {stamps_ns[-1] * 1e-9:.3f} s"


def _window(stream: Stream, data: DataSettings) -> Stream:
    seconds = stream.stamps_ns / 1e9
    keep = (seconds >= (-np.inf if data.start is None else data.start)) & (
        seconds <= (np.inf if data.end is None else data.end)
    )
    if keep.sum() < FEWEST_FRAMES:
        window = "" if keep.all() else " between data.start and data.end"
        raise InputError(
            f"There are {keep.sum()} frames{window}, and a fit needs {FEWEST_FRAMES}. "
            f"The frames run from {_span(stream.stamps_ns)}."
        )
    return stream.only(keep)


def enough(covered: np.ndarray) -> bool:
    """Whether the frames that have poses, out of all `[N]`, make a fit."""
    return bool(covered.mean() >= LEAST_COVERED and covered.sum() >= FEWEST_FRAMES)


def _posed(capture: Capture) -> Capture:
    """Without the frames that the poses do not cover."""
    trajectory, thermal = Trajectory.through(capture.path), capture.thermal
    covered = trajectory.covers(trajectory.seconds(thermal.stamps_ns))
    if not enough(covered):
        raise InputError(
            f"The poses cover only {covered.sum()} of {len(covered)} frames: they run from "
            f"{_span(capture.path.stamps_ns)}, and the frames from {_span(thermal.stamps_ns)}. "
            "Put both on one clock, or choose the covered part with data.start and data.end."
        )
    notes = () if covered.all() else (f"{(~covered).sum()} of {len(covered)} frames have no pose and are left out.",)
    return replace(capture, thermal=thermal.only(covered), notes=capture.notes + notes)
