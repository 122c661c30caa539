"""The Parquet format. A field of a struct, or of a list of structs, is the column `name.field`."""

import os
from collections.abc import Sequence
from contextlib import contextmanager

import awkward as ak
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from toptag.io.column_table import ColumnTable, TableIterator
from toptag.io.errors import make_read_error
from toptag.io.provenance import decode_provenance
from toptag.io.records import JETS_PER_BATCH, compute_offsets

_MAX_SHARDS_PER_GROUP = 16  # each shard decodes its row group from the start


def _list_fields(data_type: pa.DataType) -> list[str]:
    while isinstance(data_type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        data_type = data_type.value_type
    return data_type.names if pa.types.is_struct(data_type) else []


def _convert_column(values: pa.Array) -> ak.Array:
    if pa.types.is_dictionary(values.type):
        values = values.dictionary_decode()
    if pa.types.is_decimal(values.type):
        values = values.cast(pa.float64())
    try:
        return ak.from_arrow(values)
    except ValueError, NotImplementedError:  # a type that awkward lacks
        return ak.Array(ak.contents.RecordArray([], [], len(values)))


class ParquetTable(ColumnTable):
    def __init__(self, file_name: str, file: pq.ParquetFile) -> None:
        self._file, metadata = file, file.metadata
        group_sizes = [metadata.row_group(i).num_rows for i in range(metadata.num_row_groups)]
        self._group_offsets = compute_offsets(np.array(group_sizes))
        self._paths: dict[str, tuple[str, ...]] = {}
        for column in file.schema_arrow:
            fields = _list_fields(getattr(column.type, "storage_type", column.type))
            nested = {f"{column.name}.{field}": (column.name, field) for field in fields}
            self._paths |= nested or {column.name: (column.name,)}
        self.provenance = decode_provenance(file.schema_arrow)
        super().__init__(file_name, list(self._paths), metadata.num_rows)

    def get_min_shard_size(self, name: str) -> int:
        return int(np.diff(self._group_offsets).max(initial=0)) // _MAX_SHARDS_PER_GROUP

    def _read_column(self, name: str, entries: range) -> pa.Array:
        data_type = self._file.schema_arrow.field(name).type
        if not entries:
            return pa.array([], data_type)
        first, stop = np.searchsorted(self._group_offsets, [entries.start + 1, entries.stop])
        position, chunks = int(self._group_offsets[first - 1]), []
        groups = range(first - 1, stop)
        for batch in self._file.iter_batches(JETS_PER_BATCH, groups, [name], use_threads=False):
            if position + len(batch) > entries.start:
                chunks.append(
                    batch[name][max(entries.start - position, 0) : entries.stop - position]
                )
            position += len(batch)
            if position >= entries.stop:
                break
        return pa.concat_arrays(chunks)

    def read(self, names: Sequence[str], entries: range) -> dict[str, ak.Array]:
        columns, arrays = {}, {}
        for name in names:
            column, *fields = self._paths[name]
            if column not in columns:
                columns[column] = _convert_column(self._read_column(column, entries))
            arrays[name] = columns[column][fields[0]] if fields else columns[column]
        return arrays


@contextmanager
def open_tables(name: str, key: str | None) -> TableIterator:
    """Yield the one table of a file. A failure to read it, then or later, names the file."""
    options = {"buffer_size": 1 << 20, "pre_buffer": False, "page_checksum_verification": True}
    try:
        with pa.OSFile(os.fsencode(name)) as stream:
            yield [ParquetTable(name, pq.ParquetFile(stream, **options))]
    except (OSError, pa.ArrowException) as error:
        raise make_read_error(name, error) from error
