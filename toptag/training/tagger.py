"""A trained tagger."""

import html
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import xgboost as xgb

from shapcore.errors import InputError
from shapcore.runtime.files import write_json
from toptag.extraction.definition import FeatureDefinition
from toptag.extraction.samples import open_samples
from toptag.features.calculator import FeatureCalculator
from toptag.features.compute import compute_features
from toptag.features.custom import OBSERVABLES
from toptag.settings import ExtractionSettings, TableColumns
from toptag.training.boosters import read_booster, write_booster
from toptag.training.classes import list_class_names
from toptag.training.datasets import to_matrix
from toptag.training.decorrelation import FlatCut
from toptag.training.description import describe_tagger
from toptag.training.domain import Domain
from toptag.training.held_out import read_parquet
from toptag.training.known_jets import NO_FOLD, find_splits
from toptag.training.metrics import Performance
from toptag.training.multiclass import MulticlassPerformance
from toptag.training.record import (
    FOLD_DIRECTORY,
    MODEL_FILE,
    RECORD_FILE,
    RETRAINED_DIRECTORY,
    SPLITS_FILE,
    TEST_FILE,
    TaggerRecord,
    read_record,
)
from toptag.training.settings import TrainingSettings

if TYPE_CHECKING:
    import awkward as ak


def list_input_columns(features: Sequence[str], training: TrainingSettings) -> list[str]:
    """Return `features`, and the mass if the flat cut needs it."""
    return list(dict.fromkeys([*features, "mass"] if training.decorrelate else features))


def _infer_domain(run: Path, record: TaggerRecord) -> Domain:
    """Return the domain of a tagger of format 1, from its test jets or else its pT window."""
    if (run / TEST_FILE).exists():
        return Domain.from_pt(read_parquet(run / TEST_FILE, ["jet_pt"])["jet_pt"].to_numpy())
    jets = record.extraction and record.extraction.jets
    if jets and jets.pt_min and jets.pt_max:
        return Domain.from_pt(np.array([jets.pt_min, jets.pt_max]))
    return Domain()


