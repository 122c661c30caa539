"""The trees of one model output as node arrays, and their evaluation."""

from typing import NamedTuple

import numpy as np

from shapcore.simd import count_bits, find_lowest_bit
from shapcore.simd.jit import compile_kernel
from shapcore.trees.algorithms.routing import (
    ROWS_PER_WORD,
    PackedRows,
    compute_left_mask,
    get_row_mask,
)


class Forest(NamedTuple):
    """An output is `intercept` plus one leaf of each tree. Nodes can be unreachable."""

    roots: np.ndarray  # [trees]
    children: np.ndarray  # [nodes, 2]; -1 at a leaf
    values: np.ndarray  # [nodes]
    covers: np.ndarray  # [nodes]
    rules: np.ndarray  # [nodes] of RULE
    sets: np.ndarray  # the category bitsets of the rules
    intercept: float

    def predict(self, rows: PackedRows) -> np.ndarray:
        """Return the output for each row."""
        outputs = np.full(rows.row_count, self.intercept)
        _route_to_leaves(self, rows, np.zeros(len(self.children)), outputs)
        return outputs

    def with_covers_from(self, rows: PackedRows) -> Forest:
        """Return a copy in which the cover of a node is the number of `rows` that reach it."""
        covers = np.zeros(len(self.children))
        _route_to_leaves(self, rows, covers, np.zeros(rows.row_count))
        return self._replace(covers=covers)


@compile_kernel
def _route_to_leaves(
    forest: Forest, rows: PackedRows, covers: np.ndarray, outputs: np.ndarray
) -> None:
    """Add the row count of each node to `covers`, and the leaves of each row to `outputs`."""
    for word in range(len(rows.columns)):
        stack = [(root, get_row_mask(word, rows.row_count)) for root in forest.roots]
        while stack:
            node, active = stack.pop()
            covers[node] += count_bits(active)
            if forest.children[node, 0] < 0:
                while active:
                    outputs[word * ROWS_PER_WORD + find_lowest_bit(active)] += forest.values[node]
                    active &= active - np.uint64(1)
            elif active:
                left = compute_left_mask(forest.rules[node], forest.sets, rows, word, active)
                stack.append((forest.children[node, 0], active & left))
                stack.append((forest.children[node, 1], active & ~left))
