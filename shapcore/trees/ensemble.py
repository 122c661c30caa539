"""The library-independent form of a model, which every reader returns."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from shapcore.errors import InputError
from shapcore.trees.algorithms.forest import Forest
from shapcore.trees.algorithms.routing import CATEGORICAL, RULE, ZERO_AS_MISSING
from shapcore.trees.inputs.schema import FeatureSchema
from shapcore.trees.links import Link

_MAX_CATEGORY_CODE = 2**31 - 1


@dataclass(frozen=True)
class Tree:
    """Arrays over the nodes of one tree, whose root is node 0.

    A value goes left if it is below the threshold; `convert_inclusive_thresholds` converts `<=`.
    """

    left: Any  # child indices; negative at a leaf
    right: Any
    features: Any
    thresholds: Any
    default_left: Any  # whether NaN goes left
    values: Any  # [nodes], or [nodes, outputs] if `output` is None
    covers: Any = None
    output: int | None = 0  # the output to which the tree is added; None for all
    right_categories: dict[int, Any] = field(default_factory=dict)  # node: codes that go right
    zero_as_missing: Any = None  # whether a node treats zero as NaN


def convert_inclusive_thresholds(thresholds: Any) -> np.ndarray:
    """Return t' such that `x <= t` is equivalent to `x < t'` for finite x."""
    return np.nextafter(np.asarray(thresholds, np.float64), np.inf)


class TreeArrays(NamedTuple):
    """The nodes of all trees, concatenated. The fields are as in `Forest`."""

    roots: np.ndarray
    outputs: np.ndarray  # [trees]; -1 if the tree is added to all outputs
    children: np.ndarray
    values: np.ndarray  # [outputs, nodes], or [1, nodes] if no tree has vector leaves
    covers: np.ndarray  # NaN if the model stores none
    rules: np.ndarray
    sets: np.ndarray

    @classmethod
    def from_trees(cls, trees: Sequence[Tree], min_category: float = 0.0) -> TreeArrays:
        """Values from `min_category` on are truncated to category codes; lower ones go left."""
        sizes = np.array([len(tree.left) for tree in trees], np.int64)
        roots, node_count = np.cumsum(sizes) - sizes, int(sizes.sum())
        value_count = max((np.size(tree.values) // len(tree.left) for tree in trees), default=1)
        children, values = np.empty((node_count, 2), np.int64), np.empty((value_count, node_count))
        covers, rules = np.full(node_count, np.nan), np.zeros(node_count, RULE)
        right_categories: dict[int, Any] = {}
        for tree, root, size in zip(trees, roots.tolist(), sizes.tolist(), strict=True):
            nodes = slice(root, root + size)
            children[nodes, 0], children[nodes, 1] = tree.left, tree.right
            values[:, nodes] = np.transpose(tree.values)
            rules["feature"][nodes] = np.asarray(tree.features, np.int64)
            rules["threshold"][nodes] = tree.thresholds
            rules["default_left"][nodes] = tree.default_left
            if tree.covers is not None:
                covers[nodes] = tree.covers
            if tree.zero_as_missing is not None:
                rules["kind"][nodes][tree.zero_as_missing] = ZERO_AS_MISSING
            right_categories |= {root + k: codes for k, codes in tree.right_categories.items()}
        is_leaf = children[:, :1] < 0
        if (~is_leaf & ((children < 0) | (children >= np.repeat(sizes, sizes)[:, None]))).any():
            raise InputError("the nodes do not form trees; save the model again")
        children = np.where(is_leaf, -1, children + np.repeat(roots, sizes)[:, None])
        outputs = np.array([-1 if tree.output is None else tree.output for tree in trees], int)
        sets = _pack_category_sets(right_categories, rules, min_category)
        return cls(roots, outputs, children, values, covers, rules, sets)


def _pack_category_sets(
    right_categories: dict[int, Any], rules: np.ndarray, min_category: float
) -> np.ndarray:
    """Return the concatenated bitsets of the categorical nodes, and link `rules` to them."""
    if not right_categories:
        return np.zeros(0, np.uint64)
    nodes, code_lists = list(right_categories), list(right_categories.values())
    codes = np.concatenate(code_lists, dtype=np.int64, casting="unsafe")
    if ((codes < 0) | (codes > _MAX_CATEGORY_CODE)).any():
        raise InputError("a split has an invalid category code; save the model again")
    set_indices = np.repeat(np.arange(len(nodes)), [len(entry) for entry in code_lists])
    words = np.zeros(len(nodes), np.int64)
    np.maximum.at(words, set_indices, codes // 64 + 1)
    starts, sets = np.cumsum(words) - words, np.zeros(words.sum(), np.uint64)
    np.bitwise_or.at(sets, starts[set_indices] + codes // 64, 1 << codes.astype(np.uint64) % 64)
    rules["kind"][nodes], rules["threshold"][nodes] = CATEGORICAL, min_category
    rules["set_start"][nodes], rules["set_words"][nodes] = starts, words
    return sets


@dataclass(frozen=True)
class TreeEnsemble:
    """A model whose raw output is an intercept plus the sum, or weighted mean, of its trees."""

    trees: TreeArrays
    intercepts: np.ndarray  # [outputs]
    round_ends: Sequence[int]  # the number of trees after 0, 1, 2, ... rounds
    link: Link
    schema: FeatureSchema
    best_rounds: int | None = None  # the rounds that the model predicts with, if not all
    round_weights: np.ndarray | None = None  # if given, the sum is divided by their sum
    # The library's own raw output for model-ordered rows and a number of rounds.
    predict_reference: Callable[[np.ndarray, int], np.ndarray] | None = None

    def __post_init__(self) -> None:
        """Reject what would make the kernels, which check no index, read out of bounds."""
        trees, is_split = self.trees, self.trees.children[:, 0] >= 0
        targets = np.append(trees.children[is_split], trees.roots)
        parent_counts = np.bincount(targets, minlength=len(is_split))
        if (parent_counts > 1).any() or self.round_ends[-1] != len(trees.roots):
            raise InputError("the nodes do not form trees; save the model again")
        if (trees.rules["feature"][is_split] >= self.schema.count).any():
            cause = f"a split uses none of the {self.schema.count} features"
            raise InputError(f"{cause}; save the model again")
        if not np.isfinite(trees.values[:, (parent_counts > 0) & ~is_split]).all():
            raise InputError("a leaf is NaN or infinite, so training diverged; retrain the model")

    @property
    def round_count(self) -> int:
        return len(self.round_ends) - 1

    @property
    def output_count(self) -> int:
        return len(self.intercepts)

    @property
    def has_covers(self) -> bool:
        return bool((np.isfinite(self.trees.covers) & (self.trees.covers >= 0)).all())

    def select_forests(self, rounds: int) -> list[Forest]:
        """Return the forest of each output, limited to the first `rounds` rounds."""
        trees, tree_count = self.trees, self.round_ends[rounds]
        values = trees.values
        if self.round_weights is not None and rounds:
            values = values / self.round_weights[:rounds].sum()
        return [
            Forest(
                roots=trees.roots[:tree_count][np.isin(trees.outputs[:tree_count], (output, -1))],
                children=trees.children,
                values=values[output if len(values) > 1 else 0],
                covers=trees.covers,
                rules=trees.rules,
                sets=trees.sets,
                intercept=float(intercept),
            )
            for output, intercept in enumerate(self.intercepts)
        ]
