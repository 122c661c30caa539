"""Writing of Parquet jets: one row per jet, with the lists pt, eta and phi of its constituents."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from toptag.io.provenance import encode_provenance
from toptag.io.records import FINGERPRINT_COLUMNS, JETS_PER_BATCH, Constituents

_LIST_COLUMNS = ("pt", "eta", "phi")
_RECOMPUTED_COLUMNS = ("source", "entry", "jet_pt", "n", *FINGERPRINT_COLUMNS)
_WRITER_OPTIONS = {
    "compression": "zstd",
    "compression_level": 9,
    "use_dictionary": ["label"],
    "use_byte_stream_split": [f"{name}.list.element" for name in _LIST_COLUMNS],
    "write_page_checksum": True,
}


def make_list_columns(jets: Constituents) -> dict[str, pa.Array]:
    """Return the constituents by decreasing pT, as 32-bit floats, which is what Delphes stores."""
    pt, eta, phi, offsets = jets.sort_by_pt()
    return {
        name: pa.ListArray.from_arrays(offsets.astype(np.int32), values.astype(np.float32))
        for name, values in zip(_LIST_COLUMNS, (pt, eta, phi), strict=True)
    }


def merge_jet_files(parts: Sequence[Path], path: Path, provenance: dict[str, Any]) -> None:
    """Write the jets of `parts` as one compressed file, without the columns that reading adds."""
    schema = pq.read_schema(parts[0])
    omitted = (*_LIST_COLUMNS, *_RECOMPUTED_COLUMNS)
    names = [*_LIST_COLUMNS, *(name for name in schema.names if name not in omitted)]
    schema = pa.schema(map(schema.field, names), encode_provenance(provenance))
    concatenate_parquet_files(parts, path, schema, **_WRITER_OPTIONS)


def concatenate_parquet_files(
    parts: Sequence[Path], path: Path, schema: pa.Schema, **writer_options: Any
) -> None:
    """Write the columns `schema` of all `parts` to `path`, in bounded memory."""
    with pq.ParquetWriter(path.absolute(), schema, **writer_options) as writer:
        pending = []
        for part in parts:
            with pq.ParquetFile(part) as file:
                pending.append(file.read(schema.names))
            if sum(map(len, pending)) >= JETS_PER_BATCH or part == parts[-1]:
                writer.write_table(pa.concat_tables(pending), row_group_size=2 * JETS_PER_BATCH)
                pending = []
