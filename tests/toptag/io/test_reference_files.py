"""Real files, with counts and values that were found independently."""

import awkward as ak
import numpy as np
import pytest
import uproot

import toptag
from shapcore.errors import InputError

ANY_JET = {"pt_min": 0, "pt_max": None, "muon_veto": False}


@pytest.fixture
def directory(reference_data):
    return reference_data / "jets"


@pytest.mark.parametrize(
    ("name", "count"),
    [("top_full", 10), ("gluon_full", 14), ("ttbar_full", 14), ("top_pileup50", 9)],
)
def test_full_files_give_known_jet_counts(directory, extract, name, count):
    table = extract(directory / f"{name}.root", muon_veto=False)
    assert len(table) == count
    assert table.max_quark_dr.count() == (0 if name == "gluon_full" else count)


@pytest.mark.parametrize(("name", "count"), [("top", 407), ("gluon", 412), ("quark", 206)])
def test_slim_files_give_the_reference_jets(directory, tmp_path, name, count):
    reference = np.load(directory / "reference_features.npz")
    rows, names = reference["source"] == f"{name}_slim.root", reference["columns"].tolist()
    run = toptag.extract_features(
        directory / f"{name}_slim.root", tmp_path, overrides={"jets.muon_veto": False}
    )
    assert run.cutflow.jets == count
    table = toptag.read_features(tmp_path)[:100]
    np.testing.assert_array_equal(table.entry, reference["entry"][rows])
    np.testing.assert_allclose(table.max_quark_dr, reference["dr_max"][rows], rtol=1e-9)
    for column in set(names) & set(table):
        expected, noise = reference["values"][rows, names.index(column)], "mass" in column
        np.testing.assert_allclose(table[column], expected, 1e-8, 1e-4 * noise, err_msg=column)


def test_muon_veto_removes_recoiling_muons(directory):
    passed = toptag.inspect_file(directory / "top_slim.root").cutflow.passed
    assert passed["pt"] - passed["muon"] == 56


@pytest.mark.parametrize(
    ("name", "constituents"),
    [
        ("ttbar_full.root", "particles"),
        ("public/delphes342_with_tops.root", "towers"),
        ("public/uproot-issue513.root", "eflow"),
    ],
)
def test_truth_equals_traversal_of_daughters(directory, extract, name, constituents):
    with uproot.open(directory / name) as file:
        leaves = {k: file["Delphes"][f"Particle.{k}"].array() for k in ("PID", "D1", "D2", "PT")}
    table = extract(directory / name, constituents=constituents, **ANY_JET)
    assert table.top_pt.notna().any()
    for jet in table.itertuples():
        pid, first, last, pt = (ak.to_numpy(leaf[jet.entry]) for leaf in leaves.values())

        def list_products(row, pid=pid, first=first, last=last):
            daughters = {first[row], last[row], *range(first[row], last[row])} - {-1}
            return [p for d in daughters for p in (list_products(d) if abs(pid[d]) == 24 else [d])]

        decays = {
            pt[top]: sorted(pt[quarks] / pt[top])
            for top in np.flatnonzero(abs(pid) == 6)
            if len(quarks := [row for row in list_products(top) if abs(pid[row]) < 6]) == 3
        }
        assert bool(decays) == (jet.top_pt > 0)
        if decays:
            actual = sorted([jet.b_pt_fraction, jet.q1_pt_fraction, jet.q2_pt_fraction])
            assert actual == pytest.approx(decays[jet.top_pt], rel=1e-6)


def test_delphes_3_4_weights_are_read(directory, extract):
    table = extract(directory / "public/delphes342_with_tops.root", **ANY_JET)
    assert len(table) == 10
    assert abs(table.weight).tolist() == pytest.approx([0.574] * 10, abs=1e-3)


@pytest.mark.parametrize(
    ("name", "jets", "message"),
    [
        ("crashed_writer.root", {}, "has no tree.*skip_damaged"),
        ("public/uproot-issue513.root", {}, "no Tower branch; this file has particle flow"),
        ("public/all_events_without_towers.root", {}, "took all 1,000 .*no towers"),
        ("public/delphes342_with_tops.root", {}, "500 <= pT < 600 GeV' took all 10"),
        ("top_slim.root", {"constituents": "particles"}, "the final-state hadrons; .*has towers"),
    ],
)
def test_unusable_files_are_rejected_with_cause(directory, extract, name, jets, message):
    with pytest.raises(InputError, match=f"{name}: .*{message}"):
        extract(directory / name, **jets)
    assert "not usable" in str(toptag.inspect_file(directory / name, config={"jets": jets}))


def test_ready_made_sample_keeps_all_rows(directory, extract):
    table = extract(directory / "jets_500_600.parquet")
    assert table.label.value_counts().to_dict() == {"top": 14192, "gluon": 7040, "quark": 6790}
    assert table.event.is_unique
    assert table.max_quark_dr.count() == 14192


def test_pfnano_jets_have_uncorrected_fat_jet_pt(directory, tmp_path):
    settings = {"features.names": "mass", "columns.extra": "FatJet_pt,FatJet_rawFactor"}
    toptag.extract_features(directory / "public/pfnano.root", tmp_path, overrides=settings)
    table = toptag.read_features(tmp_path)
    assert (len(table), table.event.nunique()) == (24, 10)
    np.testing.assert_allclose(table.jet_pt, table.FatJet_pt * (1 - table.FatJet_rawFactor), 0.005)


def test_jetclass2_jets_have_stored_pt_and_labels(directory, extract):
    path = directory / "public/JetClassII_example.parquet"
    table, stored = extract(path), ak.from_parquet(path)
    assert table.label.tolist() == [str(label) for label in stored.jet_label]
    assert table.n.tolist() == stored.jet_nparticles.tolist()
    momenta = (ak.sum(stored[name], axis=1) for name in ("part_px", "part_py"))
    np.testing.assert_allclose(table.jet_pt, np.hypot(*momenta), rtol=1e-5)
    assert table.input_jet_pt.tolist() == stored.jet_pt.tolist()


@pytest.mark.parametrize(("name", "label", "count"), [("w", "w", 156), ("higgs", "H", 112)])
def test_boson_labels_match_jets_to_decay_quarks(directory, tmp_path, name, label, count):
    settings = {"features.names": "mass", "jets.muon_veto": False}
    toptag.extract_features(
        directory / f"{name}_slim.root", tmp_path, label=label, overrides=settings
    )
    table = toptag.read_features(tmp_path)
    assert (len(table), table.max_quark_dr.count(), table.label[0]) == (count, count, label.upper())
    assert table.max_quark_dr.median() < 0.6
