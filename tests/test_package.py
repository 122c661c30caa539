"""The public interface and the metadata of the installed packages."""

import inspect
import subprocess
import sys
from annotationlib import Format
from importlib import import_module, metadata
from importlib.resources import files
from pathlib import Path

import pytest
import yaml

RELEASED_NAMES = {
    "shapcore": "Attribution InputError TreeExplainer estimate exact",
    "toptag": """Tagger compare compute_features explain_tagger explain_transfer export_onnx
        extract_features feature_cutflow generate_events inspect_file observable predict
        read_features run_demo run_study train write_jets""",
    "pdfshap": "Folds Impact Pdf Regions Study chi2 demo folds impact regions run",
}


@pytest.mark.parametrize("name", RELEASED_NAMES)
def test_public_names_include_released_ones_and_are_documented(name):
    package = import_module(name)
    assert set(package.__all__) >= set(RELEASED_NAMES[name].split())
    for public in package.__all__:
        assert getattr(package, public).__doc__, public
    assert (files(package) / "py.typed").is_file()


@pytest.mark.parametrize("name", ["toptag", "pdfshap"])
def test_help_imports_no_large_library(name, tmp_path):
    program = f"from {name}.cli import app; app(['--help'])"
    command = [sys.executable, "-X", "importtime", "-c", program]
    result = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "demo" in result.stdout
    assert "typer" in imported
    assert not imported & {"numpy", "pydantic", "distributed", "loky", "requests"}


def test_citation_has_package_version():
    citation = yaml.safe_load((Path(__file__).parents[1] / "CITATION.cff").read_text())
    assert citation["version"] == metadata.version("hepshap")


@pytest.mark.parametrize("name", RELEASED_NAMES)
def test_types_returned_by_public_functions_are_public(name):
    package = import_module(name)
    members = [getattr(package, public) for public in package.__all__]
    for function in filter(inspect.isfunction, members):
        returned = inspect.get_annotations(function, format=Format.FORWARDREF).get("return")
        if inspect.isclass(returned) and returned.__module__.startswith(name):
            assert returned in members, function
