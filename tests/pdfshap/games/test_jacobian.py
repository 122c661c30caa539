import numpy as np

from pdfshap.likelihood.jacobian import compute_jacobian
from pdfshap.pdfs.bases import TO_EVOLUTION


def test_jacobian_matches_finite_differences(toy, starter_set):
    xf = TO_EVOLUTION @ starter_set.xf(toy.x)[0]
    step = 1e-6 * xf * np.random.default_rng(0).normal(size=xf.shape)
    expected = (toy.convolve(xf + step) - toy.convolve(xf - step)) / 2
    np.testing.assert_allclose(np.tensordot(compute_jacobian(toy, xf), step), expected, rtol=1e-5)
