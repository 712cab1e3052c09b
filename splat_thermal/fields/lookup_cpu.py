"""The look-up of `lookup.py` as Numba kernels, sixteen pixels of a row at a time."""

from typing import Any, TypeAlias

import numba
import numpy as np
import torch
from numba import prange
from torch import Tensor

from splat_thermal.raster.lanes import (
    WIDTH,
    Lanes,
    clamp,
    floor,
    gather_pairs,
    inline,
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

Array: TypeAlias = np.ndarray
MOST_COPIES = 8  # Each thread of the backward pass adds into a copy of the key views of its own.


@inline
def _get(array: Array, row: int, column: int) -> Lanes:
    """Sixteen columns of one of the rows that `array [..., C]` has once it is flattened to two dimensions."""
    return load_some(array, row * array.shape[-1] + column, array.shape[-1] - column)


@inline
def _add(array: Array, row: int, column: int, lanes: Lanes) -> None:
    store_some(array, row * array.shape[-1] + column, array.shape[-1] - column, _get(array, row, column) + lanes)


@inline
def _matrix(m: Array) -> tuple:
    return m[0, 0], m[0, 1], m[0, 2], m[0, 3], m[1, 0], m[1, 1], m[1, 2], m[1, 3], m[2, 0], m[2, 1], m[2, 2], m[2, 3]


@inline
def _locate(depths: Array, base: int, m: tuple, rx: Lanes, ry: Lanes) -> tuple:
    """Where samples fall: the offset of the pixel above and to the left, the fractions past it, and the geometry."""
    height, width = depths.shape[1:]
    qx, qy, qz = m[0] * rx + m[1] * ry + m[2], m[4] * rx + m[5] * ry + m[6], m[8] * rx + m[9] * ry + m[10]
    scale = 1.0 / maximum(qz, 0.01)
    # Elements are read in pairs. The clamp keeps the second inside the array, but for the last pixel's: see `LookUp`.
    x, y = clamp(qx * scale, 0.0, width - 1.001), clamp(qy * scale, 0.0, height - 1.001)
    inverse_depth, _ = gather_pairs(depths, base, floor(y + 0.5) * width + floor(x + 0.5))
    step = inverse_depth * qz
    scale = 1.0 / maximum(qz + step * m[11], 0.01)
    u, v = (qx + step * m[3]) * scale, (qy + step * m[7]) * scale
    x, y = clamp(u, 0.0, width - 1.001), clamp(v, 0.0, height - 1.001)
    left, top = floor(x), floor(y)
    return top * width + left, x - left, y - top, (u, v, scale, step, inverse_depth)


@inline
def _bilinear(values: Array, base: int, offsets: Lanes, fx: Lanes, fy: Lanes) -> tuple[Lanes, Lanes, Lanes]:
    """The value, and its slopes in x and y."""
    a, b = gather_pairs(values, base, offsets)
    c, d = gather_pairs(values, base + values.shape[2], offsets)
    upper, lower = a + fx * (b - a), c + fx * (d - c)
    return upper + fy * (lower - upper), (b - a) + fy * ((d - c) - (b - a)), lower - upper


@serial
def _forward_row(
    values: Array, depths: Array, rays: Array, motions: Array, chosen: Array, weights: Array, row: int, out: Array
) -> None:
    for moment in range(chosen.shape[1]):
        m, base, weight = _matrix(motions[row, moment]), chosen[row, moment] * values[0].size, weights[row, moment]
        for column in range(0, out.shape[1], WIDTH):
            rx, ry = _get(rays, row, column), _get(rays, len(out) + row, column)
            offsets, fx, fy, _ = _locate(depths, base, m, rx, ry)
            _add(out, row, column, weight * _bilinear(values, base, offsets, fx, fy)[0])


@threaded
def _forward(
    values: Array, depths: Array, rays: Array, motions: Array, chosen: Array, weights: Array, out: Array
) -> None:
    for row in prange(len(out)):
        _forward_row(values, depths, rays, motions, chosen, weights, np.int64(row), out)


@serial
def _backward_row(inputs: tuple, pull: Array, row: int, d_values: Array, geometric: bool, gradients: tuple) -> None:
    values, depths, rays, motions, chosen, weights = inputs
    d_rays, d_motions, d_weights = gradients
    height, width = values.shape[1:]
    block = np.empty((5, WIDTH), np.float32)
    for moment in range(chosen.shape[1]):
        m, base, weight = _matrix(motions[row, moment]), chosen[row, moment] * values[0].size, weights[row, moment]
        xx = xy = x1 = xt = yx = yy = y1 = yt = zx = zy = z1 = zt = d_weight = spread(0.0)
        for column in range(0, pull.shape[1], WIDTH):
            rx, ry = _get(rays, row, column), _get(rays, len(pull) + row, column)
            offsets, fx, fy, (u, v, scale, step, inverse_depth) = _locate(depths, base, m, rx, ry)
            slope = _get(pull, row, column)
            share = slope * weight
            lower = share * fy
            upper = share - lower
            store(block, 0, offsets)
            store(block, WIDTH, upper - upper * fx)
            store(block, 2 * WIDTH, upper * fx)
            store(block, 3 * WIDTH, lower - lower * fx)
            store(block, 4 * WIDTH, lower * fx)
            for lane in range(WIDTH):
                at = base + np.int32(block[0, lane])
                d_values[np.uint64(at)] += block[1, lane]
                d_values[np.uint64(at + 1)] += block[2, lane]
                d_values[np.uint64(at + width)] += block[3, lane]
                d_values[np.uint64(at + width + 1)] += block[4, lane]
            if geometric:
                value, slope_x, slope_y = _bilinear(values, base, offsets, fx, fy)
                d_weight += slope * value
                gx = where((u > 0.0) & (u < width - 1.001), share * slope_x * scale, 0.0)
                gy = where((v > 0.0) & (v < height - 1.001), share * slope_y * scale, 0.0)
                gz = 0.0 - gx * u - gy * v
                xt, yt, zt = xt + gx * step, yt + gy * step, zt + gz * step
                gz += inverse_depth * (gx * m[3] + gy * m[7] + gz * m[11])
                xx, xy, x1 = xx + gx * rx, xy + gx * ry, x1 + gx
                yx, yy, y1 = yx + gy * rx, yy + gy * ry, y1 + gy
                zx, zy, z1 = zx + gz * rx, zy + gz * ry, z1 + gz
                _add(d_rays, row, column, gx * m[0] + gy * m[4] + gz * m[8])
                _add(d_rays, len(pull) + row, column, gx * m[1] + gy * m[5] + gz * m[9])
        d_weights[row, moment] = total(d_weight)
        for entry, lanes in enumerate((xx, xy, x1, xt, yx, yy, y1, yt, zx, zy, z1, zt)):
            d_motions[row, moment, entry // 4, entry % 4] = total(lanes)


@threaded
def _backward(inputs: tuple, pull: Array, d_values: Array, geometric: bool, gradients: tuple) -> None:
    values, depths, rays, motions, chosen, weights = inputs
    d_rays, d_motions, d_weights = gradients
    copies = len(d_values)
    for copy in prange(copies):
        d_values[copy] = 0
        for row in range(np.int64(copy) * len(pull) // copies, np.int64(copy + 1) * len(pull) // copies):
            sources = values, depths, rays, motions, chosen, weights
            _backward_row(sources, pull, row, d_values[copy], geometric, (d_rays, d_motions, d_weights))


class LookUp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        values, depths, rays, *rest = (tensor.detach() for tensor in inputs)
        padded = torch.empty(depths.numel() + 1)[:-1].view(depths.shape).copy_(depths)  # Room for a last pair.
        ctx.inputs = tuple(tensor.contiguous().numpy() for tensor in (values, padded, rays, *rest))
        out = torch.zeros(rays.shape[1:])
        _forward(*ctx.inputs, out.numpy())
        return out

    @staticmethod
    def backward(ctx: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        values, _, rays, motions, _, weights = ctx.inputs
        d_values = torch.empty(min(numba.get_num_threads(), MOST_COPIES), values.size)
        gradients = tuple(np.zeros_like(array) for array in (rays, motions, weights))
        _backward(ctx.inputs, pulls[0].contiguous().numpy(), d_values.numpy(), any(ctx.needs_input_grad[2:]), gradients)
        d_rays, d_motions, d_weights = map(torch.from_numpy, gradients)
        return d_values.sum(0).view(values.shape), None, d_rays, d_motions, None, d_weights
