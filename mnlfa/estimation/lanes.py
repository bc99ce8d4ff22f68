"""Arithmetic on eight numbers at a time, for use inside compiled kernels.

The likelihood's loops run over a few dozen persons or nodes, too few for the compiler's own
vectoriser, and numba's ``exp`` and ``log`` take one number at a time. A ``Lanes`` value is an
LLVM vector, which becomes the SIMD instructions of whatever processor compiles it. It takes
``+ - * /`` with other lanes or with a float.

Nothing here checks bounds: an array must have room for ``WIDTH`` numbers from the given index.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from mnlfa.compiled import helper

WIDTH = 8
Lanes = Any

_REALS = ir.VectorType(ir.DoubleType(), WIDTH)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS = 52
_LOG_2 = math.log(2)
# Adding this to a number rounds it, and leaves its biased binary exponent in the lowest bits.
_ROUNDER = 1.5 * 2.0**_MANTISSA_BITS + 1023
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(10))
_LOG_SERIES = tuple(2 / (2 * power + 1) for power in range(7))


class _LanesType(types.Type):  # type: ignore[misc]
    pass


_lanes = _LanesType("Lanes")
register_model(_LanesType)(lambda manager, kind: models.PrimitiveModel(manager, kind, _REALS))


def _spread(builder: Any, value: Any) -> Any:
    """Return lanes as they are, and a float in every lane."""
    if value.type == _REALS:
        return value
    first = builder.insert_element(_REALS(ir.Undefined), value, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


def _lanewise(function: Any, result: Any = _lanes) -> Callable[[Any], Any]:
    """Make ``function`` callable in kernels, as the instructions that the decorated one emits."""

    def register(emit: Any) -> Any:
        def infer(first: Any, second: Any = None, /) -> Any:
            kinds = {first, second} - {None}
            return result if _lanes in kinds and kinds <= {_lanes, types.float64} else None

        def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            return emit(builder, *(_spread(builder, argument) for argument in arguments))

        target = function or emit
        type_callable(target)(lambda context: infer)
        for kinds in [_lanes], [_lanes, _lanes], [_lanes, types.float64], [types.float64, _lanes]:
            lower_builtin(target, *kinds)(lower)
        return target

    return register


def _arithmetic(instruction: str) -> Any:
    return lambda builder, a, b: getattr(builder, instruction)(a, b, flags=["contract"])


for _name, _instruction in ("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv"):
    for _operator in _name, "i" + _name:
        _lanewise(getattr(operator, _operator))(_arithmetic(_instruction))


@_lanewise(None)
def maximum(builder: Any, a: Any, b: Any) -> Any:
    """Return the larger of ``a`` and ``b`` in each lane."""
    return builder.select(builder.fcmp_ordered(">", a, b), a, b)


@_lanewise(None)
def above(builder: Any, a: Any, b: Any) -> Any:
    """Return 1 in the lanes where ``a > b``, and 0 in the others."""
    return builder.select(builder.fcmp_ordered(">", a, b), _REALS(1.0), _REALS(0.0))


@_lanewise(None)
def sqrt(builder: Any, a: Any) -> Any:
    """Return the square root of each lane."""
    kind = ir.FunctionType(_REALS, [_REALS])
    root = cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f64")
    return builder.call(root, [a])


@_lanewise(None, types.boolean)
def any_above(builder: Any, a: Any, b: Any) -> Any:
    """Return whether ``a > b`` in some lane."""
    mask = builder.bitcast(builder.fcmp_ordered(">", a, b), ir.IntType(WIDTH))
    return builder.icmp_unsigned("!=", mask, mask.type(0))


@_lanewise(None, types.float64)
def total(builder: Any, a: Any) -> Any:
    """Return the sum of the lanes."""
    return _fold(builder, a, _arithmetic("fadd"))


@_lanewise(None, types.float64)
def largest(builder: Any, a: Any) -> Any:
    """Return the largest of the lanes."""
    return _fold(builder, a, maximum)


@_lanewise(None, types.float64)
def first(builder: Any, a: Any) -> Any:
    """Return the first lane."""
    return builder.extract_element(a, ir.IntType(32)(0))


def _fold(builder: Any, a: Any, combine: Any) -> Any:
    while a.type.count > 1:
        half = a.type.count // 2
        indices = ir.VectorType(ir.IntType(32), half)
        low = builder.shuffle_vector(a, a, indices(list(range(half))))
        high = builder.shuffle_vector(a, a, indices(list(range(half, 2 * half))))
        a = combine(builder, low, high)
    return builder.extract_element(a, ir.IntType(32)(0))


@_lanewise(None)
def _low_bits_to_exponent(builder: Any, a: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(a, _BITS), _BITS(_MANTISSA_BITS)), _REALS)


@_lanewise(None)
def _exponent_to_low_bits(builder: Any, a: Any, carrier: Any) -> Any:
    exponent = builder.lshr(builder.bitcast(a, _BITS), _BITS(_MANTISSA_BITS))
    return builder.bitcast(builder.or_(exponent, builder.bitcast(carrier, _BITS)), _REALS)


def _intrinsic(function: Any) -> Any:
    return extending.intrinsic(function)


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    kind = signature.args[0]
    array = context.make_array(kind)(context, builder, arguments[0])
    index = cgutils.unpack_tuple(builder, arguments[1]) if kind.ndim > 1 else [arguments[1]]
    element = cgutils.get_item_pointer(context, builder, kind, array, index)
    return builder.bitcast(element, _REALS.as_pointer())


def _index_type(array: Any) -> Any:
    return types.UniTuple(types.intp, array.ndim) if array.ndim > 1 else types.intp


@_intrinsic
def load(typing: Any, array: Any, index: Any) -> Any:
    """Read the numbers that start at ``index`` of a C-ordered float array."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_address(context, builder, signature, arguments), typ=_REALS, align=8)

    return _lanes(array, _index_type(array)), emit


