"""Path-dependent Shapley values, by quadrature of the game's multilinear extension.

Let each player join the coalition with probability t. A row then takes a random walk down a tree,
and the expected leaf G is the multilinear extension: φᵢ = ∫ ∂ᵢG dt and Φᵢⱼ = ½ ∫ ∂ᵢ∂ⱼG dt over
[0, 1]. The integrands are polynomials of degree below the number of players on a path, so half as
many Gauss points are exact.

At a split, let r be the left fraction of the cover, and z the product of the fractions of the edges
above that test the same player. The walk goes left with probability

    f = r + s t / p,    p = z + (1 − z) t,    and    df/dt = s z / p²,

where the shift s is 1 − r if the row goes left, −r if it goes right, and 0 if it is inconsistent
with one of those edges, which implies that the player is absent. By the chain rule, the split
contributes to ∂ᵢG the probability of reaching it, times df/dt, times the difference between the
expected leaves on the left and on the right. Probabilities propagate down the tree and expected
leaves up. Both are bounded, and no term is divided by a cover, so the sums are stable at any depth.
"""

from functools import cache
from typing import Any

import numpy as np

from shapcore.simd import LANE_COUNT, allocate_vectors
from shapcore.trees.algorithms.engine import SlotLayout
from shapcore.trees.algorithms.quadrature import PathState, add_forest
from shapcore.trees.algorithms.routing import FULL_MASK, ROWS_PER_WORD, PackedRows
from shapcore.trees.algorithms.traversal import (
    SplitTraversal,
)

# Rows in a block. A few vectors of this width must fit in the registers.
_VALUE_BLOCK_ROWS, _PAIR_BLOCK_ROWS = (64, 64) if LANE_COUNT == 8 else (16, 32)
_SMALL_BLOCK_ROWS = 8  # used if there are no more rows than this
_CACHE_BYTES = 2**19  # limit on the totals of one pass, so that they stay in the L2 cache
_DEFAULT_WORDS = 8
_MIN_SPLIT_WORDS = 2**13  # splits times words in a pass, to amortize the Python overhead


class PathDependentGame:
    """The game in which absent players follow the covers."""

    def __init__(self, traversal: SplitTraversal, dtype: np.dtype) -> None:
        self.traversal, self._dtype = traversal, dtype
        self._point_counts = (traversal.max_path_players + 1) // 2
        self._gauss_rules = _compute_gauss_rules(int(self._point_counts.max(initial=1)))

    def choose_pass_size(self, row_count: int, slot_count: int) -> int:
        max_words = _CACHE_BYTES // (8 * slot_count * ROWS_PER_WORD)
        words = max(_DEFAULT_WORDS, _MIN_SPLIT_WORDS // (len(self.traversal.splits) + 1))
        return max(min(max_words, words), 1) * ROWS_PER_WORD

    def compute_totals(self, rows: PackedRows, layout: SlotLayout, labels: Any) -> np.ndarray:
        trees, dtype, points = self.traversal, self._dtype, self._gauss_rules.shape[2]
        width = _VALUE_BLOCK_ROWS if layout.pair_slots is None else _PAIR_BLOCK_ROWS
        if rows.row_count <= _SMALL_BLOCK_ROWS:
            width = _SMALL_BLOCK_ROWS
        edge_count = 2 * trees.depth + 2
        path = PathState(
            split_indices=np.zeros(trees.depth, np.uint64),
            consistent=np.full(edge_count, FULL_MASK),
            is_repeated=np.zeros(edge_count, bool),
            shifts=allocate_vectors((trees.depth,), dtype, width),
            flows=allocate_vectors((edge_count, points), dtype, width),
            terms=allocate_vectors((points,), dtype, width),
        )
        left_masks = np.empty((len(rows.columns), trees.max_tree_splits), np.uint64)
        factors = np.empty((trees.max_tree_splits, 4, points), dtype)
        totals = allocate_vectors((-(-rows.row_count // width), layout.size), np.float64, width)
        add_forest(
            (trees.splits, trees.rules, trees.sets, trees.tree_starts),
            (self._point_counts, self._gauss_rules),
            rows,
            (path, left_masks, factors, width),
            layout.pair_slots,
            totals,
        )
        return totals["lanes"]


@cache
def _compute_gauss_rules(max_points: int) -> np.ndarray:
    """Return the points, [n, 0, :n], and weights, [n, 1, :n], of the n-point rules on [0, 1]."""
    rules = np.zeros((max_points + 1, 2, max_points))
    for n in range(1, max_points + 1):
        points, weights = np.polynomial.legendre.leggauss(n)
        rules[n, :, :n] = (points + 1) / 2, weights / 2
    return rules
