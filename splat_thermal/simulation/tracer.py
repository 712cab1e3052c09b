"""The ray tracer's kernels.

Rays go in packets of a fixed size, so that the loop over a packet vectorises for each surface. A surface is a shape in
a rigid frame of its own, with one texture that spans -1 to 1 in (u, v):

    PANEL      the rectangle |x| <= half_width, |y| <= half_height at z = 0, seen from z > 0
    CYLINDER   an open tube about y, of radius half_width, with |y| <= half_height
    SPHERE     a ball of radius half_width

The last surface is the sky, whose texture is a stereographic map with the zenith at its centre.

The kernels share one file because Numba's cache does not notice changes to a function called from another.
"""

import numba
import numpy as np

PANEL, CYLINDER, SPHERE, SKY = range(4)
SURFACE = np.dtype(
    [
        ("shape", "i4"),
        ("axes", "f4", (3, 3)),  # Its rows are the surface's x, y and z in the world.
        ("centre", "f4", (3,)),
        ("half_width", "f4"),
        ("half_height", "f4"),
        ("bounding_radius", "f4"),
        ("first_texel", "u4"),
        ("columns", "u4"),
        ("rows", "u4"),
    ],
    align=True,
)
PACKET = 512
FAR = np.float32(1e9)

# A packet is one flat array with a stretch for each quantity. Constant offsets let the compiler see that none overlap.
_OX, _OY, _OZ, _DX, _DY, _DZ, _DISTANCE, _U, _V, _HIT, _VALUE, _PACKET_FLOATS = range(0, 12 * PACKET, PACKET)
_ZERO, _HALF, _ONE, _TINY = np.float32(0), np.float32(0.5), np.float32(1), np.float32(1e-12)
_OVERLAP = np.float32(1.0001)  # Rounding must open no crack where two panels meet.
_ROW_GROUPS = 64  # Rows are dealt out in turn, since the costly ones lie together.

_kernel = numba.njit(cache=True, fastmath=True, error_model="numpy")
_inline = numba.njit(fastmath=True, error_model="numpy", inline="always")


@_inline
def _dot(a: tuple, b: tuple) -> float:
    return a[0] * b[0] + a[1] * b[1] + a[2] * b[2]


@_inline
def _triple(values: np.ndarray) -> tuple:
    return values[0], values[1], values[2]


@_inline
def _axis(surface: np.void, index: int) -> tuple:
    axes = surface["axes"]
    return axes[index, 0], axes[index, 1], axes[index, 2]


@_inline
def _offset(packet: np.ndarray, index: int, point: tuple) -> tuple:
    """The vector at `index` of a packet, less `point`."""
    return packet[index] - point[0], packet[index + PACKET] - point[1], packet[index + 2 * PACKET] - point[2]


@_kernel
def _spread(packet: np.ndarray, start: int) -> tuple:
    """The middle one of the packet's origins or directions, and the radius about it that holds them all."""
    i = start + PACKET // 2
    middle = packet[i], packet[i + PACKET], packet[i + 2 * PACKET]
    # Floats that are not negative sort as their bits do, and a maximum of integers vectorises.
    most = np.int32(0)
    for i in range(start, start + PACKET):
        step = _offset(packet, np.uint32(i), middle)
        most = np.int32(max(most, np.float32(_dot(step, step)).view(np.int32)))
    return middle, np.sqrt(np.int32(most).view(np.float32))


@_inline
def _out_of_reach(surface: np.void, origin: tuple, origin_radius: float, axis: tuple, chord: float) -> bool:
    """Whether every ray from near `origin`, with a direction within `chord` of `axis`, must miss the surface."""
    centre = _triple(surface["centre"])
    towards = centre[0] - origin[0], centre[1] - origin[1], centre[2] - origin[2]
    radius = surface["bounding_radius"] + origin_radius
    along = max(_dot(towards, axis), _ZERO)
    furthest = abs(towards[0]) + abs(towards[1]) + abs(towards[2]) + radius
    reach = radius + chord * furthest
    if _dot(towards, towards) - along * along > reach * reach:
        return True
    normal = _axis(surface, 2)
    return surface["shape"] == PANEL and (_dot(towards, normal) > origin_radius or _dot(axis, normal) > chord)


@_inline
def _keep(packet: np.ndarray, i: int, hit: bool, distance: float, u: float, v: float, index: float) -> None:
    nearer = hit & (distance > _ZERO) & (distance < packet[_DISTANCE + i])
    packet[_DISTANCE + i] = distance if nearer else packet[_DISTANCE + i]
    packet[_U + i] = u if nearer else packet[_U + i]
    packet[_V + i] = v if nearer else packet[_V + i]
    packet[_HIT + i] = index if nearer else packet[_HIT + i]


