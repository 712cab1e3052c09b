"""How a scene of Gaussians starts, and what a step does to it."""

from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor
from tqdm import tqdm

from splat_thermal.capture.recording import Stream
from splat_thermal.fields.gaussians import Gaussians
from splat_thermal.fitting import lag, levels, loss, moving, schedule, softness
from splat_thermal.fitting.adam import Adam
from splat_thermal.fitting.alignment import information, twist_slopes
from splat_thermal.fitting.densify import densify, morton_order
from splat_thermal.fitting.fit import Fit
from splat_thermal.fitting.model import Model
from splat_thermal.fitting.probes import like_probes
from splat_thermal.raster.interface import LOG_SCALE, LOGIT_OPACITY, MEAN, ROWS, VALUE, WXYZ
from splat_thermal.raster.replay import Replay
from splat_thermal.sensor.model import Request
from splat_thermal.sensor.response import Units
from splat_thermal.settings.run import RunSettings
from splat_thermal.sfm.seeds import Seeds

NEAR = 0.05  # Of the scene's typical depth.
FIRST_SIZE, FIRST_LOGIT = 0.5, 1.0  # A seed's standard deviation, as a share of its spacing, and its opacity.
COARSENESS = 4.0  # While poses move, the loss sees pixels this many times as large as their moves.


def seeded_gaussians(seeds: Seeds, units: Units, depth: float) -> Gaussians:
    table = torch.zeros(ROWS, len(seeds))
    table[MEAN] = torch.from_numpy(seeds.points.T)
    table[WXYZ.start] = 1
    table[LOG_SCALE] = torch.from_numpy(np.log(FIRST_SIZE * seeds.spacings * seeds.footprints))
    table[LOGIT_OPACITY] = FIRST_LOGIT
    table[VALUE] = units.from_counts(torch.from_numpy(seeds.counts))
    order = morton_order(table[MEAN])
    return Gaussians(
        table[:, order], torch.from_numpy(seeds.footprints).float()[order], torch.zeros(1, 1), NEAR * depth
    )


