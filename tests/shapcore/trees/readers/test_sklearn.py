"""The scikit-learn reader, against scikit-learn's predictions and shap's values."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import shap
from sklearn import ensemble, tree
from sklearn.base import clone, is_classifier
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline

from shapcore import InputError, TreeExplainer

FORESTS = [
    tree.DecisionTreeRegressor(max_depth=7),
    tree.DecisionTreeClassifier(max_depth=7, class_weight="balanced", ccp_alpha=0.003),
    ensemble.RandomForestClassifier(3, class_weight="balanced_subsample"),
    ensemble.ExtraTreesRegressor(3, max_leaf_nodes=30),
]
HISTOGRAM_BOOSTERS = [
    ensemble.HistGradientBoostingRegressor(
        max_iter=30, early_stopping=True, tol=0.3, n_iter_no_change=2
    ),
    ensemble.HistGradientBoostingClassifier(max_iter=4, class_weight="balanced"),
]
BOOSTERS = [
    ensemble.GradientBoostingRegressor(n_estimators=50, n_iter_no_change=2, tol=0.1, subsample=0.7),
    ensemble.GradientBoostingRegressor(n_estimators=4, loss="quantile"),
    ensemble.GradientBoostingRegressor(n_estimators=4, init="zero"),
    ensemble.GradientBoostingClassifier(n_estimators=4),
]


def fit_clone(model, frame, target, bins=(0,), **parameters):
    labels = np.digitize(target, bins) if is_classifier(model) else target
    return clone(model).set_params(random_state=0, **parameters).fit(frame, labels)


def get_raw_method(model):
    names = ("decision_function", "predict_proba", "predict")
    return next(getattr(model, name) for name in names if hasattr(model, name))


@pytest.mark.parametrize("bins", [[0], [0, 1]])
@pytest.mark.parametrize("model", FORESTS + HISTOGRAM_BOOSTERS + BOOSTERS, ids=repr)
def test_reader_estimator_matches_library(assert_matches_library, events, model, bins):
    frame = events[0].fillna(0) if model in BOOSTERS else events[0]
    fitted = fit_clone(model, frame, events[1], bins)
    assert_matches_library(fitted, get_raw_method(fitted), frame)


@pytest.mark.parametrize("model", FORESTS + HISTOGRAM_BOOSTERS + BOOSTERS[:2], ids=repr)
def test_reader_path_dependent_matches_shap(events, model):
    frame = events[0].fillna(0)
    fitted = fit_clone(model, frame, events[1])
    expected = shap.TreeExplainer(fitted).shap_interaction_values(frame[:10])
    actual = TreeExplainer(fitted).shap_interaction_values(frame[:10])
    np.testing.assert_allclose(actual, expected, atol=1e-9, strict=True)


def test_reader_boundary_values_match_library(assert_matches_library, make_threshold_rows, events):
    frame, target = events
    exact = fit_clone(FORESTS[0], frame, target)
    is_split = (exact.tree_.feature >= 0) & np.isfinite(exact.tree_.threshold)
    probes = make_threshold_rows(
        frame, exact.tree_.feature[is_split], exact.tree_.threshold[is_split]
    )
    special = [frame[:20].assign(**{name: np.nan}) for name in frame]
    assert_matches_library(exact, exact.predict, pd.concat([probes, *special]))
    binned = fit_clone(HISTOGRAM_BOOSTERS[0], frame, target + 9 * frame.eta.isna())
    nodes = binned._predictors[0][0].nodes
    nodes = nodes[(nodes["is_leaf"] == 0) & np.isfinite(nodes["num_threshold"])]
    probes = make_threshold_rows(frame, nodes["feature_idx"], nodes["num_threshold"])
    special += [frame[:20].assign(**{name: v}) for name in frame for v in (np.inf, -np.inf)]
    assert_matches_library(binned, binned.predict, pd.concat([probes, *special]))


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")  # in a forest's fit
@pytest.mark.parametrize("model", FORESTS + HISTOGRAM_BOOSTERS, ids=repr)
def test_reader_categories_match_library(assert_matches_library, categorical_events, model):
    frame, target = categorical_events
    frame = frame.assign(cell=frame.cell.mask(frame.index % 20 == 1))
    fitted = fit_clone(model, frame, target, categorical_features="from_dtype")
    other = frame.assign(cell=frame.cell.cat.rename_categories({"μ3": "new"}))
    assert_matches_library(fitted, get_raw_method(fitted), other)
    explain = TreeExplainer(fitted).shap_values
    np.testing.assert_allclose(explain(other.iloc[1]), explain(other)[1], atol=1e-12)
    array = frame.assign(cell=10.0 * frame.cell.cat.codes + 10).to_numpy(float)
    fitted = fit_clone(model, array, target, categorical_features=[1, 3])
    actual = TreeExplainer(fitted).model.predict(array)
    np.testing.assert_allclose(actual, get_raw_method(fitted)(array), atol=1e-12)


def test_reader_numeric_category_column_is_read_as_values(categorical_events):
    frame = categorical_events[0].drop(columns="cell")
    model = fit_clone(FORESTS[0], frame, categorical_events[1])
    np.testing.assert_allclose(TreeExplainer(model).model.predict(frame), model.predict(frame))


def test_reader_multiple_targets_concatenate_classes(assert_matches_library, events):
    frame, target = events
    model = clone(FORESTS[2]).fit(frame, np.c_[target > 0, np.digitize(target, [0, 1])])
    assert_matches_library(model, lambda rows: np.hstack(model.predict_proba(rows)), frame)


@pytest.mark.parametrize("max_features", [1.0, 0.5])
def test_reader_isolation_forest_gives_path_length(assert_matches_library, events, max_features):
    model = ensemble.IsolationForest(n_estimators=4, max_features=max_features, random_state=0)
    model.fit(events[0])
    normalization = 2 * (np.log(255) + np.euler_gamma) - 2 * 255 / 256
    assert_matches_library(
        model, lambda X: -normalization * np.log2(-model.score_samples(X)), events[0]
    )


def test_reader_exponential_loss_gives_probability(events):
    frame = events[0].fillna(0)
    model = fit_clone(BOOSTERS[3], frame, events[1], loss="exponential")
    actual = TreeExplainer(model, frame[:1], "probability").model.predict(frame)
    np.testing.assert_allclose(actual, model.predict_proba(frame)[:, 1])
    with pytest.raises(InputError, match="'eta' of X has NaN"):
        TreeExplainer(model).shap_values(events[0])


def test_reader_sparse_entries_are_zero(events):
    sparse = scipy.sparse.csr_array(events[0].fillna(0).clip(0).to_numpy())
    model = fit_clone(FORESTS[0], sparse, events[1])
    np.testing.assert_allclose(TreeExplainer(model).model.predict(sparse), model.predict(sparse))


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (make_pipeline(clone(FORESTS[0])), "named_steps"),
        (GridSearchCV(FORESTS[0], {"max_depth": [1]}, cv=2), "best_estimator_"),
        (ensemble.AdaBoostRegressor(n_estimators=2), "cannot explain the type AdaBoostRegressor"),
        (ensemble.GradientBoostingRegressor(n_estimators=1, init=LinearRegression()), "init="),
    ],
)
def test_reader_unsupported_model_raises(events, model, message):
    with pytest.raises(InputError, match=message):
        TreeExplainer(model.fit(events[0].fillna(0), events[1]))


def test_reader_unfitted_model_raises():
    with pytest.raises(InputError, match="not fitted"):
        TreeExplainer(ensemble.RandomForestRegressor())
