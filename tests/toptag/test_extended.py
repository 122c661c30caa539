"""The tracker's features, from Delphes files to the report."""

import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import onnxruntime
import pandas as pd
import pytest
import uproot
from scipy.special import logit

import toptag
from shapcore.errors import InputError
from toptag.features.sets import EXTENDED_SINCE_0_3, SETS

CONFIG = {"features": "extended", "match": None, "trials": 1, "retrainings": 2}


def write_events(path, *, displaced=0.0, error=0.02, flow=True, events=150, seed=0):
    """Write jets across φ = π that differ only in their tracks' d0, and a track far from each."""
    rng = np.random.default_rng(seed)

    def draw_particles(size):
        pt = rng.dirichlet(np.ones(size), events) * 550
        eta, phi = rng.normal(0, 0.2, (2, events, size))
        return [pt, eta, phi % (2 * np.pi) - np.pi]

    collections = {"Tower": draw_particles(12)}
    if flow:
        collections |= {name: draw_particles(4) for name in ("EFlowPhoton", "EFlowNeutralHadron")}
        d0 = rng.normal(0, error, (events, 9)) + rng.normal(0, displaced, (events, 9))
        collections["EFlowTrack"] = [*draw_particles(9), d0, np.full_like(d0, error)]
        collections["EFlowTrack"][2][:, 0] = 0
    branches = {}
    for name, columns in collections.items():
        leaves = ("PT" if name == "EFlowTrack" else "ET", "Eta", "Phi", "D0", "ErrorD0")
        for leaf, values in zip(leaves, columns, strict=False):
            branches[f"{name}.{leaf}"] = ak.from_regular(values.astype(np.float32))
    branches["Tower.Eem"] = branches["Tower.Ehad"] = branches["Tower.ET"] / 2
    with uproot.recreate(path) as file:
        file.mktree("Delphes", {k: v.type.content for k, v in branches.items()}).extend(branches)
    return path


def extract_events(directory, label, **options):
    events = write_events(directory.with_suffix(".root"), **options)
    return toptag.extract_features(events, directory, label=label, jobs=1).path


@pytest.fixture(scope="module")
def tops(tmp_path_factory):
    return extract_events(tmp_path_factory.mktemp("tracks") / "top", "top", displaced=0.5, seed=1)


@pytest.fixture(scope="module")
def run(tops):
    directories = tops, extract_events(tops.with_name("gluon"), "gluon")
    toptag.train(directories, tops.with_name("run"), config=CONFIG)
    return tops.with_name("run")


def test_tracker_features_match_selection_with_awkward(tops):
    table = toptag.read_features(tops)
    with uproot.open({tops.with_suffix(".root"): "Delphes"}) as tree:
        leaves = {"pt": "PT", "eta": "Eta", "phi": "Phi", "d0": "D0", "error": "ErrorD0"}
        tracks = ak.zip({k: tree[f"EFlowTrack.{v}"].array() for k, v in leaves.items()})
    tracks = tracks[table.entry.to_numpy()][:, 1:]
    significance = abs(tracks.d0) / tracks.error
    is_displaced = (significance > 3) & (abs(tracks.d0) < 1) & (tracks.pt > 1)
    assert len(table) > 100
    assert (table.track_n == 8).all()
    assert (table.pf_n == 16).all()
    for prefix, particles in (("track_", tracks), ("displaced_", tracks[is_displaced])):
        expected = toptag.compute_features(particles, "n,mass,U1_b0.5").add_prefix(prefix)
        np.testing.assert_allclose(table[expected.columns], expected, rtol=1e-9)
    ranked = ak.pad_none(ak.sort(significance[is_displaced], ascending=False), 4)
    np.testing.assert_allclose(table.displaced_sig4, ak.fill_none(ranked[:, 3], np.nan), rtol=1e-6)


def test_extended_tagger_uses_displacement_in_predict_explain_and_export(run, tops, tmp_path):
    tagger, test = toptag.Tagger.load(run), pd.read_parquet(run / "test.parquet")
    assert tagger.features == list(SETS["extended"])
    assert tagger.performance.auc.value > 0.99
    scores = toptag.predict(run, tops.with_suffix(".root"), tmp_path / "scores.parquet")
    np.testing.assert_array_equal(scores.score, tagger.score(toptag.read_features(tops)))

    toptag.explain_tagger(run)
    kinds = pd.read_csv(run / "tables/kinds.csv", index_col="kind")["separation"]
    means = logit(test.score).groupby(test.label).mean()
    assert kinds.sum() == pytest.approx(means["top"] - means["gluon"], rel=1e-3)
    assert kinds["displaced tracks"] > 0.9 * kinds.sum()

    toptag.export_onnx(run, tmp_path / "tagger.onnx")
    rows = {"features": test[tagger.features].to_numpy(np.float32)}
    (exported,) = onnxruntime.InferenceSession(tmp_path / "tagger.onnx").run(["score"], rows)
    np.testing.assert_allclose(exported[:, 0], test.score, atol=2e-6)


