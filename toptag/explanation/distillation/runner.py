"""From files of jets to a tagger run that imitates another model."""

import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import xgboost as xgb

from shapcore.errors import InputError, suggest_name
from shapcore.runtime.execution.executor import Executor
from shapcore.runtime.files import PathOrPaths, write_json
from shapcore.runtime.progress import show_progress
from shapcore.runtime.reporting.report import REPORT_OUTPUTS
from toptag.explanation.distillation.fidelity import TARGET_COLUMN, Distillation, measure_fidelity
from toptag.explanation.distillation.settings import DistillationSettings
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.particles import JetParticles
from toptag.explanation.jet_models.planning import (
    limit_shards,
    make_extraction_settings,
    require_same_jets,
)
from toptag.extraction.plan import ExtractionPlan, plan_features
from toptag.extraction.runner import write_feature_directory
from toptag.extraction.samples import read_unique_jets
from toptag.features.sets import expand_feature_names
from toptag.io.records import Batch
from toptag.jets.selection import SelectedJets
from toptag.settings import canonicalize_label
from toptag.training.datasets import LabeledJets, make_splits
from toptag.training.fit import TunedModel
from toptag.training.inputs import open_training_inputs
from toptag.training.record import SEARCH_DIRECTORY, TRAINING_RUN
from toptag.training.retraining import fit_retrained_models
from toptag.training.saving import save_run
from toptag.training.search import BoostingProblem, Examples, search_parameters
from toptag.training.settings import ALL_LABELS, TrainingSettings

DISTILLATION_FILE = "distillation.json"
_FEATURE_DIRECTORY = "features"
# The same command as for `train`, because the result is an ordinary tagger run.
DISTILLATION_RUN = replace(
    TRAINING_RUN,
    outputs=(
        *TRAINING_RUN.outputs,
        *REPORT_OUTPUTS,
        DISTILLATION_FILE,
        f"{_FEATURE_DIRECTORY}/*.parquet",
    ),
)
_SHARD_SIZE = 2000


@dataclass(frozen=True)
class _FeaturesWithTarget:
    """Adds the log-odds of `model` to the columns of `compute_features`."""

    model: JetModel
    compute_features: Callable[[SelectedJets, Batch], Mapping[str, Any]]

    def __call__(self, selected: SelectedJets, batch: Batch) -> dict[str, Any]:
        if not (counts := selected.jets.counts).all():
            location = selected.locate(int(counts.argmin()))
            raise InputError(f"{location} has no constituents; remove it, or --set jets.pt_min=1")
        jets, log_odds = JetParticles.from_selected(selected, batch), np.empty(0)
        if len(counts):
            self.model.prepare(jets)
            log_odds = self.model.compute_log_odds(jets)
        if not np.isfinite(log_odds).all():
            index = int(np.isfinite(log_odds).argmin())
            raise InputError(
                f"{self.model.name} returned the log-odds {log_odds[index]} for "
                f"{selected.locate(index)}; the model must give a finite score to every jet"
            )
        return {**self.compute_features(selected, batch), TARGET_COLUMN: log_odds}


def plan_distillation(
    model: JetModel, inputs: PathOrPaths, out: Path, settings: DistillationSettings
) -> ExtractionPlan:
    names = (*settings.features, *settings.candidates, "mass", "tau32_b1")
    features = settings.definitions.model_copy(update={"names": names})
    extraction = make_extraction_settings([model], settings, features, _SHARD_SIZE)
    plan = plan_features(inputs, out, None, extraction)
    plan.require_undamaged()
    if event_file := next((source for source in plan.sources if source.has_events), None):
        raise InputError(
            f"{event_file.name}: has events without a label; label its jets first, as in "
            "`toptag jets top.root --label top --out top.parquet`, and give that file"
        )
    require_same_jets([model], plan, settings.jets)
    task = replace(
        plan.task,
        description="Scoring jets",
        compute_columns=_FeaturesWithTarget(model, plan.task.compute_columns),
        needs_flow=plan.task.needs_flow or model.needs_flow,
        needs_attributes=True,
        user_functions=(*plan.task.user_functions, *model.functions),
    )
    return limit_shards(replace(plan, task=task), settings.max_entries)


