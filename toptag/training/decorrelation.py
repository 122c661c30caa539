"""A working point whose background efficiency does not depend on the jet mass."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import linprog
from scipy.special import expit, logit

from shapcore.errors import InputError
from toptag.statistics import compute_effective_count, compute_quantile
from toptag.training.datasets import LabeledJets
from toptag.training.metrics import ScoredJets

_PASSING_JETS_PER_KNOT = 12
_MIN_KNOTS, _MAX_KNOTS = 3, 40
_MAX_FITTED_JETS = 50_000
_SCORE_EPSILON = 1e-7  # a float32 score can round to 0 or 1


@dataclass(frozen=True)
class FlatCut:
    """A mass-dependent threshold on the score.

    Attributes:
        background_efficiency: The fraction of the background that passes at every mass.
        masses: The knots, in GeV.
        log_odds: The threshold at each knot. It is linear between knots and constant beyond them.
    """

    background_efficiency: float
    masses: tuple[float, ...]
    log_odds: tuple[float, ...]

    def compute_threshold(self, mass: np.ndarray) -> np.ndarray:
        """Return the threshold on the score at each mass."""
        return expit(np.interp(mass, self.masses, self.log_odds))

    def passes(self, score: np.ndarray, mass: np.ndarray) -> np.ndarray:
        """Return whether each jet passes the cut."""
        return score >= self.compute_threshold(mass)


def count_knots(validation: LabeledJets, efficiency: float) -> int:
    """Return the number of knots that the jets can determine, or raise if it is too small."""
    background_weight = validation.weight[~validation.signal]
    jet_count = compute_effective_count(background_weight) * min(efficiency, 1 - efficiency)
    if jet_count < _MIN_KNOTS * _PASSING_JETS_PER_KNOT:
        raise InputError(
            f"decorrelate: {efficiency:g} leaves about {jet_count:.0f} background jets of the "
            f"validation split to fit the cut, and {_MIN_KNOTS * _PASSING_JETS_PER_KNOT} are "
            "needed; add jets, or choose an efficiency closer to 0.5"
        )
    return min(int(jet_count // _PASSING_JETS_PER_KNOT), _MAX_KNOTS)


def _choose_knots(jets: LabeledJets, knot_count: int) -> np.ndarray:
    # The score varies fastest near the signal's mass, so the signal gets a third of the weight.
    weight = np.where(jets.signal, 0.5, 1) * jets.balanced_weight
    levels = np.linspace(0.005, 0.98, knot_count)
    return np.unique(compute_quantile(jets.get_column("mass"), weight, levels))


def fit_flat_cut(validation: ScoredJets, efficiency: float) -> FlatCut:
    """Fit a quantile regression of the background's log-odds on the mass."""
    has_mass = np.isfinite(validation.jets.get_column("mass"))  # NaN for an empty jet
    jets = validation.jets[has_mass]
    score, weight = ScoredJets(jets, validation.score[has_mass]).background
    columns = np.array([score, weight, jets.get_column("mass")[~jets.signal]], float)
    score, weight, mass = columns[:, :: 1 + len(score) // _MAX_FITTED_JETS]
    knots = _choose_knots(jets, count_knots(jets, efficiency))
    basis = np.array([np.interp(mass, knots, unit) for unit in np.eye(len(knots))])
    knots, basis = knots[basis.any(axis=1)], basis[basis.any(axis=1)]
    # The dual problem: under each basis function, the fraction `efficiency` of the weight passes.
    bounds = np.outer(weight / weight.mean(), [-efficiency, 1 - efficiency])
    margin = logit(score.clip(_SCORE_EPSILON, 1 - _SCORE_EPSILON))
    solution = linprog(-margin, A_eq=basis, b_eq=np.zeros(len(knots)), bounds=bounds)
    return FlatCut(efficiency, tuple(knots.tolist()), tuple((-solution.eqlin.marginals).tolist()))
