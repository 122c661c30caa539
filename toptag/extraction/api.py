"""The public functions that extract features or jets."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from shapcore.runtime.config.loading import ConfigSource, load_config
from shapcore.runtime.execution.cluster import Scheduler
from shapcore.runtime.execution.executor import open_executor
from shapcore.runtime.files import PathOrPaths
from shapcore.runtime.locks import open_resumable_file
from shapcore.runtime.progress import console
from toptag.extraction.cutflow import Cutflow
from toptag.extraction.feature_directory import (
    PathLike,
    feature_cutflow,
    read_features,
    require_outside_features,
)
from toptag.extraction.plan import plan_features, plan_jets
from toptag.extraction.runner import write_feature_directory, write_scratch_shards
from toptag.io.jet_files import merge_jet_files
from toptag.io.provenance import require_same_provenance
from toptag.settings import ExtractionSettings

__all__ = ["Extraction", "extract_features", "feature_cutflow", "read_features", "write_jets"]


@dataclass(frozen=True)
class Extraction:
    """A finished extraction, which prints as its cutflow.

    Attributes:
        path: The directory or file that was written.
        cutflow: The entries that each cut left, and the files that were omitted.
    """

    path: Path
    cutflow: Cutflow

    @property
    def folder(self) -> Path:
        """`path` if it is a directory, or else the directory that contains it."""
        return self.path if self.path.is_dir() else self.path.parent

    def __str__(self) -> str:
        return f"{self.cutflow}\nwrote {self.cutflow.jets:,} jets to {self.path}"


def extract_features(
    inputs: PathOrPaths,
    out: PathLike,
    *,
    label: str | None = None,
    config: ExtractionSettings | ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Extraction:
    """Find the jets in some files, and write their features in input order. A second call resumes.

    Args:
        inputs: Files, directories, globs or URLs, of events or of jets.
        out: The directory to write, which `pandas.read_parquet` and `read_features` read.
        label: The class of the jets; by default the file's own labels. For top, W, Z and H, jets
            are matched to the decay quarks of that particle.
        config: A YAML file, or a mapping with the same keys.
        overrides: Settings that replace the config's; nested keys are dotted, as "jets.radius".
        jobs: The number of cores to use; by default all.
        scheduler: The address of a dask scheduler, or a `distributed.Client`, whose workers do the
            work. They must see `inputs` and `out`.

    Returns:
        The directory and the cutflow.
    """
    directory, settings = Path(out), load_config(ExtractionSettings, config, overrides)
    with open_executor(jobs, scheduler) as executor:
        plan = plan_features(inputs, directory, label, settings)
        if label is None and any(source.has_events for source in plan.sources):
            console.print("Without --label, these jets can be scored but not trained on.")
        return Extraction(directory, write_feature_directory(plan, directory, executor))


def write_jets(
    inputs: PathOrPaths,
    out: PathLike,
    *,
    label: str | None = None,
    config: ExtractionSettings | ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> Extraction:
    """Write the selected jets' constituents and per-jet columns to the Parquet file `out`.

    The arguments are those of `extract_features`, and the file is an input for it. A call that was
    stopped resumes.

    Returns:
        The file and the cutflow.
    """
    path, settings = Path(out), load_config(ExtractionSettings, config, overrides)
    require_outside_features(path)
    plan = plan_jets(inputs, path, label, settings)
    plan.require_undamaged()
    keys = {"columns", "cross_section"}
    provenance = {
        **plan.record.model_dump(mode="json", include={"jets", "label"}),
        **plan.record.model_dump(mode="json", include=keys, exclude_defaults=True),
        "inputs": list(plan.digests.values()),
    }
    with (
        open_executor(jobs, scheduler) as executor,
        open_resumable_file(path) as (scratch, partial),
    ):
        require_same_provenance(path, provenance)
        cutflow, shards = write_scratch_shards(plan, scratch, executor)
        merge_jet_files(shards, partial, provenance)
    return Extraction(path, cutflow)
