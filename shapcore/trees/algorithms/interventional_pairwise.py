"""Interventional Shapley values, computed for each combination of a row and a background row.

The two rows descend a tree together. Where they diverge on a player that is not yet assigned, the
path forks: the player is assigned to the row on one branch and to the background row on the other.
Each leaf is weighted by the numbers (a, b) of players assigned to the two (see `beta`). The
weighted leaves are summed towards the root, and each fork contributes the difference between its
branches. The sum of a subtree is stored under the (a, b) of its root, which is unique among the
subtrees that are still needed.

One traversal handles 64 combinations, the lanes of a mask, so arithmetic is needed only at the
forks and leaves of each lane.
"""

from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from shapcore.simd import allocate_vectors, find_lowest_bit, load, make_record_dtype, store, where
from shapcore.simd.jit import compile_inline_helper, compile_nonallocating_kernel
from shapcore.simd.vectors import Vector, register_elementwise
from shapcore.trees.algorithms.beta import compute_beta_integrals
from shapcore.trees.algorithms.engine import SlotLayout
from shapcore.trees.algorithms.lane_tiling import LaneTiling, expand_inner, expand_outer
from shapcore.trees.algorithms.routing import (
    FULL_MASK,
    ROWS_PER_WORD,
    PackedRows,
    fill_left_masks,
    get_row_mask,
)
from shapcore.trees.algorithms.traversal import (
    SplitTraversal,
    get_left_edge,
    has_two_leaves,
    is_leaf,
)

_MAX_MASKS = 2**21  # words times splits in a chunk of a table

# Masks of lanes for an edge of the current path, and for the split that it leads to.
_EDGE = make_record_dtype(
    ("active", "u8"),  # reach this edge in some coalition
    ("assigned_to_row", "u8"),  # have assigned this edge's player to the row
    ("assigned_to_background", "u8"),
    ("row_left", "u8"),  # go left if the split's player is present
    ("background_left", "u8"),  # go left if it is absent
    ("forking", "u8"),
)
# Indices of a leaf's weights for one or two players of the row (R) or the background row (B).
_R, _B, _RR, _RB, _BB = range(5)


class _RoutedChunk(NamedTuple):
    left_masks: np.ndarray  # [words, splits]
    first_row: int
    row_count: int


class _PathState(NamedTuple):
    edges: np.ndarray
    stack: np.ndarray  # splits to enter, and ~splits to finish
    counts: np.ndarray  # [edges] of integer vectors: a * stride + b in each lane
    stride: np.uint32
    leaf_weights: np.ndarray  # [counts] of vectors
    sums: np.ndarray  # [counts, lanes] of vectors: the weighted leaves of a finished subtree


