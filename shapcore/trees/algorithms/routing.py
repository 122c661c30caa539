"""Evaluates split rules, for one value or for a word of 64 rows.

A row mask is a uint64 whose bit k corresponds to row k of a word.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from shapcore.simd import (
    allocate_vectors,
    find_lowest_bit,
    less,
    load,
    make_record_dtype,
)
from shapcore.simd.jit import compile_helper, compile_inline_helper

ROWS_PER_WORD = 64
FULL_MASK = np.uint64(2**64 - 1)

# Rule kinds. With each of them, NaN follows `default_left`.
NUMERIC = 0  # a value below `threshold` goes left
ZERO_AS_MISSING = 1  # the same, but a value within ZERO_TOLERANCE of zero is treated as NaN
CATEGORICAL = 2  # a code in the set goes right; a value below `threshold` is an invalid code
ZERO_TOLERANCE = float(np.float32(1e-35))

RULE = make_record_dtype(
    ("threshold", "f8"),
    ("feature", "u4"),
    ("set_start", "i4"),  # the category set is the bitset `sets[set_start : set_start + set_words]`
    ("set_words", "i4"),
    ("kind", "u1"),
    ("default_left", "?"),
)


class PackedRows(NamedTuple):
    """Rows as float64 vectors of one word each. The last word is padded with zeros."""

    columns: np.ndarray  # [words, features]
    nan_masks: np.ndarray  # [words, features]
    row_count: int

    @classmethod
    def from_array(cls, rows: np.ndarray) -> PackedRows:
        row_count, feature_count = rows.shape
        words, remainder = divmod(row_count, ROWS_PER_WORD)
        shape = (words + (remainder > 0), feature_count)
        columns = allocate_vectors(shape, np.float64, ROWS_PER_WORD)
        by_row = columns["lanes"].transpose(0, 2, 1)
        by_row[:words] = rows[: row_count - remainder].reshape(words, ROWS_PER_WORD, feature_count)
        by_row[words:, :remainder] = rows[row_count - remainder :]
        nan_bytes = np.packbits(np.isnan(columns["lanes"]), axis=-1, bitorder="little")
        return cls(columns, nan_bytes.view(np.uint64).reshape(shape), row_count)

    def to_array(self) -> np.ndarray:
        return np.concatenate(self.columns["lanes"].transpose(0, 2, 1))[: self.row_count]

    def iter_chunks(self, words: int) -> Iterator[PackedRows]:
        for start in range(0, len(self.columns), words):
            row_count = min(words * ROWS_PER_WORD, self.row_count - start * ROWS_PER_WORD)
            chunk = slice(start, start + words)
            yield PackedRows(self.columns[chunk], self.nan_masks[chunk], row_count)


@compile_inline_helper
def get_row_mask(word: int, row_count: int) -> np.uint64:
    """Return the mask of the rows of `word` that are not padding."""
    return FULL_MASK >> np.uint64(max((word + 1) * ROWS_PER_WORD - row_count, 0))


@compile_inline_helper
def is_left_branch(rule: np.record, sets: np.ndarray, value: float) -> bool:
    """Return whether `value` goes left."""
    if np.isnan(value) or (rule.kind == ZERO_AS_MISSING and abs(value) <= ZERO_TOLERANCE):
        return rule.default_left
    if rule.kind != CATEGORICAL:
        return value < rule.threshold
    if not rule.threshold <= value < 64 * rule.set_words:
        return True
    code = np.int64(value)
    return not sets[rule.set_start + (code >> 6)] >> np.uint64(code & 63) & np.uint64(1)


@compile_inline_helper
def compute_left_mask(
    rule: np.record, sets: np.ndarray, rows: PackedRows, word: int, active: np.uint64
) -> np.uint64:
    """Return the mask of the rows of `word` that go left. Bits outside `active` are undefined."""
    index = (np.uint64(word), rule.feature)
    if rule.kind != NUMERIC:
        return _route_row_by_row(rule, sets, rows.columns[index]["lanes"], active)
    if rows.row_count == 1:
        return np.uint64(is_left_branch(rule, sets, rows.columns[index]["lanes"][0]))
    left = less(load(rows.columns, index), rule.threshold)  # false for NaN
    return left | rows.nan_masks[index] * np.uint64(rule.default_left)


@compile_helper
def _route_row_by_row(
    rule: np.record, sets: np.ndarray, values: np.ndarray, active: np.uint64
) -> np.uint64:
    left = np.uint64(0)
    while active:
        row = find_lowest_bit(active)
        left |= np.uint64(is_left_branch(rule, sets, values[row])) << np.uint64(row)
        active &= active - np.uint64(1)
    return left


@compile_inline_helper
def fill_left_masks(
    rules: np.ndarray, sets: np.ndarray, rows: PackedRows, left_masks: np.ndarray
) -> None:
    """Set `left_masks[word, k]` to the mask of the rows that go left at `rules[k]`."""
    for word in range(len(rows.columns)):
        active = get_row_mask(word, rows.row_count)
        for k in range(len(rules)):
            left_masks[word, k] = compute_left_mask(rules[k], sets, rows, word, active)
