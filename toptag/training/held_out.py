"""A run's scored jets, which are stored so that it can be explained and compared later."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import xgboost as xgb

from shapcore.errors import InputError
from shapcore.runtime.files import write_atomically
from toptag.training.classes import assign_classes, list_class_names
from toptag.training.datasets import LabeledJets
from toptag.training.metrics import ScoredJets
from toptag.training.multiclass import MulticlassScoredJets
from toptag.training.record import TEST_FILE, TRAINING_SAMPLE_FILE, read_record

type AnyScoredJets = ScoredJets | MulticlassScoredJets


def attach_scores(jets: LabeledJets, score: np.ndarray) -> AnyScoredJets:
    return ScoredJets(jets, score) if score.ndim == 1 else MulticlassScoredJets(jets, score)


def score_jets(booster: xgb.Booster, jets: LabeledJets) -> AnyScoredJets:
    return attach_scores(jets, booster.inplace_predict(jets.to_matrix(booster.feature_names or ())))


def list_score_columns(classes: Sequence[str]) -> list[str]:
    """Return the names of the score columns. `classes` is empty for a binary tagger."""
    return [f"score_{label}" for label in classes] or ["score"]


def write_parquet(table: pd.DataFrame, path: Path) -> None:
    with write_atomically(path) as partial:
        table.to_parquet(partial, index=False, row_group_size=200_000)


def read_parquet(path: Path, columns: list[str] | None = None) -> pd.DataFrame:
    try:
        return pd.read_parquet(path.absolute(), columns=columns)
    except (OSError, ValueError) as error:
        raise InputError(
            f"{path}: missing or damaged; give the directory of a finished `toptag train`"
        ) from error


def write_scored_jets(
    path: Path, scored: AnyScoredJets, columns: Sequence[str], fold_index: np.ndarray | int = 0
) -> None:
    """Write the table's `columns`, the jets' weights, the fold that scored them, and the scores."""
    table = scored.jets.to_frame(columns)
    classes = scored.jets.class_names if isinstance(scored, MulticlassScoredJets) else ()
    scores = dict(zip(list_score_columns(classes), np.atleast_2d(scored.score.T), strict=True))
    added = pd.DataFrame({"weight": scored.jets.weight, "fold": fold_index, **scores})
    write_parquet(pd.concat([table.drop(columns="weight"), added], axis=1), path)


def _read_scored_jets(run: Path, name: str, features: bool) -> AnyScoredJets:
    training = read_record(run).training
    score_columns = list_score_columns(training.classes)
    columns = None if features else ["label", "weight", "event", *score_columns]
    table = read_parquet(run / name, columns)
    if features and "fold" not in table:  # before version 0.3
        table = pd.concat([table, pd.Series(0, table.index, name="fold")], axis=1)
    jets = LabeledJets(
        table,
        np.arange(len(table)),
        assign_classes(table["label"], training.signal, "all", training.classes),
        table["weight"].to_numpy(),
        list_class_names(training.signal, training.background, training.classes),
    )
    return attach_scores(jets, table[score_columns if training.classes else "score"].to_numpy())


def read_test_jets(run: Path, features: bool = True) -> AnyScoredJets:
    """Return the test jets; without `features`, only their label, weight, event and score."""
    return _read_scored_jets(run, TEST_FILE, features)


def read_training_sample(run: Path) -> AnyScoredJets | None:
    """Return jets that the (first fold's) model was fitted on; None before version 0.3."""
    if not (run / TRAINING_SAMPLE_FILE).exists():
        return None
    return _read_scored_jets(run, TRAINING_SAMPLE_FILE, features=True)
