"""Gaussians to screen-space splats and back, sixteen at a time, and the lists of splats that each tile must draw.

The table is cut into `CHUNKS` runs of columns, whatever the number of threads. Each (tile, chunk) owns a run of
*slots*, one for each splat that touches the tile, so no two threads share a sum and results repeat exactly.
"""

import numpy as np
from numba import prange
from numba.cpython.unsafe.numbers import trailing_zeros

from splat_thermal.raster.interface import DILATION, FRUSTUM_MARGIN, LOGIT_OPACITY, MIN_ALPHA, VALUE
from splat_thermal.raster.lanes import (
    LOG2_E,
    WIDTH,
    Lanes,
    any_of,
    clamp,
    exp2,
    floor,
    inline,
    load,
    load_some,
    log2_at_most,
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

CHUNKS = 64
TILE = 32
MOST_REACH = 3.4  # Standard deviations, at which even an opaque splat is under MIN_ALPHA.
# A splat is a row of floats. Its alpha is opacity * 2 ** (xx dx^2 + xy dx dy + yy dy^2), inside a box of pixels.
X, Y, XX, XY, YY, OPACITY, SHADE, INVERSE_DEPTH, LEFT, RIGHT, TOP, BOTTOM = range(12)
FIELDS = 12
# A slot's gradient: with s = alpha * dloss/dalpha, the sums of s, s dx, s dy, s dx^2, s dx dy and s dy^2,
# then the gradient of the value, and padding.
SUMS = 8

type Array = np.ndarray
type Triple = tuple[Lanes, Lanes, Lanes]


@inline
def _dot(a: Triple, b: Triple) -> Lanes:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@inline
def _mix(p: Lanes, a: Triple, q: Lanes, b: Triple) -> Triple:
    return p * a[0] + q * b[0], p * a[1] + q * b[1], p * a[2] + q * b[2]


@inline
def _times(a: Triple, b: Triple) -> Triple:
    return a[0] * b[0], a[1] * b[1], a[2] * b[2]


@inline
def _cross(a: Triple, b: Triple) -> Triple:
    return a[1] * b[2] - a[2] * b[1], a[2] * b[0] - a[0] * b[2], a[0] * b[1] - a[1] * b[0]


@inline
def _rotate(w: Lanes, xyz: Triple, vector: Triple) -> Triple:
    once = _cross(xyz, vector)
    return _mix(1.0, vector, 2.0, _mix(w, once, 1.0, _cross(xyz, once)))


@inline
def _row(table: Array, row: int, first: int) -> Lanes:
    return load_some(table, row * table.shape[1] + first, table.shape[1] - first)


@inline
def _add(table: Array, row: int, first: int, seen: Lanes, change: Lanes) -> None:
    lanes = _row(table, row, first) + where(seen, change, 0.0)
    store_some(table, row * table.shape[1] + first, table.shape[1] - first, lanes)


@inline
def _span(chunk: int, count: int) -> tuple[int, int]:
    size = -(-count // (CHUNKS * WIDTH)) * WIDTH
    return chunk * size, min(count, (chunk + 1) * size)


@inline
def _tiles(splats: Array, n: int) -> tuple[int, int, int, int]:
    left, right, top, bottom = int(splats[n, LEFT]), int(splats[n, RIGHT]), int(splats[n, TOP]), int(splats[n, BOTTOM])
    return left // TILE, right // TILE + 1, top // TILE, bottom // TILE + 1


@inline
def _unpack(camera: Array) -> tuple:
    """A camera `[5, 4]` is its pose, then fx, fy, cx, cy, then the width, the height and the near plane."""
    c = camera
    axes = (c[0, 0], c[0, 1], c[0, 2]), (c[1, 0], c[1, 1], c[1, 2]), (c[2, 0], c[2, 1], c[2, 2])
    return axes, (c[0, 3], c[1, 3], c[2, 3]), (c[3, 0], c[3, 1], c[3, 2], c[3, 3]), (c[4, 0], c[4, 1], c[4, 2])


@inline
def _geometry(table: Array, first: int, camera: Array) -> tuple:
    """What both passes need. `across` and `down` are the Gaussian's three scaled axes along the image's x and y."""
    (right, below, ahead), (tx, ty, tz), (fx, fy, cx, cy), (width, height, _) = _unpack(camera)
    mean = _row(table, 0, first), _row(table, 1, first), _row(table, 2, first)
    inverse_depth = 1.0 / (_dot(ahead, mean) + tz)
    u, v = (_dot(right, mean) + tx) * inverse_depth * fx, (_dot(below, mean) + ty) * inverse_depth * fy
    slope_x = clamp(u, -0.5 - FRUSTUM_MARGIN * width - cx, (1 + FRUSTUM_MARGIN) * width - 0.5 - cx)
    slope_y = clamp(v, -0.5 - FRUSTUM_MARGIN * height - cy, (1 + FRUSTUM_MARGIN) * height - 0.5 - cy)
    jacobian_x = _mix(fx * inverse_depth, right, 0.0 - slope_x * inverse_depth, ahead)
    jacobian_y = _mix(fy * inverse_depth, below, 0.0 - slope_y * inverse_depth, ahead)

    w, xyz = _row(table, 3, first), (_row(table, 4, first), _row(table, 5, first), _row(table, 6, first))
    unit = 1.0 / sqrt(w * w + _dot(xyz, xyz))
    w, xyz = w * unit, _times(xyz, (unit, unit, unit))
    scale = (
        exp2(_row(table, 7, first) * LOG2_E),
        exp2(_row(table, 8, first) * LOG2_E),
        exp2(_row(table, 9, first) * LOG2_E),
    )
    local_x, local_y = _rotate(0.0 - w, xyz, jacobian_x), _rotate(0.0 - w, xyz, jacobian_y)
    across, down = _times(local_x, scale), _times(local_y, scale)
    xx, xy, yy = _dot(across, across), _dot(across, down), _dot(down, down)
    normal = _cross(across, down)  # Its square is xx * yy - xy^2 without the cancellation that a needle would suffer.
    determinant = _dot(normal, normal) + DILATION * (xx + yy + DILATION)
    opacity = 1.0 / (1.0 + exp2(minimum(_row(table, LOGIT_OPACITY, first) * -LOG2_E, 100.0)))
    covariance = xx + DILATION, xy, yy + DILATION, 1.0 / determinant
    return (u, v, inverse_depth, opacity), covariance, (slope_x, slope_y, w, xyz, unit, scale), (local_x, local_y)


@inline
def _may_show(table: Array, first: int, camera: Array) -> bool:
    """A quick test that fails only if none of the sixteen can touch the image, which is true of most of a scene."""
    (right, below, ahead), (tx, ty, tz), (fx, fy, cx, cy), (width, height, near) = _unpack(camera)
    mean = _row(table, 0, first), _row(table, 1, first), _row(table, 2, first)
    depth = _dot(ahead, mean) + tz
    if not any_of(depth > near):
        return False
    longest = maximum(maximum(_row(table, 7, first), _row(table, 8, first)), _row(table, 9, first))
    radius = MOST_REACH * exp2(minimum(longest * LOG2_E, 100.0))
    shows = depth > near
    for position, focal, centre, side in (
        (_dot(right, mean) + tx, fx, cx, width),
        (_dot(below, mean) + ty, fy, cy, height),
    ):
        off_centre = centre - np.float32(0.5) * side
        reach = radius * (focal + abs(off_centre) + (0.5 + FRUSTUM_MARGIN) * side + 1) + depth * (0.5 * side + 3)
        offset = position * focal + depth * off_centre
        shows = shows & (offset < reach) & (0.0 - offset < reach)
    return any_of(shows)


@serial
def _project_chunk(table: Array, camera: Array, chunk: int, splats: Array, seen: Array, counts: Array) -> None:
    _, _, (_, _, cx, cy), (width, height, near) = _unpack(camera)
    block = np.empty((FIELDS + 1, WIDTH), np.float32)
    start, stop = _span(chunk, table.shape[1])
    for first in range(start, stop, WIDTH):
        if not _may_show(table, first, camera):
            continue
        (u, v, inverse_depth, opacity), (xx, xy, yy, inverse), _, _ = _geometry(table, first, camera)
        x, y = u + cx, v + cy
        reach = log2_at_most(opacity * (1 / MIN_ALPHA)) * (2 / LOG2_E)
        half_width, half_height = sqrt(reach * xx), sqrt(reach * yy)
        left, right = floor(x - half_width) + 1.0, floor(x + half_width)
        top, bottom = floor(y - half_height) + 1.0, floor(y + half_height)
        visible = (inverse_depth > 0.0) & (inverse_depth < 1 / near) & (opacity > MIN_ALPHA) & (inverse > 0.0)
        visible = visible & (left < right + 1.0) & (top < bottom + 1.0)
        visible = visible & (left < width) & (right > -1.0) & (top < height) & (bottom > -1.0)
        # A NaN in the mean or the rotation has failed those tests. One in these rows would not have.
        rest = _row(table, 7, first) + _row(table, 8, first) + _row(table, 9, first) + _row(table, VALUE, first)
        visible = visible & (rest * rest < np.inf)
        if not any_of(visible):
            continue
        power = inverse * (-0.5 * LOG2_E)
        store(block, X * WIDTH, x)
        store(block, Y * WIDTH, y)
        store(block, XX * WIDTH, yy * power)
        store(block, XY * WIDTH, xy * power * -2.0)
        store(block, YY * WIDTH, xx * power)
        store(block, OPACITY * WIDTH, opacity)
        store(block, SHADE * WIDTH, _row(table, VALUE, first))
        store(block, INVERSE_DEPTH * WIDTH, inverse_depth)
        store(block, LEFT * WIDTH, maximum(left, 0.0))
        store(block, RIGHT * WIDTH, minimum(right, width - 1))
        store(block, TOP * WIDTH, maximum(top, 0.0))
        store(block, BOTTOM * WIDTH, minimum(bottom, height - 1))
        store(block, FIELDS * WIDTH, where(visible, 1.0, 0.0))
        for lane in range(min(WIDTH, stop - first)):
            if block[FIELDS, lane]:
                n = first + lane
                seen[first // WIDTH] |= 1 << lane
                for field in range(FIELDS):
                    splats[n, field] = block[field, lane]
                x0, x1, y0, y1 = _tiles(splats, n)
                for row in range(y0, y1):
                    for column in range(x0, x1):
                        counts[chunk, row, column] += 1


@threaded
def project(table: Array, camera: Array, splats: Array, seen: Array, counts: Array, workers: int) -> None:
    """Fill `splats [N, FIELDS]` where `seen [N / 16]` has its bit, and count them in `counts [CHUNKS, tiles]`."""
    for worker in prange(workers):
        for chunk in range(np.int64(worker), CHUNKS, workers):
            _project_chunk(table, camera, chunk, splats, seen, counts)


@threaded
def fill_slots(splats: Array, seen: Array, cursors: Array, owners: Array, workers: int) -> None:
    """Write each slot's splat number into `owners`, advancing `cursors` from each (chunk, tile)'s first slot."""
    for worker in prange(workers):
        for chunk in range(np.int64(worker), CHUNKS, workers):
            start, stop = _span(chunk, len(splats))
            for first in range(start, stop, WIDTH):
                bits = np.int64(seen[first // WIDTH])
                while bits:
                    n, bits = first + trailing_zeros(bits), bits & (bits - 1)
                    x0, x1, y0, y1 = _tiles(splats, n)
                    for row in range(y0, y1):
                        for column in range(x0, x1):
                            owners[cursors[chunk, row, column]] = n
                            cursors[chunk, row, column] += 1


@inline
def _unless_clamped(before: Lanes, after: Lanes, gradient: Lanes) -> Lanes:
    return where(after < before, 0.0, where(after > before, 0.0, gradient))


@inline
def _add_gradient(table: Array, first: int, camera: Array, block: Array, seen: Lanes, gradient: Array) -> None:
    (u, v, inverse_depth, opacity), (xx, xy, yy, inverse), shape, (local_x, local_y) = _geometry(table, first, camera)
    slope_x, slope_y, w, xyz, unit, scale = shape
    (right, below, ahead), _, (fx, fy, _, _), _ = _unpack(camera)
    s, sx, sy = load(block, 0), load(block, WIDTH), load(block, 2 * WIDTH)
    sxx, sxy, syy = load(block, 3 * WIDTH), load(block, 4 * WIDTH), load(block, 5 * WIDTH)

    # With C the conic, the centre's gradient is C (sx, sy), and the covariance's is C S C / 2.
    a, b, c = yy * inverse, 0.0 - xy * inverse, xx * inverse
    d_u, d_v = a * sx + b * sy, b * sx + c * sy
    gxx = a * a * sxx + 2.0 * a * b * sxy + b * b * syy
    gxy = a * b * sxx + (a * c + b * b) * sxy + b * c * syy
    gyy = b * b * sxx + 2.0 * b * c * sxy + c * c * syy
    variance = _times(scale, scale)
    d_local_x, d_local_y = (
        _times(_mix(gxx, local_x, gxy, local_y), variance),
        _times(_mix(gxy, local_x, gyy, local_y), variance),
    )
    d_log_scale = _mix(1.0, _times(d_local_x, local_x), 1.0, _times(d_local_y, local_y))

    # A small turn in the Gaussian's own frame, carried to the quaternion: the gradient is 2 q (0, torque) / |q|.
    torque = _mix(2.0 * unit, _cross(d_local_x, local_x), 2.0 * unit, _cross(d_local_y, local_y))
    d_xyz = _mix(w, torque, 1.0, _cross(xyz, torque))

    d_u -= _unless_clamped(u, slope_x, _dot(_rotate(w, xyz, d_local_x), ahead) * inverse_depth)
    d_v -= _unless_clamped(v, slope_y, _dot(_rotate(w, xyz, d_local_y), ahead) * inverse_depth)
    d_depth = d_u * u + d_v * v + d_log_scale[0] + d_log_scale[1] + d_log_scale[2]
    d_mean = _mix(inverse_depth, _mix(d_u * fx, right, d_v * fy, below), 0.0 - d_depth * inverse_depth, ahead)

    for axis in range(3):
        _add(gradient, axis, first, seen, d_mean[axis])
        _add(gradient, 4 + axis, first, seen, d_xyz[axis])
        _add(gradient, 7 + axis, first, seen, d_log_scale[axis])
    _add(gradient, 3, first, seen, 0.0 - _dot(xyz, torque))
    _add(gradient, LOGIT_OPACITY, first, seen, s * (1.0 - opacity))
    _add(gradient, VALUE, first, seen, load(block, 6 * WIDTH))


@serial
def _unproject_chunk(table: Array, camera: Array, chunk: int, drawn: tuple, sums: Array, gradient: Array) -> None:
    splats, seen, cursors = drawn
    block, one = np.zeros((SUMS + 1, WIDTH), np.float32), np.empty(WIDTH, np.float32)
    start, stop = _span(chunk, table.shape[1])
    for first in range(start, stop, WIDTH):
        bits = np.int64(seen[first // WIDTH])
        if not bits:
            continue
        store(block, SUMS * WIDTH, spread(0.0))
        while bits:
            lane, bits, gathered = trailing_zeros(bits), bits & (bits - 1), spread(0.0)
            x0, x1, y0, y1 = _tiles(splats, first + lane)
            for row in range(y0, y1):
                for column in range(x0, x1):
                    gathered += load_some(sums, cursors[chunk, row, column] * SUMS, SUMS)
                    cursors[chunk, row, column] += 1
            store(one, 0, gathered)
            block[SUMS, lane] = 1
            for k in range(SUMS):
                block[k, lane] = one[k]
        _add_gradient(table, first, camera, block, load(block, SUMS * WIDTH) > 0.0, gradient)


@threaded
def unproject(
    table: Array, camera: Array, splats: Array, seen: Array, cursors: Array, sums: Array, gradient: Array, workers: int
) -> None:
    """Collect `sums [slots, SUMS]` in the order that `fill_slots` dealt them, and add to `gradient [12, N]`."""
    for worker in prange(workers):
        for chunk in range(np.int64(worker), CHUNKS, workers):
            _unproject_chunk(table, camera, chunk, (splats, seen, cursors), sums, gradient)
