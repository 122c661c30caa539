"""Taggers trained on one sample and tested on another."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from shapcore.errors import InputError
from toptag.explanation.phase_space import PhaseSpace
from toptag.extraction.deduplication import find_known_jets, make_identity_table
from toptag.statistics import Estimate, compute_mean
from toptag.studies.context import Case, StudyContext
from toptag.studies.settings import NOMINAL
from toptag.studies.taggers import score_binary
from toptag.training.datasets import LabeledJets, select_classes
from toptag.training.metrics import ScoredJets, compute_rejection
from toptag.training.settings import DEFAULT_SIGNAL, TrainingSettings

_MIN_TRAINING_JETS = 100  # of each class


@dataclass(frozen=True)
class CrossTest:
    """The tagger of the case `trained_on`, tested on unseen jets of the case `tested_on`.

    `metrics` holds the AUC, the accuracy, and the efficiency and rejection of the tagger's own cut.
    It is empty if a class has no jets.
    """

    trained_on: str
    tested_on: str
    signal_count: int
    background_count: int
    metrics: dict[str, Estimate]


@dataclass(frozen=True)
class RobustnessStudy:
    """The result of the study `robustness`.

    Attributes:
        phase_space: The jets of the main samples.
        efficiency: The top efficiency of each tagger's cut, on its own test jets.
        tests: The first is the reference tagger on its own test jets. Empty without `variations`.
    """

    phase_space: PhaseSpace
    efficiency: float
    tests: list[CrossTest]


def _select_unseen_jets(
    source: Case, target: Case, training: TrainingSettings, names: list[str]
) -> LabeledJets:
    """Return the jets of `target` that the tagger of `source` was not fitted on.

    A class that `target` lacks is taken from the test jets of `source`.
    """
    train, validation, test = source.get_splits(training)
    fitted = source.table.take(np.concatenate([train.rows, validation.rows]))
    is_unseen = find_known_jets(make_identity_table(fitted, names), target.table, names) < 0
    labels = set(target.table["label"])
    backgrounds = labels - {DEFAULT_SIGNAL}
    has_background = bool(backgrounds & set(training.background_labels or backgrounds))
    borrowed = test[np.where(test.signal, DEFAULT_SIGNAL not in labels, not has_background)]
    parts = target.table[is_unseen], source.table.take(borrowed.rows)
    table = pd.concat(parts, join="inner", ignore_index=True)
    return select_classes(table, training.background, training.match)


def _compute_metrics(test: ScoredJets, threshold: float) -> dict[str, Estimate]:
    (signal, signal_weight), (background, background_weight) = test.signal, test.background
    if not (signal_weight.sum() > 0 and background_weight.sum() > 0):
        return {}
    return {
        "AUC": test.auc.estimate,
        "accuracy": test.accuracy.estimate,
        "efficiency": compute_mean(signal >= threshold, signal_weight),
        "rejection": compute_rejection(background >= threshold, background_weight),
    }


def _run_cross_test(context: StudyContext, trained_on: str, tested_on: str) -> CrossTest:
    source, target = context.get_case(trained_on), context.get_case(tested_on)
    tagger = context.train_tagger(context.training, source)
    (point,) = tagger.test.compute_working_points(context.training.efficiencies[-1:])
    jets = _select_unseen_jets(source, target, context.training, tagger.features)
    metrics = _compute_metrics(score_binary(tagger.booster, jets), point.threshold)
    signal_count = int(jets.signal.sum())
    return CrossTest(trained_on, tested_on, signal_count, len(jets) - signal_count, metrics)


def _can_train(case: Case, training: TrainingSettings) -> bool:
    try:
        train = case.get_splits(training).train
    except InputError:  # a class is absent, or too small to split
        return False
    return int(np.bincount(train.class_index).min()) >= _MIN_TRAINING_JETS


def run_robustness_study(context: StudyContext) -> RobustnessStudy:
    variations = context.settings.variations
    pairs = [(NOMINAL, NOMINAL)] if variations else []
    for name, variation in variations.items():
        pairs.append((variation.trained_on, name))
        if _can_train(context.get_case(name), context.training):
            pairs += [(name, name), (name, variation.trained_on)]
    return RobustnessStudy(
        context.nominal.find_phase_space(context.training.match),
        context.training.efficiencies[-1],
        [_run_cross_test(context, *pair) for pair in pairs],
    )
