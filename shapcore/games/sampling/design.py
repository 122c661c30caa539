"""The sampling design: complement pairs of coalitions, stratified by size.

A pilot sample measures the residual variance at each size and the weight of the game's tail. The
rest of the budget goes to targeted rows, and to the sizes in proportion to their sampling error.
"""

import math

import numpy as np

from shapcore.games.coalitions import deduplicate_complement_pairs, iter_coalitions
from shapcore.games.game import Game
from shapcore.games.sampling.rows import EvaluatedRows
from shapcore.games.sampling.sample import Sample
from shapcore.games.sampling.surrogates.monomials import build_base_terms, build_size_terms
from shapcore.games.sampling.surrogates.regression import (
    fit_least_squares,
    limit_blas_threads,
    pool_squares,
    smooth_by_size,
)
from shapcore.games.sampling.tails import sample_tails

PILOT_FRACTION = 0.4
TAIL_FRACTION = 0.35
MAX_PILOT_ROWS = 8192
# A smaller pilot cannot measure the noise at each size.
MIN_ALLOCATION_ROWS = 100
# One coalition is negligible in a size that has this many coalitions per row of the sample.
NEGLIGIBLE_RATIO = 1000
# Population counts are capped at 2 to this power, to stay within the range of float64.
MAX_COUNT_BITS = 900


