"""SHAP values of a tagger that may consist of several models: folds, and retrained models."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from shapcore import TreeExplainer
from toptag.training.tagger import Tagger

_FLOAT32_MAX = float(np.finfo(np.float32).max)
_ROWS_PER_BATCH = 100_000
_INTERACTION_CELLS_PER_BATCH = 10_000_000
SOFTMAX_SCALE = "softmax logit"


def select_features(table: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """Return the columns `names`, with infinities clipped as they are in training."""
    return table[list(names)].clip(-_FLOAT32_MAX, _FLOAT32_MAX)


@dataclass(frozen=True)
class TaggerExplainer:
    """Explains each row of a table with the model that scores it.

    With several `models`, the column `fold` gives a row's model, and −1 the mean of all models.

    Attributes:
        models: One model that `TreeExplainer` reads, or one for each fold.
        retrained_models: Models of the same features, trained with other data and seeds.
        feature_names: The inputs of the models, in order.
        class_names: The classes; for a binary tagger, the background and the signal.
        is_multiclass: Whether each class has an output.
        threads: The number of threads.
        background: Rows that make the game interventional.
        groups: Features that act as one player, by the name of their group.
        center_logits: Subtract the mean over classes from softmax logits, which changes no score.
    """

    models: Sequence[Any]
    retrained_models: Sequence[Any]
    feature_names: Sequence[str]
    class_names: Sequence[str]
    is_multiclass: bool
    threads: int
    background: pd.DataFrame | None = None
    groups: Mapping[str, Sequence[str]] | None = None
    center_logits: bool = True

    @classmethod
    def from_tagger(cls, tagger: Tagger, threads: int) -> Self:
        return cls(
            tagger.boosters,
            tagger.retrained_boosters,
            tagger.features,
            tagger.class_names,
            tagger.is_multiclass,
            threads,
        )

    @property
    def output_labels(self) -> Sequence[str]:
        """The class of each explained output: the signal, or every class."""
        return self.class_names if self.is_multiclass else self.class_names[1:]

    @property
    def scale(self) -> str:
        """The unit of the SHAP values, such as "log-odds"."""
        return self._tree_explainers[0].scale

    @cached_property
    def _tree_explainers(self) -> list[TreeExplainer]:
        return [
            TreeExplainer(
                model,
                self.background,
                feature_names=self.feature_names,
                groups=self.groups,
                jobs=self.threads,
            )
            for model in self.models
        ]

    def iterate_retrained(self) -> Iterator[Self]:
        """Yield an explainer for each retrained model."""
        for model in self.retrained_models:
            yield replace(self, models=[model], retrained_models=[])

    def compute_values(self, table: pd.DataFrame) -> np.ndarray:
        """Return the SHAP values, [rows, players, outputs]."""
        shape = len(table), len(self.groups or self.feature_names), len(self.output_labels)
        values = np.zeros(shape)
        for start in range(0, len(table), _ROWS_PER_BATCH):
            batch = slice(start, start + _ROWS_PER_BATCH)
            features = select_features(table.iloc[batch], self.feature_names)
            for explainer, rows, share in self._assign_rows(table.iloc[batch]):
                part = self._select_outputs(explainer.shap_values(features[rows]), 2)
                values[batch][rows] += share[:, None, None] * part
        return values

    def compute_outputs(self, table: pd.DataFrame) -> np.ndarray:
        """Return the explained output of a single model, [rows, outputs]."""
        (explainer,) = self._tree_explainers
        batches = (
            table.iloc[i : i + _ROWS_PER_BATCH] for i in range(0, len(table), _ROWS_PER_BATCH)
        )
        outputs = [explainer.model.predict(select_features(b, self.feature_names)) for b in batches]
        return self._select_outputs(np.concatenate(outputs), 1)

    def compute_base_values(self, table: pd.DataFrame) -> np.ndarray:
        """Return what each row's SHAP values are counted from, [rows, outputs]."""
        base_values = np.zeros((len(table), len(self.output_labels)))
        for explainer, rows, share in self._assign_rows(table):
            base_values[rows] += np.outer(share, self._select_outputs(explainer.expected_value, 0))
        return base_values

    def compute_mean_interactions(self, table: pd.DataFrame, weight: np.ndarray) -> np.ndarray:
        """Return the mean |interaction value| of test rows, [players, players, outputs]."""
        sums = []
        for explainer, rows, _ in self._assign_rows(table):
            features = select_features(table[rows], self.feature_names)
            # The weights of each sign are averaged separately, because their total may be zero.
            for has_sign in (weight[rows] > 0, weight[rows] < 0):
                if len(signed := weight[rows][has_sign]):
                    sums.append(self._sum_interactions(explainer, features[has_sign], signed))
        return np.sum(sums, axis=0) / weight.sum()

    @property
    def _is_centered(self) -> bool:
        return self.center_logits and self.is_multiclass and self.scale == SOFTMAX_SCALE

    def _sum_interactions(
        self, explainer: TreeExplainer, features: pd.DataFrame, weight: np.ndarray
    ) -> np.ndarray:
        if not self._is_centered:
            means = explainer.mean_abs_interactions(features, weight)
            return weight.sum() * self._select_outputs(means, 2)
        shape = features.shape[1], features.shape[1], len(self.class_names)
        total, step = np.zeros(shape), max(1, _INTERACTION_CELLS_PER_BATCH // math.prod(shape))
        for start in range(0, len(features), step):
            batch = slice(start, start + step)
            values = self._select_outputs(explainer.shap_interaction_values(features[batch]), 3)
            total += np.tensordot(weight[batch], np.abs(values), 1)
        return total

    def _assign_rows(
        self, table: pd.DataFrame
    ) -> Iterator[tuple[TreeExplainer, np.ndarray, np.ndarray]]:
        """Yield each model, the mask of its rows, and its share in each of those rows."""
        model_count = len(self.models)
        fold = table["fold"].to_numpy() if model_count > 1 else np.zeros(len(table))
        for index, explainer in enumerate(self._tree_explainers):
            if (rows := (fold == index) | (fold < 0)).any():
                yield explainer, rows, np.where(fold[rows] < 0, 1 / model_count, 1)

    def _select_outputs(self, result: Any, output_axis: int) -> np.ndarray:
        """Give `result` an output axis, and center logits. Of a binary model, keep the signal's."""
        outputs = np.reshape(result, (*np.shape(result)[:output_axis], -1))
        if self._is_centered:
            return outputs - outputs.mean(axis=-1, keepdims=True)
        return outputs[..., -len(self.output_labels) :]
