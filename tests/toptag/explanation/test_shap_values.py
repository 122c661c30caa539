import numpy as np
import pandas as pd
import pytest
import xgboost as xgb
from scipy.special import expit, softmax

import toptag
from shapcore import InputError


def compute_margins(explanation):
    return explanation.base_values + explanation.values.sum(axis=1)


def test_compute_shap_values_without_inputs_matches_xgboost_on_test_jets(tagger):
    test = pd.read_parquet(tagger.directory / "test.parquet")[tagger.features]
    expected = tagger.booster.predict(xgb.DMatrix(test), pred_contribs=True)
    explanation = toptag.compute_shap_values(tagger.directory)
    np.testing.assert_allclose(explanation.values, expected[:, :-1], atol=1e-4)
    np.testing.assert_allclose(explanation.base_values, expected[:, -1], atol=1e-5)
    np.testing.assert_allclose(explanation[:, "mass"].data, test["mass"], rtol=1e-6)


def test_compute_shap_values_with_classes_adds_up_to_the_scores(multiclass_tagger, make_table):
    table = make_table(200, seed=1)
    explanation = toptag.compute_shap_values(multiclass_tagger, table)
    scores = softmax(compute_margins(explanation), axis=1)
    np.testing.assert_allclose(scores, multiclass_tagger.score(table), atol=1e-5)
    np.testing.assert_array_equal(explanation[:, :, "W"].values, explanation.values[:, :, 1])


def test_compute_shap_values_with_folds_uses_the_model_of_the_fold(kfold_tagger, make_table):
    stored = pd.read_parquet(kfold_tagger.directory / "test.parquet")["score"]
    margins = compute_margins(toptag.compute_shap_values(kfold_tagger))
    np.testing.assert_allclose(expit(margins), stored, atol=1e-5)

    known_and_new = pd.concat([make_table()[:100], make_table(100, seed=1)])
    margins = compute_margins(toptag.compute_shap_values(kfold_tagger, known_and_new))
    np.testing.assert_allclose(expit(margins), kfold_tagger.score(known_and_new), atol=1e-5)


def test_compute_shap_values_outside_the_domain_needs_extrapolate(tagger, make_table):
    table = make_table(100, seed=1).assign(jet_pt=1200.0)
    with pytest.raises(InputError, match="extrapolate"):
        toptag.compute_shap_values(tagger, table)
    assert len(toptag.compute_shap_values(tagger, table, extrapolate=True)) == 100
