"""The XGBoost reader, against XGBoost's own margins."""

import json
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xgboost

from shapcore import InputError, TreeExplainer

SAVED = sorted(Path(__file__).with_name("xgboost_models").glob("*.json"))


@pytest.mark.parametrize(
    ("objective", "scale"),
    [
        *((name, "log-odds") for name in ("binary:logistic", "reg:logistic", "binary:logitraw")),
        *((name, "score") for name in ("binary:hinge", "rank:pairwise", "rank:ndcg", "rank:map")),
        *((name, "log") for name in ("count:poisson", "reg:gamma", "reg:tweedie")),
        *((f"survival:{name}", "log") for name in ("cox", "aft")),
        *((f"reg:{name}error", "prediction") for name in ("squared", "absolute")),
        ("reg:squaredlogerror", "prediction"),
        ("reg:expectileerror", "prediction"),
        ("reg:squaredlog1perror", "log1p"),
        ("reg:normal", "mean and log variance"),
        ("reg:pseudohubererror", "prediction"),
    ],
)
@pytest.mark.parametrize("intercept", [{}, {"base_score": 0.3}], ids=["fitted", "given"])
def test_reader_objective_matches_margin_and_scale(
    assert_additive, predict_margin, rows, target, objective, scale, intercept
):
    label = target > 0.5 if scale in ("log-odds", "score") else np.abs(target) + 0.1
    matrix = xgboost.DMatrix(rows, label, label_lower_bound=label, label_upper_bound=label)
    parameters = {"objective": objective, "expectile_alpha": 0.3, "nthread": 1, **intercept}
    with xgboost.config_context(verbosity=0):  # some of the objectives are deprecated
        model = xgboost.train(parameters, matrix, 2)
    assert_additive(model, rows[:30], predict_margin(model, rows[:30]))
    assert TreeExplainer(model).scale == scale


@pytest.mark.parametrize("base_score", [1e-5, 0.99999])
def test_reader_extreme_intercept_matches_margin(
    assert_additive, train, predict_margin, rows, target, base_score
):
    model = train(rows, target > 0, objective="binary:logistic", base_score=base_score)
    assert_additive(model, rows, predict_margin(model, rows))


@pytest.mark.parametrize("strategy", ["one_output_per_tree", "multi_output_tree"])
def test_reader_multiple_targets_match_margin(
    assert_additive, train, predict_margin, rows, target, strategy
):
    model = train(rows, np.c_[target + 5, -target, target**2], multi_strategy=strategy)
    assert_additive(model, rows, predict_margin(model, rows))


def test_reader_multiple_quantiles_are_labelled_margin(
    assert_additive, train, predict_margin, rows, target
):
    model = train(rows, target, objective="reg:quantileerror", quantile_alpha=[0.45, 0.55])
    assert_additive(model, rows, predict_margin(model, rows))
    assert TreeExplainer(model).scale == "margin"


@pytest.mark.parametrize("objective", ["multi:softprob", "multi:softmax"])
def test_reader_classes_with_parallel_trees_match_margin(
    assert_additive, train, predict_margin, rows, target, objective
):
    options = {"objective": objective, "num_class": 3, "num_parallel_tree": 2, "subsample": 0.6}
    model = train(rows, np.digitize(target, [0, 1]), **options)
    assert_additive(model, rows, predict_margin(model, rows))
    assert_additive(model, rows, predict_margin(model, rows, iteration_range=(0, 2)), rounds=2)


@pytest.mark.filterwarnings("ignore:.*dart")
def test_reader_dart_matches_margin(assert_additive, train, predict_margin, rows, target):
    model = train(rows, target, booster="dart", rate_drop=0.5, one_drop=1)
    assert_additive(model, rows, predict_margin(model, rows))
    assert_additive(model, rows, predict_margin(model, rows, iteration_range=(0, 3)), rounds=3)


def test_reader_pruned_nodes_are_ignored(
    assert_additive, assert_matches_enumeration, train, predict_margin, rows, target
):
    model = train(rows, target, tree_method="exact", gamma=8)
    assert b"2147483647" in b"".join(
        part.split(b"]")[0] for part in model.save_raw("json").split(b"split_indices")[1:]
    )
    assert_additive(model, rows, predict_margin(model, rows))
    assert_matches_enumeration(model, rows[:2])


