"""A user's own recording: frames, and whatever else was given or lies in their bag."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from splat_thermal.capture import cameras, exif
from splat_thermal.capture.calibration import Camchain, read_camchain
from splat_thermal.capture.cameras import Feed
from splat_thermal.capture.coverage import span
from splat_thermal.capture.frames import Frames
from splat_thermal.capture.imu import Imu, read_mounted_imu
from splat_thermal.capture.pose_files import given_lens, given_poses
from splat_thermal.capture.recording import Capture, checked_stream
from splat_thermal.capture.ros import rig
from splat_thermal.capture.ros.bag import IMUS
from splat_thermal.capture.slow import slow_settings
from splat_thermal.capture.sources import Place
from splat_thermal.errors import InputError
from splat_thermal.geometry.lens import Lens
from splat_thermal.geometry.poses import Poses
from splat_thermal.settings.data import SIDES, DataSettings

STILLS_SECONDS = 10  # Between stills that have no times.


def read_loose(data: DataSettings) -> Capture:
    calibration, notes = data.calibration and Place.of(data.calibration, Place.of(str(data.frames))), list[str]()
    chain = read_camchain(calibration.path) if calibration and not calibration.is_bag else None
    thermal = cameras.thermal_feed(data, chain, "data.frames")
    pair = cameras.pair_feeds(data, thermal, chain, notes)
    if not chain and (calibration or thermal.source.topic):
        chain = cameras.chain_in_bag(data, thermal, pair, notes)
    if chain:  # From here on, the settings name each camera's entry.
        names = {side: cameras.side_camera(data, side, feed, chain).name for side, feed in pair.items()}
        camera = thermal.camera(chain, data.camera, "data.camera").name
        data = replace(data, camera=camera, names=replace(data.names, **names))
    elif needs := [name for name in (*SIDES, "slow", "camera") if getattr(data, name)]:
        raise InputError(f"data.{needs[0]} needs data.calibration, or CameraInfo in a bag, and would be ignored.")
    imu = _imu(data, thermal, chain, notes)
    capture = replace(_one_pass(data, thermal, pair, chain, notes, "data.timestamps"), imu=imu)
    if not data.slow:
        return capture
    settings, notes = slow_settings(data, thermal.place, {side: feed.place for side, feed in pair.items()}), []
    thermal = cameras.thermal_feed(settings, chain, "data.slow")
    pair = cameras.pair_feeds(settings, thermal, chain, notes)
    return _with_slow(capture, _one_pass(settings, thermal, pair, chain, notes, "data.slow_timestamps"))


def _one_pass(
    data: DataSettings, thermal: Feed, pair: dict[str, Feed], chain: Camchain | None, notes: list[str], times: str
) -> Capture:
    """`times` is the setting that would give the frames theirs."""
    source, frames, stamps_ns = thermal.source, thermal.source.frames, thermal.source.stamps_ns
    if stamps_ns is None:
        if not frames.files:
            raise InputError(f"A video or a stack of frames needs {times}=FILE or data.fps=RATE.")
        notes.append("The frames have no times, and are taken for separate stills. For a video, give data.fps=RATE.")
        stamps_ns = frames.indices * STILLS_SECONDS * 10**9
    lens = chain.find(data.camera).lens if chain else given_lens(data, frames, stamps_ns)
    stream = checked_stream(frames, stamps_ns, lens or _guessed_lens(frames), thermal.place.path)
    mono = tuple(
        cameras.side_stream(data, side, feed, chain, chain.find(data.camera), stamps_ns, notes)
        for side, feed in pair.items()
        if chain
    )
    return Capture(
        _title(thermal.place.path.resolve()),
        stream,
        _poses(data, thermal, stamps_ns, chain, notes),
        mono,
        notes=(*source.notes, *notes),
        calibrated=bool(lens),
        stamped=not data.fps,
        values=source.values,
    )


def _title(path: Path) -> str:
    """A folder called `frames` says nothing of what it shows."""
    return (path.name.lower() == "frames" and path.parent.name) or path.name


def _with_slow(capture: Capture, slow: Capture) -> Capture:
    if slow.poses is None and len(capture.mono if capture.poses is None else slow.mono) < 2:
        raise InputError("data.slow needs poses in the same world frame, data.slow_poses=FILE, or a stereo pair.")
    if capture.poses is None and len(capture.mono) < 2:
        raise InputError("data.slow needs data.poses or a stereo pair, to put both passes in one world frame.")
    times_ns = slow.thermal.stamps_ns
    if slow.poses and (slow.poses.stamps_ns[-1] < times_ns[0] or slow.poses.stamps_ns[0] > times_ns[-1]):
        raise InputError(
            f"The slow pass's poses run from {span(slow.poses.stamps_ns)}, and its frames from {span(times_ns)}. "
            "Give data.slow_timestamps and data.slow_poses on one clock."
        )
    return replace(capture, slow=slow, notes=(*capture.notes, *(f"Slow pass: {note}" for note in slow.notes)))


def _frame(thermal: Feed) -> str:
    """The name that TF has for it."""
    return thermal.place.bag.frame(thermal.source.topic) if thermal.source.topic else ""


def _poses(
    data: DataSettings, thermal: Feed, stamps_ns: np.ndarray, chain: Camchain | None, notes: list[str]
) -> Poses | None:
    place = Place.of(data.pose_file, thermal.place) if data.pose_file else None
    if not (place and place.is_bag):
        poses, place = (
            given_poses(data, data.camera, chain, thermal.source.frames, stamps_ns),
            Place(thermal.place.path),
        )
        if poses or data.poses or not (thermal.source.topic and rig.has_poses(place.bag, _frame(thermal), chain)):
            return poses
    poses, words = rig.bag_poses(place.bag, place.part, _frame(thermal), chain, data.camera, data)
    notes.append(f"The poses are read from {words}.")
    return poses


def _imu(data: DataSettings, thermal: Feed, chain: Camchain | None, notes: list[str]) -> Imu | None:
    if data.imu:
        place = Place.of(data.imu, thermal.place)
        if data.fps or thermal.source.stamps_ns is None:
            raise InputError("data.imu needs data.timestamps=FILE, or frames with their own times.")
        if place.is_bag:
            return rig.bag_imu(place.bag, place.part, _frame(thermal), chain, data.camera)
        if not chain:
            raise InputError("data.imu needs data.calibration=CAMCHAIN.yaml with T_cam_imu.")
        return read_mounted_imu(place.path, chain, chain.find(data.camera))
    if thermal.source.topic and thermal.place.bag.topics(IMUS) and not data.fps:
        try:
            return rig.bag_imu(thermal.place.bag, "", _frame(thermal), chain, data.camera)
        except InputError as error:
            notes.append(f"The IMU is not used. {error}")
    return None


def _guessed_lens(frames: Frames) -> Lens:
    width, height = frames.size
    focal = (exif.focal_length(frames.files[0], width) if frames.files else None) or float(max(width, height))
    return Lens(width, height, (focal, focal, (width - 1) / 2, (height - 1) / 2))
