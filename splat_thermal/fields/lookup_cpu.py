"""The look-up of `lookup.py` as Numba kernels, sixteen pixels of a row at a time.

Each stage goes over a whole row before the next begins, so that no read has to wait for its address.
"""

from functools import reduce
from typing import Any

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor

from splat_thermal.raster.indexing import add_pair, gather, gather_squares, store_indices, zipped
from splat_thermal.raster.lanes import (
    WIDTH,
    Lanes,
    aligned,
    clamp,
    floor,
    inline,
    load,
    load_some,
    maximum,
    serial,
    spread,
    store,
    store_some,
    threaded,
    total,
    where,
)

type Array = np.ndarray
MOST_COPIES = 8  # Each thread of the backward pass adds into a copy of the key views of its own.
# The rows of the scratch memory. A sample's square of four pixels has two pairs of shares, which take two rows each.
RAY_X, RAY_Y, DEPTH, PAST_X, PAST_Y, SUM, UPPER, LOWER, LINES = 0, 1, 2, 3, 4, 5, 6, 8, 10


@inline
def _get(array: Array, row: int, column: int) -> Lanes:
    """Sixteen columns of one of the rows that `array [..., C]` has once it is flattened to two dimensions."""
    return load_some(array, row * array.shape[-1] + column, array.shape[-1] - column)


@inline
def _put(array: Array, row: int, column: int, lanes: Lanes) -> None:
    store_some(array, row * array.shape[-1] + column, array.shape[-1] - column, lanes)


@inline
def _matrix(m: Array) -> tuple:
    return m[0, 0], m[0, 1], m[0, 2], m[0, 3], m[1, 0], m[1, 1], m[1, 2], m[1, 3], m[2, 0], m[2, 1], m[2, 2], m[2, 3]