@dataclass(frozen=True, repr=False)
class Tagger:
    """An XGBoost model with the definitions of its inputs and its performance.

    Attributes:
        booster: The model, whose margin is the log-odds of the signal (or one margin for each
            class). With `cross_validation`, its margin is the mean of the folds' margins.
        extraction: The settings of the jets and the features; None if trained on flat tables.
        training: The settings that it was trained with.
        performance: The metrics on the test jets.
        parameters: The tuned XGBoost parameters (of the first fold).
        redundant: For each feature that was dropped for its correlation, the one that was kept.
        flat_cut: The mass-decorrelated working point, if one was requested.
        observables: The digest of the code of each custom observable that it needs.
        domain: The jets that it accepts without `extrapolate`.
        retraining_errors: The spread of "auc" and "accuracy" from retraining; empty before 0.3.
        model_digests: The digests of the folds' and the retrained models, by subdirectory.
        directory: The directory that it was loaded from.
    """

    booster: xgb.Booster
    extraction: ExtractionSettings | None
    training: TrainingSettings
    performance: Performance | MulticlassPerformance
    parameters: dict[str, int | float]
    redundant: dict[str, str]
    flat_cut: FlatCut | None
    observables: dict[str, str]
    domain: Domain
    retraining_errors: dict[str, float]
    model_digests: dict[str, tuple[str, ...]]
    directory: Path = field(compare=False)

    @property
    def definition(self) -> FeatureDefinition | None:
        """The definition of its jets and features; None if trained on flat tables."""
        return FeatureDefinition(self.extraction, self.observables) if self.extraction else None

    @property
    def features(self) -> list[str]:
        """The names of the model's inputs, in order."""
        return list(self.booster.feature_names or ())

    @property
    def columns(self) -> list[str]:
        """The features, and the mass if only the flat cut needs it."""
        return list_input_columns(self.features, self.training)

    @property
    def is_multiclass(self) -> bool:
        """Whether it was trained with `classes`, and so gives one score for each."""
        return bool(self.training.classes)

    @property
    def class_names(self) -> tuple[str, ...]:
        """The classes in the order of their scores; for a binary tagger, background and signal."""
        training = self.training
        return list_class_names(training.signal, training.background, training.classes)

    @cached_property
    def boosters(self) -> tuple[xgb.Booster, ...]:
        """The model of each fold, or `booster` alone without `cross_validation`."""
        return self._read_models(FOLD_DIRECTORY) or (self.booster,)

    @cached_property
    def retrained_boosters(self) -> tuple[xgb.Booster, ...]:
        """Models that show the spread from retraining; none for a tagger from before 0.3."""
        return self._read_models(RETRAINED_DIRECTORY)

    def _read_models(self, subdirectory: str) -> tuple[xgb.Booster, ...]:
        run_files = (subdirectory, SPLITS_FILE, TEST_FILE)
        if not any((self.directory / name).exists() for name in run_files):
            return ()  # a copy from `save`, which has only `booster`
        return tuple(
            read_booster(self.directory / subdirectory / f"{index}.json", digest)
            for index, digest in enumerate(self.model_digests.get(subdirectory, ()))
        )

    @classmethod
    def load(cls, run: str | os.PathLike[str]) -> Tagger:
        """Load a tagger.

        Args:
            run: The directory of `train`, or a copy of its `tagger.json` and `model.json`.

        Raises:
            InputError: The directory has no finished tagger, or a damaged one.
        """
        directory = Path(run)
        record = read_record(directory)
        if record.format == 1:
            record.domain = _infer_domain(directory, record)
        attributes = dict(record)
        del attributes["format"]
        booster = read_booster(directory / MODEL_FILE, attributes.pop("booster_digest"))
        return cls(booster, **attributes, directory=directory.absolute())

    def save(self, folder: str | os.PathLike[str]) -> None:
        """Write `model.json` and `tagger.json`, which suffice to score new jets, to a directory."""
        digest = write_booster(self.booster, Path(folder, MODEL_FILE))
        record = TaggerRecord(booster_digest=digest, **vars(self))
        write_json(Path(folder, RECORD_FILE), record.model_dump(mode="json"))

    def require_observables(self) -> None:
        """Check that this program can compute the features as they were computed in training."""
        if self.extraction is None:
            raise InputError(
                "the tagger was trained on a flat table, so it cannot compute its features; "
                f"give a table with the columns {', '.join(self.features)}"
            )
        if missing := [name for name in self.observables if name not in OBSERVABLES]:
            raise InputError(
                f"the tagger needs your observable {missing[0]!r}; define it with "
                "toptag.observable, or give `toptag predict` a directory of features that has it"
            )
        current = FeatureCalculator(list(self.observables), self.extraction.features).observables
        FeatureDefinition(self.extraction, self.observables).require_same(
            FeatureDefinition(self.extraction, current), "this program", "the tagger"
        )

    def predict(
        self,
        jets: "ak.Array",  # noqa: UP037 (inspect.signature must not evaluate it)
        *,
        jobs: int | None = None,
        extrapolate: bool = False,
    ) -> np.ndarray:
        """Score jets from their constituents.

        Args:
            jets: For each jet, a list of records with `pt` in GeV, `eta` and `phi`. They are taken
                as already clustered and selected.
            jobs: Cores to use; by default all.
            extrapolate: Score jets outside the tagger's domain instead of refusing them.

        Returns:
            The scores, as from `score`.
        """
        if isinstance(jets, pd.DataFrame) and self.features[0] in jets and "pt" not in jets:
            raise InputError("jets: this is a table of features; give it to Tagger.score")
        self.require_observables()
        names = [*self.features, "jet_pt"]
        table = compute_features(jets, names, settings=self.extraction, jobs=jobs)
        return self.score(table, extrapolate=extrapolate)

    def score(self, features: pd.DataFrame, *, extrapolate: bool = False) -> np.ndarray:
        """Score jets from their features. The tagger's `selection` is not applied.

        Args:
            features: A table with the tagger's features. Columns are matched by name.
            extrapolate: Score jets outside the tagger's domain instead of refusing them.

        Returns:
            For each row, a score from 0 (background) to 1 (signal); for a multiclass tagger, an
            array [jets, classes] of probabilities.
        """
        if missing := [name for name in self.features if name not in features]:
            raise InputError(f"the table lacks {', '.join(missing)}, which the tagger needs")
        if not extrapolate:
            self.domain.require_inside(features, "the input")
        fold = np.full(len(features), NO_FOLD)
        if self.training.cross_validation and len(features):
            (sample,) = open_samples(features, TableColumns(label=None, weight=None, event=None))
            fold = self.find_splits(sample.read(self.features))["fold"].to_numpy()
        return self.score_by_fold(features, fold)

    def find_splits(self, table: pd.DataFrame) -> pd.DataFrame:
        """Return the `split` (train, validation, test or new) and the `fold` of each row."""
        return find_splits(self.directory, table, self.features, self.training)

    def score_by_fold(self, table: pd.DataFrame, fold: np.ndarray) -> np.ndarray:
        """Score each row with the model of its `fold`, or with `booster` where that is -1."""
        shape = (len(table), len(self.class_names)) if self.is_multiclass else (len(table),)
        score = np.empty(shape, np.float32)
        for index in np.unique(fold):
            booster = self.booster if index == NO_FOLD else self.boosters[index]
            rows = np.flatnonzero(fold == index)
            score[rows] = booster.inplace_predict(to_matrix(table, self.features, rows))
        return score

    def description(self) -> str:
        """Return one line on its size and its test jets."""
        return describe_tagger(self.booster, self.training, self.performance)

    def __str__(self) -> str:
        return f"{self.description()}\n{self.performance}"

    def __repr__(self) -> str:
        return f"<Tagger: {self.description()}>"

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(self.description())}</p>{self.performance._repr_html_()}"