@pytest.mark.parametrize("options", [{"rounds": 0}, {"gamma": 1e9}, {"max_depth": 1}])
def test_reader_few_splits_match_margin(
    assert_additive, train, predict_margin, rows, target, options
):
    model = train(rows, target, base_score=2, **options)
    assert_additive(model, rows, predict_margin(model, rows))


@pytest.mark.parametrize("kind", ["dart", "classes", "vector"])
@pytest.mark.parametrize("path", SAVED, ids=lambda path: path.stem)
def test_reader_older_formats_match_saved_margin(assert_additive, tmp_path, path, kind):
    saved = json.loads(path.read_text())[kind]
    model, rows = tmp_path / "model.json", np.array(saved["rows"])
    model.write_text(json.dumps(saved["model"]))
    if kind == "vector" and saved["model"]["version"] < [3, 2]:
        with pytest.raises(InputError, match="no usable covers; give background rows"):
            TreeExplainer(model)
        explainer = TreeExplainer(model, rows)
        total = explainer.shap_values(rows).sum(axis=1) + explainer.expected_value
        np.testing.assert_allclose(total, saved["margin"], atol=1e-6)
    else:
        assert_additive(model, rows, saved["margin"])


@pytest.mark.parametrize("suffix", ["json", "ubj"])
def test_reader_file_matches_booster(booster, rows, tmp_path, suffix):
    booster.save_model(path := tmp_path / f"model.{suffix}")
    expected = TreeExplainer(booster).shap_values(rows)
    for source in (path, str(path)):
        np.testing.assert_array_equal(TreeExplainer(source).shap_values(rows), expected)


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_reader_reencoded_json_matches_booster(booster, rows, tmp_path, encoding):
    text = json.dumps(json.loads(booster.save_raw("json")), indent=2)
    (path := tmp_path / "model.txt").write_text(text, encoding, newline="\r\n")
    expected = TreeExplainer(booster).shap_values(rows)
    np.testing.assert_array_equal(TreeExplainer(path).shap_values(rows), expected)


@pytest.mark.parametrize("stops_at_once", [False, True])
def test_reader_early_stopping_follows_predict(
    assert_additive, predict_margin, rows, target, stops_at_once, tmp_path
):
    model = xgboost.XGBRegressor(early_stopping_rounds=3, num_parallel_tree=2, n_jobs=1)
    held_out = -target[400:] if stops_at_once else target[400:]
    model.fit(rows[:400], target[:400], eval_set=[(rows[400:], held_out)], verbose=False)
    booster = model.get_booster()
    assert (model.best_iteration == 0) == stops_at_once
    assert TreeExplainer(model).rounds == model.best_iteration + 1 < TreeExplainer(booster).rounds
    assert_additive(model, rows[:50], model.predict(rows[:50]))
    assert_additive(booster, rows[:50], predict_margin(booster, rows[:50]))
    everything = booster.num_boosted_rounds()
    assert_additive(model, rows[:50], predict_margin(booster, rows[:50]), rounds=everything)
    model.save_model(path := tmp_path / "model.json")
    (reloaded := xgboost.XGBRegressor()).load_model(path)
    assert TreeExplainer(path).rounds == everything
    assert TreeExplainer(reloaded).rounds == model.best_iteration + 1


def test_tree_limit_multiclass_counts_trees(train, rows, target):
    model = train(rows, np.digitize(target, [0, 1]), objective="multi:softprob", num_class=3)
    expected = TreeExplainer(model, rounds=2).shap_values(rows)
    np.testing.assert_array_equal(TreeExplainer(model).shap_values(rows, tree_limit=6), expected)
    with pytest.raises(InputError, match="a multiple of 3"):
        TreeExplainer(model).shap_values(rows, tree_limit=4)


def test_additivity_check_different_margin_raises(booster, rows, monkeypatch):
    monkeypatch.setattr(
        xgboost.Booster, "inplace_predict", lambda _, X, **options: np.zeros(len(X))
    )
    explainer = TreeExplainer(booster)
    assert explainer.shap_values(rows, check_additivity=False).shape == rows.shape
    for explain in (explainer.shap_values, explainer):
        with pytest.raises(InputError, match="differ from the library's own output"):
            explain(rows)


