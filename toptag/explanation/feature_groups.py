"""Group Shapley values, in which all features of one kind of information are one player."""

import math
from dataclasses import dataclass, replace

import numpy as np

from toptag.explanation.explainer import TaggerExplainer
from toptag.explanation.phase_space import PhaseSpace
from toptag.explanation.ranking import Ranking, rank_estimates
from toptag.explanation.summary import MAX_RETRAINED_JETS
from toptag.features.labels import get_feature_group
from toptag.statistics import Estimate, compute_mean
from toptag.training.datasets import LabeledJets


@dataclass(frozen=True)
class GroupSummary:
    """What each group of features contributes to one output.

    Attributes:
        label: The class of the output.
        scale: The unit of the values.
        phase_space: The jets that were explained.
        members: The features of each group.
        separation: Each group's mean Shapley value for the class `label` minus that for the other
            jets, largest first.
        total_separation: Their sum, with its statistical error.
        importance: Each group's mean absolute Shapley value.
    """

    label: str
    scale: str
    phase_space: PhaseSpace
    members: dict[str, list[str]]
    separation: Ranking[str]
    total_separation: Estimate
    importance: Ranking[str]


def _estimate_separation(values: np.ndarray, weight: np.ndarray, is_signal: np.ndarray) -> Estimate:
    signal, other = (compute_mean(values[mask], weight[mask]) for mask in (is_signal, ~is_signal))
    return Estimate(signal.value - other.value, math.hypot(signal.error or 0, other.error or 0))


def _rank_groups(names: list[str], by_model: list[list[Estimate]]) -> Ranking[str]:
    retrained = [np.array([estimate.value for estimate in model]) for model in by_model[1:]]
    return rank_estimates(names, by_model[0], retrained)


def summarize_feature_groups(
    explainer: TaggerExplainer, jets: LabeledJets, phase_space: PhaseSpace
) -> dict[str, GroupSummary]:
    """Return the summary of each output, or none if there is one group, or one for each feature."""
    members: dict[str, list[str]] = {}
    for name in explainer.feature_names:
        members.setdefault(get_feature_group(name), []).append(name)
    if not 1 < len(members) < len(explainer.feature_names):
        return {}
    jets = jets.subsample(MAX_RETRAINED_JETS)
    table, weight = jets.table.take(jets.rows), jets.balanced_weight
    grouped = replace(explainer, groups=members)
    # [outputs, models, groups, jets]
    values = np.array(
        [model.compute_values(table) for model in (grouped, *grouped.iterate_retrained())]
    ).transpose(3, 0, 2, 1)
    summaries = {}
    for label, models in zip(explainer.output_labels, values, strict=True):
        is_signal = jets.class_index == explainer.class_names.index(label)
        separations = [
            [_estimate_separation(group, weight, is_signal) for group in model] for model in models
        ]
        importances = [[compute_mean(np.abs(group), weight) for group in model] for model in models]
        summaries[label] = GroupSummary(
            label,
            explainer.scale,
            phase_space,
            members,
            _rank_groups(list(members), separations),
            _estimate_separation(models[0].sum(axis=0), weight, is_signal),
            _rank_groups(list(members), importances),
        )
    return summaries
