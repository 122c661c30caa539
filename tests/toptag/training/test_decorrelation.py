import numpy as np
import pandas as pd
import pytest
from scipy.special import expit, ndtri

from shapcore import InputError
from toptag.training.datasets import LabeledJets
from toptag.training.decorrelation import fit_flat_cut
from toptag.training.metrics import ScoredJets


def compute_trend(mass):
    return 3 * np.exp(-(((mass - 170) / 40) ** 2))


def draw_validation_jets(size):
    rng, rows = np.random.default_rng(0), np.arange(size)
    mass = rng.uniform(20, 300, size)
    jets = LabeledJets(
        pd.DataFrame({"mass": mass}), rows, rows % 4 == 0, rng.uniform(0.5, 1.5, size)
    )
    return ScoredJets(jets, expit(compute_trend(mass) + rng.normal(size=size)))


def test_flat_cut_follows_known_quantile():
    cut, mass = fit_flat_cut(draw_validation_jets(30_000), 0.1), np.linspace(30, 290, 50)
    np.testing.assert_allclose(
        cut.compute_threshold(mass), expit(compute_trend(mass) + ndtri(0.9)), atol=0.04
    )


def test_flat_cut_rejects_too_few_jets():
    with pytest.raises(InputError, match="add jets"):
        fit_flat_cut(draw_validation_jets(1000), 0.01)


def test_flat_cut_ignores_jets_without_mass():
    scored = draw_validation_jets(2000)
    scored.jets.table.loc[1900:, "mass"] = np.nan
    with_mass = ScoredJets(scored.jets[:1900], scored.score[:1900])
    assert fit_flat_cut(scored, 0.1) == fit_flat_cut(with_mass, 0.1)
