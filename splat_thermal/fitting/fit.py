"""One step of a fit, and all the state that the next step depends on."""

import os
import time
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from splat_thermal.capture.frames import Frames
from splat_thermal.fitting import levels, schedule
from splat_thermal.fitting.alignment import Aligner, information
from splat_thermal.fitting.adam import Adam
from splat_thermal.fitting.densify import densify
from splat_thermal.fitting.model import Model
from splat_thermal.sensor.model import Request
from splat_thermal.settings import RunSettings

E = lambda k, d: float(os.environ.get(k, d))
FRAME_CACHE_BYTES = 256 * 2**20
KNEE = E("KNEE", 0.02)  # In the fit's units. The loss is quadratic below it and linear above.
COUNTERS = ("steps", "seconds", "rounds", "seeds", "planned")


def softened(image: Tensor, sigma: float) -> Tensor:
    if sigma < 0.5:
        return image
    import cv2
    return torch.from_numpy(cv2.GaussianBlur(image.numpy(), (0, 0), sigma))


class Fit:
    def __init__(self, model: Model, frames: Frames, settings: RunSettings) -> None:
        self.model, self.settings, sensor = model, settings, model.sensor
        self.held_out = schedule.held_out(len(frames), settings.data.holdout)
        self.fitted = np.flatnonzero(~self.held_out)
        self.steps, self.seconds, self.rounds, self.seeds = 0, 0.0, 0, len(model.gaussians)
        self.planned = settings.train.steps
        if self.planned is None:
            self.planned = schedule.default_steps(len(self.fitted), model.views)
        self.errors: list[float] = []  # Each step's mean absolute error, in counts.
        self.usable = sensor.lens.usable.to(sensor.rays)

        @lru_cache(FRAME_CACHE_BYTES // (4 * self.usable.numel()))
        def target(frame: int) -> Tensor:
            return model.units.from_counts(torch.from_numpy(frames[frame].astype(np.float32)).to(sensor.rays))

        self.target = target
        self.adams = {name: Adam(self.tables[name], (E("B1", 0.8), E("B2", 0.99))) for name in self._rates()}
        for name, rates in self._rates().items():
            self.tables[name].requires_grad_(any(rates))
        refine = settings.refine
        self.aligner = Aligner(sensor, refine.time_offset, refine.mounting)
        sensor.motion.twists.requires_grad_(refine.poses)
        self.thumbnail = sensor.lens.scaled(64 / sensor.lens.width)

    @property
    def tables(self) -> dict[str, Tensor]:
        return {**dict(self.model.gaussians.named_parameters()), **dict(self.model.sensor.named_parameters())}

    @property
    def progress(self) -> float:
        if self.settings.train.seconds:
            return min(self.seconds / self.settings.train.seconds, 1)
        return self.steps / self.planned if self.planned else 1

    def _rates(self) -> dict[str, list[float]]:
        """For each row of each table. A Gaussian's position is in pixels, and times are in seconds."""
        sensor, refine = self.settings.sensor, self.settings.refine
        position = E("LM", 0.6) * E("DM", 0.1) ** self.progress
        return {
            "table": [position] * 3 + [E("LQ", 0.06)] * 4 + [E("LS", 0.06)] * 3 + [E("LO", 0.1), E("LV", 0.005)],
            "background": [0.001],
            "response.pattern": [E("LP", 3e-4) * sensor.offset, E("LG", 1e-4) * sensor.gain],
            "retiming": [E("LT", 5e-5) * refine.tau, E("LR", 5e-5) * (refine.readout and sensor.readout > 0), 2e-5 * (refine.time_offset and not refine.poses)],
            "motion.velocities": [E("LVEL", 0.01) * self.settings.method.velocities] * 6,
        }

    def step(self) -> None:
        began, model, sensor = time.perf_counter(), self.model, self.model.sensor
        frame = schedule.frame_at(self.steps, self.fitted, self.settings.seed)
        carries = sensor.can_carry(frame) and not self.held_out[frame - 1]
        (predicted,) = sensor(model.gaussians, [Request(frame, self.target(frame - 1) if carries else None)])
        image, refine = predicted.detach(), self.settings.refine
        if refine.levels:
            level, gain = levels.match(image, self.target(frame), self.usable, bool(E("GAINS", 0)), KNEE)
            image = image * (1 + gain) + level
        error = (image - self.target(frame)).mul_(self.usable)
        blur = min(E("C2F", 0) * float(self.aligner.unrest), 8)
        soft = softened(error, blur)
        weights = soft.square().add_(KNEE**2).rsqrt_()  # Charbonnier's loss.
        predicted.backward(softened(soft * weights, blur))
        mean_error = error.abs().mean().item()
        if refine.levels:
            sensor.response.relevel(frame, level, gain)
        if refine.poses:
            near = model.gaussians.inverse_depths(sensor.pose(frame), self.thumbnail) * sensor.motion.depth
            clean = softened(image - sensor.response.pattern.detach()[0], blur)
            self.aligner.observe(frame, information(clean, weights, sensor.rays, near), mean_error)
        if (self.steps + 1) % max(10, len(self.fitted) // 20) == 0:
            if refine.poses and self.progress > E("WAIT", 0.03):
                self.aligner.merge()
            if self.steps < len(self.fitted):
                pass

        tables, pace = self.tables, schedule.pace(self.progress)
        for name, rates in self._rates().items():
            scaled = (model.gaussians.footprints, 3) if name == "table" else (None, 0)
            self.adams[name].step(tables[name], [rate * pace for rate in rates], *scaled)
        sensor.response.pin()
        if (due := schedule.rounds_due(self.progress)) > self.rounds:
            most = self.settings.train.gaussians or self.seeds * schedule.GROWTH
            self.rounds = due
            densify(
                model.gaussians, self.adams["table"], round(self.seeds * (most / self.seeds) ** (due / schedule.ROUNDS))
            )
        self.errors.append(mean_error * model.units.spread)
        # The first step compiles and loads kernels, which is no part of the fit's budget.
        self.steps, self.seconds = self.steps + 1, self.seconds + (time.perf_counter() - began if self.steps else 0)

    def state(self) -> dict[str, Any]:
        adams = {name: adam.state for name, adam in self.adams.items()}
        counters = {name: getattr(self, name) for name in COUNTERS}
        return counters | {"errors": torch.tensor(self.errors), "adams": adams}

    def load(self, state: dict[str, Any]) -> None:
        for name in COUNTERS:
            setattr(self, name, state[name])
        self.errors = state["errors"].tolist()
        for name, moments in state["adams"].items():
            self.adams[name].state = moments.to(self.adams[name].state)
