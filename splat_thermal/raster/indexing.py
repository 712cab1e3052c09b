"""Moves lanes about: between vectors, and to and from the places that an int32 array names. Nothing is checked.

Reading an index back from memory is faster than extracting it from a vector, so kernels write a row of them first.
"""

from collections.abc import Iterator
from typing import Any

from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic

from splat_thermal.raster.lanes import _F32, _FLOATS, _I32, _INTS, _LANES, WIDTH, _address, _broadcast

_WIDE, _PAIR = ir.IntType(64), ir.VectorType(_F32, 2)


def _shuffles(orders: list[list[int]]) -> Any:
    """A function of a tuple of two or four vectors. Each order picks one result from all their lanes."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        halves = cgutils.unpack_tuple(builder, values[0])
        if len(halves) == 4:
            both = ir.VectorType(_I32, 2 * WIDTH)(list(range(2 * WIDTH)))
            halves = [builder.shuffle_vector(*halves[at : at + 2], both) for at in (0, 2)]
        results = [builder.shuffle_vector(*halves, _INTS(order)) for order in orders]
        return context.make_tuple(builder, signature.return_type, results)

    return intrinsic(lambda _, vectors: (vectors(vectors), lower))


# Four 4x4 blocks side by side to their four rows, and back.
transposed = _shuffles([[lane // 4 * WIDTH + 4 * row + lane % 4 for lane in range(WIDTH)] for row in range(4)])
zipped = _shuffles([[lane % 2 * WIDTH + lane // 2 + half for lane in range(WIDTH)] for half in (0, WIDTH // 2)])


def _at(context: Any, builder: Any, signature: Any, values: Any, argument: int) -> Any:
    """The address that an array and the argument after it name."""
    return _address(context, builder, types.none(*signature.args[argument:]), values[argument:])


@intrinsic
def store_indices(_: Any, indices: Any, start: Any, x: Any, y: Any, width: Any) -> Any:
    """Of the pixels that hold `x` and `y`, which must not be negative, in an image of that `width`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), _INTS.as_pointer())
        x, y = (builder.fptosi(lanes, _INTS) for lanes in values[2:4])
        builder.store(builder.add(builder.mul(y, _broadcast(builder, values[4])), x), address, align=4)

    return types.none(indices, start, x, y, types.int32), lower


@intrinsic
def copy_indices(_: Any, target: Any, to: Any, source: Any, start: Any, plus: Any) -> Any:
    """Sixteen of them, with `plus` added."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to, origin = (builder.bitcast(_at(context, builder, signature, values, n), _INTS.as_pointer()) for n in (0, 2))
        builder.store(builder.add(builder.load(origin, align=4), _broadcast(builder, values[4])), to, align=4)

    return types.none(target, to, source, start, types.int32), lower


def _places(context: Any, builder: Any, signature: Any, values: Any) -> Iterator[Any]:
    base, indices = (_at(context, builder, signature, values, n) for n in (0, 2))
    for lane in range(WIDTH):  # An atomic load keeps LLVM from joining them into a vector again.
        index = builder.load_atomic(builder.gep(indices, [_I32(lane)]), "monotonic", 4)
        yield builder.gep(base, [builder.zext(index, _WIDE)])


@intrinsic
def gather(_: Any, array: Any, base: Any, indices: Any, start: Any) -> Any:
    """The elements at `base + indices[start : start + 16]`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        lanes = _FLOATS(ir.Undefined)
        for lane, place in enumerate(_places(context, builder, signature, values)):
            lanes = builder.insert_element(lanes, builder.load(place), _I32(lane))
        return lanes

    return _LANES(array, base, indices, start), lower


@intrinsic
def gather_squares(_: Any, array: Any, base: Any, indices: Any, start: Any, width: Any) -> Any:
    """As `gather`, then the elements to the right of those, below them, and both, in an image of that `width`."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        rows, corners = [ir.VectorType(ir.DoubleType(), WIDTH)(ir.Undefined)] * 2, []
        for lane, place in enumerate(_places(context, builder, signature, values)):
            for row, address in enumerate((place, builder.gep(place, [values[4]]))):
                pair = builder.load(builder.bitcast(address, ir.DoubleType().as_pointer()), align=4)
                rows[row] = builder.insert_element(rows[row], pair, _I32(lane))
        for pairs in rows:
            both = builder.bitcast(pairs, ir.VectorType(_F32, 2 * WIDTH))
            corners += [builder.shuffle_vector(both, both, _INTS(list(range(odd, 2 * WIDTH, 2)))) for odd in (0, 1)]
        return context.make_tuple(builder, signature.return_type, corners)

    return types.UniTuple(_LANES, 4)(array, base, indices, start, types.int64), lower


@intrinsic
def add_pair(_: Any, target: Any, to: Any, source: Any, start: Any) -> Any:
    """Adds two neighbouring elements to two others."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        to, origin = (builder.bitcast(_at(context, builder, signature, values, n), _PAIR.as_pointer()) for n in (0, 2))
        builder.store(builder.fadd(builder.load(to, align=4), builder.load(origin, align=4)), to, align=4)

    return types.none(target, to, source, start), lower
