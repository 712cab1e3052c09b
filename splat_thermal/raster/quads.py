"""The corners of four cells of a hash grid at once. A vector holds four levels, with four features each.

The hash is linear, `x + a * y + b * z` modulo a power of two, so that neighbours along x share one load. A `hashing`
is int32 `[5, 16]`: for each lane `a`, `b`, the offset of one of the cell's four edges along x, the modulus less one,
and the level's first entry. Corners come as eight vectors, with x the fastest and z the slowest.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from splat_thermal.raster.lanes import _I32, _INTS, _LANES, WIDTH

QUAD = 4
_EDGE = ir.VectorType(ir.FloatType(), 2 * QUAD)


def _pick(builder: Any, pair: list[Any], lanes: list[int]) -> Any:
    return builder.shuffle_vector(*pair, ir.VectorType(_I32, len(lanes))(lanes))


def _edges(context: Any, builder: Any, signature: Any, values: Any) -> Iterator[list[Any]]:
    """For each edge, its address at each level."""
    table, hashings = (context.make_array(signature.args[at])(context, builder, values[at]).data for at in (0, 1))
    hashing = builder.gep(builder.bitcast(hashings, _INTS.as_pointer()), [builder.mul(values[2], values[2].type(5))])
    a, b, edge, mask, first = (builder.load(builder.gep(hashing, [_I32(row)]), align=4) for row in range(5))
    x, y, z = (builder.fptosi(lanes, _INTS) for lanes in values[3:6])
    hashes = builder.add(builder.add(x, edge), builder.add(builder.mul(y, a), builder.mul(z, b)))
    # Reading lanes back from memory is faster than extracting them, and an atomic load keeps LLVM to that.
    spilled = cgutils.alloca_once(builder, _INTS)
    builder.store(builder.shl(builder.add(builder.and_(hashes, mask), first), _INTS([2] * WIDTH)), spilled)
    entries = builder.bitcast(spilled, _I32.as_pointer())
    for number in range(QUAD):
        starts = (builder.gep(entries, [_I32(lane)]) for lane in range(number, WIDTH, QUAD))
        offsets = (builder.zext(builder.load_atomic(start, "monotonic", 4), ir.IntType(64)) for start in starts)
        yield [builder.bitcast(builder.gep(table, [offset]), _EDGE.as_pointer()) for offset in offsets]


@intrinsic
def load_corners(_: Any, table: Any, hashings: Any, group: Any, x: Any, y: Any, z: Any) -> Any:
    """Of the cells at the whole numbers `x`, `y` and `z`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        corners = []
        for addresses in _edges(context, builder, signature, values):
            edges = [builder.load(address, align=4) for address in addresses]
            halves = [_pick(builder, edges[at : at + 2], list(range(WIDTH))) for at in (0, 2)]
            corners += [_pick(builder, halves, [n for n in range(2 * WIDTH) if n // QUAD % 2 == e]) for e in (0, 1)]
        return context.make_tuple(builder, signature.return_type, corners)

    return types.UniTuple(_LANES, 8)(table, hashings, types.int64, x, y, z), lower


@intrinsic
def add_to_corners(_: Any, table: Any, hashings: Any, group: Any, x: Any, y: Any, z: Any, amounts: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        corners = cgutils.unpack_tuple(builder, values[6])
        for number, addresses in enumerate(_edges(context, builder, signature, values)):
            for level, address in enumerate(addresses):
                lanes = [end + level * QUAD + feature for end in (0, WIDTH) for feature in range(QUAD)]
                amount = _pick(builder, corners[2 * number : 2 * number + 2], lanes)
                builder.store(builder.fadd(builder.load(address, align=4), amount), address, align=4)

    return types.none(table, hashings, types.int64, x, y, z, amounts), lower