@pytest.mark.parametrize(
    ("options", "prefixes", "cause"),
    [({"error": 0}, {"pf", "track"}, "unsmeared"), ({"flow": False}, set(), "particle-flow")],
)
def test_tracker_features_are_limited_to_those_of_all_inputs(
    run, tops, tmp_path, options, prefixes, cause
):
    def list_prefixes(names):
        return {name.partition("_")[0] for name in names} & {"pf", "track", "displaced"}

    gluons = extract_events(tmp_path / "gluon", "gluon", **options)
    files = [tops.with_suffix(".root"), gluons.with_suffix(".root")]
    assert (
        list_prefixes(pd.read_parquet(toptag.extract_features(files, tmp_path / "a").path))
        == prefixes
    )
    assert (
        list_prefixes(toptag.train([tops, gluons], tmp_path / "b", config=CONFIG).features)
        == prefixes
    )
    assert list_prefixes(toptag.read_features([tops, gluons])) == prefixes
    out = tmp_path / "refused"
    for call in (
        lambda: toptag.extract_features(files, out, overrides={"features.names": "displaced_n"}),
        lambda: toptag.train([tops, gluons], out, config=CONFIG | {"tracker": "displacement"}),
        lambda: toptag.predict(run, files[1], out),
        lambda: toptag.predict(run, gluons, out),
    ):
        with pytest.raises(InputError, match=f"gluon.*needs .*{cause}"):
            call()
    assert not out.exists()


def test_train_extended_omits_members_that_older_features_lack(tops, tmp_path):
    names = [name for name in SETS["extended"] if name not in EXTENDED_SINCE_0_3]
    events, gluons = write_events(tmp_path / "gluon.root"), tmp_path / "gluon"
    toptag.extract_features(events, gluons, label="gluon", overrides={"features.names": names})
    assert toptag.train([tops, gluons], tmp_path / "run", config=CONFIG).features == names


def test_tagger_predict_without_tracks_is_rejected(run):
    with pytest.raises(InputError, match="needs particle-flow"):
        toptag.Tagger.load(run).predict([[{"pt": 500, "eta": 0, "phi": 0}]])


@pytest.mark.parametrize(
    ("name", "smeared"), [("top_full.root", False), ("public/uproot-issue513.root", True)]
)
def test_smearing_is_recognized_in_real_files(reference_data, name, smeared):
    inspection = toptag.inspect_file(
        reference_data / "jets" / name, overrides={"jets.constituents": "eflow"}
    )
    assert ("with smeared" in inspection.details["tracker"]) == smeared


def test_comparison_script_reports_stored_auc(tops, tmp_path):
    script = Path(__file__).parents[2] / "scripts/compare_extended.py"
    directories = [extract_events(tmp_path / "gluon", "gluon"), tops]
    options = ["--seeds", "1", "--trials", "1", "--match", "none", "--out", tmp_path]
    output = subprocess.check_output([sys.executable, script, *directories, *options], text=True)
    auc_deficit = 1 - toptag.Tagger.load(tmp_path / "combined-0").performance.auc.value
    assert output.startswith(f"combined\n  1 − AUC: {auc_deficit:.5f} ± ")


def test_study_grid_accepts_extended_and_reduced_sets(run, tops, tmp_path):
    samples = [{"files": tops.with_name(f"{n}.root"), "label": n} for n in ("top", "gluon")]
    grid = {"sets": "reduced,extended", "groomings": "unpruned", "matches": "none", "trials": 1}
    config = {"samples": samples, "studies": "grid", "grid": grid | {"backgrounds": "gluon"}}
    toptag.run_study(config, tmp_path, overrides={"training.tracker": "displacement"})
    auc = pd.read_csv(tmp_path / "tables/grid.csv", index_col="set")["AUC"]
    assert auc["extended"] > 0.99 > auc["reduced"]


def test_attribute_with_tracker_features_reproduces_scores(run, tops, tmp_path):
    events = tops.with_suffix(".root")
    config = {"subjets": 3, "max_entries": 20, "constituent_budget": 5}
    table = pd.read_parquet(toptag.attribute_sample(run, events, tmp_path, config=config).path)
    expected = toptag.predict(run, events)["score"][: len(table)]
    np.testing.assert_allclose(np.stack(table["values"]).sum(axis=1), expected, atol=1e-6)
    assert np.ptp(np.stack(table["values"]), axis=1).max() > 0.01
