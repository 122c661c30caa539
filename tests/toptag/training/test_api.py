"""Training, prediction, comparison and export on flat tables."""

import json
from types import SimpleNamespace

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import uproot
from scipy.special import expit, logit, ndtr
from sklearn.metrics import roc_auc_score

import toptag
from shapcore import InputError
from toptag.training.held_out import read_test_jets, read_training_sample

FEATURES = ["a", "b", "c"]
VARIANTS = {
    "binary": {},
    "folds": {"cross_validation": 3},
    "multiclass": {"signal": "top", "classes": [2, 0, 1]},
    "multiclass folds": {"signal": "top", "classes": "2,0,1", "cross_validation": 2},
}


@pytest.fixture(scope="module")
def runs(tmp_path_factory, make_flat_table, flat_config):
    runs = {}
    for name, settings in VARIANTS.items():
        table = make_flat_table(class_count=3 if "classes" in settings else 2)
        path = tmp_path_factory.mktemp("run")
        tagger = toptag.train(table, path, config=flat_config | settings, jobs=1)
        runs[name] = SimpleNamespace(table=table, path=path, tagger=tagger)
    return runs


@pytest.mark.parametrize("name", ["binary", "folds"])
def test_train_on_gaussians_reaches_optimal_auc(runs, name):
    auc = runs[name].tagger.performance.auc
    assert auc.value == pytest.approx(ndtr(2 / np.sqrt(2)), abs=0.01 + 2 * auc.error)
    test = runs[name].table.join(toptag.predict(runs[name].path, runs[name].table))
    test = test.query("split == 'test'")
    assert auc.value == pytest.approx(roc_auc_score(test.y, test.score, sample_weight=test.w))


@pytest.mark.parametrize("suffix", ["csv", "parquet", "root"])
def test_train_gives_same_tagger_for_all_table_formats(runs, flat_config, tmp_path, suffix):
    table, path = runs["binary"].table, tmp_path / f"table.{suffix}"
    if suffix == "root":
        with uproot.recreate(path) as file:
            file["jets"] = {name: column.to_numpy() for name, column in table.items()}
    else:
        getattr(table, f"to_{suffix}")(path, index=False)
    tagger = toptag.train(path, tmp_path / "run", config=flat_config, jobs=1)
    assert tagger.features == FEATURES
    assert tagger.performance.auc.value == pytest.approx(
        runs["binary"].tagger.performance.auc.value
    )


def test_predict_names_split_of_rows_in_any_order_without_labels(runs, make_flat_table):
    run = runs["binary"]
    rows = pd.concat([make_flat_table(100, seed=1), run.table[::-1]], ignore_index=True)[FEATURES]
    scores = toptag.predict(run.path, rows)
    assert set(scores.split[:100]) == {"new"}
    shares = scores.split[100:].value_counts(normalize=True).to_dict()
    assert shares == pytest.approx({"train": 0.6, "validation": 0.2, "test": 0.2}, abs=0.04)
    assert set(rows.a[scores.split == "test"]) == set(pd.read_parquet(run.path / "test.parquet").a)
    fitted_scores = read_training_sample(run.path).score
    assert sorted(scores.score[scores.split == "train"]) == sorted(fitted_scores)


def test_predict_with_folds_uses_held_out_model_or_mean_margin(runs, make_flat_table):
    run, new_table = runs["folds"], make_flat_table(100, seed=1)
    scores = toptag.predict(run.path, run.table)
    assert set(scores.split) == {"test"}
    by_fold = np.array(
        [model.inplace_predict(run.table[FEATURES]) for model in run.tagger.boosters]
    )
    np.testing.assert_array_equal(scores.score, by_fold[scores.fold, np.arange(len(scores))])
    np.testing.assert_array_equal(run.tagger.score(run.table), scores.score)
    margins = [logit(model.inplace_predict(new_table[FEATURES])) for model in run.tagger.boosters]
    new_scores = toptag.predict(run.path, new_table)
    np.testing.assert_allclose(new_scores.score, expit(np.mean(margins, axis=0)), atol=1e-5)
    assert set(new_scores.split) == {"new"}


def test_cross_validation_of_random_labels_gives_auc_near_half(
    make_flat_table, flat_config, tmp_path
):
    table = make_flat_table().assign(y=np.random.default_rng(1).integers(2, size=2000))
    toptag.train(table, tmp_path, config=flat_config | {"cross_validation": 3}, jobs=1)
    assert roc_auc_score(table.y, toptag.predict(tmp_path, table).score) < 0.54


