"""Frames held ready, from which a NeRF's step draws scattered pixels."""

import numpy as np
import torch
from torch import Tensor

from splat_thermal.capture.frames import Frames
from splat_thermal.fitting.fit import frames_held
from splat_thermal.sensor.response import Units

COLUMNS = 8  # Pixels that share a row, and so its poses.
CHOICE = 4  # They are chosen from this many times as many, by how sharply the frame changes there,
EVENNESS = 0.3  # plus this share of the mean change.


class Pool:
    """If it cannot hold all frames, each step replaces one. Which it holds follows from the step, for resuming."""

    def __init__(self, frames: Frames, fitted: np.ndarray, units: Units, like: Tensor, seed: int) -> None:
        """`like [H, W]` is on the fit's device."""
        self.frames, self.units, self.order = frames, units, np.random.default_rng(seed).permutation(fitted)
        size = min(frames_held(like), len(fitted))
        self.images, self.held = like.new_empty(size, *like.shape), np.full(size, -1)

    def draw(self, step: int, count: int, random: np.random.Generator) -> tuple[Tensor, tuple[Tensor, Tensor], Tensor]:
        """About `count` pixels: their frames `[R, 1]`, their rows `[R, 1]` and columns `[R, C]`, and their readings."""
        images, (size, height, width) = self.images, self.images.shape
        wanted = self.order[(step + (np.arange(size) - step) % size) % len(self.order)]
        for stale in np.flatnonzero(wanted != self.held):
            images[stale] = self.units.from_counts(torch.from_numpy(self.frames[wanted[stale]].astype(np.float32)))
        self.held = wanted
        # In order, since rays that lie near one another meet the same parts of the table.
        slots, rows = np.divmod(np.sort(random.integers(size * height, size=(max(count // COLUMNS, 1), 1)), 0), height)
        frames, shape = torch.from_numpy(wanted[slots]), (len(rows), COLUMNS * CHOICE)
        drawn = slots, rows, random.integers(width, size=shape), random.standard_exponential(shape, np.float32)
        slot, row, column, luck = (torch.from_numpy(array).to(images.device) for array in drawn)
        # A pixel's own reading has no say, or its noise would.
        up, down = (images[slot, (row + side).clamp(0, height - 1), column] for side in (-1, 1))
        left, right = (images[slot, row, (column + side).clamp(0, width - 1)] for side in (-1, 1))
        change = torch.hypot(up - down, left - right)
        column = column.gather(1, ((change + EVENNESS * change.mean()) / luck).topk(COLUMNS)[1]).sort()[0]
        return frames, (row, column), images[slot, row, column]
