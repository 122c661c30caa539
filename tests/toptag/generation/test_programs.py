"""The handling of external programs, tested with stubs."""

import pytest

from shapcore.errors import InputError
from toptag.generation.chain import SimulationChain
from toptag.generation.madgraph import build_gridpack
from toptag.generation.programs import ProgramError, copy_card, create_workspace, run_program
from toptag.generation.settings import GenerationSettings


def test_run_program_full_disk_raises_despite_zero_status():
    program = "touch out; echo 'SysError in <TFile::WriteBuffer>: No space left on device'"
    with pytest.raises(ProgramError, match="set TMPDIR"), create_workspace() as work_directory:
        run_program("sh", "-c", program, cwd=work_directory, output_file="out")
    assert not work_directory.exists()


@pytest.fixture
def installed(tmp_path, monkeypatch):
    """Stubs of the generators, in a conda environment that has Delphes 3.5.0."""
    for name in ("bin/DelphesPythia8", "bin/mg5_aMC", "conda-meta/delphes-3.5.0-h0_1.json"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    return GenerationSettings(process="top", events=1)


def test_write_shard_version_mismatch_raises(tmp_path, installed):
    chain = SimulationChain(installed, None, tmp_path, {"delphes": "3.5.1"})
    with pytest.raises(InputError, match=r"a worker has delphes 3\.5\.0, and the run 3\.5\.1"):
        chain.write_shard(range(1), tmp_path / "a.root")


def test_build_gridpack_tmpdir_with_space_raises(tmp_path, installed, monkeypatch):
    (tmp_path / "a b").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "a b"))
    with pytest.raises(InputError, match="a path with ' '; set TMPDIR"):
        build_gridpack(installed, tmp_path / "gridpack")


def test_copy_card_converts_windows_line_endings(tmp_path):
    (tmp_path / "card.tcl").write_bytes("set a \\\r\n 1\r\n".encode("utf-8-sig"))
    with create_workspace() as work_directory:
        copy_card(tmp_path / "card.tcl", work_directory)
        assert (work_directory / "card.tcl").read_bytes() == b"set a \\\n 1\n"
