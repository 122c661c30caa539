"""The HDF5 format: datasets with one row per entry, or a table written by pandas.

A dataset is the column `group/name`, and a field of a compound dataset is `group/name.field`.
The tables of pandas are also read with h5py, because pandas would unpickle their attributes.
"""

import pickletools
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import contextmanager

import awkward as ak
import h5py
import hdf5plugin  # noqa: F401  (registers the Blosc filter)
import numpy as np

from toptag.io.column_table import ColumnTable, TableIterator
from toptag.io.errors import UnusableFileError, make_read_error

# The column names of the Top Quark Tagging Reference, for copies that have lost their attributes.
_REFERENCE_COLUMNS = {
    "values_block_0": [f"{part}_{i}" for i in range(200) for part in ("E", "PX", "PY", "PZ")]
    + ["truthE", "truthPX", "truthPY", "truthPZ"],
    "values_block_1": ["ttv", "is_signal_new"],
}


def _convert_values(values: np.ndarray) -> ak.Array:
    if h5py.check_string_dtype(values.dtype):
        texts = [text.decode(errors="backslashreplace") for text in values.ravel()]
        return ak.from_numpy(np.array(texts, str).reshape(values.shape))
    if item_type := h5py.check_vlen_dtype(values.dtype):
        counts = np.fromiter(map(len, values), np.int64, len(values))
        return ak.unflatten(np.concatenate([np.empty(0, item_type), *values]), counts)
    return ak.from_numpy(np.ascontiguousarray(values, values.dtype.newbyteorder("=")))


class DatasetTable(ColumnTable):
    """The datasets that have the most common number of rows."""

    def __init__(self, file_name: str, datasets: dict[str, h5py.Dataset]) -> None:
        self._fields: dict[str, tuple[h5py.Dataset, str | None]] = {}
        for name, dataset in datasets.items():
            fields = {f"{name}.{field}": (dataset, field) for field in dataset.dtype.names or ()}
            self._fields |= fields or {name: (dataset, None)}
        lengths = {name: len(dataset) for name, (dataset, _) in self._fields.items()}
        entry_count = max(Counter(lengths.values()).most_common(1), default=(0, 0))[0]
        names = [name for name, length in lengths.items() if length == entry_count]
        super().__init__(file_name, names, entry_count)

    def read(self, names: Sequence[str], entries: range) -> dict[str, ak.Array]:
        arrays = {}
        for name in names:
            dataset, field = self._fields[name]
            view = dataset.fields(field) if field else dataset
            arrays[name] = _convert_values(view[entries.start : entries.stop])
        return arrays


def _read_block_names(dataset: h5py.Dataset, block: str) -> list[str]:
    pickled = dataset.attrs.get(f"{block}_kind")
    if not block.startswith("values_block"):
        return [] if block == "index" else [block]
    if not pickled:
        return _REFERENCE_COLUMNS.get(block, [])
    # genops lists the opcodes of a pickle without executing it. The names are its strings.
    return [text for _, text, _ in pickletools.genops(bytes(pickled)) if isinstance(text, str)]


class PandasTable(ColumnTable):
    """A table of `to_hdf(format="table")`. Columns PX_0, PX_1, ... also form the list column PX."""

    def __init__(self, file_name: str, dataset: h5py.Dataset) -> None:
        self._dataset = dataset
        self._scalars: dict[str, tuple[str, int]] = {}  # the block, and the index within it
        for block in dataset.dtype.names:
            names = _read_block_names(dataset, block)
            if len(names) == np.prod(dataset.dtype[block].shape):
                self._scalars |= {name: (block, index) for index, name in enumerate(names)}
        stems = Counter(m[1] for name in self._scalars if (m := re.fullmatch(r"(.+)_\d+", name)))
        numbered = {stem: [f"{stem}_{i}" for i in range(count)] for stem, count in stems.items()}
        self._lists = {
            stem: names
            for stem, names in numbered.items()
            if stem not in self._scalars and self._scalars.keys() >= set(names)
        }
        super().__init__(file_name, [*self._lists, *self._scalars], len(dataset))

    def read(self, names: Sequence[str], entries: range) -> dict[str, ak.Array]:
        rows = self._dataset[entries.start : entries.stop]

        def get_scalars(name: str) -> np.ndarray:
            block, index = self._scalars[name]
            return rows[block][:, index] if rows[block].ndim > 1 else rows[block]

        return {
            name: _convert_values(
                np.stack([get_scalars(item) for item in self._lists[name]], axis=1)
                if name in self._lists
                else get_scalars(name)
            )
            for name in names
        }


def _make_table(name: str, file: h5py.File) -> ColumnTable:
    paths: list[str] = []
    file.visit(paths.append)
    datasets = {p: file[p] for p in paths if isinstance(file[p], h5py.Dataset) and file[p].shape}
    if any(path.endswith("/block0_items") for path in datasets):
        raise UnusableFileError(
            f"{name}: written by pandas with format='fixed'; save it with "
            "to_hdf(format='table') or to_parquet()"
        )
    frames = [
        dataset
        for path, dataset in datasets.items()
        if path == "table/table"
        or (path.endswith("/table") and "pandas_type" in dataset.parent.attrs)
    ]
    if len(frames) > 1:  # pandas stores the categories of a column as a further table
        raise UnusableFileError(
            f"{name}: has several DataFrames or a categorical column; save each with to_parquet()"
        )
    return PandasTable(name, frames[0]) if frames else DatasetTable(name, datasets)


@contextmanager
def open_tables(name: str, key: str | None) -> TableIterator:
    """Yield the one table of a file. A failure to read it, then or later, names the file."""
    try:
        with h5py.File(name, "r", locking=False) as file:
            yield [_make_table(name, file)]
    except (OSError, KeyError, RuntimeError) as error:
        raise make_read_error(name, error) from error
