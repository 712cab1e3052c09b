"""One step of a fit, and all the state that the next step depends on."""

import os
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from splat_thermal.capture.frames import Frames
from splat_thermal.fitting.adam import Adam
from splat_thermal.fitting.densify import densify
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.schedule import held_out
from splat_thermal.sensor.model import Request
from splat_thermal.settings import RunSettings

E = lambda k, d: float(os.environ.get(k, d))
FRAME_CACHE_BYTES = 256 * 2**20


class Fit:
    def __init__(self, model: Model, frames: Frames, settings: RunSettings) -> None:
        self.model, self.settings = model, settings
        self.held_out = held_out(len(frames), settings.data.holdout)
        self.fitted = np.flatnonzero(~self.held_out)
        self.steps, self.rounds, self.seeds = 0, 0, len(model.gaussians)
        sensor = model.sensor

        @lru_cache(FRAME_CACHE_BYTES // (4 * frames.size[0] * frames.size[1]))
        def target(frame: int) -> Tensor:
            return model.units.from_counts(torch.from_numpy(frames[frame].astype(np.float32)).to(sensor.rays))

        self.target = target
        sensor.retiming.requires_grad_(bool(E("RETIME", 0)))
        sensor.motion.velocities.requires_grad_(settings.method.velocities)
        self.adams = {name: Adam(table, (E("B1", 0.9), E("B2", 0.99))) for name, table in self.tables.items()}

    @property
    def tables(self) -> dict[str, Tensor]:
        return {**dict(self.model.gaussians.named_parameters()), **dict(self.model.sensor.named_parameters())}

    def step(self, progress: float) -> float:
        model, sensor = self.model, self.model.sensor
        epoch, place = divmod(self.steps, len(self.fitted))
        frame = int(np.random.default_rng([self.settings.seed, epoch]).permutation(self.fitted)[place])
        carries = sensor.can_carry(frame) and not self.held_out[frame - 1]
        (predicted,) = sensor(model.gaussians, [Request(frame, self.target(frame - 1) if carries else None)])
        error = predicted - self.target(frame)
        knee = E("KNEE", 0.02)
        loss = (error.square() + knee**2).sqrt().sum()
        if E("GRAD", 0):
            loss = loss + E("GRAD", 0) * sum((error.diff(dim=d).square() + knee**2).sqrt().sum() for d in (0, 1))
        loss.backward()
        d = lambda end: end**progress
        tail = min(1, (1 - progress) / E("TAIL", 0.4) + 0.03)
        rates = {
            "table": [E("LM", 0.3) * d(E("DM", 0.1))] * 3
            + [E("LQ", 0.01)] * 4
            + [E("LS", 0.02)] * 3
            + [E("LO", 0.05), E("LV", 0.005)],
            "background": [0.001],
            "response.pattern": [
                E("LP", 0.0003) * self.settings.sensor.offset,
                E("LG", 0.0001) * self.settings.sensor.gain,
            ],
            "response.levels": [E("LL", 0), 0],
            "retiming": [E("LT", 0), E("LR", 2e-5), 2e-5],
            "motion.velocities": [0.01] * 6,
        }
        for name, table in self.tables.items():
            extra = (model.gaussians.footprints, 3) if name == "table" else ()
            self.adams[name].step(table, [r * tail for r in rates[name]], *extra)
        sensor.response.pin()
        self.steps += 1
        rounds = E("ROUNDS", 12)
        if self.rounds < rounds and progress > 0.08 + E("UNTIL", 0.5) * self.rounds / rounds:
            self.rounds += 1
            densify(model.gaussians, self.adams["table"], int(self.seeds * E("GROW", 2.0) ** (self.rounds / rounds)))
        return error.abs().mean().item()
