import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import yaml

from pdfshap import starter
from pdfshap.data.inputs import load_inputs
from pdfshap.data.settings import InputSettings
from pdfshap.pdfs.bases import BASES, TO_EVOLUTION

SCRIPT = Path(__file__).parents[3] / "scripts" / "make_starter_set.py"


def load(directory):
    entries = yaml.safe_load((directory / "config.yaml").read_bytes())["dataset_inputs"]
    return load_inputs(InputSettings(theory=directory / "theory", dataset_inputs=entries))


@pytest.fixture(scope="module")
def inputs():
    return load(starter.CONFIG.parent)


@pytest.fixture(scope="module")
def pdf(inputs):
    return inputs.load_pdf(str(starter.CONFIG.with_name(starter.PDF_NAME)))


def test_starter_fit_has_documented_chi2(inputs, pdf):
    (residuals,) = inputs.predict(pdf) - inputs.values
    pulls = [
        np.linalg.solve(block.cholesky, residuals[block.points]) for block in inputs.build_blocks()
    ]
    assert (len(residuals), pdf.errors.member_count) == (2255, 101)
    assert np.mean(np.concatenate(pulls) ** 2) == pytest.approx(1.09, abs=0.005)


def test_starter_members_obey_sum_rules(pdf):
    x = np.geomspace(1e-9, 1, 3000)
    sigma, gluon, *valence = np.moveaxis(TO_EVOLUTION @ pdf.xf(x), 1, 0)[:6]
    integrals = np.trapezoid([x * (sigma + gluon), *valence], np.log(x))
    np.testing.assert_allclose(integrals.T / [1, 3, 1, 3, 3], 1, atol=2e-3)


@pytest.mark.parametrize("basis", BASES.values(), ids=BASES)
def test_starter_functions_have_two_sided_bands(pdf, basis):
    assert (
        np.min(pdf.errors.compute_band(basis.from_flavor @ pdf.xf(np.geomspace(1e-4, 0.9, 50)))) > 0
    )


def test_starter_tables_match_nnpdf(inputs, reference_predictions):
    name = "NNPDF40_nnlo_as_01180"
    (actual,) = inputs.predict(inputs.load_pdf(name))
    for dataset, part in zip(inputs.datasets, inputs.slices, strict=True):
        entry = reference_predictions["datasets"][dataset.name]
        expected = np.take(entry["prediction"][name], np.searchsorted(entry["kept"], dataset.kept))
        deviation = np.abs(actual[part] / expected - 1)
        assert np.median(deviation) < 0.02
        assert deviation.max() < 0.1


def test_make_starter_set_reproduces_bundled_set(inputs, pdf, tmp_path):
    pytest.importorskip("hoppet")
    subprocess.run([sys.executable, SCRIPT, "--out", tmp_path, "--replicas", "1"], check=True)
    remade = load(tmp_path)
    replica = remade.predict(remade.load_pdf(str(tmp_path / starter.PDF_NAME)), [1])
    np.testing.assert_allclose(replica, inputs.predict(pdf, [1]), rtol=1e-3)
