import shutil
from importlib.resources import files

import awkward as ak
import numpy as np
import pytest
import uproot

import toptag
from shapcore.errors import InputError


def test_extract_features_default_cuts_give_expected_cutflow(delphes, tmp_path):
    run = toptag.extract_features(delphes, tmp_path / "out", label="gluon")
    assert run.cutflow.passed == {"read": 6, "constituents": 5, "eta": 4, "pt": 3, "muon": 2}
    table = toptag.read_features(run.path)
    assert table[["entry", "weight", "n"]].to_numpy().tolist() == [[0, 0.5, 2], [5, -3, 2]]
    assert table.muon_fraction.tolist() == [0, 0.2]
    assert table.mass[0] == pytest.approx(np.sqrt(2 * 300 * 250 * (1 - np.cos(6))))
    assert set(table.label) == {"gluon"}
    assert table.max_quark_dr.isna().all()


def test_extract_features_changed_cuts_select_other_jets(delphes, extract):
    assert extract(delphes, muon_veto=False).entry.tolist() == [0, 4, 5]
    assert extract(delphes, eta_max=5, pt_max=None).jet_pt.tolist()[1:] == [550, 900]
    assert extract(delphes, radius=0.1, pt_min=0, pt_max=450).jet_pt.tolist() == [300, 400]


def test_energy_scale_changes_selection_and_keeps_keys(delphes, extract):
    plain, scaled = extract(delphes), extract(delphes, energy_scale=1.02)
    assert scaled.entry.tolist() == [0, 3, 5]
    assert scaled.event[[0, 2]].tolist() == plain.event.tolist()
    np.testing.assert_allclose(scaled.mass[[0, 2]], plain.mass * 1.02)


@pytest.mark.parametrize(
    ("jets", "message"),
    [
        ({"pt_min": 590}, r"'leading jet has 590 <= pT < 600 GeV' took all 4 .*jets\.pt_min"),
        ({"pt_min": 549, "pt_max": 551}, r"'muon veto' took all 1 .*muon_veto=false"),
        ({"constituents": "eflow"}, "no EFlowTrack branch; this file has towers"),
    ],
)
def test_extract_features_without_jets_names_cause_and_writes_nothing(
    delphes, tmp_path, jets, message
):
    with pytest.raises(InputError, match=f"events.root: .*{message}"):
        toptag.extract_features(delphes, tmp_path / "out", config={"jets": jets})
    assert not (tmp_path / "out").exists()
    assert not toptag.inspect_file(delphes, config={"jets": jets}).usable


def make_collection(name, **leaves):
    """Two events with the same collinear members."""
    count = len(next(iter(leaves.values())))
    leaves = {"Eta": [0.0] * count, "Phi": [1.0] * count} | leaves
    return {f"{name}.{leaf}": [values, values] for leaf, values in leaves.items()}


def test_constituents_eflow_and_particles_give_expected_jets(tmp_path, write_tree, extract):
    branches = (
        make_collection("EFlowTrack", PT=[100.0, 110.0], PID=[211, -13])
        | make_collection("EFlowPhoton", ET=[200.0])
        | make_collection("EFlowNeutralHadron", ET=[140.0])
        | make_collection(
            "Particle",
            PT=[400.0, 100.0, 70.0, 80.0, 1e-9],
            PID=[211, 13, -14, 111, 2212],
            Status=[1, 1, 1, 2, 1],
            Eta=[0.0, 0.0, 0.0, 0.0, 999.9],
        )
    )
    path = write_tree(tmp_path / "flow.root", branches)
    with pytest.raises(InputError, match=r"no Tower branch; .*set jets\.constituents=eflow"):
        extract(path)
    flow, particles = extract(path, constituents="eflow"), extract(path, constituents="particles")
    columns = ["jet_pt", "n", "muon_fraction", "weight"]
    assert flow[columns].to_numpy().tolist() == [[550, 4, 0.2, 1]] * 2
    assert particles[columns].to_numpy().tolist() == [[500, 2, 0.2, 1]] * 2
    assert flow.event.equals(particles.event)


def test_constituents_eflow_reads_merged_candidates(tmp_path, write_tree):
    branches = make_collection(
        "ParticleFlowCandidate",
        PT=[200.0, 100.0, 140.0, 110.0],
        PID=[22, 211, 0, -13],
        Charge=[0, 1, 0, 1],
        D0=[0, -0.5, 0, 0.01],
        ErrorD0=[0, 0.02, 0, 0.01],
    )
    path = write_tree(tmp_path / "flow.root", branches)
    assert "set jets.constituents=eflow" in toptag.inspect_file(path).problem
    names = ["track_jet_pt", "pf_n", "displaced_sig1"]
    config = {"jets": {"constituents": "eflow"}, "features": {"names": names}}
    table = toptag.read_features(
        toptag.extract_features(path, tmp_path / "out", config=config).path
    )
    assert (
        table[["jet_pt", "muon_fraction", *names]].values.tolist() == [[550, 0.2, 210, 4, 25]] * 2
    )


def test_constituents_particles_excludes_new_particles(tmp_path, write_tree, extract):
    deuteron, new = 1000010020, [18, 52, 1000022, 1000039, 5000521]
    pid = [-211, deuteron, 22, *new]
    branches = make_collection("Particle", PT=[180.0] * 8, PID=pid, Status=[1] * 8)
    table = extract(write_tree(tmp_path / "dark.root", branches), constituents="particles")
    assert table.jet_pt.tolist() == [540] * 2