def test_tree_limit_applies_to_one_call(booster, predict_margin, rows):
    explainer = TreeExplainer(booster, rounds=4)
    for limit, rounds in ((2, 2), (-1, 6), (1000, 6), (None, 4)):
        total = explainer.shap_values(rows, tree_limit=limit).sum(axis=1) + explainer.expected_value
        expected = predict_margin(booster, rows, iteration_range=(0, rounds))
        np.testing.assert_allclose(total, expected, atol=5e-6)
        assert explainer.rounds == rounds


def test_reader_random_forest_matches_margin(assert_additive, rows, target):
    model = xgboost.XGBClassifier(n_estimators=1, num_parallel_tree=5, subsample=0.7, n_jobs=1).fit(
        rows, target > 0
    )
    assert_additive(model, rows, model.predict(rows, output_margin=True))


def test_reader_ranker_matches_prediction(assert_additive, rows, target):
    frame = pd.DataFrame(rows).add_prefix("x").assign(qid=np.arange(len(rows)) // 20)
    model = xgboost.XGBRanker(n_estimators=3, n_jobs=1).fit(frame, target > 0)
    assert_additive(model, frame, model.predict(frame))


def test_reader_trees_without_dart_weight_have_weight_one(
    assert_additive, save_edited, booster, predict_margin, rows
):
    path = save_edited(
        lambda learner: learner["gradient_booster"]["model"].update(weight_drop=[1, 1])
    )
    assert_additive(path, rows, predict_margin(booster, rows))


def test_reader_expectiles_match_margin(assert_additive, tmp_path):
    """Each is stored as it is predicted, but its margin is the inverse softplus of a gap."""
    saved = json.loads(SAVED[-1].read_text())["expectiles"]
    (model := tmp_path / "model.json").write_text(json.dumps(saved["model"]))
    assert_additive(model, np.array(saved["rows"]), saved["margin"])
    assert TreeExplainer(model).scale == "expectile gaps"


def get_first_tree(learner):
    return learner["gradient_booster"]["model"]["trees"][0]


def set_leaf_to_nan(learner):
    get_first_tree(learner)["split_conditions"][-1] = float("nan")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda learner: learner["objective"].update(name="reg:new"), "objective 'reg:new'"),
        (set_leaf_to_nan, "a leaf is NaN"),
        (lambda learner: get_first_tree(learner)["left_children"].__setitem__(1, 0), "form trees"),
        (
            lambda learner: get_first_tree(learner)["left_children"].__setitem__(1, 9999),
            "form trees",
        ),
        (lambda learner: get_first_tree(learner)["split_indices"].__setitem__(0, 6), "6 features"),
        (lambda learner: get_first_tree(learner)["sum_hessian"].pop(), "not a complete model file"),
    ],
)
def test_reader_invalid_model_raises(save_edited, edit, message):
    with pytest.raises(InputError, match=f"edited.json.*{message}"):
        TreeExplainer(save_edited(edit))


def test_reader_invalid_file_raises(booster, tmp_path):
    path = tmp_path / "model.ubj"
    with pytest.raises(InputError, match=r"model\.ubj: No such file"):
        TreeExplainer(path)
    cut = [booster.save_raw(form)[:size] for form in ("ubj", "json") for size in (9, 2000, -1)]
    for content in (b"", b"[1]", b"{}", b"a,b\n1,2\n", pickle.dumps(booster), *cut):
        path.write_bytes(content)
        with pytest.raises(InputError, match="not a complete model file"):
            TreeExplainer(path)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_reader_unsupported_object_raises(train, booster, rows, target):
    for model, message in [
        (train(rows, target, booster="gblinear"), "no trees"),
        (xgboost.XGBClassifier(), "not fitted"),
        (xgboost.Booster(), "Booster is not fitted"),
        (rows, "cannot explain the type ndarray"),
    ]:
        with pytest.raises(InputError, match=message):
            TreeExplainer(model)
    with pytest.raises(InputError, match="from 1 to 6"):
        TreeExplainer(booster, rounds=7)
