"""Flat tables of features made elsewhere: CSV, any registered format, or a DataFrame."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import pyarrow as pa

from shapcore.errors import InputError
from shapcore.runtime.files import hash_file, hash_json
from toptag.io.column_table import ColumnTable
from toptag.io.csv_files import CsvFile, is_csv
from toptag.io.discovery import parse_partitions, sanitize_name, split_tree_name
from toptag.io.formats import InputFormat, detect_format, require_format
from toptag.io.keys import hash_splitmix64
from toptag.io.mapping import has_constituents
from toptag.io.opening import has_events, require_single_table
from toptag.io.records import JET_COLUMNS, TRUTH_COLUMNS
from toptag.io.roles import (
    convert_events,
    convert_labels,
    find_label_columns,
    find_role_column,
    match_column,
    require_column,
    to_arrow,
)
from toptag.settings import ColumnSettings, TableColumns

type Columns = Mapping[str, pa.ChunkedArray]
# Returns the named columns. Those in the second argument are identifiers, and must not be rounded.
type ColumnReader = Callable[[Sequence[str], Collection[str]], Columns]

_OPTIONAL_COLUMNS = ("jet_pt", "jet_index", "muon_fraction", *TRUTH_COLUMNS)
# The names under which a table's own columns are read, because toptag sets these two itself.
RENAMED_COLUMNS = {"source": "input_source", "entry": "input_entry"}


class RoleColumns(NamedTuple):
    """The columns that hold a table's labels (see `find_label_columns`), weights and events."""

    labels: dict[str, str | None]
    weight: str | None
    event: str | None

    @property
    def names(self) -> list[str]:
        return [name for name in (*self.labels, self.weight, self.event) if name]


def _is_text(values: pa.ChunkedArray) -> bool:
    return pa.types.is_string(values.type) or pa.types.is_large_string(values.type)


@dataclass(frozen=True)
class FlatTable:
    """A table with one row per jet.

    Attributes:
        name: The name that results record.
        digest: Identifies the content.
        column_names: The columns that it has.
        float_columns: Those with floating-point values.
        roles: The settings of the label, weight and event columns.
        read_columns: Reads columns by their exact names.
        partitions: The constant columns that the file has from its directory.
    """

    name: str
    digest: str
    column_names: list[str]
    float_columns: list[str]
    roles: TableColumns
    read_columns: ColumnReader
    partitions: dict[str, str | None] = field(default_factory=dict)

    def _convert_values(self, name: str, values: pa.ChunkedArray) -> pa.ChunkedArray:
        try:
            return values.cast(pa.string() if _is_text(values) else pa.float64(), safe=False)
        except pa.ArrowException as error:
            raise InputError(
                f"{self.name}: its column {name} has the type {values.type}; "
                "give one number for each jet"
            ) from error

    def _convert_weights(self, name: str, values: pa.ChunkedArray) -> np.ndarray:
        if _is_text(values):
            raise InputError(f"{self.name}: its column {name} holds text; set columns.weight")
        weights = self._convert_values(name, values).to_numpy()
        if not (is_finite := np.isfinite(weights)).all():
            entry = is_finite.argmin()
            raise InputError(
                f"{self.name}, entry {entry}: {name} must be finite, got {weights[entry]}"
            )
        return weights

    @property
    def _available_columns(self) -> list[str]:
        return list(dict.fromkeys([*self.column_names, *self.partitions]))

    def find_role_columns(self) -> RoleColumns:
        return RoleColumns(
            find_label_columns(self.roles.label, self._available_columns, self.name),
            find_role_column("weight", self.roles.weight, self._available_columns, self.name),
            find_role_column("event", self.roles.event, self._available_columns, self.name),
        )

    def read_arrow(self, columns: Sequence[str]) -> pa.Table:
        """Return the jet columns that the table has, and `columns` under the requested names."""
        available, found = self._available_columns, self.find_role_columns()
        labels, weight, event = found
        # In a table of extracted features, `event` is a key and `event_number` the user's number.
        number = "event_number" if event == "event" and "event_number" in available else event
        role_columns = [*found.names, number] if number else found.names
        sources = {n: c for n in _OPTIONAL_COLUMNS if (c := match_column(n, available, self.name))}
        renamed = {new: old for old, new in RENAMED_COLUMNS.items() if old in available}
        for name in columns:
            if name in renamed and name not in available:
                sources[name] = renamed[name]
            elif name not in (*JET_COLUMNS, *_OPTIONAL_COLUMNS):
                sources[name] = require_column(name, available, self.name)

        stored = [
            n for n in dict.fromkeys([*role_columns, *sources.values()]) if n in self.column_names
        ]
        stored = stored or self.column_names[:1]
        arrays = dict(self.read_columns(stored, [event, number] if event and number else []))
        row_count = len(arrays[stored[0]])
        for name, value in self.partitions.items():
            constant = pa.repeat(pa.scalar(value, pa.string()), row_count)
            arrays.setdefault(name, pa.chunked_array([constant]))
        for name in stored:
            if pa.types.is_nested(arrays[name].type):
                raise InputError(f"{self.name}: its column {name} must have one value per row")
        roles = {name: arrays[name].combine_chunks() for name in role_columns}
        entries = np.arange(row_count)
        result = {
            "label": pa.array(convert_labels(labels, roles, row_count), pa.string()),
            "source": pa.repeat(pa.scalar(self.name, pa.string()), row_count),
            "entry": entries,
            # Independent of the content, so that the split is the same for any choice of features.
            "event": hash_splitmix64(entries),
            "row_key": hash_splitmix64(
                entries.astype(np.uint64) + np.uint64(int(self.digest[:15], 16))
            ),
        }
        for name, column in (("event", event), ("event_number", number)):
            if column:
                result[name] = convert_events(roles[column], self.name, column)[name]
        if weight:
            result["weight"] = self._convert_weights(weight, arrays[weight])
        for name, column in sources.items():
            arrays[column] = result[name] = self._convert_values(column, arrays[column])
        return pa.table(result)


