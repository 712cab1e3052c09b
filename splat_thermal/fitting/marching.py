"""How a NeRF starts, and what a step does to it."""

import math

import numpy as np
import torch
from torch import Tensor

from splat_thermal.capture.recording import Stream
from splat_thermal.fields.nerf import occupancy
from splat_thermal.fields.nerf.field import Nerf
from splat_thermal.fields.nerf.interface import LEVELS
from splat_thermal.fields.nerf.layout import empty_nerf
from splat_thermal.fitting import loss
from splat_thermal.fitting.adam import Adam
from splat_thermal.fitting.fit import FRAME_CACHE_BYTES, Fit
from splat_thermal.fitting.model import Model
from splat_thermal.sensor.kernel import Kernel
from splat_thermal.sensor.model import Request, Sensor
from splat_thermal.settings.run import RunSettings
from splat_thermal.sfm.seeds import Seeds

BOXED = 3.0  # Typical depths. Seeds that were seen from farther off are left to the shell.
RAYS = {"cpu": 4096, "cuda": 65536}
ROWS = 256  # Of different frames, in each step.
BETAS = 0.9, 0.99
TABLE_RATE, MLP_RATE, PATTERN_RATES, TWIST_RATE = 0.06, 0.01, (2e-3, 5e-4), 0.02
WARMING, SETTLING, LAST_PACE = 20, 0.6, 0.03
STRIDES = 5.0, 2.0
NODES = 0.25, 0.6
HAZE_COST = 0.03
SLIGHT = 0.5
REFRESH_EVERY = 16
FIRST_LEVELS = 3


def seeded_nerf(seeds: Seeds, sensor: Sensor, settings: RunSettings) -> Nerf:
    """The seeds give the box, the table's size and the cells that are open at first. Their values are not used."""
    depth, focal = sensor.motion.depth, sensor.lens.focal
    near = seeds.footprints * focal <= max(BOXED * depth, seeds.footprints.min() * focal)
    held = np.vstack([np.quantile(seeds.points[near], [0.01, 0.99], axis=0), sensor.motion.given(0)[0][..., 3]])
    pixels = np.square(seeds.spacings[near]).sum()
    bits = settings.nerf.table_bits or int(np.clip(round(math.log2(pixels)), 14, 19))
    nerf = empty_nerf(held.min(0) - 0.1 * depth, held.max(0) + 0.1 * depth, depth, focal, bits, settings.seed)
    # Each seed stands for a patch of surface as wide as its spacing.
    spread = np.random.default_rng(settings.seed).uniform(-0.5, 0.5, (4, len(seeds), 3))
    points = seeds.points + spread * (seeds.spacings * seeds.footprints)[:, None]
    occupancy.open_around(nerf, torch.from_numpy(points))
    return nerf


class NerfFit(Fit):
    """Each step takes a few pixels from each of many rows, in many frames. Nothing is carried."""

    def __init__(self, model: Model, stream: Stream, settings: RunSettings) -> None:
        super().__init__(model, stream, settings)
        assert isinstance(model.field, Nerf)
        self.nerf = model.field
        self.adams |= {name: Adam(table, BETAS) for name, table in self.nerf.named_parameters()}
        self.adams["motion.twists"] = Adam(model.sensor.motion.twists, BETAS)
        self.rays = settings.nerf.rays or RAYS[self.usable.device.type]
        self.order = np.random.default_rng(settings.seed).permutation(self.fitted)
        size = min(len(self.order), max(FRAME_CACHE_BYTES // (4 * self.usable.numel()), 1))
        self.pool, self.pooled = self.usable.new_empty(size, *self.usable.shape), np.full(size, -1)
        self.frames = stream.frames

    def predict(self, frame: int, may_carry: bool) -> Tensor:
        return super().predict(frame, False)

    def learn(self) -> None:
        nerf, sensor, random = self.nerf, self.model.sensor, np.random.default_rng([self.settings.seed, self.steps])
        nerf.stride = round(_between(*STRIDES, self.progress), 1) / sensor.lens.focal
        if share := self.settings.nerf.coarse_to_fine:
            count = FIRST_LEVELS + (LEVELS - FIRST_LEVELS) * self.progress / share
            nerf.admitted.copy_((count - nerf.scales.argsort().argsort()).clamp(0, 1))
        request, target = self._draw(random)
        assert request.pixels and request.bins
        nerf.random, nerf.haze_cost, nerf.slight = random, HAZE_COST / request.bins, SLIGHT
        predicted = sensor(nerf, [request])[0]
        nerf.random = None
        error = (predicted.detach() - target) * self.usable[request.pixels]
        predicted.backward(error * loss.weights(error))
        self.errors.append(error.abs().mean().item() * self.model.units.spread)
        self._descend()
        self.descend_sensor()
        if (self.steps + 1) % REFRESH_EVERY == 0:
            occupancy.refresh(nerf, random)

    def _draw(self, random: np.random.Generator) -> tuple[Request, Tensor]:
        """Pixels, and their readings. If the pool cannot hold all frames, each step replaces one."""
        sensor, (size, height, width) = self.model.sensor, self.pool.shape
        wanted = self.order[(self.steps + (np.arange(size) - self.steps) % size) % len(self.order)]
        for slot in np.flatnonzero(wanted != self.pooled):
            self.pool[slot] = self.model.units.from_counts(
                torch.from_numpy(self.frames[wanted[slot]].astype(np.float32))
            )
        self.pooled, slots = wanted, random.integers(size, size=(ROWS, 1))
        frames = torch.from_numpy(wanted[slots])
        bins = self.settings.nerf.nodes or math.ceil(
            _between(*NODES, self.progress) * sensor.bin_count(frames, Kernel(sensor.timing[0], sensor.exposure))
        )
        rows = random.integers(height, size=(ROWS, 1))
        columns = random.integers(width, size=(ROWS, max(round(self.rays / (ROWS * bins)), 1)))
        slots, rows, columns = (torch.from_numpy(index).to(self.pool.device) for index in (slots, rows, columns))
        return Request(frames, pixels=(rows, columns), bins=bins), self.pool[slots, rows, columns]

    @torch.no_grad()
    def _descend(self) -> None:
        sensor, given = self.model.sensor, self.settings.sensor
        pace = min((self.steps + 1) / WARMING, 1, (1 - self.progress) / SETTLING + LAST_PACE)
        for name, table, rates in (
            ("table", self.nerf.table, [TABLE_RATE]),
            ("mlp", self.nerf.mlp, [MLP_RATE] * len(self.nerf.mlp)),
            (
                "response.pattern",
                sensor.response.pattern,
                [PATTERN_RATES[0] * given.offset, PATTERN_RATES[1] * given.gain],
            ),
            ("motion.twists", sensor.motion.twists, [TWIST_RATE / sensor.lens.focal] * 6),
        ):
            self.adams[name].step(table, [rate * pace for rate in rates])


def _between(first: float, last: float, share: float) -> float:
    return first + (last - first) * share
