"""The kernel of the path-dependent game. `path_dependent` derives the formulas."""

from typing import Any, NamedTuple

import numpy as np

from shapcore.simd import Vector, full_like, load, store, where
from shapcore.simd.jit import compile_inline_helper, compile_nonallocating_kernel
from shapcore.trees.algorithms.routing import ROWS_PER_WORD, PackedRows, fill_left_masks
from shapcore.trees.algorithms.traversal import (
    get_fraction,
    get_left_edge,
    get_level,
    has_two_leaves,
    is_leaf,
)

# Indices into `factors`: t / p; z / p²; and half the logarithmic derivative of the factor that the
# parent's player contributes to the probability, for rows that are consistent with it or not.
_SHIFT_SCALE, _SLOPE, _CONSISTENT, _INCONSISTENT = range(4)
_ONE, _TWO = np.uint64(1), np.uint64(2)  # unsigned indices avoid numba's test for negative ones


class PathState(NamedTuple):
    """The state of the path from the root to the current split, for one block of rows."""

    split_indices: np.ndarray  # [levels]
    consistent: np.ndarray  # [edges]: mask of rows that took all edges of this player so far
    is_repeated: np.ndarray  # [edges]: whether the player is tested again further down
    shifts: np.ndarray  # [levels]
    flows: np.ndarray  # [edges, points]: the probability on descent, the expected leaf on ascent
    terms: np.ndarray  # [points]: the current split's term of ∂ᵢG


# If `pair_slots` is None, numba compiles these functions without the code for pairs.


@compile_nonallocating_kernel
def add_forest(
    trees: Any, quadrature: Any, rows: PackedRows, scratch: Any, pair_slots: Any, totals: np.ndarray
) -> None:
    splits, rules, sets, tree_starts = trees
    point_counts, gauss_rules = quadrature
    path, left_masks, factors, width = scratch
    for index in range(len(point_counts)):
        start, stop, points = tree_starts[index], tree_starts[index + 1], point_counts[index]
        fill_left_masks(rules[start:stop], sets, rows, left_masks)
        _fill_factors(splits, start, stop, gauss_rules[points, 0, :points], pair_slots, factors)
        tree = (splits[start:stop], factors, points)
        for block in range(len(totals)):
            for q in range(points):
                store(path.flows, (0, q), gauss_rules[points, 1, q])
            word, first_row = divmod(block * width, ROWS_PER_WORD)
            _add_tree(tree, left_masks[word], first_row, path, pair_slots, totals[block])


@compile_inline_helper
def _fill_factors(
    splits: np.ndarray, start: int, stop: int, t: np.ndarray, pair_slots: Any, factors: np.ndarray
) -> None:
    for k in range(stop - start):
        split = splits[start + k]
        z = split.player_fraction
        for q in range(len(t)):
            inverse = 1 / (z + (1 - z) * t[q])
            factors[k, _SHIFT_SCALE, q] = t[q] * inverse
            factors[k, _SLOPE, q] = z * inverse * inverse
        if pair_slots is not None and k > 0:
            parent = splits[split.parent]
            z = parent.player_fraction * get_fraction(parent, split.edge % 2)
            for q in range(len(t)):
                factors[k, _CONSISTENT, q] = 0.5 * (1 - z) / (z + (1 - z) * t[q])
                factors[k, _INCONSISTENT, q] = -0.5 / (1 - t[q])


@compile_inline_helper
def _add_tree(
    tree: Any,
    left_masks: np.ndarray,
    first_row: int,
    path: PathState,
    pair_slots: Any,
    totals: np.ndarray,
) -> None:
    """Add one tree for the block of rows that starts at bit `first_row` of `left_masks`."""
    splits, k, bit = tree[0], np.uint64(0), np.uint64(first_row)
    while k < len(splits):
        split, left = splits[k], left_masks[k] >> bit
        level, shift = get_level(split), _compute_shift(split, left, path)
        if pair_slots is not None:
            path.is_repeated[split.previous_edge] = True
        path.split_indices[level] = k
        if has_two_leaves(split):
            _ascend_from_two_leaves(tree, k, shift, path, pair_slots, totals)
        else:
            edge, consistent = get_left_edge(split), path.consistent[split.previous_edge]
            path.consistent[edge], path.consistent[edge + 1] = consistent & left, consistent & ~left
            if pair_slots is not None or not split.has_four_leaves:
                store(path.shifts, (level,), shift)
                _descend(tree, k, shift, path.flows)
                k += _ONE
                continue
            masks = left_masks[k + _ONE] >> bit, left_masks[k + _TWO] >> bit
            _ascend_from_four_leaves(tree, k, shift, masks, path, totals)
            k += _TWO
        for finished in range(level - 1, splits[k].next_level - 1, -1):
            index = np.uint64(finished)
            shift = load(path.shifts, (index,))
            _ascend(tree, path.split_indices[index], shift, path, pair_slots, totals)
        k += _ONE


@compile_inline_helper
def _compute_shift(split: np.record, left: np.uint64, path: PathState) -> Vector:
    shift = where(left, 1 - split.left_fraction, full_like(path.shifts, -split.left_fraction))
    return where(path.consistent[split.previous_edge], shift, 0) if split.previous_edge else shift


@compile_inline_helper
def _compute_leaf_terms(split: np.record, shift: Vector) -> tuple[float, Vector]:
    """Return m and d, for which the expected leaf of a split with two leaves is m + d t / p."""
    difference = split.value[0] - split.value[1]
    return split.value[1] + split.left_fraction * difference, shift * difference


