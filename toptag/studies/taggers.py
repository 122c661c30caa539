"""The taggers of a study, each trained once and stored as one shard."""

import zipfile
from collections.abc import Mapping
from copy import replace
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import xgboost as xgb

from shapcore.runtime.files import make_damaged_shard_error
from toptag.explanation.explainer import TaggerExplainer
from toptag.statistics import Statistic
from toptag.training.datasets import LabeledJets, Splits
from toptag.training.fit import fit_model
from toptag.training.metrics import ScoredJets
from toptag.training.retraining import compute_retraining_error, fit_retrained_models
from toptag.training.settings import TrainingSettings


def score_binary(booster: xgb.Booster, jets: LabeledJets) -> ScoredJets:
    return ScoredJets(jets, booster.inplace_predict(jets.to_matrix(booster.feature_names or ())))


class TaggerRequest(NamedTuple):
    """The settings of a tagger, and whether it needs retrained models."""

    settings: TrainingSettings
    with_retraining: bool = True


@dataclass(frozen=True)
class StudyTagger:
    """A model, its retrained models, and its scored test jets."""

    booster: xgb.Booster
    retrained_boosters: list[xgb.Booster]
    test: ScoredJets

    @property
    def features(self) -> list[str]:
        return list(self.booster.feature_names or ())

    def make_explainer(self, threads: int) -> TaggerExplainer:
        class_names = self.test.jets.class_names
        return TaggerExplainer(
            [self.booster], self.retrained_boosters, self.features, class_names, False, threads
        )

    def compute_metric(self, name: str) -> Statistic:
        """Return the "auc" or the "accuracy", with its error from retraining."""
        retrained = (score_binary(booster, self.test.jets) for booster in self.retrained_boosters)
        metric, *others = (getattr(scored, name) for scored in (self.test, *retrained))
        error = compute_retraining_error([other.value for other in (metric, *others)])
        return replace(metric, retraining_error=float(error))


def write_tagger(
    splits: Mapping[TrainingSettings, Splits], threads: int, request: TaggerRequest, path: Path
) -> None:
    """Train a tagger, and store the bytes of its models as the arrays of an npz file."""
    train, validation, _ = splits[request.settings]
    model = fit_model(train, validation, request.settings, threads)
    boosters = [model.booster]
    if request.with_retraining:
        boosters += fit_retrained_models(train, validation, model, request.settings, threads)
    np.savez(path, *(np.frombuffer(booster.save_raw(), np.uint8) for booster in boosters))


def read_tagger(path: Path, splits: Splits, threads: int) -> StudyTagger:
    try:
        with path.open("rb") as stream, np.load(stream) as archive:
            contents = [bytearray(content.data) for content in archive.values()]
    except (EOFError, ValueError, zipfile.BadZipFile) as error:
        raise make_damaged_shard_error(path) from error
    booster, *retrained = (xgb.Booster({"nthread": threads}, (), content) for content in contents)
    return StudyTagger(booster, retrained, score_binary(booster, splits.test))