def draw_sample(game: Game, row_count: int, rng: np.random.Generator) -> tuple[Sample, np.ndarray]:
    """Return a sample and the values [rows, 2, games] of its coalitions and their complements."""
    n = game.player_count
    sizes = np.arange(n // 2 + 1)
    multiplicity = np.where(2 * sizes == n, 0.5, 1)  # size n/2 contains its own complements
    population = multiplicity * [float(min(math.comb(n, s), 2**MAX_COUNT_BITS)) for s in sizes]
    # The error from one size is this factor times its noise, over the square root of its rows.
    error_factors = multiplicity / np.sqrt(np.maximum(sizes * (n - sizes), 1))
    allocation = np.sqrt(error_factors * multiplicity)

    rows = EvaluatedRows(game)
    pilot_count = min(int(PILOT_FRACTION * row_count), MAX_PILOT_ROWS)
    if pilot_count >= 2 * n + 4:
        _draw_stratified(rows, pilot_count, allocation, population, rng)
        slopes, noise = _fit_pilot(rows)
        if pilot_count >= MIN_ALLOCATION_ROWS:
            allocation = error_factors * np.sqrt(noise)
        small_sizes = sizes[population < NEGLIGIBLE_RATIO * row_count]
        rows.add_certain(_list_extremes(slopes, small_sizes, (row_count - pilot_count) // 4))
        if n <= MAX_COUNT_BITS:
            max_rows = len(rows) + int(TAIL_FRACTION * row_count)
            sample_tails(rows, slopes, pilot_count, max_rows, rng)
    expected_counts = _draw_stratified(rows, row_count, allocation, population, rng)

    order = np.append(0, 1 + rng.permutation(row_count - 1))
    sample = Sample(
        rows.coalitions[order],
        rows.is_targeted[order],
        rows.is_certain[order],
        rows.compute_tilt_probability()[order],
        expected_counts,
        population,
    )
    return sample, rows.values[order]


def _fit_pilot(rows: EvaluatedRows) -> tuple[np.ndarray, np.ndarray]:
    """Return preliminary Shapley values [n, games], and the residual variance at each size."""
    n, sizes = rows.coalitions.shape[1], rows.coalitions.sum(axis=1)
    odd = (rows.values[:, 0] - rows.values[:, 1]) / 2
    scale = np.abs(odd).max(axis=0) + 1e-300
    x = 2 * rows.coalitions.T.astype(np.int8) - 1
    terms = [*build_base_terms(n, 1, len(odd)), *build_size_terms(n, 1, len(odd), max_degree=1)]
    with limit_blas_threads():
        fit = fit_least_squares(terms, x, odd / scale, np.ones(len(odd)))
    # The empty coalition is the only one of its size, so its held-out residual is no noise.
    squares = pool_squares(fit.held_out_residuals[1:])
    return fit.effects * scale, smooth_by_size(squares, sizes[1:], n // 2)


def _list_extremes(slopes: np.ndarray, sizes: np.ndarray, max_count: int) -> np.ndarray:
    """Return, for each game and size, the coalitions with the largest and the smallest slopes.

    Games often saturate or diverge there, and a random draw rarely includes them.
    """
    n = len(slopes)
    ranks = slopes.T[:max_count].argsort(axis=1).argsort(axis=1)
    both_orders = np.stack([ranks, n - 1 - ranks], axis=1)
    extremes = (both_orders[:, None] < sizes[:, None, None]).reshape(-1, n)
    return deduplicate_complement_pairs(extremes)[:max_count]


def _draw_stratified(
    rows: EvaluatedRows,
    row_count: int,
    allocation: np.ndarray,
    population: np.ndarray,
    rng: np.random.Generator,
) -> np.ndarray:
    """Extend `rows` to `row_count`, and return the expected number of rows of each size."""
    sizes = rows.coalitions.sum(axis=1)
    current_counts = np.bincount(sizes, minlength=len(allocation))
    max_counts = np.minimum(population, row_count)
    expected_counts = _plan_counts(row_count, allocation, current_counts, max_counts)
    # Systematic rounding preserves both the total and the expectation of each count.
    edges = np.floor(np.round(np.cumsum(expected_counts - current_counts), 6) + rng.random())
    new_counts = np.diff(edges, prepend=0).astype(int).tolist()
    new_coalitions = [
        _draw_of_size(rows.coalitions[sizes == size], size, count, rng)
        for size, count in enumerate(new_counts)
        if count
    ]
    rows.add(np.vstack([rows.coalitions[:0], *new_coalitions]))
    return expected_counts


def _plan_counts(
    row_count: int, allocation: np.ndarray, min_counts: np.ndarray, max_counts: np.ndarray
) -> np.ndarray:
    """Distribute rows over the sizes, and enumerate the smallest sizes while that is cheap.

    Their coalitions have the largest weights, so omitting one can shift a value undetected.
    """
    min_counts = min_counts.astype(float)
    counts = _scale_allocation(row_count, allocation, min_counts, max_counts)
    for size in range(1, len(allocation)):
        is_cheap = max_counts[size] - counts[size] <= row_count / (4 * size)
        is_affordable = 1.5 * (max_counts[size] - min_counts[size]) <= row_count - min_counts.sum()
        if not (is_cheap and is_affordable):
            break
        min_counts[size] = max_counts[size]
        counts = _scale_allocation(row_count, allocation, min_counts, max_counts)
    return counts


def _scale_allocation(
    row_count: int, allocation: np.ndarray, min_counts: np.ndarray, max_counts: np.ndarray
) -> np.ndarray:
    """Scale `allocation` so that, clipped to the bounds, it sums to `row_count`."""
    scales = np.unique(np.append(min_counts / allocation, max_counts / allocation))
    totals = np.clip(scales[:, None] * allocation, min_counts, max_counts).sum(axis=1)
    return np.clip(np.interp(row_count, totals, scales) * allocation, min_counts, max_counts)


def _draw_of_size(
    existing: np.ndarray, size: int, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw `count` distinct complement pairs of one size that are not among `existing`."""
    n, total = existing.shape[1], len(existing) + count
    coalitions = existing
    while len(coalitions) < total:
        if math.comb(n, size) <= 4 * total:
            candidates = rng.permutation(np.vstack(list(iter_coalitions(n, size))))
        else:
            # The surplus replaces duplicates, which usually saves a second pass.
            candidate_count = 4 + (total - len(coalitions)) * 9 // 8
            candidates = rng.permuted(np.tile(np.arange(n) < size, (candidate_count, 1)), axis=1)
        coalitions = deduplicate_complement_pairs(np.vstack([coalitions, candidates]))
    return coalitions[len(existing) : total]
