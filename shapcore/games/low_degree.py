"""Shapley values and pairs of a game in which at most k players interact.

Such a game is v(S) = Σ m(T) over T ⊆ S with |T| ≤ k, where m(T) = Σ (−1)^|T∖S| v(S) over S ⊆ T.
A player gets m(T)/|T| of each T that contains it, and a pair m(T)/(|T| − 1). Swapping the two sums
leaves weights on v(S) that depend only on sizes, so no m(T) is stored.
"""

import math
from fractions import Fraction

import numpy as np
from scipy import sparse

from shapcore.errors import InputError
from shapcore.games.coalitions import iter_coalitions
from shapcore.games.game import Game

PROBE_COUNT = 64
# The limit on the rounding error of a Shapley value, relative to the game's largest value.
MAX_ROUNDING_ERROR = 1e-3


def expand_game(game: Game, degree: int, interactions: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return v(∅) and the effects, as `enumerate_game` does, and verify the degree on probes."""
    n = game.player_count
    baseline = game(np.zeros((1, n), bool))[0].copy()
    probes = _draw_probes(n, degree)
    observed = game(probes) - baseline
    _check_rounding(game, degree)
    predicted = np.zeros_like(observed)
    pair_count = math.comb(n, 2) if interactions else 0
    effects = np.zeros((n + pair_count, len(baseline)))
    magnitude = np.abs(baseline)
    for size in range(1, degree + 1):
        extrapolation = _compute_extrapolation_weights(probes.sum(axis=1), size, degree)
        player_sums = np.zeros((n, len(baseline)))
        pair_sums = np.zeros((pair_count, len(baseline)))
        for coalitions in iter_coalitions(n, size, game.batch_size):
            members = np.flatnonzero(coalitions).reshape(-1, size) % n
            values = game(coalitions)
            magnitude = np.maximum(magnitude, np.abs(values).max(axis=0))
            values = values - baseline
            predicted += extrapolation[:, None] * (probes.T[members.T].all(axis=0).T @ values)
            player_sums += _sum_into_bins(members, values, n)
            if interactions and size > 1:
                pair_sums += _sum_into_bins(_find_pair_indices(members, n), values, pair_count)
        effects += _compute_size_effects(player_sums, pair_sums, size, degree)
    _check_degree(game, degree, probes, observed, predicted, magnitude)
    return baseline, effects


def _find_pair_indices(members: np.ndarray, n: int) -> np.ndarray:
    """Return the index of each pair of members among all pairs i < j, in row-major order."""
    i, j = (members[:, side] for side in np.triu_indices(members.shape[1], 1))
    return i * (2 * n - i - 3) // 2 + j - 1


def _sum_into_bins(bins: np.ndarray, values: np.ndarray, bin_count: int) -> np.ndarray:
    """Add each row of `values` to all the bins in the same row of `bins`."""
    starts = np.arange(0, bins.size + 1, bins.shape[1])
    incidence = sparse.csc_array((np.ones(bins.size), bins.ravel(), starts), (bin_count, len(bins)))
    return incidence @ values


def _compute_weight(n: int, size: int, degree: int, order: int, absent_count: int) -> float:
    """Weight v(S) for a player (order 1) or a pair (2) with `absent_count` members outside S."""
    min_size = size + absent_count
    terms = (
        Fraction((-1) ** (t - size) * math.comb(n - min_size, t - min_size), t - order + 1)
        for t in range(max(min_size, order), degree + 1)
    )
    return float(sum(terms, Fraction()) / order)


def _compute_size_effects(
    player_sums: np.ndarray, pair_sums: np.ndarray, size: int, degree: int
) -> np.ndarray:
    """Return the effects of one size, from Σ v over its coalitions with each player and pair."""
    n = len(player_sums)

    def combine_sums(order: int, *sums_by_absent_count: np.ndarray) -> np.ndarray:
        effects = np.zeros_like(sums_by_absent_count[0])
        for absent_count, sums in enumerate(sums_by_absent_count):
            effects += _compute_weight(n, size, degree, order, absent_count) * sums
        return effects

    total = player_sums.sum(axis=0) / size
    values = combine_sums(1, player_sums, total - player_sums)
    if not len(pair_sums):
        return values
    i, j = np.triu_indices(n, 1)
    one_absent = player_sums[i] + player_sums[j] - 2 * pair_sums
    pairs = combine_sums(2, pair_sums, one_absent, total - one_absent - pair_sums)
    return np.vstack([values, pairs])


def _draw_probes(n: int, degree: int) -> np.ndarray:
    """Return coalitions larger than `degree`, with sizes spread evenly up to n."""
    sizes = np.linspace(degree + 1, n, PROBE_COUNT).round()
    ranks = np.random.default_rng(0).permuted(np.tile(np.arange(n), (PROBE_COUNT, 1)), axis=1)
    return np.unique(ranks < sizes[:, None], axis=0)


def _compute_extrapolation_weights(probe_sizes: np.ndarray, size: int, degree: int) -> np.ndarray:
    """Return the weight of a subset of `size` players in the value of each probe."""
    counts = [float(math.comb(probe_size - size - 1, degree - size)) for probe_size in probe_sizes]
    return (-1) ** (degree - size) * np.array(counts)


def _check_rounding(game: Game, degree: int) -> None:
    """Raise if the alternating sums amplify rounding in `value` beyond MAX_ROUNDING_ERROR."""
    n = game.player_count
    squared_amplification = sum(
        math.comb(n - 1, size - 1 + absent) * _compute_weight(n, size, degree, 1, absent) ** 2
        for size in range(degree + 1)
        for absent in range(2)
        if size + absent
    )
    error = game.epsilon * math.sqrt(squared_amplification)
    if error > MAX_ROUNDING_ERROR:
        raise InputError(
            f"degree={degree} with {n} players amplifies the rounding error of value to "
            f"{error:.2g} of its magnitude, and the limit is {MAX_ROUNDING_ERROR}; "
            "compute value in float64, or use estimate"
        )


def _check_degree(
    game: Game,
    degree: int,
    probes: np.ndarray,
    observed: np.ndarray,
    predicted: np.ndarray,
    magnitude: np.ndarray,
) -> None:
    """Raise if a probe's residual exceeds the extrapolated rounding error of `value`."""
    probe_sizes = probes.sum(axis=1)
    squared_amplification = np.zeros(len(probes))
    for size in range(degree + 1):
        subset_counts = [float(math.comb(probe_size, size)) for probe_size in probe_sizes]
        weights = _compute_extrapolation_weights(probe_sizes, size, degree)
        squared_amplification += weights**2 * subset_counts
    # The lower bound allows for cancellation inside a float64 `value`.
    rounding_error = max(4 * game.epsilon, 1e-13) * magnitude
    tolerance = np.sqrt(squared_amplification)[:, None] * rounding_error
    tolerance += 1e-8 * np.abs(observed).max(axis=0)
    residuals = np.abs(observed - predicted)
    if (residuals > tolerance).any():
        probe, column = np.unravel_index((residuals - tolerance).argmax(), residuals.shape)
        raise InputError(
            f"degree={degree} does not hold: the value of a coalition of {probe_sizes[probe]} "
            f"players differs by {residuals[probe, column]:.3g}; raise degree or use estimate"
        )
