"""Fit the candidate surrogates, and select for each game the one with the least held-out error."""

import math
from collections.abc import Sequence

import numpy as np

from shapcore.games.sampling.sample import Sample
from shapcore.games.sampling.surrogates.monomials import (
    build_base_terms,
    build_polynomial,
    build_size_terms,
)
from shapcore.games.sampling.surrogates.regression import (
    SurrogateFit,
    Terms,
    fit_least_squares,
    pool_squares,
    smooth_by_size,
)
from shapcore.games.sampling.surrogates.rules import find_rules, has_sparse_interactions
from shapcore.games.sampling.tails import compute_tail_factor, is_saturated

MIN_ROWS = 32
MAX_POLYNOMIAL_TERMS = 5000
MAX_SEARCH_ROWS = 4096
# Every row whose index is a multiple of this is hidden from the rule search.
VALIDATION_STRIDE = 5
# Tail rows would dominate the search, which does not use the discounts.
MIN_SEARCH_DISCOUNT = 0.1
# Residuals below this fraction of the game's scale are rounding errors.
ROUNDING_TOLERANCE = 1e-8


def fit_surrogate(
    sample: Sample, y: np.ndarray, order: int, seed: int
) -> tuple[SurrogateFit, np.ndarray, np.ndarray]:
    """Fit y[rows, games], which has unit scale. Rules are searched for only in a single game.

    Returns:
        The fit; the expected magnitude of each row's held-out residual; and, per game, the largest
        residual to allow for in an unsampled row, or 0 if the fit without rules is exact.
    """
    n = sample.coalitions.shape[1]
    x = 2 * sample.coalitions.T.astype(np.int8, order="C") - 1
    influence = sample.compute_influence(order)
    base_terms = build_base_terms(n, order, len(y))
    fit = _fit_with_size_terms(base_terms, sample, x, y, order, influence)
    # The full polynomial can overfit at this sample size, but it is exact for a game of degree 2.
    term_count = math.comb(n, order)
    if sum(map(len, base_terms)) < term_count <= min(MAX_POLYNOMIAL_TERMS, 0.85 * len(y) - 5):
        polynomial_fit = fit_least_squares(build_polynomial(n, order), x, y, np.ones(len(y)))
        fit = _select_better(fit, polynomial_fit, influence)
    noise = np.abs(fit.held_out_residuals)
    max_residual = _estimate_max_residual(sample, y, noise)
    if y.shape[1] > 1 or len(y) < MIN_ROWS or not max_residual.any():
        return fit, noise, max_residual
    residuals = fit.residuals[:, 0] * sample.discount
    if order == 1 and not has_sparse_interactions(x, y[:, 0], residuals, fit.effects[:, 0]):
        return fit, noise, max_residual

    is_searched = (np.arange(len(y)) % VALIDATION_STRIDE > 0) | (influence == 0)
    is_searched &= sample.discount > MIN_SEARCH_DISCOUNT
    is_searched[np.flatnonzero(is_searched)[MAX_SEARCH_ROWS:]] = False
    rules = find_rules(x[:, is_searched], y[is_searched, 0], order, np.random.default_rng(seed))
    if len(rules) and not is_searched.all():
        rule_fit = _fit_with_size_terms([*base_terms, rules], sample, x, y, order, influence)
        rule_noise = _correct_selection_bias(rule_fit.held_out_residuals, is_searched, influence)
        if _compute_variance(rule_noise, influence) < _compute_variance(noise, influence):
            return rule_fit, rule_noise, max_residual
    return fit, noise, max_residual


def _fit_with_size_terms(
    terms: Sequence[Terms],
    sample: Sample,
    x: np.ndarray,
    y: np.ndarray,
    order: int,
    influence: np.ndarray,
) -> SurrogateFit:
    """Fit unpenalized `terms`, and add size-dependent terms where they lower the variance."""
    n = len(x)
    weights = sample.discount**2
    plain = fit_least_squares(terms, x, y, weights)
    if len(y) < MIN_ROWS or np.abs(plain.held_out_residuals).max() < ROUNDING_TOLERANCE:
        return plain
    squares = pool_squares(plain.held_out_residuals * sample.discount[:, None])
    weights = weights / smooth_by_size(squares, sample.sizes, n // 2)[sample.sizes]
    # Refitting the residuals lets the large regression run in float32 without losing precision.
    all_terms = [*terms, *build_size_terms(n, order, len(y))]
    refit = fit_least_squares(all_terms, x, plain.residuals, weights, np.float32)
    return _select_better(refit._replace(effects=plain.effects + refit.effects), plain, influence)


def _select_better(
    first: SurrogateFit, second: SurrogateFit, influence: np.ndarray
) -> SurrogateFit:
    """Return, for each game, the fit with the lower held-out variance."""
    variances = [_compute_variance(fit.held_out_residuals, influence) for fit in (first, second)]
    is_first = variances[0] < variances[1]
    return SurrogateFit(*(np.where(is_first, a, b) for a, b in zip(first, second, strict=True)))


def _compute_variance(residuals: np.ndarray, influence: np.ndarray) -> np.ndarray:
    """Return the sampling variance of a typical effect, per game."""
    return influence**2 @ residuals**2


def _estimate_max_residual(sample: Sample, y: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Extrapolate the largest discounted residual, from the last enumerated size onward."""
    is_random = sample.inclusion_probability < 1
    last_enumerated_size = sample.sizes[is_random].min(initial=sample.sizes.max()) - 1
    # A row that is certain indicates similar rows nearby, unless a tilt covers its neighborhood.
    weights = sample.discount * np.where(is_random, 1, 1 - sample.tilt_probability)
    rows = sample.sizes >= last_enumerated_size
    largest = np.abs(residuals[rows] * weights[rows, None]).max(axis=0)
    extrapolated = largest * compute_tail_factor(sample, y, residuals)
    extrapolated = np.where(is_saturated(y), extrapolated.clip(max=1), extrapolated)
    return np.where(largest < ROUNDING_TOLERANCE, 0, extrapolated)


def _correct_selection_bias(
    residuals: np.ndarray, is_searched: np.ndarray, influence: np.ndarray
) -> np.ndarray:
    """Raise the mean square of the searched rows' residuals to that of the other rows.

    The rules were selected on the searched rows, so even their leave-one-out residuals are small.
    """
    weights = influence**2 + 1e-300
    searched, hidden = (
        np.average(residuals[rows] ** 2, axis=0, weights=weights[rows])
        for rows in (is_searched, ~is_searched)
    )
    return np.sqrt(residuals**2 + is_searched[:, None] * np.maximum(hidden - searched, 0))
