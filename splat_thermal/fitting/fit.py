"""One step of a fit, and all the state that the next step depends on."""

import time
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from splat_thermal.capture.frames import Frames
from splat_thermal.fitting import levels, loss, schedule
from splat_thermal.fitting.adam import Adam
from splat_thermal.fitting.alignment import Aligner, information
from splat_thermal.fitting.densify import densify
from splat_thermal.fitting.model import Model
from splat_thermal.raster.interface import MEAN, VALUE
from splat_thermal.sensor.model import Request
from splat_thermal.settings import RunSettings

FRAME_CACHE_BYTES = 256 * 2**20
COUNTERS = ("steps", "seconds", "rounds", "seeds", "planned")
BETAS = 0.8, 0.99
COARSENESS = 6.0  # While poses move, the loss sees pixels this many times as large as their moves.


class Fit:
    def __init__(self, model: Model, frames: Frames, settings: RunSettings) -> None:
        self.model, self.settings, sensor = model, settings, model.sensor
        self.held_out = schedule.held_out(len(frames), settings.data.holdout)
        self.fitted = np.flatnonzero(~self.held_out)
        self.steps, self.seconds, self.rounds, self.seeds = 0, 0.0, 0, len(model.gaussians)
        planned = settings.train.steps
        self.planned = schedule.default_steps(len(self.fitted), model.start.views) if planned is None else planned
        self.errors: list[float] = []  # Each step's mean absolute error, in counts.
        self.usable = sensor.lens.usable.to(sensor.rays)

        @lru_cache(FRAME_CACHE_BYTES // (4 * self.usable.numel()))
        def target(frame: int) -> Tensor:
            return model.units.from_counts(torch.from_numpy(frames[frame].astype(np.float32)).to(sensor.rays))

        self.target, self.adams, refine = target, {}, settings.refine
        for name, rates in schedule.rates(settings, model.start.estimated, 0).items():
            self.adams[name] = Adam(self.tables[name].requires_grad_(any(rates)), BETAS)
        model.gaussians.hole_cost = loss.HOLE_COST
        sensor.motion.twists.requires_grad_(refine.poses)
        self.aligner = Aligner(sensor, *(name in model.start.estimated for name in ("time_offset", "mounting")))
        self.gains = refine.levels and (model.footage.bits == 8 if refine.gains is None else refine.gains)

    @property
    def tables(self) -> dict[str, Tensor]:
        return {**dict(self.model.gaussians.named_parameters()), **dict(self.model.sensor.named_parameters())}

    @property
    def progress(self) -> float:
        if self.settings.train.seconds:
            return min(self.seconds / self.settings.train.seconds, 1)
        return self.steps / self.planned if self.planned else 1

    @property
    def _whole_tail(self) -> bool:
        """Whether this step is to carry nothing. Such steps and the others have an equal say in tau.

        The scene's flaws bias both: the previous frame explains them, which draws tau up, and a scene that is too soft
        draws it down when there is only the blur to go by.
        """
        return "tau" in self.model.start.estimated and self.steps % schedule.TAU_EVERY == 0

    def step(self) -> None:
        began = time.perf_counter()
        self._visit(int(schedule.order(self.steps, self.fitted, self.settings.seed)[self.steps % len(self.fitted)]))
        self._descend()
        if (self.steps + 1) % schedule.merge_every(len(self.fitted)) == 0:
            self._merge()
        if (due := schedule.rounds_due(self.progress)) > self.rounds:
            most = self.settings.train.gaussians or self.seeds * schedule.GROWTH
            count, self.rounds = round(self.seeds * (most / self.seeds) ** (due / schedule.ROUNDS)), due
            densify(self.model.gaussians, self.adams["table"], count)
        # The first step compiles and loads kernels, which is no part of the fit's budget.
        self.steps, self.seconds = self.steps + 1, self.seconds + (time.perf_counter() - began if self.steps else 0)
        if self.progress >= 1 and self.settings.refine.levels:
            self._settle_levels()

    def _visit(self, frame: int) -> None:
        """Predict a frame and leave its gradients. Its own level, gain and pose are solved for on the spot."""
        model, sensor, refine, target = self.model, self.model.sensor, self.settings.refine, self.target(frame)
        predicted = self.predict(frame, not self._whole_tail, self.progress < schedule.ROUGH_UNTIL)
        image, level, gain = self.matched(predicted.detach(), target)
        error = (image - target).mul_(self.usable)
        pitch = COARSENESS * float(self.aligner.unrest) if refine.poses else 1
        soft = loss.softened(error, pitch)
        weights = loss.weights(soft)
        predicted.backward(loss.softened(soft * weights, pitch))
        sensor.response.relevel(frame, level, gain)
        size = error.abs().mean().item()
        self.errors.append(size * model.units.spread)
        if refine.poses:
            near = model.gaussians.inverse_depths(sensor.pose(frame), sensor.lens.scaled(64 / sensor.lens.width))
            clean = loss.softened(image - sensor.response.pattern.detach()[0], pitch)
            self.aligner.observe(frame, information(clean, weights, sensor.rays, near * sensor.motion.depth), size)

    def predict(self, frame: int, may_carry: bool, rough: bool = False) -> Tensor:
        gaussians, sensor = self.model.gaussians, self.model.sensor
        carries = may_carry and sensor.can_carry(frame) and not self.held_out[frame - 1]
        gaussians.rough = rough
        (predicted,) = sensor(gaussians, [Request(frame, self.target(frame - 1) if carries else None)])
        gaussians.rough = False
        return predicted

    @torch.no_grad()
    def _settle_levels(self) -> None:
        """A level that was solved against an earlier scene would flicker. No more frames are read than the fit did."""
        sensor, frames = self.model.sensor, self.fitted[:: -(-len(self.fitted) // self.steps)]
        for frame in tqdm(frames.tolist(), "Levelling", leave=False, disable=None):
            predicted = self.predict(frame, len(frames) == len(self.fitted), rough=True)
            sensor.response.relevel(frame, *self.matched(predicted, self.target(frame))[1:])
        levels.spread_out(sensor.response, sensor.motion.times.numpy(), frames)

    def matched(self, predicted: Tensor, target: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        """A prediction at the frame's own level and gain, where those are fitted, and the two changes."""
        if not self.settings.refine.levels:
            return predicted, predicted.new_zeros(()), predicted.new_zeros(())
        level, gain = levels.match(predicted, target, self.usable, self.gains)
        return predicted * (1 + gain) + level, level, gain

    @torch.no_grad()
    def _descend(self) -> None:
        gaussians, sensor, start = self.model.gaussians, self.model.sensor, self.model.start
        values, timing = gaussians.table[VALUE].clone(), sensor.timing
        # A change of tau or the readout moves the clock too, so that each frame's mean moment stays where it is.
        follow = torch.tensor([1, -0.5, 0]) * (start.retimed or "time_offset" in start.estimated)
        if sensor.retiming.grad is not None:
            sensor.retiming.grad[:, 0] += follow * sensor.retiming.grad[2]
            sensor.retiming.grad[0] *= 1 if self._whole_tail else 1 / (schedule.TAU_EVERY - 1)
        loss.add_area_cost(gaussians)
        tables = self.tables
        for name, rates in schedule.rates(self.settings, start.estimated, self.progress).items():
            scaled = (gaussians.footprints, MEAN.stop) if name == "table" else (None, 0)
            self.adams[name].step(tables[name], rates, *scaled)
        if sensor.retiming.requires_grad:
            change = sensor.timing.maximum(timing * timing.new_tensor([0.5, 0.5, 0])) - timing
            sensor.set_timing(*(timing + change)[:2].tolist(), (sensor.timing[2] + follow.double() @ change).item())
        # A value far outside the scene's usual range, such as a lamp's, moves in proportion to its size.
        gaussians.table[VALUE] = values.lerp(gaussians.table[VALUE], values.abs().clamp(min=1))
        sensor.response.pin()

    def _merge(self) -> None:
        """Share what the visits have found among neighbouring frames."""
        if self.settings.refine.poses and self.progress > schedule.FIRST_MERGE:
            self.aligner.merge()
        visited = self.fitted
        if self.steps < len(visited):
            visited = np.sort(schedule.order(0, visited, self.settings.seed)[: self.steps + 1])
        levels.spread_out(self.model.sensor.response, self.model.sensor.motion.times.numpy(), visited)

    def state(self) -> dict[str, Any]:
        adams = {name: adam.state for name, adam in self.adams.items()}
        counters = {name: getattr(self, name) for name in COUNTERS}
        return counters | {"errors": torch.tensor(self.errors), "adams": adams, "aligner": self.aligner.state()}

    def load(self, state: dict[str, Any]) -> None:
        for name in COUNTERS:
            setattr(self, name, state[name])
        self.errors = state["errors"].tolist()
        self.aligner.load(state["aligner"])
        for name, moments in state["adams"].items():
            self.adams[name].state = moments.to(self.adams[name].state)
