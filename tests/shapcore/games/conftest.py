import itertools
import math

import numpy as np
import pytest


@pytest.fixture(scope="session")
def make_table_game():
    """Make a game with an independent random value for every coalition."""

    def make_game(n, shape=(), seed=0):
        table = np.random.default_rng(seed).normal(size=(2**n, *shape))
        return lambda coalitions: table[coalitions @ 2 ** np.arange(n)]

    return make_game


@pytest.fixture(scope="session")
def compute_by_definition():
    """Compute values and the interaction matrix term by term."""

    def compute_effect(value, n, players):
        others = [i for i in range(n) if i not in players]
        rest = np.zeros((2 ** len(others), n), bool)
        rest[:, others] = list(itertools.product([False, True], repeat=len(others)))
        weights = [1 / (len(others) + 1) / math.comb(len(others), s) for s in rest.sum(axis=1)]
        total = 0
        for present in itertools.product([False, True], repeat=len(players)):
            rest[:, players] = present
            total = total + (-1) ** present.count(False) * np.tensordot(weights, value(rest), 1)
        return total

    def compute_effects(value, n):
        values = np.array([compute_effect(value, n, [i]) for i in range(n)])
        matrix = np.zeros((n, *values.shape))
        for i, j in itertools.combinations(range(n), 2):
            matrix[i, j] = matrix[j, i] = compute_effect(value, n, [i, j]) / 2
        matrix[range(n), range(n)] = values - matrix.sum(axis=1)
        return values, matrix

    return compute_effects
