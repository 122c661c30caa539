"""The attribution of all jets of some files, in resumable shards."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import pyarrow.parquet as pq

from shapcore.runtime.execution.executor import Executor
from shapcore.runtime.execution.pools import map_on_threads
from shapcore.runtime.files import PathOrPaths, write_atomically
from shapcore.runtime.progress import show_progress
from shapcore.runtime.reporting.report import REPORT_OUTPUTS
from shapcore.runtime.run_directory import RunDirectory, RunKind
from toptag.explanation.attribution.examples import ExampleJet, choose_examples, explain_example
from toptag.explanation.attribution.sample import (
    LabelSummary,
    read_jet_columns,
    summarize_attribution,
)
from toptag.explanation.attribution.settings import AttributionSettings
from toptag.explanation.attribution.table import AttributionColumns
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.planning import (
    limit_shards,
    make_extraction_settings,
    require_same_jets,
)
from toptag.explanation.phase_space import PhaseSpace
from toptag.extraction.plan import ExtractionPlan, plan_jets
from toptag.extraction.runner import write_scratch_shards
from toptag.extraction.tasks import JetTask
from toptag.io.jet_files import concatenate_parquet_files
from toptag.settings import FeatureSettings

ATTRIBUTION_FILE = "attribution.parquet"
_SHARD_DIRECTORY = "_shards"
ATTRIBUTION_RUN = RunKind(
    "toptag attribute",
    outputs=(ATTRIBUTION_FILE, f"{_SHARD_DIRECTORY}/*.parquet", *REPORT_OUTPUTS),
    final_output="report.html",
)
_EVALUATIONS_PER_SHARD = 4096


@dataclass(frozen=True, repr=False)
class SampleAttribution:
    """The subjet values of a sample of jets.

    Attributes:
        path: The file `attribution.parquet`, with a row for each jet.
        jet_count: The number of its rows.
        model_names: The name of each model.
        score_definitions: The score that is explained, for each model.
        subjet_count: The number of players.
        phase_space: The definition and the pT range of the jets.
        signal_labels: The labels that are the first model's signal.
        labels: The averages over the jets of each label that has at least ten.
        examples: The jets of the event displays.
    """

    path: Path
    jet_count: int
    model_names: list[str]
    score_definitions: list[str]
    subjet_count: int
    phase_space: PhaseSpace
    signal_labels: list[str]
    labels: dict[str, LabelSummary]
    examples: list[ExampleJet]

    def __repr__(self) -> str:
        return f"<SampleAttribution: {self.jet_count:,} jets in {self.path}>"


def plan_attribution(
    models: Sequence[JetModel],
    inputs: PathOrPaths,
    out: Path,
    label: str | None,
    settings: AttributionSettings,
) -> ExtractionPlan:
    shard_size = max(1, _EVALUATIONS_PER_SHARD >> settings.subjets)
    extraction = make_extraction_settings(models, settings, FeatureSettings(), shard_size)
    plan = plan_jets(inputs, out, label, extraction)
    plan.require_undamaged()
    require_same_jets(models, plan, settings.jets)
    task = JetTask(
        "Attributing",
        AttributionColumns(models, settings.subjets),
        needs_flow=any(model.needs_flow for model in models),
        needs_attributes=True,
        user_functions=tuple(function for model in models for function in model.functions),
    )
    return limit_shards(replace(plan, task=task), settings.max_entries)


def run_attribution(
    models: Sequence[JetModel],
    plan: ExtractionPlan,
    settings: AttributionSettings,
    run: RunDirectory,
    executor: Executor,
) -> SampleAttribution:
    """Write the table into the open `run`, unless it exists, and summarize it."""
    path, shard_directory = run.path / ATTRIBUTION_FILE, run.path / _SHARD_DIRECTORY
    if not path.exists():
        run.start_computing()
        _, shards = write_scratch_shards(plan, shard_directory, executor)
        with write_atomically(path) as partial:
            schema = pq.read_schema(shards[0]).remove_metadata()
            concatenate_parquet_files(shards, partial, schema, compression="zstd")
    shutil.rmtree(shard_directory, ignore_errors=True)

    jets = read_jet_columns(path)
    distinct = {jet.name: (kind, jet) for kind, jet in choose_examples(models[0], jets)}
    chosen, examples = list(distinct.values()), {}

    def explain(index: int) -> tuple[int, ExampleJet]:
        kind, jet = chosen[index]
        budget, seed = settings.constituent_budget, settings.seed
        return index, explain_example(kind, jet, plan, models, settings.subjets, budget, seed)

    with show_progress("Event displays", len(chosen)) as advance:
        for index, example in map_on_threads(explain, range(len(chosen)), executor.core_count):
            examples[index] = example
            advance()
    return SampleAttribution(
        path,
        len(jets),
        [model.name for model in models],
        [model.score_definition for model in models],
        settings.subjets,
        PhaseSpace.from_jets(plan.settings.jets, jets["jet_pt"].to_numpy()),
        list(filter(models[0].is_signal, jets["label"].unique())),
        summarize_attribution(path, jets),
        [examples[index] for index in sorted(examples)],
    )
