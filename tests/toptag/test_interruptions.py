"""Commands that are killed, interrupted, run twice or out of space give the normal result."""

import os
import resource
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import toptag
from toptag.cli import app
from toptag.demo import DATA

JETS = DATA / "jets.parquet"
RUN = Path(__file__).with_name("format1") / "run"
SHARDS = "--set=shard_size=300"
COMMANDS = {
    "features": ("features", JETS, SHARDS, "--set=features.names=tau", "--jobs=2", "--out=out"),
    "predict": ("predict", RUN, JETS, SHARDS, "--jobs=2", "--out=out"),
}


def run_command(*arguments):
    return CliRunner().invoke(app, list(map(str, arguments)), catch_exceptions=False)


def list_shards():
    return {path: path.stat().st_mtime_ns for path in Path().glob("*/part-*")}


def list_files(directory):
    return sorted(path.relative_to(directory) for path in directory.rglob("*"))


@pytest.fixture(scope="module", params=COMMANDS)
def uninterrupted(request, tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(directory := tmp_path_factory.mktemp("uninterrupted"))
        assert run_command(*COMMANDS[request.param]).exit_code == 0
    return COMMANDS[request.param], directory


@pytest.fixture
def arguments(uninterrupted, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return uninterrupted[0]


def assert_resumes(uninterrupted):
    arguments, expected = uninterrupted
    kept = list_shards()
    result = run_command(*arguments)
    assert result.exit_code == 0
    assert list_files(Path()) == list_files(expected)
    assert kept.items() <= list_shards().items() or Path("out").is_file()
    pd.testing.assert_frame_equal(pd.read_parquet("out"), pd.read_parquet(expected / "out"))


def test_command_resumes_after_kill_and_sigint(arguments, uninterrupted, launch):
    for signal_number in (signal.SIGKILL, signal.SIGINT):
        before = list_shards()
        process = launch("toptag", *arguments, until=lambda b=before: list_shards() != b, at_most=8)
        process.send_signal(signal.SIGSTOP)
        assert "another run is writing here" in run_command(*arguments).stderr
        process.send_signal(signal_number)
        process.send_signal(signal.SIGCONT)
        stderr = process.communicate(timeout=120)[1]
        assert before.items() < list_shards().items()
        assert not Path("out").is_file()
    assert (process.returncode, stderr.splitlines()[-1][:11]) == (130, "interrupted")
    assert_resumes(uninterrupted)


def test_command_resumes_after_file_size_error(arguments, uninterrupted):
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (10_000, limits[1]))
    try:
        result = run_command(*arguments)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    (line,) = result.stderr.strip().splitlines()
    assert ".parquet: File too large" in line
    assert not list_files(Path())
    assert_resumes(uninterrupted)


def test_predict_ignores_shards_of_other_settings(tmp_path, monkeypatch, launch):
    monkeypatch.chdir(tmp_path)
    process = launch("toptag", *COMMANDS["predict"], until=list_shards, at_most=8)
    process.kill()
    process.wait()
    changes = {"shard_size": 300, "jets.energy_scale": 1.002}
    resumed = toptag.predict(RUN, JETS, "out", overrides=changes)
    pd.testing.assert_frame_equal(resumed, toptag.predict(RUN, JETS, "new", overrides=changes))
    assert list_files(Path()) == [Path("new"), Path("out")]


def test_commands_work_with_read_only_install_and_inputs(tmp_path):
    # The root user ignores file permissions unless it drops this capability.
    as_user = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    if subprocess.run(" ".join([*as_user, "true"]), shell=True).returncode:
        pytest.skip("cannot drop the dac_override capability")
    read_only = tmp_path / "read_only"
    for package in ("shapcore", "toptag", "pdfshap"):
        ignored = shutil.ignore_patterns("__pycache__")
        shutil.copytree(DATA.parents[1] / package, read_only / package, ignore=ignored)
    shutil.copytree(RUN, read_only / "run")
    subprocess.run(["chmod", "-R", "a-w", read_only], check=True)
    before = list_files(read_only)
    script = """
import pdfshap, pdfshap.starter, toptag
toptag.extract_features("toptag/data/top.root", "../out", overrides={"features.names": "mass"})
toptag.compare("run", "run")
pdfshap.chi2(pdfshap.starter.CONFIG)
"""
    environment = {"HOME": str(read_only), "PATH": os.environ["PATH"]}
    subprocess.run(
        [*as_user, sys.executable, "-c", script], cwd=read_only, env=environment, check=True
    )
    assert list_files(read_only) == before
    assert len(toptag.read_features(tmp_path / "out")) > 10
