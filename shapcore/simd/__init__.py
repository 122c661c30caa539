"""SIMD vector types and operations for numba kernels. The JIT decorators are in `jit`.

Vectors support +, -, * and / with each other and with scalars. Every operation also runs as plain
Python, on NumPy arrays.
"""

from shapcore.simd.arithmetic import maximum, minimum, power, reduce_min, reduce_sum, rint, sqrt
from shapcore.simd.masks import count_bits, find_lowest_bit, greater_equal, less, where
from shapcore.simd.memory import (
    LANE_COUNT,
    allocate_vectors,
    arange,
    full,
    full_like,
    load,
    make_record_dtype,
    pad_to_lanes,
    store,
    transpose,
)
from shapcore.simd.vectors import Vector

__all__ = [
    "LANE_COUNT",
    "Vector",
    "allocate_vectors",
    "arange",
    "count_bits",
    "find_lowest_bit",
    "full",
    "full_like",
    "greater_equal",
    "less",
    "load",
    "make_record_dtype",
    "maximum",
    "minimum",
    "pad_to_lanes",
    "power",
    "reduce_min",
    "reduce_sum",
    "rint",
    "sqrt",
    "store",
    "transpose",
    "where",
]
