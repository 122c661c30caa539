"""Feature selection and hyperparameter search: from training and validation jets to a model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import xgboost as xgb

from toptag.training.datasets import LabeledJets
from toptag.training.search import BoostingProblem, Examples, Trial, search_parameters
from toptag.training.selection import (
    find_redundant_features,
    list_candidate_features,
    rank_features,
)
from toptag.training.settings import TrainingSettings


@dataclass(frozen=True)
class TunedModel:
    """`redundant` maps each feature dropped for its correlation to the one that was kept."""

    booster: xgb.Booster
    trials: list[Trial]
    redundant: dict[str, str]


def count_trials(settings: TrainingSettings) -> int:
    """Return the number of trials of one `fit_model`. The set `reduced` takes two searches."""
    return settings.trials * (2 if "reduced" in settings.choices else 1)


def make_classification_problem(
    train: LabeledJets,
    validation: LabeledJets,
    names: Sequence[str],
    is_multiclass: bool,
    threads: int,
) -> BoostingProblem:
    """Return the problem with classes of equal total weight, and a base margin of 0."""
    objective = {"objective": "binary:logistic", "base_score": 0.5}
    if is_multiclass:
        class_count = len(train.class_names)
        objective = {"objective": "multi:softprob", "num_class": class_count, "base_score": 0}
    train_examples, validation_examples = (
        Examples(jets.to_matrix(names), jets.class_index, jets.balanced_weight)
        for jets in (train, validation)
    )
    return BoostingProblem(train_examples, validation_examples, names, objective, threads)


def fit_model(
    train: LabeledJets,
    validation: LabeledJets,
    settings: TrainingSettings,
    threads: int,
    checkpoint_directory: Path | None = None,
    on_trial: Callable[[Trial], object] = lambda trial: None,
    candidates: Sequence[str] = (),
) -> TunedModel:
    """Select features from `candidates`, by default those of `settings`, and tune a model."""

    def tune_model(names: Sequence[str], checkpoint_name: str) -> tuple[xgb.Booster, list[Trial]]:
        return search_parameters(
            make_classification_problem(train, validation, names, bool(settings.classes), threads),
            trial_count=settings.trials,
            seed=settings.seed,
            checkpoint=checkpoint_directory and checkpoint_directory / checkpoint_name,
            on_trial=on_trial,
        )

    names, redundant = candidates or list_candidate_features(settings), {}
    if {"combined", "reduced"} & set(settings.choices):
        redundant = find_redundant_features(train, names, settings.max_correlation)
        names = [name for name in names if name not in redundant]
    if "reduced" in settings.choices:
        combined_booster, _ = tune_model(names, "ranking.json")
        names = rank_features(combined_booster, validation, threads)[: settings.reduced_size]
    return TunedModel(*tune_model(names, "trials.json"), redundant)
