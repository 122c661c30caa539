import numpy as np
import pytest
from scipy.special import digamma

import pdfshap
from pdfshap.pdfs.writing import write_set


def test_mode_of_beta_distributed_gluon_matches_digamma_formula(tmp_path):
    a, b, x = 0.8, 6.0, np.union1d(np.geomspace(1e-9, 1, 200), np.linspace(0.1, 1, 60))
    xf = np.einsum(
        "m,f,x,q->mfxq",
        1 + np.arange(12) / 100,
        np.ones(9),
        x ** (a - 1) * (1 - x) ** (b - 1),
        np.ones(4),
    )
    write_set(tmp_path / "beta", x, np.array([1, 1.65, 2, 3]), xf)
    keys = {"pdf": str(tmp_path / "beta"), "q0": 1.65, "x": 0.1, "sum_rules": "none"}
    study = pdfshap.run(keys, likelihoods={"gluon": lambda pdf: pdf.xf("g", 0.1) ** 2})
    assert study.mellin.x_mode.item() == pytest.approx(
        np.exp(digamma(a) - digamma(a + b)), rel=2e-3
    )
    assert np.isnan(study.mellin.x_dip.item())
