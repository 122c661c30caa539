"""`TreeModel`, the type of `TreeExplainer.model`."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from shapcore.errors import InputError
from shapcore.trees import options
from shapcore.trees.algorithms.routing import CATEGORICAL, PackedRows
from shapcore.trees.ensemble import TreeEnsemble
from shapcore.trees.inputs.table import InputTable
from shapcore.trees.links import LogisticLoss, select_transform

_CHUNK_CELLS = 2**18


class TreeModel:
    """The explained model, evaluated from its parsed trees.

    The node arrays have shap's names and the shape [trees, nodes], padded with leaves. At a numeric
    split, a value goes left if it is at most the threshold.

    Attributes:
        model_output: The output that `predict` returns.
        num_outputs: The number of outputs.
        tree_limit: The number of trees that are explained by default.
    """

    def __init__(self, ensemble: TreeEnsemble, model_output: str, rounds: int | None) -> None:
        self.transform = select_transform(ensemble.link, model_output, ensemble.output_count)
        if model_output == "predict_proba" and self.transform and ensemble.output_count == 1:
            ensemble = _add_negative_class(ensemble)
        self.ensemble, self.model_output = ensemble, model_output
        self.num_outputs = ensemble.output_count
        self._rounds = options.parse_rounds(rounds, ensemble)
        self.tree_limit = ensemble.round_ends[self._rounds]

    def predict(
        self, X: Any, y: Any = None, output: str | None = None, tree_limit: int | None = None
    ) -> np.ndarray:
        """Return the explained output: [rows], or [rows, outputs].

        Args:
            X: Rows, as for `TreeExplainer.shap_values`.
            y: The labels, for `model_output="log_loss"`.
            output: "raw" for the raw output, whatever `model_output` is.
            tree_limit: Use only this many trees.
        """
        if output not in (None, "raw", self.model_output):
            raise InputError(f"output is {output!r}; give 'raw' or {self.model_output!r}")
        table = InputTable(X, self.ensemble.schema)
        forests = self.ensemble.select_forests(self.resolve_rounds(tree_limit))
        outputs = np.empty((table.row_count, len(forests)))
        step = max(_CHUNK_CELLS // table.column_count, 1)
        for start in range(0, table.row_count, step):
            rows = PackedRows.from_array(table.read(slice(start, start + step)))
            outputs[start : start + step] = np.column_stack([f.predict(rows) for f in forests])
        if self.transform and output != "raw":
            outputs = self.transform.apply(outputs, self.parse_labels(y, table.row_count))
        return squeeze_result(outputs, table.is_vector)

    def resolve_rounds(self, tree_limit: int | None) -> int:
        """Return the number of boosting rounds that `tree_limit` selects."""
        if tree_limit is None:
            return self._rounds
        return options.convert_tree_limit(tree_limit, self.ensemble)

    def parse_labels(self, y: Any, row_count: int) -> np.ndarray | None:
        """Return `y` as [rows, 1] if the output is a loss, and None otherwise."""
        if self.transform is None or not self.transform.needs_labels:
            return None
        if y is None:
            raise InputError("model_output='log_loss' needs the labels of the rows; pass them as y")
        labels = options.parse_row_values("y", y, (row_count, 1))
        if isinstance(self.transform, LogisticLoss) and ((labels < 0) | (labels > 1)).any():
            raise InputError(
                "y must be from 0 to 1; give 1 for the positive class, 0 for the other"
            )
        return labels

    @cached_property
    def children_left(self) -> np.ndarray:
        """The left child of each node; -1 at a leaf."""
        return self._pad_children(0)

    @cached_property
    def children_right(self) -> np.ndarray:
        """The right child of each node; -1 at a leaf."""
        return self._pad_children(1)

    @cached_property
    def features(self) -> np.ndarray:
        """The feature of each split; -1 at a leaf."""
        features = self._pad_nodes(self.ensemble.trees.rules["feature"].astype(int), -1)
        return np.where(self.children_left < 0, -1, features)

    @cached_property
    def thresholds(self) -> np.ndarray:
        """The largest value that goes left at each numeric split; NaN at a categorical one."""
        rules = self.ensemble.trees.rules
        rounded: np.ndarray = rules["threshold"].astype(self.ensemble.schema.dtype)
        largest = np.where(rounded < rules["threshold"], rounded, np.nextafter(rounded, -np.inf))
        return self._pad_nodes(np.where(rules["kind"] == CATEGORICAL, np.nan, largest), 0.0)

    @cached_property
    def node_sample_weight(self) -> np.ndarray:
        """The cover of each node."""
        return self._pad_nodes(self.ensemble.trees.covers, 0.0)

    @cached_property
    def values(self) -> np.ndarray:
        """[trees, nodes, outputs]: the contribution of each leaf, and 0 at a split."""
        columns = []
        for output, forest in enumerate(self.ensemble.select_forests(self._rounds)):
            is_used = np.isin(self.ensemble.trees.outputs, (output, -1))[:, None]
            leaves = self._pad_nodes(forest.values, 0.0)
            columns.append(np.where(is_used & (self.children_left < 0), leaves, 0))
        return np.stack(columns, axis=-1)

    def _pad_children(self, side: int) -> np.ndarray:
        children = self._pad_nodes(self.ensemble.trees.children[:, side], -1)
        return np.where(children < 0, -1, children - self.ensemble.trees.roots[:, None])

    def _pad_nodes(self, array: np.ndarray, fill: float) -> np.ndarray:
        sizes = np.diff(self.ensemble.trees.roots, append=len(array))
        padded = np.full((len(sizes), sizes.max(initial=0)), fill)
        padded[np.arange(padded.shape[1]) < sizes[:, None]] = array
        return padded


def _add_negative_class(ensemble: TreeEnsemble) -> TreeEnsemble:
    """Return a binary classifier with the outputs (−raw, raw), in the order of `predict_proba`."""
    trees, signs = ensemble.trees, np.array([-1, 1])
    trees = trees._replace(
        values=signs[:, None] * trees.values, outputs=np.full(len(trees.roots), -1)
    )
    intercepts = signs * ensemble.intercepts
    return replace(ensemble, trees=trees, intercepts=intercepts, predict_reference=None)


def squeeze_result(result: np.ndarray, is_vector: bool = False) -> np.ndarray:
    """Drop the last axis if there is one output, and the first if the input was one vector."""
    result = result[..., 0] if result.shape[-1] == 1 else result
    return result[0] if is_vector else result
