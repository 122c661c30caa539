"""Interventional Shapley values of many rows, in time proportional to rows plus background rows.

A leaf's weights (see `beta`) depend only on the branches taken along its path, so the rows and the
background are each grouped into patterns, which every split refines. The traversal maintains the
matches: the combinations of a row pattern and a background pattern that can still reach a leaf.
There are at most 3^depth of them, and never more than combinations of rows. At the leaves they fill
a table that is indexed by row pattern, in which each row looks up its values.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from shapcore.simd import allocate_vectors, full_like, load, store, transpose, where
from shapcore.simd.jit import compile_allocating_helper, compile_helper, compile_kernel
from shapcore.trees.algorithms.beta import compute_beta_integrals
from shapcore.trees.algorithms.engine import SlotLayout
from shapcore.trees.algorithms.routing import ROWS_PER_WORD, PackedRows, fill_left_masks
from shapcore.trees.algorithms.row_patterns import (
    EMPTY,
    RowPatterns,
    count_keys,
    enumerate_patterns,
    group_rows,
    update_failures,
)
from shapcore.trees.algorithms.traversal import SplitTraversal, get_left_edge, get_level, is_leaf

MAX_CACHE_BYTES = 2**26  # of background histograms; the others are recomputed in each pass
_HISTOGRAM_SIZE = 2**23  # keys in one group of trees


class _Matches(NamedTuple):
    """For each edge of the path and each row pattern, the background patterns that match it."""

    stack: np.ndarray
    starts: np.ndarray  # [edges, row patterns + 1]: offsets of the lists in `stack`


class PatternAlgorithm:
    """Matches rows with histograms of the background, computed for a group of trees at a time."""

    def __init__(self, traversal: SplitTraversal, background: PackedRows) -> None:
        self._traversal, self._background = traversal, background
        self._beta = compute_beta_integrals(traversal.depth) / background.row_count
        max_keys, starts = (
            _count_max_keys(traversal.splits, background.row_count),
            traversal.tree_starts,
        )
        group_indices = np.cumsum(max_keys)[starts[1:] - 1] // _HISTOGRAM_SIZE
        first_trees = np.unique(group_indices, return_index=True)[1]
        self._groups = [slice(*bounds) for bounds in pairwise(starts[[*first_trees, -1]])]
        self._cache: list[list[np.ndarray]] = []
        free_bytes = MAX_CACHE_BYTES
        for group in self._groups:
            if free_bytes <= 0 or 4 * max_keys[group].sum() > MAX_CACHE_BYTES:
                break
            self._cache.append(list(self._iter_histograms(group)))
            free_bytes -= sum(histogram.nbytes for histogram in self._cache[-1])

    def compute_totals(self, rows: PackedRows, layout: SlotLayout) -> np.ndarray:
        depth, block_count = self._traversal.depth, -(-rows.row_count // 8)
        totals = allocate_vectors((layout.size, block_count), np.float64, 8)
        foreground = RowPatterns.allocate(rows.row_count, depth)
        background = RowPatterns.allocate(self._background.row_count, depth)
        keys = np.zeros((depth, 8 * block_count), np.uint32)
        table = allocate_vectors((len(foreground.states),), np.float64, 8)
        starts = np.zeros((2 * depth + 2, len(foreground.pattern_keys)), np.uint32)
        matches = _Matches(np.zeros(1024, np.uint32), starts)
        for k, group in enumerate(self._groups):
            histograms = self._cache[k] if k < len(self._cache) else self._iter_histograms(group)
            for histogram in histograms:
                trees = (*self._select_trees(group), histogram)
                scratch = (foreground, background, matches, table, self._beta)
                matches = _add_trees(trees, rows, keys, scratch, layout.pair_slots, totals)
        return totals["lanes"].reshape(1, layout.size, -1)

    def _select_trees(self, group: slice) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._traversal.splits[group], self._traversal.rules[group], self._traversal.sets

    def _iter_histograms(self, group: slice) -> Iterator[np.ndarray]:
        """Yield the histogram of the background, or those of its chunks if it is too large."""
        trees, depth = self._select_trees(group), self._traversal.depth
        splits, words = trees[0], len(self._background.columns)
        while words > 1 and (
            _count_max_keys(splits, words * ROWS_PER_WORD).sum() > 2 * _HISTOGRAM_SIZE
        ):
            words = -(-words // 2)
        for chunk in self._background.iter_chunks(words):
            histogram = np.zeros(_count_max_keys(splits, chunk.row_count).sum(), np.uint32)
            keys = np.zeros((depth, chunk.row_count), np.uint32)
            patterns = RowPatterns.allocate(chunk.row_count, depth)
            yield histogram[: count_keys(trees, chunk, keys, patterns, histogram)].copy()


def _count_max_keys(splits: np.ndarray, row_count: int) -> np.ndarray:
    """Return the maximum number of keys of each split."""
    return 2 * np.minimum(1 << np.minimum(splits["edge"] // 2, 62).astype(np.int64), row_count)


@compile_kernel
def _add_trees(
    trees: Any, rows: PackedRows, keys: np.ndarray, scratch: Any, pair_slots: Any, totals: Any
) -> _Matches:
    """Add `trees` to `totals`. Return the matches, whose stack may have been reallocated."""
    splits, rules, sets, histogram = trees
    foreground, background, matches, table, beta = scratch
    depth, left_masks = len(keys), np.empty((len(rows.columns), 1), np.uint64)
    is_used = np.empty(len(foreground.states), np.uint32)
    path_players, slots = np.empty(depth, np.int64), np.empty(depth, np.int64)
    matches.stack[0], matches.starts[0, 1] = 0, 1
    offset, pruned_level = 0, depth
    for k in range(len(splits)):
        split = splits[k]
        level = get_level(split)
        key_counts = histogram[offset : offset + 2 * background.counts[level]]
        offset += len(key_counts)
        enumerate_patterns(level, key_counts, background)
        if level > pruned_level:
            continue
        starts = matches.starts[split.edge]
        top = np.int64(starts[foreground.counts[level]])
        pruned_level = level if starts[0] == top else depth  # no match reaches this split
        if level == pruned_level:
            continue
        fill_left_masks(rules[k : k + 1], sets, rows, left_masks)
        key_count = 2 * foreground.counts[level]
        group_rows(level, left_masks, rows.row_count, foreground, keys, is_used[:key_count])
        matches = _ensure_capacity(matches, top, 8 * (top - starts[0]))
        for side in range(1, -1, -1):  # the left child is visited first, so its matches go on top
            update_failures(split, side, foreground)
            update_failures(split, side, background)
            top = _refine_matches(split, side, foreground, background, matches, top)
        path_players[split.position] = split.player
        if is_leaf(split, 0) or is_leaf(split, 1):
            leaves = (split, foreground, background, matches, key_counts, beta)
            _add_leaves(leaves, table, keys[level], path_players, slots, pair_slots, totals)
    return matches


@compile_allocating_helper
def _ensure_capacity(matches: _Matches, size: np.int64, extra: int) -> _Matches:
    if size + extra <= len(matches.stack):
        return matches
    stack = np.empty(2 * (size + extra), np.uint32)
    for k in range(size):
        stack[k] = matches.stack[k]
    return _Matches(stack, matches.starts)


@compile_helper
def _refine_matches(
    split: np.record, side: int, foreground: Any, background: Any, matches: _Matches, top: np.int64
) -> np.int64:
    """Push the matches that remain on the edge to one child. Return the new top of the stack."""
    level, stack, end = get_level(split), matches.stack, np.uint64(top)
    old_starts, new_starts = matches.starts[split.edge], matches.starts[get_left_edge(split) + side]
    background_patterns, background_states = background.key_patterns[level], background.states
    for pattern in range(foreground.counts[level + 1]):
        new_starts[pattern], key = end, foreground.pattern_keys[pattern]
        limit = EMPTY - foreground.states[key]  # at most one of the two patterns may fail
        for match in stack[old_starts[key >> 1] : old_starts[(key >> 1) + 1]]:
            for branch in range(2):
                background_key = np.uint64(2 * match + branch)
                stack[end] = background_patterns[background_key]
                end += np.uint64(background_states[background_key] < limit)
    new_starts[foreground.counts[level + 1]] = end
    return np.int64(end)


@compile_helper
def _add_leaves(
    leaves: Any,
    table: np.ndarray,
    keys: np.ndarray,
    path_players: np.ndarray,
    slots: np.ndarray,
    pair_slots: Any,
    totals: np.ndarray,
) -> None:
    """Add the leaves of a split to each player on the path, and to each pair of them."""
    player_count = leaves[0].player_count
    for partner in range(-1, 0 if pair_slots is None else player_count - 1):
        for position in range(player_count):
            slots[position] = path_players[position] if position > partner else -1
            if pair_slots is not None and 0 <= partner < position:
                slots[position] = pair_slots[path_players[position], path_players[partner]]
        for byte in range((partner + 1) >> 3, (player_count + 7) >> 3):
            _tabulate(leaves, partner, byte, table)
            _gather(table, keys, slots[8 * byte : min(8 * byte + 8, player_count)], totals)


@compile_helper
def _tabulate(leaves: Any, partner: int, byte: int, table: np.ndarray) -> None:
    """Store for each key the values of eight players, or their pairs if `partner` is not -1."""
    split, foreground, background, matches, key_counts, beta = leaves
    for pattern in range(foreground.counts[get_level(split) + 1]):
        total = full_like(table, 0)
        for side in range(2):
            if is_leaf(split, side):
                edge = get_left_edge(split) + side
                start, stop = matches.starts[edge, pattern], matches.starts[edge, pattern + 1]
                a, b, scale = 2, 2 + foreground.failure_counts[edge, pattern], split.value[side]
                fails_partner = partner >= 0 and _has_failed(foreground, edge, pattern, partner)
                if partner >= 0:  # differentiate by the partner first
                    a, b, scale = (a, b - 1, -scale / 2) if fails_partner else (a - 1, b, scale / 2)
                gains, loss = full_like(table, 0), 0.0
                for match in matches.stack[start:stop]:
                    weight = np.float64(key_counts[background.pattern_keys[match]])
                    if partner >= 0 and not fails_partner:
                        weight *= _has_failed(background, edge, match, partner)
                    power = a + background.failure_counts[edge, match]
                    gain = weight * beta[np.uint64(b), np.uint64(power - 1)]
                    gains = where(background.failed[edge, byte, match], gains + gain, gains)
                    loss += weight * beta[np.uint64(b - 1), np.uint64(power)]
                total = total + scale * where(foreground.failed[edge, byte, pattern], -loss, gains)
        store(table, (foreground.pattern_keys[pattern],), total)


@compile_helper
def _has_failed(patterns: RowPatterns, edge: int, pattern: int, position: int) -> bool:
    return patterns.failed[edge, position >> 3, pattern] >> (position & 7) & 1 != 0


@compile_helper
def _gather(table: np.ndarray, keys: np.ndarray, slots: np.ndarray, totals: np.ndarray) -> None:
    """Add the table entry of each row to `slots`, skipping those that are -1."""
    for block in range(totals.shape[1]):
        k = keys[8 * block : 8 * block + 8]
        first = load(table, (k[0],)), load(table, (k[1],)), load(table, (k[2],))
        second = load(table, (k[3],)), load(table, (k[4],)), load(table, (k[5],))
        by_player = transpose((*first, *second, load(table, (k[6],)), load(table, (k[7],))))
        for lane in range(8):
            if lane < len(slots) and slots[lane] >= 0:
                index = (slots[lane], block)
                store(totals, index, load(totals, index) + by_player[lane])
