"""Adam on tables `[rows, N]`, which leaves alone each column that has no gradient.

A frame shows only some of the Gaussians, and says nothing of the others: plain Adam would let those coast on.
"""

import numpy as np
import torch
from numba import get_num_threads, prange
from torch import Tensor

from splat_thermal.raster.interface import LOG_SCALE, MEAN, VALUE
from splat_thermal.raster.lanes import (
    LOG2_E,
    WIDTH,
    Lanes,
    aligned,
    any_of,
    exp2,
    inline,
    load,
    load_some,
    maximum,
    minimum,
    serial,
    spread,
    sqrt,
    store,
    store_some,
    threaded,
    where,
)
from splat_thermal.raster.replay import Replay

EPSILON = 1e-15
MEANS, FIRST_SCALE = MEAN.stop, LOG_SCALE.start  # Numba cannot take a slice for a constant.
RUN = 64 * WIDTH  # Columns that a thread takes at a time.


class Adam:
    def __init__(self, table: Tensor, betas: tuple[float, float] = (0.9, 0.999)) -> None:
        self.betas, self._twin = betas, Replay(step_twin, kept=3)
        rows, count = len(table), table[0].numel()
        # The two moments, then for each column one less each beta to the power of its number of steps.
        self.state = table.new_zeros(2 * rows + 2, count)

    @property
    def mean_square(self) -> Tensor:
        """`[rows, N]`: of each column's recent gradients."""
        return self.state[len(self.state) // 2 - 1 : -2] / self.state[-1].clamp(min=1e-6)

    def step(self, table: Tensor, rates: list[float], footprints: Tensor | None = None, area_cost: float = 0.0) -> None:
        """Each row has its rate. With `footprints [N]` the table is of Gaussians, and three more things hold.

        The means' rates are in pixels. A value far outside the scene's usual range, such as a lamp's, moves in
        proportion to its size. And each square pixel of variance costs `area_cost`.
        """
        if table.grad is None:
            return
        values, gradient = table.detach().view(len(table), -1), table.grad.reshape(len(table), -1)
        tensors = (
            values,
            self.state,
            values[0, :0] if footprints is None else footprints,
            gradient.contiguous(),
            torch.tensor(rates, dtype=values.dtype),
        )
        if table.is_cuda:
            self._twin(*tensors, area_cost, *self.betas)
        else:
            step_cpu(tuple(tensor.numpy() for tensor in tensors), area_cost, *self.betas, get_num_threads())
        table.grad = None


def step_twin(
    table: Tensor,
    state: Tensor,
    footprints: Tensor,
    gradient: Tensor,
    rates: Tensor,
    area_cost: float,
    beta1: float,
    beta2: float,
) -> None:
    first, second, warmth = state.split([len(table), len(table), 2])
    size = gradient.square().sum(0)
    live = ((size > 0) & (size < torch.inf)).to(table)
    gradient = gradient.clone()
    if len(footprints):
        gradient[LOG_SCALE] += area_cost * (2 * table[LOG_SCALE]).exp() / footprints.square()
    gradient = gradient.nan_to_num(0, 0, 0) * live
    for moment, warm, target, beta in (
        (first, warmth[0], gradient, beta1),
        (second, warmth[1], gradient.square(), beta2),
    ):
        moment.lerp_(target, live * (1 - beta))
        warm.lerp_(live, live * (1 - beta))
    warm1, warm2 = warmth.clamp(min=1e-6)
    change = first * (live / warm1) / ((second / warm2).sqrt() + EPSILON) * rates[:, None]
    if len(footprints):
        change[MEAN] *= footprints
        change[VALUE] *= table[VALUE].abs().clamp(min=1)
    table -= change


@inline
def _warm(state: np.ndarray, at: int, rest: int, mix: Lanes) -> Lanes:
    """Counts a step, and gives the factor that undoes the moment's bias."""
    warmth = load_some(state, at, rest)
    warmth = warmth + mix * (1.0 - warmth)
    store_some(state, at, rest, warmth)
    return 1.0 / warmth


@serial
def _step_run(tensors: tuple, start: int, area_cost: float, beta1: float, beta2: float) -> None:
    """Row by row, since to cross all rows at each column would outrun the processor's prefetching."""
    table, state, footprints, gradient, rates = tensors
    (rows, count), gaussians = table.shape, len(footprints) > 0
    places, notes, found = np.empty(RUN // WIDTH, np.int64), aligned(3 * RUN), 0
    for at in range(start, min(start + RUN, count), WIDTH):  # Of Gaussians, one row tells which are out of view.
        slope = load_some(gradient, VALUE * count + at, count - at) if gaussians else spread(1.0)
        places[found] = at
        found += any_of(slope * slope > 0.0)
    notes[:RUN] = 0
    for row in range(rows):
        for n, at in enumerate(places[:found]):
            slope = load_some(gradient, row * count + at, count - at)
            store(notes, n * WIDTH, load(notes, n * WIDTH) + slope * slope)
    for n, at in enumerate(places[:found]):
        size = load(notes, n * WIDTH)
        live = where((size > 0.0) & (size < np.inf), 1.0, 0.0)
        store(notes, n * WIDTH, live)
        store(notes, RUN + n * WIDTH, _warm(state, 2 * rows * count + at, count - at, live * (1 - beta1)))
        store(notes, 2 * RUN + n * WIDTH, _warm(state, (2 * rows + 1) * count + at, count - at, live * (1 - beta2)))
    for row in range(rows):
        for n, at in enumerate(places[:found]):
            here, rest, live = row * count + at, count - at, load(notes, n * WIDTH)
            if not any_of(live > 0.0):
                continue
            value, slope = load_some(table, here, rest), load_some(gradient, here, rest)
            if gaussians and FIRST_SCALE <= row < FIRST_SCALE + 3:
                footprint = load_some(footprints, at, rest)
                slope = slope + area_cost * exp2(minimum(value * (2 * LOG2_E), 100.0)) / (footprint * footprint)
            slope = where(live > 0.0, slope, 0.0)
            first, second = load_some(state, here, rest), load_some(state, rows * count + here, rest)
            first = first + live * (1 - beta1) * (slope - first)
            second = second + live * (1 - beta2) * (slope * slope - second)
            store_some(state, here, rest, first)
            store_some(state, rows * count + here, rest, second)
            warm1, warm2 = load(notes, RUN + n * WIDTH), load(notes, 2 * RUN + n * WIDTH)
            change = where(live > 0.0, first * warm1 / (sqrt(second * warm2) + EPSILON) * rates[row], 0.0)
            if gaussians and row < MEANS:
                change = change * load_some(footprints, at, rest)
            elif gaussians and row == VALUE:
                change = change * maximum(maximum(value, 0.0 - value), 1.0)
            store_some(table, here, rest, value - change)


@threaded
def step_cpu(tensors: tuple, area_cost: float, beta1: float, beta2: float, workers: int) -> None:
    """Runs are dealt out in turn, since those in view lie together."""
    table, state, footprints, gradient, rates = tensors
    for worker in prange(workers):
        for start in range(np.int64(worker) * RUN, table.shape[1], workers * RUN):
            _step_run((table, state, footprints, gradient, rates), start, area_cost, beta1, beta2)
