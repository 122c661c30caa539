"""The inputs of training and scoring: feature directories and flat tables."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from shapcore.errors import InputError
from shapcore.runtime.files import hash_json, list_paths
from shapcore.runtime.progress import console
from shapcore.runtime.run_directory import MANIFEST_FILE, RunDirectory
from toptag.extraction.cutflow import merge_pt_ranges
from toptag.extraction.deduplication import identify_jets
from toptag.extraction.definition import FeatureDefinition
from toptag.extraction.feature_directory import (
    FEATURES_RUN,
    hash_features,
    is_feature_directory,
    list_finished_shards,
    list_shard_columns,
    read_feature_definition,
    read_shard,
)
from toptag.extraction.frames import STANDARD_COLUMNS, add_default_columns, move_to_data_frame
from toptag.extraction.labels import merge_label_variants, require_consistent_labels
from toptag.features.sets import require_tracker
from toptag.io.discovery import find_files
from toptag.io.errors import DamagedFileError, UnusableFileError
from toptag.io.flat_tables import RENAMED_COLUMNS, FlatTable, open_data_frame, open_flat_table
from toptag.io.formats import is_url
from toptag.io.records import JET_COLUMNS, find_common_tracker
from toptag.settings import JetSettings, TableColumns

type SampleInput = str | os.PathLike[str] | pd.DataFrame

_MIN_VALUE_COLUMNS = 4  # that identify a row of a flat table, if it has so many


@dataclass(frozen=True)
class Sample:
    """A table with one row per jet.

    Attributes:
        name: The name in messages.
        digest: Identifies the content.
        column_names: The columns that it has.
        definition: The meaning of its features; None for a flat table.
        shards: The files of a feature directory.
        flat_tables: The files of a flat table.
        has_cross_section: Whether its weights were scaled to a cross section.
    """

    name: str
    digest: str
    column_names: list[str]
    definition: FeatureDefinition | None = None
    shards: Sequence[Path] = ()
    flat_tables: Sequence[FlatTable] = ()
    has_cross_section: bool = False

    def read_arrow(self, columns: Sequence[str]) -> pa.Table:
        """Return `STANDARD_COLUMNS` and `columns`."""
        names = list(dict.fromkeys([*STANDARD_COLUMNS, *columns]))
        tables = [read_shard(shard, names) for shard in self.shards]
        tables += [add_default_columns(t.read_arrow(names), names) for t in self.flat_tables]
        return _concatenate_tables([table.select(names) for table in tables], self.name)

    def read(self, columns: Sequence[str] | None = None) -> pd.DataFrame:
        """Return all rows in order, with `STANDARD_COLUMNS` and `columns` (by default all)."""
        columns = self.column_names if columns is None else columns
        return move_to_data_frame(_split_columns(self.read_arrow(columns)))


def _split_columns(table: pa.Table) -> dict[str, pa.ChunkedArray]:
    return dict(zip(table.column_names, table.columns, strict=True))


def _concatenate_tables(tables: Sequence[pa.Table], origin: str) -> pa.Table:
    try:
        return pa.concat_tables(tables, promote_options="permissive")
    except pa.ArrowTypeError as error:
        raise InputError(
            f"{origin}: a column is text in one input and numeric in another"
        ) from error


def _open_feature_directory(path: Path) -> Sample:
    shards = list_finished_shards(path)
    settings = RunDirectory(path, FEATURES_RUN).read_manifest().settings
    return Sample(
        str(path),
        hash_features(path),
        list_shard_columns(shards[0]),
        read_feature_definition(path),
        shards,
        has_cross_section=settings.get("cross_section") is not None,
    )


def _combine_flat_tables(name: str, tables: Sequence[FlatTable]) -> Sample:
    digest = hash_json([table.digest for table in tables])
    names = dict.fromkeys(RENAMED_COLUMNS.get(n, n) for n in _list_common_columns(tables))
    return Sample(name, digest, list(names), flat_tables=tables)


def open_sample(argument: SampleInput, columns: TableColumns | None = None) -> Sample | None:
    """Open a feature directory or a flat table. Return None for events or constituents."""
    columns = columns or TableColumns()
    if isinstance(argument, pd.DataFrame):
        return _combine_flat_tables("DataFrame", [open_data_frame(argument, columns)])
    name = os.fspath(argument)
    if is_feature_directory(Path(name)):
        return _open_feature_directory(Path(name))
    if is_url(name):
        return None
    tables: list[FlatTable] = []
    for file in find_files(name):
        if Path(file) != Path(name) and is_feature_directory(directory := Path(file).parent):
            raise InputError(
                f"{name}: includes the features in {directory}; give each such directory by name"
            )
        try:
            table = open_flat_table(file, columns)
        except DamagedFileError, UnusableFileError:
            if tables:
                raise
            return None  # extraction reports or skips it
        if table is None:
            return None
        tables.append(table)
    return _combine_flat_tables(name, list({table.digest: table for table in tables}.values()))


def open_samples(
    inputs: SampleInput | Iterable[SampleInput], columns: TableColumns | None = None
) -> list[Sample]:
    """Open feature directories and flat tables. An input that is repeated counts once."""
    items = [inputs] if isinstance(inputs, str | os.PathLike | pd.DataFrame) else list(inputs)
    samples: dict[str, Sample] = {}
    for item in items or list_paths([]):
        if isinstance(item, pd.DataFrame):
            sample = open_sample(item, columns)
        elif Path(name := list_paths(item)[0], MANIFEST_FILE).exists():
            sample = _open_feature_directory(Path(name))
        elif (sample := open_sample(name, columns)) is None and not is_url(name):
            open_flat_table(find_files(name)[0], columns or TableColumns())  # raises if damaged
        if sample is None:
            raise InputError(
                f"{item}: holds events or constituents; run `toptag features` on it first, and "
                "give that command's --out"
            )
        samples.setdefault(sample.digest, sample)
    return list(samples.values())


def merge_definitions(samples: Sequence[Sample], names: Sequence[str]) -> FeatureDefinition | None:
    """Return the meaning of the features `names`, on which all feature directories must agree.

    The result is None if any sample is a flat table.
    """
    definitions = {
        s.name: s.definition.restrict_observables(names) for s in samples if s.definition
    }
    if not definitions:
        return None
    owner = max(definitions, key=lambda name: definitions[name].settings.jets.is_defined)
    reference, values = definitions[owner], definitions.values()
    for name, definition in definitions.items():
        reference.require_same(definition, name, owner)
        require_tracker(names, definition.tracker, name)
    if any(sample.definition is None for sample in samples):
        return None
    jets = JetSettings.from_common_values([definition.settings.jets for definition in values])
    return replace(
        reference,
        settings=reference.settings.model_copy(update={"jets": jets}),
        tracker=find_common_tracker(*(definition.tracker for definition in values)),
        pt_range=merge_pt_ranges(definition.pt_range for definition in values),
        extra_columns=tuple(
            name for name in reference.extra_columns if all(name in d.extra_columns for d in values)
        ),
    )


def _list_common_columns(tables: Sequence[Sample | FlatTable]) -> list[str]:
    first, *others = tables
    return [name for name in first.column_names if all(name in s.column_names for s in others)]


def _choose_value_columns(samples: Sequence[Sample], columns: Sequence[str]) -> list[str]:
    """Return the columns that identify a row without a fingerprint."""
    common = _list_common_columns(samples)
    features = [name for name in columns if name not in JET_COLUMNS]
    tables = [table for sample in samples for table in sample.flat_tables]
    if not tables:
        # Unlike most features, these are insensitive to the order of the constituents.
        return ["jet_pt", "mass"] if "mass" in common else ["jet_pt", *features]
    roles = tables[0].find_role_columns().names
    floats = [name for name in tables[0].float_columns if name in common and name not in roles]
    fill_count = max(_MIN_VALUE_COLUMNS - len(features), 0)
    return [*features, *sorted(set(floats) - {*features, *JET_COLUMNS})[:fill_count]]


def _require_unambiguous_columns(samples: Sequence[Sample], columns: Sequence[str]) -> None:
    for table in (table for sample in samples for table in sample.flat_tables):
        if name := min(RENAMED_COLUMNS.keys() & set(columns) & set(table.column_names), default=""):
            raise InputError(
                f"{table.name}: its column {name} has a name that toptag uses; "
                f"refer to it as {RENAMED_COLUMNS[name]}"
            )


def _require_whole_cross_sections(samples: Sequence[Sample], kept: list[np.ndarray]) -> None:
    for sample, is_kept in zip(samples, kept, strict=True):
        if sample.has_cross_section and is_kept.any() and not is_kept.all():
            raise InputError(
                f"{sample.name}: {np.count_nonzero(~is_kept):,} of its jets are repeated, so its "
                "weights would not sum to its cross_section; extract each event once"
            )


def read_unique_jets(
    samples: Sequence[Sample], columns: Sequence[str] | None = None
) -> pd.DataFrame:
    """Return each jet of `samples` once, with `STANDARD_COLUMNS` and `columns` (by default all).

    Of the copies of a jet, the first of the most complete ones is kept, because a skim may lack
    truth or constituents. `event` becomes equal for all jets that any input assigns to one event.
    """
    columns = _list_common_columns(samples) if columns is None else columns
    _require_unambiguous_columns(samples, columns)
    value_names = _choose_value_columns(samples, columns)
    has_counts = all(sample.definition for sample in samples)
    names = [*columns, *value_names, *(["n"] if has_counts else [])]
    tables = [sample.read_arrow(names) for sample in samples]
    sizes = [len(table) for table in tables]
    if not any(sizes):
        raise InputError(f"{samples[0].name}: has no rows; give a table with one row per jet")
    arrays = _split_columns(_concatenate_tables(tables, ", ".join(s.name for s in samples)))
    del tables
    arrays["label"] = merge_label_variants(arrays["label"])
    value_names = [name for name in dict.fromkeys(value_names) if arrays[name].type != pa.string()]

    identity = pa.table({name: arrays[name] for name in (*STANDARD_COLUMNS, *value_names)})
    table = identity.to_pandas(split_blocks=True, use_threads=False)
    del identity
    constituent_counts = arrays["n"].to_numpy() if has_counts else np.zeros(len(table))
    file_indices = pd.factorize(table["source"])[0] * len(samples)
    file_indices += np.repeat(np.arange(len(samples)), sizes)
    jets, events = identify_jets(table, value_names, file_indices)
    order = np.lexsort((-constituent_counts, table["max_quark_dr"].isna()))
    originals = order[np.unique(jets[order], return_index=True)[1]][jets]
    require_consistent_labels(table, originals)
    is_kept = originals == np.arange(len(table))
    _require_whole_cross_sections(samples, np.split(is_kept, np.cumsum(sizes)[:-1]))
    if not is_kept.all():
        console.print(f"{np.count_nonzero(~is_kept):,} jets are repeated, and count once")

    keys = np.full(len(table), np.iinfo(np.uint64).max, np.uint64)
    np.minimum.at(keys, events[is_kept], table["event"].to_numpy()[is_kept])
    del table
    arrays["event"] = pa.array(keys[events])
    arrays = {name: arrays[name] for name in (*STANDARD_COLUMNS, *columns)}
    return move_to_data_frame(arrays, slice(None) if is_kept.all() else np.flatnonzero(is_kept))
