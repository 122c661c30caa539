"""The output directory of `toptag features`: what it records, and reading it."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
from pydantic import ValidationError

from shapcore.errors import InputError
from shapcore.runtime.config.loading import load_config
from shapcore.runtime.files import (
    PathOrPaths,
    hash_file,
    hash_json,
    list_paths,
    make_damaged_shard_error,
)
from shapcore.runtime.run_directory import MANIFEST_FILE, RunDirectory, RunKind
from toptag.extraction.cutflow import Cutflow
from toptag.extraction.definition import FeatureDefinition
from toptag.extraction.frames import STANDARD_COLUMNS, add_default_columns, move_to_data_frame
from toptag.features.sets import expand_column_names, suggest_feature
from toptag.settings import UNDEFINED_JETS, ExtractionSettings, FeatureSettings, JetSettings

CUTFLOW_FILE = "_cutflow.json"
SHARD_PATTERN = "part-*.parquet"
FEATURES_RUN = RunKind("toptag features", outputs=("*.parquet",), final_output=CUTFLOW_FILE)
_COMMAND = f"`{FEATURES_RUN.command}`"
_ROWS_PER_BATCH = 50_000

type PathLike = str | os.PathLike[str]


def is_feature_directory(path: Path) -> bool:
    return (path / MANIFEST_FILE).is_file() and any(path.glob(SHARD_PATTERN))


def require_outside_features(file: Path) -> None:
    """Reject an output file that `pandas.read_parquet` would read as a shard of its directory."""
    if is_feature_directory(file.parent) and not file.name.startswith(("_", ".")):
        raise InputError(
            f"{file}: would join the features in that directory; choose an --out outside it"
        )


def feature_cutflow(folder: PathLike) -> Cutflow:
    """Return the cutflow of a finished extraction.

    Args:
        folder: The output directory of `extract_features`.

    Returns:
        The cutflow, which prints as a table. Its `passed` maps each cut to the entries left.
    """
    RunDirectory(Path(folder), FEATURES_RUN).require_finished()
    path = Path(folder, CUTFLOW_FILE)
    try:
        return Cutflow.model_validate_json(path.read_bytes())
    except ValidationError as error:
        raise InputError(f"{path}: damaged; delete it and run {_COMMAND} again") from error


def has_old_manifest(run: RunDirectory) -> bool:
    """Return whether the manifest records the requested `jets`, as before version 0.3."""
    return "columns" not in run.read_manifest().settings


def _is_consistent_with_jets(jets: JetSettings, table: pd.DataFrame) -> bool:
    """Return whether ready-made jets can have come from `toptag jets` with these settings."""
    pt = table["jet_pt"] / jets.energy_scale
    in_window = pt.between(0.999 * (jets.pt_min or 0), 1.001 * (jets.pt_max or np.inf)).all()
    return bool(in_window and (table["muon_fraction"].notna().all() or not jets.muon_veto))


def read_feature_definition(directory: PathLike) -> FeatureDefinition:
    """Return how the jets of a finished feature directory were selected and measured."""
    run, cutflow = RunDirectory(Path(directory), FEATURES_RUN), feature_cutflow(directory)
    recorded, pt_range = run.read_manifest().settings, cutflow.pt_range
    keys = ("jets", "features", "shard_size")
    settings = load_config(ExtractionSettings, {key: recorded[key] for key in keys})
    if has_old_manifest(run):
        table = read_features(directory, ["jet_pt", "n", "muon_fraction"]).query("n > 0")
        pt_range = (float(table["jet_pt"].min()), float(table["jet_pt"].max()))
        if list(cutflow.cuts) == ["read"] and not _is_consistent_with_jets(settings.jets, table):
            jets = UNDEFINED_JETS.model_copy(update={"energy_scale": settings.jets.energy_scale})
            settings = settings.model_copy(update={"jets": jets})
    return FeatureDefinition(
        settings,
        recorded["observables"],
        recorded.get("tracker", "none"),
        pt_range,
        tuple(recorded.get("extra_columns", ())),
    )


def hash_features(directory: Path) -> str:
    """Identify the jets of a finished directory by its settings, inputs and skipped files."""
    skipped, digest = feature_cutflow(directory).skipped, hash_file(directory / MANIFEST_FILE)
    return hash_json([digest, sorted(skipped)]) if skipped else digest


@contextmanager
def _open_shard(shard: Path) -> Iterator[pq.ParquetFile]:
    try:
        with pq.ParquetFile(shard.absolute()) as file:
            yield file
    except (OSError, pa.ArrowException) as error:
        raise make_damaged_shard_error(shard) from error


def _count_rows(shard: Path) -> int:
    with _open_shard(shard) as file:
        return file.metadata.num_rows


def list_shard_columns(shard: Path) -> list[str]:
    with _open_shard(shard) as file:
        return file.schema_arrow.names


def list_finished_shards(directory: Path) -> list[Path]:
    """Return the shards in order. They must hold as many jets as the cutflow counts."""
    jet_count, shards = feature_cutflow(directory).jets, sorted(directory.glob(SHARD_PATTERN))
    if sum(map(_count_rows, shards)) != jet_count:
        raise InputError(f"{directory}: shards were removed or added; run {_COMMAND} again")
    return shards


def _make_missing_columns_error(
    directory: Path, missing: list[str], present: list[str]
) -> InputError:
    default_names = expand_column_names(FeatureSettings().names)
    hint = f"run {_COMMAND} into a new directory"
    for name in missing:
        if name not in default_names:
            return InputError(
                f"{directory}: has no column {name!r} ({suggest_feature(name, present)}); "
                f"add it to features.names and {hint}"
            )
    others = f" and {len(missing) - 1} more features" if missing[1:] else ""
    return InputError(
        f"{directory}: lacks {missing[0]}{others}, as it was made with other features.names or by "
        f"an earlier hepshap; {hint}, with the default features.names"
    )


def read_shard(shard: Path, columns: Sequence[str]) -> pa.Table:
    """Read `columns`. Jet columns that an earlier version did not write get their defaults."""
    columns = list(dict.fromkeys(columns))
    with _open_shard(shard) as file:
        present = file.schema_arrow.names
        table = file.read(list({"event", *columns}.intersection(present)), use_threads=False)
    table = add_default_columns(table, columns).replace_schema_metadata()
    if missing := [name for name in columns if name not in table.column_names]:
        raise _make_missing_columns_error(shard.parent, missing, present)
    return table.select(columns)


def read_in_batches(shards: Sequence[Path], columns: Sequence[str]) -> Iterator[pd.DataFrame]:
    """Yield `STANDARD_COLUMNS` and `columns` of `shards`, in tables of moderate size."""
    tables = []
    for index, shard in enumerate(shards):
        tables.append(read_shard(shard, [*STANDARD_COLUMNS, *columns]))
        if sum(map(len, tables)) >= _ROWS_PER_BATCH or index == len(shards) - 1:
            yield pa.concat_tables(tables).to_pandas(use_threads=False)
            tables = []


def read_features(folders: PathOrPaths, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """Read the results of finished extractions into one table.

    Args:
        folders: One output directory of `extract_features`, or several. A repeated one counts once.
        columns: The columns to read; by default those that all directories have.

    Returns:
        One row per jet, in input order.
    """
    directories = {Path(name).resolve(): Path(name) for name in list_paths(folders)}.values()
    shards = [list_finished_shards(directory) for directory in directories]
    if not columns:
        first, *others = (list_shard_columns(paths[0]) for paths in shards)
        columns = [name for name in first if all(name in other for other in others)]
    table = pa.concat_tables(read_shard(path, columns) for paths in shards for path in paths)
    arrays = dict(zip(table.column_names, table.columns, strict=True))
    del table
    return move_to_data_frame(arrays)
