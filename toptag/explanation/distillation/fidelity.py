"""How well a regression on observables reproduces a model, and which observables do the work."""

import math
from collections.abc import Sequence

import numpy as np
import xgboost as xgb
from pydantic import BaseModel

from shapcore import TreeExplainer, exact
from toptag.features.labels import get_feature_group
from toptag.statistics import Estimate, compute_mean_with_influence
from toptag.training.datasets import LabeledJets
from toptag.training.metrics import ScoredJets
from toptag.training.retraining import compute_retraining_error

TARGET_COLUMN = "model_log_odds"
_TOTAL = "total"
_MAX_PAIRED_JETS = 4000  # of each class, for the share of pairs that are ordered alike
_PROBE_PARAMETERS = {"max_depth": 3, "eta": 0.1, "min_child_weight": 20}
_PROBE_ROUNDS = 60


class Distillation(BaseModel, frozen=True):
    """What named observables reproduce of a model's log-odds, on the test jets.

    Errors are statistical. Those of `r_squared` and `group_shares` also include retraining.

    Attributes:
        model_name: The model that was distilled.
        score_definition: Its score, whose log-odds are the target.
        r_squared: The explained share of the variance of the log-odds.
        pair_agreement: The share of signal–background pairs of jets that both order alike.
        model_auc: The AUC of the model.
        auc: The AUC of the regression.
        group_shares: Each group of observables' Shapley share of `r_squared`, largest first.
        candidate_gains: The increase of R² from each further observable, largest first.
    """

    model_name: str
    score_definition: str
    r_squared: Estimate
    pair_agreement: Estimate
    model_auc: Estimate
    auc: Estimate
    group_shares: dict[str, Estimate]
    candidate_gains: dict[str, Estimate]

    def __str__(self) -> str:
        return (
            f"R² = {self.r_squared} against the log-odds of {self.model_name}; "
            f"{self.pair_agreement} of signal–background pairs are ordered alike"
        )


def predict_margin(booster: xgb.Booster, jets: LabeledJets) -> np.ndarray:
    matrix = jets.to_matrix(booster.feature_names or ())
    return booster.inplace_predict(matrix, predict_type="margin").astype(float)


def _estimate_variance_share(
    reduction: np.ndarray, target: np.ndarray, weight: np.ndarray
) -> Estimate:
    """Return the mean of each jet's `reduction` of the squared error, over Var(`target`)."""
    deviation = (target - np.average(target, weights=weight)) ** 2
    numerator, numerator_influence = compute_mean_with_influence(reduction, weight)
    variance, variance_influence = compute_mean_with_influence(deviation, weight)
    share = numerator / variance
    error = np.linalg.norm(numerator_influence - share * variance_influence) / variance
    return Estimate(share, float(error))


def _decompose_r_squared(
    booster: xgb.Booster, test: LabeledJets, threads: int
) -> dict[str, Estimate]:
    """Return each group's share of R², and R² itself under `_TOTAL`.

    v(S) is the R² of the prediction that sums the SHAP values of the groups in S, each centered,
    and the mean prediction in proportion. The game has degree 2, v(∅) = 0 and v(all) = R².
    """
    names, groups = booster.feature_names or [], dict[str, list[str]]()
    for name in names:
        groups.setdefault(get_feature_group(name), []).append(name)
    target, weight = test.get_column(TARGET_COLUMN), test.balanced_weight
    explainer = TreeExplainer(booster, groups=groups, jobs=threads)
    parts = explainer.shap_values(test.to_frame(names)).astype(float)
    centered = target - np.average(target, weights=weight)
    offset = np.average(predict_margin(booster, test) - target, weights=weight)
    parts += offset / len(groups) - np.average(parts, axis=0, weights=weight)

    def reduce_squared_error(coalitions: np.ndarray) -> np.ndarray:
        return centered**2 - (centered - coalitions @ parts.T) ** 2

    reductions = exact(reduce_squared_error, len(groups), degree=2).values
    rows = zip([*groups, _TOTAL], [*reductions, reductions.sum(axis=0)], strict=True)
    return {name: _estimate_variance_share(row, target, weight) for name, row in rows}


