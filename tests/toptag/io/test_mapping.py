"""The same jets under any column names, units, nesting and format."""

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot
import vector

import toptag
from shapcore.errors import InputError

# Two events with three jets, each of two constituents at η = 0.
PT = ak.Array([[[300.0, 200.0], [90.0, 10.0]], [[50.0, 25.0]]])
PHI = ak.Array([[[1.0, 1.5], [-2.0, -2.25]], [[3.0, -3.0]]])
MASSES = np.sqrt(2 * np.array([60_000, 900, 1250]) * (1 - np.cos([0.5, 0.25, 6])))
JETS = {"pt": ak.flatten(PT), "eta": ak.flatten(PT) * 0, "phi": ak.flatten(PHI)}
RENAMED = {"pt": "c_pt", "eta": "c_eta", "phi": "c_phi"}


def write_file(path, columns):
    if path.suffix == ".parquet":
        ak.to_parquet(ak.Array(columns), path)
    elif path.suffix == ".h5":
        with h5py.File(path, "w") as file:
            file.update({name: ak.to_numpy(values) for name, values in columns.items()})
    else:
        with uproot.recreate(path) as file:
            file.mkrntuple("jets", {name: ak.Array(values) for name, values in columns.items()})
    return path


@pytest.fixture
def extract_file(tmp_path):
    def extract(name, content, **config):
        path, out = write_file(tmp_path / name, content), tmp_path / f"_{name}"
        config.setdefault("features", {"names": "mass"})
        return toptag.read_features(toptag.extract_features(path, out, config=config).path)

    return extract


@pytest.mark.parametrize("suffix", ["parquet", "h5", "root"])
def test_mapping_renamed_columns_in_mev_give_expected_jets(extract_file, suffix):
    content = {RENAMED[name]: values for name, values in JETS.items()}
    content |= {"c_pt": JETS["pt"] * 1000, "y": [1.0, 0.0, 1.0], "w": [0.5, 2, 3], "id": [7, 7, 9]}
    content |= {"btag": [0.25, 0.5, 0.75], "mass": [1.0, 2.0, 3.0]}
    columns = RENAMED | {"label": "y", "weight": "w", "event": "id"}
    table = extract_file(f"jets.{suffix}", content, columns=columns | {"unit": "mev"})
    np.testing.assert_allclose(table.mass, MASSES)
    assert table.label.tolist() == ["1", "0", "1"]
    assert table[["weight", "event_number", "btag", "input_mass"]].to_numpy().tolist() == [
        [0.5, 7, 0.25, 1],
        [2, 7, 0.5, 2],
        [3, 9, 0.75, 3],
    ]
    assert extract_file(f"unit.{suffix}", content, columns=columns, unit="MeV").mass.equals(
        table.mass
    )


@pytest.mark.parametrize("suffix", ["parquet", "root"])
def test_mapping_lists_of_jets_give_one_row_per_jet(extract_file, suffix):
    content = {"pt": PT, "eta": PT * 0, "phi": PHI, "btag": [[0.25, 0.5], [0.75]], "mu": [30, 40]}
    table = extract_file(f"all.{suffix}", content)
    np.testing.assert_allclose(table.mass, MASSES)
    assert table[["entry", "jet_index", "btag", "mu"]].to_numpy().tolist() == [
        [0, 0, 0.25, 30],
        [0, 1, 0.5, 30],
        [1, 0, 0.75, 40],
    ]
    assert table.event[0] == table.event[1] != table.event[2]
    leading = extract_file(f"leading.{suffix}", content, jets={"select": "leading"})
    np.testing.assert_allclose(leading.mass, MASSES[[0, 2]])


def test_mapping_list_of_structs_is_read_by_field(extract_file):
    columns = {name: f"parts.{name}" for name in JETS}
    table = extract_file("jets.parquet", {"parts": ak.zip(JETS)}, columns=columns)
    np.testing.assert_allclose(table.mass, MASSES)


