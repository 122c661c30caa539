"""Horvitz–Thompson estimates of effects, and their variances, from sampled coalitions.

A row is a coalition and its complement. Half the difference of their values is the odd part of the
game, which alone determines the Shapley values (order 1). Half the sum is the even part, which
alone determines the pairs (order 2).
"""

import numpy as np

from shapcore.games.coalitions import compute_size_weights

BATCH_SIZE = 4096


class Sample:
    """Distinct rows in random order, except that the first is the empty coalition.

    Attributes:
        coalitions: The smaller side of each row, bool[rows, n].
        sizes: Its number of players.
        tilt_probability: The probability that importance sampling includes the row.
        inclusion_probability: The probability that any method includes the row.
        discount: The row's weight relative to that of an ordinary row of its size, at most 1.
    """

    def __init__(
        self,
        coalitions: np.ndarray,
        is_targeted: np.ndarray,
        is_certain: np.ndarray,
        tilt_probability: np.ndarray,
        expected_counts: np.ndarray,
        population_counts: np.ndarray,
    ) -> None:
        """Weight the rows.

        Args:
            coalitions: See the class.
            is_targeted: Whether the row was chosen for its extreme value, not by its stratum.
            is_certain: Whether the row was targeted with probability 1.
            tilt_probability: See the class.
            expected_counts: The expected number of sampled rows of each size up to n/2.
            population_counts: The number of rows of each size that exist.
        """
        n = coalitions.shape[1]
        self.coalitions = coalitions
        self.tilt_probability = tilt_probability
        target_probability = np.where(is_certain, 1, tilt_probability)
        self.sizes = sizes = coalitions.sum(axis=1)
        targeted_counts = np.bincount(sizes[is_targeted], minlength=len(expected_counts))
        # The lower bounds cover a size in which every sampled row, or every row, is targeted.
        fractions = np.maximum(expected_counts - targeted_counts, 1e-3) / np.maximum(
            population_counts - targeted_counts, 1e-3
        )
        stratum_probability = np.minimum(fractions, 1)[sizes]
        self.inclusion_probability = np.minimum(
            stratum_probability + (1 - stratum_probability) * target_probability, 1
        )
        self.discount = stratum_probability / self.inclusion_probability
        side_count = np.where(2 * sizes == n, 1, 2)
        scale = side_count / (self.inclusion_probability * population_counts[sizes])
        self._weights = compute_size_weights(n, per_size=True)[:, sizes] * scale

    def compute_influence(self, order: int) -> np.ndarray:
        """Return the sampling error that a unit residual in each row adds to a typical effect."""
        n, sizes = self.coalitions.shape[1], self.sizes
        # The relative number of effects that have 0, 1 or 2 players in the coalition.
        counts = [n - sizes, sizes]
        if order == 2:
            counts = [(n - sizes) * (n - sizes - 1), 2 * (n - sizes) * sizes, sizes * (sizes - 1)]
        variances = self._compute_unit_variances(order)
        return np.sqrt((variances * counts).sum(axis=0) / np.sum(counts, axis=0))

    def estimate_effects(self, y: np.ndarray, order: int) -> np.ndarray:
        """Return unbiased values or pairs from the odd or even part y[rows, games] of a game."""
        return self._sum_rows(self._get_weights(order), y)

    def estimate_variances(self, y: np.ndarray, order: int) -> np.ndarray:
        """Return the sampling variances of `estimate_effects`."""
        variances = self._compute_unit_variances(order)
        weights = np.array([np.diff(variances, k, axis=0)[0] for k in range(order + 1)])
        return _clip_to_median(self._sum_rows(weights, y**2))

    def estimate_main_effect_variances(self, odd: np.ndarray, even: np.ndarray) -> np.ndarray:
        """Return the variances of the values minus their pairs, whose errors are correlated."""
        n, sizes = self.coalitions.shape[1], self.sizes[:, None]
        a0, a1, b0, b1, b2 = self._weights[..., None]
        absent = a0 * odd - ((n - 1) * b0 + sizes * b1) * even
        present = absent + a1 * odd - ((n - 2) * b1 + (sizes - 1) * b2) * even
        exclusion = 1 - self.inclusion_probability[:, None]
        z = self.coalitions
        return _clip_to_median(z.T @ (exclusion * present**2) + ~z.T @ (exclusion * absent**2))

    def _get_weights(self, order: int) -> np.ndarray:
        return self._weights[:2] if order == 1 else self._weights[2:]

    def _compute_unit_variances(self, order: int) -> np.ndarray:
        """Return a row's variance per unit residual, with 0, 1 or 2 of an effect's players."""
        binomials = np.array([[1, 0, 0], [1, 1, 0], [1, 2, 1]])[: order + 1, : order + 1]
        return (binomials @ self._get_weights(order)) ** 2 * (1 - self.inclusion_probability)

    def _sum_rows(self, weights: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Return Σ y·(w₀ + w₁zᵢ) for two rows of weights, or Σ y·(w₀ + w₁(zᵢ + zⱼ) + w₂zᵢzⱼ)."""
        n, is_pairwise = self.coalitions.shape[1], len(weights) == 3
        i, j = np.triu_indices(n if is_pairwise else 0, 1)
        total = np.zeros((len(i) if is_pairwise else n, y.shape[1]))
        for start in range(0, len(y), BATCH_SIZE):
            rows = slice(start, start + BATCH_SIZE)
            z = self.coalitions[rows].astype(float)
            terms = weights[:, rows, None] * y[rows]
            linear = z.T @ terms[1]
            total += terms[0].sum(axis=0)
            if is_pairwise:
                total += linear[i] + linear[j]
                for game, column in enumerate(terms[2].T):
                    total[:, game] += (z.T * column @ z)[i, j]
            else:
                total += linear
        return total


def _clip_to_median(variances: np.ndarray) -> np.ndarray:
    """Raise variances to their median, since the sample may lack an effect's largest terms."""
    return np.maximum(variances, np.median(variances, axis=0).clip(min=0))
