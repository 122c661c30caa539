import numpy as np
import pytest

from pdfshap.pdfs.uncertainties import ErrorModel
from shapcore.errors import InputError

Z_90 = 1.6448536


def test_error_types_of_one_gaussian_give_its_covariance():
    random = np.random.default_rng(0)
    eigenvectors = random.normal(size=(4, 3))
    pairs = np.stack([eigenvectors, -eigenvectors], axis=1).reshape(8, 3)
    steps = {
        "replicas": random.normal(size=(100_000, 4)) @ eigenvectors,
        "hessian": Z_90 * pairs,
        "symmhessian": Z_90 * eigenvectors,
    }
    sigma = np.linalg.norm(eigenvectors, axis=0)
    for kind, step in steps.items():
        values = 5 + np.vstack([np.zeros(3), step])
        errors = ErrorModel(kind, len(values), confidence=90)
        summary = errors.summarize(values)
        widths = *errors.compute_band(values), summary.std, 5 - summary.low, summary.high - 5
        np.testing.assert_allclose(widths, [sigma] * 5, rtol=0.02)
        shifts = errors.compute_shifts(values)
        np.testing.assert_allclose(shifts.T @ shifts, eigenvectors.T @ eigenvectors, atol=0.05)
        np.testing.assert_allclose([summary.center, summary.median], 5, atol=0.03)


def test_summarize_one_sided_hessian_pair_widens_one_side():
    summary = ErrorModel("hessian", 5, 90).summarize(Z_90 * np.array([0.0, 3, 1, 4, -2]))
    np.testing.assert_allclose([summary.low, summary.high, summary.std], [-2, 5, 10**0.5], 1e-6)


def test_replica_band_starts_at_member_zero_and_is_not_negative():
    down, up = ErrorModel("replicas", 102).compute_band(np.array([90, *range(101)]))
    assert (down, up) == (pytest.approx(90 - 15.87), 0)


def test_default_confidence_is_68_percent():
    _, up = ErrorModel("symmhessian", 2).compute_band(np.array([0.0, 1.0]))
    assert up == pytest.approx(1 / 0.99446, rel=1e-5)


@pytest.mark.parametrize(
    ("error_type", "members"),
    [("replicas", 103), ("replicas+as", 101), ("hessian+as*mb", 99), ("SymmHessian+$scale", 102)],
)
def test_parameter_variations_are_not_error_members(error_type, members):
    assert ErrorModel.from_header(error_type, 103, 68, "toy").member_count == members


@pytest.mark.parametrize(
    ("errors", "cause"),
    [
        (ErrorModel("replicas", 3), "too few members"),
        (ErrorModel("symmhessian", 1), "too few members"),
        (ErrorModel("hessian", 4), "do not form pairs"),
        (ErrorModel("hessian", 5, -1), "not a percentage"),
        (ErrorModel("unknown", 5), "ErrorType"),
    ],
)
def test_set_without_band_is_rejected(errors, cause):
    with pytest.raises(InputError, match=cause):
        errors.compute_band(np.zeros(errors.member_count))