def _estimate_pair_agreement(test: LabeledJets, prediction: np.ndarray) -> Estimate:
    """Return the share of pairs ordered alike, with the error of a two-sample U-statistic."""
    target = test.get_column(TARGET_COLUMN)
    signal, background = (
        rows[:: math.ceil(len(rows) / _MAX_PAIRED_JETS)]
        for rows in map(np.flatnonzero, (test.signal, ~test.signal))
    )
    orders = [np.greater.outer(score[signal], score[background]) for score in (target, prediction)]
    is_alike = orders[0] == orders[1]
    means = [
        compute_mean_with_influence(
            np.einsum("ij,j->i", matrix, test.weight[columns]) / test.weight[columns].sum(),
            test.weight[rows],
        )
        for matrix, rows, columns in (
            (is_alike, signal, background),
            (is_alike.T, background, signal),
        )
    ]
    return Estimate(means[0][0], math.hypot(*(np.linalg.norm(part) for _, part in means)))


def _fit_probe(matrix: np.ndarray, target: np.ndarray, weight: np.ndarray) -> xgb.Booster:
    is_defined = np.isfinite(target)
    examples = xgb.DMatrix(
        matrix[is_defined], target[is_defined], weight=weight[is_defined].clip(0)
    )
    return xgb.train(_PROBE_PARAMETERS | {"max_bin": 32}, examples, _PROBE_ROUNDS)


def _estimate_candidate_gains(
    booster: xgb.Booster, validation: LabeledJets, test: LabeledJets, candidates: Sequence[str]
) -> dict[str, Estimate]:
    """Return the gain in test R² from a small model of the residuals that sees each candidate.

    It is fitted on validation jets, whose residuals are not overfitted. Its inputs are the
    prediction, the candidate, and the part of the candidate that the features do not determine.
    """
    samples = (validation, test)
    matrices = [jets.to_matrix(booster.feature_names or ()) for jets in samples]
    predictions = [predict_margin(booster, jets) for jets in samples]
    residuals = [j.get_column(TARGET_COLUMN) - p for j, p in zip(samples, predictions, strict=True)]

    def compute_squared_errors(inputs: list[np.ndarray]) -> np.ndarray:
        probe = _fit_probe(inputs[0], residuals[0], validation.balanced_weight)
        return (residuals[1] - probe.inplace_predict(inputs[1])) ** 2

    baseline, gains = compute_squared_errors([p[:, None] for p in predictions]), {}
    for name in candidates:
        columns = [jets.to_matrix([name])[:, 0] for jets in samples]
        if np.isnan(columns[0]).all():
            continue
        from_features = _fit_probe(matrices[0], columns[0], validation.balanced_weight)
        inputs = [
            np.stack([prediction, column, column - from_features.inplace_predict(matrix)], axis=1)
            for prediction, column, matrix in zip(predictions, columns, matrices, strict=True)
        ]
        gains[name] = _estimate_variance_share(
            baseline - compute_squared_errors(inputs),
            test.get_column(TARGET_COLUMN),
            test.balanced_weight,
        )
    return gains


def _sort_by_value(estimates: dict[str, Estimate]) -> dict[str, Estimate]:
    return dict(sorted(estimates.items(), key=lambda item: -item[1].value))


def measure_fidelity(
    boosters: Sequence[xgb.Booster],
    validation: LabeledJets,
    test: LabeledJets,
    candidates: Sequence[str],
    threads: int,
) -> dict[str, object]:
    """Return the measured fields of `Distillation`, for a regression and its retrained models."""
    own_shares, *retrained_shares = (_decompose_r_squared(b, test, threads) for b in boosters)
    shares = {}
    for name, share in own_shares.items():
        spread = compute_retraining_error([other[name].value for other in retrained_shares])
        shares[name] = Estimate(share.value, math.hypot(share.error or 0, spread))
    prediction = predict_margin(boosters[0], test)
    return {
        "r_squared": shares.pop(_TOTAL),
        "pair_agreement": _estimate_pair_agreement(test, prediction),
        "model_auc": ScoredJets(test, test.get_column(TARGET_COLUMN)).auc.estimate,
        "auc": ScoredJets(test, prediction).auc.estimate,
        "group_shares": _sort_by_value(shares),
        "candidate_gains": _sort_by_value(
            _estimate_candidate_gains(boosters[0], validation, test, candidates)
        ),
    }
