"""An estimate is unbiased only if each surrogate's effects are those of its predictions."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from shapcore import exact
from shapcore.games.sampling.surrogates.monomials import Monomials
from shapcore.games.sampling.surrogates.rules import Rules

N = 9


def assert_effects_match_enumeration(terms, order, rng):
    coefficients = rng.normal(size=(len(terms), 3))
    result = exact(lambda s: terms.evaluate(2.0 * s.T - 1).T @ coefficients, N, interactions=True)
    expected = result.values if order == 1 else result.interactions[np.triu_indices(N, 1)]
    assert_allclose(terms.compute_effects(coefficients), expected, atol=1e-10)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("degree", [0, 1, 2])
def test_monomial_effects_match_enumeration(order, degree):
    rng = np.random.default_rng(0)
    terms = Monomials(degree, rng.normal(size=(2, N + 1)), order)
    assert_effects_match_enumeration(terms, order, rng)


@pytest.mark.parametrize("order", [1, 2])
def test_rule_effects_match_enumeration(order):
    rng = np.random.default_rng(0)
    singletons = np.eye(2, N, dtype=np.int8) * np.int8([[1], [-1]])
    literals = np.vstack([rng.integers(-1, 2, (20, N), np.int8), singletons])
    assert_effects_match_enumeration(Rules(literals, order), order, rng)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("row_count", [1, 64, 201])
def test_rules_hold_where_all_literals_agree(order, row_count):
    rng = np.random.default_rng(0)
    x = rng.choice([-1.0, 1.0], (row_count, 70))
    is_used = rng.permuted(np.arange(70) < np.arange(1, 71)[:, None], axis=1)
    signs = x[rng.integers(row_count, size=70)] * rng.choice([-1, 1], (70, 1))
    literals = (is_used * signs).astype(np.int8)
    direct, negated = (((side * x[:, None] == literals) | ~is_used).all(axis=2) for side in (1, -1))
    assert_array_equal(Rules(literals, order).evaluate(x.T).T, direct + (-1) ** order * negated)
