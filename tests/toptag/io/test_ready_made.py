import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import uproot

import toptag
from shapcore.errors import InputError

PT, ETA, PHI = (
    ak.Array(values)
    for values in (
        [[300.0, 200.0], [90.0], [50.0, 25.0, 25.0]],
        [[0.0, 0.5], [3.0], [1.0, 1.0, 1.0]],
        [[1.0, 1.0], [0.0], [3.0, -3.0, -3.0]],
    )
)
MASSES = np.sqrt([2 * 300 * 200 * (np.cosh(0.5) - 1), 0, 2 * 50 * 50 * (1 - np.cos(6))])
LISTS = {"pt": PT.to_list(), "eta": ETA.to_list(), "phi": PHI.to_list()}
MOMENTA = {
    "E": PT * np.cosh(ETA),
    "PX": PT * np.cos(PHI),
    "PY": PT * np.sin(PHI),
    "PZ": PT * np.sinh(ETA),
}


def write_parquet(path, **columns):
    pq.write_table(pa.table(LISTS | columns), path)
    return path


@pytest.mark.parametrize("writer", ["pyarrow", "pandas", "awkward"])
def test_parquet_from_any_library_gives_expected_masses(tmp_path, extract, writer):
    path, columns = tmp_path / "jets.parquet", LISTS | {"label": ["top", "gluon", "top"]}
    if writer == "pyarrow":
        pq.write_table(pa.table(columns), path, row_group_size=2)
    elif writer == "pandas":
        pd.DataFrame(columns, index=[7, 3, 5]).astype({"label": "category"}).to_parquet(path)
    else:
        ak.to_parquet(ak.Array(columns), path)
    table = extract(path)
    np.testing.assert_allclose(table.mass, MASSES)
    assert table.label.tolist() == columns["label"]
    assert table.entry.tolist() == [0, 1, 2]
    np.testing.assert_allclose(extract(path, energy_scale=2).mass, 2 * MASSES)


def test_parquet_jet_columns_are_copied(tmp_path, extract):
    columns = {"weight": [1, 2, -1], "max_quark_dr": [0.5, None, 2.0], "event": [4, 4, 5]}
    table = extract(write_parquet(tmp_path / "a.parquet", **columns))
    np.testing.assert_array_equal(
        table[["weight", "max_quark_dr"]].T, [[1, 2, -1], [0.5, np.nan, 2]]
    )
    assert table.label.isna().all()
    assert table.event[0] == table.event[1] != table.event[2]
    assert table.event_number.tolist() == [4, 4, 5]


def test_parquet_empty_and_padded_jets_keep_rows(tmp_path, extract):
    lists = {"pt": [[], None, [5.0, 0.0]], "eta": [[], None, [0.0] * 2], "phi": [[], [], [1.0] * 2]}
    table = extract(write_parquet(tmp_path / "jets.parquet", **lists))
    np.testing.assert_array_equal(table[["n", "mass"]].T, [[0, 0, 1], [np.nan, np.nan, 0]])


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"pt": [1.0, 2.0, 3.0]}, "has no lists pt, eta and phi"),
        ({"eta": [1.0, 2.0, 3.0]}, "eta is not a list of numbers"),
        ({"eta": [[0.0], [0.0, 0.0], [0.0] * 3]}, "in entry 0, pt and eta differ in length"),
        ({"phi": [[0.0, 0.0], [None], [0.0] * 3]}, "entry 1 has a constituent with .*phi=nan"),
        ({"weight": ["1", "1", "1"]}, "weight cannot be of type .?string"),
        ({"weight": [1.0, 1.0, None]}, "entry 2: weight must be finite, got nan"),
        ({"Weight": [1, 2, 3], "weights": [1, 2, 3]}, "has both 'Weight' and 'weights'"),
        ({"event": [1, None, 3]}, "column event has missing values"),
        ({"pt": (PT * 1000).to_list()}, "the momenta are in MeV"),
        ({"phi": np.degrees(PHI).to_list()}, "it is in degrees"),
        (dict.fromkeys(LISTS, [[1.0] * 2001]), "entry 0 has 2001 constituents"),  # noqa: RUF024
    ],
)
def test_invalid_parquet_is_rejected(tmp_path, extract, columns, message):
    with pytest.raises(InputError, match=f"jets.parquet: .*{message}"):
        extract(write_parquet(tmp_path / "jets.parquet", **columns))
    assert [path.name for path in tmp_path.iterdir()] == ["jets.parquet"]


