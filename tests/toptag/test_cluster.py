"""A cluster gives the results of one process."""

import importlib
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

import toptag
from toptag.cli import app
from toptag.demo import DATA
from toptag.features.custom import OBSERVABLES

QUICK = Path(__file__).parents[2] / "configs/quick.yaml"
SMALL_SHARDS = "--set=shard_size=20"


@pytest.fixture
def run_locally_and_on_cluster(scheduler, tmp_path, monkeypatch):
    """Run a command locally and on the cluster, from a directory that is not the workers'."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(DATA / "top.root", tmp_path)

    def run(*arguments):
        outs = [Path(f"{arguments[0]}-{location}") for location in ("local", "remote")]
        for out, option in zip(outs, ["--jobs=1", f"--scheduler={scheduler}"], strict=True):
            words = list(map(str, [*arguments, option, "--out", out]))
            result = CliRunner().invoke(app, words, catch_exceptions=False)
            assert result.exit_code == 0, result.output
        return outs

    return run


def assert_same_tables(paths):
    pd.testing.assert_frame_equal(*map(pd.read_parquet, paths), check_exact=True)


def test_cluster_features_jets_and_scores_equal_local(run_locally_and_on_cluster):
    assert_same_tables(
        run_locally_and_on_cluster("features", "top.root", "--label=top", SMALL_SHARDS)
    )
    assert_same_tables(run_locally_and_on_cluster("jets", "top.root", "--label=top", SMALL_SHARDS))
    toptag.extract_features(DATA / "jets.parquet", "all", overrides={"features.names": "mass"})
    toptag.train("all", "run", config={"features": "mass", "trials": 1})
    assert_same_tables(run_locally_and_on_cluster("predict", "run", "top.root", SMALL_SHARDS))


def test_cluster_study_grid_equals_local(run_locally_and_on_cluster):
    grid = "grid={sets: [tau, M], groomings: pruned, matches: 1.0, backgrounds: gluon, trials: 2}"
    outs = run_locally_and_on_cluster("study", QUICK, "--set=studies=grid", "--set", grid)
    local, remote = ({p.name: p.read_bytes() for p in out.glob("taggers/*")} for out in outs)
    assert len(local) == 2
    assert local == remote


def test_cluster_uses_current_code_of_observable(scheduler, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setitem(OBSERVABLES, "scaled", None)
    for factor in (2, 30):
        (tmp_path / "mine.py").write_text(f"def scaled(pt, eta, phi): return {factor} * len(pt)")
        importlib.invalidate_caches()
        toptag.observable(importlib.import_module("mine").scaled)
        out, names = tmp_path / str(factor), {"features.names": "scaled"}
        toptag.extract_features(DATA / "top.root", out, overrides=names, scheduler=scheduler)
        del sys.modules["mine"]
        table = toptag.read_features(out)
        assert table.scaled.tolist() == (factor * table.n).tolist()
