import numpy as np
import pytest
import xgboost as xgb
from sklearn.metrics import log_loss

from toptag.training.datasets import make_splits
from toptag.training.fit import fit_model
from toptag.training.held_out import score_jets
from toptag.training.search import BoostingProblem, Examples, find_best_trial, search_parameters
from toptag.training.settings import TrainingSettings


def fit_table(table, threads=1, checkpoints=None, on_trial=lambda trial: None, **settings):
    settings = TrainingSettings(**{"features": "D", "trials": 2} | settings)
    train, validation, _ = make_splits(table, settings)
    return fit_model(train, validation, settings, threads, checkpoints, on_trial)


def test_search_after_interruption_equals_uninterrupted_search(table, tmp_path):
    uninterrupted, finished_trials = fit_table(table, trials=12), []

    def interrupt_tenth_trial(trial):
        finished_trials.append(trial)
        if len(finished_trials) == 10:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_table(table, checkpoints=tmp_path, on_trial=interrupt_tenth_trial, trials=12)
    resumed = fit_table(table, checkpoints=tmp_path, trials=12)
    assert resumed.trials == uninterrupted.trials
    assert resumed.booster.save_raw() == uninterrupted.booster.save_raw()
    assert len({trial.parameters["eta"] for trial in resumed.trials}) == 12

    modification_time = (tmp_path / "trials.json").stat().st_mtime_ns
    assert fit_table(table, checkpoints=tmp_path, trials=12).trials == uninterrupted.trials
    assert (tmp_path / "trials.json").stat().st_mtime_ns == modification_time


def test_search_returns_best_finished_trial_at_best_round(table):
    table["weight"] = np.random.default_rng(0).uniform(0.1, 3, len(table))
    model = fit_table(table, trials=10)
    best_trial = find_best_trial(model.trials)
    validation = make_splits(table, TrainingSettings()).validation
    score = score_jets(model.booster, validation).score
    loss = log_loss(validation.signal, score, sample_weight=validation.balanced_weight)
    assert loss == pytest.approx(best_trial.loss, rel=1e-5)
    assert model.booster.num_boosted_rounds() == best_trial.rounds
    assert isinstance(best_trial.parameters["max_depth"], int)
    assert any(trial.abandoned for trial in model.trials)
    assert not best_trial.abandoned


def test_search_parameters_reproduce_model_in_plain_xgboost(table):
    model, train = fit_table(table, trials=4), make_splits(table, TrainingSettings()).train
    best_trial, rows = find_best_trial(model.trials), train.to_matrix(model.booster.feature_names)
    binned = xgb.QuantileDMatrix(rows, train.signal, weight=train.balanced_weight, max_bin=64)
    fixed = {"objective": "binary:logistic", "base_score": 0.5, "max_bin": 64, "nthread": 1}
    expected = xgb.train(best_trial.parameters | fixed, binned, best_trial.rounds)
    np.testing.assert_array_equal(
        model.booster.inplace_predict(rows), expected.inplace_predict(rows)
    )


def test_search_result_is_independent_of_thread_count(table):
    table = table.loc[table.index.repeat(5)]  # enough jets for two threads
    single, double = (fit_table(table, threads=count, trials=1).booster for count in (1, 2))
    assert single.save_raw() == double.save_raw()


def test_search_with_squared_error_fits_regression():
    matrices = np.random.default_rng(0).normal(size=(3, 1000, 2)).astype(np.float32)
    train, validation, test = (Examples(x, 3 * x[:, 0], np.ones(len(x))) for x in matrices)
    objective = {"objective": "reg:squarederror", "base_score": 0}
    problem = BoostingProblem(train, validation, ["a", "b"], objective, threads=1)
    booster, _ = search_parameters(problem, trial_count=2, seed=0)
    assert np.var(booster.inplace_predict(test.matrix) - test.target) < 0.05 * np.var(test.target)


def test_reduced_set_keeps_informative_features_and_ignores_test_jets(table):
    settings = {"features": "reduced", "reduced_size": 2}
    model = fit_table(table, **settings)
    assert model.redundant == {"U1_b1": "C1_b1"}
    assert model.booster.feature_names == ["mass", "D3c"]
    table.iloc[make_splits(table, TrainingSettings()).test.rows, :47] = 1e6
    assert fit_table(table, **settings).booster.save_raw() == model.booster.save_raw()
