"""`released/` has run directories that hepshap 0.2.0 wrote, without their images."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest

import pdfshap
from shapcore import InputError

RELEASED = Path(__file__).with_name("released")
COMMAND_KEYS = {
    "run": {},
    "impact": {"candidates": "*_EM-*"},
    "folds": {"folds": {"count": 2}},
    "regions": {"budget": 100},
}


@pytest.fixture
def released_config(config):
    entries = [entry for entry in config["dataset_inputs"] if "HERA_CC" in entry["dataset"]]
    return config | {"dataset_inputs": entries, "x": [0.02, 0.3]}


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file() and path.name[0] != ".")
    return {path.relative_to(directory): path.read_bytes() for path in paths}


@pytest.mark.parametrize("command", COMMAND_KEYS)
def test_finished_run_opens_unchanged(released_config, tmp_path, command):
    directory = shutil.copytree(RELEASED / command, tmp_path / command)
    result = getattr(pdfshap, command)(released_config | COMMAND_KEYS[command], directory)
    assert len(result.table)
    assert "direct" not in result.table
    assert "hepshap 0.2.0" in repr(result)
    assert read_files(directory) == read_files(RELEASED / command)


def test_finished_run_has_its_stored_numbers(released_config, tmp_path):
    stored = pdfshap.run(released_config, shutil.copytree(RELEASED / "run", tmp_path / "run"))
    pd.testing.assert_frame_equal(stored.table, pd.read_parquet(RELEASED / "run/shapley.parquet"))
    assert stored.findings[0].startswith("The largest value is that of d at x = 0.3, φ = 1.4")
    assert stored.constraints("d", 0.3).data[0] == "HERA_CC_318GEV_EP-SIGMARED"
    assert stored.tensions.empty
    assert not hasattr(stored, "single_flavor")
    current = pdfshap.run(released_config).table[list(stored.table)]
    pd.testing.assert_frame_equal(current, stored.table, atol=1e-8, rtol=0)


def test_unfinished_run_is_not_resumed(released_config, tmp_path):
    directory = shutil.copytree(RELEASED / "run", tmp_path / "run")
    (directory / "report.html").unlink()
    files = read_files(directory)
    with pytest.raises(InputError, match=r"cannot resume .*hepshap 0\.2\.0"):
        pdfshap.run(released_config, directory)
    assert read_files(directory) == files


def test_finished_run_with_other_settings_or_inputs_raises(released_config, tmp_path):
    directory = shutil.copytree(RELEASED / "run", tmp_path / "run")
    with pytest.raises(InputError, match=r"other settings \(poles"):
        pdfshap.run(released_config | {"poles": "drop"}, directory)
    manifest = json.loads((directory / "_run.json").read_bytes())
    manifest["inputs"]["the set pdfshap_starter"] = "another digest"
    (directory / "_run.json").write_text(json.dumps(manifest))
    with pytest.raises(InputError, match="other inputs"):
        pdfshap.run(released_config, directory)
