"""The calls behind the commands."""

import os
import tempfile
from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from pathlib import Path
from typing import Any

import pandas as pd

from pdfshap import starter
from pdfshap.config import Chi2Settings
from pdfshap.games.functions import Likelihood
from pdfshap.registry import STUDIES
from pdfshap.results.base import StudyKind, concatenate_tables
from pdfshap.results.files import write_file
from pdfshap.results.folds import Folds
from pdfshap.results.impact import Impact
from pdfshap.results.predictions import Predictions
from pdfshap.results.regions import Regions
from pdfshap.results.sensitivity import Sensitivity
from pdfshap.results.stored import is_legacy_run, open_legacy_run
from pdfshap.results.study import Study
from pdfshap.results.uncertainty import Uncertainty
from pdfshap.studies.chi2 import compute_chi2_table
from pdfshap.studies.loading import load_study_inputs
from pdfshap.studies.sensitivity import compute_sensitivity_maps, load_sensitivity_inputs
from pdfshap.studies.shards import ShardStore
from pdfshap.studies.variance_observables import ObservableFunction
from shapcore.runtime.config.loading import ConfigSource, load_config
from shapcore.runtime.execution.cluster import Scheduler
from shapcore.runtime.execution.executor import count_cores, open_executor
from shapcore.runtime.run_directory import RunDirectory, RunKind

type OutputDirectory = str | os.PathLike[str] | None
type Overrides = Mapping[str, Any] | None

_SHARD_DIRECTORY = "_games"
# Each thread holds its own contracted tables, about 0.2 GB for the data of a global fit.
_MAX_DEFAULT_JOBS = 4