def test_jetclass_preset_reads_labels_muons_and_tracks(tmp_path, write_tree, extract):
    branches = {f"part_{k.lower()}": ak.values_astype(v, np.float32) for k, v in MOMENTA.items()}
    branches |= {
        "part_isMuon": ak.values_astype(PT == 200, np.int32),
        "label_QCD": np.array([1, 0, 0], np.float32),
        "label_Hbb": np.array([0, 1, 0], bool),
        "label_Tbqq": np.array([0, 0, 1], np.int32),
    }
    table = extract(write_tree(tmp_path / "jetclass.root", branches, "tree"))
    np.testing.assert_allclose(table.mass, MASSES, rtol=1e-5)
    assert table.label.tolist() == ["qcd", "Hbb", "top"]
    assert table.muon_fraction.tolist() == pytest.approx([0.4, 0, 0])
    with uproot.recreate(tmp_path / "ntuple.root") as file:
        file.mkrntuple("tree", branches)
    from_ntuple = extract(tmp_path / "ntuple.root")
    assert from_ntuple.drop(columns="source").equals(table.drop(columns="source"))

    ones = ak.ones_like(branches["part_px"])
    charged = {"part_charge": -ones * (PT == 200), "part_d0val": ones / 10, "part_d0err": ones / 50}
    path = write_tree(tmp_path / "tracks.root", branches | charged, "tree")
    table = toptag.read_features(toptag.extract_features(path, tmp_path / "tracks").path)
    assert table.track_n.tolist() == [1, 0, 0]
    np.testing.assert_allclose(table[["pf_mass", "displaced_sig1"]].T, [MASSES, [5] * 3], rtol=1e-5)


@pytest.fixture
def reference_frame():
    padded = {k: ak.to_numpy(ak.fill_none(ak.pad_none(v, 200), 0)) for k, v in MOMENTA.items()}
    columns = {f"{part}_{i}": padded[part][:, i] for i in range(200) for part in padded}
    columns |= {"truthE": 700, "truthPX": 300, "truthPY": 400, "truthPZ": 0}
    return pd.DataFrame(columns, dtype=np.float32).assign(ttv=0, is_signal_new=[1, 0, 1])


def check_reference_table(table):
    np.testing.assert_allclose(table.mass, MASSES, rtol=1e-5)
    assert table.label.tolist() == ["top", "qcd", "top"]
    assert table.n.tolist() == [2, 1, 3]
    np.testing.assert_array_equal(table.top_pt, [500, np.nan, 500])


@pytest.mark.filterwarnings("ignore:serializing objects with pickle")
@pytest.mark.parametrize("step", [1, -1])
def test_reference_preset_reads_pandas_table(tmp_path, reference_frame, extract, step):
    pytest.importorskip("tables")
    path, frame = tmp_path / "val.h5", reference_frame.iloc[:, ::step]
    frame.to_hdf(path, key="table", format="table", complib="blosc", complevel=9)
    check_reference_table(extract(path))
    frame.to_hdf(path, key="table", mode="w")
    with pytest.raises(InputError, match="format='table'"):
        extract(path)


def test_reference_preset_reads_table_without_attributes(tmp_path, reference_frame, extract):
    rows = np.zeros(
        3, [("index", "i8"), ("values_block_0", "f4", 804), ("values_block_1", "i8", 2)]
    )
    rows["values_block_0"], rows["values_block_1"] = np.hsplit(reference_frame.to_numpy(), [804])
    path = tmp_path / "val.h5"
    with h5py.File(path, "w") as file:
        file["table/table"] = rows
    check_reference_table(extract(path))
    assert "Top Quark Tagging Reference" in str(toptag.inspect_file(path))
    path.write_bytes(path.read_bytes()[:-4000])
    with pytest.raises(InputError, match=r"val\.h5: truncated"):
        extract(path)
