"""The analysis of a tree model that was trained elsewhere."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import linear_sum_assignment
from scipy.special import expit, softmax

from shapcore.errors import InputError
from shapcore.runtime.config.loading import ConfigSource, load_config
from shapcore.runtime.execution.executor import open_executor
from shapcore.trees.ensemble import TreeEnsemble
from shapcore.trees.readers.registry import read_ensemble
from toptag.explanation.analysis import TaggerAnalysis, analyze_scored_jets
from toptag.explanation.explainer import TaggerExplainer, select_features
from toptag.explanation.phase_space import PhaseSpace
from toptag.statistics import SIGMAS
from toptag.training.datasets import LabeledJets, select_labeled_jets
from toptag.training.held_out import AnyScoredJets, attach_scores
from toptag.training.inputs import Inputs, TrainingInputs, open_model_inputs
from toptag.training.multiclass import MulticlassScoredJets
from toptag.training.settings import TrainingSettings
from toptag.training.weights import require_enough_jets

_APPLICABLE_KEYS = (
    "features", "signal", "background", "classes", "columns", "selection", "match", "efficiencies",
)  # fmt: skip
_BACKGROUND_SIZE = 500


@dataclass(frozen=True)
class ExternalModel:
    """A model file, and the table on which it is analyzed."""

    path: Path
    ensemble: TreeEnsemble
    inputs: TrainingInputs


def _resolve_feature_names(
    path: Path, ensemble: TreeEnsemble, settings: TrainingSettings
) -> list[str]:
    """Return the table's columns for the model's inputs, in the model's order."""
    stored, count = ensemble.schema.names, ensemble.schema.count
    if "features" not in settings.model_fields_set:
        if not stored:
            raise InputError(
                f"{path}: stores no feature names; list its {count} columns in the order of "
                "training, with --features a,b,c"
            )
        return list(stored)
    items = [settings.features] if isinstance(settings.features, str) else settings.features
    names = [name.strip() for item in items for name in item.split(",") if name.strip()]
    if len(set(names)) != count or len(names) != count:
        raise InputError(f"features: {path} has {count} inputs; list that many different columns")
    if stored and set(names) != set(stored):
        raise InputError(f"features: {path} has the inputs {', '.join(stored)}; omit --features")
    return list(stored or names)


def _require_matching_outputs(path: Path, output_count: int, settings: TrainingSettings) -> None:
    if settings.classes and len(settings.classes) != output_count:
        fix = "use --signal" if output_count == 1 else "list a label for each, in the model's order"
        raise InputError(f"classes: {path} has {output_count} outputs; {fix}")
    if output_count > 2 and not settings.classes:
        raise InputError(
            f"{path}: has {output_count} outputs; list their labels in order, with --classes a,b,c"
        )


def open_external_model(
    model: str | os.PathLike[str],
    inputs: Inputs,
    config: TrainingSettings | ConfigSource,
    overrides: Mapping[str, Any] | None,
) -> ExternalModel:
    """Check the settings against the model file, and open the table."""
    settings, path = load_config(TrainingSettings, config, overrides), Path(model)
    if unused := sorted(settings.model_fields_set - set(_APPLICABLE_KEYS)):
        raise InputError(
            f"{unused[0]}: does not apply to a model that is already trained; "
            f"only {', '.join(_APPLICABLE_KEYS)} do"
        )
    ensemble = read_ensemble(path)
    _require_matching_outputs(path, ensemble.output_count, settings)
    names = _resolve_feature_names(path, ensemble, settings)
    return ExternalModel(path, ensemble, open_model_inputs(inputs, names, settings))


def _draw_background(jets: LabeledJets, names: list[str]) -> pd.DataFrame:
    """Return rows drawn by absolute weight, with equal classes."""
    weight = np.abs(jets.balanced_weight)
    rows = np.random.default_rng(0).choice(jets.rows, _BACKGROUND_SIZE, p=weight / weight.sum())
    return select_features(jets.table.take(rows), names)


def _compute_scores(
    explainer: TaggerExplainer, jets: LabeledJets, logistic_slope: float | None
) -> np.ndarray:
    """Return probabilities where the scale defines them, and otherwise the model's raw output."""
    outputs = explainer.compute_outputs(jets.table)[jets.rows]
    if explainer.is_multiclass:
        return outputs if explainer.scale == "probability" else softmax(outputs, axis=1)
    return expit(logistic_slope * outputs[:, 0]) if logistic_slope else outputs[:, 0]


def _require_label_order(path: Path, test: AnyScoredJets) -> None:
    """Refuse labels that are assigned to the wrong outputs, which the file does not record."""
    labels = test.jets.class_names
    if isinstance(test, MulticlassScoredJets):
        is_member = test.jets.class_index == np.arange(len(labels))[:, None]
        _, best_labels = linear_sum_assignment(
            (is_member * test.jets.balanced_weight @ test.score).T, maximize=True
        )
        order = [labels[index] for index in best_labels]
        if order != list(labels):
            raise InputError(
                f"classes: the outputs of {path} do not follow this order; they match "
                f"--classes {','.join(order)}"
            )
    elif (auc := test.auc.estimate).value + SIGMAS * (auc.error or 0) < 0.5:
        raise InputError(
            f"signal: the output of {path} is low for {labels[1]} jets (AUC {auc}); give as "
            "--signal the label for which it is high"
        )


def analyze_external_model(model: ExternalModel, threads: int) -> TaggerAnalysis:
    settings, names, definition = (
        model.inputs.settings,
        model.inputs.candidates,
        model.inputs.definition,
    )
    jets = select_labeled_jets(model.inputs.read_table(), settings)
    for index, label in enumerate(jets.class_names):
        require_enough_jets(jets.weight[jets.class_index == index], label, "the table")
    background = None if model.ensemble.has_covers else _draw_background(jets, names)
    explainer = TaggerExplainer(
        [model.path], [], names, jets.class_names, bool(settings.classes), threads, background
    )
    test = attach_scores(jets, _compute_scores(explainer, jets, model.ensemble.link.logistic_slope))
    _require_label_order(model.path, test)
    phase_space = PhaseSpace.from_jets(
        definition.settings.jets if definition else None,
        jets.get_column("jet_pt"),
        settings.match,
        settings.selection,
    )
    return analyze_scored_jets(explainer, test, settings.efficiencies, phase_space)


def analyze_model(
    model: str | os.PathLike[str],
    inputs: Inputs,
    *,
    config: TrainingSettings | ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
) -> TaggerAnalysis:
    """Compute what `explain_model` reports, from the same arguments, without writing any file."""
    with open_executor(jobs) as executor:
        opened = open_external_model(model, inputs, config, overrides)
        return analyze_external_model(opened, executor.core_count)
