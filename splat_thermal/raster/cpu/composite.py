"""Front-to-back compositing of one tile's splats, and its gradient, which also runs front to back.

A tile's pixels are held as 4x4 blocks, one vector each: a typical splat is a few pixels wide, and touches fewer
blocks than it would rows.
"""

import numpy as np
from numba import prange

from splat_thermal.raster.cpu.project import (
    BOTTOM,
    FIELDS,
    INVERSE_DEPTH,
    LEFT,
    OPACITY,
    RIGHT,
    SHADE,
    SUMS,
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
    prefetch,
    serial,
    spread,
    store,
    store_some,
    threaded,
    totals,
    where,
)

BLOCKS = TILE // 4
PLANE = TILE * TILE + 17 * WIDTH  # Planes a whole 4 KiB apart would pass for one another in the store buffer.
AHEAD = 6  # Splats by which memory is asked for early.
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
    """The blocks that a splat touches, and its offsets to the pixels of the first column's top block."""
    x0, x1 = max(int(splats[n, LEFT]) - left, 0) >> 2, (min(int(splats[n, RIGHT]) - left, TILE - 1) >> 2) + 1
    y0, y1 = max(int(splats[n, TOP]) - top, 0) >> 2, (min(int(splats[n, BOTTOM]) - top, TILE - 1) >> 2) + 1
    rows = floor(lane_numbers() * 0.25)
    columns = lane_numbers() - 4.0 * rows
    return x0, x1, y0, y1, columns + (np.float32(left + 4 * x0) - splats[n, X]), rows + (np.float32(top) - splats[n, Y])


@inline
def _alpha(opacity: float, xx: float, slope: Lanes, base: Lanes, dx: Lanes, transmittance: Lanes) -> Lanes:
    """Along a row of blocks the exponent is `xx dx^2 + slope dx + base`. A covered pixel takes no more."""
    alpha = minimum(opacity * exp2((xx * dx + slope) * dx + base), MAX_ALPHA)
    return where((alpha > MIN_ALPHA) & (transmittance > MIN_TRANSMITTANCE), alpha, 0.0)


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
                dx, dy = dx0, dy0 + 4 * y
                slope, base = xy * dy, yy * dy * dy
                for at in range((y * BLOCKS + x0) * WIDTH, (y * BLOCKS + x1) * WIDTH, WIDTH):
                    transmittance = load(state, at)
                    weight = _alpha(opacity, xx, slope, base, dx, transmittance) * transmittance
                    store(state, at, transmittance - weight)
                    store(state, PLANE + at, load(state, PLANE + at) + weight * shade)
                    store(state, 2 * PLANE + at, load(state, 2 * PLANE + at) + weight * inverse_depth)
                    dx += 4.0
        start = min(start + LOOK_EVERY, stop)
        clearest = spread(0.0)
        for at in range(0, TILE * TILE, WIDTH):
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
    state = _planes(4)  # Transmittance, the part of the loss still to come, and the loss's slopes in value and alpha.
    for row in range(min(TILE, height - top)):
        for column in range(min(TILE, width - left)):
            at, y, x = _place(row, column), top + row, left + column
            state[at], state[PLANE + at] = 1, pull[0, y, x] * image[0, y, x] + pull[2, y, x] * image[2, y, x]
            state[2 * PLANE + at], state[3 * PLANE + at] = pull[0, y, x], pull[2, y, x]
    for i, slot in enumerate(slots):
        coming = slots[min(i + AHEAD, len(slots) - 1)]
        prefetch(splats, owners[coming] * FIELDS)
        prefetch(splats, owners[coming] * FIELDS + FIELDS - 1)
        prefetch(sums, coming * SUMS)
        n = owners[slot]
        x0, x1, y0, y1, dx0, dy0 = _footprint(splats, n, left, top)
        opacity, xx, xy, yy, shade = splats[n, OPACITY], splats[n, XX], splats[n, XY], splats[n, YY], splats[n, SHADE]
        s0 = sx = sy = sxx = sxy = syy = d_shade = spread(0.0)
        for y in range(y0, y1):
            dx, dy = dx0, dy0 + 4 * y
            slope, base = xy * dy, yy * dy * dy
            row_s = row_sx = spread(0.0)
            for at in range((y * BLOCKS + x0) * WIDTH, (y * BLOCKS + x1) * WIDTH, WIDTH):
                transmittance, rest = load(state, at), load(state, PLANE + at)
                alpha, pull_value = _alpha(opacity, xx, slope, base, dx, transmittance), load(state, 2 * PLANE + at)
                weight = alpha * transmittance
                own = weight * (pull_value * shade + load(state, 3 * PLANE + at))
                store(state, at, transmittance - weight)
                store(state, PLANE + at, rest - own)
                s = where(alpha < MAX_ALPHA, (own - alpha * rest) / (1.0 - alpha), 0.0)
                s_dx = s * dx
                row_s, row_sx, sxx, d_shade = row_s + s, row_sx + s_dx, sxx + s_dx * dx, d_shade + weight * pull_value
                dx += 4.0
            s0, sx, sy = s0 + row_s, sx + row_sx, sy + row_s * dy
            sxy, syy = sxy + row_sx * dy, syy + row_s * dy * dy
        store_some(sums, slot * SUMS, SUMS, totals((s0, sx, sy, sxx, sxy, syy, d_shade, d_shade)))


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
