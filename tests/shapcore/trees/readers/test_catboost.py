"""The CatBoost reader, against CatBoost's own predictions and SHAP values."""

from functools import partial

import catboost
import numpy as np
import pandas as pd
import pytest

from shapcore import InputError, TreeExplainer


def train_model(frame, target, eval_set=None, **parameters):
    defaults = {"iterations": 6, "depth": 4, "thread_count": 1, "allow_writing_files": False}
    model = catboost.CatBoost(defaults | parameters)
    return model.fit(make_pool(frame, target), eval_set=eval_set, verbose=False)


def make_pool(frame, target=None):
    return catboost.Pool(frame, target, cat_features=list(frame.select_dtypes("category")))


@pytest.fixture
def assert_matches_model(assert_matches_library):
    def check(model, frame, source=None):
        assert_matches_library(source or model, partial(model.predict, thread_count=1), frame)
        explainer = TreeExplainer(source or model)
        expected = model.get_feature_importance(make_pool(frame), "ShapValues", thread_count=1)
        expected = expected.reshape(len(frame), -1, frame.shape[1] + 1)
        values = np.atleast_3d(explainer.shap_values(frame))
        np.testing.assert_allclose(values, expected[:, :, :-1].transpose(0, 2, 1), atol=1e-9)
        np.testing.assert_allclose(explainer.expected_value, expected[0, :, -1], atol=1e-9)

    return check


@pytest.mark.parametrize(
    ("parameters", "scale"),
    [
        ({"nan_mode": "Max"}, "prediction"),
        ({"loss_function": "Logloss", "class_weights": [1, 7]}, "log-odds"),
        ({"loss_function": "MultiClass"}, "softmax logit"),
    ],
)
def test_reader_objective_matches_library(assert_matches_model, events, parameters, scale):
    frame, target = events
    labels = np.digitize(target, [0] if scale == "log-odds" else [0, 1])
    model = train_model(frame, labels, **parameters)
    assert_matches_model(model, frame)
    assert TreeExplainer(model).scale == scale


@pytest.mark.parametrize("policy", ["Depthwise", "Lossguide"])
@pytest.mark.parametrize("loss", ["RMSE", "MultiClass"])
def test_reader_nested_trees_match_library(
    assert_matches_library, categorical_events, policy, loss
):
    """CatBoost's own values of these trees can miss its predictions, so covers are recounted."""
    frame, labels = categorical_events[0], np.digitize(categorical_events[1], [0, 2])
    model = train_model(frame, labels, grow_policy=policy, loss_function=loss, max_ctr_complexity=1)
    assert_matches_library(model, model.predict, frame)
    frame = frame[["jet pt", "eta"]]
    model = train_model(frame, labels, grow_policy=policy, loss_function=loss)
    recounted = TreeExplainer(model, frame, feature_perturbation="tree_path_dependent")
    np.testing.assert_allclose(
        TreeExplainer(model).shap_values(frame), recounted.shap_values(frame)
    )


def test_reader_boundary_values_match_library(assert_matches_model, make_threshold_rows, events):
    frame, target = events
    model = train_model(frame, target, border_count=7, depth=8)
    splits = [
        (k, b) for k, borders in model.get_borders().items() for b in borders if abs(b) < 1e30
    ]
    probes = [frame[:20].assign(**{name: v}) for name in frame for v in (np.nan, np.inf, -np.inf)]
    probes.append(make_threshold_rows(frame, *zip(*splits, strict=True)))
    assert_matches_model(model, pd.concat(probes))


@pytest.mark.parametrize(
    "parameters",
    [
        {},
        {"one_hot_max_size": 100},
        {"loss_function": "MultiClass"},
        {"simple_ctr": ["BinarizedTargetMeanValue:TargetBorderCount=3", "Counter"]},
        {"simple_ctr": ["Borders:TargetBorderCount=3"]},
    ],
)
def test_reader_categories_match_library(assert_matches_model, categorical_events, parameters):
    frame, target = categorical_events
    labels = np.digitize(target, [0, 2]) if "loss_function" in parameters else target
    model = train_model(frame, labels, max_ctr_complexity=1, **parameters)
    other = frame.assign(cell=frame.cell.cat.rename_categories({"μ3": "new"}))
    assert_matches_model(model, other)
    explainer = TreeExplainer(model)
    np.testing.assert_allclose(
        explainer.model.predict(other.to_numpy().tolist()), model.predict(other)
    )
    with pytest.raises(InputError, match="'cell' of X has a missing category"):
        explainer.shap_values(frame.assign(cell=None))


def test_reader_boolean_category_matches_library(events):
    frame = events[0].assign(is_tagged=events[1] > 0)
    model = catboost.CatBoostRegressor(3, thread_count=1, allow_writing_files=False, verbose=False)
    model.fit(frame, events[1], cat_features=["is_tagged"])
    np.testing.assert_allclose(TreeExplainer(model).model.predict(frame), model.predict(frame))


def test_reader_labels_of_any_length_match_library():
    random = np.random.default_rng(0)
    labels = [
        "".join(random.choice(list("abcdefgh"), size)) for size in (*range(70), 128, 129, 200)
    ]
    frame = pd.DataFrame({"label": pd.Categorical(labels * 4)})
    model = train_model(
        frame, np.tile(random.normal(size=73), 4), iterations=40, one_hot_max_size=99
    )
    expected = model.predict(frame)
    assert len(np.unique(expected)) > 20
    np.testing.assert_allclose(TreeExplainer(model).model.predict(frame), expected)


@pytest.mark.parametrize("file_format", ["cbm", "json"])
def test_reader_file_matches_library(
    assert_matches_model, categorical_events, file_format, tmp_path
):
    model = train_model(*categorical_events, max_ctr_complexity=1)
    model.save_model(str(path := tmp_path / "model"), format=file_format)
    assert_matches_model(model, categorical_events[0], path)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(InputError, match="not a complete model file"):
        TreeExplainer(path)


def test_reader_early_stopping_and_scale_match_library(assert_matches_library, events):
    frame, target = events
    model = train_model(frame, target, (frame, -target), early_stopping_rounds=2)
    model.set_scale_and_bias(0.5, 3.0)
    assert_matches_library(model, model.predict, frame)
    assert TreeExplainer(model).rounds == model.best_iteration_ + 1 < 6


def test_reader_pool_matches_frame(events):
    explain = TreeExplainer(train_model(*events)).shap_values
    np.testing.assert_array_equal(explain(make_pool(events[0])), explain(events[0]))


def test_reader_unsupported_model_raises(categorical_events):
    frame, _ = categorical_events
    parity = (frame.cell.cat.codes % 5 + frame.pdg.cat.codes) % 2
    combined = train_model(frame, parity, iterations=30, max_ctr_complexity=2)
    for model, message in [(combined, "max_ctr_complexity=1"), (catboost.CatBoost(), "not fitted")]:
        with pytest.raises(InputError, match=message):
            TreeExplainer(model)