def test_predict_with_classes_gives_probability_by_label(runs):
    run = runs["multiclass"]
    scores = toptag.predict(run.path, run.table)
    assert list(scores.columns[:4]) == ["score_2", "score_0", "score_1", "split"]
    np.testing.assert_allclose(scores.filter(like="score_").sum(axis=1), 1, atol=1e-6)
    test = run.table.join(scores).query("split == 'test'")
    for label, auc in run.tagger.performance.class_aucs.items():
        expected = roc_auc_score(test.y == int(label), test[f"score_{label}"], sample_weight=test.w)
        assert auc.value == pytest.approx(expected)
        assert expected > 0.82


def test_predict_gives_nan_outside_selection_unless_extrapolating(runs, flat_config, tmp_path):
    table = runs["binary"].table.assign(mass=np.linspace(0, 200, 2000))
    toptag.train(table, tmp_path, config=flat_config | {"selection": "mass > 100"}, jobs=1)
    scores = toptag.predict(tmp_path, table)
    np.testing.assert_array_equal(scores.score.notna(), table.mass > 100)
    np.testing.assert_array_equal(scores.split != "new", table.mass > 100)
    assert toptag.predict(tmp_path, table[FEATURES], extrapolate=True).score.notna().all()


def test_selection_reads_users_event_split_and_fold_columns(runs, flat_config, tmp_path):
    event = np.arange(2000)
    table = runs["binary"].table.assign(event=event, split="kept", fold=event % 2)
    selection = "event < 1500 and split == 'kept' and fold == 0"
    toptag.train(table, tmp_path, config=flat_config | {"selection": selection}, jobs=1)
    is_known = toptag.predict(tmp_path, table).split.isin(["train", "validation", "test"])
    np.testing.assert_array_equal(is_known, (event < 1500) & (event % 2 == 0))


def test_predict_with_one_feature_never_calls_known_rows_new(runs, flat_config, tmp_path):
    table = runs["binary"].table
    config = flat_config | {"features": "a", "cross_validation": 2}
    toptag.train(table, tmp_path, config=config, jobs=1)
    reordered = toptag.predict(tmp_path, table[::-1])
    assert reordered.split.isna().all()
    np.testing.assert_array_equal(reordered.score[::-1], toptag.predict(tmp_path, table).score)
    assert set(toptag.predict(tmp_path, pd.DataFrame({"a": [0.25, 1.5]})).split) == {"new"}


def test_predict_on_table_without_rows_returns_no_rows(runs, tmp_path):
    runs["binary"].table[:0].to_parquet(path := tmp_path / "empty.parquet")
    assert toptag.predict(runs["binary"].path, path, tmp_path / "scores.parquet").empty


def test_predict_rejects_table_in_other_units_unless_extrapolating(runs):
    run = runs["binary"]
    table = run.table.assign(a=1000 * run.table.a)
    with pytest.raises(InputError, match=r"median of a is .* units used in training"):
        toptag.predict(run.path, table)
    with pytest.raises(InputError, match="median of a"):
        run.tagger.score(table)
    expected = run.tagger.booster.inplace_predict(table[FEATURES])
    np.testing.assert_array_equal(toptag.predict(run.path, table, extrapolate=True).score, expected)


def test_predict_rejects_table_in_larger_units_but_accepts_single_small_value(runs):
    run = runs["binary"]
    table = run.table.assign(a=run.table.a / 1000)
    with pytest.raises(InputError, match=r"median of \|a\| is .* units used in training"):
        toptag.predict(run.path, table)
    assert toptag.predict(run.path, table[:1]).score.notna().all()


def test_predict_keeps_event_numbers_and_never_replaces_other_scores(
    runs, make_flat_table, tmp_path
):
    run, path, out = runs["binary"].path, tmp_path / "new.parquet", tmp_path / "scores.parquet"
    make_flat_table(200, seed=1).assign(event=range(1000, 1200)).to_parquet(path)
    toptag.predict(run, path, out)
    scores = toptag.predict(run, path, out)
    assert list(scores.event_number) == list(range(1000, 1200))
    make_flat_table(200, seed=2).to_parquet(path)
    with pytest.raises(InputError, match="another --out"):
        toptag.predict(run, path, out)
    pd.testing.assert_frame_equal(pd.read_parquet(out), scores)


@pytest.mark.parametrize("name", VARIANTS)
def test_export_reproduces_scores_of_new_jets(runs, make_flat_table, tmp_path, name):
    run, table = runs[name], make_flat_table(200, seed=1)
    table.loc[::5, "a"] = np.nan
    toptag.export_onnx(run.path, tmp_path / "tagger.onnx")
    session = onnxruntime.InferenceSession(tmp_path / "tagger.onnx")
    (score,) = session.run(["score"], {"features": table[FEATURES].to_numpy(np.float32)})
    np.testing.assert_allclose(
        score, toptag.predict(run.path, table).filter(like="score"), atol=1e-5
    )
    classes = json.loads(session.get_modelmeta().custom_metadata_map["classes"])
    assert classes == (["2", "0", "1"] if "multiclass" in name else ["1"])


