"""The model that a fit starts from."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import torch

from splat_thermal.capture.recording import Capture, Stream
from splat_thermal.errors import InputError
from splat_thermal.fitting.first_values import first_values, steadied_poses, unknowns
from splat_thermal.fitting.kinds import start_field
from splat_thermal.fitting.model import Footage, Model, Start
from splat_thermal.fitting.schedule import held_out
from splat_thermal.geometry.trajectory import Trajectory
from splat_thermal.sensor.model import Sensor
from splat_thermal.sensor.motion import Motion
from splat_thermal.sensor.response import Units
from splat_thermal.settings.run import RunSettings
from splat_thermal.sfm.filling import fill
from splat_thermal.sfm.poorer_seeds import scattered, spaced
from splat_thermal.sfm.seeding import sparse_seeds, stereo_surfaces
from splat_thermal.sfm.seeds import facing, sky

MOST_SEEDS = 2_000_000


def start_model(capture: Capture, settings: RunSettings, device: torch.device) -> Model:
    stream = capture.thermal
    fitted = stream.only(~held_out(len(stream), settings.data.holdout))
    units, display = _ranges(fitted)

    first = first_values(capture, fitted, settings)
    steady = steadied_poses(capture, first.time_offset) if settings.refine.poses else None
    unheeded = capture.imu and settings.refine.poses and steady is None
    unused = ["The gyroscope is not used: it has gaps, or does not follow the poses."] if unheeded else []
    capture = _remounted(replace(capture, poses=steady or capture.path), first.turn)
    trajectory = Trajectory.through(capture.path)
    thermal = first.posed(fitted, trajectory)
    colmap = Path(settings.data.colmap) if settings.data.colmap else None
    sparse = sparse_seeds(capture, thermal, colmap, first.time_offset)
    thermal = facing(sparse, thermal)
    most = settings.train.gaussians // 2 if settings.train.gaussians else MOST_SEEDS
    dense, views = fill(sparse, thermal, most * 3 // 4, stereo_surfaces(capture, thermal, sparse, first.time_offset))
    seeds = dense + (sparse + sky(sparse, thermal)).thinned(most - len(dense))
    if settings.train.seeds == "sparse":
        seeds = spaced(sparse.thinned(most))
    elif settings.train.seeds == "random":
        seeds = scattered(sparse, len(seeds), settings.seed)

    motion = Motion(trajectory, stream.stamps_ns, thermal.depth)
    estimated, untold = unknowns(capture, motion, first, settings)
    first = first.without([name for name in untold if getattr(settings.sensor, name, 0) is None])
    sensor = Sensor(stream.lens, motion, settings.sensor, settings.method.renders, device)
    sensor.set_timing(first.timing.tau, first.timing.readout, first.time_offset)
    start = Start(
        views,
        estimated,
        untold,
        first.retimed,
        first.mounting.tolist(),
        steady is not None,
        [*first.notes, *unused],
        settings.method.delays,
        "time_offset" in estimated and settings.sensor.readout is None and not settings.sensor.delay,
    )
    footage = Footage(
        capture.name,
        capture.simulated,
        stream.stamps_ns.tolist(),
        _names(stream),
        min(8 * stream.frames[0].itemsize, 16),
        display,
        not capture.placement.lens_estimated,
        capture.values,
    )
    return Model(start_field(seeds, sensor, units, settings).to(device), sensor, units, footage, start)


def _remounted(capture: Capture, turn: np.ndarray) -> Capture:
    """With the thermal camera turned on its rig. The other cameras stay as they were."""
    mono = tuple(replace(stream, thermal_from_camera=turn.T @ stream.thermal_from_camera) for stream in capture.mono)
    poses, slow = capture.poses and capture.poses.of(turn), capture.slow and _remounted(capture.slow, turn)
    return replace(capture, poses=poses, mono=mono, slow=slow)


def _ranges(stream: Stream) -> tuple[Units, tuple[float, float]]:
    """The fit's units, and the pictures' range. Neither clips data, and a drifting level widens only the second."""
    counts = stream.frames.sample(32)[:, ::3, ::3]
    low, level, high = np.percentile(counts, [0.5, 50, 99.5]).tolist()
    if counts.min() == counts.max():
        raise InputError(f"The frames show nothing: their pixels are all {level:.0f}.")
    spread = np.percentile(np.ptp(np.percentile(counts, [0.5, 99.5], axis=(1, 2)), axis=0), 90)
    return Units(level, max(float(spread), 1)), (low, max(high, low + 1))


def _names(stream: Stream) -> list[str]:
    names = [stream.frames.names[index] for index in stream.frames.indices] if stream.frames.names else []
    return names if stream.stills and len(set(names)) == len(stream) else list(map(str, stream.stamps_ns.tolist()))
