"""What every fit has, whatever its kind of scene: the frames, the budget, and the sensor's part of a step."""

import time
from abc import ABC, abstractmethod
from functools import lru_cache
from typing import Any

import numpy as np
import torch
from torch import Tensor

from splat_thermal.capture.recording import Stream
from splat_thermal.fitting import levels, schedule
from splat_thermal.fitting.adam import Adam
from splat_thermal.fitting.alignment import Aligner
from splat_thermal.fitting.model import Model
from splat_thermal.raster.replay import Replay
from splat_thermal.sensor.model import Request
from splat_thermal.settings.run import RunSettings

FRAME_CACHE_BYTES = 256 * 2**20
PIN_EVERY = 4  # Steps.


def frames_held(like: Tensor) -> int:
    """How many such frames may be kept on that device."""
    room = torch.cuda.mem_get_info(like.device)[0] // 4 if like.is_cuda else FRAME_CACHE_BYTES
    return max(room // like.nbytes, 1)


class Fit(ABC):
    counters: tuple[str, ...] = ("steps", "seconds", "planned")  # The attributes that a checkpoint holds as they are.

    def __init__(self, model: Model, stream: Stream, settings: RunSettings) -> None:
        self.model, self.settings, sensor, frames = model, settings, model.sensor, stream.frames
        self.held_out = schedule.held_out(len(frames), settings.data.holdout)
        self.fitted = np.flatnonzero(~self.held_out)
        self.steps, self.seconds = 0, 0.0
        planned = settings.train.steps
        self.planned = schedule.default_steps(len(self.fitted), model.start.views) if planned is None else planned
        self.errors: list[float] = []  # Each step's mean absolute error, in counts.
        usable = sensor.lens.usable if stream.mask is None else sensor.lens.usable & torch.from_numpy(stream.mask)
        self.usable = usable.to(sensor.rays)

        @lru_cache(frames_held(self.usable))
        def target(frame: int) -> Tensor:
            return model.units.from_counts(torch.from_numpy(frames[frame].astype(np.float32)).to(sensor.rays))

        self.target, self.adams, refine = target, {}, settings.refine
        for name, rates in schedule.sensor_rates(settings, model.start.estimated, 0).items():
            self.adams[name] = Adam(sensor.get_parameter(name).requires_grad_(any(rates)), schedule.BETAS)
        sensor.motion.twists.requires_grad_(refine.poses)
        retimes, remounts = (name in model.start.estimated for name in ("time_offset", "mounting"))
        self.aligner = Aligner(sensor, retimes, remounts, float(np.linalg.norm(model.start.mounting)))
        self.gains = refine.levels and (model.footage.bits == 8 if refine.gains is None else refine.gains)
        self._match = Replay(levels.match)

    @property
    def progress(self) -> float:
        if self.settings.train.seconds:
            return min(self.seconds / self.settings.train.seconds, 1)
        return self.steps / self.planned if self.planned else 1

    @property
    def clock_follows(self) -> bool:
        """Whether a change of tau or the readout moves the clock too, so that each frame's mean moment stays put."""
        return self.model.start.retimed or "time_offset" in self.model.start.estimated

    @abstractmethod
    def learn(self) -> None:
        """Improve the model by one step, and add that step's entry to `errors`."""

    def finish(self) -> None:  # noqa: B027
        """What is left to do after the last step."""

    def step(self) -> None:
        began = time.perf_counter()
        self.learn()
        # The first step compiles and loads kernels, which is no part of the fit's budget.
        self.steps, self.seconds = self.steps + 1, self.seconds + (time.perf_counter() - began if self.steps else 0)
        if self.progress >= 1:
            self.finish()

    def request(self, frame: int, may_carry: bool) -> Request:
        carries = may_carry and self.model.sensor.can_carry(frame) and not self.held_out[frame - 1]
        return Request(frame, self.target(frame - 1) if carries else None)

    def predict(self, frame: int, may_carry: bool) -> Tensor:
        return self.model.sensor(self.model.field, [self.request(frame, may_carry)])[0]

    def matched(self, predicted: Tensor, target: Tensor, heed: Tensor | None = None) -> tuple[Tensor, Tensor, Tensor]:
        """A prediction at the frame's own level and gain, where those are fitted, and the two changes."""
        if not self.settings.refine.levels:
            return predicted, predicted.new_zeros(()), predicted.new_zeros(())
        level, gain = self._match(predicted, target, self.usable if heed is None else self.usable * heed, self.gains)
        return predicted * (1 + gain) + level, level, gain

    @torch.no_grad()
    def descend_sensor(self, but: str = "") -> None:
        """Follow the gradients that have been left on the sensor's timing, lens, velocities and fixed pattern."""
        sensor, start, pull = self.model.sensor, self.model.start, self.model.sensor.retiming.grad
        if pull is not None:
            timing, follow = sensor.timing, torch.tensor([1, -0.5, 0]) * self.clock_follows
            pull[:, 0] += follow * pull[2]
        estimated = [name for name in start.estimated if name != but]
        for name, rates in schedule.sensor_rates(self.settings, estimated, self.progress, self.steps).items():
            self.adams[name].step(sensor.get_parameter(name), rates)
        if pull is not None:
            change = sensor.timing.maximum(timing * timing.new_tensor([0.5, 0.5, 0])) - timing
            sensor.set_timing(*(timing + change)[:2].tolist(), (sensor.timing[2] + follow.double() @ change).item())
        if self.steps % PIN_EVERY == 0 or self.progress > 0.9:
            sensor.response.pin()

    def state(self) -> dict[str, Any]:
        adams = {name: adam.state for name, adam in self.adams.items()}
        counters = {name: getattr(self, name) for name in self.counters}
        return counters | {"errors": torch.tensor(self.errors), "adams": adams, "aligner": self.aligner.state()}

    def load(self, state: dict[str, Any]) -> None:
        for name in self.counters:
            setattr(self, name, state[name])
        self.errors = state["errors"].tolist()
        self.aligner.load(state["aligner"])
        for name, moments in state["adams"].items():
            self.adams[name].state = moments.to(self.adams[name].state)
