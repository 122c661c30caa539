"""The LightGBM reader, against LightGBM's own predictions and SHAP values."""

from functools import partial

import lightgbm
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import shap

from shapcore import InputError, TreeExplainer

QUIET = {
    "verbose": -1,
    "num_threads": 1,
    "num_leaves": 12,
    "min_data_per_group": 5,
    "cat_smooth": 1,
}


def train_booster(frame, target, rounds=5, **parameters):
    return lightgbm.train(QUIET | parameters, lightgbm.Dataset(frame, target), rounds)


@pytest.fixture
def assert_matches_booster(assert_matches_library):
    def check(booster, frame, model=None):
        assert_matches_library(model or booster, partial(booster.predict, raw_score=True), frame)
        explainer = TreeExplainer(model or booster)
        expected = booster.predict(frame, pred_contrib=True).reshape(
            len(frame), -1, frame.shape[1] + 1
        )
        values = np.atleast_3d(explainer.shap_values(frame))
        np.testing.assert_allclose(values, expected[:, :, :-1].transpose(0, 2, 1), atol=1e-10)
        np.testing.assert_allclose(explainer.expected_value, expected[0, :, -1], atol=1e-10)

    return check


@pytest.mark.parametrize(
    ("parameters", "scale"),
    [
        ({}, "prediction"),
        ({"boosting": "dart"}, "prediction"),
        ({"reg_sqrt": True}, "signed square root"),
        ({"objective": "poisson"}, "log"),
        ({"objective": "binary", "is_unbalance": True}, "log-odds"),
        ({"objective": "binary", "sigmoid": 2}, "scaled log-odds"),
        ({"objective": "multiclass", "num_class": 3}, "softmax logit"),
        ({"objective": "multiclassova", "num_class": 3}, "log-odds"),
        ({"objective": lambda raw, data: (raw - data.get_label(), np.ones(len(raw)))}, "margin"),
        ({"min_gain_to_split": 1e9}, "prediction"),
    ],
)
def test_reader_objective_matches_library(assert_matches_booster, events, parameters, scale):
    frame, target = events
    labels = np.digitize(target, [0, 1] if "num_class" in parameters else [0.5])
    booster = train_booster(frame, labels, **parameters)
    assert_matches_booster(booster, frame)
    assert TreeExplainer(booster).scale == scale
    if scale.endswith("log-odds"):
        model = TreeExplainer(booster, frame[:1], "probability").model
        np.testing.assert_allclose(model.predict(frame), booster.predict(frame))


@pytest.mark.parametrize("parameters", [{}, {"zero_as_missing": True}, {"use_missing": False}])
def test_reader_boundary_values_match_library(
    assert_matches_booster, make_threshold_rows, events, parameters
):
    frame, target = events
    booster = train_booster(frame, target + (frame.met == 0), **parameters)
    splits = booster.trees_to_dataframe().dropna(subset="threshold").query("threshold < 1e30")
    features = [booster.feature_name().index(name) for name in splits.split_feature]
    tolerance = float(np.float32(1e-35))
    special = [np.nan, 0, tolerance, -tolerance, 1e-36, 2e-35, -2e-35, np.inf, -np.inf, 1e305]
    probes = [frame[:20].assign(**{name: value}) for name in frame for value in special]
    probes.append(make_threshold_rows(frame, features, splits.threshold))
    assert_matches_booster(booster, pd.concat(probes))
    sparse = scipy.sparse.csr_matrix(frame.to_numpy())
    np.testing.assert_allclose(
        TreeExplainer(booster).model.predict(sparse), booster.predict(sparse)
    )


@pytest.mark.parametrize("is_ordered", [False, True])
def test_reader_categories_match_library(
    assert_matches_booster, categorical_events, is_ordered, tmp_path
):
    frame, target = categorical_events
    frame = frame.assign(pdg=frame.pdg.cat.as_ordered() if is_ordered else frame.pdg)
    booster = train_booster(frame, target)
    cells = frame.cell.astype(object).mask(frame.index % 9 == 1, "new").mask(frame.index % 9 == 2)
    other = frame.assign(
        cell=cells.astype("category"), pdg=frame.pdg.cat.set_categories([211, 13, -11])
    )
    booster.save_model(path := tmp_path / "model.txt")
    path.write_bytes(b"\xef\xbb\xbf" + path.read_bytes().replace(b"\n", b"\r\n"))
    for model in (booster, path):
        assert_matches_booster(booster, other, model)
    explainer = TreeExplainer(booster)
    np.testing.assert_allclose(explainer.model.predict(other.iloc[:, ::-1]), booster.predict(other))
    masked = TreeExplainer(booster, shap.maskers.Independent(other[:50]))
    assert masked.expected_value == pytest.approx(booster.predict(other[:50]).mean())
    codes = np.array([[0, code, 0, 1] for code in (*range(72), np.nan, -1, -0.5, 2.7, 500)])
    np.testing.assert_allclose(explainer.model.predict(codes), booster.predict(codes))
    with pytest.raises(InputError, match="trained with 2 category column"):
        explainer.shap_values(frame.astype({"pdg": int}))


def test_reader_random_forest_explains_mean(assert_matches_library, events):
    booster = train_booster(*events, boosting="rf", bagging_freq=1, bagging_fraction=0.7)
    assert_matches_library(booster, booster.predict, events[0])
    assert_matches_library(booster, partial(booster.predict, num_iteration=2), events[0], rounds=2)


def test_reader_early_stopping_follows_predict(assert_matches_booster, events):
    frame, target = events
    data = lightgbm.Dataset(frame, target)
    booster = lightgbm.train(
        QUIET | {"early_stopping_round": 2},
        data,
        valid_sets=[data.create_valid(frame, -target)],
        keep_training_booster=True,
    )
    assert TreeExplainer(booster).rounds == booster.best_iteration < booster.current_iteration()
    assert_matches_booster(booster, frame)


def test_reader_weighted_estimator_matches_library(assert_matches_booster, events):
    frame, target = events
    model = lightgbm.LGBMClassifier(n_estimators=4, class_weight={0: 1, 1: 9}, n_jobs=1, verbose=-1)
    assert_matches_booster(model.fit(frame, (target > 0).astype(int)).booster_, frame, model)


def test_reader_integer_array_is_rounded_to_float32():
    rows = 2**30 + 128 * np.arange(200)[:, None]
    booster = train_booster(rows, np.arange(200.0))
    probes = rows + 64
    np.testing.assert_allclose(
        TreeExplainer(booster).model.predict(probes), booster.predict(probes)
    )


def test_reader_unsupported_model_raises(events, tmp_path):
    (path := tmp_path / "model.txt").write_text(train_booster(*events).model_to_string()[:2000])
    for model, message in [
        (train_booster(*events, linear_tree=True), "linear leaves"),
        (lightgbm.LGBMRegressor(), "not fitted"),
        (lightgbm.CVBooster(), "`boosters`"),
        (path, "not a complete model file"),
    ]:
        with pytest.raises(InputError, match=message):
            TreeExplainer(model)


def test_groups_accept_column_names_with_spaces():
    values = np.random.default_rng(0).normal(size=(200, 3))
    frame = pd.DataFrame(values, columns=["jet pt", "jet eta", "mass"])
    booster = train_booster(frame, values.prod(axis=1))
    by_name = TreeExplainer(booster, groups={"jet": ["jet pt", "jet eta"]})
    by_index = TreeExplainer(booster, groups={"jet": [0, 1]})
    np.testing.assert_array_equal(by_name.shap_values(frame), by_index.shap_values(frame))