class SplatFit(Fit):
    """Each step takes one whole frame."""

    counters = (*Fit.counters, "rounds", "seeds")

    def __init__(self, model: Model, stream: Stream, settings: RunSettings) -> None:
        super().__init__(model, stream, settings)
        self.finds_lag, self.lag = "tau" in model.start.estimated, lag.LagFinder(model.sensor, self.clock_follows)
        self.haste = schedule.haste(len(self.fitted), model.start.views)
        self.default_steps = schedule.default_steps(len(self.fitted), model.start.views)
        seldom = self.default_steps < schedule.EVERY * len(self.fitted)
        self.always_calibrates = seldom or settings.method.velocities or "lens" in model.start.estimated
        self._slope, self._softness = Replay(loss.slope), Replay(softness.observed)
        self._twist_slopes = Replay(twist_slopes)
        self.rounds, self.seeds = 0, len(model.gaussians)
        self.adams |= {name: Adam(table, schedule.BETAS) for name, table in model.gaussians.named_parameters()}
        model.gaussians.hole_cost, self.counted = loss.HOLE_COST, loss.counted(self.usable)

    def request(self, frame: int, may_carry: bool) -> Request:
        request, sensor = super().request(frame, may_carry), self.model.sensor
        if not schedule.settles(self.progress):
            return request
        return replace(request, bins=sensor.bin_count(frame, sensor.kernel(request), schedule.SETTLING_BIN_PIXELS))

    def learn(self) -> None:
        lap, place = divmod(self.steps, len(self.fitted))
        index = int(schedule.shuffled(self.settings.seed, lap, len(self.fitted))[place])
        self.model.gaussians.stipple_cost = loss.STIPPLE_COST * schedule.settles(self.progress)
        self._visit(int(self.fitted[index]), index + lap)
        self._descend()
        self.descend_sensor(but="tau")
        if (self.steps + 1) % schedule.merge_every(len(self.fitted)) == 0:
            self._merge()
        if (due := schedule.rounds_due(self.progress)) > self.rounds:
            most = self.settings.train.gaussians or self.seeds * schedule.GROWTH ** (self.haste**2)
            count, self.rounds = round(self.seeds * (most / self.seeds) ** (due / schedule.ROUNDS)), due
            densify(self.model.gaussians, self.adams["table"], count)

    def _visit(self, frame: int, turn: int) -> None:
        """Predict a frame and leave its gradients. Its own level, gain and blur are solved for on the spot."""
        model, sensor, refine = self.model, self.model.sensor, self.settings.refine
        finds_lag, whole = schedule.lag_turn(turn, self.progress) if self.finds_lag else (False, False)
        due = schedule.calibrates(turn, self.progress, float(self.aligner.doubt.max()))
        calibrates = due or finds_lag or self.always_calibrates
        request = replace(self.request(frame, not whole), calibrates=calibrates)
        with self._grain(rough=True):
            (predicted,) = sensor(model.gaussians, [request])
        image, level, gain, target = moving.heeded(self, predicted, self.target(frame))
        error = (image - target).mul_(self.usable)
        pitch = COARSENESS * float(self.aligner.unrest) if refine.poses else 1
        slope, weights = self._slope(loss.softened(error, pitch), self.counted)
        self.errors.append(error.abs().mean().item() * model.units.spread)  # Later, this would wait for a GPU.
        loss.pull(predicted, loss.softened(slope, pitch))

        clean = image - sensor.response.pattern.detach()[0]
        if calibrates:
            self._calibrate(request, predicted.detach() if finds_lag else None, clean, error, weights, pitch)
        if refine.levels and self.progress > schedule.SOFT_UNTIL:
            sensor.response.softness[frame] = self._softness(sensor.response.softness[frame], clean, error, weights)
        sensor.response.relevel(frame, level, gain)

    def _calibrate(
        self, request: Request, predicted: Tensor | None, clean: Tensor, error: Tensor, weights: Tensor, pitch: float
    ) -> None:
        """Gauss-Newton steps on the frame's pose. With what was `predicted` before levelling, on tau too."""
        sensor, drawn, refine = self.model.sensor, self.model.gaussians.drawn, self.settings.refine
        assert drawn
        if refine.poses or predicted is not None:
            near = like_probes(drawn.first_inverse_depths, clean) * sensor.motion.depth
            slopes = self._twist_slopes(loss.softened(clean, pitch), sensor.rays, near)
        if refine.poses:
            size = self.errors[-1] / self.model.units.spread
            self.aligner.observe(int(request.frame), information(slopes, weights), size)
        if predicted is not None:
            change = self.lag.slope(drawn, request, predicted)
            soft, pace = self.progress < schedule.SOFT_UNTIL, schedule.pace(self.progress)
            self.lag.observe(clean, change, error, weights, slopes, soft, pace)

    @contextmanager
    def _grain(self, rough: bool) -> Iterator[None]:
        """Key views lie on another grid in each step, lest the scene learn one. `rough` ones are fewer."""
        gaussians, usual = self.model.gaussians, self.model.gaussians.grain
        shift = self.steps * 0.7549 % 1, self.steps * 0.5698 % 1
        parallax = usual.parallax * schedule.parallax_factor(rough, self.steps / self.default_steps)
        gaussians.grain = replace(usual, shift=shift, parallax=parallax)
        try:
            yield
        finally:
            gaussians.grain = usual

    def predict(self, frame: int, may_carry: bool, rough: bool = False) -> Tensor:
        with self._grain(rough):
            return super().predict(frame, may_carry)

    @torch.no_grad()
    def finish(self) -> None:
        """A level that was solved against an earlier scene would flicker, so each is solved again.

        No more frames are read than the fit did, unless they show something that moves.
        """
        sensor, frames = self.model.sensor, self.fitted[:: -(-len(self.fitted) // self.steps)]
        search = moving.Search(self) if self.settings.finds_movers and self.steps >= moving.FEWEST_STEPS else None
        if self.settings.refine.levels or search:
            self._review(frames, len(frames) == len(self.fitted), search)
            levels.spread_out(sensor.response, sensor.motion.times.numpy(), frames)
        if search and search.blobs:
            self._review(np.setdiff1d(self.fitted, frames), True, search)
            if self.held_out.any() and search.has_tracks():  # For their own restored frames alone.
                self._review(np.flatnonzero(self.held_out), True, search)
            search.finish()

    def _review(self, frames: np.ndarray, may_carry: bool, search: moving.Search | None) -> None:
        shown = tqdm(frames.tolist(), "Levelling", leave=False, disable=None)
        predictions = ((frame, self._levelled(frame, may_carry)) for frame in shown)
        if search:
            search.look(predictions, may_carry)
        else:
            deque(predictions, 0)

    def _levelled(self, frame: int, may_carry: bool) -> Tensor:
        image, level, gain, _ = moving.heeded(self, self.predict(frame, may_carry, rough=True), self.target(frame))
        if not self.held_out[frame]:
            self.model.sensor.response.relevel(frame, level, gain)
        return image

    @torch.no_grad()
    def _descend(self) -> None:
        gaussians, rates = self.model.gaussians, schedule.scene_rates(self.progress, self.haste)
        self.adams["table"].step(gaussians.table, rates["table"], gaussians.footprints, loss.AREA_COST)
        self.adams["background"].step(gaussians.background, rates["background"])

    def state(self) -> dict[str, Any]:
        return super().state() | {"lag": self.lag.curvature}

    def load(self, state: dict[str, Any]) -> None:
        super().load(state)
        self.lag.curvature = state.get("lag", self.lag.curvature)

    def _merge(self) -> None:
        """Share what the visits have found among neighbouring frames."""
        if self.settings.refine.poses and self.progress > schedule.FIRST_MERGE:
            self.aligner.merge()
        visited = self.fitted
        if self.steps < len(visited):
            visited = np.sort(visited[schedule.shuffled(self.settings.seed, 0, len(visited))[: self.steps + 1]])
        response, times = self.model.sensor.response, self.model.sensor.motion.times.numpy()
        levels.spread_out(response, times, visited)
        softness.pin(response, times, visited)
