import numpy as np
import pandas as pd
import pytest
from scipy.stats import wasserstein_distance

from toptag.statistics import Estimate, Statistic, compute_correlation, compute_wasserstein


@pytest.mark.parametrize(
    ("estimate", "text"),
    [
        (Estimate(0.96654, 0.00291), "0.9665 ± 0.0029"),
        (Estimate(693.2, 488.0), "690 ± 490"),
        (Estimate(461.3, None), "> 461"),
    ],
)
def test_estimate_text_is_rounded_to_error(estimate, text):
    assert str(estimate) == text


def test_correlation_matches_pandas_with_nan_and_repeated_rows():
    rng = np.random.default_rng(0)
    matrix = rng.normal(size=(500, 4)) @ rng.normal(size=(4, 4)) + 1000
    matrix[rng.random(matrix.shape) < 0.1] = np.nan
    copies = rng.integers(1, 4, len(matrix))
    expected = pd.DataFrame(matrix.repeat(copies, axis=0)).corr()
    np.testing.assert_allclose(
        compute_correlation(matrix, copies.astype(float)), expected, atol=1e-10
    )


def test_wasserstein_matches_scipy_and_error_matches_spread():
    rng = np.random.default_rng(1)
    results = []
    for _ in range(300):
        a, b = rng.normal(size=400), rng.normal(1, 2, 300)
        a_weight, b_weight = rng.random(400), rng.random(300)
        results.append(compute_wasserstein(a, a_weight, b, b_weight))
    assert results[-1].value == pytest.approx(wasserstein_distance(a, b, a_weight, b_weight))
    spread = np.std([result.value for result in results])
    assert np.mean([result.error for result in results]) == pytest.approx(spread, rel=0.15)


def test_statistic_difference_pairs_events_and_adds_retraining_errors():
    first = Statistic(0.9, pd.Series([0.3, 0.5], index=[1, 2]), retraining_error=0.4)
    second = Statistic(0.7, pd.Series([0.5], index=[2]), retraining_error=1.2)
    difference = (first - second).estimate
    assert (difference.value, difference.error) == pytest.approx((0.2, 1.3))
