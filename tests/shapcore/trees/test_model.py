"""`explainer.model`."""

import numpy as np
import shap
from sklearn.ensemble import RandomForestRegressor

from shapcore import TreeExplainer


def test_predict_tree_limit_and_raw_output_match_margin(booster, rows, predict_margin):
    model = TreeExplainer(booster, rows[:5], "probability").model
    expected = predict_margin(booster, rows, iteration_range=(0, 2))
    np.testing.assert_allclose(model.predict(rows, output="raw", tree_limit=2), expected, atol=1e-6)
    assert model.predict(rows[0]).shape == ()


def test_node_arrays_match_shap(rows, target):
    forest = RandomForestRegressor(3, max_depth=5, random_state=0).fit(np.nan_to_num(rows), target)
    actual, expected = TreeExplainer(forest).model, shap.TreeExplainer(forest).model
    for name in ("children_left", "children_right", "node_sample_weight"):
        np.testing.assert_array_equal(getattr(actual, name), getattr(expected, name))
    is_split = expected.children_left >= 0
    np.testing.assert_array_equal(actual.features[is_split], expected.features[is_split])
    np.testing.assert_allclose(
        actual.thresholds[is_split], expected.thresholds[is_split], rtol=2e-7
    )
    np.testing.assert_allclose(actual.values[~is_split], expected.values[~is_split])
