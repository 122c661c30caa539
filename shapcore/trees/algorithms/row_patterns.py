"""Groups rows by the branches that they take along a path.

A split maps pattern p to the keys 2p (right) and 2p + 1 (left). The keys that have rows are
enumerated, and become the patterns of both children.
"""

from typing import Any, NamedTuple

import numpy as np

from shapcore.simd.jit import compile_helper, compile_kernel
from shapcore.trees.algorithms.routing import ROWS_PER_WORD, PackedRows, fill_left_masks
from shapcore.trees.algorithms.traversal import get_left_edge, get_level

PASSES, FAILS, EMPTY = 0, 1, 2  # the state of a key: whether its rows pass all tests of a player
_DENSE_ROWS_PER_KEY = 32


class RowPatterns(NamedTuple):
    """The patterns of one table along the current path."""

    counts: np.ndarray  # [levels]: number of patterns that enter each level
    key_patterns: np.ndarray  # [levels, keys]: the pattern of each key at the next level
    pattern_keys: np.ndarray  # [patterns]: the inverse, for the current split
    failed: np.ndarray  # [edges, bytes, patterns]: one bit for each player on the path
    failure_counts: np.ndarray  # [edges, patterns]: number of bits set in `failed`
    states: np.ndarray  # [keys]: for the current split's player, on the edge to one child

    @classmethod
    def allocate(cls, row_count: int, depth: int) -> RowPatterns:
        max_patterns, edge_count = min(row_count, 2**depth), 2 * depth + 2
        return cls(
            counts=np.ones(depth + 1, np.int64),
            key_patterns=np.zeros((depth, 2 * max_patterns), np.uint32),
            pattern_keys=np.zeros(max_patterns + 1, np.uint32),
            failed=np.zeros((edge_count, -(-depth // 8), max_patterns), np.uint8),
            failure_counts=np.zeros((edge_count, max_patterns), np.uint16),
            states=np.zeros(2 * max_patterns, np.uint8),
        )


@compile_kernel
def count_keys(
    trees: Any, rows: PackedRows, keys: np.ndarray, patterns: RowPatterns, histogram: np.ndarray
) -> int:
    """Write the row count of each key of each split to `histogram`. Return the length used."""
    splits, rules, sets = trees
    left_masks, length = np.empty((len(rows.columns), 1), np.uint64), 0
    for k in range(len(splits)):
        level = get_level(splits[k])
        fill_left_masks(rules[k : k + 1], sets, rows, left_masks)
        _compute_keys(level, left_masks, rows.row_count, patterns, keys, level == 0)
        key_counts = histogram[length : length + 2 * patterns.counts[level]]
        for key in keys[level]:
            key_counts[key] += 1
        enumerate_patterns(level, key_counts, patterns)
        length += len(key_counts)
    return length


@compile_helper
def group_rows(
    level: int,
    left_masks: np.ndarray,
    row_count: int,
    patterns: RowPatterns,
    keys: np.ndarray,
    is_used: np.ndarray,
) -> None:
    """Set `keys[level]`, mark the keys that occur in `is_used`, and enumerate them."""
    # With many rows for each key, assuming that all keys occur is faster than checking.
    is_dense = level < 32 and _DENSE_ROWS_PER_KEY << level <= row_count >> 1
    _compute_keys(level, left_masks, row_count, patterns, keys, is_dense or level == 0)
    for key in range(len(is_used)):
        is_used[key] = is_dense
    if not is_dense:
        for key in keys[level, :row_count]:
            is_used[key] = 1
    enumerate_patterns(level, is_used, patterns)


@compile_helper
def _compute_keys(
    level: int,
    left_masks: np.ndarray,
    row_count: int,
    patterns: RowPatterns,
    keys: np.ndarray,
    keys_are_patterns: bool,
) -> None:
    """Set `keys[level]` from the patterns of the previous level and the branches taken."""
    scale, key_patterns = np.uint32(2 if level else 0), patterns.key_patterns[level - 1]
    for word in range(len(left_masks)):
        left, start = left_masks[word, 0], word * ROWS_PER_WORD
        stop = min(start + ROWS_PER_WORD, row_count)
        new, old = keys[level, start:stop], keys[level - 1, start:stop]
        if keys_are_patterns:
            for row in range(len(new)):
                new[row] = scale * old[row] + ((left >> np.uint64(row)) & np.uint64(1))
        else:
            for row in range(len(new)):
                pattern = key_patterns[old[row]]
                new[row] = scale * pattern + ((left >> np.uint64(row)) & np.uint64(1))


@compile_helper
def enumerate_patterns(level: int, key_counts: np.ndarray, patterns: RowPatterns) -> None:
    """Assign a pattern index to each key with a nonzero count."""
    count = 0
    for key in range(len(key_counts)):
        patterns.key_patterns[level, key], patterns.pattern_keys[count] = count, key
        count += key_counts[key] > 0
    patterns.counts[level + 1] = count


@compile_helper
def update_failures(split: np.record, side: int, patterns: RowPatterns) -> None:
    """Compute the players that each pattern fails on the path to one child of `split`."""
    level, edge, child_edge = get_level(split), split.edge, get_left_edge(split) + side
    keys, states = patterns.pattern_keys[: patterns.counts[level + 1]], patterns.states
    for byte in range((split.player_count + 7) >> 3):
        source, target = patterns.failed[edge, byte], patterns.failed[child_edge, byte]
        is_new_byte = 8 * byte == split.position and split.previous_edge == 0
        for pattern in range(len(keys)):
            target[pattern] = 0 if is_new_byte else source[keys[pattern] >> 1]
    for key in range(2 * patterns.counts[level]):
        states[key] = EMPTY
    failed, bit = patterns.failed[child_edge, split.position >> 3], 1 << (split.position & 7)
    old_counts, new_counts = patterns.failure_counts[edge], patterns.failure_counts[child_edge]
    for pattern in range(len(keys)):
        failed_above, fails_here = (failed[pattern] & bit) != 0, (keys[pattern] & 1) == side
        failed[pattern] |= bit * fails_here
        new_counts[pattern] = old_counts[keys[pattern] >> 1] + (fails_here > failed_above)
        states[keys[pattern]] = FAILS if failed_above | fails_here else PASSES
