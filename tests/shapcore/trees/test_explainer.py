"""The interface: options, aggregates, labels, threads and memory."""

import pickle
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
import shap
import xgboost

from shapcore import InputError, TreeExplainer


@pytest.fixture(params=["covers", "background"])
def background(request, rows):
    return rows[-40:] if request.param == "background" else None


def test_mean_interactions_signed_weights_match_average(booster, rows, background):
    explainer = TreeExplainer(booster, background)
    pairs = explainer.shap_interaction_values(rows)
    for weights in (None, np.random.default_rng(0).normal(1, 1, len(rows))):
        expected = np.average(np.abs(pairs), axis=0, weights=weights)
        np.testing.assert_allclose(explainer.mean_abs_interactions(rows, weights), expected)
        expected = np.average(pairs, axis=0, weights=weights)
        np.testing.assert_allclose(explainer.mean_interactions(rows, weights), expected)


def test_mean_interactions_multiple_outputs_add_axis(train, rows, target):
    explainer = TreeExplainer(train(rows, np.c_[target, target**2]))
    expected = np.abs(explainer.shap_interaction_values(rows)).mean(axis=0)
    np.testing.assert_allclose(explainer.mean_abs_interactions(rows), expected, strict=True)


@pytest.mark.parametrize("weights", [[1, 1], [1, np.nan, 1], [1, -2, 1], "abc"])
def test_mean_interactions_invalid_weights_raise(booster, rows, weights):
    with pytest.raises(InputError, match="weights"):
        TreeExplainer(booster).mean_abs_interactions(rows[:3], weights)


def test_interaction_values_selected_features_match_submatrix(booster, rows):
    explainer = TreeExplainer(booster, feature_names=list("abcdef"))
    expected = explainer.shap_interaction_values(rows)[:, [4, 1]][:, :, [4, 1]]
    for features in (["e", "b"], [4, 1]):
        actual = explainer.shap_interaction_values(rows, features=features)
        np.testing.assert_array_equal(actual, expected)
    with pytest.raises(InputError, match="features lists 'z'"):
        explainer.shap_interaction_values(rows, features=["z"])


def test_interaction_values_exceeding_memory_raise(booster, rows):
    with pytest.raises(InputError, match=r"288,000\.0 GB.*mean_abs_interactions"):
        TreeExplainer(booster).shap_interaction_values(np.broadcast_to(rows[0], (10**12, 6)))


def test_groups_as_players_differ_from_summed_values(write_model):
    conjunction = (0, 0.5, (0, 1), (1, 0.5, (0, 1), (2, 0.5, (0, 1), (6, 1))))
    model, groups = write_model([conjunction], 3), {"shape": ["C2", "D2"]}
    options = {"data": np.zeros((1, 3)), "feature_names": ["mass", "C2", "D2"]}
    as_one = TreeExplainer(model, groups=groups, **options)(np.ones((1, 3)))
    summed = TreeExplainer(model, **options).summed_shap_values(np.ones((1, 3)), groups)
    assert as_one.feature_names == ["shape", "mass"]
    np.testing.assert_allclose(as_one.values, [[3, 3]])
    np.testing.assert_allclose(summed, [[4, 2]])


@pytest.mark.filterwarnings("ignore:All-NaN slice")  # shap's color scale for the data of a group
def test_explanation_with_groups_keeps_ungrouped_data(booster, rows):
    frame = pd.DataFrame(rows, columns=list("abcdef"))
    explainer = TreeExplainer(booster, feature_names=list(frame), groups={"g": ["b", "c", "f"]})
    result = explainer(frame.iloc[:, ::-1])
    np.testing.assert_array_equal(result.data, frame.assign(g=np.nan)[result.feature_names])
    plt.switch_backend("agg")
    shap.plots.scatter(result[:, "a"], color=result[:, "d"], show=False)
    shap.plots.beeswarm(result, show=False)
    plt.close("all")


def test_background_without_max_samples_uses_all_rows(booster, predict_margin, rows):
    background = np.concatenate([np.tile(rows[:1], (5000, 1)), rows])
    whole = TreeExplainer(booster, background)
    assert whole.background_size == 5600
    assert whole.expected_value == pytest.approx(
        predict_margin(booster, background).mean(), abs=1e-6
    )
    first, again, other = (TreeExplainer(booster, rows, max_samples=50, seed=s) for s in (1, 1, 2))
    assert first.background_size == 50
    assert first.expected_value == again.expected_value != other.expected_value


def test_explanation_base_margin_replaces_intercept(booster, rows, background):
    offsets = np.linspace(-2, 2, len(rows))
    matrix, explainer = (
        xgboost.DMatrix(rows, base_margin=offsets),
        TreeExplainer(booster, background),
    )
    for result in (explainer(rows, base_margin=offsets), explainer(matrix)):
        total = result.base_values + result.values.sum(axis=1)
        np.testing.assert_allclose(total, booster.predict(matrix, output_margin=True), atol=5e-6)


