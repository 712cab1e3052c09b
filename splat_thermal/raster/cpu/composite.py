"""Front-to-back compositing of one tile's splats, and its gradient, which also runs front to back.

A tile's pixels are held as 4x4 blocks, one vector each. A typical splat touches too few of them for a loop of its own
to pay, so a batch of splats is first listed as *touches*, `splat * 64 + block`, and one flat loop goes through those.
That loop works on four touches at a time, each at another stage, since one alone would keep the processor waiting.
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
from splat_thermal.raster.cpu.sorting import sort
from splat_thermal.raster.indexing import copy_indices, transposed
from splat_thermal.raster.interface import MAX_ALPHA, MIN_ALPHA, MIN_TRANSMITTANCE
from splat_thermal.raster.lanes import (
    WIDTH,
    Lanes,
    aligned,
    any_of,
    begin_exp2,
    finish_exp2,
    floor,
    inline,
    lane_numbers,
    load,
    load_some,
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
COLUMNS, ROWS = TILE * TILE, TILE * TILE + BLOCKS * WIDTH  # Where the first plane's gap holds the pixels' places.
BATCH, STAGES = 64, 3
# For boxes of each width, their blocks row by row.
BOXES = np.array([n // w * BLOCKS + n % w for w in range(1, BLOCKS + 1) for n in range(BLOCKS**2)], np.int32)


@inline
def _begin(tile: int, image: Array, state: Array) -> tuple[int, int]:
    """Makes the tile's pixels clear, and gives its top and left."""
    height, width = image.shape[1:]
    top, left = divmod(tile, -(-width // TILE))
    top, left, down = top * TILE, left * TILE, floor(lane_numbers() * 0.25)
    for n in range(BLOCKS):
        store(state, COLUMNS + n * WIDTH, lane_numbers() - 4.0 * down + (left + 4 * n))
        store(state, ROWS + n * WIDTH, down + (top + 4 * n))
    for block in range(BLOCKS**2):
        x, y = _pixels(state, block)
        store(state, block * WIDTH, where((x < width) & (y < height), 1.0, 0.0))
    return top, left


@inline
def _pixels(state: Array, touch: int) -> tuple[Lanes, Lanes]:
    return load(state, COLUMNS + (touch & 7) * WIDTH), load(state, ROWS + (touch >> 3 & 7) * WIDTH)


@inline
def _read(image: Array, channel: int, y: int, x: int) -> tuple[Lanes, Lanes, Lanes, Lanes]:
    """Four blocks side by side."""
    height, width = image.shape[1:]
    at, count = (channel * height + y) * width + x, width - x
    first, second = load_some(image, at, count * (y < height)), load_some(image, at + width, count * (y + 1 < height))
    third = load_some(image, at + 2 * width, count * (y + 2 < height))
    return transposed((first, second, third, load_some(image, at + 3 * width, count * (y + 3 < height))))


@inline
def _list(splats: Array, owners: Array, slots: Array, first: int, top: int, left: int, touches: Array) -> int:
    """Lists the touches of the batch that starts at `slots[first]`, and gives their number."""
    count = 0
    for i in range(first, min(first + BATCH, len(slots))):
        coming = np.int64(owners[slots[np.uint64(min(i + BATCH // 4, len(slots) - 1))]]) * FIELDS
        prefetch(splats, coming)
        prefetch(splats, coming + FIELDS - 1)
        n = owners[slots[np.uint64(i)]]
        x0, x1 = max(int(splats[n, LEFT]) - left, 0) >> 2, min(int(splats[n, RIGHT]) - left, TILE - 1) >> 2
        y0, y1 = max(int(splats[n, TOP]) - top, 0) >> 2, min(int(splats[n, BOTTOM]) - top, TILE - 1) >> 2
        size, box, corner = (x1 - x0 + 1) * (y1 - y0 + 1), (x1 - x0) * BLOCKS**2, (np.int64(n) << 6) + y0 * BLOCKS + x0
        copy_indices(touches, count, BOXES, box, corner)
        if size > WIDTH:
            for more in range(WIDTH, BLOCKS**2, WIDTH):
                copy_indices(touches, count + more, BOXES, box + more, corner)
        count += size
    touches[count : count + STAGES] = touches[count - 1]
    return count


@inline
def _offsets(splats: Array, state: Array, touch: int) -> tuple[Lanes, Lanes]:
    (x, y), n = _pixels(state, touch), np.uint64(touch >> 6)
    return x - splats[n, X], y - splats[n, Y]


@inline
def _advance(splats: Array, state: Array, touches: Array, i: int, stages: tuple) -> tuple:
    """From the stages of touch `i` and the next two (alpha, half an exponential, an exponent) to those one further."""
    _, begun, exponent = stages
    alpha = minimum(splats[np.uint64(touches[np.uint64(max(i + 1, 0))] >> 6), OPACITY] * finish_exp2(begun), MAX_ALPHA)
    touch = touches[np.uint64(i + STAGES)]
    (dx, dy), n = _offsets(splats, state, touch), np.uint64(touch >> 6)
    return alpha, begin_exp2(exponent), (splats[n, XX] * dx + splats[n, XY] * dy) * dx + splats[n, YY] * dy * dy


@inline
def _primed(splats: Array, state: Array, touches: Array) -> tuple:
    stages = spread(0.0), (spread(0.0), spread(0.0)), spread(0.0)
    for i in range(-STAGES, 0):
        stages = _advance(splats, state, touches, i, stages)
    return stages


@inline
def _felt(alpha: Lanes, transmittance: Lanes) -> Lanes:
    return where((alpha > MIN_ALPHA) & (transmittance > MIN_TRANSMITTANCE), alpha, 0.0)


@serial
def _draw_tile(splats: Array, owners: Array, slots: Array, tile: int, image: Array) -> int:
    """Gives how many of the slots it took to cover the tile."""
    state = aligned(3 * PLANE)  # Transmittance, value, inverse depth.
    state[PLANE:] = 0
    (top, left), touches, drawn = _begin(tile, image, state), np.empty((BATCH + 1) * BLOCKS**2, np.int32), 0
    while drawn < len(slots):
        count = _list(splats, owners, slots, drawn, top, left, touches)
        stages = _primed(splats, state, touches)
        for i in range(count):
            at, n = (touches[i] & 63) * WIDTH, np.uint64(touches[i] >> 6)
            transmittance = load(state, at)
            weight = _felt(stages[0], transmittance) * transmittance
            store(state, at, transmittance - weight)
            store(state, PLANE + at, load(state, PLANE + at) + weight * splats[n, SHADE])
            store(state, 2 * PLANE + at, load(state, 2 * PLANE + at) + weight * splats[n, INVERSE_DEPTH])
            stages = _advance(splats, state, touches, i, stages)
        drawn, clearest = min(drawn + BATCH, len(slots)), spread(0.0)
        for at in range(0, TILE * TILE, WIDTH):
            clearest = maximum(clearest, load(state, at))
        if not any_of(clearest > MIN_TRANSMITTANCE):
            break
    height, width = image.shape[1:]
    for channel in range(3):
        for block in range(0, BLOCKS**2, 4):
            at, y, x = (channel + 1) % 3 * PLANE + block * WIDTH, top + block // BLOCKS * 4, left + block % BLOCKS * 4
            blocks = load(state, at), load(state, at + WIDTH), load(state, at + 2 * WIDTH), load(state, at + 3 * WIDTH)
            for row, lanes in enumerate(transposed(blocks)):
                start, some = (channel * height + y + row) * width + x, (width - x) * (y + row < height)
                store_some(image, start, some, 1.0 - lanes if channel == 2 else lanes)
    return drawn


@threaded
def draw(splats: Array, owners: Array, starts: Array, order: Array, ends: Array, image: Array, workers: int) -> None:
    """Fill `image [3, H, W]`. Each tile drew the slots `order[starts[tile]:ends[tile]]`, in that order."""
    for worker in prange(workers):
        for tile in range(np.int64(worker), len(ends), workers):
            sort(splats, owners, starts[tile], starts[tile + 1], order)
            ends[tile] = starts[tile] + _draw_tile(splats, owners, order[starts[tile] : starts[tile + 1]], tile, image)


@serial
def _undraw_tile(splats: Array, owners: Array, slots: Array, tile: int, image: Array, pull: Array, sums: Array) -> None:
    state = aligned(4 * PLANE)  # Transmittance, the part of the loss still to come, and its slopes in value and alpha.
    (top, left), touches = _begin(tile, image, state), np.empty((BATCH + 1) * BLOCKS**2, np.int32)
    for block in range(0, BLOCKS**2, 4):
        y, x = top + block // BLOCKS * 4, left + block % BLOCKS * 4
        values, alphas = _read(image, 0, y, x), _read(image, 2, y, x)
        by_value, by_alpha = _read(pull, 0, y, x), _read(pull, 2, y, x)
        for k in range(4):
            store(state, PLANE + (block + k) * WIDTH, by_value[k] * values[k] + by_alpha[k] * alphas[k])
            store(state, 2 * PLANE + (block + k) * WIDTH, by_value[k])
            store(state, 3 * PLANE + (block + k) * WIDTH, by_alpha[k])
    for first in range(0, len(slots), BATCH):
        count, slot = _list(splats, owners, slots, first, top, left, touches), first
        stages = _primed(splats, state, touches)
        s0 = sx = sy = sxx = sxy = syy = d_shade = spread(0.0)
        for i in range(count):
            at, n = (touches[i] & 63) * WIDTH, np.uint64(touches[i] >> 6)
            transmittance, rest = load(state, at), load(state, PLANE + at)
            alpha, pull_value = _felt(stages[0], transmittance), load(state, 2 * PLANE + at)
            weight = alpha * transmittance
            own = weight * (pull_value * splats[n, SHADE] + load(state, 3 * PLANE + at))
            store(state, at, transmittance - weight)
            store(state, PLANE + at, rest - own)
            s = where(alpha < MAX_ALPHA, (own - alpha * rest) / (1.0 - alpha), 0.0)
            stages = _advance(splats, state, touches, i, stages)
            dx, dy = _offsets(splats, state, touches[i])
            s_dx, s_dy, d_shade = s * dx, s * dy, d_shade + weight * pull_value
            s0, sx, sy, sxx, sxy, syy = s0 + s, sx + s_dx, sy + s_dy, sxx + s_dx * dx, sxy + s_dx * dy, syy + s_dy * dy
            if i + 1 == count or touches[i + 1] >> 6 != touches[i] >> 6:
                eight = s0, sx, sy, sxx, sxy, syy, d_shade, d_shade
                store_some(sums, np.int64(slots[np.uint64(slot)]) * SUMS, SUMS, totals(eight))
                s0 = sx = sy = sxx = sxy = syy = d_shade = spread(0.0)
                slot += 1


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
