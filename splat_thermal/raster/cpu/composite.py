"""Front-to-back compositing of one tile's splats, and its gradient, which also runs front to back.

A tile's pixels are held as 4x4 blocks, one vector each: a typical splat is a few pixels wide, and touches fewer
blocks than it would rows.
"""

import numpy as np
from numba import prange

from splat_thermal.raster.cpu.project import (
    BOTTOM,
    INVERSE_DEPTH,
    LEFT,
    OPACITY,
    RIGHT,
    SHADE,
    TILE,
    TOP,
    XX,
    XY,
    YY,
    Array,
    X,
    Y,
)
from splat_thermal.raster.interface import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE
from splat_thermal.raster.lanes import (
    WIDTH,
    Lanes,
    any_of,
    exp2,
    floor,
    inline,
    lane_numbers,
    load,
    maximum,
    minimum,
    serial,
    spread,
    store,
    threaded,
    total,
    where,
)

BLOCKS = TILE // 4
PLANE = TILE * TILE
LOOK_EVERY = 64  # Splats between checks of whether the whole tile has become opaque.


@inline
def _place(row: int, column: int) -> int:
    return ((row >> 2) * BLOCKS + (column >> 2)) * WIDTH + (row & 3) * 4 + (column & 3)


@inline
def _planes(count: int) -> Array:
    """Scratch memory that starts on a cache line, so that no vector straddles two."""
    spare = np.zeros(count * PLANE + WIDTH, np.float32)
    skip = np.int64(-np.int64(spare.ctypes.data) & 63) >> 2
    return spare[skip : skip + count * PLANE]


@inline
def _footprint(splats: Array, n: int, left: int, top: int) -> tuple:
    """The blocks that a splat touches, and the offsets of the tile's first block from its centre."""
    x0, x1 = max(int(splats[n, LEFT]) - left, 0) >> 2, (min(int(splats[n, RIGHT]) - left, TILE - 1) >> 2) + 1
    y0, y1 = max(int(splats[n, TOP]) - top, 0) >> 2, (min(int(splats[n, BOTTOM]) - top, TILE - 1) >> 2) + 1
    rows = floor(lane_numbers() * 0.25)
    columns = lane_numbers() - 4.0 * rows
    return x0, x1, y0, y1, columns + (np.float32(left) - splats[n, X]), rows + (np.float32(top) - splats[n, Y])


@inline
def _alpha(opacity: float, xx: float, xy: float, yy: float, dx: Lanes, dy: Lanes) -> Lanes:
    alpha = minimum(opacity * exp2((xx * dx + xy * dy) * dx + yy * dy * dy), MAX_ALPHA)
    return where(alpha > MIN_ALPHA, alpha, 0.0)


@inline
def _dim(transmittance: Lanes, weight: Lanes) -> Lanes:
    """What is left after a splat. The floor keeps denormal numbers, which are slow, out of covered pixels."""
    return maximum(transmittance - weight, 1e-12)


@serial
def _sort(splats: Array, owners: Array, start: int, stop: int, order: Array) -> None:
    """A stable radix sort of a tile's slots, nearest first. Positive floats order as their bits do."""
    bits, count = splats.view(np.uint32), stop - start
    items, spare = np.empty(count, np.int64), np.empty(count, np.int64)
    places = np.zeros((4, 256), np.int32)
    for i in range(count):
        key = 0x7FFFFFFF - np.int64(bits[owners[start + i], INVERSE_DEPTH])
        items[i] = key << 32 | (start + i)
        for digit in range(4):
            places[digit, key >> 8 * digit & 255] += 1
    for digit in range(4):
        place = 0
        for bucket in range(256):
            place, places[digit, bucket] = place + places[digit, bucket], place
        for i in range(count):
            bucket = items[i] >> (32 + 8 * digit) & 255
            spare[np.uint32(places[digit, bucket])] = items[i]
            places[digit, bucket] += 1
        items, spare = spare, items
    for i in range(count):
        order[start + i] = items[i] & 0xFFFFFFFF


