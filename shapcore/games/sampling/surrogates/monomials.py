"""Monomials in x whose coefficients depend on the size of the coalition.

Shapley weights spread the mean t = Σx/n over (−1, 1), so a large part of any higher-order
interaction is a lower-order one times a function of t. Few terms h(t)·xᵢ and h(t)·xᵢxⱼ therefore
remove much of the variance of a smooth game.
"""

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.polynomial import legendre
from scipy import sparse

from shapcore.games.coalitions import compute_size_weights

# The limit on the terms in a family. The normal equations take its square in memory.
MAX_TERMS = 2200


@dataclass(frozen=True)
class Monomials:
    """The terms h(size)·Πxᵢ, for each row h of `profiles` and each set of `degree` players."""

    degree: int
    profiles: np.ndarray  # [profiles, n + 1]
    order: int
    penalty: float = 0.0

    @property
    def player_count(self) -> int:
        return self.profiles.shape[1] - 1

    def __len__(self) -> int:
        return len(self.profiles) * math.comb(self.player_count, self.degree)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        n, row_count = x.shape
        factors = self.profiles.astype(x.dtype)[:, (x.sum(axis=0).astype(int) + n) // 2]
        if self.degree == 0:
            return factors
        terms = factors[:, None] * x
        if self.degree == 2:
            i, j = np.triu_indices(n, 1)
            terms = terms[:, i]
            terms *= x[j]
        return terms.reshape(-1, row_count)

    def compute_effects(self, coefficients: np.ndarray) -> np.ndarray:
        """Sum the terms' effects, which by symmetry depend only on the overlap of the players."""
        n = self.player_count
        by_overlap = self.profiles @ _tabulate_effects(n, self.degree, self.order).T
        by_profile = coefficients.reshape(len(self.profiles), -1, coefficients.shape[1])
        # `weighted[k]` sums the coefficients times the k-th forward difference in the overlap.
        differences = [np.diff(by_overlap, k)[:, 0] for k in range(by_overlap.shape[1])]
        weighted = np.tensordot(np.array(differences), by_profile, 1)
        effects = np.tile(weighted[0].sum(axis=0), (math.comb(n, self.order), 1))
        if self.degree:
            by_player = _build_incidence(n, self.degree).T @ weighted[1]
            effects += _build_incidence(n, self.order) @ by_player
        if self.degree == self.order == 2:
            effects += weighted[2]
        return effects


@lru_cache(maxsize=4)
def _build_incidence(n: int, degree: int) -> sparse.csr_array:
    """Return the matrix [sets, n] that marks the members of each player or each pair i < j."""
    members = np.arange(n) if degree == 1 else np.column_stack(np.triu_indices(n, 1)).ravel()
    starts = np.arange(0, len(members) + 1, degree)
    return sparse.csr_array((np.ones(len(members)), members, starts), (len(starts) - 1, n))


@lru_cache(maxsize=32)
def _tabulate_effects(n: int, degree: int, order: int) -> np.ndarray:
    """Return the effects [overlaps, sizes] of a monomial that is restricted to one size.

    The overlap is the number of players that the monomial shares with the effect.
    """
    # moments[k] is the mean of a product of k distinct xᵢ over the coalitions of each size.
    total = 2.0 * np.arange(n + 1) - n
    moments = [np.ones(n + 1), total / n]
    for k in range(1, 4):
        moments.append((total * moments[k] - k * moments[k - 1]) / max(n - k, 1))
    # The weights of the products of 0, 1 and 2 of the effect's xᵢ, from z = (1 + x)/2.
    a0, a1, b0, b1, b2 = compute_size_weights(n, per_size=True)
    weights = [a0 + a1 / 2, a1 / 2] if order == 1 else [b0 + b1 + b2 / 4, b1 / 2 + b2 / 4, b2 / 4]
    table = np.zeros((min(degree, order) + 1, n + 1))
    for overlap, row in enumerate(table):
        for shared in range(overlap + 1):
            for other in range(order - overlap + 1):
                count = math.comb(overlap, shared) * math.comb(order - overlap, other)
                row += count * weights[shared + other] * moments[degree - shared + other]
    return table


def _tabulate_legendre(n: int, degrees: range | list[int]) -> np.ndarray:
    """Return Legendre polynomials in t as an array [degrees, sizes]."""
    values = legendre.legvander(np.linspace(-1, 1, n + 1), max(degrees))
    return values.T[list(degrees)]


def build_polynomial(n: int, order: int, include_players: bool = True) -> list[Monomials]:
    """Return unpenalized terms: all xᵢ at order 1, and a constant and all xᵢxⱼ at order 2.

    Without `include_players`, only the lowest function of the size remains: t or the constant.
    """
    lowest = Monomials(0, _tabulate_legendre(n, [order % 2]), order)
    if not include_players:
        return [lowest]
    polynomial = Monomials(order, _tabulate_legendre(n, [0]), order)
    return [polynomial] if order == 1 else [lowest, polynomial]


def _is_well_determined(n: int, order: int, row_count: int) -> bool:
    return math.comb(n, order) <= min(MAX_TERMS, row_count // (order + 1))


def build_base_terms(n: int, order: int, row_count: int) -> list[Monomials]:
    """Return the part of `build_polynomial` that `row_count` rows determine without overfitting."""
    return build_polynomial(n, order, _is_well_determined(n, order, row_count))


def build_size_terms(n: int, order: int, row_count: int, max_degree: int = 2) -> list[Monomials]:
    """Return the penalized terms that complement `build_base_terms`."""
    parity = order % 2
    terms = [Monomials(0, _tabulate_legendre(n, range(2 + parity, 16, 2)), order, penalty=0.01)]
    if math.comb(n, order) <= MAX_TERMS and not _is_well_determined(n, order, row_count):
        terms.append(Monomials(order, _tabulate_legendre(n, [0]), order, penalty=0.1))
    if 2 * n <= min(MAX_TERMS, row_count):
        # The factor gives the higher degree a smaller prior variance.
        profiles = _tabulate_legendre(n, [1 + parity, 3 + parity]) * [[1], [0.5]]
        terms.append(Monomials(1, profiles, order, penalty=0.3))
    if max_degree == 2 and math.comb(n, 2) <= min(MAX_TERMS, row_count):
        terms.append(Monomials(2, _tabulate_legendre(n, [2 - parity]), order, penalty=0.4))
    return terms
