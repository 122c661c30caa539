"""Shapley values of the PDF variance of an observable.

A player is a flavor in a region of x. v(S) is the variance over the set's members when only the
players in S follow the member, and the others stay central. v(∅) = 0, and v(N) is the variance.

If the observable is a polynomial of degree d in the PDF, the game has degree 2d and is solved
exactly. Otherwise the linear part is solved exactly, and only the small remainder is sampled.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

import shapcore
from pdfshap.pdfs.uncertainties import ErrorModel

# Maps coalitions[k, player] to deviations[k, member, point] from the central prediction.
type DeviationFunction = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class VarianceShares:
    """`values[player, point]`, their `sampling_errors`, and the `central[point]` prediction.

    `replica_terms[replica, player, point]` sum to the values of the linearized observable. Their
    spread gives the error of a finite ensemble. A Hessian set has no replicas.
    """

    central: np.ndarray
    values: np.ndarray
    sampling_errors: np.ndarray
    replica_terms: np.ndarray


@dataclass(frozen=True, eq=False)
class VarianceGame:
    """The game of some points of one observable.

    Attributes:
        degree: The observable's degree in the PDF, or None if it is not a polynomial.
        max_exact_coalitions: The largest number of coalitions for an exact solution.
    """

    central: np.ndarray
    compute_deviations: DeviationFunction
    player_count: int
    degree: int | None
    max_exact_coalitions: int

    def solve(self, errors: ErrorModel, budget: int, seed: int) -> VarianceShares:
        """Return the Shapley values, sampling at most `budget` coalitions if necessary."""
        singletons = np.eye(self.player_count, dtype=bool)
        single_deviations = self.compute_deviations(singletons)
        active = self._find_active_players(single_deviations)
        values, sampling_errors = np.zeros((2, self.player_count, len(self.central)))

        def compute_shifts(deviations: np.ndarray) -> np.ndarray:
            return errors.compute_shifts(deviations.swapaxes(0, 1))

        def compute_variance(coalitions: np.ndarray) -> np.ndarray:
            shifts = compute_shifts(self.compute_deviations(coalitions @ singletons[active]))
            return np.einsum("dkp,dkp->kp", shifts, shifts)

        single_shifts, count = compute_shifts(single_deviations), len(active)
        degree = count if self.degree is None else min(2 * self.degree, count)
        coalition_count = sum(math.comb(count, size) for size in range(degree + 1))
        if coalition_count > max(self.max_exact_coalitions, budget):
            values[active], sampling_errors[active] = _estimate_around_linear_game(
                compute_variance, single_shifts[:, active], budget, seed
            )
        elif count:
            values[active] = shapcore.exact(compute_variance, count, degree=degree).values
        replica_shifts = single_shifts if errors.kind == "replicas" else single_shifts[:0]
        replica_terms = replica_shifts * replica_shifts.sum(axis=1, keepdims=True)
        return VarianceShares(self.central, values, sampling_errors, replica_terms)

    def _find_active_players(self, single_deviations: np.ndarray) -> np.ndarray:
        """Return the players that change the observable on joining first, or on joining last."""
        # The last row is the grand coalition.
        all_but_one = ~np.eye(self.player_count + 1, self.player_count, dtype=bool)
        deviations = self.compute_deviations(all_but_one)
        is_active = (single_deviations != 0) | (deviations[:-1] != deviations[-1])
        return np.flatnonzero(is_active.any(axis=(1, 2)))


def _estimate_around_linear_game(
    compute_variance: Callable[[np.ndarray], np.ndarray],
    single_shifts: np.ndarray,
    budget: int,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Use the game in which `single_shifts[direction, player, point]` add as a control variate."""
    covariance = np.einsum("dip,djp->ijp", single_shifts, single_shifts)
    count = len(covariance)

    def compute_linear_variance(coalitions: np.ndarray) -> np.ndarray:
        weights = coalitions.astype(float)
        return np.einsum("kjp,kj->kp", np.tensordot(weights, covariance, 1), weights)

    def compute_remainder(coalitions: np.ndarray) -> np.ndarray:
        return compute_variance(coalitions) - compute_linear_variance(coalitions)

    linear = shapcore.exact(compute_linear_variance, count, degree=2)
    remainder = shapcore.estimate(compute_remainder, count, budget=budget, seed=seed)
    return linear.values + remainder.values, remainder.errors
