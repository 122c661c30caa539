from pathlib import Path

import pytest
from typer.testing import CliRunner

import pdfshap.cli
import toptag.cli
from shapcore import InputError
from shapcore.runtime.config.examples import copy_configs
from shapcore.runtime.config.yaml_files import read_yaml

CONFIGS = Path(__file__).parents[4] / "configs"


def list_files(directory):
    return {path.relative_to(directory) for path in directory.rglob("*")}


def test_configs_commands_copy_every_config(tmp_path):
    for app in (toptag.cli.app, pdfshap.cli.app):
        assert CliRunner().invoke(app, ["configs", "--out", str(tmp_path)]).exit_code == 0
    assert list_files(tmp_path) == list_files(CONFIGS)
    assert (tmp_path / "paper.yaml").read_bytes() == (CONFIGS / "paper.yaml").read_bytes()


def test_copied_config_resolves_bundled_jets(tmp_path):
    copy_configs(tmp_path, "quick.yaml")
    (sample,) = read_yaml(tmp_path / "quick.yaml")["samples"]
    assert (tmp_path / sample["files"]).is_file()


def test_copy_configs_keeps_existing_file(tmp_path):
    (tmp_path / "quick.yaml").write_text("edited")
    summary = copy_configs(tmp_path, "quick.yaml", "paper.yaml")
    assert (tmp_path / "quick.yaml").read_text() == "edited"
    assert (tmp_path / "paper.yaml").is_file()
    assert "kept the 1 already there" in summary


def test_copy_configs_rejects_file_as_output(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match="give a directory"):
        copy_configs(tmp_path / "file", "*.yaml")
