import numpy as np
import pandas as pd
import pytest

from toptag.studies.ellipse import PLANE, fit_ellipse
from toptag.training.datasets import LabeledJets


def test_fit_ellipse_on_a_flat_background_is_a_contour_of_the_signal():
    rng, size = np.random.default_rng(0), 20_000
    center, covariance = [170, 1.5], np.array([[400, 2.4], [2.4, 0.04]])
    top = rng.multivariate_normal(center, covariance, size)
    other = rng.uniform([70, 0.5], [270, 2.5], (size, 2))
    rows = np.arange(2 * size)
    jets = LabeledJets(
        pd.DataFrame(np.vstack([top, other]), columns=PLANE),
        rows,
        1 * (rows < size),
        np.ones(2 * size),
    )
    ellipse = fit_ellipse(jets, 0.6)
    assert (ellipse.compute_radius(top) <= 1).mean() == pytest.approx(0.6, abs=1e-3)
    np.testing.assert_allclose(ellipse.center, center, rtol=0.02)
    contour = covariance * -2 * np.log(1 - 0.6)
    np.testing.assert_allclose(
        np.linalg.inv(ellipse.transform.T @ ellipse.transform), contour, rtol=0.2
    )
