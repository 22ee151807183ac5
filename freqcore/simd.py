"""A 16-lane float32 vector type for Numba.

The inner loops are too short for the auto-vectoriser, so the kernels use vectors
explicitly. LLVM lowers them to whatever the CPU has: one AVX-512 register, two AVX2, four NEON.
Nothing here checks bounds.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

LANES = 16

# Numba supplies an intrinsic's first argument, which its own annotations do not say.
intrinsic: Callable[..., Any] = extending.intrinsic

_FLOAT, _INT = ir.FloatType(), ir.IntType(32)
_FLOATS, _INTS = ir.VectorType(_FLOAT, LANES), ir.VectorType(_INT, LANES)
_FUSE = ("contract",)  # Lets a * b + c become one instruction.

# 2^f on [-0.5, 0.5] to 2e-7, highest power first. It is exactly 1 at f = 0, where an error
# would compound over a slowly decaying state.
_EXP2_POLYNOMIAL = (0.00132647272, 0.00967151265, 0.0555073374, 0.240222421, 0.693146978, 1.0)
# log(1 + x) / x on [0, 1], to 2e-7.
_LOG1P_POLYNOMIAL = (
    -0.00833649754, 0.0433708499, -0.106677904, 0.176754933,
    -0.244704696, 0.332711867, -0.499971261, 0.999999775,
)  # fmt: skip
# Decays stop at 2^-60, which is zero to the result but keeps products clear of slow subnormals.
_LOWEST_POWER, _HIGHEST_POWER = -60.0, 127.0
_ROUNDER = 1.5 * 2**23  # Adding this leaves the nearest integer in a float32's low bits.


class _Vector(types.Type):
    def __init__(self) -> None:
        super().__init__(name="Vector")


_vector = _Vector()


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, numba_type: Any) -> None:
        super().__init__(manager, numba_type, _FLOATS)


def _floats(value: float) -> Any:
    return ir.Constant(_FLOATS, [value] * LANES)


def _repeat(builder: Any, scalar: Any) -> Any:
    empty = ir.Constant(ir.VectorType(scalar.type, LANES), None)
    first = builder.insert_element(empty, scalar, _INT(0))
    return builder.shuffle_vector(first, empty, ir.Constant(_INTS, None))


def _call(builder: Any, name: str, returns: Any, *values: Any, **options: Any) -> Any:
    kind = ir.FunctionType(returns, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, kind, name)
    return builder.call(function, values, **options)


def _element(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """Point at array[index], these being the intrinsic's first two arguments."""
    array_type, index_type = signature.args[:2]
    array = context.make_array(array_type)(context, builder, values[0])
    index = [
        context.cast(builder, value, kind, types.intp)
        for value, kind in zip(cgutils.unpack_tuple(builder, values[1]), index_type, strict=True)
    ]
    return cgutils.get_item_pointer(context, builder, array_type, array, index)


def _lanes_at(context: Any, builder: Any, signature: Any, values: Any) -> tuple[Any, Any, Any]:
    """Pointer, alignment and mask for array[index] onwards; the last argument counts lanes."""
    pointer = builder.bitcast(_element(context, builder, signature, values), _FLOATS.as_pointer())
    count = _repeat(builder, builder.trunc(values[-1], _INT))
    return pointer, _INT(4), builder.icmp_signed("<", ir.Constant(_INTS, [*range(LANES)]), count)


@intrinsic
def zeros(typing: Any) -> Any:
    """A vector of zeros."""
    return _vector(), lambda *_: _floats(0.0)


@intrinsic
def broadcast(typing: Any, array: Any, index: Any) -> Any:
    """array[index] in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeat(builder, builder.load(_element(context, builder, signature, values)))

    return _vector(array, index), emit


@intrinsic
def load(typing: Any, array: Any, index: Any, count: Any) -> Any:
    """`count` consecutive values from array[index] on; the other lanes are zero."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        where = _lanes_at(context, builder, signature, values)
        return _call(builder, "llvm.masked.load.v16f32.p0", _FLOATS, *where, _floats(0.0))

    return _vector(array, index, types.int64), emit


