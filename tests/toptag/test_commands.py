"""The commands and scripts, from the bundled files to the reports."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import awkward as ak
import numpy as np
import onnxruntime
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score
from typer.testing import CliRunner

import toptag
from shapcore import InputError
from toptag.cli import app
from toptag.demo import DATA

ROOT = Path(__file__).parents[2]


def run_command(*arguments, status=0):
    result = CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result


def run_script(name, *arguments):
    line = [sys.executable, ROOT / "scripts" / name, *arguments]
    return subprocess.run(line, capture_output=True, text=True, check=True).stdout


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    run = tmp_path_factory.mktemp("demo")
    assert str(run / "report.html") in run_command("demo", "--out", run).stdout
    return run


def test_demo_reports_tagger_with_high_auc(demo):
    test, auc = pd.read_parquet(demo / "test.parquet"), toptag.Tagger.load(demo).performance.auc
    assert auc.value == pytest.approx(roc_auc_score(test["label"] == "top", test["score"]))
    assert auc.value > 0.95
    assert str(auc) in (demo / "report.html").read_text(encoding="utf-8")
    figures = {"roc", "importance", "beeswarm", "dependence", "interactions", "decisions"}
    assert figures <= {path.stem for path in demo.glob("figures/*.pdf")}


def test_compare_finds_mass_only_tagger_worse(demo, tmp_path):
    settings = {"features": "mass", "background": "gluon", "trials": 2}
    mass_only = toptag.train(sorted(demo.glob("features/*")), tmp_path, config=settings)
    gain = toptag.Tagger.load(demo).performance.auc.value - mass_only.performance.auc.value
    comparison = toptag.compare(demo, tmp_path)
    assert comparison.auc.value == pytest.approx(gain)
    assert comparison.shared_events == len(pd.read_parquet(demo / "test.parquet"))
    assert comparison.p_value < 1e-6
    assert "differ" not in str(comparison)
    assert "(p = 1)" in run_command("compare", demo, demo).stdout
    assert toptag.explain_tagger(tmp_path).is_file()


def test_decorrelated_tagger_is_applied_reported_and_exported(demo, tmp_path):
    run, jets, config = tmp_path / "run", demo / "features/jets", ROOT / "configs/decorrelated.yaml"
    options = "--features", "D3c,U2_b2,pruned_mass,pruned_N3_b1", "--trials", 2
    run_command("train", jets, "--config", config, *options, "--out", run)
    scores = toptag.predict(run, jets, tmp_path / "scores.parquet")
    efficiency = scores.groupby("label")["passes_flat_cut"].mean()
    assert efficiency["gluon"] == pytest.approx(0.1, abs=0.025)
    assert efficiency["top"] > 0.25
    run_command("explain", run)
    flat, plain = pd.read_csv(run / "tables/sculpting.csv")["sculpting"]
    assert flat < 0.5 * plain

    run_command("export", run, "--out", tmp_path / "tagger.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "tagger.onnx")
    stored = {k: json.loads(v) for k, v in session.get_modelmeta().custom_metadata_map.items()}
    table = pd.read_parquet(jets)
    rows = table[stored["features"]].to_numpy(np.float32)
    assert np.isnan(rows).any()
    score, log_odds = session.run(None, {"features": rows})
    np.testing.assert_allclose(score[:, 0], scores["score"], atol=2e-6)
    cut = np.interp(table["mass"], stored["flat_cut"]["masses"], stored["flat_cut"]["log_odds"])
    assert ((log_odds[:, 0] >= cut) != scores["passes_flat_cut"]).mean() < 0.002
    assert [point["efficiency"] for point in stored["working_points"]] == [0.3, 0.5]


def test_train_counts_events_in_two_directories_once(demo, tmp_path):
    directories = sorted(demo.glob("features/*"))
    for label in ("top", "gluon"):
        toptag.extract_features(DATA / "top.root", tmp_path / label, label=label, jobs=1)
    options = "--features", "mass", "--trials", 1, "--background", "gluon", "--out"
    run_command("train", *directories, tmp_path / "top", *options, tmp_path / "run")
    events = (pd.read_parquet(run / "test.parquet")["event"] for run in (demo, tmp_path / "run"))
    np.testing.assert_array_equal(*events)
    result = run_command(
        "train", *directories, tmp_path / "gluon", *options, tmp_path / "new", status=1
    )
    assert "under another label" in result.stderr


def test_predict_gives_same_scores_for_events_features_and_arrays(demo, tmp_path):
    inputs = DATA / "top.root", demo / "features/gluon", demo / "features/top"
    run_command("predict", demo, *inputs, "--out", tmp_path / "scores.parquet")
    scores = pd.read_parquet(tmp_path / "scores.parquet")["score"]
    toptag.write_jets([DATA / "top.root", DATA / "gluon.root"], tmp_path / "jets.parquet", jobs=1)
    jets = ak.from_parquet(tmp_path / "jets.parquet")
    expected = toptag.Tagger.load(demo).predict(ak.zip({k: jets[k] for k in ("pt", "eta", "phi")}))
    top_count = len(scores) - len(expected)
    assert top_count > 10
    np.testing.assert_allclose(scores, np.append(expected, expected[:top_count]), atol=1e-6)


def test_predict_applies_or_rejects_explicit_cut(demo, tmp_path):
    toptag.write_jets(DATA / "top.root", path := tmp_path / "jets.parquet", jobs=1)
    pt, overrides = toptag.predict(demo, path, jobs=1)["jet_pt"], {"jets.pt_min": 550}
    scores = toptag.predict(demo, path, overrides=overrides, jobs=1)
    assert 0 < len(scores) < len(pt)
    np.testing.assert_array_equal(scores["jet_pt"], pt[pt >= 550])
    with pytest.raises(InputError, match=r"jets\.pt_min cannot be applied"):
        toptag.predict(demo, demo / "features/top", overrides=overrides)


def test_predict_on_unknown_branches_names_column_settings(demo, tmp_path):
    ak.to_parquet(ak.Array({"clus_pt": [[300.0, 250.0]]}), path := tmp_path / "jets.parquet")
    with pytest.raises(InputError, match=r"repeat the --set columns\.\*"):
        toptag.predict(demo, path)


def test_predict_uses_tagger_settings_and_rejects_others(demo, tmp_path):
    overrides = {"jets.radius": 1.2, "jets.pt_min": 450, "jets.pt_max": 700}
    directories = [tmp_path / "top", tmp_path / "gluon"]
    for directory in directories:
        file = DATA / f"{directory.name}.root"
        toptag.extract_features(file, directory, label=directory.name, overrides=overrides, jobs=1)
    run, out = tmp_path / "run", tmp_path / "scores.parquet"
    run_command("train", *directories, "--out", run, "--features", "mass,D3c", "--trials", 1)
    assert toptag.Tagger.load(run).training.match == 1.2
    scores = toptag.predict(run, DATA / "top.root", out)
    np.testing.assert_array_equal(scores["jet_pt"], pd.read_parquet(directories[0])["jet_pt"])

    errors = {
        "radius was 1.0, now 1.2": ("predict", demo, directories[0], "--out", tmp_path / "other"),
        "radius was 1.2, now 1.0": ("train", directories[0], demo / "features/gluon", "--out", run),
        "result of another run": ("predict", demo, DATA / "top.root", "--out", out),
        "other settings": ("train", *directories, "--out", run, "--features", "tau"),
    }
    for message, arguments in errors.items():
        assert message in run_command(*arguments, status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("train absent --out new", "absent: no such"),
        ("train {demo} --out new", "created by `toptag train`, not by `toptag features`"),
        ("train {jets} --out new --set trails=3", "did you mean 'trials'"),
        ("train {jets} --out new --features tua", "tua"),
        ("train {jets} --out new --features ,", "names no feature"),
        ("train {jets} --out new --features mass,max_quark_dr", "truth or bookkeeping"),
        ("train {jets} --out new --match loose", "match: "),
        ("train {jets} --out new --background photon", "no jets labeled photon"),
        ("predict {demo} absent.root --out new", "absent.root"),
        ("predict {demo} {demo}/model.json --out new", "model.json"),
        ("predict {jets} {jets} --out new", "not by `toptag train`"),
        ("predict {demo} {jets} --out {jets}/scores.parquet", "would join the features"),
        ("jets {demo}/test.parquet --out {jets}/jets.parquet", "would join the features"),
        ("predict {demo} {jets} --out new.csv", "written as Parquet"),
        ("train {jets} --out new --set decorrelate=0.001", "add jets"),
        ("study {quick} --out new --set mass_window=[205,145]", "lower mass first"),
        ("explain absent", "absent: no such directory"),
        ("study absent.yaml --out new", "absent.yaml: no such file"),
        ("study {quick} --out new --set grid.set=[C]", "did you mean 'sets'"),
        ("study {quick} --out new --set samples=[{{files:\xa0absent.root}}]", "absent.root"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(
    demo, tmp_path, monkeypatch, arguments, message
):
    monkeypatch.chdir(tmp_path)
    paths = {"demo": demo, "jets": demo / "features/jets", "quick": ROOT / "configs/quick.yaml"}
    words = [word.format(**paths).replace("\xa0", " ") for word in arguments.split(" ")]
    (line,) = run_command(*words, status=1).stderr.strip().splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.json", "tagger.json", "test.parquet"])
@pytest.mark.parametrize("size", [0, 100])
def test_explain_names_damaged_file(demo, tmp_path, name, size):
    run = shutil.copytree(demo, tmp_path / "run")
    (run / name).write_bytes((run / name).read_bytes()[:size])
    assert name in run_command("explain", run, status=1).stderr


def test_scripts_train_and_explain(tmp_path):
    inputs = "--top", DATA / "top.root", "--background", DATA / "gluon.root"
    assert "AUC" in run_script("train_tagger.py", *inputs, "--out", tmp_path, "--trials", "2")
    assert "most top-like background jet" in run_script("shap_report.py", tmp_path)
    assert (tmp_path / "report.html").is_file()


def test_train_and_predict_accept_flat_csv_with_numeric_labels(tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "table.csv"
    table = pd.DataFrame({"y": rng.integers(3, size=900), "w": rng.uniform(1, 2, 900)})
    table[["a", "b", "c"]] = rng.normal(size=(900, 3)) + 3 * np.eye(3)[table["y"]]
    table.to_csv(path, index=False)
    options = ["--features", "a,b,c", "--trials", 1]
    options += ["--set", "columns.label=y", "--set", "columns.weight=w"]
    binary = run_command(
        "train", path, *options, "--signal", 1, "--background", "0,2", "--out", tmp_path / "binary"
    )
    assert "background jets (0,2)" in binary.stdout
    multiclass = run_command(
        "train", path, *options, "--classes", "0,1,2", "--out", tmp_path / "run"
    )
    assert "by predicted class" in multiclass.stdout
    run_command("predict", tmp_path / "run", path, "--out", tmp_path / "scores.parquet")
    scores = pd.read_parquet(tmp_path / "scores.parquet")
    np.testing.assert_allclose(scores["weight"], table["w"])
    assert (scores.filter(like="score_").to_numpy().argmax(axis=1) == table["y"]).mean() > 0.9


@pytest.fixture(scope="module")
def doubled_jets(tmp_path_factory):
    """Ready-made jets of 1000 to 1200 GeV, in a file that records no jet definition."""
    path, jets = (
        tmp_path_factory.mktemp("doubled") / "jets.parquet",
        ak.from_parquet(DATA / "jets.parquet"),
    )
    jets = jets[["pt", "eta", "phi", "label", "max_quark_dr"]][::10]
    ak.to_parquet(ak.with_field(jets, 2 * jets.pt, "pt"), path, extensionarray=False)
    return path


def test_predict_rejects_other_pt_range_unless_extrapolating(demo, doubled_jets, tmp_path):
    out = tmp_path / "scores.parquet"
    assert (
        "trained on 500 to 600 GeV"
        in run_command("predict", demo, doubled_jets, "--out", out, status=1).stderr
    )
    assert not out.exists()
    run_command("predict", demo, doubled_jets, "--out", out, "--extrapolate")
    assert pd.read_parquet(out)["jet_pt"].min() >= 999


def test_tagger_predict_rejects_mev_and_degrees(demo):
    tagger, jets = toptag.Tagger.load(demo), ak.from_parquet(DATA / "jets.parquet")[:20]
    jets = ak.zip({name: jets[name] for name in ("pt", "eta", "phi")})
    with pytest.raises(InputError, match="MeV"):
        tagger.predict(ak.with_field(jets, 1000 * jets.pt, "pt"))
    with pytest.raises(InputError, match="degrees"):
        tagger.predict(ak.with_field(jets, np.degrees(jets.phi), "phi"))


def test_tagger_of_ready_made_jets_clusters_events_only_with_given_definition(
    doubled_jets, tmp_path
):
    toptag.extract_features(
        doubled_jets, tmp_path / "features", overrides={"features.names": "mass"}
    )
    run, config = tmp_path / "run", {"features": "mass", "trials": 1, "retrainings": 2}
    tagger = toptag.train(tmp_path / "features", run, config=config)
    assert tagger.extraction.jets.radius is None
    assert tagger.domain.pt_range == pytest.approx((1000, 1200), abs=10)
    with pytest.raises(InputError, match="ready-made jets of unknown definition"):
        toptag.predict(run, DATA / "top.root")
    jets = {"constituents": "towers", "algorithm": "cambridge", "radius": 1, "energy_scale": 2}
    scores = toptag.predict(
        run, DATA / "top.root", overrides={f"jets.{k}": v for k, v in jets.items()}
    )
    assert scores["jet_pt"].between(1000, 1200).all()


def test_predict_recognizes_training_jets_in_original_files(demo):
    scores = toptag.predict(demo, [DATA / "top.root", DATA / "gluon.root"])
    is_used = (scores["source"].str.endswith("gluon.root")) | (scores["max_quark_dr"] < 1)
    np.testing.assert_array_equal(scores["split"] != "new", is_used)
    is_test = scores["event"].isin(pd.read_parquet(demo / "test.parquet")["event"])
    np.testing.assert_array_equal(scores["split"] == "test", is_test)


@pytest.fixture(scope="module")
def reference_features(reference_data, tmp_path_factory):
    directory = tmp_path_factory.mktemp("reference") / "features"
    files = [reference_data / f"jets/jets_{name}500_600.parquet" for name in ("", "w_higgs_")]
    toptag.extract_features(files, directory, overrides={"features.names": "combined"})
    return directory


def test_train_on_reference_jets_reaches_expected_auc(reference_features, tmp_path):
    tagger = toptag.train(reference_features, tmp_path, config={"background": "gluon"})
    assert tagger.performance.auc.value == pytest.approx(0.967, abs=0.006)


def test_train_on_four_reference_classes_reaches_expected_aucs(reference_features, tmp_path):
    config = {"classes": "top,W,H,gluon", "trials": 3, "retrainings": 2}
    aucs = toptag.train(reference_features, tmp_path, config=config).performance.class_aucs
    assert all(0.91 < auc.value < 0.985 for auc in aucs.values())
