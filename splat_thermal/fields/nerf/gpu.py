"""Triton kernels for the twin's two costly parts: choosing each ray's samples, and reading the hash grid."""

from functools import partial
from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

from splat_thermal.fields.nerf import interface, twin
from splat_thermal.fields.nerf.interface import Volume

RAYS, PLACES = 16, 32  # To a program.
# A kernel can read only such constants.
WIDE, FEATURES, MET, MOST_SAMPLES = map(
    constexpr, (interface.WIDE, interface.FEATURES, interface.MET, interface.MOST_SAMPLES)
)
BIAS, DENSITY, SHELL, EDGE = map(constexpr, (interface.BIAS, interface.DENSITY, interface.SHELL, interface.EDGE))
FIRST_LOG_DENSITY, MOST_LOG_DENSITY, LEAST_LIGHT = map(
    constexpr, (interface.FIRST_LOG_DENSITY, interface.MOST_LOG_DENSITY, interface.LEAST_LIGHT)
)


@triton.jit
def _corner(scales: tensor, hashes: tensor, x: tensor, y: tensor, z: tensor, number: constexpr) -> tuple:
    """`[places, WIDE]`: each feature's index at one corner of its cell, and that corner's share along each axis."""
    lane = tl.arange(0, WIDE)[None, :]
    scale, own = tl.load(scales + lane // FEATURES), hashes + lane // FEATURES * 4
    x, y, z = x[:, None] * scale, y[:, None] * scale, z[:, None] * scale
    i, j, k = x.to(tl.int32), y.to(tl.int32), z.to(tl.int32)
    right, below, behind = number % 2, number // 2 % 2, number // 4
    hashed = i + (j + below) * tl.load(own).to(tl.int32) + (k + behind) * tl.load(own + 1).to(tl.int32)
    entry = (hashed & tl.load(own + 2).to(tl.int32)) + tl.load(own + 3).to(tl.int32) + right
    index = entry * FEATURES + lane % FEATURES
    return index, tl.abs(x - i + (right - 1)), tl.abs(y - j + (below - 1)), tl.abs(z - k + (behind - 1))


@triton.jit
def _features(table: tensor, scales: tensor, hashes: tensor, x: tensor, y: tensor, z: tensor) -> tensor:
    features = tl.zeros([x.shape[0], WIDE], tl.float32)
    for number in tl.static_range(8):
        index, a, b, c = _corner(scales, hashes, x, y, z, number)
        features += tl.load(table + index) * (a * b * c)
    return features


@triton.jit
def _place(contracted: tensor, size: tensor) -> tensor:
    place = (contracted / (2 + 2 * SHELL) + 0.5) * size
    return tl.minimum(tl.where(place > EDGE, place, EDGE), size - EDGE)


@triton.jit
def _along(own: tensor, distance: tensor, nx: tensor, ny: tensor, nz: tensor) -> tuple:
    x = tl.load(own) + distance * tl.load(own + 3)
    y = tl.load(own + 1) + distance * tl.load(own + 4)
    z = tl.load(own + 2) + distance * tl.load(own + 5)
    inward = 1 / tl.maximum(tl.maximum(tl.abs(x), tl.abs(y)), tl.maximum(tl.abs(z), 1.0))
    shrink = inward * (1 + SHELL - SHELL * inward)
    return _place(x * shrink, nx), _place(y * shrink, ny), _place(z * shrink, nz)


@triton.jit(do_not_specialize=["count", "length", "nx", "ny", "nz"])
def _choose(
    table: tensor,
    mlp: tensor,
    cells: tensor,
    scales: tensor,
    hashes: tensor,
    steps: tensor,
    rays: tensor,
    jitters: tensor,
    chosen: tensor,
    counts: tensor,
    count: tensor,
    length: tensor,
    nz: tensor,
    ny: tensor,
    nx: tensor,
    block: constexpr,
) -> None:
    ray, lane = tl.program_id(0) * block + tl.arange(0, block), tl.arange(0, WIDE)[None, :]
    real = ray < count
    own, jitter = rays + 6 * tl.where(real, ray, 0), tl.load(jitters + ray, real, 0.0)
    weights = tl.load(mlp + tl.arange(0, WIDE)[:, None] * WIDE + lane)
    step, taken, thickness = tl.zeros([block], tl.int32), tl.zeros([block], tl.int32), tl.zeros([block], tl.float32)
    alive = real
    while tl.max(alive.to(tl.int32)) > 0:
        skips = alive
        while tl.max(skips.to(tl.int32)) > 0:
            i, j, k = _along(own, tl.load(steps + step) + jitter * tl.load(steps + length + step), nx, ny, nz)
            cell = tl.load(cells + (k.to(tl.int32) * ny + j.to(tl.int32)) * nx + i.to(tl.int32))
            skips = skips & (cell.to(tl.int32) % MET == 0) & (step < length - 1)
            step += skips.to(tl.int32)
        x, y, z = _along(own, tl.load(steps + step) + jitter * tl.load(steps + length + step), nx, ny, nz)
        hidden = tl.dot(_features(table, scales, hashes, x, y, z), weights, input_precision="ieee")
        hidden = tl.maximum(hidden + tl.load(mlp + BIAS * WIDE + lane), 0.0)
        log_density = tl.sum(hidden * tl.load(mlp + DENSITY * WIDE + lane), 1) + FIRST_LOG_DENSITY
        thickness += tl.exp(tl.minimum(log_density, MOST_LOG_DENSITY)) * tl.load(steps + 2 * length + step)
        tl.store(chosen + ray * MOST_SAMPLES + taken, step, alive)
        taken += alive.to(tl.int32)
        alive = alive & (tl.exp(-thickness) > LEAST_LIGHT) & (step < length - 1) & (taken < MOST_SAMPLES)
        step += alive.to(tl.int32)
    tl.store(counts + ray, taken, real)


@triton.jit
def _own_places(places: tensor, count: tensor, block: constexpr) -> tuple:
    n = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    real, own = n < count, places + 3 * n
    return n, real, tl.load(own, real, 0.0), tl.load(own + 1, real, 0.0), tl.load(own + 2, real, 0.0)


@triton.jit(do_not_specialize=["count"])
def _encode(
    table: tensor, scales: tensor, hashes: tensor, places: tensor, out: tensor, count: tensor, block: constexpr
) -> None:
    n, real, x, y, z = _own_places(places, count, block)
    tl.store(out + n[:, None] * WIDE + tl.arange(0, WIDE), _features(table, scales, hashes, x, y, z), real[:, None])


@triton.jit(do_not_specialize=["count"])
def _decode(
    table: tensor,
    scales: tensor,
    hashes: tensor,
    places: tensor,
    pulls: tensor,
    d_table: tensor,
    d_places: tensor,
    count: tensor,
    block: constexpr,
) -> None:
    n, real, x, y, z = _own_places(places, count, block)
    pull = tl.load(pulls + n[:, None] * WIDE + tl.arange(0, WIDE), real[:, None], 0.0)
    scale = tl.load(scales + tl.arange(0, WIDE)[None, :] // FEATURES)
    dx, dy, dz = tl.zeros_like(pull), tl.zeros_like(pull), tl.zeros_like(pull)
    for number in tl.static_range(8):
        index, a, b, c = _corner(scales, hashes, x, y, z, number)
        tl.atomic_add(d_table + index, pull * (a * b * c), pull != 0, sem="relaxed")
        value = tl.load(table + index)
        dx += value * (number % 2 * 2 - 1) * b * c
        dy += value * (number // 2 % 2 * 2 - 1) * a * c
        dz += value * (number // 4 * 2 - 1) * a * b
    tl.store(d_places + 3 * n, tl.sum(dx * pull * scale, 1), real)
    tl.store(d_places + 3 * n + 1, tl.sum(dy * pull * scale, 1), real)
    tl.store(d_places + 3 * n + 2, tl.sum(dz * pull * scale, 1), real)


def _launch(kernel: Any, count: int, block: int, tensors: list[Tensor], *sizes: int) -> None:
    with torch.cuda.device_of(tensors[0]):
        kernel[(-(-count // block),)](
            *(each.detach().contiguous() for each in tensors), count, *sizes, block, enable_fp_fusion=True
        )


class _Encode(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, table: Tensor, volume: Volume, places: Tensor) -> Tensor:
        ctx.inputs, out = [table, volume.scales, volume.hashes, places], places.new_empty(len(places), interface.WIDE)
        _launch(_encode, len(places), PLACES, [*ctx.inputs, out])
        return out

    @staticmethod
    def backward(ctx: Any, *pulls: Tensor) -> tuple[Tensor, None, Tensor]:
        table, *_, places = ctx.inputs
        d_table, d_places = torch.zeros_like(table), places.new_empty(places.shape)
        _launch(_decode, len(places), PLACES, [*ctx.inputs, pulls[0], d_table, d_places])
        return d_table, None, d_places


def choose(table: Tensor, mlp: Tensor, volume: Volume, rays: Tensor, jitters: Tensor) -> tuple[Tensor, Tensor]:
    chosen = rays.new_zeros(len(rays), interface.MOST_SAMPLES, dtype=torch.int32)
    counts, grid = chosen.new_empty(len(rays)), [volume.cells, volume.scales, volume.hashes, volume.steps]
    tensors = [table, mlp, *grid, rays, jitters, chosen, counts]
    _launch(_choose, len(rays), RAYS, tensors, volume.steps.shape[1], *volume.cells.shape)
    most = int(counts.max())
    return chosen[:, :most].long(), torch.arange(most, device=rays.device) < counts[:, None]


march = partial(twin.march, choose=choose, encode=_Encode.apply)
log_densities = partial(twin.log_densities, encode=_Encode.apply)
