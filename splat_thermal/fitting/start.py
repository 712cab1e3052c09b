"""The model that a fit starts from."""

import os
from pathlib import Path

import numpy as np
import torch

from splat_thermal.capture.recording import Capture, Stream
from splat_thermal.errors import InputError
from splat_thermal.fields.gaussians import Gaussians
from splat_thermal.fitting.densify import morton_order
from splat_thermal.fitting.model import Footage, Model
from splat_thermal.fitting.schedule import held_out
from splat_thermal.geometry.trajectory import STILLS_APART, Trajectory
from splat_thermal.raster.interface import LOG_SCALE, LOGIT_OPACITY, MEAN, ROWS, VALUE, WXYZ
from splat_thermal.sensor.model import Sensor
from splat_thermal.sensor.motion import Motion
from splat_thermal.sensor.response import Units
from splat_thermal.settings import RunSettings
from splat_thermal.sfm.posed import Posed
from splat_thermal.sfm.seeding import sparse_seeds
from splat_thermal.sfm.seeds import Seeds, fill, sky

E = lambda k, d: float(os.environ.get(k, d))
NEAR = 0.05  # Of the scene's typical depth.
MOST_SEEDS = 600_000


def start_model(capture: Capture, settings: RunSettings, device: torch.device) -> Model:
    stream, trajectory, given = capture.thermal, Trajectory.through(capture.path), settings.sensor
    fitted = stream.only(~held_out(len(stream), settings.data.holdout))
    low, level, high = _percentiles(fitted)
    units = Units(level, high - low)

    thermal = Posed(fitted, trajectory, given.delay - given.tau, given.readout)
    sparse = sparse_seeds(capture, thermal, Path(settings.data.colmap) if settings.data.colmap else None)
    depth = float(np.median(sparse.footprints)) * stream.lens.focal
    most = settings.train.gaussians // 2 if settings.train.gaussians else MOST_SEEDS
    dense = fill(sparse, thermal, most * 3 // 4)
    views = float(np.square(dense.spacings).sum()) / (stream.lens.width * stream.lens.height)
    seeds = dense + (sparse + sky(sparse, thermal) if E("SKY", 1) else sparse).thinned(most - len(dense))

    motion = Motion(trajectory, stream.stamps_ns, depth)
    sensor = Sensor(stream.lens, motion, given, settings.method.renders, device)
    bits = 8 * stream.frames[0].itemsize
    footage = Footage(capture.name, capture.simulated, stream.stamps_ns.tolist(), _names(stream), bits, (low, high))
    return Model(_gaussians(seeds, units, NEAR * depth).to(device), sensor, units, footage, views)


def _percentiles(stream: Stream) -> list[float]:
    """A low, a middle and a high count. They set the units and the pictures' range, and never clip data."""
    frames = np.unique(np.linspace(0, len(stream) - 1, 32).astype(int))
    counts = np.array([stream.frames[frame][::3, ::3] for frame in frames])
    low, level, high = np.percentile(counts, [0.5, 50, 99.5]).tolist()
    if counts.min() == counts.max():
        raise InputError(f"The frames show nothing: their pixels are all {level:.0f}.")
    return [low, level, max(high, low + 1)]


def _names(stream: Stream) -> list[str]:
    stills = np.median(np.diff(stream.stamps_ns)) > STILLS_APART * 1e9
    names = [stream.frames.names[index] for index in stream.frames.indices] if stream.frames.names else []
    return names if stills and len(set(names)) == len(stream) else list(map(str, stream.stamps_ns.tolist()))


def _gaussians(seeds: Seeds, units: Units, near: float) -> Gaussians:
    table = torch.zeros(ROWS, len(seeds))
    table[MEAN] = torch.from_numpy(seeds.points.T)
    table[WXYZ.start] = 1
    table[LOG_SCALE] = torch.from_numpy(np.log(E("S0", 0.5) * seeds.spacings * seeds.footprints))
    table[LOGIT_OPACITY] = E("O0", 1)
    table[VALUE] = units.from_counts(torch.from_numpy(seeds.counts))
    order = morton_order(table[MEAN])
    return Gaussians(table[:, order], torch.from_numpy(seeds.footprints).float()[order], torch.zeros(1, 1), near)
