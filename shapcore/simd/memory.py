"""Creating, loading, storing and transposing vectors.

`load` and `store` accept two kinds of array. In an array from `allocate_vectors`, each item is one
vector of any width. In a C-contiguous float64 array, a vector is `LANE_COUNT` consecutive elements
of the last axis, whose length should come from `pad_to_lanes`.
"""

import math
from functools import cache
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils

from shapcore.simd.jit import SIMD_EXTENSIONS, compile_helper, compile_inline_helper
from shapcore.simd.vectors import IntrinsicCall, Vector, VectorType, register_lowering

_HAS_AVX512 = "X86_V4" in SIMD_EXTENSIONS.get("baseline", []) + SIMD_EXTENSIONS.get("found", [])
LANE_COUNT = 8 if _HAS_AVX512 else 4  # float64 values in one register
_NATIVE_TYPE = VectorType(types.float64, LANE_COUNT)
_CACHE_LINE_BYTES = 64


def make_record_dtype(*fields: Any) -> np.dtype:
    """Return a dtype whose fields are attributes, in plain Python as in compiled code."""
    return np.dtype((np.record, np.dtype(list(fields), align=True)))


@cache
def _make_vector_dtype(dtype: Any, width: int) -> np.dtype:
    return make_record_dtype(("lanes", dtype, (width,)))


def allocate_vectors(shape: tuple[int, ...], dtype: Any, width: int) -> np.ndarray:
    """Return an aligned array of zero vectors. `array["lanes"]` is a view of their elements.

    `width` is part of the dtype, so numba compiles a kernel once for each width.
    """
    item = _make_vector_dtype(dtype, width)
    buffer = np.zeros(math.prod(shape) * item.itemsize + _CACHE_LINE_BYTES, np.uint8)
    return np.ndarray(shape, item, buffer, offset=-buffer.ctypes.data % _CACHE_LINE_BYTES)


@compile_helper
def pad_to_lanes(count: int) -> int:
    """Round `count` up to a multiple of `LANE_COUNT`."""
    return (count + LANE_COUNT - 1) // LANE_COUNT * LANE_COUNT


def _infer_vector_type(array: Any) -> Any:
    """Return the type of the vectors in an array type, or None if it cannot hold any."""
    if isinstance(array.dtype, types.Record):
        field: Any = array.dtype.typeof("lanes")
        return VectorType(field.dtype, field.shape[0])
    return _NATIVE_TYPE if array.dtype == types.float64 and array.layout == "C" else None


def _get_vector_view(array: np.ndarray, index: tuple[Any, ...]) -> np.ndarray:
    if array.dtype.names:
        return array["lanes"][index]
    return array[index[:-1]][index[-1] : index[-1] + LANE_COUNT]


def _emit_address(call: IntrinsicCall) -> Any:
    """Emit the address of `array[index]`, which are the first two arguments."""
    array, index_types = call.signature.args[:2]
    parts = zip(cgutils.unpack_tuple(call.builder, call.values[1]), index_types, strict=True)
    index = [call.context.cast(call.builder, part, source, types.intp) for part, source in parts]
    return call.emit_pointer(index, _infer_vector_type(array))


@register_lowering(
    lambda array, index: _infer_vector_type(array),
    lambda call: call.builder.load(_emit_address(call), align=4),
)
def load(array: np.ndarray, index: tuple[Any, ...]) -> Vector:
    """Return the vector at `index`, a tuple of non-negative integers."""
    return _get_vector_view(array, index).copy()


def _emit_store(call: IntrinsicCall) -> Any:
    value = call.convert_argument(2, _infer_vector_type(call.signature.args[0]))
    call.builder.store(value, _emit_address(call), align=4)
    return call.context.get_dummy_value()


@register_lowering(lambda array, index, value: types.none, _emit_store)
def store(array: np.ndarray, index: tuple[Any, ...], value: Vector) -> None:
    """Write a vector, or a broadcast scalar, at `index`."""
    _get_vector_view(array, index)[:] = value


@register_lowering(lambda value: _NATIVE_TYPE, lambda call: call.convert_argument(0, _NATIVE_TYPE))
def full(value: float) -> Vector:
    """Return a float64 vector with `value` in each of `LANE_COUNT` lanes."""
    return np.full(LANE_COUNT, float(value))


@register_lowering(
    lambda array, value: _infer_vector_type(array),
    lambda call: call.convert_argument(1, call.signature.return_type),
)
def full_like(array: np.ndarray, value: float) -> Vector:
    """Return `value` broadcast to the item type of `array`, which is from `allocate_vectors`."""
    return np.full(array["lanes"].shape[-1], value, array["lanes"].dtype)


def _emit_arange(call: IntrinsicCall) -> Any:
    start = call.convert_argument(0, _NATIVE_TYPE)
    return call.builder.fadd(start, start.type([float(lane) for lane in range(LANE_COUNT)]))


@register_lowering(lambda start: _NATIVE_TYPE, _emit_arange)
def arange(start: int) -> Vector:
    """Return the float64 vector (start, start + 1, ...) of `LANE_COUNT` lanes."""
    return np.arange(start, start + LANE_COUNT, dtype=float)


def _emit_interleave(call: IntrinsicCall) -> Any:
    width = call.signature.args[0].width
    order = [lane + offset for lane in range(width) for offset in (0, width)]
    shuffles = [ir.VectorType(cgutils.int32_t, width)(order[k : k + width]) for k in (0, width)]
    halves = [call.builder.shuffle_vector(*call.values, shuffle) for shuffle in shuffles]
    return call.context.make_tuple(call.builder, call.signature.return_type, halves)


@register_lowering(lambda a, b: types.UniTuple(a, 2), _emit_interleave)
def _interleave(a: Vector, b: Vector) -> tuple[Vector, ...]:
    """Return the two halves of (a0, b0, a1, b1, ...)."""
    return tuple(np.column_stack([a, b]).reshape(2, -1))


@compile_inline_helper
def transpose(rows: Any) -> Any:
    """Transpose a tuple of eight vectors of eight lanes."""
    for _ in range(3):
        first_half = _interleave(rows[0], rows[4]) + _interleave(rows[1], rows[5])
        rows = first_half + _interleave(rows[2], rows[6]) + _interleave(rows[3], rows[7])
    return rows
