"""`toptag train`: from features to a run directory with a tested tagger."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shapcore.runtime.config.loading import ConfigSource, load_config
from shapcore.runtime.execution.executor import open_executor
from shapcore.runtime.progress import show_progress
from shapcore.runtime.run_directory import RunDirectory
from toptag.training.datasets import make_folds
from toptag.training.decorrelation import count_knots
from toptag.training.fit import count_trials, fit_model
from toptag.training.inputs import Inputs, TrainingInputs, open_training_inputs
from toptag.training.record import SEARCH_DIRECTORY, TRAINING_RUN
from toptag.training.retraining import fit_retrained_models
from toptag.training.saving import save_run
from toptag.training.settings import TrainingSettings
from toptag.training.tagger import Tagger

_FOLD_SEED_STRIDE = 2**32  # above every user's seed, so that no two searches share one


def train(
    features: Inputs,
    out: str | os.PathLike[str],
    *,
    config: TrainingSettings | ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
) -> Tagger:
    """Tune, train and test a tagger. An interrupted search resumes, and a finished run is loaded.

    Args:
        features: Directories of `extract_features`, or flat tables: CSV, Parquet or ROOT files,
            or DataFrames.
        out: The directory in which the tagger and its test jets are saved.
        config: A YAML file, or a mapping with the same keys.
        overrides: Settings that replace the config's, as `{"trials": 10}`.
        jobs: Cores to use; by default all.

    Returns:
        The tagger, with its performance on the test jets.
    """
    inputs = open_training_inputs(features, load_config(TrainingSettings, config, overrides))
    digests = {f"features {sample.digest[:12]}": sample.digest for sample in inputs.samples}
    with (
        open_executor(jobs) as executor,
        RunDirectory(Path(out), TRAINING_RUN).open(inputs.settings, digests) as run,
    ):
        if run.is_finished:
            return Tagger.load(run.path)
        run.start_computing()
        return _train_tagger(run.path, inputs, executor.core_count)


def _train_tagger(run: Path, inputs: TrainingInputs, threads: int) -> Tagger:
    settings = inputs.settings
    folds = make_folds(inputs.read_table(), settings)
    if settings.decorrelate:
        count_knots(folds[0].validation, settings.decorrelate)  # fails before the search
    # Each fold has its own feature selection and search, so neither sees that fold's test jets.
    with show_progress("Searching", len(folds) * count_trials(settings)) as advance:
        models = [
            fit_model(
                splits.train,
                splits.validation,
                settings.model_copy(update={"seed": settings.seed + index * _FOLD_SEED_STRIDE}),
                threads,
                run / SEARCH_DIRECTORY / (f"fold-{index}" if settings.cross_validation else ""),
                on_trial=lambda _: advance(),
                candidates=inputs.candidates,
            )
            for index, splits in enumerate(folds)
        ]
    with show_progress("Retraining", settings.retrainings) as advance:
        retrained_boosters = fit_retrained_models(
            folds[0].train, folds[0].validation, models[0], settings, threads, advance
        )
    return save_run(run, inputs, folds, models, retrained_boosters)
