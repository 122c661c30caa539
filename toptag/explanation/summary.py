"""SHAP values of labeled jets, with the rankings of features and of pairs."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations

import numpy as np
import pandas as pd

from shapcore.runtime.progress import show_progress
from toptag.explanation.direction import compute_class_effect, find_favored_range
from toptag.explanation.explainer import SOFTMAX_SCALE, TaggerExplainer, select_features
from toptag.explanation.phase_space import PhaseSpace
from toptag.explanation.ranking import Ranking, rank_estimates
from toptag.statistics import Estimate, compute_correlation, compute_mean, compute_quantile
from toptag.training.datasets import LabeledJets

# With more jets, the statistical error is far below that from retraining.
MAX_EXPLAINED_JETS = 200_000
MAX_RETRAINED_JETS = 20_000
MAX_INTERACTION_JETS = 10_000
_MAX_BATCHES = 20
_MIN_JETS_PER_BATCH = 25
_THRESHOLD_BY_SCALE = {"log-odds": 0.0, "probability": 0.5}


@dataclass(frozen=True, repr=False)
class ShapSummary:
    """The SHAP values of one output. Means use event weights, with equal totals for all classes.

    Attributes:
        label: The class that a positive SHAP value favors.
        class_names: All classes; for a binary tagger, the background and the signal.
        is_multiclass: Whether each class has an output.
        scale: The unit of the SHAP values, such as "log-odds".
        phase_space: The jets that were explained.
        importance: The mean absolute SHAP value of each feature, in decreasing order.
        interactions: The mean absolute interaction value of each pair of features, both halves
            added, in decreasing order.
        main_effects: The mean absolute main effect of each feature.
        favored_ranges: For each feature, the interval that favors `label`, if there is one.
        features: The feature values, with a row for each explained jet.
        values: Their SHAP values.
        base_values: What each row of `values` is counted from.
        weight: The weight of each jet.
        is_signal: Whether each jet is of the class `label`.
        is_tagged: Whether the tagger assigns each jet to that class.
    """

    label: str
    class_names: tuple[str, ...]
    is_multiclass: bool
    scale: str
    phase_space: PhaseSpace
    importance: Ranking[str]
    interactions: Ranking[tuple[str, str]]
    main_effects: dict[str, float]
    favored_ranges: dict[str, tuple[float, float] | None]
    features: pd.DataFrame
    values: pd.DataFrame
    base_values: np.ndarray
    weight: np.ndarray
    is_signal: np.ndarray
    is_tagged: np.ndarray

    @property
    def names(self) -> list[str]:
        """The features, by decreasing importance."""
        return list(self.importance)

    @property
    def retrained_count(self) -> int:
        """The number of retrained models behind the errors and the ranks."""
        return len(self.importance[self.names[0]].ranks) - 1

    @cached_property
    def correlation(self) -> pd.DataFrame:
        """The weighted Pearson correlations of the features."""
        names = self.features.columns
        matrix = compute_correlation(self.features.to_numpy(float), self.weight)
        return pd.DataFrame(matrix, names, names)

    @property
    def table(self) -> pd.DataFrame:
        """`importance`, with a row for each feature."""
        rows = {
            name: {
                "mean |SHAP|": entry.value,
                "error": entry.error,
                "best rank": min(entry.ranks),
                "worst rank": max(entry.ranks),
            }
            for name, entry in self.importance.items()
        }
        return pd.DataFrame.from_dict(rows, orient="index")

    def find_partner(self, name: str) -> str:
        """Return the feature that interacts most with `name`, or `name` if it is the only one."""
        pair = next((pair for pair in self.interactions if name in pair), (name, name))
        return pair[1] if pair[0] == name else pair[0]

    def sample_rows(self, count: int, mask: np.ndarray | bool = True) -> np.ndarray:
        """Return the indices of up to `count` jets within `mask`, drawn by absolute weight."""
        probability = np.abs(self.weight) * mask
        if not probability.any():
            return np.empty(0, int)
        size = min(count, int(np.count_nonzero(probability)))
        return np.random.default_rng(0).choice(
            len(probability), size, replace=False, p=probability / probability.sum()
        )

    def __repr__(self) -> str:
        return self.table.to_string(float_format="{:.3f}".format)

    def _repr_html_(self) -> str:
        return self.table.to_html(float_format="{:.3f}".format)


def _sample_table(jets: LabeledJets, max_count: int) -> tuple[pd.DataFrame, np.ndarray]:
    sample = jets.subsample(max_count)
    return jets.table.take(sample.rows), sample.balanced_weight


def _rank_features(
    explainer: TaggerExplainer, jets: LabeledJets, values: np.ndarray
) -> Iterator[Ranking[str]]:
    """Yield for each output the ranking by mean |SHAP value|. `values` are those of `jets`."""
    table, weight = _sample_table(jets, MAX_RETRAINED_JETS)
    retrained = [
        np.average(np.abs(model.compute_values(table)), axis=0, weights=weight)
        for model in explainer.iterate_retrained()
    ]
    weight = jets.balanced_weight
    for output in range(values.shape[-1]):
        estimates = [compute_mean(np.abs(column), weight) for column in values[..., output].T]
        retrained_values = [means[:, output] for means in retrained]
        yield rank_estimates(explainer.feature_names, estimates, retrained_values)


def compute_importance(explainer: TaggerExplainer, jets: LabeledJets) -> Ranking[str]:
    """Return the features of a two-class tagger, ranked by mean |SHAP value|."""
    jets = jets.subsample(MAX_EXPLAINED_JETS)
    values = explainer.compute_values(jets.table.take(jets.rows))
    return next(_rank_features(explainer, jets, values))


def _estimate_interactions(
    explainer: TaggerExplainer, table: pd.DataFrame, weight: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the mean |interaction values|, and their errors from the spread between batches."""
    batch_count = int(np.clip(len(table) // _MIN_JETS_PER_BATCH, 2, _MAX_BATCHES))
    batches = [slice(start, None, batch_count) for start in range(batch_count)]
    means = np.array([explainer.compute_mean_interactions(table[b], weight[b]) for b in batches])
    share = np.array([weight[batch].sum() for batch in batches]) / weight.sum()
    mean = np.tensordot(share, means, 1)
    variance = np.tensordot(share**2, (means - mean) ** 2, 1) * batch_count / (batch_count - 1)
    return mean, np.sqrt(variance)


def _rank_pairs(
    explainer: TaggerExplainer, jets: LabeledJets
) -> Iterator[tuple[Ranking[tuple[str, str]], dict[str, float]]]:
    """Yield for each output the ranking of pairs, and the main effects."""
    names, (table, weight) = explainer.feature_names, _sample_table(jets, MAX_INTERACTION_JETS)
    mean, error = _estimate_interactions(explainer, table, weight)
    retrained = [
        model.compute_mean_interactions(table, weight) for model in explainer.iterate_retrained()
    ]
    first, second = np.triu_indices(len(names), 1)
    pairs = list(combinations(names, 2))
    for output in range(mean.shape[-1]):
        cells = first, second, output
        estimates = [
            Estimate(*cell) for cell in (2 * np.array([mean[cells], error[cells]])).T.tolist()
        ]
        ranking = rank_estimates(pairs, estimates, [2 * means[cells] for means in retrained])
        yield ranking, dict(zip(names, mean[..., output].diagonal().tolist(), strict=True))


def _flag_tagged(outputs: np.ndarray, weight: np.ndarray, scale: str) -> np.ndarray:
    """Return [jets, outputs]: the largest of several outputs, or whether the only one is high."""
    if outputs.shape[1] > 1:
        return outputs == outputs.max(axis=1, keepdims=True)
    return outputs >= _THRESHOLD_BY_SCALE.get(scale, compute_quantile(outputs[:, 0], weight, 0.5))


def summarize_shap_values(
    explainer: TaggerExplainer, jets: LabeledJets, phase_space: PhaseSpace
) -> dict[str, ShapSummary]:
    """Return the summary of each output, by the label of its class."""
    jets = jets.subsample(MAX_EXPLAINED_JETS)
    table, weight = jets.table.take(jets.rows).reset_index(drop=True), jets.balanced_weight
    with show_progress("Explaining", 3) as advance:
        values, base_values = explainer.compute_values(table), explainer.compute_base_values(table)
        advance()
        importances = list(_rank_features(explainer, jets, values))
        advance()
        interactions = list(_rank_pairs(explainer, jets))
        advance()
    features = select_features(table, explainer.feature_names)
    outputs = base_values + values.sum(axis=1)
    is_tagged = _flag_tagged(outputs, weight, explainer.scale)

    def find_range(column: int, output: int) -> tuple[float, float] | None:
        effect = values[:, column, output]
        if explainer.is_multiclass and explainer.scale == SOFTMAX_SCALE:
            effect = compute_class_effect(outputs, values[:, column], output)
        return find_favored_range(features.iloc[:, column].to_numpy(float), effect, weight)

    return {
        label: ShapSummary(
            label,
            tuple(explainer.class_names),
            explainer.is_multiclass,
            explainer.scale,
            phase_space,
            importances[output],
            *interactions[output],
            {name: find_range(column, output) for column, name in enumerate(features)},
            features,
            pd.DataFrame(values[..., output], columns=features.columns, copy=False),
            base_values[:, output],
            weight,
            jets.class_index == explainer.class_names.index(label),
            is_tagged[:, output],
        )
        for output, label in enumerate(explainer.output_labels)
    }
