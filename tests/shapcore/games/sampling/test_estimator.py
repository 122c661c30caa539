from types import SimpleNamespace

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.special import beta

from shapcore import InputError, estimate, exact


def make_network(n, games=(), seed=0):
    rng = np.random.default_rng(seed)
    hidden, out = rng.normal(size=(n, 40)) * 2 / n**0.5, rng.normal(size=(40, *games))
    return lambda s: np.tensordot(np.tanh(s @ hidden - 0.3), out, 1)


def compute_pulls(result, expected):
    """Return the deviations over the reported errors, of values, pairs and main effects."""
    n = len(expected.values)
    matrix = (result.interactions - expected.interactions) / result.interaction_errors
    values = (result.values - expected.values) / result.errors
    return values, matrix[np.triu_indices(n, 1)], matrix[np.diag_indices(n)]


def assert_calibrated(results, expected):
    for kind in zip(*(compute_pulls(result, expected) for result in results), strict=True):
        assert np.mean(np.abs(kind) < 2) >= 0.9
        assert np.std(kind) > 0.45  # the errors are not inflated


@pytest.mark.parametrize(("n", "budget"), [(10, 40), (11, 300), (10, 900), (14, 1000)])
def test_estimate_many_games_errors_are_calibrated(n, budget):
    value = make_network(n, (4, 5))
    runs = [estimate(value, n, budget=budget, seed=s, interactions=True) for s in range(6)]
    assert_calibrated(runs, exact(value, n, interactions=True))


@pytest.mark.parametrize("kind", ["network", "noise", "maximum"])
def test_estimate_single_game_errors_are_calibrated(make_table_game, kind):
    bids = np.random.default_rng(1).random((12, 8))
    value = {
        "network": make_network(12),
        "noise": make_table_game(12),
        "maximum": lambda s: (s[..., None] * bids).max(axis=1).sum(axis=1),
    }[kind]
    runs = [estimate(value, 12, budget=200, seed=s, interactions=True) for s in range(15)]
    assert_calibrated(runs, exact(value, 12, interactions=True))


def make_glove_game(left):
    return lambda s: np.minimum(s[:, :left].sum(axis=1), s[:, left:].sum(axis=1))


@pytest.mark.parametrize(
    ("value", "budget"),
    [
        (make_glove_game(1), 120),
        (make_glove_game(2), 600),
        (make_glove_game(4), 600),
        (lambda s: s @ np.arange(1, 13) >= 70, 600),
    ],
    ids=["one left glove", "two", "four", "near unanimity"],
)
def test_estimate_rare_extreme_coalitions_are_covered(value, budget):
    runs = [estimate(value, 12, budget=budget, seed=s, interactions=True) for s in range(10)]
    expected = exact(value, 12, interactions=True)
    for kind in zip(*(compute_pulls(result, expected) for result in runs), strict=True):
        assert np.mean(np.abs(kind) < 2) >= 0.9


def test_estimate_unsampled_term_is_covered():
    """The term needs seven players present and five absent, so the sample looks additive."""
    slopes, signs = np.sin(np.arange(20)) / 2, np.repeat([1, -1, 0], [7, 5, 8])
    expected = slopes + np.select([signs > 0, signs < 0], [beta(7, 6), -beta(8, 5)])
    runs = [
        estimate(lambda s: s @ slopes + (s @ signs == 7), 20, budget=600, seed=seed)
        for seed in range(10)
    ]
    assert sum(np.allclose(run.values, slopes) for run in runs) >= 5
    assert np.mean([np.abs(run.values - expected) < 2 * run.errors for run in runs]) >= 0.9
    assert np.median([run.errors for run in runs]) < 0.01


def test_estimate_always_evaluates_smallest_and_extreme_coalitions():
    evaluated, slopes = set(), np.linspace(-1, 1, 16)
    estimate(lambda s: evaluated.update(map(bytes, s)) or np.tanh(s @ slopes), 16, budget=1200)
    assert sum(sum(coalition) <= 2 for coalition in evaluated) == 1 + 16 + 120
    assert {bytes(slopes > 0), bytes(slopes < 0)} <= evaluated


def test_estimate_200_players_errors_are_calibrated():
    rng = np.random.default_rng(0)
    triples, coefficients = rng.random((400, 200)).argsort()[:, :3], rng.normal(size=(400, 10))
    values, matrix = np.zeros((200, 10)), np.zeros((200, 200, 10))
    for members, coefficient in zip(triples, coefficients, strict=True):
        values[members] += coefficient / 3
        matrix[np.ix_(members, members)] += coefficient * (1 / 4 - np.eye(3) * 5 / 12)[..., None]
    result = estimate(
        lambda s: s[:, triples].all(axis=2) @ coefficients, 200, budget=1500, interactions=True
    )
    assert_calibrated([result], SimpleNamespace(values=values, interactions=matrix))


