"""From the `data` settings to a checked `Capture`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from splat_thermal.capture.calibration import read_camchain
from splat_thermal.capture.dataset import read_dataset, read_poses
from splat_thermal.capture.frames import open_frames
from splat_thermal.capture.recording import Capture, Stream, checked_stream
from splat_thermal.capture.text import read_timestamps
from splat_thermal.errors import InputError
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.settings import DataSettings

FEWEST_FRAMES = 3
LEAST_COVERED = 0.5  # Poses that cover less of the frames than this are taken to be on another clock.


def open_capture(data: DataSettings) -> Capture:
    capture = read_dataset(Path(data.root), data.scene, data) if data.root and data.scene else _loose_files(data)
    thermal = _window(capture.thermal, data)
    if data.scale != 1:
        thermal = thermal.scaled(data.scale)
        if min(thermal.frames.size) < 16:
            raise InputError(f"data.scale={data.scale} leaves frames under 16 pixels on a side.")
    _ = thermal.lens.rays  # An unusable lens is refused now.
    return _posed(replace(capture, thermal=thermal))


def _loose_files(data: DataSettings) -> Capture:
    assert data.frames and data.calibration and data.poses
    path, chain = Path(data.frames), read_camchain(Path(data.calibration))
    lens, poses = chain.find(data.camera).lens, read_poses(Path(data.poses), data.camera, chain, data)
    stamps_ns = read_timestamps(Path(data.timestamps)) if data.timestamps else None
    frames = open_frames(path)
    if stamps_ns is None:
        assert data.fps
        stamps_ns = np.round(np.arange(len(frames)) * 1e9 / data.fps).astype(np.int64)
    return Capture(path.resolve().name, checked_stream(frames, stamps_ns, lens, path), poses)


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


def _posed(capture: Capture) -> Capture:
    trajectory, thermal = Trajectory.through(capture.poses), capture.thermal
    covered = trajectory.covers(trajectory.seconds(thermal.stamps_ns))
    if covered.mean() < LEAST_COVERED or covered.sum() < FEWEST_FRAMES:
        raise InputError(
            f"The poses cover only {covered.sum()} of {len(covered)} frames: they run from "
            f"{_span(capture.poses.stamps_ns)}, and the frames from {_span(thermal.stamps_ns)}. "
            "Put both on one clock, or choose the covered part with data.start and data.end."
        )
    notes = () if covered.all() else (f"{(~covered).sum()} of {len(covered)} frames have no pose and are left out.",)
    return replace(capture, thermal=thermal.only(covered), notes=capture.notes + notes)
