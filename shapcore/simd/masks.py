"""Comparisons and selection. A mask is a uint64 whose bit k corresponds to lane k."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types

from shapcore.simd.jit import compile_inline_helper
from shapcore.simd.vectors import (
    Decorator,
    IntrinsicCall,
    Vector,
    find_widest_type,
    register_elementwise,
    register_lowering,
)


def _make_lane_bits(width: int) -> np.ndarray:
    return np.uint64(1) << np.arange(width, dtype=np.uint64)


def _pack_flags(flags: np.ndarray) -> np.uint64:
    return _make_lane_bits(len(flags))[flags].sum()


def _register_comparison(symbol: str) -> Decorator:
    def emit(builder: Any, a: Any, b: Any) -> Any:
        bits = builder.bitcast(builder.fcmp_ordered(symbol, a, b), ir.IntType(a.type.count))
        return builder.zext(bits, ir.IntType(64))

    return register_elementwise(emit, types.uint64)


@_register_comparison("<")
def less(a: Vector, b: Vector) -> np.uint64:
    """Return the mask of the lanes in which a < b. A NaN compares false."""
    return _pack_flags(a < b)


@_register_comparison(">=")
def greater_equal(a: Vector, b: Vector) -> np.uint64:
    """Return the mask of the lanes in which a ≥ b. A NaN compares false."""
    return _pack_flags(a >= b)


def _emit_where(call: IntrinsicCall) -> Any:
    builder, width = call.builder, call.signature.return_type.width
    mask = call.context.cast(builder, call.values[0], call.signature.args[0], types.uint64)
    bits = builder.trunc(mask, ir.IntType(width))
    flags = builder.bitcast(bits, ir.VectorType(ir.IntType(1), width))
    return builder.select(flags, *call.convert_operands(first=1))


@register_lowering(lambda mask, a, b: find_widest_type(a, b), _emit_where)
def where(mask: Any, a: Vector, b: Vector) -> Vector:
    """Return `a` in the lanes of `mask` and `b` in the others. One of them can be a scalar."""
    return np.where(np.uint64(mask) & _make_lane_bits(np.broadcast(a, b).size), a, b)


@register_lowering(lambda mask: types.int64, lambda call: call.builder.ctpop(call.values[0]))
def count_bits(mask: np.uint64) -> int:
    """Return the number of set bits."""
    return int(mask).bit_count()


@compile_inline_helper
def find_lowest_bit(mask: np.uint64) -> int:
    """Return the index of the lowest set bit of a nonzero mask."""
    return count_bits(~mask & (mask - np.uint64(1)))