@_kernel
def _meet_panel(packet: np.ndarray, surface: np.void, index: float) -> None:
    x, y, z = _axis(surface, 0), _axis(surface, 1), _axis(surface, 2)
    centre, half_width, half_height = _triple(surface["centre"]), surface["half_width"], surface["half_height"]
    for i in range(PACKET):
        origin, ray = _offset(packet, _OX + i, centre), (packet[_DX + i], packet[_DY + i], packet[_DZ + i])
        approach = -_dot(ray, z)
        distance = _dot(origin, z) / max(approach, _TINY)
        u = (_dot(origin, x) + distance * _dot(ray, x)) / half_width
        v = (_dot(origin, y) + distance * _dot(ray, y)) / half_height
        _keep(packet, i, (approach > _TINY) & (abs(u) <= _OVERLAP) & (abs(v) <= _OVERLAP), distance, u, v, index)


@_kernel
def _meet_round(packet: np.ndarray, surface: np.void, index: float) -> None:
    """A cylinder is a sphere that ignores y."""
    x, y, z = _axis(surface, 0), _axis(surface, 1), _axis(surface, 2)
    centre, radius, half_height = _triple(surface["centre"]), surface["half_width"], surface["half_height"]
    curve = _ONE if surface["shape"] == SPHERE else _ZERO
    for i in range(PACKET):
        origin, ray = _offset(packet, _OX + i, centre), (packet[_DX + i], packet[_DY + i], packet[_DZ + i])
        start = _dot(origin, x), curve * _dot(origin, y), _dot(origin, z)
        step = _dot(ray, x), curve * _dot(ray, y), _dot(ray, z)
        # Going by the closest approach keeps a thin, distant pole from being lost to cancellation in float32.
        scale = _ONE / max(_dot(step, step), _TINY)
        closest = -_dot(start, step) * scale
        miss = start[0] + closest * step[0], start[1] + closest * step[1], start[2] + closest * step[2]
        inside = radius * radius - _dot(miss, miss)
        distance = closest - np.sqrt(max(inside * scale, _ZERO))
        across, depth = start[0] + distance * step[0], start[2] + distance * step[2]
        # This rises with the angle about y, like the arctangent, which would not vectorise.
        u = _HALF - _HALF * depth / (abs(across) + abs(depth) + _TINY)
        v = (_dot(origin, y) + distance * _dot(ray, y)) / half_height
        _keep(packet, i, (inside > _ZERO) & (abs(v) <= _OVERLAP), distance, u if across > _ZERO else -u, v, index)


@_kernel
def _shade(packet: np.ndarray, surfaces: np.ndarray, texels: np.ndarray) -> None:
    """Look each hit up in its texture, bilinearly. The last column and row of a texture are padding."""
    for i in range(PACKET):
        packet[_U + i] = _HALF + _HALF * min(max(packet[_U + i], -_ONE), _ONE)
        packet[_V + i] = _HALF + _HALF * min(max(packet[_V + i], -_ONE), _ONE)
    one, two = np.uint64(1), np.uint64(2)
    for i in range(PACKET):
        surface = surfaces[np.uint32(packet[_HIT + i])]
        columns = np.uint64(surface["columns"])
        x = packet[_U + i] * np.float32(np.int32(columns - two))
        y = packet[_V + i] * np.float32(np.int32(surface["rows"] - two))
        column, row = np.uint32(x), np.uint32(y)
        x, y = x - np.float32(column), y - np.float32(row)
        low = surface["first_texel"] + row * columns + column
        high = low + columns
        below = texels[low] + x * (texels[low + one] - texels[low])
        above = texels[high] + x * (texels[high + one] - texels[high])
        packet[_VALUE + i] = below + y * (above - below)


@_kernel
def _trace_packet(packet: np.ndarray, surfaces: np.ndarray, texels: np.ndarray) -> None:
    """From origins and unit directions to distances and values."""
    sky = len(surfaces) - 1
    for i in range(PACKET):
        scale = _ONE / max(_ONE + packet[_DZ + i], _HALF)
        packet[_DISTANCE + i], packet[_HIT + i] = FAR, sky
        packet[_U + i], packet[_V + i] = packet[_DX + i] * scale, packet[_DY + i] * scale
    origin, origin_radius = _spread(packet, _OX)
    axis, chord = _spread(packet, _DX)
    for index in range(sky):
        surface = surfaces[index]
        if _out_of_reach(surface, origin, origin_radius, axis, chord):
            continue
        if surface["shape"] == PANEL:
            _meet_panel(packet, surface, np.float32(index))
        else:
            _meet_round(packet, surface, np.float32(index))
    _shade(packet, surfaces, texels)


@_kernel
def trace_rays(
    rays: np.ndarray,  # [N, 6] float32: origins and unit directions
    surfaces: np.ndarray,  # [M] SURFACE
    texels: np.ndarray,  # [T] float32
    out: np.ndarray,  # [N, 2] float32: the distance (FAR for the sky) and the value
) -> None:
    packet = np.empty(_PACKET_FLOATS, np.float32)
    for first in range(0, len(rays), PACKET):
        for i in range(PACKET):
            for k in range(6):
                packet[k * PACKET + i] = rays[min(first + i, len(rays) - 1), k]
        _trace_packet(packet, surfaces, texels)
        for i in range(min(PACKET, len(rays) - first)):
            out[first + i, 0], out[first + i, 1] = packet[_DISTANCE + i], packet[_VALUE + i]


