"""The calls that explain a tagger by its features, and run the studies."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any

from shapcore.runtime.config.loading import ConfigSource, load_config
from shapcore.runtime.execution.cluster import Scheduler
from shapcore.runtime.execution.executor import open_executor
from shapcore.runtime.files import hash_file
from shapcore.runtime.locks import lock_directory
from shapcore.runtime.progress import console
from shapcore.runtime.reporting.report import REPORT_OUTPUTS
from shapcore.runtime.run_directory import RunDirectory, RunKind
from toptag.explanation.analysis import analyze_tagger
from toptag.explanation.distillation.runner import read_distillation
from toptag.explanation.external_model import analyze_external_model, open_external_model
from toptag.explanation.transfer import compute_shifts, require_same_features
from toptag.extraction.samples import SampleInput, open_samples
from toptag.reporting.study_report import build_study_report
from toptag.reporting.tagger_report import build_tagger_report
from toptag.reporting.transfer_report import Transfer, build_transfer_report
from toptag.studies.runner import StudyResults, open_study, run_studies
from toptag.studies.settings import StudySettings
from toptag.training.inputs import Inputs
from toptag.training.record import MODEL_FILE, require_finished
from toptag.training.settings import TrainingSettings
from toptag.training.tagger import Tagger

_REPORT_FILE = "report.html"
_EXPLAIN_RUN = RunKind("toptag explain", REPORT_OUTPUTS, _REPORT_FILE)
_TRANSFER_RUN = RunKind("toptag transfer", REPORT_OUTPUTS, _REPORT_FILE)
_EXTERNAL_MODEL_NOTICE = (
    "The model was trained elsewhere. Its performance is unbiased only if it was not trained on "
    "the jets of this table."
)


def explain_tagger(
    run: str | os.PathLike[str], *, jobs: int | None = None, notice: str = ""
) -> Path:
    """Explain a tagger on its test jets, and write the report into its directory.

    Args:
        run: The directory of `train`.
        jobs: The number of cores to use; by default all.
        notice: Text to show at the top of the report.

    Returns:
        The path of `report.html`. Its figures and tables are beside it, as PDF and CSV.
    """
    directory = Path(run)
    require_finished(directory)
    with lock_directory(directory, REPORT_OUTPUTS):
        analysis = analyze_tagger(directory, jobs=jobs)
        return build_tagger_report(analysis, notice, read_distillation(directory)).save(directory)


def explain_model(
    model: str | os.PathLike[str],
    inputs: Inputs,
    out: str | os.PathLike[str],
    *,
    config: TrainingSettings | ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
) -> Path:
    """Write the report of a tree model that was trained elsewhere.

    Args:
        model: A file that `TreeExplainer` reads.
        inputs: Labeled jets that the model was not trained on: flat tables, DataFrames or
            directories of features.
        out: The directory for the report.
        config: A YAML file or a mapping, with any of the training settings `features`, `signal`,
            `background`, `classes`, `columns`, `selection`, `match` and `efficiencies`. `features`
            is needed only if the file stores no names.
        overrides: Settings that replace the config's, as `{"columns.label": "y"}`.
        jobs: The number of cores to use; by default all.

    Returns:
        The path of `report.html`.
    """
    opened = open_external_model(model, inputs, config, overrides)
    digests = {f"table {s.digest[:12]}": s.digest for s in opened.inputs.samples}
    digests["model"] = hash_file(opened.path)
    with (
        open_executor(jobs) as executor,
        RunDirectory(Path(out), _EXPLAIN_RUN).open(opened.inputs.settings, digests) as run,
    ):
        analysis = analyze_external_model(opened, executor.core_count)
        return build_tagger_report(analysis, _EXTERNAL_MODEL_NOTICE).save(run.path)


def explain_transfer(
    run: str | os.PathLike[str],
    first: SampleInput,
    second: SampleInput,
    out: str | os.PathLike[str],
    *,
    jobs: int | None = None,
) -> Transfer:
    """Attribute to the features the shift in a tagger's mean output from one sample to another.

    Each label is compared separately. Jets that the tagger was trained on are excluded.

    Args:
        run: The directory of `train`.
        first: A directory of `extract_features`, or a flat table.
        second: Another. Its jet selection may differ, but not the definitions of its features.
        out: The directory for the report.
        jobs: The number of cores to use; by default all.
    """
    tagger = Tagger.load(run)
    (before,), (after,) = (open_samples(name, tagger.training.columns) for name in (first, second))
    for sample in (before, after):
        require_same_features(tagger, sample)
    model_digest = hash_file(Path(run, MODEL_FILE))
    digests = {"tagger": model_digest, "first": before.digest, "second": after.digest}
    with (
        open_executor(jobs) as executor,
        RunDirectory(Path(out), _TRANSFER_RUN).open(tagger.training, digests) as directory,
    ):
        shifts = compute_shifts(tagger, before, after, executor.core_count)
        report = build_transfer_report(shifts, before.name, after.name)
        return Transfer(shifts, report.save(directory.path))


def compute_studies(
    config: StudySettings | ConfigSource,
    out: str | os.PathLike[str],
    *,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> StudyResults:
    """Return the results that `run_study` reports, with the same arguments.

    The features and the taggers in `out` are reused or added, and its report is left as it is.
    """
    settings = load_config(StudySettings, config, overrides)
    with (
        open_executor(jobs, scheduler) as executor,
        open_study(settings, Path(out), executor) as context,
    ):
        return run_studies(context, settings.studies)


def run_study(
    config: StudySettings | ConfigSource,
    out: str | os.PathLike[str],
    *,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Path:
    """Run the studies that a config lists, and write one report.

    A rerun resumes. With other `studies`, it adds them to those that the report has. A finished
    study of another version of hepshap keeps its report.

    Args:
        config: A YAML file, or a mapping with the same keys.
        out: The directory for the features, the taggers and the report.
        overrides: Settings that replace the config's; nested keys are dotted, as "grid.trials".
        jobs: The number of cores to use on this machine; by default all.
        scheduler: The address of a dask scheduler, or a `distributed.Client`, whose workers
            generate, extract and train. They must have access to the samples and to `out`.

    Returns:
        The path of the report.
    """
    settings, report_path = load_config(StudySettings, config, overrides), Path(out, _REPORT_FILE)
    with (
        open_executor(jobs, scheduler) as executor,
        open_study(settings, Path(out), executor) as context,
    ):
        manifest = context.run.read_manifest()
        reported = manifest.settings["studies"] if report_path.exists() else []
        studies = list(dict.fromkeys([*reported, *settings.studies]))
        creator = manifest.versions["hepshap"]
        if creator != version("hepshap") and set(studies) == set(reported):
            console.print(f"{out}: created with hepshap {creator}; its stored report is kept")
            return report_path
        build_study_report(run_studies(context, studies), studies).save(Path(out))
        context.run.update_manifest(settings=manifest.settings | {"studies": studies})
        return report_path