def test_constituents_particles_rejects_filtered_record(tmp_path, write_tree, extract):
    """StatusPidFilter keeps photons and leptons, and of the hadrons only those from a tau."""
    pid = [22] * 8 + [-16, 211]
    branches = make_collection("Particle", PT=[60.0] * 10, PID=pid, Status=[1] * 10)
    with pytest.raises(InputError, match="lacks the final-state hadrons"):
        extract(write_tree(tmp_path / "filtered.root", branches), constituents="particles")


def test_tree_without_cycle_reads_latest(delphes, towers, extract):
    with uproot.update(delphes) as file:
        file.mktree("Delphes", {name: ak.Array(values)[5:] for name, values in towers.items()})
    assert extract(delphes).weight.tolist() == [-3]
    assert extract(f"{delphes}:Delphes;1").weight.tolist() == [0.5, -3]


@pytest.mark.parametrize("writer", ["mktree", "mkrntuple"])
def test_skim_in_root_directory_equals_original(tmp_path, delphes, towers, extract, writer):
    """uproot names the fields Tower_ET in a TTree, as RDataFrame does."""
    fields = {name[6:]: values for name, values in towers.items() if name.startswith("Tower.")}
    skim = {"Tower": ak.zip(fields), "Event": ak.zip({"Weight": towers["Event.Weight"]})}
    with uproot.recreate(tmp_path / "skim.root") as file:
        tree = getattr(file, writer)("cuts/events", {name: a[:4] for name, a in skim.items()})
        tree.extend({name: a[4:] for name, a in skim.items()})
    found, expected = (extract(p).drop(columns="source") for p in (tmp_path / "skim.root", delphes))
    assert found.equals(expected)


@pytest.mark.parametrize("batch_bytes", [1, 40, 60])
def test_batch_size_does_not_change_result(delphes, extract, monkeypatch, batch_bytes):
    expected = extract(delphes)
    monkeypatch.setattr("toptag.io.delphes._BATCH_BYTES", 3 * batch_bytes)
    assert extract(delphes).equals(expected)


def test_nan_tower_is_rejected(tmp_path, write_tree, towers, extract):
    towers["Tower.Eta"] = ak.where(towers["Tower.ET"] == 499, np.nan, towers["Tower.Eta"])
    with pytest.raises(InputError, match=r"entry 3 has a constituent with .*eta=nan"):
        extract(write_tree(tmp_path / "nan.root", towers))


@pytest.mark.parametrize("size", [0, 60, 400, -500])
def test_truncated_file_error_names_file(delphes, extract, size):
    delphes.write_bytes(delphes.read_bytes()[:size])
    with pytest.raises(InputError, match=r"events\.root: (is empty|truncated).*skip_damaged=true"):
        extract(delphes)


def test_skip_damaged_omits_whole_corrupted_file(tmp_path):
    intact, corrupted = (
        shutil.copy(files("toptag") / "data/top.root", tmp_path / name) for name in "ab"
    )
    with uproot.open(corrupted) as file:
        seeks = file["Delphes"]["Tower.Eta"].member("fBasketSeek")
    with corrupted.open("r+b") as stream:
        stream.seek(int(seeks.max()) + 200)
        stream.write(bytes(100))
    settings = {"shard_size": 50, "features.names": "mass"}
    with pytest.raises(InputError, match="b: truncated or corrupted"):
        toptag.extract_features([intact, corrupted], tmp_path / "out", overrides=settings)
    settings["skip_damaged"] = True
    run = toptag.extract_features([intact, corrupted], tmp_path / "out", overrides=settings)
    assert list(run.cutflow.skipped) == [str(corrupted)]
    assert set(toptag.read_features(run.path).source) == {str(intact)}


def test_truth_of_bundled_files_exists_for_tops_only(extract):
    tops, gluons = (extract(files("toptag") / f"data/{name}.root") for name in ("top", "gluon"))
    assert gluons.max_quark_dr.isna().all()
    assert tops.max_quark_dr.notna().all()
    assert tops[tops.max_quark_dr < 0.8].mass.median() == pytest.approx(190, abs=25)
    shares = tops.b_pt_fraction + tops.q1_pt_fraction + tops.q2_pt_fraction
    assert shares.median() == pytest.approx(1.03, abs=0.05)


def test_select_all_gives_all_jets_with_event_keys(delphes, extract):
    table = extract(delphes, select="all", pt_min=30, pt_max=None, muon_veto=False)
    assert table[["entry", "jet_index"]].to_numpy().tolist()[:3] == [[0, 0], [0, 1], [3, 0]]
    assert table.event[0] == table.event[1] != table.event[2]


def test_cross_section_divides_by_weight_sum_before_cuts(tmp_path, write_tree, towers):
    branches = towers | {"Event.Number": [[n] for n in range(10, 16)], "Rho.Rho": [[2.5, 9]] * 6}
    settings = {"features.names": "mass", "cross_section": 10, "columns.extra": "Rho.Rho"}
    path = write_tree(tmp_path / "events.root", branches)
    toptag.extract_features(path, tmp_path / "out", overrides=settings)
    table = toptag.read_features(tmp_path / "out", ["weight", "event_number", "Rho.Rho"])
    assert table.to_numpy().tolist() == [[0.5 * 10 / 2.5, 10, 2.5], [-3 * 10 / 2.5, 15, 2.5]]
