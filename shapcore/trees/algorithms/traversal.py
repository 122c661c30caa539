"""The splits of a forest in depth-first order, with the path data that the kernels need."""

from dataclasses import dataclass

import numpy as np

from shapcore.simd import make_record_dtype
from shapcore.simd.jit import compile_helper, compile_inline_helper, compile_kernel
from shapcore.trees.algorithms.forest import Forest

# An internal node. The edge into a node has the index 2 * level + side, and edge 0 leads to the
# root, so the kernels store the state of the current path in arrays that are indexed by edge.
SPLIT = make_record_dtype(
    ("node", "i4"),
    ("parent", "i4"),  # a split index, or -1
    ("child", "i4", (2,)),  # left and right: a split index, or ~(2 * own index + side) for a leaf
    ("edge", "u4"),
    ("player", "u4"),
    ("previous_edge", "u4"),  # the last edge above that tests the same player, or 0
    ("player_count", "i4"),  # distinct players from the root to this split, inclusive
    ("position", "i4"),  # index of `player` among those, in order of appearance
    ("next_level", "i4"),  # level of the next split in the traversal
    ("has_four_leaves", "?"),  # both children are splits with two leaves
    ("value", "f8", (2,)),  # of each child that is a leaf
    ("left_fraction", "f8"),  # of the cover
    ("player_fraction", "f8"),  # product of the fractions of the edges above that test `player`
)


@dataclass(frozen=True)
class SplitTraversal:
    """The splits of a forest, with features mapped to players. Single-leaf trees are omitted."""

    splits: np.ndarray
    rules: np.ndarray  # of each split
    sets: np.ndarray
    tree_starts: np.ndarray  # tree k has splits[tree_starts[k] : tree_starts[k + 1]]
    depth: int
    max_tree_splits: int
    max_path_players: np.ndarray  # [trees]: the maximum number of distinct players on a path
    expected_value: float  # the cover-weighted mean of the forest's output

    @classmethod
    def from_forest(cls, forest: Forest, feature_players: np.ndarray) -> SplitTraversal:
        splits = np.zeros(len(forest.children) // 2, SPLIT)
        split_count, leaf_mean = _list_splits(forest, feature_players, splits)
        splits = splits[:split_count].copy()  # releases the capacity for the other outputs' nodes
        tree_starts = np.append(np.flatnonzero(splits["parent"] < 0), split_count)
        return cls(
            splits=splits,
            rules=forest.rules.take(splits["node"]),
            sets=forest.sets,
            tree_starts=tree_starts,
            depth=int(splits["edge"].max(initial=0)) // 2 + 1,
            max_tree_splits=int(np.diff(tree_starts).max(initial=0)),
            max_path_players=np.maximum.reduceat(splits["player_count"], tree_starts[:-1]),
            expected_value=forest.intercept + leaf_mean,
        )

    def mark_pairs(self, on_same_path: np.ndarray) -> None:
        """Set `on_same_path[i, j]` where a split on player j is an ancestor of one on player i."""
        players, parents = self.splits["player"].copy(), self.splits["parent"].copy()
        descendant_players, ancestors = players, parents
        while len(ancestors):
            exists = ancestors >= 0
            descendant_players, ancestors = descendant_players[exists], ancestors[exists]
            on_same_path[descendant_players, players[ancestors]] = True
            ancestors = parents[ancestors]


@compile_kernel
def _list_splits(
    forest: Forest, feature_players: np.ndarray, splits: np.ndarray
) -> tuple[int, float]:
    """Fill `splits`. Return their count, and the sum of the trees' cover-weighted leaf means."""
    children, covers = forest.children, forest.covers
    count, mean = 0, 0.0
    stack = [(root, -1, 0, 1.0) for root in forest.roots[::-1]]
    while stack:
        node, parent, edge, probability = stack.pop()
        if children[node, 0] < 0:
            mean += probability * forest.values[node]
            continue
        split = splits[count]
        split.node, split.parent, split.edge = node, parent, edge
        split.player = feature_players[forest.rules[node].feature]
        left, right = covers[children[node, 0]], covers[children[node, 1]]
        split.left_fraction = left / (left + right) if left + right > 0 else 0.5
        _link_previous_split(splits, count)
        if parent >= 0:
            splits[parent].child[edge % 2] = count
        if count:
            splits[count - 1].next_level = edge // 2
        for side in (1, 0):
            child, child_edge = children[node, side], get_left_edge(split) + side
            split.child[side], split.value[side] = ~(2 * count + side), forest.values[child]
            stack.append((child, count, child_edge, probability * get_fraction(split, side)))
        count += 1
    for k in range(count - 2):
        are_children_next = splits[k].child[0] == k + 1 and splits[k].child[1] == k + 2
        splits[k].has_four_leaves = are_children_next and has_two_leaves(splits[k + 2])
    return count, mean


@compile_helper
def _link_previous_split(splits: np.ndarray, index: int) -> None:
    """Fill the fields that depend on the nearest ancestor with the same player."""
    split = descendant = splits[index]
    split.player_fraction = 1.0
    split.player_count = splits[split.parent].player_count if split.parent >= 0 else 0
    while descendant.parent >= 0:
        ancestor = splits[descendant.parent]
        if ancestor.player == split.player:
            split.previous_edge, split.position = descendant.edge, ancestor.position
            fraction = get_fraction(ancestor, descendant.edge % 2)
            split.player_fraction = ancestor.player_fraction * fraction
            return
        descendant = ancestor
    split.position = split.player_count
    split.player_count += 1


@compile_inline_helper
def is_leaf(split: np.record, side: int) -> bool:
    return split.child[side] < 0


@compile_inline_helper
def has_two_leaves(split: np.record) -> bool:
    return split.child[0] & split.child[1] < 0


@compile_inline_helper
def get_fraction(split: np.record, side: int) -> float:
    return 1 - split.left_fraction if side else split.left_fraction


@compile_inline_helper
def get_left_edge(split: np.record) -> int:
    """Return the edge to the left child. The edge to the right child is the next index."""
    return (split.edge | 1) + 1


@compile_inline_helper
def get_level(split: np.record) -> int:
    return int(np.int64(split.edge)) >> 1  # signed, so that level - 1 does not overflow
