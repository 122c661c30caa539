import shutil
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import pdfshap
from pdfshap.cli import app
from pdfshap.starter import CONFIG, PDF_NAME

SMALL = {"x": [0.01, 0.3], "members": [0, 1, 2]}
SET_SMALL = [f"--set={key}={value}" for key, value in SMALL.items()]


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("run")
    result = run_command("run", CONFIG, "--out", out, *SET_SMALL, "--jobs", 2)
    assert result.exit_code == 0
    assert str(out / "report.html") in result.stdout
    return out


def test_run_writes_tables_of_python_result(finished):
    study = pdfshap.run(CONFIG, overrides=SMALL, jobs=1)
    assert list(study.table) == [
        "pdf",
        "member",
        "x",
        "data",
        "player",
        "value",
        "direct",
        "sum_rule",
    ]
    assert len(study.table) == 3 * 2 * (1 + 13) * 8
    tables = {name: getattr(study, name) for name in ("odd", "pairs", "single_flavor", "bands")}
    for file, table in (tables | {"shapley": study.table}).items():
        written = pd.read_parquet(finished / f"{file}.parquet")
        pd.testing.assert_frame_equal(written, table, check_exact=True)
        assert written.attrs["covariance"] == "experimental covariance"


def test_rerun_evaluates_only_missing_shards(finished):
    before = pd.read_parquet(finished / "shapley.parquet")
    kept, lost = sorted(finished.glob("_games/*"))
    written_at = kept.stat().st_mtime_ns
    lost.unlink()
    (finished / "shapley.parquet").unlink()
    assert run_command("run", CONFIG, "--out", finished, *SET_SMALL).exit_code == 0
    assert kept.stat().st_mtime_ns == written_at
    pd.testing.assert_frame_equal(pd.read_parquet(finished / "shapley.parquet"), before)


def test_killed_run_resumes(finished, tmp_path, launch):
    arguments = "run", CONFIG, "--out", tmp_path, *SET_SMALL
    process = launch(
        "pdfshap", *arguments, "--jobs=1", until=lambda: any(tmp_path.glob("_games/0-*")), at_most=1
    )
    process.kill()
    process.wait()
    assert not (tmp_path / "report.html").exists()
    assert run_command(*arguments).exit_code == 0
    assert not list(tmp_path.rglob(".partial-*"))
    pd.testing.assert_frame_equal(
        *(pd.read_parquet(run / "shapley.parquet") for run in (tmp_path, finished))
    )


def test_damaged_shard_is_named(finished, tmp_path):
    run = shutil.copytree(finished, tmp_path / "run")
    (game := min(run.glob("_games/*"))).write_bytes(game.read_bytes()[:100])
    assert f"{game}: damaged" in run_command("run", CONFIG, "--out", run, *SET_SMALL).stderr


def test_rerun_with_other_settings_fails(finished):
    result = run_command("run", CONFIG, "--out", finished, *SET_SMALL, "--set", "width=0.3")
    assert result.exit_code == 1
    assert "width was [0.25], now [0.3]" in result.stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["missing.yaml"], "no such file"),
        ([CONFIG, "--set", "basiss=flavor"], "did you mean 'basis'"),
        ([CONFIG, "--set", "x=[2]"], "outside the grid"),
        ([CONFIG, "--jobs", "0"], "jobs must be at least 1"),
    ],
)
def test_invalid_input_prints_one_line_and_writes_nothing(tmp_path, arguments, message):
    result = run_command("run", *arguments, "--out", tmp_path / "run")
    assert result.exit_code == 1
    (line,) = result.stderr.splitlines()
    assert message in line
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("name", "file", "options"),
    [
        ("folds", "kfold.yaml", []),
        ("impact", "impact.parquet", ["--set", "candidates=CHORUS*"]),
        ("regions", "shapley.parquet", ["--set", "budget=300"]),
    ],
)
def test_further_commands_write_report_and_resume(tmp_path, finished, name, file, options):
    arguments = name, CONFIG, "--set", "x=[0.01, 0.3]", *options, "--out"
    first = run_command(*arguments, tmp_path, "--jobs", 1)
    assert "not for publishing" in (tmp_path / "report.html").read_text("utf-8")
    written = (tmp_path / file).read_bytes()
    min(tmp_path.glob("_games/**/*.npz")).unlink()
    assert run_command(*arguments, tmp_path, "--jobs", 2).stdout == first.stdout
    assert (tmp_path / file).read_bytes() == written
    assert "created by `pdfshap run`" in run_command(*arguments, finished).stderr


def test_chi2_prints_datasets_and_total():
    header, *rows, total = map(str.split, run_command("chi2", CONFIG).stdout.splitlines())
    assert header[0] == PDF_NAME
    assert total[:2] == ["total", str(sum(int(row[1]) for row in rows))]
    assert 0.8 < float(total[3]) < 1.5


def test_fetch_without_server_prints_one_line():
    result = run_command("fetch", "SomeSet")
    assert result.exit_code == 1
    assert result.stderr.splitlines()[-1].startswith("error: ")
    assert "SomeSet" in result.stderr


def test_demo_reports_on_starter_set_with_notice(tmp_path):
    assert run_command("demo", "--out", tmp_path).exit_code == 0
    page = (tmp_path / "report.html").read_text("utf-8")
    for text in "not for publishing", "Mellin mode", "L2 beside φ", "Sources of the uncertainty":
        assert text in page
    assert pd.read_parquet(tmp_path / "bands.parquet").low.notna().all()


def test_example_script_ranks_data(tmp_path):
    script = Path(__file__).parents[2] / "scripts" / "pdf_attribution.py"
    result = subprocess.run([sys.executable, script, tmp_path], capture_output=True, check=True)
    assert b"HERA_NC_318GEV_EP-SIGMARED" in result.stdout
    assert (tmp_path / "report.html").is_file()


def test_public_names_are_listed():
    assert sorted(pdfshap.__all__) == [
        "Folds", "Impact", "LegacyRun", "Pdf", "Predictions", "Regions", "Result", "Sensitivity",
        "Study", "Uncertainty", "analyze_sensitivity", "attribute_uncertainty", "chi2",
        "compare_members", "compute_predictions", "compute_sensitivity", "demo", "folds", "impact",
        "regions", "run",
    ]  # fmt: skip


def test_chi2_accepts_config_of_any_command():
    keys = {"folds.count": 3, "candidates": "CHORUS*", "projected": True, "budget": 500}
    pd.testing.assert_frame_equal(pdfshap.chi2(CONFIG, overrides=keys), pdfshap.chi2(CONFIG))


def test_chi2_follows_members():
    table = pdfshap.chi2(CONFIG, overrides={"members": [5, 0]})
    assert table.member.unique().tolist() == [0, 5]
    central, fifth = table.query("data == 'total'").chi2
    assert central == pytest.approx(pdfshap.chi2(CONFIG).chi2.iloc[-1])
    assert fifth > central + 1
    result = run_command("chi2", CONFIG, "--set", "members=[5]")
    assert "(member 5)" in result.stdout
    assert f"{fifth:.3f}" in result.stdout
    assert "experimental covariance" in result.stderr
