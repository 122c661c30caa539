import sys

import pytest

from pdfshap.pdfs.locations import find_set
from shapcore.errors import InputError


@pytest.mark.parametrize("variable", ["LHAPDF_DATA_PATH", "LHAPATH"])
def test_find_set_uses_search_path(make_set, tmp_path, monkeypatch, variable):
    directory = make_set("CT18toy")
    monkeypatch.delenv("LHAPDF_DATA_PATH", raising=False)
    monkeypatch.setenv(variable, f"{tmp_path / 'nowhere'}:{tmp_path}")
    assert find_set("CT18toy") == directory
    with pytest.raises(InputError, match="did you mean 'CT18toy'"):
        find_set("CT18tyo")
    with pytest.raises(InputError, match=r"has no \.info file; give the directory"):
        find_set(str(tmp_path))


@pytest.mark.parametrize("beside", ["python", "lhapdf-config"])
def test_find_set_uses_installed_lhapdf(make_set, tmp_path, monkeypatch, beside):
    directory = make_set("share/LHAPDF/installed")
    if beside == "python":
        monkeypatch.setattr(sys, "prefix", str(tmp_path))
    else:
        (tmp_path / "bin").mkdir()
        (tmp_path / "bin" / "lhapdf-config").touch(mode=0o755)
        monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    assert find_set("installed").samefile(directory)
    monkeypatch.setenv("LHAPDF_DATA_PATH", "::")  # disables LHAPDF's default directory
    with pytest.raises(InputError, match="could not be downloaded"):
        find_set("installed")


def test_find_set_failure_names_set_in_working_directory(make_set, monkeypatch):
    directory = make_set("CT18toy")
    monkeypatch.chdir(directory.parent)
    with pytest.raises(InputError, match="not in the working directory") as error:
        find_set("CT18toy")
    assert f"write {directory} there" in str(error.value)
