"""The calls that write reports, on the bundled jets."""

import html
import io
import json
import re
import shutil
from collections import Counter
from pathlib import Path

import matplotlib.image
import numpy as np
import pandas as pd
import pytest
from scipy.special import logit
from typer.testing import CliRunner

import toptag
from shapcore import InputError
from toptag import figures
from toptag.cli import app
from toptag.demo import DATA

TESTS = Path(__file__).parent
QUICK = TESTS.parents[1] / "configs/quick.yaml"
FEATURES = ["mass", "D3c", "D3", "tau32_b1", "U2_b2"]
SMALL_GRID = {"sets": "tau,M", "groomings": "unpruned", "matches": "1.0,none", "trials": 1}
SMALL_STUDY = {"grid": SMALL_GRID, "training.trials": 1, "training.retrainings": 2}


def read_text(report):
    return html.unescape(re.sub(r"<[^>]*>", "", report.read_text("utf-8")))


def read_findings(report):
    return read_text(report).partition("Performance")[0]


def list_figures(directory):
    return {path.stem for path in directory.glob("figures/*.pdf")}


@pytest.fixture(scope="module")
def features(tmp_path_factory):
    directory = tmp_path_factory.mktemp("features")
    names = {"features.names": FEATURES}
    return toptag.extract_features(DATA / "jets.parquet", directory, overrides=names, jobs=1).path


@pytest.fixture(scope="module")
def tagger(features, tmp_path_factory):
    config = {"features": FEATURES, "background": "gluon", "trials": 2}
    return toptag.train(features, tmp_path_factory.mktemp("run"), config=config, jobs=1)


@pytest.fixture(scope="module")
def analysis(tagger):
    return toptag.analyze_tagger(tagger, jobs=1)


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    directory = tmp_path_factory.mktemp("study")
    toptag.run_study(QUICK, directory, overrides=SMALL_STUDY, jobs=1)
    return directory


def test_explain_tagger_writes_every_figure_and_directions_in_symbols(tagger, analysis):
    report = toptag.explain_tagger(tagger.directory, jobs=1)
    assert list_figures(tagger.directory) == {
        *("roc", "scores", "efficiency", "importance", "beeswarm", "dependence", "interactions"),
        *("decisions", "single_decisions", "kinds"),
    }
    findings = read_findings(report)
    assert str(tagger.performance.auc) in findings
    assert "low D3c is top-like" in findings
    assert "tau32_b1" not in findings
    assert str(tagger.performance.working_points[0].rejection) not in findings
    assert "Their pT is between 500 and 600 GeV" in read_text(report)
    table = pd.read_csv(tagger.directory / "tables/importance.csv", index_col="feature")
    np.testing.assert_allclose(table["mean |SHAP| error"], analysis.shap["top"].table["error"])
    assert (table["mean |SHAP| error"] > table["retraining error"]).all()


def test_explain_tagger_with_classes_reports_pairs_and_all_outputs(features, tmp_path):
    labels = {"top": "<i>$t$", "gluon": "g", "quark": "q"}
    table = toptag.read_features(features)[["label", *FEATURES[:2]]][::4].replace({"label": labels})
    config = {"features": FEATURES[:2], "classes": list(labels.values()), "trials": 1}
    tagger = toptag.train(table, tmp_path, config=config | {"cross_validation": 2}, jobs=1)
    report = toptag.explain_tagger(tmp_path, jobs=1)
    assert {"confusion", "roc", "beeswarm_1", "beeswarm_3"} <= list_figures(tmp_path)
    pairs = pd.read_csv(tmp_path / "tables/pairs.csv", index_col=["signal", "background"])
    assert len(pairs) == 6
    assert pairs["AUC"]["g", "q"] == pytest.approx(tagger.performance.pairs["g"]["q"].auc.value)
    assert "for <i>$t$ are" in read_text(report)
    assert "2 folds" in read_text(report)


