"""Sixteen float32 values as one Numba type, so that a kernel is vectorised because it says so.

Auto-vectorisation gives up on loops as short as a splat's. LLVM maps this type to whatever the processor has:
one AVX-512 register, two AVX2 registers or four NEON ones. Scalars broadcast. Arrays must be C-contiguous float32
and are addressed by flat index, unchecked.

Numba's disk cache watches only a kernel's own file: after a change here, delete the `__pycache__` folders.
"""

import operator
from collections.abc import Callable
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
type Lanes = Any

_F32, _I32 = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS, _BITS = (ir.VectorType(element, WIDTH) for element in (_F32, _I32, ir.IntType(1)))
_FAST = ("contract", "nsz", "reassoc")  # Not "nnan": the kernels rely on comparisons with NaN being false.

inline = numba.njit(forceinline=True, error_model="numpy")
serial = numba.njit(cache=True, error_model="numpy")
threaded = numba.njit(cache=True, error_model="numpy", parallel=True)


class _Vector(types.Type):
    def __init__(self, name: str, layout: ir.VectorType) -> None:
        self.layout = layout
        super().__init__(name)


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _Vector) -> None:
        super().__init__(manager, kind, kind.layout)


_LANES, _MASK = _Vector("Lanes", _FLOATS), _Vector("LaneMask", _BITS)


def _broadcast(builder: Any, scalar: Any) -> Any:
    empty = ir.VectorType(scalar.type, WIDTH)(ir.Undefined)
    return builder.shuffle_vector(builder.insert_element(empty, scalar, _I32(0)), empty, _INTS(None))


def _vectors(context: Any, builder: Any, signature: Any, values: Any) -> list[Any]:
    return [
        _broadcast(builder, context.cast(builder, value, kind, types.float32))
        if isinstance(kind, types.Number)
        else value
        for kind, value in zip(signature.args, values, strict=True)
    ]


def _call(builder: Any, name: str, result: ir.Type, *values: Any) -> Any:
    function = cgutils.get_or_insert_function(builder.module, ir.FunctionType(result, [v.type for v in values]), name)
    return builder.call(function, values, fastmath=_FAST if result in (_F32, _FLOATS) else ())


def _lowering(emit: Callable[..., Any]) -> Callable[..., Any]:
    return lambda context, builder, signature, values: emit(builder, *_vectors(context, builder, signature, values))


def _unary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return intrinsic(lambda _, a: (result(a), _lowering(emit)))


def _binary(emit: Callable[..., Any], result: Any = _LANES) -> Any:
    return intrinsic(lambda _, a, b: (result(a, b), _lowering(emit)))


def _define(operators: list[Any], function: Any) -> None:
    def select(a: Any, b: Any) -> Any:
        return (lambda a, b: function(a, b)) if isinstance(a, _Vector) or isinstance(b, _Vector) else None

    for symbol in operators:
        overload(symbol, strict=False, jit_options={"forceinline": True})(select)


_define([operator.add, operator.iadd], _binary(lambda ir_, a, b: ir_.fadd(a, b, flags=_FAST)))
_define([operator.sub, operator.isub], _binary(lambda ir_, a, b: ir_.fsub(a, b, flags=_FAST)))
_define([operator.mul, operator.imul], _binary(lambda ir_, a, b: ir_.fmul(a, b, flags=_FAST)))
_define([operator.truediv], _binary(lambda ir_, a, b: ir_.fdiv(a, b)))
_define([operator.lt], _binary(lambda ir_, a, b: ir_.fcmp_ordered("<", a, b), _MASK))
_define([operator.gt], _binary(lambda ir_, a, b: ir_.fcmp_ordered(">", a, b), _MASK))
_define([operator.and_], _binary(lambda ir_, a, b: ir_.and_(a, b), _MASK))

# `minimum` and `maximum` give their second argument when the first is NaN, so clamping also makes an index safe.
minimum = _binary(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered("<", a, b), a, b))
maximum = _binary(lambda ir_, a, b: ir_.select(ir_.fcmp_ordered(">", a, b), a, b))
spread = _unary(lambda ir_, a: a)
sqrt = _unary(lambda ir_, a: _call(ir_, "llvm.sqrt.v16f32", _FLOATS, a))
floor = _unary(lambda ir_, a: _call(ir_, "llvm.floor.v16f32", _FLOATS, a))
total = _unary(lambda ir_, a: _call(ir_, "llvm.vector.reduce.fadd.v16f32", _F32, _F32(0), a), types.float32)
any_of = _unary(
    lambda ir_, a: ir_.icmp_unsigned("!=", ir_.bitcast(a, ir.IntType(WIDTH)), ir.IntType(WIDTH)(0)), types.b1
)
_bits = _unary(lambda ir_, a: ir_.sitofp(ir_.bitcast(a, _INTS), _FLOATS))
_exact_sum = _binary(lambda ir_, a, b: ir_.fadd(a, b))  # Which the compiler may not rearrange.
_exact_difference = _binary(lambda ir_, a, b: ir_.fsub(a, b))
_times_power = _binary(  # a * 2**n, where b is ROUNDER + n.
    lambda ir_, a, b: ir_.bitcast(
        ir_.add(ir_.bitcast(a, _INTS), ir_.shl(ir_.bitcast(b, _INTS), _INTS([23] * WIDTH))), _FLOATS
    )
)