@_kernel
def _pose_samples(poses: np.ndarray, row_time: float, samples: np.ndarray, packet: np.ndarray, fan: np.ndarray) -> None:
    """Set the packet's origins, and in `fan` each ray's rotation and its place in the pixel. Both hold for a row."""
    for i in range(PACKET):
        sample = i % len(samples)
        time = row_time + samples[sample, 0]
        knot = min(max(int(time), 0), len(poses) - 2)
        for axis in range(3):
            for k in range(4):
                value = poses[knot, axis, k] + (time - knot) * (poses[knot + 1, axis, k] - poses[knot, axis, k])
                if k == 3:
                    packet[_OX + axis * PACKET + i] = value
                else:
                    fan[(3 * axis + k) * PACKET + i] = value
        fan[9 * PACKET + i], fan[10 * PACKET + i] = samples[sample, 1], samples[sample, 2]


@_kernel
def _aim(packet: np.ndarray, fan: np.ndarray, footprints: np.ndarray, columns: np.ndarray) -> None:
    """Set the packet's directions: an equal stretch of rays through each of the pixels at `columns`."""
    count = PACKET // len(columns)
    for slot in range(len(columns)):
        x, y = _triple(footprints[columns[slot], 0]), _triple(footprints[columns[slot], 1])
        for sample in range(count):
            i = np.uint16(slot * count) + np.int64(np.uint16(sample))
            place = _ONE, fan[9 * PACKET + i], fan[10 * PACKET + i]
            packet[_U + i], packet[_V + i] = _dot(x, place), _dot(y, place)
    for i in range(PACKET):
        ray = packet[_U + i], packet[_V + i], _ONE
        scale = _ONE / np.sqrt(_dot(ray, ray))
        packet[_DX + i] = scale * _dot(ray, (fan[i], fan[PACKET + i], fan[2 * PACKET + i]))
        packet[_DY + i] = scale * _dot(ray, (fan[3 * PACKET + i], fan[4 * PACKET + i], fan[5 * PACKET + i]))
        packet[_DZ + i] = scale * _dot(ray, (fan[6 * PACKET + i], fan[7 * PACKET + i], fan[8 * PACKET + i]))


@_kernel
def _trace_row(
    footprints: np.ndarray,
    wanted: np.ndarray,
    row_time: float,
    samples: np.ndarray,
    poses: np.ndarray,
    surfaces: np.ndarray,
    texels: np.ndarray,
    out: np.ndarray,
) -> None:
    packet, fan = np.empty(_PACKET_FLOATS, np.float32), np.empty(11 * PACKET, np.float32)
    count, weights = len(samples), samples[:, 3].astype(np.float32)
    columns, filled = np.empty(PACKET // count, np.int64), 0
    last = len(wanted) - 1
    while last >= 0 and not wanted[last]:
        last -= 1
    if last >= 0:
        _pose_samples(poses, row_time, samples, packet, fan)
    for column in range(last + 1):
        if wanted[column]:
            columns[filled] = column
            filled += 1
        if filled < len(columns) and column < last:
            continue
        for slot in range(filled, len(columns)):
            columns[slot] = column
        _aim(packet, fan, footprints, columns)
        _trace_packet(packet, surfaces, texels)
        for slot in range(filled):
            values = packet[_VALUE + slot * count : _VALUE + (slot + 1) * count]
            mean, variance = _ZERO, _ZERO
            for sample in range(count):
                mean += weights[sample] * values[sample]
            for sample in range(count):
                variance += weights[sample] * (values[sample] - mean) * (values[sample] - mean)
            out[columns[slot], 0], out[columns[slot], 1] = mean, np.sqrt(variance)
        filled = 0


@numba.njit(cache=True, parallel=True)
def trace_pixels(
    footprints: np.ndarray,  # [H, W, 2, 3] float32: (x/z, y/z) of a pixel's ray, and its change for a column and a row
    wanted: np.ndarray,  # [H, W] bool: the pixels to trace
    row_times: np.ndarray,  # [H], as an index into `poses`
    samples: np.ndarray,  # [S, 4]: steps from the row's time, the column and the row; a weight. S divides PACKET.
    poses: np.ndarray,  # [K, 4, 4] world_from_camera at even times, close enough to blend linearly
    surfaces: np.ndarray,  # [M] SURFACE
    texels: np.ndarray,  # [T] float32
    out: np.ndarray,  # [H, W, 2] float32: the mean and the standard deviation of a pixel's samples
) -> None:
    for group in numba.prange(_ROW_GROUPS):
        for row in range(np.int64(group), len(wanted), _ROW_GROUPS):
            _trace_row(footprints[row], wanted[row], row_times[row], samples, poses, surfaces, texels, out[row])