@serial
def _draw_tile(splats: Array, owners: Array, order: Array, start: int, stop: int, tile: int, image: Array) -> int:
    height, width = image.shape[1:]
    top, left = divmod(tile, -(-width // TILE))
    top, left = top * TILE, left * TILE
    rows, columns = min(TILE, height - top), min(TILE, width - left)
    state = _planes(3)  # Transmittance, value, inverse depth.
    for row in range(rows):
        for column in range(columns):
            state[_place(row, column)] = 1
    while start < stop:
        for i in range(start, min(start + LOOK_EVERY, stop)):
            n = owners[order[i]]
            x0, x1, y0, y1, dx0, dy0 = _footprint(splats, n, left, top)
            opacity, xx, xy, yy = splats[n, OPACITY], splats[n, XX], splats[n, XY], splats[n, YY]
            shade, inverse_depth = splats[n, SHADE], splats[n, INVERSE_DEPTH]
            for y in range(y0, y1):
                dx, dy = dx0 + 4 * x0, dy0 + 4 * y
                for at in range((y * BLOCKS + x0) * WIDTH, (y * BLOCKS + x1) * WIDTH, WIDTH):
                    transmittance = load(state, at)
                    weight = _alpha(opacity, xx, xy, yy, dx, dy) * transmittance
                    store(state, at, _dim(transmittance, weight))
                    store(state, PLANE + at, load(state, PLANE + at) + weight * shade)
                    store(state, 2 * PLANE + at, load(state, 2 * PLANE + at) + weight * inverse_depth)
                    dx += 4.0
        start = min(start + LOOK_EVERY, stop)
        clearest = spread(0.0)
        for at in range(0, PLANE, WIDTH):
            clearest = maximum(clearest, load(state, at))
        if not any_of(clearest > MIN_TRANSMITTANCE):
            break
    for row in range(rows):
        for column in range(columns):
            at = _place(row, column)
            image[0, top + row, left + column] = state[PLANE + at]
            image[1, top + row, left + column] = state[2 * PLANE + at]
            image[2, top + row, left + column] = 1 - state[at]
    return start


@threaded
def draw(splats: Array, owners: Array, starts: Array, order: Array, ends: Array, image: Array, workers: int) -> None:
    """Fill `image [3, H, W]`. Each tile drew the slots `order[starts[tile]:ends[tile]]`, in that order."""
    for worker in prange(workers):
        for tile in range(np.int64(worker), len(ends), workers):
            _sort(splats, owners, starts[tile], starts[tile + 1], order)
            ends[tile] = _draw_tile(splats, owners, order, starts[tile], starts[tile + 1], tile, image)


@serial
def _undraw_tile(splats: Array, owners: Array, slots: Array, tile: int, image: Array, pull: Array, sums: Array) -> None:
    height, width = image.shape[1:]
    top, left = divmod(tile, -(-width // TILE))
    top, left = top * TILE, left * TILE
    state = _planes(5)  # Transmittance, the part of the loss still to come, and the loss's slope in the three outputs.
    for row in range(min(TILE, height - top)):
        for column in range(min(TILE, width - left)):
            at = _place(row, column)
            state[at] = 1
            for channel in range(3):
                slope = pull[channel, top + row, left + column]
                state[PLANE + at] += slope * image[channel, top + row, left + column]
                state[(2 + channel) * PLANE + at] = slope
    for slot in slots:
        n = owners[slot]
        x0, x1, y0, y1, dx0, dy0 = _footprint(splats, n, left, top)
        opacity, xx, xy, yy = splats[n, OPACITY], splats[n, XX], splats[n, XY], splats[n, YY]
        shade, inverse_depth = splats[n, SHADE], splats[n, INVERSE_DEPTH]
        s0 = sx = sy = sxx = sxy = syy = d_shade = d_inverse_depth = spread(0.0)
        for y in range(y0, y1):
            dx, dy = dx0 + 4 * x0, dy0 + 4 * y
            for at in range((y * BLOCKS + x0) * WIDTH, (y * BLOCKS + x1) * WIDTH, WIDTH):
                alpha, transmittance = _alpha(opacity, xx, xy, yy, dx, dy), load(state, at)
                weight = alpha * transmittance
                pull_value, pull_depth = load(state, 2 * PLANE + at), load(state, 3 * PLANE + at)
                own = weight * (pull_value * shade + pull_depth * inverse_depth + load(state, 4 * PLANE + at))
                behind = load(state, PLANE + at) - own
                store(state, at, _dim(transmittance, weight))
                store(state, PLANE + at, behind)
                # Under a covered pixel `behind` is rounding error, which must not pass for a gradient.
                counts = (alpha < MAX_ALPHA) & (transmittance > MIN_TRANSMITTANCE)
                s = where(counts, own - behind * alpha / (1.0 - alpha), 0.0)
                s_dx, s_dy = s * dx, s * dy
                s0, sx, sy = s0 + s, sx + s_dx, sy + s_dy
                sxx, sxy, syy = sxx + s_dx * dx, sxy + s_dx * dy, syy + s_dy * dy
                weight = where(transmittance > MIN_TRANSMITTANCE, weight, 0.0)
                d_shade, d_inverse_depth = d_shade + weight * pull_value, d_inverse_depth + weight * pull_depth
                dx += 4.0
        sums[slot, 0], sums[slot, 1], sums[slot, 2], sums[slot, 3] = total(s0), total(sx), total(sy), total(sxx)
        sums[slot, 4], sums[slot, 5] = total(sxy), total(syy)
        sums[slot, 6], sums[slot, 7] = total(d_shade), total(d_inverse_depth)


@threaded
def undraw(
    splats: Array,
    owners: Array,
    starts: Array,
    order: Array,
    ends: Array,
    image: Array,
    pull: Array,
    sums: Array,
    workers: int,
) -> None:
    """Fill `sums [slots, SUMS]` from `pull [3, H, W]`, the gradient of the image that `draw` made."""
    for worker in prange(workers):
        for tile in range(np.int64(worker), len(ends), workers):
            _undraw_tile(splats, owners, order[starts[tile] : ends[tile]], tile, image, pull, sums)