def test_pfnano_preset_follows_links_and_applies_puppi_weights(extract_file):
    content = {
        "PFCands_pt": [[10.0, 600.0, 77.0, 200.0, 90.0, 5.0], [], [25.0, 50.0]],
        "PFCands_phi": [[-2.25, 1.0, 0.0, 1.5, -2.0, 1.2], [], [-3.0, 3.0]],
        "PFCands_eta": [[0.0] * 6, [], [0.0] * 2],
        "PFCands_puppiWeight": [[1, 0.5, 1, 1, 1, 0], [], [1, 1]],
        "PFCands_pdgId": [[-13, 211, 22, 22, 130, 22], [], [22, 22]],
        "PFCands_charge": [[1, 1, 0, 0, 0, 0], [], [0, 0]],
        "PFCands_d0": [[0.001, 0.05, -1, -1, -1, -1], [], [-1, -1]],
        "PFCands_d0Err": [[0.001, 0.002, -1, -1, -1, -1], [], [-1, -1]],
        "FatJetPFCands_jetIdx": [[1, 0, 0, 1, 0], [], [0, 0]],
        "FatJetPFCands_pFCandsIdx": [[4, 1, 3, 0, 5], [], [0, 1]],
        "FatJet_pt": [[510.0, 105.0], [], [80.0]],
        "genWeight": [2.0, 5.0, 3.0],
        "event": [11, 12, 13],
    }
    features = {"names": ["mass", "displaced_sig1"]}
    table = extract_file("nano.root", content, features=features, cross_section=20)
    np.testing.assert_allclose(table.mass, MASSES)
    columns = ["entry", "event_number", "n", "FatJet_pt", "weight", "muon_fraction"]
    expected = [[0, 11, 2, 510, 4, 0], [0, 11, 2, 105, 4, 0.1], [2, 13, 2, 80, 6, 0]]
    np.testing.assert_allclose(table[columns], expected)
    assert table.displaced_sig1[0] == pytest.approx(25)
    content["FatJetPFCands_pFCandsIdx"][2] = [0, 2]
    with pytest.raises(InputError, match="links from jets to constituents do not match"):
        extract_file("cut.root", content)


@pytest.mark.parametrize("weight_column", ["weights", "training_weights"])
def test_atlas_preset_reads_padded_mev_constituents(extract_file, weight_column):
    content = {
        f"fjet_clus_{k}": np.pad(ak.to_numpy(v), [(0, 0), (0, 198)]) for k, v in JETS.items()
    }
    content["fjet_clus_pt"] *= 1000
    content |= {"labels": [1, 0, 1], weight_column: [1.0, 0.5, 1.0], "fjet_C2": [0.1, 0.2, 0.3]}
    table = extract_file("test.h5", content | {"EventInfo_mcEventWeights": np.ones((3, 27))})
    np.testing.assert_allclose(table.mass, MASSES)
    assert table.label.tolist() == ["top", "qcd", "top"]
    assert table[["n", "weight", "fjet_C2"]].to_numpy().tolist()[1] == [2, 0.5, 0.2]


@pytest.mark.parametrize("name", ["Weight", "weights", "event_weight", "genWeight"])
def test_roles_are_found_under_name_variants(extract_file, name):
    content = JETS | {name: [-2.5, 1, 1], "Label": [True, False, True], "eventNumber": [5, 6, 7]}
    table = extract_file("jets.parquet", content)
    assert table[["weight", "label", "event_number"]].iloc[0].tolist() == [-2.5, "1", 5]
    ignored = extract_file("ignored.parquet", content, columns={"weight": "none"})
    assert ignored.weight.tolist() == [1, 1, 1]


def test_label_partition_directories_give_labels(tmp_path, extract):
    frame = pd.DataFrame({name: values.to_list() for name, values in JETS.items()})
    frame.assign(label=["top", "a b", "top"]).to_parquet(tmp_path / "in", partition_cols=["label"])
    assert extract(tmp_path / "in").label.tolist() == ["a b", "top", "top"]


@pytest.mark.parametrize(
    ("columns", "message"),
    [
        ({"weight": "wieght"}, "has no column 'wieght'"),
        ({"pt": "p_t2"}, "has no column 'p_t2'; did you mean 'pt'"),
        ({"extra": "eta"}, "eta is not one number per jet"),
    ],
)
def test_mapping_invalid_column_is_rejected(extract_file, columns, message):
    with pytest.raises(InputError, match=message):
        extract_file("jets.parquet", JETS, columns=columns)


@pytest.mark.parametrize("coordinates", ["xyz", "xytheta", "xyeta", "rhophiz", "rhophitheta"])
def test_compute_features_accepts_vector_coordinates(coordinates):
    jets = vector.zip({"px": [[30, 40]], "py": [[40, 30]], "pz": [[0, 0]], "E": [[50, 50]]})
    for given in (jets, getattr(jets.boostZ(beta=0.5), f"to_{coordinates}")()):
        assert toptag.compute_features(given, "mass").mass[0] == pytest.approx(np.sqrt(200))


def test_compute_features_rejects_degrees():
    with pytest.raises(InputError, match="it is in degrees"):
        toptag.compute_features(ak.zip(JETS | {"phi": np.degrees(JETS["phi"])}), "mass")
