import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from sklearn.metrics import confusion_matrix, roc_auc_score

import toptag
from shapcore import InputError

NAMES = ["tau32_b1", "mass"]


@pytest.fixture(scope="module")
def models(make_table, tmp_path_factory):
    directory, table = tmp_path_factory.mktemp("models"), make_table(labels=("qcd", "top", "W"))
    options = {"n_estimators": 15, "max_depth": 3, "n_jobs": 1}
    is_top, index = table["label"] == "top", table["label"].map({"W": 0, "qcd": 1, "top": 2})
    xgb.XGBClassifier(**options).fit(table[NAMES].to_numpy(), is_top).save_model(
        directory / "a.json"
    )
    xgb.XGBClassifier(**options).fit(table[NAMES], index).save_model(directory / "classes.json")
    model = lightgbm.LGBMClassifier(verbose=-1, **options).fit(table[NAMES], is_top)
    model.booster_.save_model(directory / "lightgbm.txt")
    return directory


def test_analyze_model_of_lightgbm_has_its_auc_and_shap_values(models, make_table, tmp_path):
    table, booster = make_table(800, seed=1), lightgbm.Booster(model_file=models / "lightgbm.txt")
    table = table.assign(y=(table["label"] == "top").astype(int)).drop(columns=["label", "weight"])
    table.to_csv(tmp_path / "jets.csv", index=False)
    settings = {"signal": 1, "columns.label": "y"}
    analysis = toptag.analyze_model(
        models / "lightgbm.txt", tmp_path / "jets.csv", overrides=settings
    )
    expected = roc_auc_score(table["y"], booster.predict(table[NAMES]))
    assert analysis.performance["1"].metrics.auc.value == pytest.approx(expected)
    values = np.abs(booster.predict(table[NAMES], pred_contrib=True))
    expected = pd.Series(values[:, 1]).groupby(table["y"]).mean().mean()
    entry = analysis.shap["1"].importance["mass"]
    assert entry.value == pytest.approx(expected)
    assert entry.retraining_error is None


def test_analyze_model_with_classes_has_its_confusion_matrix(models, make_table):
    table, labels = make_table(900, 1, ("qcd", "top", "W")), ["W", "qcd", "top"]
    scores = xgb.Booster(model_file=models / "classes.json").inplace_predict(table[NAMES])
    predicted = np.take(labels, scores.argmax(axis=1))
    expected = confusion_matrix(
        table["label"], predicted, labels=labels, sample_weight=table["weight"], normalize="true"
    )
    analysis = toptag.analyze_model(models / "classes.json", table, config={"classes": labels})
    actual = [
        [c.value for c in row.values()] for row in analysis.classes.metrics.confusion.values()
    ]
    np.testing.assert_allclose(actual, expected, atol=1e-6)


@pytest.mark.parametrize(
    ("file", "settings", "message"),
    [
        ("a.json", {}, "stores no feature names; list its 2 columns"),
        ("a.json", {"features": "mass"}, "has 2 inputs"),
        ("a.json", {"features": "tau32_b1,mas"}, "did you mean 'mass'"),
        ("a.json", {"features": NAMES, "signal": "W"}, "is low for W jets"),
        ("a.json", {"features": NAMES, "trials": 3}, "trials: does not apply"),
        ("a.json", {"features": NAMES, "selection": "mass < 0"}, "no jet passes"),
        ("lightgbm.txt", {"features": "mass,noise"}, "has the inputs tau32_b1, mass"),
        ("lightgbm.txt", {"classes": "top,qcd"}, "use --signal"),
        ("classes.json", {}, "has 3 outputs"),
        ("classes.json", {"classes": "top,W,qcd"}, "they match --classes W,qcd,top"),
        ("absent.json", {}, "absent.json"),
    ],
)
def test_explain_model_with_wrong_settings_names_the_cause_and_writes_nothing(
    models, make_table, tmp_path, file, settings, message
):
    table = make_table(300, 1, ("qcd", "top", "W"))
    with pytest.raises(InputError, match=message):
        toptag.explain_model(models / file, table, tmp_path / "out", config=settings)
    assert not list(tmp_path.iterdir())


def test_analyze_model_of_tmva_explains_its_responses(reference_data):
    directory = reference_data / "models/tmva"
    reference = json.loads((directory / "reference.json").read_text())
    responses = np.array(reference["responses"]["adaboost"])
    table = pd.DataFrame(reference["rows"], columns=reference["columns"])
    table["label"] = np.where(responses > 0, "top", "gluon")
    analysis = toptag.analyze_model(directory / "adaboost.weights.xml", table)
    summary = analysis.shap["top"]
    outputs = summary.base_values + summary.values.sum(axis=1)
    np.testing.assert_allclose(np.sort(outputs), np.sort(responses), atol=1e-6)
    assert analysis.background_size > 0