@pytest.mark.parametrize("name", VARIANTS)
def test_load_restores_tagger_and_stored_jets_reproduce_performance(runs, name):
    run = runs[name]
    tagger = toptag.Tagger.load(run.path)
    assert tagger.performance == run.tagger.performance
    assert read_test_jets(run.path).compute_performance([0.3, 0.5]) == tagger.performance
    assert str(tagger.performance.auc) in str(tagger)
    assert str(tagger.performance.auc) in tagger._repr_html_()


def test_saved_copy_scores_jets_without_claiming_that_they_are_new(runs, tmp_path):
    run = runs["binary"]
    run.tagger.save(tmp_path)
    scores = toptag.predict(tmp_path, run.table)
    np.testing.assert_array_equal(scores.score, run.tagger.score(run.table))
    assert scores.split.isna().all()


@pytest.mark.parametrize("name", ["binary", "folds"])
def test_saved_copy_gives_shap_values_of_run(runs, make_flat_table, tmp_path, name):
    run, table = runs[name], make_flat_table(20, seed=1)
    run.tagger.save(tmp_path)
    expected = toptag.compute_shap_values(run.path, table, jobs=1).values
    actual = toptag.compute_shap_values(tmp_path, table, jobs=1).values
    np.testing.assert_allclose(actual, expected, atol=1e-6)


def test_compare_error_includes_spread_of_retrained_models(runs):
    run = runs["binary"]
    test = pd.read_parquet(run.path / "test.parquet")
    aucs = [
        roc_auc_score(
            test.label == "1", model.inplace_predict(test[FEATURES]), sample_weight=test.weight
        )
        for model in run.tagger.retrained_boosters
    ]
    comparison = toptag.compare(run.path, run.path)
    assert comparison.auc.error == pytest.approx(np.sqrt(2) * np.std(aucs, ddof=1))
    assert comparison.auc.error > 0
    assert comparison.includes_retraining


def test_compare_requires_same_classes(runs):
    assert toptag.compare(runs["multiclass"].path, runs["multiclass folds"].path).p_value > 0.001
    with pytest.raises(InputError, match=r"tested on 1 against 0, and .* the classes 0, 1, 2"):
        toptag.compare(runs["binary"].path, runs["multiclass"].path)


def test_train_matches_labels_and_columns_in_any_case(runs, flat_config, tmp_path):
    table = runs["binary"].table.rename(columns={"a": "Jet mass", "c": "tau"})
    table["y"] = np.where(table.y, "<b>Sig</b>", "QCD")
    settings = {"features": "jet mass, b, tau", "signal": "<b>sig</b>", "background": "qcd"}
    tagger = toptag.train(table, tmp_path, config=flat_config | settings, jobs=1)
    assert tagger.features == ["Jet mass", "b", "tau"]
    assert "<b>" not in tagger._repr_html_()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"features": "a,d"}, "'d'"),
        ({"features": "a,y"}, "y is truth or bookkeeping"),
        ({"features": "a,score"}, "score is the name of an output"),
        ({"features": "a,m [GeV]"}, "XGBoost allows no"),
        ({"selection": "pt > 1"}, "'pt'"),
        ({"selection": "a >"}, "selection: cannot parse"),
        ({"signal": 7}, "no jets labeled 7, only 0, 1"),
        ({"background": [0, 1]}, "1 is the signal"),
        ({"classes": "0,1"}, "classes replaces signal"),
        ({"signal": "top", "classes": "0,0"}, "two or more labels"),
        ({"cross_validation": 1}, "cross_validation"),
        ({"cross_validation": 3, "decorrelate": 0.1}, "decorrelate needs"),
        ({"match": 0.8}, "use --match none"),
    ],
)
def test_train_rejects_invalid_settings(make_flat_table, flat_config, tmp_path, settings, message):
    table = make_flat_table(200).assign(**{"score": 0.5, "m [GeV]": 1.0})
    with pytest.raises(InputError, match=message):
        toptag.train(table, tmp_path / "run", config=flat_config | settings)
    assert not (tmp_path / "run").exists()


def test_train_on_table_without_features_names_option(make_flat_table, tmp_path):
    with pytest.raises(InputError, match="--features a,b,c"):
        toptag.train(make_flat_table(200), tmp_path, config={"columns": {"label": "y"}})
