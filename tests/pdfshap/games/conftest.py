from dataclasses import replace

import numpy as np
import pytest

from pdfshap import starter
from pdfshap.data.covariance import Covariance, DatasetCovariance
from pdfshap.data.inputs import Inputs
from pdfshap.data.predictor import DataSet
from pdfshap.games.game import GameLikelihood
from pdfshap.games.perturbation import SampledPdf
from pdfshap.likelihood.contracted import ContractedLikelihood
from pdfshap.likelihood.plain import PlainLikelihood
from pdfshap.pdfs.bases import BASES
from pdfshap.pdfs.sets import load_set
from pdfshap.theory.fk_tables import FkTable, Observable

Q0 = 1.65
FINE, COARSE = np.geomspace(1e-4, 1, 24), np.geomspace(3e-3, 0.95, 11)
X = [1e-3, 0.03, 0.3, 0.4]


def make_random_table(random, point_count, leg_count, x):
    """Return a table that is positive on Σ and g, so that ratios have no poles."""
    channels = random.integers(0, 9, (14, leg_count))  # in any order, and some twice
    channels[:2] = [[0] * leg_count, [1] * leg_count]
    weights = random.normal(0, 0.05, (point_count, 14, *[len(x)] * leg_count))
    weights[:, :2] = random.uniform(0.5, 1, weights[:, :2].shape)
    return FkTable(x, channels, weights)


@pytest.fixture(scope="session")
def starter_set():
    return load_set(str(starter.CONFIG.with_name(starter.PDF_NAME)), Q0)


@pytest.fixture(scope="session")
def toy(starter_set):
    """Data sets of every kind, on several grids, with shared sources of error."""
    random = np.random.default_rng(0)

    def make_observable(operation, *tables):
        operands = [make_random_table(random, *table) for table in tables]
        return Observable.from_operation(operation, operands)

    blank = make_random_table(random, 2, 2, COARSE)
    observables = {
        "dis": make_observable("NULL", (300, 1, FINE)),
        "dis sum": make_observable("ADD", (7, 1, FINE[6:]), (7, 1, COARSE)),
        "dis ratio": make_observable("RATIO", (6, 1, FINE[9:]), (6, 1, FINE[4:-3])),
        "hadronic": make_observable("NULL", (50, 2, FINE[10:])),
        "asymmetry": make_observable("ASY", (5, 2, FINE[12:]), (5, 2, COARSE)),
        "normalized": make_observable("RATIO", (4, 2, COARSE), (1, 2, COARSE)),
        "sums": make_observable("COM", *[(3, 2, FINE[start:]) for start in range(12, 22)] * 2),
        "blank": Observable.from_operation("NULL", [replace(blank, weights=0 * blank.weights)]),
    }
    datasets, covariances = [], []
    for name, observable in observables.items():
        truth = observable.combine([
            table.convolve(BASES["flavor"].to_evolution @ starter_set.xf(table.x)[0])
            for table in observable.operands
        ])  # fmt: skip
        sigma = 0.02 * abs(truth) + 1e-3
        values = truth + sigma * random.normal(size=len(truth))
        datasets.append(DataSet(name, name, name, values, np.arange(len(truth)), observable))
        source = "even" if len(datasets) % 2 else "odd"
        covariances.append(DatasetCovariance(np.diag(sigma**2), {(source, 1): sigma}))
    covariance = Covariance(tuple(observables), tuple(covariances))
    return Inputs(datasets=tuple(datasets), covariance=covariance, q0=Q0)


@pytest.fixture(scope="session")
def sampled(starter_set):
    """The starter set in each basis."""
    x = np.concatenate([FINE, COARSE, X])
    return {name: SampledPdf(starter_set, basis, x) for name, basis in BASES.items()}


@pytest.fixture(scope="session")
def coalitions():
    """All 256; bit i of the row's index is player i."""
    return (np.arange(256)[:, None] >> np.arange(8) & 1).astype(bool)


@pytest.fixture(scope="session")
def make_likelihood():
    def make(inputs, merge_grids=True, merge_v15=True):
        names = [dataset.name for dataset in inputs.datasets]
        return GameLikelihood(names, ContractedLikelihood(inputs, merge_grids, merge_v15))

    return make


@pytest.fixture(scope="session")
def compute_plain_chi2():
    """Return a function that gives χ²[direction, coalition, subset] by convolving every PDF."""

    def compute(inputs, perturbation, member, coalitions, subsets):
        predictions = inputs.convolve_on_grids(
            lambda grid: perturbation.compute_xf(member, grid, coalitions)
        )
        return PlainLikelihood(inputs).compute_chi2(predictions, subsets)

    return compute
