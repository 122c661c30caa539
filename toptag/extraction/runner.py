"""Execution of an extraction plan: writing the missing shards, and adding up their counts."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from importlib.metadata import version
from pathlib import Path

from shapcore.errors import InputError
from shapcore.runtime.execution.executor import Executor
from shapcore.runtime.files import hash_json, write_json
from shapcore.runtime.run_directory import RunDirectory
from toptag.extraction.cutflow import Cutflow, ShardCounts, describe_cuts
from toptag.extraction.feature_directory import (
    CUTFLOW_FILE,
    FEATURES_RUN,
    SHARD_PATTERN,
    feature_cutflow,
    has_old_manifest,
)
from toptag.extraction.plan import ExtractionPlan, ExtractionRecord
from toptag.extraction.shards import Shard, read_shard_counts, write_shard
from toptag.io.errors import DamagedFileError
from toptag.settings import UNDEFINED_JETS, JetSettings

MIN_ENTRIES_FOR_PROCESSES = 100_000  # below this, starting processes costs more than the GIL
# Without a leading underscore, so that `pandas.read_parquet` fails on an unfinished directory.
_UNFINISHED_FILE = "UNFINISHED"

type ShardsByInput = Mapping[int, Mapping[Path, Shard]]


def _flatten_shards(shards: ShardsByInput) -> dict[Path, Shard]:
    return {path: shard for group in shards.values() for path, shard in group.items()}


def _explain_empty_run(plan: ExtractionPlan, cutflow: Cutflow) -> str:
    if not cutflow.files:
        name, cause = next(iter(cutflow.skipped.items()))
        return f"{name}: {cause}, and no intact file is left; replace it"
    file = cutflow.files[0]
    source = next(source for source in plan.sources if source.digest == file.digest)
    return cutflow.explain_empty_file(file, source.suggest_fix_if_empty())


def _collect_cutflow(plan: ExtractionPlan, shards: ShardsByInput) -> Cutflow:
    """Add up the counts. If a shard of a file met damage, delete all shards of that file."""
    files, damaged = [], list(plan.damaged)
    for index, reader in plan.readers.items():
        counts = ShardCounts()
        for path in shards[index]:
            counts.add(read_shard_counts(path))
        if counts.damage is None:
            files.append(reader.make_file_count(counts))
            continue
        damaged.append(DamagedFileError(reader.source.name, counts.damage))
        for path in shards[index]:
            path.unlink()
        if plan.settings.cross_section is not None:
            raise InputError(
                f"{reader.source.name}: {counts.damage}, but its weights count for cross_section; "
                "replace it, or omit it and choose another --out"
            )
    if damaged and not plan.settings.skip_damaged:
        raise damaged[0]
    descriptions = (describe_cuts(reader.selector) for reader in plan.readers.values())
    return Cutflow(
        cuts=max(descriptions, key=len, default={}),
        files=files,
        skipped={error.name: error.cause for error in damaged},
        duplicates=plan.duplicates,
    )


def _write_shards(plan: ExtractionPlan, shards: ShardsByInput, executor: Executor) -> Cutflow:
    """Write the missing shards. A run without any jet is an error, and leaves no shard."""
    tasks = _flatten_shards(shards)
    is_small = sum(source.entry_count for source in plan.sources) < MIN_ENTRIES_FOR_PROCESSES
    if tasks:
        executor.map_shards(
            write_shard,
            tasks,
            plan.task.description,
            threads=is_small or executor.core_count == 1,
            functions=plan.task.user_functions,
        )
    cutflow = _collect_cutflow(plan, shards)
    if not cutflow.jets:
        for path in tasks:
            path.unlink(missing_ok=True)
        raise InputError(_explain_empty_run(plan, cutflow))
    return cutflow


def write_scratch_shards(
    plan: ExtractionPlan, directory: Path, executor: Executor
) -> tuple[Cutflow, list[Path]]:
    """Run `plan` in a directory that may hold shards of other runs, and return its own shards."""
    parameters = [plan.task.description, plan.task.parameters, version("hepshap")]
    shards = plan.list_shards(
        directory, hash_json([plan.record.model_dump(mode="json"), parameters])
    )
    cutflow = _write_shards(plan, shards, executor)
    return cutflow, [path for path in _flatten_shards(shards) if path.exists()]


@contextmanager
def _mark_unfinished(directory: Path) -> Iterator[None]:
    marker_file = directory / _UNFINISHED_FILE
    marker_file.touch()
    try:
        yield
    except BaseException:
        if not any(directory.glob(SHARD_PATTERN)):
            marker_file.unlink()
        raise
    marker_file.unlink()


def _require_same_inputs(run: RunDirectory, plan: ExtractionPlan, paths: set[Path]) -> None:
    """Allow changed inputs only if all shards still belong, and only skipped files are new."""
    has_changed = bool(set(run.path.glob(SHARD_PATTERN)) - paths)
    if has_changed:
        plan.require_undamaged()
    if run.is_finished:
        cutflow = feature_cutflow(run.path)
        digests = {file.digest for file in cutflow.files}
        new_names = {source.name for source in plan.sources if source.digest not in digests}
        has_changed |= bool(new_names - cutflow.skipped.keys())
    if has_changed:
        raise InputError(
            f"{run.path}: contains a run on other inputs; "
            "give the same files in the same order, choose another --out, or delete it"
        )


def _get_comparable_record(run: RunDirectory, record: ExtractionRecord) -> ExtractionRecord:
    """Return `record` as the version that created `run` would have stored it."""
    if not (run.has_manifest and has_old_manifest(run) and run.is_finished):
        return record
    scale = {"energy_scale": record.jets.energy_scale}
    is_uncut = record.jets == UNDEFINED_JETS.model_copy(update=scale)
    jets = JetSettings.model_validate(scale) if is_uncut else record.jets
    return record.model_copy(update={"jets": jets, "extra_columns": ()})


def write_feature_directory(plan: ExtractionPlan, directory: Path, executor: Executor) -> Cutflow:
    """Run `plan` into a feature directory, resuming an earlier run of the same plan."""
    run, shards = RunDirectory(directory, FEATURES_RUN), plan.list_shards(directory)
    paths = set(_flatten_shards(shards))
    with run.open(_get_comparable_record(run, plan.record), plan.digests, may_change=["inputs"]):
        _require_same_inputs(run, plan, paths)
        if not run.is_finished or not all(path.exists() for path in paths):
            run.start_computing()
            run.update_manifest(inputs=plan.digests)
            (directory / CUTFLOW_FILE).unlink(missing_ok=True)
        with nullcontext() if run.is_finished else _mark_unfinished(directory):
            cutflow = _write_shards(plan, shards, executor)
        write_json(directory / CUTFLOW_FILE, cutflow.model_dump())
    return cutflow
