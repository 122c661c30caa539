"""Elementwise functions and reductions of vectors. The arguments must not contain NaN."""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from shapcore.simd.jit import compile_helper
from shapcore.simd.masks import less, where
from shapcore.simd.vectors import Vector, register_elementwise

_MANTISSA_BITS, _EXPONENT_BIAS = 52, 1023  # of a float64
# Taylor coefficients to double precision, highest order first: of log₂((1 + s) / (1 − s)) / s in
# s², and of 2^f in f.
_LOG2_SERIES = tuple(2 / math.log(2) / (2 * k + 1) for k in reversed(range(10)))
_EXP2_SERIES = tuple(math.log(2) ** k / math.factorial(k) for k in reversed(range(14)))


def _emit_intrinsic(builder: Any, name: str, return_type: Any, *values: Any) -> Any:
    """Call the LLVM intrinsic `name`, overloaded on the vector type of the last value."""
    vector_type = values[-1].type
    symbol = f"llvm.{name}.v{vector_type.count}{vector_type.element.intrinsic_name}"
    signature = ir.FunctionType(return_type, [value.type for value in values])
    function = cgutils.get_or_insert_function(builder.module, signature, symbol)
    return builder.call(function, values, fastmath=("reassoc", "nnan", "nsz"))


@register_elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered("<", a, b), a, b))
def minimum(a: Vector, b: Vector) -> Vector:
    return np.minimum(a, b)


@register_elementwise(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
def maximum(a: Vector, b: Vector) -> Vector:
    return np.maximum(a, b)


@register_elementwise(lambda builder, a: _emit_intrinsic(builder, "sqrt", a.type, a))
def sqrt(a: Vector) -> Vector:
    return np.sqrt(a)


@register_elementwise(lambda builder, a: _emit_intrinsic(builder, "rint", a.type, a))
def rint(a: Vector) -> Vector:
    return np.rint(a)


def _emit_reduce_sum(builder: Any, a: Any) -> Any:
    return _emit_intrinsic(builder, "vector.reduce.fadd", ir.DoubleType(), ir.DoubleType()(0), a)


@register_elementwise(_emit_reduce_sum, types.float64)
def reduce_sum(a: Vector) -> float:
    """Return the sum of the lanes of a float64 vector."""
    return a.sum()


@register_elementwise(
    lambda builder, a: _emit_intrinsic(builder, "vector.reduce.fmin", ir.DoubleType(), a),
    types.float64,
)
def reduce_min(a: Vector) -> float:
    """Return the minimum of the lanes of a float64 vector."""
    return a.min()


def _emit_extract_exponent(builder: Any, a: Any) -> Any:
    # AVX2 converts between float64 and int32, but not int64.
    int64, int32 = (ir.VectorType(ir.IntType(bits), a.type.count) for bits in (64, 32))
    biased = builder.trunc(builder.lshr(builder.bitcast(a, int64), int64(_MANTISSA_BITS)), int32)
    return builder.sitofp(builder.sub(biased, int32(_EXPONENT_BIAS)), a.type)


@register_elementwise(_emit_extract_exponent)
def _extract_exponent(a: Vector) -> Vector:
    """Return floor(log₂ a) for a ≥ 0, and -1023 for zero and subnormal values."""
    return (a.view(np.int64) >> _MANTISSA_BITS) - float(_EXPONENT_BIAS)


def _emit_exp2(builder: Any, n: Any) -> Any:
    int64, int32 = (ir.VectorType(ir.IntType(bits), n.type.count) for bits in (64, 32))
    biased = builder.zext(builder.add(builder.fptosi(n, int32), int32(_EXPONENT_BIAS)), int64)
    return builder.bitcast(builder.shl(biased, int64(_MANTISSA_BITS)), n.type)


@register_elementwise(_emit_exp2)
def _make_power_of_two(n: Vector) -> Vector:
    """Return 2ⁿ for integer values n from -1022 to 1023."""
    return np.exp2(n)


@compile_helper
def _evaluate_polynomial(coefficients: tuple[float, ...], x: Vector) -> Vector:
    value = x * coefficients[0] + coefficients[1]
    for coefficient in coefficients[2:]:
        value = value * x + coefficient
    return value


@compile_helper
def power(a: Vector, exponent: float) -> Vector:
    """Return a^exponent for float64 a ≥ 0 and exponent > 0. LLVM's `pow` is not vectorized."""
    binary_exponent = _extract_exponent(a * math.sqrt(2))
    mantissa = a * _make_power_of_two(0.0 - binary_exponent)  # in [1/√2, √2)
    s = (mantissa - 1.0) / (mantissa + 1.0)
    log2 = (binary_exponent + s * _evaluate_polynomial(_LOG2_SERIES, s * s)) * exponent
    log2 = minimum(maximum(log2, 1 - _EXPONENT_BIAS), _EXPONENT_BIAS)
    integer_part = rint(log2)
    fraction = _evaluate_polynomial(_EXP2_SERIES, log2 - integer_part)
    return where(less(0.0, a), _make_power_of_two(integer_part) * fraction, 0.0)
