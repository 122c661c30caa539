import shutil

import numpy as np
import pineappl
import pytest
from neopdf.pdf import PDF
from pineappl import boc, convolutions

from pdfshap import starter
from pdfshap.data.inputs import load_inputs, load_inputs_by_set
from pdfshap.data.settings import InputSettings
from pdfshap.pdfs.sets import load_set
from pdfshap.theory import assembly
from shapcore.errors import InputError

pytest.importorskip("hoppet")

STARTER_SET = starter.CONFIG.with_name(starter.PDF_NAME)
UNPOLARIZED = convolutions.ConvType(polarized=False, time_like=False)


def write_grid(path, scale, hadrons=(2212, -2212), x=(0.11, 0.2, 0.33)):
    """Write a grid of order αs with one bin for u ū and one for g g."""
    at_scale, unused = boc.ScaleFuncForm.Scale(0), boc.ScaleFuncForm.NoScale(0)
    grid = pineappl.grid.Grid(
        pid_basis=pineappl.pids.PidBasis.Pdg,
        channels=[boc.Channel([([2, -2], 1.0)]), boc.Channel([([21, 21], 1.0)])],
        orders=[boc.Order(1, 0, 0, 0, 0)],
        bins=boc.BinsWithFillLimits.from_fill_limits([0, 1, 3]),
        convolutions=[convolutions.Conv(UNPOLARIZED, pid) for pid in hadrons],
        interpolations=[pineappl.interpolation.Interp(*r) for r in [(1, 1e4), (0.1, 1), (0.1, 1)]],
        kinematics=[boc.Kinematics.Scale(0), boc.Kinematics.X(0), boc.Kinematics.X(1)],
        scale_funcs=boc.Scales(ren=at_scale, fac=at_scale, frg=unused),
    )
    subgrid = pineappl.subgrid.ImportSubgridV1(np.arange(9.0).reshape(1, 3, 3), [[scale**2], x, x])
    for index in range(2):
        grid.set_subgrid(0, index, index, subgrid.into())
    grid.write_lz4(str(path))
    return path


def make_settings(path, key="grid"):
    bin_count = pineappl.grid.Grid.read(str(path)).bins()
    data = {"values": np.ones(bin_count), "covariance": np.eye(bin_count)}
    return InputSettings(measurements=[{"name": "GRID", key: path, **data}])


def convolve_directly(path, pdf):
    member = PDF.mkPDF_lhapdf_file(str(pdf.info_file).replace(".info", "_0000.dat"))
    proton = convolutions.Conv(UNPOLARIZED, 2212)
    return pineappl.grid.Grid.read(str(path)).convolve([proton], [member.xfxQ2], member.alphasQ2)


def copy_starter_set(directory, old, new):
    info_file = shutil.copytree(STARTER_SET, directory / "copy") / f"{starter.PDF_NAME}.info"
    assert old in info_file.read_text()
    info_file.write_text(info_file.read_text().replace(old, new))
    return str(info_file.parent)


@pytest.mark.parametrize(
    "name", ["Z_total_13TeV", "WP_total_13TeV", "Z_rapidity_7TeV", "HERA_CC_318GEV_EP_SIGMARED"]
)
def test_reference_grid_matches_direct_convolution(reference, name):
    path = reference / "grids" / f"{name}.pineappl.lz4"
    inputs = load_inputs(make_settings(path), "NNPDF40_nnlo_as_01180")
    pdf = inputs.load_pdf("NNPDF40_nnlo_as_01180")
    np.testing.assert_allclose(inputs.predict(pdf)[0], convolve_directly(path, pdf), rtol=0.003)


def test_antiproton_grid_matches_direct_convolution_and_is_cached(tmp_path, monkeypatch):
    path = write_grid(tmp_path / "grid.lz4", scale=2.6)
    load_inputs(make_settings(path), str(STARTER_SET))
    monkeypatch.delattr(assembly, "evolve_grid")
    inputs = load_inputs(make_settings(path), str(STARTER_SET))
    pdf = inputs.load_pdf(str(STARTER_SET))
    np.testing.assert_allclose(inputs.predict(pdf)[0], convolve_directly(path, pdf), rtol=0.003)


def test_load_inputs_by_set_evolves_per_set(tmp_path):
    settings = make_settings(write_grid(tmp_path / "grid.lz4", scale=50))
    other = copy_starter_set(tmp_path, "MBottom: 4.92", "MBottom: 20")
    first, second = load_inputs_by_set(settings, [str(STARTER_SET), other])
    pdf = load_set(other, 1.65)
    assert second.load_pdf(other) == pdf
    assert not np.allclose(first.predict(pdf), second.predict(pdf), rtol=1e-3)
    with pytest.raises(InputError, match="quark masses differ from those of the first set"):
        first.load_pdf(other)


@pytest.mark.parametrize(
    ("old", "new", "scale", "cause"),
    [
        ("\nOrderQCD: 2", "\nOrderQCD: 3", 2.6, "OrderQCD is 3, beyond NNLO"),
        ("MCharm: 1.51\n", "", 2.6, "has no MCharm"),
        ("MCharm: 1.51", "MCharm: 0", 2.6, "not positive and ascending"),
        ("0.308989", "0.32", 1.9, "αs differs from standard running by 3"),
        ("\nOrderQCD: 2", "\nOrderQCD: 0", 2.6, "differs by .* from the direct convolution"),
        ("\nOrderQCD: 2", "\nOrderQCD: 0", 50, "values at 2.6 GeV differ by"),
        ("MTop", "MTop", 1.2, "needs the scale 1.2 GeV, below Q0"),
    ],
)
def test_unmatched_evolution_is_rejected_with_cause(tmp_path, old, new, scale, cause):
    settings = make_settings(write_grid(tmp_path / "grid.lz4", scale, x=(0.02, 0.1, 0.3)))
    with pytest.raises(InputError, match=cause):
        load_inputs(settings, copy_starter_set(tmp_path, old, new))


@pytest.mark.parametrize(
    ("key", "hadrons", "cause"),
    [("fk_table", (2212, 2212), "under the key `grid`"), ("grid", (2212, 211), "unpolarized prot")],
)
def test_unsupported_file_is_rejected_with_cause(tmp_path, key, hadrons, cause):
    settings = make_settings(write_grid(tmp_path / "grid.lz4", 2.6, hadrons), key)
    with pytest.raises(InputError, match=cause):
        load_inputs(settings, str(STARTER_SET))
