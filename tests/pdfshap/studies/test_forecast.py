"""The forecast, against a linear fit that is repeated with the candidates."""

from itertools import permutations
from types import SimpleNamespace
from unittest.mock import Mock

import numpy as np
import pandas as pd
import pytest

import pdfshap
from pdfshap.data.inputs import load_inputs
from pdfshap.data.settings import InputSettings
from pdfshap.pdfs.bases import TO_EVOLUTION
from pdfshap.pdfs.uncertainties import ErrorModel
from pdfshap.pdfs.writing import write_set
from pdfshap.studies.forecast import forecast_variance_reductions
from pdfshap.theory.fk_tables import FkTable
from pdfshap.theory.pineappl_files import write_table
from shapcore import InputError

X = np.geomspace(1e-4, 1, 17)
X_INDICES, GLUON, PARAMETER_COUNT = [4, 10], 4, 30
CANDIDATES = ["first", "second", "third"]


class LinearFit:
    """A fit of x·f = 10 + θ · shapes to the data set `old`. `target` is only predicted."""

    def __init__(self, directory):
        self.directory, self.random = directory, np.random.default_rng(0)
        self.shapes = self.random.normal(size=(PARAMETER_COUNT, 9, len(X)))
        self.designs, self.entries = {}, {}
        point_counts = {"old": 60, "first": 8, "second": 15, "third": 4, "target": 2}
        for name, count in point_counts.items():
            weights = self.random.normal(size=(count, 9, len(X)))
            path = directory / f"{name}.pineappl.lz4"
            write_table(path, FkTable(X, np.arange(9)[:, None], weights), 1.65)
            design = np.einsum("pcx,kcx->pk", weights, TO_EVOLUTION @ self.shapes)
            sigma = 1.0 if name == "old" else 0.6
            self.designs[name] = design / sigma
            covariance = sigma**2 * np.eye(count)
            self.entries[name] = {"name": name, "fk_table": str(path), "covariance": covariance}

    def compute_covariance(self, candidates, tolerance=1.0):
        design = np.vstack(
            [self.designs["old"], *(self.designs[n] / tolerance for n in candidates)]
        )
        return np.linalg.inv(design.T @ design)

    def compute_shares(self, gradient, tolerance=1.0):
        """Return each candidate's relative fall in variance, averaged over the orders of fits."""
        shares = dict.fromkeys(CANDIDATES, 0.0)
        for order in permutations(CANDIDATES):
            covariances = [self.compute_covariance(order[:n], tolerance) for n in range(4)]
            variances = np.array([gradient @ covariance @ gradient for covariance in covariances])
            for name, fall in zip(order, -np.diff(variances) / variances[0], strict=True):
                shares[name] += fall / 6
        return list(shares.values())

    def make_config(self, steps, **info):
        xf = 10 + np.tensordot(np.vstack([np.zeros(PARAMETER_COUNT), steps]), self.shapes, 1)
        directory = self.directory / f"{info['ErrorType']}{len(steps)}"
        write_set(directory, X, np.array([1, 1.65, 2, 3]), np.repeat(xf[..., None], 4, -1), **info)
        return {
            "pdf": str(directory),
            "measurements": [self.entries["old"] | {"values": np.zeros(60)}],
            "candidates": [self.entries[name] for name in CANDIDATES],
            "observables": [{"name": "target", "fk_table": self.entries["target"]["fk_table"]}],
            "x": X[X_INDICES],
            "sum_rules": "none",
        }

    def make_replica_config(self, count):
        covariance = self.compute_covariance([])
        steps = self.random.multivariate_normal(np.zeros(PARAMETER_COUNT), covariance, count)
        return self.make_config(steps - steps.mean(axis=0), ErrorType="replicas")


@pytest.fixture(scope="module")
def fit(tmp_path_factory):
    return LinearFit(tmp_path_factory.mktemp("fit"))


@pytest.fixture(scope="module")
def hessian_config(fit):
    steps = 1.644854 * np.linalg.cholesky(fit.compute_covariance([])).T
    pairs = np.stack([steps, -steps], axis=1).reshape(-1, PARAMETER_COUNT)
    return fit.make_config(pairs, ErrorType="hessian", ErrorConfLevel=90)