@intrinsic
def totals(_: Any, eight: Any) -> Any:
    """The totals of a tuple of eight, in the first lanes, for a third of the work of `total` on each."""

    def lower(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        vectors = cgutils.unpack_tuple(builder, values[0])
        for _level in range(4):  # Each level adds neighbouring lanes, and packs two vectors' results into one.
            pairs = zip(vectors[::2], vectors[1::2] or vectors, strict=True)
            halves = [_INTS(list(range(odd, 2 * WIDTH, 2))) for odd in (0, 1)]
            vectors = [builder.fadd(*(builder.shuffle_vector(a, b, half) for half in halves)) for a, b in pairs]
        return vectors[0]

    return _LANES(eight), lower


@intrinsic
def where(_: Any, mask: Any, a: Any, b: Any) -> Any:
    return _LANES(mask, a, b), _lowering(lambda ir_, mask, a, b: ir_.select(mask, a, b))


@intrinsic
def lane_numbers(_: Any) -> Any:
    return _LANES(), _lowering(lambda ir_: _FLOATS([float(lane) for lane in range(WIDTH)]))


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    return builder.gep(data, [context.cast(builder, values[1], signature.args[1], types.intp)])


def _is_flat(array: Any) -> bool:
    return isinstance(array, types.Array) and array.dtype == types.float32 and array.layout == "C"


@intrinsic
def load(_: Any, array: Any, start: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(
            builder.bitcast(_address(context, builder, signature, values), _FLOATS.as_pointer()), align=4
        )

    return (_LANES(array, start), lower) if _is_flat(array) else None


@intrinsic
def store(_: Any, array: Any, start: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, values), _FLOATS.as_pointer())
        builder.store(values[2], address, align=4)

    return (types.none(array, start, lanes), lower) if _is_flat(array) else None


@intrinsic
def prefetch(_: Any, array: Any, start: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address = _address(context, builder, signature, values)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), address, _I32(0), _I32(3), _I32(1))

    return types.none(array, start), lower


def _first(builder: Any, count: Any) -> Any:
    numbers = ir.VectorType(count.type, WIDTH)(list(range(WIDTH)))
    return builder.icmp_signed("<", numbers, _broadcast(builder, count))


@intrinsic
def _load_masked(_: Any, array: Any, start: Any, count: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, mask = _address(context, builder, signature, values), _first(builder, values[2])
        return _call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, address, _I32(4), mask, _FLOATS(None))

    return (_LANES(array, start, count), lower) if _is_flat(array) else None


@intrinsic
def _store_masked(_: Any, array: Any, start: Any, count: Any, lanes: Any) -> Any:
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        address, mask = _address(context, builder, signature, values), _first(builder, values[2])
        _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), values[3], address, _I32(4), mask)

    return (types.none(array, start, count, lanes), lower) if _is_flat(array) else None


@inline
def load_some(array: np.ndarray, start: int, count: int) -> Lanes:
    """The first `count` lanes at most; the rest are zero and their memory is not touched.

    Without AVX-512 a mask costs many times what a branch does, so a whole vector goes without one.
    """
    return load(array, start) if count >= WIDTH else _load_masked(array, start, count)


@inline
def store_some(array: np.ndarray, start: int, count: int, lanes: Lanes) -> None:
    if count >= WIDTH:
        store(array, start, lanes)
    else:
        _store_masked(array, start, count, lanes)


LOG2_E = float(np.log2(np.e))
ROUNDER = 1.5 * 2**23  # Adding it rounds a float32 to a whole number, which its lowest bits then hold.


@inline
def clamp(x: Lanes, low: Lanes, high: Lanes) -> Lanes:
    return minimum(maximum(x, low), high)


@inline
def aligned(count: int) -> np.ndarray:
    """Scratch memory that starts on a cache line, so that no vector straddles two."""
    spare = np.empty(count + WIDTH, np.float32)
    skip = np.int64(-np.int64(spare.ctypes.data) & 63) >> 2
    return spare[skip : skip + count]


@inline
def exp2(x: Lanes) -> Lanes:
    """2**x to a relative 4e-6, for x below 127."""
    return finish_exp2(begin_exp2(x))


@inline
def begin_exp2(x: Lanes) -> tuple[Lanes, Lanes]:
    x = maximum(x, -100.0)
    rounded = _exact_sum(x, ROUNDER)
    return rounded, _exact_difference(x, _exact_difference(rounded, ROUNDER))


@inline
def finish_exp2(begun: tuple[Lanes, Lanes]) -> Lanes:
    rounded, part = begun
    mantissa = 0.99999926 + part * (0.69312181 + part * (0.24024745 + part * (0.05591786 + part * 0.00957010)))
    return _times_power(mantissa, rounded)


@inline
def log2_at_most(x: Lanes) -> Lanes:
    """An upper bound on log2(x), too high by less than 0.09, read from the float's own bits."""
    return _bits(x) * 2.0**-23 - (127 - 0.0861)
