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
from splat_thermal.fitting.fit import Fit
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.pool import Pool
from splat_thermal.sensor.kernel import Kernel
from splat_thermal.sensor.model import Request, Sensor
from splat_thermal.settings.run import RunSettings
from splat_thermal.sfm.seeds import Seeds

BOXED = 3.0  # Typical depths. Seeds that were seen from farther off are left to the shell.
LEAST_STEPS, STEPS_PER_VIEW = 3000, 400
RIPE = 4000  # Over so many steps, or the whole of a shorter fit, each pair below goes from its first to its last.
RAYS = 4096, 16384  # In a step on the CPU.
STRIDES = 4.0, 1.5  # A step along a ray, in pixels at its distance.
NODES = 0.25, 1.5  # As a share of the sensor's own number of bins, and no more than all.
HAZE_COSTS = 0.03, 0.006  # Draws each ray's weight together, which is what keeps its samples few.
GPU_RAYS = 8  # Times as many.
SOFTNESS = 2.0  # Widens the knee of the loss: few pixels make a noisy gradient, and a sign is noisier than an error.
SLIGHT = 0.5  # As in `twin.march`.
BETAS = 0.9, 0.99
TABLE_RATE, MLP_RATE, OFFSET_RATE, GAIN_RATE = 0.03, 0.01, 2e-3, 5e-4
TWIST_RATE = 0.02  # Pixels.
WARMING, SETTLING, LAST_PACE = 20, 0.6, 0.03  # The rates rise over so many steps, and fall over this share of the fit.
REFRESH_EVERY = 16
SHUT = 400  # Steps in which no cell is opened. Until surfaces have formed, fog would creep up to the cameras.
FIRST_LEVELS = 3


def seeded_nerf(seeds: Seeds, sensor: Sensor, settings: RunSettings) -> Nerf:
    """The seeds give the box, the table's size and the cells that are open at first. Their values are not used."""
    depth, focal = sensor.motion.depth, sensor.lens.focal
    near = seeds.footprints * focal <= max(BOXED * depth, seeds.footprints.min() * focal)
    held = np.vstack([np.quantile(seeds.points[near], [0.01, 0.99], axis=0), sensor.motion.given(0)[0][..., 3]])
    pixels = np.square(seeds.spacings[near]).sum()
    bits = settings.nerf.table_bits or int(np.clip(math.log2(pixels / 2) + 0.25, 15, 19))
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
        self.nerf, sensor = model.field, model.sensor
        if settings.train.steps is None:
            self.planned = int(round(LEAST_STEPS + STEPS_PER_VIEW * model.start.views, -1))
        self.adams |= {name: Adam(table, BETAS) for name, table in self.nerf.named_parameters()}
        self.adams["motion.twists"] = Adam(sensor.motion.twists, BETAS)
        self.pool = Pool(stream.frames, self.fitted, model.units, self.usable, settings.seed)

    def predict(self, frame: int, may_carry: bool) -> Tensor:
        return super().predict(frame, False)

    def _ripening(self, first: float, last: float) -> float:
        return first * (last / first) ** min(max(self.steps / RIPE, self.progress), 1)

    def learn(self) -> None:
        nerf, sensor, given = self.nerf, self.model.sensor, self.settings.nerf
        random = np.random.default_rng([self.settings.seed, self.steps])
        nerf.stride = round(self._ripening(*STRIDES), 1) / sensor.lens.focal
        if given.coarse_to_fine:
            count = FIRST_LEVELS + (LEVELS - FIRST_LEVELS) * self.progress / given.coarse_to_fine
            nerf.admitted.copy_((count - nerf.scales.argsort().argsort()).clamp(0, 1))
        bins = given.nodes or math.ceil(min(self._ripening(*NODES), 1) * self._bins())
        rays = given.rays or self._ripening(*RAYS) * (GPU_RAYS if nerf.table.is_cuda else 1)
        frames, pixels, target = self.pool.draw(self.steps, int(rays / bins), random)
        with nerf.learning(random, self._ripening(*HAZE_COSTS) / bins, SLIGHT):
            predicted = sensor(nerf, [Request(frames, pixels=pixels, bins=bins)])[0]
        error = (predicted.detach() - target) * self.usable[pixels]
        loss.pull(predicted, error * loss.weights(error / SOFTNESS) / SOFTNESS)
        self.errors.append(error.abs().mean().item() * self.model.units.spread)
        self._descend()
        self.descend_sensor()
        if (self.steps + 1) % REFRESH_EVERY == 0:
            occupancy.refresh(nerf, random, self.steps >= SHUT)

    def _bins(self) -> int:
        sensor, some = self.model.sensor, self.fitted[:: len(self.fitted) // 64 + 1]
        return sensor.bin_count(torch.from_numpy(some), Kernel(sensor.timing[0], sensor.exposure))

    @torch.no_grad()
    def _descend(self) -> None:
        """A pixel or a pose is met far more seldom than in a fit to whole frames, so they have their own rates."""
        sensor, given = self.model.sensor, self.settings.sensor
        pace = min((self.steps + 1) / WARMING, 1, (1 - self.progress) / SETTLING + LAST_PACE)
        for name, table, rates in (
            ("table", self.nerf.table, [TABLE_RATE]),
            ("mlp", self.nerf.mlp, [MLP_RATE] * len(self.nerf.mlp)),
            ("response.pattern", sensor.response.pattern, [OFFSET_RATE * given.offset, GAIN_RATE * given.gain]),
            ("motion.twists", sensor.motion.twists, [TWIST_RATE / sensor.lens.focal] * 6),
        ):
            self.adams[name].step(table, [rate * pace for rate in rates])
