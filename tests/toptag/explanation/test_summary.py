import math

import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

import toptag


def read_test_jets(tagger):
    """Return the features of the test jets, and their weights for equal classes."""
    test = pd.read_parquet(tagger.directory / "test.parquet")
    weight = test["weight"] / test.groupby("label")["weight"].transform("sum")
    return xgb.DMatrix(test[tagger.features]), weight


def compute_importance(booster, matrix, weight):
    values = booster.predict(matrix, pred_contribs=True)[..., :-1]
    if values.ndim == 3:
        values = values - values.mean(axis=1, keepdims=True)
    return np.average(np.abs(values), axis=0, weights=weight)


def test_importance_has_xgboost_values_and_the_spread_of_retrained_models(tagger, analysis):
    boosters, jets = (tagger.booster, *tagger.retrained_boosters), read_test_jets(tagger)
    expected = pd.DataFrame([compute_importance(b, *jets) for b in boosters], None, tagger.features)
    importance = analysis.shap["top"].importance
    assert list(importance) == list(expected.iloc[0].sort_values(ascending=False).index)
    for name, entry in importance.items():
        assert entry.value == pytest.approx(expected[name][0], abs=1e-5)
        assert entry.retraining_error == pytest.approx(expected[name].std(), abs=1e-5)
        assert entry.ranks == tuple(expected.rank(axis=1, ascending=False)[name])


def test_importance_error_of_near_duplicates_covers_other_seeds(train_on_table, analysis):
    reruns = [train_on_table(seed=seed, retrainings=2) for seed in range(1, 7)]
    values = [compute_importance(rerun.booster, *read_test_jets(rerun))[2] for rerun in reruns]
    entry, spread = analysis.shap["top"].importance["tau32_b2"], np.std(values, ddof=1)
    assert spread > 3 * entry.statistical_error
    assert spread / 2.5 < entry.error < spread * 2.5


def test_importance_with_classes_is_that_of_centered_logits(multiclass_tagger):
    expected = compute_importance(multiclass_tagger.booster, *read_test_jets(multiclass_tagger))
    summaries = toptag.analyze_tagger(multiclass_tagger, jobs=1).shap
    assert list(summaries) == ["top", "W", "qcd"]
    actual = [
        [s.importance[n].value for n in multiclass_tagger.features] for s in summaries.values()
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-5)

    matrix, weight = read_test_jets(multiclass_tagger)
    pairs = multiclass_tagger.booster.predict(matrix, pred_interactions=True)[:, :, 0, 0]
    expected = np.average(np.abs(pairs - pairs.mean(axis=1, keepdims=True)), 0, weight)
    np.testing.assert_allclose([s.main_effects["mass"] for s in summaries.values()], expected, 1e-3)
    low, high = summaries["W"].favored_ranges["mass"]
    assert 45 < low < 80 < high < 115


@pytest.mark.parametrize("fixture", ["tagger", "kfold_tagger"])
def test_interactions_and_main_effects_match_xgboost(fixture, request):
    tagger = request.getfixturevalue(fixture)
    matrix, weight = read_test_jets(tagger)
    fold = pd.read_parquet(tagger.directory / "test.parquet")["fold"]
    by_model = np.array([b.predict(matrix, pred_interactions=True) for b in tagger.boosters])
    expected = np.average(np.abs(by_model[fold, np.arange(len(fold))]), axis=0, weights=weight)
    summary = toptag.analyze_tagger(tagger, jobs=1).shap["top"]
    np.testing.assert_allclose(list(summary.main_effects.values()), expected.diagonal()[:-1], 1e-3)
    assert len(summary.interactions) == 6
    for pair, entry in summary.interactions.items():
        cell = tuple(map(tagger.features.index, pair))
        assert entry.value == pytest.approx(2 * expected[cell], abs=1e-4)


def test_favored_ranges_are_the_mass_peak_and_low_tau32(analysis):
    summary = analysis.shap["top"]
    low, high = summary.favored_ranges["mass"]
    assert 130 < low < 160 and 180 < high < 220
    low, high = summary.favored_ranges[summary.names[1]]
    assert low == -math.inf and 0.4 < high < 0.65


def test_group_separations_add_up_to_the_difference_of_mean_margins(tagger, analysis):
    test = pd.read_parquet(tagger.directory / "test.parquet")
    test["margin"] = tagger.booster.predict(read_test_jets(tagger)[0], output_margin=True)
    means = {
        label: np.average(g["margin"], weights=g["weight"]) for label, g in test.groupby("label")
    }
    separation = analysis.groups["top"].separation
    assert list(separation)[:2] == ["jet mass", "N-subjettiness"]
    total = sum(entry.value for entry in separation.values())
    assert total == pytest.approx(means["top"] - means["qcd"], rel=1e-4)
    assert all(entry.retraining_error > 0 for entry in separation.values())


def test_analysis_in_a_notebook_shows_auc_and_ranks(tagger, analysis):
    assert str(tagger.performance.auc) in analysis._repr_html_()
    assert "worst rank" in analysis.shap["top"]._repr_html_()
