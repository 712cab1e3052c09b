"""The look-up of `lookup.py` as Triton kernels. A program takes a run of one row's pixels through all their moments."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language import constexpr, tensor

RUN = 128
# These change from step to step, and must not compile a kernel anew.
kernel = triton.jit(
    do_not_specialize=["height", "width", "columns", "moments", "steers"], do_not_specialize_on_alignment=["depths"]
)


@triton.jit
def _within(x: tensor, most: tensor) -> tensor:
    """A NaN becomes 0."""
    return tl.minimum(tl.where(x > 0, x, 0.0), most)


@triton.jit
def _turned(m: tensor, x: tensor, y: tensor) -> tensor:
    return tl.load(m) * x + (tl.load(m + 1) * y + tl.load(m + 2))


@triton.jit
def _landing(depths: tensor, m: tensor, x: tensor, y: tensor, height: tensor, width: tensor) -> tuple:
    """Where rays fall after their step of parallax, the scale of that projection, the inverse depth and the step."""
    u, v, z = _turned(m, x, y), _turned(m + 4, x, y), _turned(m + 8, x, y)
    scale = 1 / tl.maximum(z, 0.01)
    column, row = _within(u * scale + 0.5, width - 1.0), _within(v * scale + 0.5, height - 1.0)
    depth = tl.load(depths + row.to(tl.int32) * width + column.to(tl.int32))
    step = depth * z
    scale = 1 / tl.maximum(z + step * tl.load(m + 11), 0.01)
    return (u + step * tl.load(m + 3)) * scale, (v + step * tl.load(m + 7)) * scale, scale, depth, step


@triton.jit
def _square(u: tensor, v: tensor, height: tensor, width: tensor) -> tuple:
    """The index of the pixel above and to the left, and the fractions past it."""
    u, v = _within(u, width - 1.001), _within(v, height - 1.001)
    column, row = u.to(tl.int32), v.to(tl.int32)
    return row * width + column, u - column, v - row


@triton.jit
def _bilinear(corner: tensor, width: tensor, fx: tensor, fy: tensor) -> tuple:
    """The value, and its slopes in x and y."""
    a, b, c, d = tl.load(corner), tl.load(corner + 1), tl.load(corner + width), tl.load(corner + width + 1)
    upper, lower = a + fx * (b - a), c + fx * (d - c)
    return upper + fy * (lower - upper), (b - a) + fy * ((d - c) - (b - a)), lower - upper


@triton.jit
def _pixels(rays: tensor, columns: tensor, run: constexpr) -> tuple:
    """This program's pixels, which of them exist, and their rays."""
    column = tl.program_id(1) * run + tl.arange(0, run)
    at, real = tl.program_id(0) * columns + column, column < columns
    return at, real, tl.load(rays + at, real, 0.0), tl.load(rays + tl.num_programs(0) * columns + at, real, 0.0)


@kernel
def _forward(
    values: tensor,
    depths: tensor,
    rays: tensor,
    motions: tensor,
    chosen: tensor,
    weights: tensor,
    out: tensor,
    height: tensor,
    width: tensor,
    columns: tensor,
    moments: tensor,
    run: constexpr,
) -> None:
    at, real, x, y = _pixels(rays, columns, run)
    total = tl.zeros([run], tl.float32)
    for moment in range(moments):
        sample = tl.program_id(0) * moments + moment
        base = tl.load(chosen + sample) * height * width
        u, v, _scale, _depth, _step = _landing(depths + base, motions + 12 * sample, x, y, height, width)
        corner, fx, fy = _square(u, v, height, width)
        seen, _across, _down = _bilinear(values + base + corner, width, fx, fy)
        total += tl.load(weights + sample) * seen
    tl.store(out + at, total, real)


@triton.jit
def _add_motion(row: tensor, turned: tensor, stepped: tensor, x: tensor, y: tensor) -> None:
    tl.atomic_add(row, tl.sum(turned * x), sem="relaxed")
    tl.atomic_add(row + 1, tl.sum(turned * y), sem="relaxed")
    tl.atomic_add(row + 2, tl.sum(turned), sem="relaxed")
    tl.atomic_add(row + 3, tl.sum(stepped), sem="relaxed")


