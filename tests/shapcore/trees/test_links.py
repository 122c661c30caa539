"""Values that are rescaled to probabilities and losses."""

import numpy as np
import pytest
import shap
from scipy.special import expit
from sklearn.ensemble import RandomForestClassifier

from shapcore import InputError, TreeExplainer


@pytest.mark.parametrize(("row_count", "background_size"), [(3, 70), (300, 5)])
@pytest.mark.parametrize(
    ("objective", "output"),
    [
        ("binary:logistic", "probability"),
        ("binary:logistic", "log_loss"),
        ("reg:squarederror", "log_loss"),
    ],
)
def test_rescaled_values_match_shap(
    train, rows, target, objective, output, row_count, background_size
):
    model = train(rows, target > 0, objective=objective)
    random = np.random.default_rng(1)
    X, background = random.normal(size=(row_count, 6)), random.normal(size=(background_size, 6))
    y = random.integers(2, size=row_count)
    explainer = TreeExplainer(model, background, output)
    reference = shap.TreeExplainer(model, background, output)
    explanation = explainer(X, y)
    np.testing.assert_allclose(explanation.values, reference.shap_values(X, y), atol=1e-6)
    sums = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(sums, reference.model.predict(X, y), atol=1e-6)
    np.testing.assert_allclose(sums, explainer.model.predict(X, y), atol=1e-10)
    pairs = explainer.shap_interaction_values(X, y)
    np.testing.assert_allclose(pairs.sum(axis=2), explanation.values, atol=1e-12)
    assert not explainer.exact and not explanation.exact


def test_rescaled_pairs_one_background_row_scale_raw_pairs(booster, rows):
    raw, rescaled = (TreeExplainer(booster, rows[:1], output) for output in ("raw", "probability"))
    margins = raw.model.predict(rows[:2])
    expected = raw.shap_interaction_values(rows[1]) * np.diff(expit(margins)) / np.diff(margins)
    np.testing.assert_allclose(rescaled.shap_interaction_values(rows[1]), expected, atol=1e-12)


def test_probability_equal_margins_use_derivative(write_model):
    model = write_model([(0, 0.5, (0, 1), (1, 1)), (1, 0.5, (0, 1), (-1, 1))], 2, "binary:logitraw")
    values = TreeExplainer(model, np.zeros((1, 2)), "probability").shap_values([1, 1])
    np.testing.assert_allclose(values, [0.25, -0.25])


def test_log_loss_expected_value_is_function_of_label(booster, rows):
    explainer, probabilities = (
        TreeExplainer(booster, rows, "log_loss"),
        booster.inplace_predict(rows),
    )
    assert explainer.expected_value(1) == pytest.approx(-np.log(probabilities).mean(), abs=1e-6)


def test_predict_proba_binary_model_has_both_classes(booster, rows):
    explanation = TreeExplainer(booster, rows[:20], "predict_proba")(rows)
    positive = booster.inplace_predict(rows)
    sums = explanation.values.sum(axis=1) + explanation.base_values
    np.testing.assert_allclose(sums, np.c_[1 - positive, positive], atol=1e-6)


def test_probability_forest_classifier_is_exact(rows, target):
    model = RandomForestClassifier(3, max_depth=3, random_state=0).fit(rows.copy(), target > 0)
    explainer = TreeExplainer(model, rows[:20], "probability")
    assert (explainer.exact, explainer.scale) == (True, "probability")
    np.testing.assert_allclose(explainer.model.predict(rows), model.predict_proba(rows.copy()))


@pytest.mark.parametrize(
    ("y", "message"), [(None, "pass them as y"), ([1], "y must"), ([1, -1], "0 to 1")]
)
def test_log_loss_invalid_labels_raise(booster, rows, y, message):
    with pytest.raises(InputError, match=message):
        TreeExplainer(booster, rows, "log_loss").shap_values(rows[:2], y)


@pytest.mark.parametrize("output", ["probability", "log_loss"])
def test_rescaling_softmax_model_raises(train, rows, target, output):
    model = train(rows, np.digitize(target, [0, 1]), objective="multi:softprob", num_class=3)
    with pytest.raises(InputError, match=r"'softmax logit'.*shapcore\.exact"):
        TreeExplainer(model, rows, output)