def _read_data_frame(frame: pd.DataFrame, names: Sequence[str], _: Collection[str]) -> Columns:
    columns = {}
    for name in names:
        values = frame[name]
        if isinstance(values.dtype, pd.CategoricalDtype):
            values = values.astype(object)
        try:
            columns[name] = pa.Table.from_pandas(values.to_frame(), preserve_index=False)[0]
        except pa.ArrowException as error:
            raise InputError(f"DataFrame: its column {name} mixes types; convert it") from error
    return columns


def open_data_frame(frame: pd.DataFrame, roles: TableColumns) -> FlatTable:
    frame = frame.rename(columns=str)
    if frame.columns.has_duplicates or frame.empty:
        raise InputError("DataFrame: is empty or repeats a column name; give one row per jet")
    sums = []
    for _, values in frame.items():
        hashable = values.astype(str) if values.dtype == object else values
        hashes = pd.util.hash_pandas_object(hashable, index=False).to_numpy()
        sums.append(int(hash_splitmix64(hashes + np.arange(len(frame), dtype=np.uint64)).sum()))
    names = list(frame.columns)
    floats = [name for name in names if pd.api.types.is_float_dtype(frame[name])]
    digest = hash_json([names, sums])
    return FlatTable("DataFrame", digest, names, floats, roles, partial(_read_data_frame, frame))


def _read_table(
    input_format: InputFormat, name: str, key: str, names: Sequence[str], _: Collection[str]
) -> Columns:
    with input_format.open_tables(name, key or None) as (table,):
        arrays = table.read(names, range(table.entry_count))
    return {name: pa.chunked_array([to_arrow(arrays.pop(name))]) for name in names}


def _list_float_columns(table: ColumnTable) -> list[str]:
    types = table.read_types(table.column_names)
    return [n for n, array in types.items() if array.ndim == 1 and "float" in str(array.type)]


def open_flat_table(argument: str, roles: TableColumns) -> FlatTable | None:
    """Open a file as a flat table, or return None if it holds events or constituents."""
    name, key = split_tree_name(argument)
    path, partitions = Path(name), parse_partitions(name)
    if is_csv(name) and path.is_file() and not detect_format(path):
        file = CsvFile.from_path(name)
        names = [column for column in file.header if column]
        digest, reader = hash_json([hash_file(path), partitions]), file.read
        return FlatTable(
            sanitize_name(name), digest, names, file.float_columns, roles, reader, partitions
        )
    input_format = require_format(name)
    settings = roles if isinstance(roles, ColumnSettings) else ColumnSettings()
    with input_format.open_tables(name, key) as tables:
        for table in tables:
            if has_events(input_format, table, settings) or has_constituents(table, settings):
                return None
        table = require_single_table(tables)
        return FlatTable(
            sanitize_name(argument),
            hash_json([table.compute_digest(), partitions]),
            table.column_names,
            _list_float_columns(table),
            roles,
            partial(_read_table, input_format, name, table.key),
            partitions,
        )