@kernel
def _backward(
    values: tensor,
    depths: tensor,
    rays: tensor,
    motions: tensor,
    chosen: tensor,
    weights: tensor,
    pulls: tensor,
    d_values: tensor,
    d_rays: tensor,
    d_motions: tensor,
    d_weights: tensor,
    height: tensor,
    width: tensor,
    columns: tensor,
    moments: tensor,
    run: constexpr,
    steers: tensor,
) -> None:
    """Only if it `steers` does it find the last three gradients."""
    at, real, x, y = _pixels(rays, columns, run)
    pull, d_x, d_y = tl.load(pulls + at, real, 0.0), tl.zeros([run], tl.float32), tl.zeros([run], tl.float32)
    for moment in range(moments):
        sample = tl.program_id(0) * moments + moment
        base, m = tl.load(chosen + sample) * height * width, motions + 12 * sample
        u, v, scale, depth, step = _landing(depths + base, m, x, y, height, width)
        corner, fx, fy = _square(u, v, height, width)
        share, into = pull * tl.load(weights + sample), d_values + base + corner
        tl.atomic_add(into, share * (1 - fx) * (1 - fy), real, sem="relaxed")
        tl.atomic_add(into + 1, share * fx * (1 - fy), real, sem="relaxed")
        tl.atomic_add(into + width, share * (1 - fx) * fy, real, sem="relaxed")
        tl.atomic_add(into + width + 1, share * fx * fy, real, sem="relaxed")
        if steers != 0:
            seen, across, down = _bilinear(values + base + corner, width, fx, fy)
            gx = tl.where((u > 0) & (u < width - 1.001), share * across * scale, 0.0)
            gy = tl.where((v > 0) & (v < height - 1.001), share * down * scale, 0.0)
            gz = -gx * u - gy * v
            turned = gz + depth * (gx * tl.load(m + 3) + gy * tl.load(m + 7) + gz * tl.load(m + 11))
            _add_motion(d_motions + 12 * sample, gx, gx * step, x, y)
            _add_motion(d_motions + 12 * sample + 4, gy, gy * step, x, y)
            _add_motion(d_motions + 12 * sample + 8, turned, gz * step, x, y)
            tl.atomic_add(d_weights + sample, tl.sum(pull * seen), sem="relaxed")
            d_x += gx * tl.load(m) + gy * tl.load(m + 4) + turned * tl.load(m + 8)
            d_y += gx * tl.load(m + 1) + gy * tl.load(m + 5) + turned * tl.load(m + 9)
    if steers != 0:
        tl.store(d_rays + at, d_x, real)
        tl.store(d_rays + tl.num_programs(0) * columns + at, d_y, real)


def _launch(compiled: Any, inputs: list[Tensor], *more: Tensor, **options: int) -> None:
    (_, height, width), (_, rows, columns), moments = inputs[0].shape, inputs[2].shape, inputs[4].shape[1]
    with torch.cuda.device_of(inputs[0]):
        compiled[rows, -(-columns // RUN)](
            *inputs, *more, height, width, columns, moments, RUN, enable_fp_fusion=True, **options
        )


class LookUp(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.inputs, out = [each.detach().contiguous() for each in inputs], inputs[0].new_empty(inputs[2].shape[1:])
        _launch(_forward, ctx.inputs, out)
        return out

    @staticmethod
    def backward(ctx: Any, *pulls: Tensor) -> tuple[Tensor | None, ...]:
        values, _, rays, motions, _, weights = ctx.inputs
        d_values, steers = torch.zeros_like(values), any(ctx.needs_input_grad[2:])
        others = [torch.zeros_like(each) if steers else each for each in (rays, motions, weights)]
        _launch(_backward, ctx.inputs, pulls[0].contiguous(), d_values, *others, steers=int(steers))
        d_rays, d_motions, d_weights = others if steers else [None] * 3
        return d_values, None, d_rays, d_motions, None, d_weights