def test_explanation_has_shap_shapes_and_scale(train, booster, rows, target):
    several = train(rows, np.digitize(target, [0, 1]), objective="multi:softprob", num_class=3)
    for model, scale in ((booster, "log-odds"), (several, "softmax logit")):
        for interactions in (False, True):
            actual = TreeExplainer(model)(rows[:9], interactions=interactions)
            reference = shap.TreeExplainer(model)(rows[:9], interactions=interactions)
            assert (actual.shape, actual.base_values.shape) == (
                reference.shape,
                reference.base_values.shape,
            )
            assert (actual.scale, actual.exact) == (scale, True)


@pytest.mark.parametrize(
    "plot",
    [
        lambda result: shap.plots.beeswarm(result, show=False),
        lambda result: shap.plots.bar(result, show=False),
        lambda result: shap.plots.waterfall(result[0], show=False),
        lambda result: shap.plots.scatter(result[:, "C2"], color=result, show=False),
        lambda result: shap.plots.heatmap(result, show=False),
    ],
)
def test_explanation_in_shap_plots_shows_names(booster, rows, plot):
    plt.switch_backend("agg")
    frame = pd.DataFrame(rows[:60], columns=["mass", "tau32", "C2", "D2", "N2", "M2"])
    plot(TreeExplainer(booster)(frame))
    assert any("C2" in text.get_text() for text in plt.gcf().findobj(plt.Text))
    plt.close("all")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"model_output": "probability"}, "needs the interventional game"),
        ({"model_output": "logloss"}, "did you mean 'log_loss'"),
        ({"link": shap.links.logit}, "link=logit"),
        ({"approximate": True}, "not supported"),
        ({"feature_perturbation": "interventional"}, "need a background"),
        ({"feature_perturbation": "intervention"}, "did you mean 'interventional'"),
        ({"data": np.empty((0, 6))}, "no rows"),
        ({"dtype": "float16"}, "'float64' or 'float32'"),
        ({"jobs": 0}, "jobs"),
        ({"missing": "?"}, "missing"),
        ({"feature_names": ["a"]}, "6 features"),
        ({"groups": {"a": [0, 1], "b": [1]}}, "twice"),
        ({"groups": [[2, 1]], "feature_names": [4, 2, 0, 1, 3, 5]}, "position and another's name"),
    ],
)
def test_explainer_invalid_option_raises(booster, options, message):
    with pytest.raises(InputError, match=message):
        TreeExplainer(booster, **options)


def test_explainer_any_thread_count_gives_same_results(booster, rows, background):
    many = np.tile(rows, (20, 1))
    one, three = (TreeExplainer(booster, background, jobs=jobs) for jobs in (1, 3))
    for method in ("shap_values", "shap_interaction_values", "mean_abs_interactions"):
        np.testing.assert_array_equal(getattr(one, method)(many), getattr(three, method)(many))


def test_explainer_concurrent_tree_limits_give_sequential_results(booster, rows, background):
    explainer, limits = TreeExplainer(booster, background), [1, 2, None, 5] * 10
    expected = [TreeExplainer(booster, background, rounds=k).shap_values(rows) for k in limits[:4]]
    with ThreadPoolExecutor(4) as executor:
        actual = list(executor.map(lambda k: explainer.shap_values(rows, tree_limit=k), limits))
    np.testing.assert_array_equal(actual, expected * 10)


def test_explainer_neutral_shap_keywords_change_nothing(booster, rows):
    keywords = {"link": shap.links.identity, "linearize_link": True, "enable_experimental": True}
    explainer = TreeExplainer(booster, rows[:9], **keywords)
    expected = TreeExplainer(booster, rows[:9]).shap_values(rows)
    np.testing.assert_array_equal(explainer.shap_values(rows, from_call=True), expected)
    np.testing.assert_array_equal(explainer.data, rows[:9])


def test_assert_additivity_wrong_scale_raises(booster, rows, predict_margin):
    explainer = TreeExplainer(booster)
    explainer.assert_additivity(explainer.shap_values(rows), predict_margin(booster, rows))
    with pytest.raises(InputError, match="scale 'log-odds'"):
        explainer.assert_additivity(explainer.shap_values(rows), booster.inplace_predict(rows))


def test_explainer_million_rows_uses_bounded_memory(booster, rows, background):
    explainer, frame = TreeExplainer(booster, background, jobs=2), pd.DataFrame(rows)
    explainer.mean_abs_interactions(frame)
    many = pd.DataFrame(np.tile(rows.astype(float), (1700, 1)))
    tracemalloc.start()
    try:
        explainer.mean_abs_interactions(many)
        output = explainer.shap_values(many).nbytes
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak - output < 10e6  # a float32 copy of the input would take 24 MB


def test_explainer_pickled_gives_same_values(booster, rows, background):
    explainer = TreeExplainer(booster, background)
    copy = pickle.loads(pickle.dumps(explainer))
    np.testing.assert_array_equal(copy.shap_values(rows), explainer.shap_values(rows))


def test_explainer_from_file_imports_no_large_library(booster, tmp_path):
    booster.save_model(path := tmp_path / "model.ubj")
    script = (
        "import sys, shapcore; shapcore.TreeExplainer(sys.argv[1]).shap_values([0] * 6);"
        "print(*{'matplotlib', 'pandas', 'shap', 'sklearn', 'xgboost'} & set(sys.modules))"
    )
    assert not subprocess.check_output([sys.executable, "-c", script, path]).strip()