@_intrinsic
def store(typing: Any, array: Any, index: Any, value: Any) -> Any:
    """Write lanes into a C-ordered float array, starting at ``index``."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        builder.store(arguments[2], _address(context, builder, signature, arguments), align=8)

    return types.void(array, _index_type(array), _lanes), emit


@_intrinsic
def full(typing: Any, value: Any) -> Any:
    """Return ``value`` in every lane."""
    return _lanes(types.float64), lambda context, builder, _, values: _spread(builder, values[0])


@_intrinsic
def positions(typing: Any) -> Any:
    """Return 0, 1, ... 7."""
    return _lanes(), lambda *_: _REALS([float(lane) for lane in range(WIDTH)])


@helper
def clip(x: Lanes, limit: float) -> Lanes:
    """Return ``x``, kept within ``limit`` of 0."""
    return 0.0 - maximum(0.0 - maximum(x, -limit), -limit)


@helper
def exp(x: Lanes) -> Lanes:
    """Return e ** x with a relative error under 1e-11, for x < 709. It bottoms out at e ** -700."""
    x = maximum(x, -700.0)
    rounded = x * (1 / _LOG_2) + _ROUNDER
    r = x - (rounded - _ROUNDER) * _LOG_2
    c, r2 = _EXP_SERIES, r * r
    r4 = r2 * r2
    # Grouped so that the processor can work on the terms side by side.
    low = (c[0] + c[1] * r) + r2 * (c[2] + c[3] * r)
    high = (c[4] + c[5] * r) + r2 * (c[6] + c[7] * r) + r4 * (c[8] + c[9] * r)
    return (low + r4 * high) * _low_bits_to_exponent(rounded)


@helper
def log(x: Lanes) -> Lanes:
    """Return the natural logarithm with an absolute error under 1e-12, for 1e-300 < x < 1e300."""
    carrier = 2.0**_MANTISSA_BITS
    biased = _exponent_to_low_bits(x * math.sqrt(2.0), carrier)
    power = _low_bits_to_exponent(biased)
    s = (x - power) / (x + power)
    c, s2 = _LOG_SERIES, s * s
    s4 = s2 * s2
    series = (c[0] + c[1] * s2) + s4 * ((c[2] + c[3] * s2) + s4 * (c[4] + c[5] * s2 + c[6] * s4))
    return (biased - (carrier + 1023)) * _LOG_2 + s * series