def test_explain_tagger_with_degenerate_columns_and_negative_weights_finds_directions(tmp_path):
    rng, size = np.random.default_rng(0), 1500
    label = rng.integers(2, size=size)
    columns = {
        "FatJet_particleNetMD_Xbb_vs_QCD_score_raw": np.exp(3 * rng.normal(label, 1)),
        "flag $": 1.0 * (rng.random(size) < 0.7 - 0.5 * label),
        "partly_missing": np.where(rng.random(size) < 0.3, np.nan, rng.normal(label, 1)),
        "constant": 1.0,
        "missing": np.nan,
    }
    table = pd.DataFrame(columns | {"label": label, "weight": rng.choice([1, 1, 1, -0.5], size)})
    config = {"features": list(columns), "signal": 1, "trials": 1, "negative_weights": "drop"}
    toptag.train(table, tmp_path, config=config, jobs=1)
    findings = read_findings(toptag.explain_tagger(tmp_path, jobs=1))
    assert "low flag $ is class 1-like (up to 0)" in findings
    assert "high FatJet_particleNetMD_Xbb_vs_QCD_score_raw is class 1-like" in findings


def test_explain_tagger_of_format_1_keeps_its_auc_and_states_the_missing_spread(tmp_path):
    run = shutil.copytree(TESTS / "format1/run", tmp_path / "run")
    text = read_text(toptag.explain_tagger(run, jobs=1))
    assert str(toptag.Tagger.load(run).performance.auc) in text
    assert "No retrained models are available" in text


def test_explain_command_with_model_and_table_writes_the_report(tagger, tmp_path):
    test, model = tagger.directory / "test.parquet", tagger.directory / "model.json"
    pd.read_parquet(test)[["label", *FEATURES]].to_csv(tmp_path / "jets.csv", index=False)
    arguments = ["explain", str(model), str(tmp_path / "jets.csv"), "--out", str(tmp_path / "out")]
    assert CliRunner().invoke(app, arguments, catch_exceptions=False).exit_code == 0
    assert f"AUC of {tagger.performance.auc}" in read_findings(tmp_path / "out/report.html")
    assert {"roc", "beeswarm", "interactions"} <= list_figures(tmp_path / "out")
    assert "--out" in CliRunner().invoke(app, arguments[:3]).stderr


def test_explain_transfer_after_an_energy_shift_names_the_mass(tagger, features, tmp_path):
    changes = {"jets.energy_scale": 1.08, "features.names": FEATURES}
    toptag.extract_features(DATA / "jets.parquet", tmp_path / "up", overrides=changes, jobs=1)
    result = toptag.explain_transfer(tagger.directory, features, tmp_path / "up", tmp_path / "out")
    shift = result.shifts["gluon"]
    before = pd.read_parquet(tagger.directory / "test.parquet").query("label == 'gluon'")
    after = toptag.predict(tagger.directory, tmp_path / "up", tmp_path / "scores.parquet")
    pairs = before.merge(after, on="event")
    assert shift.jets == (len(pairs), len(pairs))
    change = logit(pairs["score_y"]) - logit(pairs["score_x"])
    assert shift.total.value == pytest.approx(change.mean(), rel=1e-3)
    assert shift.total.error == pytest.approx(change.sem(), rel=0.01)
    assert re.search(r"gluon: the mean log-odds changes by [^:]*through mass", str(result))


def test_figures_state_the_phase_space_and_render_outside_the_style(analysis):
    performance, summary = analysis.performance["top"], analysis.shap["top"]
    roc, dependence = (
        figures.plot_roc(performance),
        figures.plot_dependence(summary, ["U2_b2", "mass"]),
    )
    for figure in (roc, dependence):
        assert re.search(r"jets, 500 ≤ \S+ ≤ 600 GeV", figure.get_suptitle())
        assert matplotlib.image.imread(io.BytesIO(figure._repr_png_())).std() > 0
    assert len(roc.axes[0].get_legend().get_texts()) == 2
    wide, narrow = dependence.axes[:2]
    assert (wide.get_xscale(), narrow.get_xscale()) == ("log", "linear")
    assert wide.get_ylim() == narrow.get_ylim()
    with pytest.raises(InputError, match="did you mean 'D3c'"):
        figures.plot_dependence(summary, ["d3c"])


def test_figures_take_an_analysis_and_refuse_other_arguments(tagger, analysis):
    assert len(figures.plot_importance(analysis).axes[0].patches) == len(FEATURES)
    with pytest.raises(InputError, match=r"analyze_tagger\(run\), got Tagger"):
        figures.plot_roc(tagger)
    with pytest.raises(InputError, match="no such figure"):
        figures.plot_confusion_matrix(analysis)


