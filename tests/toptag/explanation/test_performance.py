import numpy as np
import pandas as pd
import pytest
from scipy.stats import binomtest, ks_2samp, norm

from toptag.explanation.baseline import score_with_baseline
from toptag.explanation.performance import compute_efficiency_profile, compute_ks_probability
from toptag.training.datasets import LabeledJets


def test_ks_probability_without_weights_matches_scipy():
    rng = np.random.default_rng(0)
    first, second = rng.normal(0, 1, 4000), rng.normal(0.06, 1, 6000)
    actual = compute_ks_probability(first, np.ones(4000), second, np.full(6000, 3.0))
    assert actual == pytest.approx(ks_2samp(first, second).pvalue, rel=0.1)


@pytest.mark.parametrize("passed", [0, 7, 20])
def test_efficiency_profile_has_wilson_intervals_and_omits_empty_bins(passed):
    profile = compute_efficiency_profile(
        np.full(20, 0.5), np.full(20, 2.0), np.arange(20) < passed, np.array([0.0, 1, 2])
    )
    expected = binomtest(passed, 20).proportion_ci(norm.cdf(1) - norm.cdf(-1), "wilson")
    np.testing.assert_allclose(profile.to_numpy(), [[0, 1, passed / 20, *expected]], atol=1e-12)


def test_quoted_points_rest_on_enough_background_jets(analysis):
    summary = analysis.performance["top"]
    background_scores = summary.test.background[0]
    assert (background_scores >= summary.metrics.working_points[0].threshold).sum() < 10
    (point,) = summary.quoted_points
    assert (background_scores >= point.threshold).sum() >= 25


def test_efficiency_against_mass_peaks_at_the_signal(analysis):
    profile = analysis.performance["top"].efficiency_profiles["mass"]
    peak = profile[profile["class"] == "background"].nlargest(1, "efficiency").iloc[0]
    assert peak["from"] < 175 and peak["to"] > 165


def test_baseline_on_noise_does_not_learn_the_jets_that_it_scores():
    rng, size = np.random.default_rng(0), 600
    table = pd.DataFrame(rng.normal(size=(size, 2)), columns=["mass", "tau32_b1"])
    rows = np.arange(size)
    jets = LabeledJets(table.assign(event=rows), rows, rng.integers(2, size=size), np.ones(size))
    assert score_with_baseline(jets, jets, ("mass", "tau32_b1"), 1).auc.value == pytest.approx(
        0.5, abs=0.07
    )