class PairwiseAlgorithm:
    """Its time is proportional to the number of rows times the number of background rows."""

    def __init__(self, traversal: SplitTraversal, background: PackedRows) -> None:
        self._traversal, self._background = traversal, background
        self._chunk_words = max(_MAX_MASKS // (len(traversal.splits) + 1), 1)
        is_one_chunk = len(background.columns) <= self._chunk_words
        self._cached_chunks = list(self._iter_routed_chunks(background)) if is_one_chunk else []

    def compute_totals(
        self, rows: PackedRows, layout: SlotLayout, weights: np.ndarray | None = None
    ) -> np.ndarray:
        """Return the mean over the background, weighted by `weights[row, background row]`."""
        trees = (self._traversal.splits, self._traversal.tree_starts)
        path = _allocate_path(self._traversal, has_pairs=layout.pair_slots is not None)
        totals = np.zeros((1, layout.size, rows.row_count))
        for chunk in self._iter_routed_chunks(rows):
            for other in self._cached_chunks or self._iter_routed_chunks(self._background):
                tiling = LaneTiling.from_sizes(chunk.row_count, other.row_count)
                tables = (chunk, other) if tiling.rows_are_outer else (other, chunk)
                _add_forest(trees, tables, tiling, path, weights, layout.pair_slots, totals[0])
        return np.divide(totals, self._background.row_count, out=totals)

    def _iter_routed_chunks(self, table: PackedRows) -> Iterator[_RoutedChunk]:
        rules, sets = self._traversal.rules, self._traversal.sets
        for k, chunk in enumerate(table.iter_chunks(self._chunk_words)):
            left_masks = np.empty((len(chunk.columns), len(rules)), np.uint64)
            _route_chunk(rules, sets, chunk, left_masks)
            yield _RoutedChunk(left_masks, k * self._chunk_words * ROWS_PER_WORD, chunk.row_count)


def _allocate_path(traversal: SplitTraversal, has_pairs: bool) -> _PathState:
    stride, edge_count = int(traversal.max_path_players.max(initial=0)) + 2, 2 * traversal.depth + 2
    leaf_weights = _tabulate_leaf_weights(stride, has_pairs)
    count_dtype = np.uint16 if len(leaf_weights) <= 2**16 else np.uint32
    return _PathState(
        edges=np.zeros(edge_count, _EDGE),
        stack=np.zeros(edge_count, np.int64),
        counts=allocate_vectors((edge_count,), count_dtype, ROWS_PER_WORD),
        stride=np.uint32(stride),
        leaf_weights=leaf_weights,
        sums=np.empty((len(leaf_weights), ROWS_PER_WORD), leaf_weights.dtype),
    )


@cache
def _tabulate_leaf_weights(stride: int, has_pairs: bool) -> np.ndarray:
    beta = compute_beta_integrals(stride)
    orders = [(1, 0), (0, 1), (2, 0), (1, 1), (0, 2)]  # of the derivatives by t and by 1 − t
    table = allocate_vectors((stride * stride,), np.float64, 8 if has_pairs else 2)
    for column, (i, j) in zip(table["lanes"].T, orders, strict=False):
        column[:] = beta[2 - i :, 2 - j :][:stride, :stride].ravel()
    return table


@compile_nonallocating_kernel
def _route_chunk(rules: np.ndarray, sets: np.ndarray, rows: PackedRows, left_masks: Any) -> None:
    fill_left_masks(rules, sets, rows, left_masks)


@compile_nonallocating_kernel
def _add_forest(
    trees: Any,
    tables: Any,
    tiling: LaneTiling,
    path: _PathState,
    weights: Any,
    pair_slots: Any,
    totals: np.ndarray,
) -> None:
    (splits, tree_starts), (outer, inner) = trees, tables
    for start in tree_starts[:-1]:
        for word in range(len(inner.left_masks)):
            inner_lanes = expand_inner(tiling, get_row_mask(word, inner.row_count))
            for offset in range(0, outer.row_count, tiling.outer_size):
                outer_word, shift = divmod(offset, ROWS_PER_WORD)
                outer_lanes = expand_outer(tiling, get_row_mask(outer_word, outer.row_count), shift)
                path.edges[0].active = outer_lanes & inner_lanes
                masks = (outer.left_masks[outer_word], shift, inner.left_masks[word])
                i, j = outer.first_row + offset, inner.first_row + word * ROWS_PER_WORD
                tile = (tiling, i, j) if tiling.rows_are_outer else (tiling, j, i)
                _add_tree(splits, start, masks, tile, path, weights, pair_slots, totals)


@compile_inline_helper
def _add_tree(
    splits: np.ndarray,
    start: int,
    masks: Any,
    tile: Any,
    path: _PathState,
    weights: Any,
    pair_slots: Any,
    totals: np.ndarray,
) -> None:
    """Add the tree whose root is split `start`, for one tile of combinations."""
    tiling, (outer_masks, shift, inner_masks) = tile[0], masks
    path.stack[0], size = start, 1
    while size:
        size -= 1
        k = path.stack[np.uint64(size)]
        if k < 0:
            _ascend(splits, np.uint64(~k), False, tile, path, weights, pair_slots, totals)
            continue
        split = splits[np.uint64(k)]
        outer_left = expand_outer(tiling, outer_masks[np.uint64(k)], shift)
        inner_left = expand_inner(tiling, inner_masks[np.uint64(k)])
        if tiling.rows_are_outer:
            _find_forks(split, outer_left, inner_left, path.edges)
        else:
            _find_forks(split, inner_left, outer_left, path.edges)
        if has_two_leaves(split):
            _ascend(splits, np.uint64(k), True, tile, path, weights, pair_slots, totals)
        else:
            path.stack[np.uint64(size)] = ~k
            size = _descend(split, path, size + 1)


@compile_inline_helper
def _find_forks(
    split: np.record, row_left: np.uint64, background_left: np.uint64, edges: np.ndarray
) -> None:
    """A lane that has assigned the split's player follows the table that it is assigned to."""
    edge, previous, diverging = (
        edges[split.edge],
        edges[split.previous_edge],
        row_left ^ background_left,
    )
    edge.row_left = row_left ^ (diverging & previous.assigned_to_background)
    edge.background_left = background_left ^ (diverging & previous.assigned_to_row)
    edge.forking = edge.active & (edge.row_left ^ edge.background_left)


@register_elementwise(lambda builder, a, b: builder.add(a, b))
def _add_integers(a: Vector, b: int) -> Vector:
    return a + b


@compile_inline_helper
def _descend(split: np.record, path: _PathState, size: int) -> int:
    """Weight the children that are leaves and push the others. Return the size of the stack."""
    edge, previous = path.edges[split.edge], path.edges[split.previous_edge]
    counts = load(path.counts, (split.edge,))
    with_row, with_background = _add_integers(counts, path.stride), _add_integers(counts, 1)
    for side in range(1, -1, -1):
        child_edge, flip = get_left_edge(split) + side, FULL_MASK * np.uint64(side)
        row_lanes, background_lanes = edge.row_left ^ flip, edge.background_left ^ flip
        to_row, to_background = edge.forking & row_lanes, edge.forking & background_lanes
        child = path.edges[child_edge]
        child.active = remaining = edge.active & (row_lanes | background_lanes)
        child.assigned_to_row = previous.assigned_to_row | to_row
        child.assigned_to_background = previous.assigned_to_background | to_background
        child_counts = where(to_row, with_row, where(to_background, with_background, counts))
        store(path.counts, (child_edge,), child_counts)
        if not is_leaf(split, side):
            path.stack[np.uint64(size)] = split.child[side]
            size += int(remaining != 0)
            continue
        while remaining:
            lane = np.uint64(find_lowest_bit(remaining))
            remaining &= remaining - np.uint64(1)
            count = path.counts[child_edge]["lanes"][lane]
            store(path.sums, (count, lane), load(path.leaf_weights, (count,)) * split.value[side])
    return size


@compile_inline_helper
def _ascend(
    splits: np.ndarray,
    k: np.uint64,
    is_last_level: bool,
    tile: Any,
    path: _PathState,
    weights: Any,
    pair_slots: Any,
    totals: np.ndarray,
) -> None:
    """Add the forks of split k to `totals`, and merge the sums of their branches.

    Above two leaves, a lane that does not fork is treated as a fork between equal leaves.
    """
    split, (tiling, first_row, first_background) = splits[k], tile
    edge, counts = path.edges[split.edge], path.counts[split.edge]["lanes"]
    remaining, player_totals = edge.active if is_last_level else edge.forking, totals[split.player]
    row_right, background_right = ~edge.row_left, ~edge.background_left
    # The lanes of a single row are summed in a register, to avoid dependent stores.
    is_single_row, total = tiling.rows_are_outer and tiling.outer_size == 1, 0.0
    while remaining:
        lane = np.uint64(find_lowest_bit(remaining))
        remaining &= remaining - np.uint64(1)
        count = counts[lane]
        with_row, with_background = count + path.stride, count + np.uint32(1)
        if is_last_level:
            present, absent = path.leaf_weights[with_row], path.leaf_weights[with_background]
            u = split.value[row_right >> lane & np.uint64(1)]
            v = split.value[background_right >> lane & np.uint64(1)]
            merged = load(path.leaf_weights, (with_row,)) * u
            merged = merged + load(path.leaf_weights, (with_background,)) * v
        else:
            present, absent = path.sums[with_row, lane], path.sums[with_background, lane]
            u = v = 1.0
            merged = load(path.sums, (with_row, lane)) + load(path.sums, (with_background, lane))
        store(path.sums, (count, lane), merged)
        row = np.uint64(first_row) + tiling.lane_rows[lane]
        if weights is not None:
            weight = weights[row, np.uint64(first_background) + tiling.lane_background_rows[lane]]
            u, v = u * weight, v * weight
        x, z = present["lanes"], absent["lanes"]
        if is_single_row:
            total += u * x[_R] - v * z[_B]
        else:
            player_totals[row] += u * x[_R] - v * z[_B]
        if pair_slots is not None and edge.forking >> lane & np.uint64(1):
            pairs = u * x[_RR] - v * z[_RB], v * z[_BB] - u * x[_RB]
            _add_pairs(splits, k, lane, pairs, path.edges, pair_slots, totals[:, row])
    player_totals[np.uint64(first_row)] += total


@compile_inline_helper
def _add_pairs(
    splits: np.ndarray,
    k: np.uint64,
    lane: np.uint64,
    pairs: tuple[float, float],
    edges: np.ndarray,
    pair_slots: np.ndarray,
    row_totals: np.ndarray,
) -> None:
    """Pair a lane's fork at split k with each fork above: `pairs[0]` on its row's branch."""
    split = descendant = splits[k]
    while descendant.parent >= 0:
        ancestor = splits[descendant.parent]
        if edges[ancestor.edge].forking >> lane & np.uint64(1):
            is_row_branch = edges[descendant.edge].assigned_to_row >> lane & np.uint64(1)
            pair = pairs[0] if is_row_branch else pairs[1]
            row_totals[pair_slots[split.player, ancestor.player]] += 0.5 * pair
        descendant = ancestor
