"""A new format needs one module and one registration."""

from contextlib import contextmanager

import awkward as ak
import numpy as np

from toptag.extraction.samples import open_samples
from toptag.io import formats
from toptag.io.column_table import ColumnTable


class NpzTable(ColumnTable):
    def __init__(self, file_name, arrays):
        super().__init__(file_name, list(arrays), len(next(iter(arrays.values()))))
        self.arrays = arrays

    def read(self, names, entries):
        return {name: ak.Array(self.arrays[name][entries.start : entries.stop]) for name in names}


@contextmanager
def open_tables(file_name, key):
    with np.load(file_name) as arrays:
        yield [NpzTable(file_name, arrays)]


def test_registered_format_gives_jets_and_flat_tables(tmp_path, monkeypatch, extract):
    npz = formats.InputFormat("NPZ", b"PK\x03\x04", (".npz",), __name__)
    monkeypatch.setattr(formats, "FORMATS", [*formats.FORMATS, npz])
    np.savez(tmp_path / "jets", pt=[[3.0, 4.0]], eta=[[0.0, 0.0]], phi=[[0, np.pi / 2]], label=[1])
    assert extract(tmp_path)[["jet_pt", "label"]].to_numpy().tolist() == [[5, "1"]]
    np.savez(tmp_path / "flat", mass=[80.0, 173.0])
    assert open_samples(tmp_path / "flat.npz")[0].read().mass.tolist() == [80, 173]
