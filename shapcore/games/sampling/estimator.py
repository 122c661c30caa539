"""Shapley values of games too large to enumerate, with their errors."""

import numpy as np

from shapcore.errors import InputError
from shapcore.games.arguments import Players, parse_integer
from shapcore.games.attribution import Attribution, build_interaction_matrix
from shapcore.games.exact import MAX_ENUMERATED_PLAYERS, exact
from shapcore.games.game import Game, ValueFunction
from shapcore.games.sampling.design import draw_sample
from shapcore.games.sampling.sample import Sample
from shapcore.games.sampling.surrogates.regression import limit_blas_threads
from shapcore.games.sampling.surrogates.selection import fit_surrogate
from shapcore.games.sampling.tails import has_unbounded_error

MAX_PLAYERS = 2000
# The sample is held in memory. These are the limits on budget × players and on budget × games.
MAX_COALITION_ENTRIES = 2**30
MAX_VALUE_ENTRIES = 2**27
# Up to this many games are fitted separately, with a rule search. More share one factorization.
MAX_SEPARATE_GAMES = 8
# The smallest error reported, relative to the game's scale. It covers rounding.
MIN_RELATIVE_ERROR = 1e-11


def estimate(
    value: ValueFunction,
    players: Players,
    *,
    budget: int,
    seed: int = 0,
    interactions: bool = False,
) -> Attribution:
    """Estimate Shapley values from at most `budget` coalitions.

    A surrogate with known Shapley values is fitted to the sample. A weighted sum of its held-out
    residuals corrects the result and gives the errors, so a poor surrogate widens the errors and
    does not bias the values. The values sum to v(N) − v(∅), and are exact if `budget` ≥ 2ⁿ.

    Args:
        value: Maps coalitions bool[k, n] to their values float[k, ...]. Trailing axes are
            separate games. No coalition is passed twice.
        players: A count, or the names in the order of the columns.
        budget: The maximum number of coalitions to evaluate. Start from 100 for each player.
        seed: The seed of the sample.
        interactions: Also estimate the SHAP interaction values of all pairs.

    Returns:
        The values with their one-sigma errors, in the units of `value`. The errors are infinite
        if the game's tail is so heavy that the sample cannot bound them.

    Raises:
        InputError: If the game or the budget is out of range, or `value` is not finite.
    """
    game = Game(value, players)
    n = game.player_count
    budget, seed = parse_integer("budget", budget, 1), parse_integer("seed", seed, 0)
    if n <= MAX_ENUMERATED_PLAYERS and budget >= 2**n:
        return exact(value, game.players, interactions=interactions)
    _check_size(n, budget)
    game.limit_games(MAX_VALUE_ENTRIES // budget, budget, interactions)

    sample, sampled_values = draw_sample(game, budget // 2, np.random.default_rng(seed))
    baseline = sampled_values[0, 0].copy()
    sampled_values -= baseline
    scale = np.abs(sampled_values).max(axis=(0, 1))
    sampled_values /= np.where(scale > 0, scale, 1)
    odd = (sampled_values[:, 0] - sampled_values[:, 1]) / 2
    is_unbounded = has_unbounded_error(sample, odd)
    typical_odd = np.sqrt(np.average(odd**2, axis=0, weights=sample.discount))

    def compute_errors(variances: np.ndarray) -> np.ndarray:
        return np.where(is_unbounded, np.inf, np.sqrt(variances + MIN_RELATIVE_ERROR**2) * scale)

    values, odd_noise = _estimate_effects(sample, odd, 1, typical_odd, seed)
    values += (sampled_values[0, 1] - values.sum(axis=0)) / n  # distributes the rounding error
    errors = compute_errors(sample.estimate_variances(odd_noise, 1))
    if not interactions:
        return game.build_attribution(baseline, values * scale, None, errors)
    even = sampled_values.mean(axis=1)
    is_unbounded |= has_unbounded_error(sample, even)
    pairs, even_noise = _estimate_effects(sample, even, 2, typical_odd, seed)
    pair_variances = sample.estimate_variances(even_noise, 2)
    variances = build_interaction_matrix(np.zeros_like(values), pair_variances)
    variances[np.diag_indices(n)] = sample.estimate_main_effect_variances(odd_noise, even_noise)
    matrix = build_interaction_matrix(values, pairs) * scale
    return game.build_attribution(
        baseline, values * scale, matrix, errors, compute_errors(variances)
    )


def _check_size(n: int, budget: int) -> None:
    if n > MAX_PLAYERS:
        raise InputError(
            f"{n} players are more than {MAX_PLAYERS}, the limit for estimate; "
            "merge some inside value"
        )
    min_budget = min(2**n, n + 12)
    max_budget = min(MAX_COALITION_ENTRIES // n, MAX_VALUE_ENTRIES)
    if budget < min_budget:
        raise InputError(
            f"budget={budget} is too small for {n} players; give at least {min_budget}"
        )
    if budget > max_budget:
        raise InputError(f"budget={budget} is too large for {n} players; give at most {max_budget}")


def _estimate_effects(
    sample: Sample,
    y: np.ndarray,
    order: int,
    typical_odd: np.ndarray,
    seed: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the values or pairs, and the noise [rows, games] that determines their errors."""
    influence = sample.compute_influence(order)
    probability = sample.inclusion_probability[:, None]
    game_count = y.shape[1]
    batch_size = 1 if game_count <= MAX_SEPARATE_GAMES else game_count
    effects, noise = [], []
    for start in range(0, game_count, batch_size):
        games = slice(start, start + batch_size)
        with limit_blas_threads():
            fit, fit_noise, max_residual = fit_surrogate(sample, y[:, games], order, seed)
        # The in-sample residual applies to the row itself, with weight p. The held-out residual
        # represents the unsampled rows, with weight 1 − p.
        residuals = probability * fit.residuals + (1 - probability) * fit.held_out_residuals
        effects.append(fit.effects + sample.estimate_effects(residuals, order))
        # Allow for one unsampled row with the largest residual, spread over all rows. If the
        # sample shows no interaction, that row has the game's typical magnitude.
        unsampled = np.where(max_residual > 0, max_residual, typical_odd[games])
        noise.append(np.sqrt(fit_noise**2 + unsampled**2 / len(y)))
    all_noise = np.hstack(noise)
    return np.hstack(effects), all_noise * _compute_coverage_factor(influence[:, None] * all_noise)


def _compute_coverage_factor(row_errors: np.ndarray) -> np.ndarray:
    """Return the factor that brings two-sigma intervals to a coverage of about 95%.

    The rows' variances are summed as if independent, but each row also affects the surrogate of
    the others, and a sum dominated by few rows is itself uncertain. The two constants are set on
    simulated games.
    """
    fractions = row_errors**2 / (np.sum(row_errors**2, axis=0) + 1e-300)
    return 1.1 + 1.7 * np.linalg.norm(fractions, axis=0)  # the norm is 1/√(effective row count)
