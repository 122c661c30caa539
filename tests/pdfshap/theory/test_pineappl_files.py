import numpy as np
import pineappl
import pytest

from pdfshap.pdfs.bases import FLAVOR_IDS, TO_EVOLUTION
from pdfshap.theory import pineappl_files
from pdfshap.theory.pineappl_files import read_table
from shapcore.errors import InputError


def compute_test_xf(pid, x, _=None):
    return (2 + np.sin(pid)) * x**0.3 * (1 - x) ** (abs(pid) % 5) * (pid in FLAVOR_IDS)


def assert_agrees_with_pineappl(path):
    file = pineappl.fk_table.FkTable.read(str(path))
    file.rotate_pid_basis(pineappl.pids.PidBasis.Pdg)
    expected = file.convolve(file.convolutions, [compute_test_xf] * len(file.convolutions))
    table = read_table(path).table
    actual = table.convolve(TO_EVOLUTION @ [compute_test_xf(pid, table.x) for pid in FLAVOR_IDS])
    np.testing.assert_allclose(actual, expected, rtol=1e-10)


@pytest.mark.parametrize("channels", [[[0], [3], [8]], [[0, 1], [2, 6], [7, 5]]])
def test_written_table_round_trips_and_matches_pineappl(make_table, channels):
    path, written = make_table("table", channels=channels)
    file = read_table(path)
    assert file.q0 == pytest.approx(1.65)
    np.testing.assert_array_equal(file.table.channels, channels)
    np.testing.assert_allclose(file.table.weights, written.weights)
    assert_agrees_with_pineappl(path)


def test_flavor_basis_table_is_rotated(make_table):
    path, _ = make_table("table", channels=[[0], [3], [8]])
    file = pineappl.fk_table.FkTable.read(str(path))
    file.rotate_pid_basis(pineappl.pids.PidBasis.Pdg)
    file.write_lz4(str(path))
    assert_agrees_with_pineappl(path)


def test_bottom_and_top_channels_map_to_sigma_and_valence(make_table, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(pineappl_files, "EVOLUTION_IDS", (124, 135, 224, 235, 22))
        path, _ = make_table("table", channels=[[0], [1], [2], [3], [4]])
    assert read_table(path).uses_photon
    assert_agrees_with_pineappl(path)


def test_pineko_table_matches_pineappl(reference):
    (path,) = (reference / "theory" / "official_sample").iterdir()
    assert_agrees_with_pineappl(path)


@pytest.mark.parametrize("kept", [0, 0.5])
def test_damaged_table_is_rejected_without_output(make_table, kept, capfd):
    path, _ = make_table("table")
    path.write_bytes(path.read_bytes()[: int(kept * path.stat().st_size)])
    with pytest.raises(InputError, match="not a PineAPPL file"):
        read_table(path)
    assert not capfd.readouterr().err