@intrinsic
def store(typing: Any, array: Any, index: Any, vector: Any, count: Any) -> Any:
    """Write the first `count` lanes to array[index] onwards."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        where = _lanes_at(context, builder, signature, values)
        _call(builder, "llvm.masked.store.v16f32.p0", ir.VoidType(), values[2], *where)

    return types.void(array, index, vector, types.int64), emit


@intrinsic
def prefetch(typing: Any, array: Any, index: Any) -> Any:
    """Start bringing array[index] into the cache."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> None:
        pointer = _element(context, builder, signature, values)
        _call(builder, "llvm.prefetch.p0", ir.VoidType(), pointer, _INT(0), _INT(3), _INT(1))

    return types.void(array, index), emit


@intrinsic
def total(typing: Any, vector: Any) -> Any:
    """The sum of the lanes."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        name = "llvm.vector.reduce.fadd.v16f32"
        return _call(builder, name, _FLOAT, _FLOAT(-0.0), values[0], fastmath=("reassoc",))

    return types.float32(vector), emit


def _polynomial(builder: Any, coefficients: tuple[float, ...], x: Any) -> Any:
    result = _floats(coefficients[0])
    for coefficient in coefficients[1:]:
        product = builder.fmul(result, x, flags=_FUSE)
        result = builder.fadd(product, _floats(coefficient), flags=_FUSE)
    return result


def _limited(builder: Any, x: Any, beyond: str, limit: float) -> Any:
    """Unlike minnum and maxnum, this is one instruction and keeps NaN."""
    return builder.select(builder.fcmp_ordered(beyond, x, _floats(limit)), _floats(limit), x)


def _exp2(builder: Any, power: Any) -> Any:
    """A polynomial in the fraction, with the whole part added to its exponent bits."""
    power = _limited(builder, _limited(builder, power, "<", _LOWEST_POWER), ">", _HIGHEST_POWER)
    rounded = builder.fadd(power, _floats(_ROUNDER))
    fraction = builder.fsub(power, builder.fsub(rounded, _floats(_ROUNDER)))
    bits = builder.bitcast(_polynomial(builder, _EXP2_POLYNOMIAL, fraction), _INTS)
    whole = builder.shl(builder.bitcast(rounded, _INTS), ir.Constant(_INTS, [23] * LANES))
    return builder.bitcast(builder.add(bits, whole), _FLOATS)


@intrinsic
def exp2(typing: Any, vector: Any) -> Any:
    """2^x. A libm call would not vectorise."""
    return _vector(vector), lambda context, builder, signature, values: _exp2(builder, values[0])


@intrinsic
def splat(typing: Any, number: Any) -> Any:
    """A number in every lane."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _repeat(builder, context.cast(builder, values[0], number, types.float32))

    return _vector(number), emit


@intrinsic
def swapped(typing: Any, vector: Any) -> Any:
    """Each even lane changes places with the next: a complex number's two parts."""
    order = ir.Constant(_INTS, [lane ^ 1 for lane in range(LANES)])
    return _vector(vector), lambda context, builder, _, x: builder.shuffle_vector(x[0], x[0], order)


@intrinsic
def relu(typing: Any, vector: Any) -> Any:
    return _vector(vector), lambda context, builder, _, x: _limited(builder, x[0], "<", 0.0)


@intrinsic
def in_octaves(typing: Any, vector: Any) -> Any:
    """x / log 2, whose `exp2` is e^x."""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.fmul(values[0], _floats(1 / math.log(2)))

    return _vector(vector), emit


@intrinsic
def softplus(typing: Any, vector: Any) -> Any:
    """max(x, 0) + log(1 + e^-|x|)"""

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        size = _call(builder, "llvm.fabs.v16f32", _FLOATS, values[0])
        small = _exp2(builder, builder.fmul(size, _floats(-1 / math.log(2))))
        rest = builder.fmul(small, _polynomial(builder, _LOG1P_POLYNOMIAL, small), flags=_FUSE)
        return builder.fadd(_limited(builder, values[0], "<", 0.0), rest, flags=_FUSE)

    return _vector(vector), emit


def _define_operator(python_operator: Callable[..., Any], instruction: str) -> None:
    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return getattr(builder, instruction)(*values, flags=_FUSE)

        return _vector(left, right), emit

    @overload(python_operator)
    def for_vectors(left, right):  # type: ignore[no-untyped-def]  # Must match the lambda.
        return (lambda left, right: apply(left, right)) if left == right == _vector else None


_define_operator(operator.add, "fadd")
_define_operator(operator.iadd, "fadd")
_define_operator(operator.sub, "fsub")
_define_operator(operator.mul, "fmul")
