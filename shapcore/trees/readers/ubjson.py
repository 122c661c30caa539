"""A decoder for the subset of Universal Binary JSON that XGBoost writes.

Typed arrays become NumPy views, so a model is read much faster than from JSON.
"""

import struct
from typing import Any

import numpy as np

_CODES = dict(zip(b"iUIlLdD", "bBhiqfd", strict=True))
_NUMBERS = {marker: struct.Struct(f">{code}") for marker, code in _CODES.items()}
_DTYPES = {marker: np.dtype(f">{code}") for marker, code in _CODES.items()}
# Lengths are read as unsigned, so that a negative one fails instead of seeking backwards.
_LENGTHS = {marker: struct.Struct(f">{_CODES[marker].upper()}") for marker in b"iUIlL"}
_CONSTANTS = {ord("T"): True, ord("F"): False, ord("Z"): None}
_STRING, _ARRAY, _ARRAY_END, _OBJECT, _OBJECT_END, _TYPE, _COUNT = b"S[]{}$#"

# Each function takes the start offset, and returns a value and its end offset.


def decode(data: bytes) -> Any:
    """Decode one value, or raise ValueError."""
    try:
        return _read_value(data, 0)[0]
    except (IndexError, KeyError, OverflowError, struct.error) as error:
        raise ValueError("not UBJSON") from error


def _read_value(data: bytes, offset: int) -> tuple[Any, int]:
    marker = data[offset]
    if marker == _ARRAY and data[offset + 1] == _TYPE:
        return _read_numbers(data, offset + 2)
    if marker == _ARRAY:
        return _read_list(data, offset + 1)
    if marker == _OBJECT:
        return _read_object(data, offset + 1)
    if marker == _STRING:
        return _read_string(data, offset + 1)
    if marker in _NUMBERS:
        return _NUMBERS[marker].unpack_from(data, offset + 1)[0], offset + 1 + _NUMBERS[marker].size
    return _CONSTANTS[marker], offset + 1


def _read_length(data: bytes, offset: int) -> tuple[int, int]:
    layout = _LENGTHS[data[offset]]
    return layout.unpack_from(data, offset + 1)[0], offset + 1 + layout.size


def _read_string(data: bytes, offset: int) -> tuple[str, int]:
    length, offset = _read_length(data, offset)
    return data[offset : offset + length].decode(), offset + length


def _read_numbers(data: bytes, offset: int) -> tuple[np.ndarray, int]:
    length, start = _read_length(data, offset + 2)  # after the type and a "#"
    numbers = np.frombuffer(data, _DTYPES[data[offset]], length, start)
    return numbers, start + numbers.nbytes


def _read_list(data: bytes, offset: int) -> tuple[list[Any], int]:
    items: list[Any] = []
    length, offset = _read_length(data, offset + 1) if data[offset] == _COUNT else (None, offset)
    while data[offset] != _ARRAY_END if length is None else len(items) < length:
        item, offset = _read_value(data, offset)
        items.append(item)
    return items, offset + (length is None)


def _read_object(data: bytes, offset: int) -> tuple[dict[str, Any], int]:
    members = {}
    while data[offset] != _OBJECT_END:
        key, offset = _read_string(data, offset)
        members[key], offset = _read_value(data, offset)
    return members, offset + 1
