"""`toptag generate`: simulates a sample as a directory of Delphes files."""

import os
from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapcore.errors import InputError
from shapcore.runtime.config.loading import ConfigSource, load_config
from shapcore.runtime.execution.cluster import Scheduler
from shapcore.runtime.execution.executor import Executor, open_executor
from shapcore.runtime.files import hash_file, write_json
from shapcore.runtime.run_directory import RunDirectory
from toptag.generation import delphes, herwig, madgraph
from toptag.generation.chain import SimulationChain, list_programs
from toptag.generation.event_files import LHE, CrossSection, EventFile, index_events
from toptag.generation.programs import ProgramError, read_versions
from toptag.generation.sample import GRIDPACK_FILE, MINIMUM_BIAS_FILE, SAMPLE_RUN, SUMMARY_FILE
from toptag.generation.settings import GenerationSettings

MAX_SHARDS = 100_000
FAILURE_LOG = "_failure.log"


@dataclass(frozen=True)
class GeneratedSample:
    """A finished sample.

    Attributes:
        folder: The output directory.
        files: Its Delphes files, in order.
        events: The number of events in them.
        cross_section: The value and its error in pb, if they are known.
    """

    folder: Path
    files: tuple[Path, ...]
    events: int
    cross_section: CrossSection | None

    def __str__(self) -> str:
        text = f"{self.folder}: events {self.events:,}, files {len(self.files):,}"
        if self.cross_section is None:
            return text
        value, error = self.cross_section
        return f"{text}, cross section {value:.4g} ± {error:.2g} pb"


def plan_shards(directory: Path, name: str, event_count: int, shard_size: int) -> dict[Path, range]:
    """Return the path and the event range of each shard. The range also determines its seeds."""
    if event_count > MAX_SHARDS * shard_size:
        raise InputError(
            f"{event_count:,} events at {shard_size} per shard exceed {MAX_SHARDS:,} files; "
            "raise 'events_per_shard'"
        )
    starts = range(0, event_count, shard_size)
    spans = (range(start, min(start + shard_size, event_count)) for start in starts)
    return {directory / f"{name}_{span.start:08d}-{span.stop:08d}.root": span for span in spans}


def find_partial_shards(directory: Path, name: str, shards: Mapping[Path, range]) -> list[Path]:
    """Return the short last shard of a smaller run, which a grown sample must replace."""
    requested_count = max(span.stop for span in shards.values())
    number = "[0-9]" * 8
    unplanned = sorted(set(directory.glob(f"{name}_{number}-{number}.root")) - set(shards))
    existing_count = max((int(path.stem[-8:]) for path in unplanned), default=0)
    if existing_count > requested_count:
        raise InputError(
            f"{directory}: already contains events up to {existing_count}; "
            "request at least as many, or choose another --out"
        )
    return unplanned


def _index_input_file(settings: GenerationSettings) -> EventFile | None:
    if settings.file is None:
        return None
    input_file = index_events(settings.file)
    if (settings.events or 0) > len(input_file):
        raise InputError(
            f"{input_file.path}: contains {len(input_file)} events, not {settings.events}; "
            "lower 'events', or omit it to use all"
        )
    if input_file.format != LHE and "shower" in settings.model_fields_set:
        raise InputError(f"{input_file.path}: HepMC events are showered already; remove 'shower'")
    if settings.shower == "herwig":
        herwig.check_weights(input_file)
    return input_file


def _write_shards(chain: SimulationChain, shards: Mapping[Path, range], executor: Executor) -> None:
    settings, directory = chain.settings, chain.output_directory
    log_path = directory / FAILURE_LOG
    log_path.unlink(missing_ok=True)
    try:
        if settings.process:
            tasks = {directory / GRIDPACK_FILE: settings}
            executor.map_shards(madgraph.build_gridpack, tasks, "Hard process")
        if settings.pileup:
            tasks = {directory / MINIMUM_BIAS_FILE: settings}
            executor.map_shards(delphes.generate_minimum_bias, tasks, "Minimum bias")
        with chain.stage_input() if executor.is_cluster else nullcontext(chain) as worker_chain:
            executor.map_shards(worker_chain.write_shard, shards, "Shards of events")
    except ProgramError as error:
        log_path.write_text(error.log, encoding="utf-8")
        raise InputError(f"{error.cause}; see {log_path}") from error


def _summarize_sample(chain: SimulationChain, files: tuple[Path, ...]) -> GeneratedSample:
    directory = chain.output_directory
    if chain.input_file is None:
        cross_section: CrossSection | None = madgraph.read_cross_section(directory / GRIDPACK_FILE)
    else:
        cross_section = chain.input_file.cross_section
    counts = {path.name: delphes.count_events(path) for path in files}
    summary = {
        "events": sum(counts.values()),
        "cross_section_pb": None if cross_section is None else cross_section._asdict(),
        "files": counts,
    }
    write_json(directory / SUMMARY_FILE, summary)
    return GeneratedSample(directory, files, sum(counts.values()), cross_section)


def generate_events(
    config: ConfigSource,
    out: str | os.PathLike[str],
    *,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> GeneratedSample:
    """Simulate a sample as Delphes files. A second call resumes, or with more `events` grows it.

    The events depend on the config and the generators' versions, not on `jobs` or `scheduler`.

    Args:
        config: A YAML file, or a mapping with the same keys.
        out: The output directory.
        overrides: Settings that replace the config's, as `{"events": 1000}`.
        jobs: The number of shards to generate in parallel; by default one for each core.
        scheduler: The address of a dask scheduler, or a `distributed.Client`, whose workers run the
            generators. They must have them on PATH, and access to `out`.

    Returns:
        The files, with their number of events and the cross section.
    """
    settings = load_config(GenerationSettings, config, overrides)
    directory = Path(out).absolute()
    input_file = _index_input_file(settings)
    versions = read_versions(list_programs(settings))
    chain = SimulationChain(settings, input_file, directory, versions)
    inputs = dict(versions)
    if input_file is not None:
        inputs[input_file.path.name] = hash_file(input_file.path)
    name, event_count = settings.process or "events", settings.events or len(input_file or ())
    shards = plan_shards(directory, name, event_count, settings.events_per_shard)
    # The manifest omits the number of events, so that a sample can grow.
    recorded_settings = settings.model_copy(update={"events": None})
    with (
        open_executor(jobs, scheduler) as executor,
        RunDirectory(directory, SAMPLE_RUN).open(recorded_settings, inputs) as run,
    ):
        partial_shards = find_partial_shards(directory, name, shards)
        if partial_shards or not all(path.exists() for path in shards):
            run.start_computing()
            for path in (directory / SUMMARY_FILE, *partial_shards):
                path.unlink(missing_ok=True)
        _write_shards(chain, shards, executor)
        return _summarize_sample(chain, tuple(shards))
