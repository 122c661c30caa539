"""Saabas's attribution, which shap returns for `approximate=True`. These are not Shapley values.

Each split on a row's path contributes the change of the cover-weighted expected leaf.
"""

from typing import Any

import numpy as np

from shapcore.simd import allocate_vectors, full_like, load, store, where
from shapcore.simd.jit import compile_kernel
from shapcore.trees.algorithms.engine import SlotLayout
from shapcore.trees.algorithms.routing import (
    FULL_MASK,
    ROWS_PER_WORD,
    PackedRows,
    compute_left_mask,
)
from shapcore.trees.algorithms.traversal import SplitTraversal, get_left_edge, is_leaf


class SaabasAttribution:
    """Has the interface of a game, without pairs."""

    def __init__(self, traversal: SplitTraversal) -> None:
        self.traversal, self._changes = traversal, _compute_changes(traversal.splits)

    def choose_pass_size(self, row_count: int, slot_count: int) -> int:
        return 8 * ROWS_PER_WORD

    def compute_totals(self, rows: PackedRows, layout: SlotLayout, labels: Any) -> np.ndarray:
        trees = self.traversal
        totals = allocate_vectors((len(rows.columns), layout.size), np.float64, ROWS_PER_WORD)
        edge_masks = np.full(2 * trees.depth + 2, FULL_MASK)
        _add_changes(
            (trees.splits, trees.rules, trees.sets, self._changes), rows, edge_masks, totals
        )
        return totals["lanes"]


@compile_kernel
def _compute_changes(splits: np.ndarray) -> np.ndarray:
    """Return [splits, 2]: the expected leaf of each child minus that of the split."""
    means, changes = np.empty(len(splits)), np.empty((len(splits), 2))
    for k in range(len(splits) - 1, -1, -1):
        split = splits[k]
        left = split.value[0] if is_leaf(split, 0) else means[split.child[0]]
        right = split.value[1] if is_leaf(split, 1) else means[split.child[1]]
        means[k] = right + split.left_fraction * (left - right)
        changes[k, 0], changes[k, 1] = left - means[k], right - means[k]
    return changes


@compile_kernel
def _add_changes(trees: Any, rows: PackedRows, edge_masks: np.ndarray, totals: np.ndarray) -> None:
    splits, rules, sets, changes = trees
    for word in range(len(totals)):
        for k in range(len(splits)):
            active, edge = edge_masks[splits[k].edge], get_left_edge(splits[k])
            left = compute_left_mask(rules[k], sets, rows, word, active)
            edge_masks[edge], edge_masks[edge + 1] = active & left, active & ~left
            change = where(left, changes[k, 0], full_like(totals, changes[k, 1]))
            index = (word, splits[k].player)
            store(totals, index, load(totals, index) + where(active, change, 0))