@compile_inline_helper
def _add_to_slot(totals: np.ndarray, slot: int, contribution: Vector) -> None:
    store(totals, (slot,), load(totals, (slot,)) + contribution)


@compile_inline_helper
def _descend(tree: Any, k: np.uint64, shift: Vector, flows: np.ndarray) -> None:
    """Divide the probability of split k between its children. A leaf stores its value instead."""
    splits, factors, points = tree
    split = splits[k]
    edge, left_edge, left_fraction = split.edge, get_left_edge(split), split.left_fraction
    for q in range(points):
        probability = load(flows, (edge, q))
        left = probability * (shift * factors[k, _SHIFT_SCALE, q] + left_fraction)
        store(flows, (left_edge, q), left)
        store(flows, (left_edge + 1, q), probability - left)
    for side in range(2):
        if is_leaf(split, side):
            for q in range(points):
                store(flows, (left_edge + side, q), split.value[side])


@compile_inline_helper
def _ascend_from_two_leaves(
    tree: Any, k: np.uint64, shift: Vector, path: PathState, pair_slots: Any, totals: np.ndarray
) -> None:
    """Like `_ascend`, for a split with two leaves, which needs no `_descend`."""
    splits, factors, points = tree
    split = splits[k]
    edge, (mean, scaled_shift) = split.edge, _compute_leaf_terms(split, shift)
    total = full_like(path.flows, 0)
    for q in range(points):
        probability, slope = load(path.flows, (edge, q)), factors[k, _SLOPE, q]
        total = total + probability * slope
        if pair_slots is not None:
            store(path.terms, (q,), probability * slope * scaled_shift)
        store(path.flows, (edge, q), scaled_shift * factors[k, _SHIFT_SCALE, q] + mean)
    _accumulate(tree, k, total * scaled_shift, path, pair_slots, totals)


@compile_inline_helper
def _ascend_from_four_leaves(
    tree: Any, k: np.uint64, shift: Vector, masks: Any, path: PathState, totals: np.ndarray
) -> None:
    """Process split k and its two children in registers. This computes no pairs."""
    splits, factors, points = tree
    i, j, edge, left_fraction = k + _ONE, k + _TWO, splits[k].edge, splits[k].left_fraction
    left_total = right_total = total = full_like(path.flows, 0)
    for q in range(points):
        probability = load(path.flows, (edge, q))
        left = probability * (shift * factors[k, _SHIFT_SCALE, q] + left_fraction)
        left_total = left_total + left * factors[i, _SLOPE, q]
        right_total = right_total + (probability - left) * factors[j, _SLOPE, q]
    left_mean, left_shift = _compute_leaf_terms(
        splits[i], _compute_shift(splits[i], masks[0], path)
    )
    _add_to_slot(totals, splits[i].player, left_total * left_shift)
    right_mean, right_shift = _compute_leaf_terms(
        splits[j], _compute_shift(splits[j], masks[1], path)
    )
    _add_to_slot(totals, splits[j].player, right_total * right_shift)
    for q in range(points):
        right = right_shift * factors[j, _SHIFT_SCALE, q] + right_mean
        difference = left_shift * factors[i, _SHIFT_SCALE, q] + left_mean - right
        total = total + load(path.flows, (edge, q)) * difference * factors[k, _SLOPE, q]
        left_probability = shift * factors[k, _SHIFT_SCALE, q] + left_fraction
        store(path.flows, (edge, q), right + difference * left_probability)
    _add_to_slot(totals, splits[k].player, total * shift)


@compile_inline_helper
def _ascend(
    tree: Any, k: np.uint64, shift: Vector, path: PathState, pair_slots: Any, totals: np.ndarray
) -> None:
    """Add the contribution of split k, and replace its probability by its expected leaf."""
    splits, factors, points = tree
    split = splits[k]
    edge, left_edge, left_fraction = split.edge, get_left_edge(split), split.left_fraction
    total = full_like(path.flows, 0)
    for q in range(points):
        right = load(path.flows, (left_edge + 1, q))
        difference = load(path.flows, (left_edge, q)) - right
        term = load(path.flows, (edge, q)) * difference
        total = total + term * factors[k, _SLOPE, q]
        if pair_slots is not None:
            store(path.terms, (q,), term * factors[k, _SLOPE, q] * shift)
        left_probability = shift * factors[k, _SHIFT_SCALE, q] + left_fraction
        store(path.flows, (edge, q), right + difference * left_probability)
    _accumulate(tree, k, total * shift, path, pair_slots, totals)


@compile_inline_helper
def _accumulate(
    tree: Any,
    k: np.uint64,
    contribution: Vector,
    path: PathState,
    pair_slots: Any,
    totals: np.ndarray,
) -> None:
    """Add `contribution` to the player of split k, and `path.terms` to its pairs on the path."""
    splits, factors, points = tree
    split = splits[k]
    _add_to_slot(totals, split.player, contribution)
    if pair_slots is None:
        return
    inconsistent = full_like(path.terms, 0)
    for q in range(points):
        inconsistent = inconsistent + load(path.terms, (q,)) * factors[k, _INCONSISTENT, q]
    for level in range(get_level(split)):
        child = path.split_indices[level + 1]
        edge = splits[child].edge
        if not path.is_repeated[edge]:
            consistent = full_like(path.terms, 0)
            for q in range(points):
                consistent = consistent + load(path.terms, (q,)) * factors[child, _CONSISTENT, q]
            slot = pair_slots[split.player, splits[path.split_indices[level]].player]
            _add_to_slot(totals, slot, where(path.consistent[edge], consistent, inconsistent))
    path.is_repeated[split.previous_edge] = False