@pytest.mark.parametrize("tolerance", [1.0, 3.0])
def test_hessian_forecast_matches_refits(fit, hessian_config, tolerance):
    impact = pdfshap.impact(hessian_config | {"tolerance": tolerance})
    assert list(impact.forecast)[:5] == ["pdf", "x", "player", "candidate", "variance_reduction"]
    assert not impact.forecast[["error", "sum_error"]].any(axis=None)
    for player, flavors in {"g": [GLUON], "c+": [0, 8]}.items():
        gradients = fit.shapes[:, flavors].sum(axis=1)[:, X_INDICES].T
        expected = [fit.compute_shares(gradient, tolerance) for gradient in gradients]
        actual = impact.forecast[impact.forecast.player == player].variance_reduction
        np.testing.assert_allclose(actual, np.ravel(expected), atol=1e-3)
    expected = [fit.compute_shares(gradient, tolerance) for gradient in fit.designs["target"]]
    actual = impact.observable_forecast.variance_reduction
    np.testing.assert_allclose(actual, np.ravel(expected), atol=1e-3)


def test_forecast_does_not_depend_on_candidate_order(hessian_config):
    forward, backward = (
        pdfshap.impact(hessian_config | {"candidates": hessian_config["candidates"][::step]})
        .forecast.set_index(["x", "player", "candidate"])
        .sort_index()
        for step in (1, -1)
    )
    pd.testing.assert_frame_equal(forward, backward, atol=1e-10)


def test_replica_forecast_matches_refit_on_average(fit):
    keys = {"basis": "flavor", "x": X[1:-1]}
    forecast = pdfshap.impact(fit.make_replica_config(100) | keys).forecast
    falls = forecast.query("player != 'c+'").groupby(["x", "player"]).variance_reduction.sum()
    gradients = fit.shapes[:, 1:8, 1:-1].reshape(PARAMETER_COUNT, -1).T
    expected = np.mean([sum(fit.compute_shares(gradient)) for gradient in gradients])
    assert falls.mean() == pytest.approx(expected, abs=0.05)


def test_replica_forecast_errors_match_spread_over_ensembles(fit):
    entries = [fit.entries[n] | {"values": np.zeros(len(fit.designs[n]))} for n in CANDIDATES]
    inputs, random = load_inputs(InputSettings(measurements=entries)), np.random.default_rng(1)
    covariance, forecasts = fit.compute_covariance([]), []
    for _ in range(100):
        steps = random.multivariate_normal(np.zeros(PARAMETER_COUNT), covariance, 101)
        xf = np.tensordot(steps, fit.shapes, 1)
        pdf = SimpleNamespace(errors=ErrorModel("replicas", 101), xf=Mock(return_value=xf))
        forecasts.append(forecast_variance_reductions(inputs, pdf, [0, 1, 2], xf[:, GLUON], 1.0))
    shares = np.array([forecast.shares for forecast in forecasts])
    ratios = np.mean([forecast.errors for forecast in forecasts], axis=0) / shares.std(axis=0)
    sum_errors = np.mean([forecast.sum_errors for forecast in forecasts], axis=0)
    assert 1 / 1.5 < np.median(ratios) < 1.5
    assert 1 / 1.5 < np.median(sum_errors / shares.sum(axis=2).std(axis=0)) < 1.5


def test_replica_forecast_is_near_zero_for_unrelated_quantities(tmp_path):
    random = np.random.default_rng(0)
    xf = 10 + random.normal(size=(61, 9, len(X), 1))
    write_set(tmp_path / "noise", X, np.array([1, 1.65, 2, 3]), np.repeat(xf, 4, -1))
    path, gluon_nodes = tmp_path / "gluon.pineappl.lz4", np.eye(len(X))[:, None]
    write_table(path, FkTable(X, np.array([[1]]), gluon_nodes), 1.65)
    entry = {"fk_table": str(path), "covariance": 0.01 * np.eye(len(X))}
    config = {
        "pdf": str(tmp_path / "noise"),
        "measurements": [entry | {"name": "old", "values": np.zeros(len(X))}],
        "candidates": [entry | {"name": "new"}],
        "x": X[1:-1],
        "sum_rules": "none",
    }
    falls = pdfshap.impact(config).forecast.groupby("player").variance_reduction.mean()
    assert falls["g"] == pytest.approx(0.99, abs=0.01)
    assert abs(falls.drop("g").mean()) < 0.03  # 17/59 without cross-validation


def test_forecast_of_13_candidates_raises_but_gains_do_not(hessian_config):
    entry = hessian_config["candidates"][2]
    config = hessian_config | {"candidates": [entry | {"name": f"c{i}"} for i in range(13)]}
    with pytest.raises(InputError, match="at most 12 data sets, got 13"):
        pdfshap.impact(config)
    impact = pdfshap.impact(config | {"observables": []})
    assert impact.table.candidate.nunique() == 14
    with pytest.raises(InputError, match="at most 12"):
        _ = impact.forecast
