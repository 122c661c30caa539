import numpy as np
import pytest
from scipy.special import expit

from shapcore import estimate, exact
from shapcore.games.sampling.tails import estimate_tail_index

N, BUDGET = 16, 1600


def draw_weights(rng, max_sum, player_count=N):
    weights = rng.normal(size=N) * (np.arange(N) < player_count)
    return weights * max_sum / weights[weights > 0].sum()


def evaluate_pole(weighted_sum):
    return (1 / (1 - weighted_sum) - 1) ** 2


def make_game(kind, rng):
    weights, slopes = draw_weights(rng, 0.98), rng.normal(size=N)
    sparse, crossing = draw_weights(rng, 0.98, player_count=9), draw_weights(rng, 1.5)
    several = np.column_stack([draw_weights(rng, 0.98) for _ in range(12)])
    table = np.exp(2 * rng.normal(size=2**N))
    return {
        "pole": lambda s: evaluate_pole(s @ weights),
        "pole in nine players": lambda s: evaluate_pole(s @ sparse),
        "pole plus quadratic": lambda s: evaluate_pole(s @ weights) + (s @ slopes) ** 2,
        "three poles": lambda s: evaluate_pole(s @ several[:, :3]).sum(axis=1),
        "twelve games": lambda s: evaluate_pole(s @ several),
        "crossed pole": lambda s: evaluate_pole(s @ crossing),
        "exponential": lambda s: np.exp(s @ slopes),
        "lognormal": lambda s: table[s @ 2 ** np.arange(N)],
    }[kind]


@pytest.mark.parametrize(
    ("kind", "max_relative_error"),
    [
        ("pole", 0.3),
        ("pole in nine players", 0.3),
        ("pole plus quadratic", 0.3),
        ("three poles", 0.5),
        ("exponential", 0.3),
        ("twelve games", np.inf),
        ("crossed pole", np.inf),
        ("lognormal", np.inf),
    ],
)
def test_estimate_heavy_tailed_game_has_two_sigma_coverage(kind, max_relative_error):
    is_covered, relative_errors = [], []
    for game_seed in range(4):
        value = make_game(kind, np.random.default_rng(game_seed))
        expected = exact(value, N).values
        for seed in range(3):
            result = estimate(value, N, budget=BUDGET, seed=seed)
            is_covered.append(np.abs(result.values - expected) < 2 * result.errors)
            relative_errors.append(np.median(result.errors) / expected.std())
    assert np.mean(is_covered) >= 0.9
    assert np.median(relative_errors) <= max_relative_error


def test_estimate_heavy_tailed_pairs_have_two_sigma_coverage():
    value = make_game("pole", np.random.default_rng(0))
    expected = exact(value, N, interactions=True).interactions
    results = [estimate(value, N, budget=BUDGET, seed=seed, interactions=True) for seed in range(4)]
    pulls = [(result.interactions - expected) / result.interaction_errors for result in results]
    assert np.mean(np.abs(pulls) < 2) >= 0.9
    assert np.std(pulls) > 0.2


def test_estimate_tail_without_finite_mean_gives_infinite_errors_in_that_game_only():
    rng = np.random.default_rng(0)
    table = np.column_stack([rng.pareto(0.4, 2**N), rng.normal(size=2**N)])
    errors = estimate(lambda s: table[s @ 2 ** np.arange(N)], N, budget=BUDGET).errors
    assert np.isinf(errors[:, 0]).all()
    assert np.isfinite(errors[:, 1]).all()


@pytest.mark.parametrize("seed", range(6))
def test_estimate_probability_that_is_rarely_large_has_finite_errors(seed):
    weights = draw_weights(np.random.default_rng(seed), 40)

    def value(coalitions):
        return expit(coalitions @ weights - 34)

    result = estimate(value, N, budget=BUDGET, seed=seed)
    assert result.errors.max() < 0.1
    assert np.mean(np.abs(result.values - exact(value, N).values) < 2 * result.errors) >= 0.9


@pytest.mark.parametrize("index", [0.25, 1, 2])
def test_estimate_tail_index_pareto_sample_is_unbiased(index):
    magnitudes = np.random.default_rng(0).random((1000, 200)) ** -index
    assert estimate_tail_index(magnitudes).mean() == pytest.approx(index, rel=0.05)
