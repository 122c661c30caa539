"""Shapley values and pairs from all 2ⁿ coalitions, in bounded memory.

The weight of a coalition depends on its size, and is linear or bilinear in its members. Splitting
the players into low and high bits arranges v as a table, and the sums over coalitions become its
row sums, its column sums and one matrix product.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from shapcore.games.coalitions import compute_size_weights
from shapcore.games.game import Game

# Up to this size one cached matrix maps v to the result, which is fastest for many small games.
MAX_CACHED_PLAYERS = 10
# A table of this many entries fits in the processor's cache.
TABLE_ENTRIES = 2**16


def enumerate_game(game: Game, interactions: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return v(∅) and the effects: n values and then, if requested, the pairs i < j by row."""
    n = game.player_count
    if n > MAX_CACHED_PLAYERS:
        return _sum_tables(game, n, interactions)
    values = game(_list_coalitions(n))
    return values[0], _build_effect_matrix(n, interactions) @ values


@cache
def _build_effect_matrix(n: int, interactions: bool) -> np.ndarray:
    """Return the matrix that maps v to its effects. Column S is the indicator game of S."""

    def evaluate_indicators(coalitions: np.ndarray) -> np.ndarray:
        return (coalitions @ 2 ** np.arange(n))[:, None] == np.arange(2**n)

    return _sum_tables(evaluate_indicators, n, interactions)[1]


@cache
def _list_coalitions(n: int) -> np.ndarray:
    return _unpack_bits(np.arange(2**n), n)


def _unpack_bits(numbers: np.ndarray, bit_count: int) -> np.ndarray:
    return (numbers[:, None] >> np.arange(bit_count) & 1).astype(bool)


def _sum_tables(
    evaluate: Callable[[np.ndarray], np.ndarray], n: int, interactions: bool
) -> tuple[np.ndarray, np.ndarray]:
    """Sum over tables whose columns vary the low players and whose rows vary the high ones."""
    low_count = min(n, 8)
    high_count = n - low_count
    low = _list_coalitions(low_count)
    weights = compute_size_weights(n)
    start, row_count = 0, 1
    while start < 2**high_count:
        high = _unpack_bits(np.arange(start, min(start + row_count, 2**high_count)), high_count)
        coalitions = np.empty((len(high), len(low), n), bool)
        coalitions[..., :low_count] = low
        coalitions[..., low_count:] = high[:, None]
        values = evaluate(coalitions.reshape(-1, n)).astype(float, copy=False)
        if start == 0:
            baseline = values[0].copy()
            pair_count = math.comb(n, 2) if interactions else 0
            effects = np.zeros((n + pair_count, len(baseline)))
        table = values.T.reshape(-1, len(high), len(low))
        effects += _sum_table(table, high.astype(float), low.astype(float), weights, interactions).T
        start += row_count
        row_count = max(1, TABLE_ENTRIES // (len(low) * len(baseline)))
    return baseline, effects


def _sum_table(
    table: np.ndarray, high: np.ndarray, low: np.ndarray, weights: np.ndarray, interactions: bool
) -> np.ndarray:
    """Return the contribution [games, effects] of a table [games, high, low coalitions]."""
    sizes = (high.sum(axis=1)[:, None] + low.sum(axis=1)).astype(np.intp)
    a0, a1, b0, b1, b2 = weights

    def sum_by_player(terms: np.ndarray) -> np.ndarray:
        return np.hstack([terms.sum(axis=1) @ low, terms.sum(axis=2) @ high])

    values = (table * a0[sizes]).sum(axis=(1, 2))[:, None] + sum_by_player(table * a1[sizes])
    if not interactions:
        return values
    constant = (table * b0[sizes]).sum(axis=(1, 2))[:, None]
    linear = sum_by_player(table * b1[sizes])
    terms = table * b2[sizes]
    cross = high.T @ terms @ low
    bilinear = np.block(
        [
            [low.T * terms.sum(axis=1)[:, None] @ low, cross.swapaxes(1, 2)],
            [cross, high.T * terms.sum(axis=2)[:, None] @ high],
        ]
    )
    i, j = np.triu_indices(values.shape[1], 1)
    return np.hstack([values, constant + linear[:, i] + linear[:, j] + bilinear[:, i, j]])
