"""The NeRF on the CPU. A sample's 32 features are two vectors, so each ray is marched alone, and ends when it likes.

The forward pass keeps only each sample's step, thickness and value. The backward pass looks up again those samples
whose gradients matter. Rays are taken in chunks of a fixed size, so results do not depend on the number of threads.
"""

import numba
import numpy as np
from numba import prange

from splat_thermal.fields.nerf.interface import (
    BIAS,
    DENSITY,
    EDGE,
    FIRST_LOG_DENSITY,
    LEAST_LIGHT,
    MET,
    MOST_LOG_DENSITY,
    MOST_SAMPLES,
    SHELL,
    VALUE,
    WIDE,
)
from splat_thermal.raster.lanes import (
    WIDTH,
    Lanes,
    clamp,
    floor,
    inline,
    load,
    maximum,
    spread,
    store,
    threaded,
    total,
    where,
)
from splat_thermal.raster.quads import add_to_corners, load_corners

CHUNK = 128  # Rays.
GROUPS = WIDE // WIDTH  # Of four levels each.
RECORD = WIDE + 4  # What a sample leaves for the table: its features' gradients, and its place.
Array = np.ndarray
f32 = np.float32
# Without reference counts, which cost more than the arithmetic wherever a function is given an array.
bare = numba.njit(error_model="numpy", _nrt=False)
fused = numba.njit(error_model="numpy", _nrt=False, forceinline=True)


@inline
def _mix(a: Lanes, b: Lanes, share: Lanes) -> Lanes:
    return a + share * (b - a)


@fused
def _cell(scales: Array, group: int, x: float, y: float, z: float) -> tuple:
    """At four levels, the cell that holds a place, and how far through it that lies."""
    scale = load(scales, group * WIDTH)
    u, v, w = scale * x, scale * y, scale * z
    i, j, k = floor(u), floor(v), floor(w)
    return i, j, k, u - i, v - j, w - k


@fused
def _look_up(grid: tuple, group: int, x: float, y: float, z: float) -> tuple:
    """Four levels' features, and their slopes along each axis of their cells."""
    table, scales, hashings = grid
    i, j, k, u, v, w = _cell(scales, group, x, y, z)
    c = load_corners(table, hashings, group, i, j, k)
    a, b, d, e = _mix(c[0], c[4], w), _mix(c[1], c[5], w), _mix(c[2], c[6], w), _mix(c[3], c[7], w)
    left, right = _mix(a, d, v), _mix(b, e, v)
    up = _mix(_mix(c[4] - c[0], c[6] - c[2], v), _mix(c[5] - c[1], c[7] - c[3], v), u)
    return _mix(left, right, u), right - left, _mix(d - a, e - b, u), up


@fused
def _times(matrix: Array, scratch: Array, low: Lanes, high: Lanes) -> tuple:
    """A row of 32 times a matrix. The row is left in `scratch`."""
    store(scratch, 0, low)
    store(scratch, WIDTH, high)
    a = b = c = d = spread(0.0)
    for row in range(0, WIDE, 2):
        at, even, odd = row * WIDE, scratch[row], scratch[row + 1]
        a, b = a + load(matrix, at) * even, b + load(matrix, at + WIDTH) * even
        c, d = c + load(matrix, at + WIDE) * odd, d + load(matrix, at + WIDE + WIDTH) * odd
    return a + c, b + d


@fused
def _row(mlp: Array, row: int) -> tuple:
    return load(mlp, row * WIDE), load(mlp, row * WIDE + WIDTH)


@fused
def _add_to_row(mlp: Array, row: int, low: Lanes, high: Lanes) -> None:
    old = _row(mlp, row)
    store(mlp, row * WIDE, old[0] + low)
    store(mlp, row * WIDE + WIDTH, old[1] + high)


@fused
def _hidden(mlp: Array, scratch: Array, low: Lanes, high: Lanes) -> tuple:
    sums, bias = _times(mlp, scratch, low, high), _row(mlp, BIAS)
    return maximum(sums[0] + bias[0], 0.0), maximum(sums[1] + bias[1], 0.0)


@bare
def _query(grid: tuple, mlp: Array, scratch: Array, x: float, y: float, z: float) -> tuple:
    """The logarithm of the density, and the value."""
    low, high = _hidden(mlp, scratch, _look_up(grid, 0, x, y, z)[0], _look_up(grid, 1, x, y, z)[0])
    density, value = _row(mlp, DENSITY), _row(mlp, VALUE)
    return total(low * density[0] + high * density[1]) + f32(FIRST_LOG_DENSITY), total(low * value[0] + high * value[1])


