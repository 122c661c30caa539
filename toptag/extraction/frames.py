"""Conversion of Arrow tables of jets to DataFrames."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from toptag.extraction.shards import JET_FIELDS
from toptag.io.records import FINGERPRINT_COLUMNS

_FIELDS = {
    **JET_FIELDS,
    **dict.fromkeys(FINGERPRINT_COLUMNS, (pa.float32(), np.nan)),
    "row_key": (pa.uint64(), 0),  # identifies a row of a flat table by its file and position
}
# The columns that every table has when it is read for training or scoring.
STANDARD_COLUMNS = (
    "label", "weight", "event", "event_number", "source", "entry", "jet_index", "jet_pt",
    "max_quark_dr", "row_key", *FINGERPRINT_COLUMNS,
)  # fmt: skip


def add_default_columns(table: pa.Table, names: Sequence[str]) -> pa.Table:
    """Add those jet columns among `names` that `table` lacks, with their default values."""
    for name in dict.fromkeys(names):
        if name in _FIELDS and name not in table.column_names:
            kind, default = _FIELDS[name]
            table = table.append_column(name, pa.repeat(pa.scalar(default, kind), len(table)))
    return table


def move_to_data_frame(
    columns: dict[str, pa.ChunkedArray], rows: np.ndarray | slice = slice(None)
) -> pd.DataFrame:
    """Return `rows` of `columns`, and empty that mapping, so that the data are never held twice."""
    names = list(columns)
    floats = [name for name in names if columns[name].type == pa.float64()]
    row_count = len(columns[names[0]]) if isinstance(rows, slice) else len(rows)
    block = np.empty((len(floats), row_count))
    for values, name in zip(block, floats, strict=True):
        values[:] = columns.pop(name).to_numpy()[rows]
        pa.default_memory_pool().release_unused()
    frames = [pd.DataFrame(block.T, columns=floats, copy=False)]
    if columns:
        others = pa.table(columns)
        frames.append((others if isinstance(rows, slice) else others.take(rows)).to_pandas())
    columns.clear()
    # Inserting keeps the block of floats in place, whereas selecting columns would copy it.
    for name in frames[-1].columns.difference(floats, sort=False):
        frames[0].insert(names.index(name), name, frames[-1][name])
    return frames[0]