def _make_training_settings(
    model: JetModel, labels: Sequence[str], settings: DistillationSettings
) -> TrainingSettings:
    """Return the settings of the tagger, with the model's classes translated to `labels`."""

    def find_labels(requested: str | None, is_member: Callable[[str], bool]) -> list[str]:
        if requested and canonicalize_label(requested) in labels:
            return [requested]
        return list(filter(is_member, labels))

    signal = find_labels(settings.signal, model.is_signal)
    if not signal:
        raise InputError(
            f"no jet has a label for the class {model.class_names[model.class_pair[0]]}, only "
            f"{', '.join(labels) or 'none'}; label the signal with that name or as top, W, Z or H"
        )
    background = find_labels(settings.background, model.is_background)
    if settings.background and not background:
        hint = suggest_name(settings.background, labels)
        raise InputError(f"background: no jet is labeled {settings.background!r}; {hint}")
    keys = {"features", "trials", "retrainings", "seed"} | (settings.model_fields_set & {"match"})
    return TrainingSettings(
        signal=signal[0],
        background=",".join(background) or ALL_LABELS,
        negative_weights="absolute",  # the target of a jet does not depend on its weight's sign
        **settings.model_dump(include=keys),
    )


def _make_regression_problem(
    train: LabeledJets, validation: LabeledJets, names: Sequence[str], threads: int
) -> BoostingProblem:
    train_examples, validation_examples = (
        Examples(jets.to_matrix(names), jets.get_column(TARGET_COLUMN), jets.balanced_weight)
        for jets in (train, validation)
    )
    objective = {"objective": "reg:squarederror", "base_score": 0}
    return BoostingProblem(train_examples, validation_examples, names, objective, threads)


def _convert_to_classifier(regression: xgb.Booster) -> xgb.Booster:
    """Return a model with the same margin, which predicts its logistic function."""
    model = json.loads(regression.save_raw("json"))
    model["learner"]["objective"]["name"] = "binary:logistic"
    model["learner"]["learner_model_param"]["base_score"] = "[5E-1]"
    return xgb.Booster(model_file=bytearray(json.dumps(model, ensure_ascii=False).encode()))


def run_distillation(
    model: JetModel,
    plan: ExtractionPlan,
    settings: DistillationSettings,
    run: Path,
    executor: Executor,
) -> None:
    """Write the features, the regression as a tagger, and its fidelity into the open `run`."""
    cutflow = write_feature_directory(plan, run / _FEATURE_DIRECTORY, executor)
    labels = sorted({label for file in cutflow.files for label in file.labels if label})
    inputs = open_training_inputs(
        run / _FEATURE_DIRECTORY, _make_training_settings(model, labels, settings)
    )
    names, threads = inputs.candidates, executor.core_count
    candidates = [name for name in expand_feature_names(settings.candidates) if name not in names]
    columns = [*names, *candidates, *inputs.reference_columns, TARGET_COLUMN]
    table = read_unique_jets(inputs.samples, list(dict.fromkeys(columns)))
    splits = make_splits(table, inputs.settings)
    if not np.ptp(splits.test.get_column(TARGET_COLUMN)):
        raise InputError(f"{model.name} gives every jet the same score; check its inputs")

    with show_progress("Searching", settings.trials + settings.retrainings) as advance:
        regression, trials = search_parameters(
            _make_regression_problem(splits.train, splits.validation, names, threads),
            trial_count=settings.trials,
            seed=settings.seed,
            checkpoint=run / SEARCH_DIRECTORY / "trials.json",
            on_trial=lambda _: advance(),
        )
        tuned = TunedModel(_convert_to_classifier(regression), trials, {})
        retrained = fit_retrained_models(
            splits.train,
            splits.validation,
            tuned,
            inputs.settings,
            threads,
            advance,
            make_problem=partial(_make_regression_problem, names=names, threads=threads),
        )
    boosters = [tuned.booster, *map(_convert_to_classifier, retrained)]
    fidelity = measure_fidelity(boosters, splits.validation, splits.test, candidates, threads)
    result = Distillation(
        model_name=model.name, score_definition=model.score_definition, **fidelity
    )
    write_json(run / DISTILLATION_FILE, result.model_dump(mode="json"))
    save_run(run, inputs, [splits], [tuned], boosters[1:])


def read_distillation(run: Path) -> Distillation | None:
    """Return the fidelity of a tagger run, or None if it is not a distillation."""
    path = run / DISTILLATION_FILE
    try:
        return Distillation.model_validate_json(path.read_bytes()) if path.exists() else None
    except ValueError as error:
        raise InputError(f"{path}: damaged; run `toptag distill` with a new --out") from error