@pytest.mark.parametrize(("n", "budget"), [(4, 16), (5, 17), (5, 31), (8, 255), (21, 333)])
def test_estimate_respects_budget_and_efficiency(n, budget):
    evaluated, value = [], make_network(n)
    result = estimate(
        lambda s: evaluated.extend(map(bytes, s)) or value(s), n, budget=budget, interactions=True
    )
    assert budget - 1 <= len(set(evaluated)) == len(evaluated) == result.evaluations <= budget
    empty, full = value(np.array([[False] * n, [True] * n]))
    assert_allclose([result.baseline, result.values.sum()], [empty, full - empty], atol=1e-12)
    assert_allclose(result.interactions.sum(axis=1), result.values, atol=1e-12)
    assert_array_equal(result.interactions, result.interactions.T)


def test_estimate_full_budget_is_exact(make_table_game, compute_by_definition):
    result = estimate(make_table_game(7), 7, budget=1e3)
    assert_allclose(result.values, compute_by_definition(make_table_game(7), 7)[0], atol=1e-12)
    assert not result.errors.any()


def test_estimate_values_depend_only_on_seed():
    first, again, other = (
        estimate(make_network(15), 15, budget=400, seed=seed, interactions=pairs).values
        for seed, pairs in [(1, False), (1, True), (2, False)]
    )
    assert_array_equal(first, again)
    assert not np.allclose(first, other)


@pytest.mark.parametrize("unit", [0, 1e-30, 1e30])
def test_estimate_quadratic_game_is_exact_at_any_scale(unit):
    slopes = np.random.default_rng(0).normal(size=25)
    result = estimate(lambda s: unit * (s @ slopes) ** 2, 25, budget=1000, interactions=True)
    assert_allclose(result.values, unit * slopes * slopes.sum(), atol=1e-8 * unit)
    assert_allclose(result.interactions[0, 1:], unit * slopes[0] * slopes[1:], atol=1e-8 * unit)


def test_estimate_sum_of_rules_is_exact():
    def evaluate(s):
        return 1.0 * s[:, :6].all(axis=1) - (s[:, 4] & ~s[:, 7] & s[:, 9] & s[:, 12])

    result = estimate(evaluate, 16, budget=1200, interactions=True)
    expected = exact(evaluate, 16, interactions=True)
    assert_allclose(result.interactions, expected.interactions, atol=1e-9)


def test_estimate_size_dependent_slopes_have_small_error():
    slopes = np.random.default_rng(0).normal(size=18)

    def evaluate(s):
        return (s @ slopes) * np.cos(s.sum(axis=1) / 4)

    expected = exact(evaluate, 18).values
    assert np.std(estimate(evaluate, 18, budget=1000).values - expected) < 0.01 * expected.std()


def test_estimate_finds_rules_among_500_players():
    sets, coefficients = (
        np.array([[3, 150, 490], [150, 451, 452], [77, 120, 260]]),
        [1.0, -2.0, 1.5],
    )
    result = estimate(lambda s: s[:, sets].all(axis=2) @ coefficients, 500, budget=4000)
    expected = np.bincount(sets.ravel(), np.repeat(coefficients, 3) / 3, 500)
    assert_allclose(result.values, expected, atol=1e-8)


def test_estimate_with_unfitted_rows_errors_are_calibrated(monkeypatch):
    monkeypatch.setattr("shapcore.games.sampling.surrogates.regression.MAX_DESIGN_ENTRIES", 520)
    value = make_network(13, (12,))
    runs = [estimate(value, 13, budget=2500, seed=s, interactions=True) for s in range(3)]
    assert_calibrated(runs, exact(value, 13, interactions=True))


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"budget": 20}, "at least 42"),
        ({"budget": 10**12}, "too large"),
        ({"budget": "many"}, "budget must be a whole number"),
        ({"budget": 10**4, "value": lambda s: np.zeros((len(s), 10**5))}, "limit is 13,421"),
        ({"seed": -1}, "seed must be"),
        ({"players": 10**5}, "more than 2000"),
        ({"value": lambda s: np.where(s.any(axis=1), 0, np.inf)}, "inf for the empty coalition"),
    ],
)
def test_estimate_invalid_argument_error_names_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        estimate(**{"value": pytest.fail, "players": 30, "budget": 100} | arguments)