@threaded
def probe(grid: tuple, mlp: Array, places: Array, out: Array) -> None:
    for chunk in prange(-(-len(out) // CHUNK)):
        scratch = np.empty(WIDE, f32)
        for n in range(int(np.int64(chunk)) * CHUNK, min(int(np.int64(chunk + 1)) * CHUNK, len(out))):
            out[n] = _query(grid, mlp, scratch, places[n, 0], places[n, 1], places[n, 2])[0]


@inline
def _along(share: Lanes, size: int) -> Lanes:
    return clamp((share + 0.5) * size, EDGE, size - EDGE)


@bare
def _march_ray(
    grid: tuple, mlp: Array, cells: Array, steps: Array, ray: Array, marks: bool, scratch: Array, tape: Array
) -> int:
    """`ray` is an origin, a direction and a jitter. Each sample leaves a row of `tape`; their number is returned."""
    deep, high, wide = cells.shape
    last, count, light, flat = steps.shape[1] - WIDTH - 1, 0, f32(1), cells.flat
    for first in range(0, last + 1, WIDTH):
        distance = load(steps, first) + load(steps, steps.shape[1] + first) * ray[6]
        u, v, w = distance * ray[3] + ray[0], distance * ray[4] + ray[1], distance * ray[5] + ray[2]
        inward = 1.0 / maximum(maximum(maximum(u, 0.0 - u), maximum(v, 0.0 - v)), maximum(maximum(w, 0.0 - w), 1.0))
        shrink = inward * (0.5 - inward * (SHELL / (2 + 2 * SHELL)))
        u, v, w = _along(u * shrink, wide), _along(v * shrink, high), _along(w * shrink, deep)
        store(scratch, WIDE, (floor(w) * high + floor(v)) * wide + floor(u))
        store(scratch, WIDE + WIDTH, u)
        store(scratch, WIDE + 2 * WIDTH, v)
        store(scratch, WIDE + 3 * WIDTH, w)
        for lane in range(WIDTH):
            cell, step = np.uint64(np.int64(scratch[WIDE + lane])), first + lane
            if not flat[cell] & (MET - 1) and step != last:  # Another thread may have marked a closed cell.
                continue
            if marks and flat[cell] < MET:
                flat[cell] |= MET
            x, y, z = scratch[WIDE + WIDTH + lane], scratch[WIDE + 2 * WIDTH + lane], scratch[WIDE + 3 * WIDTH + lane]
            log_density, value = _query(grid, mlp, scratch, x, y, z)
            thickness = np.exp(min(log_density, f32(MOST_LOG_DENSITY))) * steps[2, step]
            left = light * np.exp(-thickness)
            ends = not left > LEAST_LIGHT or step == last or count == MOST_SAMPLES - 1
            tape[count, 0], tape[count, 1], tape[count, 2] = step, light if ends else light - left, value
            tape[count, 3], tape[count, 4], tape[count, 5], tape[count, 6] = thickness, x, y, z
            count, light = count + 1, left
            if ends:
                return count
    return count


@bare
def _march_chunk(
    grid: tuple, mlp: Array, cells: Array, steps: Array, rays: Array, marks: bool, scratch: Array, out: tuple
) -> None:
    seen, counts, tape = out
    at = 0
    for n in range(len(rays)):
        counts[n] = _march_ray(grid, mlp, cells, steps, rays[n], marks, scratch, tape[at:])
        value = nearness = haze = before = moment = f32(0)
        for sample in range(at, at + counts[n]):
            step, weight = tape[sample, 0], tape[sample, 1]
            value += weight * tape[sample, 2]
            nearness += weight / (steps[0, int(step)] + steps[1, int(step)] * rays[n, 6])
            haze += f32(2) * weight * (step * before - moment)
            before, moment = before + weight, moment + weight * step
        seen[n, 0], seen[n, 1], seen[n, 2] = value, nearness, haze
        at += counts[n]


@threaded
def march(
    grid: tuple,
    mlp: Array,
    cells: Array,
    steps: Array,
    rays: Array,
    marks: bool,
    seen: Array,
    counts: Array,
    tapes: Array,
) -> None:
    """`steps` end in a vector's worth of padding. There is a tape for each chunk."""
    for chunk in prange(len(tapes)):
        some = slice(np.int64(chunk) * CHUNK, np.int64(chunk + 1) * CHUNK)
        scratch = np.empty(WIDE + 4 * WIDTH, f32)
        _march_chunk(grid, mlp, cells, steps, rays[some], marks, scratch, (seen[some], counts[some], tapes[chunk]))


@bare
def _unquery(
    grid: tuple, mlp: Array, back: Array, sample: Array, pulls: tuple, scratch: Array, sums: Array, record: Array
) -> tuple:
    """Adds to the MLP's gradient in `sums`, fills a `record`, and returns the place's gradient."""
    x, y, z = sample[4], sample[5], sample[6]
    first, second = _look_up(grid, 0, x, y, z), _look_up(grid, 1, x, y, z)
    low, high = _hidden(mlp, scratch, first[0], second[0])
    _add_to_row(sums, DENSITY, low * pulls[0], high * pulls[0])
    _add_to_row(sums, VALUE, low * pulls[1], high * pulls[1])
    density, value = _row(mlp, DENSITY), _row(mlp, VALUE)
    low = where(low > 0.0, density[0] * pulls[0] + value[0] * pulls[1], 0.0)
    high = where(high > 0.0, density[1] * pulls[0] + value[1] * pulls[1], 0.0)
    _add_to_row(sums, BIAS, low, high)
    for row in range(WIDE):
        _add_to_row(sums, row, low * scratch[row], high * scratch[row])
    low, high = _times(back, scratch, low, high)
    store(record, 0, low)
    store(record, WIDTH, high)
    record[WIDE], record[WIDE + 1], record[WIDE + 2] = x, y, z
    low, high = low * load(grid[1], 0), high * load(grid[1], WIDTH)
    return (
        total(low * first[1] + high * second[1]),
        total(low * first[2] + high * second[2]),
        total(low * first[3] + high * second[3]),
    )


@bare
def _uncontract(ray: Array, distance: float, pull: tuple, shape: tuple, gradient: Array) -> None:
    """Adds to a ray's gradient what comes from that of a place along it."""
    point = ray[0] + distance * ray[3], ray[1] + distance * ray[4], ray[2] + distance * ray[5]
    farthest = max(abs(point[0]), abs(point[1]), abs(point[2]))
    inward, bend = 1 / max(farthest, 1), SHELL / (2 + 2 * SHELL)
    pulls = pull[0] * shape[2], pull[1] * shape[1], pull[2] * shape[0]
    outward = (pulls[0] * point[0] + pulls[1] * point[1] + pulls[2] * point[2]) * (2 * bend * inward - 0.5) * inward**3
    for axis in range(3):
        slope = pulls[axis] * inward * (0.5 - inward * bend)
        if farthest > 1 and abs(point[axis]) == farthest:
            slope += outward * point[axis]
        gradient[axis] += slope
        gradient[3 + axis] += slope * distance


@bare
def _unmarch_chunk(
    grid: tuple, mlps: tuple, space: tuple, rays: Array, pulls: Array, slight: float, kept: tuple, out: tuple
) -> int:
    """Returns the number of records that it has filled."""
    (mlp, back), (shape, steps, moves), (counts, tape), (scratch, sums, records, gradients) = mlps, space, kept, out
    end = filled = 0
    for n in range(len(rays)):
        start, end, mean = end, end + counts[n], f32(0)
        for at in range(start, end):
            mean += tape[at, 1] * tape[at, 0]
        light = moment = behind = f32(0)  # Sums over the samples behind this one, weighted.
        for at in range(end - 1, start - 1, -1):
            step, weight = tape[at, 0], tape[at, 1]
            apart = step - mean + f32(2) * (moment - step * light)
            worth = pulls[n, 0] * tape[at, 2] + pulls[n, 2] * f32(2) * apart
            on_density, on_value = tape[at, 3] * (light * worth - behind), pulls[n, 0] * weight
            light, moment, behind = light + weight, moment + weight * step, behind + weight * worth
            size, luck = abs(on_density) + abs(on_value), rays[n, 6] * 1021.0 + step * 0.618034
            if not size > slight * (luck - np.floor(luck)):
                continue
            boost = max(slight / size, f32(1))
            both = on_density * boost, on_value * boost
            pull = _unquery(grid, mlp, back, tape[at], both, scratch, sums, records[filled])
            filled += 1
            if moves:
                _uncontract(rays[n], steps[0, int(step)] + steps[1, int(step)] * rays[n, 6], pull, shape, gradients[n])
    return filled


@inline
def _split(amount: Lanes, share: Lanes) -> tuple:
    return amount - amount * share, amount * share


@bare
def _scatter(grid: tuple, group: int, records: Array) -> None:
    """`grid` holds the table's gradient."""
    table, scales, hashings = grid
    for n in range(len(records)):
        i, j, k, u, v, w = _cell(scales, group, records[n, WIDE], records[n, WIDE + 1], records[n, WIDE + 2])
        near, far = _split(load(records, n * RECORD + group * WIDTH), w)
        (a, b), (c, d) = _split(near, v), _split(far, v)
        add_to_corners(table, hashings, group, i, j, k, _split(a, u) + _split(b, u) + _split(c, u) + _split(d, u))


@threaded
def unmarch(
    grid: tuple,
    mlps: tuple,
    cells: Array,
    steps: Array,
    rays: Array,
    pulls: Array,
    slight: float,
    counts: Array,
    tapes: Array,
    starts: Array,
    records: Array,
    sums: Array,
    on_table: Array,
    on_rays: Array,
) -> None:
    """A chunk's `records` begin at its entry of `starts`. With no rows in `on_rays`, theirs is not worked out."""
    ends = np.empty(len(tapes), np.int64)
    for chunk in prange(len(tapes)):
        some = slice(np.int64(chunk) * CHUNK, np.int64(chunk + 1) * CHUNK)
        space, kept = (cells.shape, steps, len(on_rays) > 0), (counts[some], tapes[chunk])
        out = np.empty(WIDE, f32), sums[chunk], records[starts[chunk] :], on_rays[some]
        ends[chunk] = starts[chunk] + _unmarch_chunk(grid, mlps, space, rays[some], pulls[some], slight, kept, out)
    for group in prange(GROUPS):
        for number in range(len(tapes)):
            _scatter((on_table, grid[1], grid[2]), np.int64(group), records[starts[number] : ends[number]])
