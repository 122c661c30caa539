"""Feature selection, from training and validation jets only."""

from collections.abc import Collection, Sequence

import numpy as np
import pandas as pd
import xgboost as xgb

from shapcore import TreeExplainer
from shapcore.errors import InputError
from shapcore.runtime.config.normalization import canonicalize_name
from toptag.features.sets import expand_feature_names, is_feature_name, split_selection
from toptag.io.records import JET_COLUMNS
from toptag.io.roles import normalize_column_name
from toptag.statistics import compute_correlation
from toptag.training.datasets import LabeledJets
from toptag.training.settings import TrainingSettings

_MAX_RANKING_JETS = 100_000
_OUTPUT_COLUMNS = ("score", "split", "fold")
_FORBIDDEN_CHARACTERS = set("[]<")  # in XGBoost's feature names


def _require_usable_name(name: str, settings: TrainingSettings) -> None:
    reserved = (*JET_COLUMNS, settings.columns.label, settings.columns.weight)
    if normalize_column_name(name) in map(normalize_column_name, filter(None, reserved)):
        raise InputError(f"features: {name} is truth or bookkeeping; omit it")
    if name in _OUTPUT_COLUMNS or name.removeprefix("score_") in set(settings.classes) - {name}:
        raise InputError(f"features: {name} is the name of an output; rename that column")
    if _FORBIDDEN_CHARACTERS & set(name):
        raise InputError(f"features: XGBoost allows no [, ] or < in {name!r}; rename that column")


def list_candidate_features(
    settings: TrainingSettings, user_columns: Collection[str] = ()
) -> list[str]:
    """Return the features that feature selection starts from: toptag's own, then the user's.

    An item of `settings.features` that names one of `user_columns` is that column, even if a set
    has the same name.
    """
    choices, user_features = [], []
    for item in settings.feature_items:
        column = canonicalize_name(item, user_columns)
        needs_prefix = settings.grooming != "unpruned" and is_feature_name(column)
        if column in user_columns and not needs_prefix:
            user_features.append(column)
        else:
            choices += ["combined" if name == "reduced" else name for name in split_selection(item)]
    tracker = "none" if settings.tracker == "auto" else settings.tracker
    names = [*expand_feature_names(choices, settings.grooming, tracker), *user_features]
    for name in names:
        _require_usable_name(name, settings)
    return list(dict.fromkeys(names))


def find_redundant_features(
    train: LabeledJets, names: Sequence[str], max_correlation: float
) -> dict[str, str]:
    """Map each feature whose |correlation| with an earlier, kept one is too high to that one."""
    correlation = compute_correlation(train.to_matrix(names), train.balanced_weight)
    strength = np.nan_to_num(np.abs(correlation))
    kept_indices: list[int] = []
    redundant = {}
    for index, name in enumerate(names):
        if kept_indices and strength[index, kept_indices].max() > max_correlation:
            redundant[name] = names[kept_indices[strength[index, kept_indices].argmax()]]
        else:
            kept_indices.append(index)
    return redundant


def rank_features(booster: xgb.Booster, jets: LabeledJets, threads: int) -> list[str]:
    """Return the model's features by decreasing mean |SHAP value|, summed over its outputs."""
    jets, names = jets[:: 1 + len(jets) // _MAX_RANKING_JETS], list(booster.feature_names or ())
    rows = pd.DataFrame(jets.to_matrix(names), columns=names)
    values = TreeExplainer(booster, jobs=threads).shap_values(rows)
    importance = jets.balanced_weight @ np.abs(np.atleast_3d(values)).sum(axis=2)
    return [names[index] for index in np.argsort(-importance, kind="stable")]
