"""All uncorrelated features, compared with those of largest mean |SHAP value|."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from toptag.explanation.phase_space import PhaseSpace
from toptag.explanation.ranking import Ranking
from toptag.explanation.summary import compute_importance
from toptag.statistics import Estimate, compute_correlation
from toptag.studies.context import StudyContext
from toptag.studies.taggers import StudyTagger, TaggerRequest
from toptag.training.retraining import compute_retraining_error
from toptag.training.selection import find_redundant_features, list_candidate_features
from toptag.training.settings import TrainingSettings


@dataclass(frozen=True)
class TaggerPair:
    """The `combined` and the `reduced` tagger of one matching, and the ranking of the latter."""

    combined: StudyTagger
    reduced: StudyTagger
    importance: Ranking[str]

    def compute_gain(self, metric: str) -> Estimate:
        """Return the "auc" or the "accuracy" of `combined` minus that of `reduced`."""
        return (self.combined.compute_metric(metric) - self.reduced.compute_metric(metric)).estimate


@dataclass(frozen=True)
class ReductionStudy:
    """The result of the study `reduction`.

    Attributes:
        phase_space: The jets of the study.
        training: The settings of the reference tagger.
        pairs: The taggers of each matching.
        without_veto: The unmatched reduced tagger without the muon veto, if that removed any jet.
        common_features: The features in every reduced set, by increasing mean rank.
        common_count: Their number, with its spread from retraining.
        correlation: For the loosest matching, the correlations among the features that `combined`
            drops and the features that replace them.
        dropped_features: Those of the features in `correlation` that are dropped.
    """

    phase_space: PhaseSpace
    training: TrainingSettings
    pairs: dict[float | None, TaggerPair]
    without_veto: StudyTagger | None
    common_features: list[str]
    common_count: Estimate
    correlation: pd.DataFrame
    dropped_features: list[str]

    @property
    def loosest_match(self) -> float | None:
        return max(self.pairs, key=get_match_radius)


def get_match_radius(match: float | None) -> float:
    """Return the radius of a matching, which is infinite for unmatched jets."""
    return match or np.inf


def _train_pairs(context: StudyContext) -> dict[float | None, TaggerPair]:
    matches, threads = context.settings.grid.matches, context.executor.core_count
    combined, reduced = (
        context.train_taggers(
            [TaggerRequest(context.derive_training(features=name, match=m)) for m in matches],
            context.nominal,
        )
        for name in ("combined", "reduced")
    )
    return {
        match: TaggerPair(
            full, small, compute_importance(small.make_explainer(threads), small.test.jets)
        )
        for match, full, small in zip(matches, combined, reduced, strict=True)
    }


def _find_common_features(pairs: list[TaggerPair]) -> list[str]:
    common = [name for name in pairs[0].importance if all(name in p.importance for p in pairs)]
    return sorted(common, key=lambda name: sum(p.importance[name].ranks[0] for p in pairs))


def _compute_common_count_error(pairs: list[TaggerPair], size: int, threads: int) -> float:
    """Return the spread of the number of common features, if retrained models select them."""
    leading_sets = []  # [matchings][models]
    for pair in pairs:
        ranking = compute_importance(pair.combined.make_explainer(threads), pair.combined.test.jets)
        ranks = pd.DataFrame({name: entry.ranks for name, entry in ranking.items()})
        leading_sets.append([set(ranks.columns[row <= size]) for row in ranks.to_numpy()])
    counts = [len(set.intersection(*sets)) for sets in zip(*leading_sets, strict=True)]
    return float(compute_retraining_error(counts))


def _compute_dropped_correlations(context: StudyContext) -> tuple[pd.DataFrame, list[str]]:
    match = max(context.settings.grid.matches, key=get_match_radius)
    training = context.derive_training(features="combined", match=match)
    train, candidates = (
        context.nominal.get_splits(training).train,
        list_candidate_features(training),
    )
    redundant = find_redundant_features(train, candidates, training.max_correlation)
    names = [name for name in candidates if name in redundant or name in redundant.values()]
    matrix = compute_correlation(train.to_matrix(names), train.balanced_weight)
    return pd.DataFrame(matrix, names, names), list(redundant)


def run_reduction_study(context: StudyContext) -> ReductionStudy:
    pairs, without_veto = _train_pairs(context), None
    if None in pairs and (case := context.extract_without_muon_veto()):
        training = context.derive_training(features=tuple(pairs[None].reduced.features), match=None)
        without_veto = context.train_tagger(training, case)
    common = _find_common_features(list(pairs.values()))
    count_error = _compute_common_count_error(
        list(pairs.values()), context.training.reduced_size, context.executor.core_count
    )
    return ReductionStudy(
        context.nominal.find_phase_space(),
        context.training,
        pairs,
        without_veto,
        common,
        Estimate(len(common), count_error),
        *_compute_dropped_correlations(context),
    )
