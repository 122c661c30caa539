import numpy as np
from numpy.testing import assert_allclose

from shapcore.games.sampling.surrogates.monomials import build_polynomial
from shapcore.games.sampling.surrogates.regression import fit_least_squares
from shapcore.games.sampling.surrogates.stepwise import StepwiseRegression


def test_fit_least_squares_held_out_residuals_match_refits():
    rng = np.random.default_rng(0)
    x, y = rng.choice([-1, 1], (6, 40)), rng.normal(size=(40, 2))
    weights = rng.uniform(0.1, 3, 40)
    fit = fit_least_squares(build_polynomial(6, 1), x, y, weights)
    for row in range(40):
        scale = np.sqrt(weights * (np.arange(40) != row))[:, None]
        coefficients = np.linalg.lstsq(x.T * scale, y * scale)[0]
        assert_allclose(fit.held_out_residuals[row], y[row] - x[:, row] @ coefficients, atol=1e-9)


def test_stepwise_regression_replaces_false_terms_and_fits_in_float64():
    rng = np.random.default_rng(0)
    fixed, weights = rng.normal(size=(3, 400)), rng.uniform(0.1, 3, 400)
    terms = rng.integers(-1, 2, (40, 400)).astype(np.float32)
    terms[39] = -terms[1]  # collinear with an initial term
    y = fixed[0] + np.array([2, -1, 3]) @ terms[[1, 7, 20]] + 0.01 * rng.normal(size=400)
    fit = StepwiseRegression(fixed, terms, y, weights, initial_count=2)
    fit.select_terms(np.full(40, 15.0), max_terms=10)
    assert sorted(fit.selected) == [1, 7, 20]
    design, scale = np.vstack([fixed, terms[fit.selected]]), np.sqrt(weights)
    expected = np.linalg.lstsq((design * scale).T, y * scale)[0]
    assert_allclose(fit.coefficients, expected, atol=1e-10)
    assert_allclose(fit.residuals, y - expected @ design, atol=1e-9)
