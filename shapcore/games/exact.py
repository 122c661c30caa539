"""Exact Shapley values of any game."""

import math

from shapcore.errors import InputError
from shapcore.games.arguments import Groups, Players, parse_integer
from shapcore.games.attribution import Attribution, build_interaction_matrix
from shapcore.games.enumeration import enumerate_game
from shapcore.games.game import MAX_RESULT_ENTRIES, Game, ValueFunction

MAX_ENUMERATED_PLAYERS = 28
# The limit on coalitions × columns, and on coalitions × games.
MAX_TOTAL_ENTRIES = 2**36
# Enumeration holds the values of up to this many coalitions at a time, or temporaries as large.
RESIDENT_COALITIONS = 1024


def exact(
    value: ValueFunction,
    players: Players,
    *,
    interactions: bool = False,
    groups: Groups | None = None,
    degree: int | None = None,
) -> Attribution:
    """Return `φᵢ = Σ |S|! (n − |S| − 1)! / n! · [v(S ∪ i) − v(S)]`, summed over S without i.

    Args:
        value: Maps coalitions bool[k, n] to their values float[k, ...]. Trailing axes are
            separate games. Each coalition is passed once.
        players: A count, or the names in the order of the columns.
        interactions: Also compute the SHAP interaction values of all pairs.
        groups: Maps a name to players that join and leave as one. The result lists the groups,
            then the players in no group. `value` still sees a column for every player.
        degree: The largest number of players that interact. Only coalitions up to that size
            are evaluated, and up to 64 larger ones to verify it.

    Returns:
        The values, and the pairs if requested, in the units of `value`. Their errors are zero.

    Raises:
        InputError: If the game is too large, `degree` is wrong, or `value` is not finite.

    >>> exact(lambda s: 2.0 * s[:, 0] + 6.0 * (s[:, 0] & s[:, 1]), ["a", "b"]).values
    array([5., 3.])
    """
    game = Game(value, players, groups)
    n = game.player_count
    degree = n if degree is None else min(n, parse_integer("degree", degree, 1))
    coalition_count = _count_coalitions(game, degree)
    max_games = min(
        MAX_TOTAL_ENTRIES // coalition_count,
        MAX_RESULT_ENTRIES // min(coalition_count, RESIDENT_COALITIONS),
    )
    game.limit_games(max_games, coalition_count, interactions)
    if degree == n:
        baseline, effects = enumerate_game(game, bool(interactions))
    else:
        from shapcore.games.low_degree import expand_game  # deferred: it imports SciPy

        baseline, effects = expand_game(game, degree, bool(interactions))
    matrix = build_interaction_matrix(effects[:n], effects[n:]) if interactions else None
    return game.build_attribution(baseline, effects[:n], matrix)


def _count_coalitions(game: Game, degree: int) -> int:
    """Return the number of coalitions of up to `degree` players, or raise above the limit."""
    n = game.player_count
    limit = min(2**MAX_ENUMERATED_PLAYERS, MAX_TOTAL_ENTRIES // game.column_count)
    count = 0
    for size in range(degree + 1):
        count += math.comb(n, size)
        if count > limit:
            at_degree = f" at degree {degree}" if degree < n else ""
            raise InputError(
                f"{n:,} players{at_degree} need more coalitions than the limit of {limit:,} for "
                "exact; use estimate(value, players, budget=...), groups or a lower degree"
            )
    return count