def test_single_decision_ends_at_the_score_and_shows_feature_values(tagger, analysis):
    jet = pd.read_parquet(tagger.directory / "test.parquet").iloc[7]
    (axes,) = figures.plot_single_decisions(analysis.shap["top"], [7]).axes
    assert axes.lines[0].get_xdata()[-1] == pytest.approx(jet["score"], abs=1e-5)
    assert f"$m$ = {jet['mass']:.3g} GeV" in [label.get_text() for label in axes.get_yticklabels()]


def test_run_study_writes_the_figures_of_the_paper(study):
    expected = {"dropped_correlations", "importance_by_matching", "dependence_unmatched", "ellipse"}
    assert expected | {"interactions", "single_decisions", "truth", "grid_2"} <= list_figures(study)
    by_matching = pd.read_csv(study / "tables/grid.csv").groupby("matching")["AUC"].mean()
    assert by_matching["ΔRm = 1.0"] > by_matching["unmatched"] > 0.85
    shifts = pd.read_csv(study / "tables/systematics.csv")
    assert shifts["Δ top efficiency"].abs().between(1e-9, 0.15).any()
    assert (shifts["Δ top efficiency error"] < 0.015).all()


def test_run_study_counts_every_verdict_and_keeps_rankings_in_order(study):
    claims = pd.read_csv(study / "tables/claims.csv", index_col="claim")
    counts = re.search(r"(\d+) hold, (\d+) do not, and (\d+) are", read_text(study / "report.html"))
    expected = dict(
        zip(("holds", "does not hold", "undecided"), map(int, counts.groups()), strict=True)
    )
    assert Counter(claims["verdict"]) == Counter(expected)
    assert not claims.index.str.contains("quark").any()
    assert claims.index.is_unique
    leaders = pd.read_csv(study / "tables/importance.csv")["feature"][:3]
    assert claims["here"]["The three leading features, ΔRm = 1.0"] == ", ".join(leaders)


def test_run_study_after_losing_taggers_resumes_and_adds_studies(study, tmp_path):
    def run(studies):
        overrides = SMALL_STUDY | {"studies": studies}
        return toptag.run_study(QUICK, tmp_path, overrides=overrides, jobs=1)

    run("grid")
    first, *others = sorted(tmp_path.glob("taggers/*"))
    first.write_bytes(first.read_bytes()[:100])
    with pytest.raises(InputError, match=f"{first.name}: damaged"):
        run("grid")
    for lost in (first, *others[::3]):
        lost.unlink()
    assert "tables/grid.csv" in run("truth").read_text("utf-8")
    assert (tmp_path / "tables/matched.csv").is_file()
    assert (tmp_path / "tables/grid.csv").read_text() == (study / "tables/grid.csv").read_text()


def test_compute_studies_returns_the_reported_numbers_and_keeps_the_report(study):
    report = (study / "report.html").read_bytes()
    overrides = SMALL_STUDY | {"studies": "ellipse"}
    results = toptag.compute_studies(QUICK, study, overrides=overrides, jobs=1)
    rejections = [cut.rejection.value for cut in results.ellipse.cuts.values()]
    np.testing.assert_allclose(rejections, pd.read_csv(study / "tables/ellipse.csv")["rejection"])
    assert (study / "report.html").read_bytes() == report


def test_run_study_on_other_jets_is_not_compared_with_the_numbers_of_the_paper(tmp_path):
    overrides = {"studies": "truth", "extraction.jets.energy_scale": 2}
    assert not toptag.compute_studies(QUICK, tmp_path, overrides=overrides, jobs=1).has_paper_setup


def test_run_study_of_version_0_2_keeps_its_stored_report(tmp_path):
    directory = shutil.copytree(TESTS / "studies/version_0_2", tmp_path / "study")
    manifest = json.loads((directory / "_run.json").read_text())
    manifest["settings"]["samples"][0]["files"] = [str((DATA / "jets.parquet").resolve())]
    (directory / "_run.json").write_text(json.dumps(manifest))
    stored = {path: path.read_bytes() for path in directory.rglob("*.*")}
    config = {"samples": [{"files": DATA / "jets.parquet"}], "studies": "systematics"}
    config["training"] = {"features": "mass", "trials": 1}
    assert toptag.run_study(config, directory) == directory / "report.html"
    with pytest.raises(InputError, match=r"created with hepshap 0\.2\.0"):
        toptag.run_study(config, directory, overrides={"studies": "grid"})
    assert {path: path.read_bytes() for path in directory.rglob("*.*")} == stored