def run(
    config: ConfigSource,
    out: OutputDirectory = None,
    *,
    overrides: Overrides = None,
    likelihoods: Mapping[str, Likelihood] | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Study:
    """Evaluate the games of a config, and return their Shapley values and findings.

    Args:
        config: A YAML file, or a mapping with the same keys.
        out: A directory for the tables and the report. A rerun into it resumes. For a finished
            run of a version before 0.3, the result is a `LegacyRun` with the stored tables.
        overrides: Settings that replace the config's. Nested keys are dotted, as in "x.count".
        likelihoods: Named functions from a `Pdf` to χ². Each counts as one more data set.
        jobs: Cores to use. The default is up to four, or one if there are `likelihoods`.
        scheduler: The address of a dask scheduler, or a `distributed.Client`, whose workers
            evaluate the games. They need access to `out`.
    """
    if likelihoods and jobs is None:
        jobs = 1
    return run_study("run", config, out, overrides, jobs, scheduler, functions=likelihoods)


def folds(
    config: ConfigSource,
    out: OutputDirectory = None,
    *,
    overrides: Overrides = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Folds:
    """Choose the folds whose profiles are closest to the full set's. Arguments are as in `run`."""
    return run_study("folds", config, out, overrides, jobs, scheduler)


def impact(
    config: ConfigSource,
    out: OutputDirectory = None,
    *,
    overrides: Overrides = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Impact:
    """Find what the config's `candidates` add to its other data. Arguments are as in `run`."""
    return run_study("impact", config, out, overrides, jobs, scheduler)


def regions(
    config: ConfigSource,
    out: OutputDirectory = None,
    *,
    overrides: Overrides = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Regions:
    """Evaluate one game with each flavor at each x as a player. Arguments are as in `run`."""
    return run_study("regions", config, out, overrides, jobs, scheduler)


def chi2(config: ConfigSource, *, overrides: Overrides = None) -> pd.DataFrame:
    """Return the χ² of the config's `members`. Arguments are as in `run`.

    Returns:
        The columns pdf, member, data, points, chi2 and chi2_per_point. Each member has a row for
        each data set and then one for their `total`, which includes the correlations between data
        sets and so is not their sum. `attrs["covariance"]` names the covariance.
    """
    source = load_study_inputs(load_config(Chi2Settings, config, overrides))
    tables = (compute_chi2_table(loaded, loaded.members) for loaded in source.sets)
    return concatenate_tables(tables, source)


def compare_members(
    config: ConfigSource, out: OutputDirectory = None, *, overrides: Overrides = None
) -> Predictions:
    """Return the predictions and χ² of the config's `members`. Arguments are as in `run`."""
    return run_study("predictions", config, out, overrides, jobs=1)


def compute_predictions(config: ConfigSource, *, overrides: Overrides = None) -> pd.DataFrame:
    """Return the predictions of the config's `members`. Arguments are as in `run`.

    Returns:
        The columns pdf, member, data, point, prediction, value and error. `point` is the index
        before cuts, and `error` the square root of the covariance's diagonal. The config's
        `observables` follow the data, with NaN for `value` and `error`.
    """
    return compare_members(config, overrides=overrides).table


def analyze_sensitivity(
    config: ConfigSource,
    out: OutputDirectory = None,
    *,
    overrides: Overrides = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Sensitivity:
    """Return the L2 sensitivities beside the central member's φ. Arguments are as in `run`."""
    return run_study("sensitivity", config, out, overrides, jobs, scheduler)


def compute_sensitivity(config: ConfigSource, *, overrides: Overrides = None) -> pd.DataFrame:
    """Return the L2 sensitivities, without evaluating any game. Arguments are as in `run`.

    Returns:
        The columns pdf, x, data, player, value and error, for each group and data set. `value` is
        the change of χ² when the player's distribution rises by one sigma. `error` is its standard
        error from the number of replicas, and 0 for a Hessian set.
    """
    source = load_sensitivity_inputs(load_config(Chi2Settings, config, overrides))
    tables = (sensitivity.to_frame() for sensitivity in compute_sensitivity_maps(source))
    return concatenate_tables(tables, source)


def attribute_uncertainty(
    config: ConfigSource,
    out: OutputDirectory = None,
    *,
    overrides: Overrides = None,
    observables: Mapping[str, ObservableFunction] | None = None,
) -> Uncertainty:
    """Share the PDF variance of predictions among flavors and regions of x.

    Args:
        config: A YAML file, or a mapping with the same keys.
        out: A directory for the tables and the report. A rerun into it resumes.
        overrides: Settings that replace the config's.
        observables: Named functions from a `Pdf` to a number or an array, which follow the
            config's `observables`.
    """
    return run_study("uncertainty", config, out, overrides, jobs=1, functions=observables)


def demo(out: str | os.PathLike[str] = "demo/pdfshap", *, jobs: int | None = None) -> Study:
    """Study the replicas of the bundled starter set, which is for trying and not for publishing."""
    from pdfshap.results.demo import OVERRIDES, STUDY

    return run_study("run", starter.CONFIG, out, OVERRIDES, jobs, kind=STUDY)


def run_study(
    command: str,
    config: ConfigSource,
    out: OutputDirectory = None,
    overrides: Overrides = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    kind: StudyKind | None = None,
    **load_arguments: Any,
) -> Any:
    """Run the study registered as `command`, or `kind` in its place; return the `Result`."""
    kind = kind or import_module(STUDIES[command][0]).STUDY
    jobs = min(count_cores(None), _MAX_DEFAULT_JOBS) if jobs is None else jobs
    settings = load_config(kind.settings_type, config, overrides)
    with open_executor(jobs, scheduler) as executor:
        source = kind.load(settings, **load_arguments)
        if out is None:
            with tempfile.TemporaryDirectory() as scratch:
                return kind.compute(source, ShardStore(Path(scratch), executor))
        from shapcore.runtime.reporting.report import REPORT_OUTPUTS  # imports matplotlib

        outputs = f"{_SHARD_DIRECTORY}/**/*.npz", *kind.files, *REPORT_OUTPUTS
        directory = RunDirectory(Path(out), RunKind(f"pdfshap {command}", outputs, "report.html"))
        if is_legacy_run(directory):
            return open_legacy_run(directory, source)
        with directory.open(source.settings, source.digests):
            store = ShardStore(directory.path / _SHARD_DIRECTORY, executor, directory)
            result = replace(kind.compute(source, store), folder=directory.path)
            for name, get_content in kind.files.items():
                write_file(directory.path / name, get_content(result))
            result.write_report(directory.path)
    return result