@inline
def _scratch(rays: Array, row: int, sums: Array) -> tuple[Array, Array, int]:
    """Lines that begin with a row's rays and `sums`, a line of indices, and their length in whole vectors."""
    span = -(-rays.shape[2] // WIDTH) * WIDTH
    lines = aligned(LINES * span)
    for at in range(0, span, WIDTH):
        store(lines, RAY_X * span + at, _get(rays, row, at))
        store(lines, RAY_Y * span + at, _get(rays, len(sums) + row, at))
        store(lines, SUM * span + at, _get(sums, row, at))
    return lines, aligned(span).view(np.int32), span


@inline
def _turned(m: tuple, lines: Array, span: int, at: int) -> tuple[Lanes, Lanes, Lanes]:
    x, y = load(lines, RAY_X * span + at), load(lines, RAY_Y * span + at)
    return m[0] * x + (m[1] * y + m[2]), m[4] * x + (m[5] * y + m[6]), m[8] * x + (m[9] * y + m[10])


@inline
def _stepped(m: tuple, lines: Array, span: int, at: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Where samples fall after their step of parallax, the scale of that projection, and the step."""
    x, y, z = _turned(m, lines, span, at)
    step = load(lines, DEPTH * span + at) * z
    scale = 1.0 / maximum(z + step * m[11], 0.01)
    return (x + step * m[3]) * scale, (y + step * m[7]) * scale, scale, step


@serial
def _locate(depths: Array, base: int, m: tuple, lines: Array, indices: Array) -> None:
    """Leaves the index of the pixel above and to the left of each sample, and the fractions past it."""
    (height, width), span = depths.shape[1:], len(indices)
    for at in range(0, span, WIDTH):
        x, y, z = _turned(m, lines, span, at)
        scale = 1.0 / maximum(z, 0.01)
        x, y = clamp(x * scale + 0.5, 0.0, width - 1), clamp(y * scale + 0.5, 0.0, height - 1)
        store_indices(indices, at, x, y, width)
    for at in range(0, span, WIDTH):
        store(lines, DEPTH * span + at, gather(depths, base, indices, at))
    for at in range(0, span, WIDTH):
        u, v, _, _ = _stepped(m, lines, span, at)
        x, y = clamp(u, 0.0, width - 1.001), clamp(v, 0.0, height - 1.001)
        store_indices(indices, at, x, y, width)
        store(lines, PAST_X * span + at, x - floor(x))
        store(lines, PAST_Y * span + at, y - floor(y))


@inline
def _bilinear(values: Array, base: int, lines: Array, indices: Array, at: int) -> tuple[Lanes, Lanes, Lanes]:
    """The value, and its slopes in x and y."""
    fx, fy = load(lines, PAST_X * len(indices) + at), load(lines, PAST_Y * len(indices) + at)
    a, b, c, d = gather_squares(values, base, indices, at, values.shape[2])
    upper, lower = a + fx * (b - a), c + fx * (d - c)
    return upper + fy * (lower - upper), (b - a) + fy * ((d - c) - (b - a)), lower - upper


@serial
def _forward_row(inputs: tuple, row: int, out: Array) -> None:
    values, depths, rays, motions, chosen, weights = inputs
    out[row] = 0
    lines, indices, span = _scratch(rays, row, out)
    for moment in range(chosen.shape[1]):
        base, weight = chosen[row, moment] * values[0].size, weights[row, moment]
        _locate(depths, base, _matrix(motions[row, moment]), lines, indices)
        for at in range(0, span, WIDTH):
            value = _bilinear(values, base, lines, indices, at)[0]
            store(lines, SUM * span + at, load(lines, SUM * span + at) + weight * value)
    for at in range(0, span, WIDTH):
        _put(out, row, at, load(lines, SUM * span + at))


@threaded
def _forward(inputs: tuple, out: Array) -> None:
    values, depths, rays, motions, chosen, weights = inputs
    for row in prange(len(out)):
        _forward_row((values, depths, rays, motions, chosen, weights), np.int64(row), out)


@inline
def _scatter(d_values: Array, base: int, width: int, weight: float, lines: Array, indices: Array) -> None:
    span = len(indices)
    for at in range(0, span, WIDTH):
        share, fx = load(lines, SUM * span + at) * weight, load(lines, PAST_X * span + at)
        lower = share * load(lines, PAST_Y * span + at)
        for line, part in ((UPPER, share - lower), (LOWER, lower)):
            first, second = zipped((part - part * fx, part * fx))
            store(lines, line * span + 2 * at, first)
            store(lines, line * span + 2 * at + WIDTH, second)
    # Neighbours' pairs overlap, and reading one that is half written would stall: so keep them apart.
    for lane in (0, 4, 8, 12, 2, 6, 10, 14, 1, 5, 9, 13, 3, 7, 11, 15):
        for vector in range(span // WIDTH):
            at = vector * WIDTH + lane
            place = base + indices[np.uint64(at)]
            add_pair(d_values, place, lines, UPPER * span + 2 * at)
            add_pair(d_values, place + width, lines, LOWER * span + 2 * at)


@serial
def _backward_row(inputs: tuple, pull: Array, row: int, d_values: Array, gradients: tuple) -> None:
    """Those of the `gradients` that are empty are not wanted."""
    values, depths, rays, motions, chosen, weights = inputs
    d_rays, d_motions, d_weights = gradients
    height, width = values.shape[1:]
    lines, indices, span = _scratch(rays, row, pull)
    for moment in range(chosen.shape[1]):
        m, base, weight = _matrix(motions[row, moment]), chosen[row, moment] * values[0].size, weights[row, moment]
        _locate(depths, base, m, lines, indices)
        _scatter(d_values, base, width, weight, lines, indices)
        if not d_motions.size:
            continue
        d_weight = spread(0.0)
        for at in range(0, span, WIDTH):
            (value, slope_x, slope_y), slope = _bilinear(values, base, lines, indices, at), load(lines, SUM * span + at)
            d_weight += slope * value
            store(lines, UPPER * span + at, slope * weight * slope_x)
            store(lines, LOWER * span + at, slope * weight * slope_y)
        xx = xy = x1 = xt = yx = yy = y1 = yt = zx = zy = z1 = zt = spread(0.0)
        for at in range(0, span, WIDTH):
            u, v, scale, step = _stepped(m, lines, span, at)
            rx, ry = load(lines, RAY_X * span + at), load(lines, RAY_Y * span + at)
            gx = where((u > 0.0) & (u < width - 1.001), load(lines, UPPER * span + at) * scale, 0.0)
            gy = where((v > 0.0) & (v < height - 1.001), load(lines, LOWER * span + at) * scale, 0.0)
            gz = 0.0 - gx * u - gy * v
            xt, yt, zt = xt + gx * step, yt + gy * step, zt + gz * step
            gz += load(lines, DEPTH * span + at) * (gx * m[3] + gy * m[7] + gz * m[11])
            xx, xy, x1 = xx + gx * rx, xy + gx * ry, x1 + gx
            yx, yy, y1 = yx + gy * rx, yy + gy * ry, y1 + gy
            zx, zy, z1 = zx + gz * rx, zy + gz * ry, z1 + gz
            if d_rays.size:
                _put(d_rays, row, at, _get(d_rays, row, at) + gx * m[0] + gy * m[4] + gz * m[8])
                _put(d_rays, len(pull) + row, at, _get(d_rays, len(pull) + row, at) + gx * m[1] + gy * m[5] + gz * m[9])
        d_weights[row, moment] = total(d_weight)
        for entry, lanes in enumerate((xx, xy, x1, xt, yx, yy, y1, yt, zx, zy, z1, zt)):
            d_motions[row, moment, entry // 4, entry % 4] = total(lanes)


@threaded
def _backward(inputs: tuple, pull: Array, d_values: Array, gradients: tuple) -> None:
    values, depths, rays, motions, chosen, weights = inputs
    d_rays, d_motions, d_weights = gradients
    copies = len(d_values)
    for copy in prange(copies):
        d_values[copy] = 0
        for row in range(np.int64(copy) * len(pull) // copies, np.int64(copy + 1) * len(pull) // copies):
            sources = values, depths, rays, motions, chosen, weights
            _backward_row(sources, pull, row, d_values[copy], (d_rays, d_motions, d_weights))


class LookUp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.inputs = tuple(tensor.detach().contiguous().numpy() for tensor in inputs)
        out = torch.empty(inputs[2].shape[1:])
        _forward(ctx.inputs, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        values, _, rays, motions, _, weights = ctx.inputs
        d_values = torch.empty(min(numba.get_num_threads(), MOST_COPIES), values.size)
        wanted = ctx.needs_input_grad[2], *[any(ctx.needs_input_grad[2:])] * 2
        arrays = zip((rays, motions, weights), wanted, strict=True)
        gradients = tuple(np.zeros_like(array if needed else array[:0]) for array, needed in arrays)
        _backward(ctx.inputs, pulls[0].contiguous().numpy(), d_values.numpy(), gradients)
        d_rays, d_motions, d_weights = (torch.from_numpy(array) if array.size else None for array in gradients)
        return reduce(Tensor.add_, d_values).view(values.shape), None, d_rays, d_motions, None, d_weights
