"""Testing tuned models and writing them as a tagger run, whatever objective they were fitted to."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import xgboost as xgb

from toptag.training.boosters import average_boosters, write_booster
from toptag.training.datasets import SAMPLE_COLUMNS, LabeledJets, Splits
from toptag.training.decorrelation import fit_flat_cut
from toptag.training.domain import Domain
from toptag.training.fit import TunedModel
from toptag.training.held_out import attach_scores, score_jets, write_scored_jets
from toptag.training.inputs import TrainingInputs
from toptag.training.known_jets import write_known_jets
from toptag.training.metrics import ScoredJets
from toptag.training.record import (
    FOLD_DIRECTORY,
    RETRAINED_DIRECTORY,
    TEST_FILE,
    TRAINING_SAMPLE_FILE,
)
from toptag.training.retraining import compute_retraining_error
from toptag.training.search import find_best_trial
from toptag.training.tagger import Tagger, list_input_columns

_MAX_TRAINING_SAMPLE_JETS = 100_000


def _measure_retraining_errors(
    boosters: Sequence[xgb.Booster], test: LabeledJets, fold_count: int
) -> dict[str, float]:
    """Return the spread of the metrics. A metric of k folds averages k independent trainings."""
    scored = [score_jets(booster, test) for booster in boosters]
    values = [(jets.auc.value, jets.accuracy.value) for jets in scored]
    errors = compute_retraining_error(values) / math.sqrt(fold_count)
    return dict(zip(("auc", "accuracy"), errors.tolist(), strict=True))


def _write_models(
    directory: Path, boosters: Sequence[xgb.Booster], features: list[str]
) -> tuple[str, ...]:
    """Write models with the same inputs `features`, and return their digests."""
    digests = []
    for index, booster in enumerate(boosters):
        if booster.feature_names != features:
            booster = average_boosters([booster], features)
        digests.append(write_booster(booster, directory / f"{index}.json"))
    return tuple(digests)


def save_run(
    run: Path,
    inputs: TrainingInputs,
    folds: Sequence[Splits],
    models: Sequence[TunedModel],
    retrained_boosters: Sequence[xgb.Booster],
) -> Tagger:
    """Test one model for each fold, and write the run's files, `tagger.json` last.

    Args:
        run: The open run directory.
        inputs: The settings and definitions to record.
        folds: The jets of each model.
        models: Models that predict probabilities, with a base margin of 0.
        retrained_boosters: Retrainings of the first model.
    """
    settings, first_fold = inputs.settings, folds[0]
    boosters = [model.booster for model in models]
    features = list(dict.fromkeys(name for model in boosters for name in model.feature_names or ()))
    test_jets = [splits.test for splits in folds]
    scores = [scored.score for scored in map(score_jets, boosters, test_jets, strict=True)]
    test = attach_scores(LabeledJets.concatenate(test_jets), np.concatenate(scores))

    columns = [*SAMPLE_COLUMNS, *inputs.reference_columns]
    fold_index = np.repeat(np.arange(len(folds)), list(map(len, scores)))
    test_columns = [*columns, *list_input_columns(features, settings)]
    write_scored_jets(run / TEST_FILE, test, test_columns, fold_index)
    training_sample = score_jets(boosters[0], first_fold.train.subsample(_MAX_TRAINING_SAMPLE_JETS))
    write_scored_jets(run / TRAINING_SAMPLE_FILE, training_sample, columns)
    write_known_jets(run, folds, features)

    booster, stored_models = boosters[0], {RETRAINED_DIRECTORY: retrained_boosters}
    if len(folds) > 1:
        booster, stored_models[FOLD_DIRECTORY] = average_boosters(boosters, features), boosters
    flat_cut = None
    if settings.decorrelate:
        validation = ScoredJets(
            first_fold.validation, score_jets(booster, first_fold.validation).score
        )
        flat_cut = fit_flat_cut(validation, settings.decorrelate)
    definition = inputs.definition and inputs.definition.restrict_observables(features)
    tagger = Tagger(
        booster=booster,
        extraction=definition.settings if definition else None,
        training=settings,
        performance=test.compute_performance(settings.efficiencies),
        parameters=find_best_trial(models[0].trials).parameters,
        redundant={
            name: kept for name, kept in models[0].redundant.items() if name not in features
        },
        flat_cut=flat_cut,
        observables=definition.observables if definition else {},
        domain=Domain.from_jets(
            LabeledJets.concatenate(first_fold), () if definition else features
        ),
        retraining_errors=_measure_retraining_errors(
            retrained_boosters, first_fold.test, len(folds)
        ),
        model_digests={
            name: _write_models(run / name, group, features)
            for name, group in stored_models.items()
        },
        directory=run.absolute(),
    )
    tagger.save(run)
    return tagger
