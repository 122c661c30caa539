"""The calls that explain any jet tagger: by the parts of the jet, or by named observables."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from shapcore.errors import InputError
from shapcore.games.arguments import parse_integer
from shapcore.runtime.config.loading import ConfigSource, load_config
from shapcore.runtime.execution.cluster import Scheduler
from shapcore.runtime.execution.executor import open_executor
from shapcore.runtime.files import PathOrPaths, hash_json
from shapcore.runtime.run_directory import RunDirectory
from toptag.api.reports import explain_tagger
from toptag.explanation.attribution.constituents import (
    ConstituentAttribution,
    compute_constituent_attribution,
)
from toptag.explanation.attribution.runner import (
    ATTRIBUTION_RUN,
    SampleAttribution,
    plan_attribution,
    run_attribution,
)
from toptag.explanation.attribution.settings import AttributionSettings
from toptag.explanation.attribution.subjets import (
    MAX_SUBJETS,
    SubjetAttribution,
    compute_subjet_attribution,
)
from toptag.explanation.distillation.fidelity import Distillation
from toptag.explanation.distillation.runner import (
    DISTILLATION_RUN,
    plan_distillation,
    read_distillation,
    run_distillation,
)
from toptag.explanation.distillation.settings import DistillationSettings
from toptag.explanation.jet_models.loading import ModelSource, load_jet_model
from toptag.explanation.jet_models.particles import JetParticles
from toptag.io.units import require_gev
from toptag.reporting.attribution_report import build_attribution_report


def _read_jets(jets: Any) -> JetParticles:
    particles = JetParticles.from_awkward(jets)
    require_gev(particles.constituents, "jets")
    return particles


def attribute_subjets(
    model: ModelSource,
    jets: Any,
    subjet_count: int = 6,
    signal: str | None = None,
    background: str | None = None,
    *,
    extrapolate: bool = False,
    jobs: int | None = None,
) -> SubjetAttribution:
    """Compute the exact Shapley values and pair interactions of each jet's exclusive kT subjets.

    The value of a coalition is the score of the jet made of its constituents, with their momenta
    scaled to the scalar pT sum of the whole jet.

    Args:
        model: A `Tagger` or its directory; an ONNX file with weaver's `preprocess.json` beside it;
            or a function from an awkward array of jets to one score for each.
        jets: For each jet, a list of constituents with `pt` in GeV, `eta` and `phi`, or other
            momentum coordinates. The model also receives their further numeric fields.
        subjet_count: The number of players, at most 12.
        signal: The model's signal class; by default top, or a binary tagger's own signal.
        background: Its background class; by default QCD, or the only other class.
        extrapolate: Accept jets outside the pT range of a toptag tagger.
        jobs: The number of cores to use; by default all.

    Raises:
        InputError: The model needs a variable that `jets` lack, or returns NaN.
    """
    subjet_count = parse_integer("subjet_count", subjet_count, 1)
    if subjet_count > MAX_SUBJETS:
        raise InputError(
            f"subjet_count must be at most {MAX_SUBJETS}, got {subjet_count}; "
            "for more players, use attribute_constituents"
        )
    jet_model = load_jet_model(model, signal, background, extrapolate)
    with open_executor(jobs) as executor:
        return compute_subjet_attribution(
            jet_model, _read_jets(jets), subjet_count, executor.core_count
        )


def attribute_constituents(
    model: ModelSource,
    jets: Any,
    budget: int = 100,
    signal: str | None = None,
    background: str | None = None,
    *,
    seed: int = 0,
    extrapolate: bool = False,
    jobs: int | None = None,
) -> ConstituentAttribution:
    """Estimate the Shapley value of each constituent, with its sampling error.

    The game and the other arguments are those of `attribute_subjets`.

    Args:
        budget: The number of coalitions to evaluate for each constituent of a jet.
        seed: The seed of the sampled coalitions.
    """
    budget = parse_integer("budget", budget, 1)
    jet_model = load_jet_model(model, signal, background, extrapolate)
    with open_executor(jobs) as executor:
        return compute_constituent_attribution(
            jet_model, _read_jets(jets), budget, seed, executor.core_count
        )


def attribute_sample(
    model: ModelSource,
    inputs: PathOrPaths,
    out: str | os.PathLike[str],
    *,
    second_model: ModelSource | None = None,
    label: str | None = None,
    config: AttributionSettings | ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
    notice: str = "",
) -> SampleAttribution:
    """Write the subjet values of the jets in some files, and a report. A second call resumes.

    Args:
        model: As for `attribute_subjets`.
        inputs: Files, directories, globs or URLs, of events or of jets.
        out: The directory for `attribution.parquet` and `report.html`.
        second_model: Another model, to explain side by side on the same jets.
        label: The class of the jets; by default the files' own labels.
        config: A YAML file, or a mapping with the same keys.
        overrides: Settings that replace the config's, as `{"subjets": 8}`.
        jobs: The number of cores to use; by default all.
        scheduler: The address of a dask scheduler, or a `distributed.Client`.
        notice: Text to show at the top of the report.
    """
    settings, directory = load_config(AttributionSettings, config, overrides), Path(out)
    models = [
        load_jet_model(source, settings.signal, settings.background, settings.extrapolate)
        for source in ([model] if second_model is None else [model, second_model])
    ]
    if len({jet_model.name for jet_model in models}) < len(models):
        models[1].name += " (second)"
    plan = plan_attribution(models, inputs, directory, label, settings)
    digests = {f"input {index}": digest for index, digest in enumerate(plan.digests.values(), 1)}
    digests |= {f"model {index}": m.compute_digest() for index, m in enumerate(models, 1)}
    digests["the jet selection or label"] = hash_json(plan.record.model_dump(mode="json"))
    with (
        open_executor(jobs, scheduler) as executor,
        RunDirectory(directory, ATTRIBUTION_RUN).open(
            settings, digests, may_change=["constituent_budget", "seed"]
        ) as run,
    ):
        run.update_manifest(settings=settings.model_dump(mode="json"))
        result = run_attribution(models, plan, settings, run, executor)
        build_attribution_report(result, notice).save(directory)
    return result


def distill_model(
    model: ModelSource,
    inputs: PathOrPaths,
    out: str | os.PathLike[str],
    *,
    config: DistillationSettings | ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Distillation:
    """Fit XGBoost on named observables to a model's log-odds. A second call resumes.

    Args:
        model: As for `attribute_subjets`. A function must return probabilities.
        inputs: Files of labeled jets, with both signal and background.
        out: The directory to write. It is a tagger run, with `report.html`.
        config: A YAML file, or a mapping with the same keys.
        overrides: Settings that replace the config's, as `{"trials": 5}`.
        jobs: The number of cores to use; by default all.
        scheduler: The address of a dask scheduler, or a `distributed.Client`.

    Returns:
        The fidelity of the fit, and the share of each group of observables in it.
    """
    settings, directory = load_config(DistillationSettings, config, overrides), Path(out)
    jet_model = load_jet_model(model, settings.signal, settings.background, settings.extrapolate)
    plan = plan_distillation(jet_model, inputs, directory, settings)
    digests = {f"input {index}": digest for index, digest in enumerate(plan.digests.values(), 1)}
    digests["model"] = jet_model.compute_digest()
    with (
        open_executor(jobs, scheduler) as executor,
        RunDirectory(directory, DISTILLATION_RUN).open(settings, digests) as run,
    ):
        if not run.is_finished:
            run.start_computing()
            run_distillation(jet_model, plan, settings, directory, executor)
    explain_tagger(directory, jobs=jobs)
    result = read_distillation(directory)
    assert result is not None
    return result
