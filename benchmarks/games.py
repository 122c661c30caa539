"""Games against shap and shapiq: the time to enumerate, and the error and time of sampling.

LightGBM is required, because OddSHAP is less precise without it.
"""

import functools
import itertools
import math
import time
from collections.abc import Callable, Iterator
from typing import NamedTuple

import lightgbm  # noqa: F401
import numpy as np
import shap
import shapiq
import xgboost
from shapiq import approximator
from threadpoolctl import threadpool_limits

from benchmarks.measure import Comparison, measure_min_time
from shapcore import estimate, exact

PLAYERS, BUDGET, SEEDS = 30, 4096, range(4)
ESTIMATE = "estimate"
MIN_BUDGET, MAX_SECONDS = 256, 10
SAMPLERS = {
    "OddSHAP": lambda seed: approximator.OddSHAP(PLAYERS, random_state=seed),
    "LeverageSHAP": lambda seed: approximator.LeverageSHAP(PLAYERS, random_state=seed),
    "RegressionMSR": lambda seed: approximator.RegressionMSR(PLAYERS, "SV", random_state=seed),
    "KernelSHAP": lambda seed: approximator.KernelSHAP(
        PLAYERS, pairing_trick=True, random_state=seed
    ),
}

# A value function and its exact Shapley values.
type SolvedGame = tuple[Callable[[np.ndarray], np.ndarray], np.ndarray]


def make_unanimity_game(rng: np.random.Generator) -> SolvedGame:
    """Fifty terms, each of which needs all the players of a random set of any size."""
    sizes = rng.integers(1, PLAYERS + 1, 50)
    sets = rng.permuted(np.arange(PLAYERS) < sizes[:, None], axis=1).astype(float)
    coefficients = rng.normal(size=50)
    return lambda s: (s @ sets.T == sizes) @ coefficients, coefficients / sizes @ sets


def make_coverage_game(rng: np.random.Generator) -> SolvedGame:
    """Two hundred items, each counted once any player that covers it is present."""
    covers = (rng.random((200, PLAYERS)) < 0.15).astype(float)
    item_values = rng.exponential(size=200)
    return lambda s: (s @ covers.T > 0) @ item_values, item_values / np.maximum(
        covers.sum(axis=1), 1
    ) @ covers


def make_voting_game(rng: np.random.Generator) -> SolvedGame:
    """A two-thirds vote, solved by counting the coalitions of each size and weight."""
    seats = rng.integers(1, 40, PLAYERS)
    quota = 2 * seats.sum() // 3
    values = np.zeros(PLAYERS)
    for player in range(PLAYERS):
        counts = np.zeros((PLAYERS, seats.sum() + 1))
        counts[0, 0] = 1
        for other in np.delete(seats, player):
            counts[1:, other:] += counts[:-1, :-other].copy()
        swings = counts[:, quota - seats[player] : quota].sum(axis=1)
        values[player] = np.mean(swings / [math.comb(PLAYERS - 1, s) for s in range(PLAYERS)])
    return lambda s: (s @ seats >= quota).astype(float), values


def make_tree_game(rng: np.random.Generator) -> SolvedGame:
    """An XGBoost model, with absent features taken from a reference row."""
    rows = rng.normal(size=(4000, PLAYERS)).astype(np.float32)
    target = np.tanh(rows @ rng.normal(size=(PLAYERS, 3)) / 3).prod(axis=1) + rows[:, 0]
    model = xgboost.XGBRegressor(n_estimators=100, max_depth=6, n_jobs=1).fit(rows, target)
    expected = shap.TreeExplainer(model, rows[1:2]).shap_values(rows[:1])[0]
    return lambda s: model.predict(np.where(s, rows[0], rows[1])).astype(float), expected


def make_chi_square_game(rng: np.random.Generator) -> SolvedGame:
    """The χ² of sixty predictions that are quadratic in the players."""
    linear, left, right = rng.normal(size=(3, PLAYERS, 60)) / PLAYERS**0.5
    data = rng.normal(size=60)

    def evaluate(s: np.ndarray) -> np.ndarray:
        return ((s @ linear + 0.3 * (s @ left) * (s @ right) - data) ** 2).sum(axis=1)

    return evaluate, exact(evaluate, PLAYERS, degree=4).values


def make_network_game(rng: np.random.Generator) -> SolvedGame:
    """A sum of four two-layer networks, each of which reads 16 of the players."""
    parts, values = [], np.zeros(PLAYERS)
    for _ in range(4):
        inputs = rng.choice(PLAYERS, 16, replace=False)
        layers = [rng.normal(size=shape) / 3 for shape in [(16, 16), (16, 16), 16]]

        def evaluate(s: np.ndarray, layers: list[np.ndarray] = layers) -> np.ndarray:
            return np.tanh(np.maximum(s @ layers[0], 0) @ layers[1]) @ layers[2]

        values[inputs] += exact(evaluate, 16).values
        parts.append((evaluate, inputs))
    return lambda s: sum(network(s[:, inputs]) for network, inputs in parts), values


GAMES = {
    "unanimity": make_unanimity_game,
    "coverage": make_coverage_game,
    "voting": make_voting_game,
    "boosted trees": make_tree_game,
    "quartic χ²": make_chi_square_game,
    "neural networks": make_network_game,
}


class Trial(NamedTuple):
    """The relative RMS error of one method at one budget, and its time including the game's."""

    error: float
    seconds: float


def run_trial(game: SolvedGame, method: str, budget: int) -> Trial:
    value, expected = game

    def solve(seed: int) -> np.ndarray:
        if method == ESTIMATE:
            return estimate(value, PLAYERS, budget=budget, seed=seed).values
        result = SAMPLERS[method](seed).approximate(budget, lambda s: value(s.astype(bool)))
        return np.array([result[(player,)] for player in range(PLAYERS)])

    start = time.process_time()
    deviations = np.array([solve(seed) - expected for seed in SEEDS])
    seconds = (time.process_time() - start) / len(SEEDS)
    return Trial(float(np.sqrt(np.mean(deviations**2) / np.mean(expected**2))), seconds)


def compare_sampling(name: str, game: SolvedGame) -> Iterator[Comparison]:
    """Compare with the most precise peer at BUDGET, then time every method to that peer's error."""
    get_trial = functools.cache(functools.partial(run_trial, game))
    trial = get_trial(ESTIMATE, BUDGET)
    peer_trial, peer = min((get_trial(method, BUDGET), method) for method in SAMPLERS)
    job = f"Sampled, {PLAYERS} players, {BUDGET} evaluations: {name}"
    yield Comparison(job, f"shapiq {peer}", trial.error, peer_trial.error, "relative error", 1)

    def time_to_peer_error(method: str, timeout: float) -> float:
        """Double the budget until the error is reached, or a call exceeds `timeout` seconds."""
        for doubling_count in itertools.count():
            attempt = get_trial(method, MIN_BUDGET * 2**doubling_count)
            if attempt.error <= peer_trial.error:
                return attempt.seconds
            if attempt.seconds > timeout:
                break
        return math.inf

    peer_seconds, peer = min(
        (time_to_peer_error(method, peer_trial.seconds), method) for method in SAMPLERS
    )
    seconds = time_to_peer_error(ESTIMATE, MAX_SECONDS)
    job = f"Sampled, time to that error: {name}"
    yield Comparison(job, f"shapiq {peer}", seconds, peer_seconds, "CPU s", 1)


def compare_enumeration(n: int = 20, n_shapiq: int = 14) -> Iterator[Comparison]:
    """Time values and pairs. shapiq gets a smaller game, since n players take it many minutes.

    shap's pairs follow the Shapley–Taylor index, which is the same work with other weights.
    """
    slopes = np.random.default_rng(0).normal(size=n) / n**0.5

    def evaluate(s: np.ndarray) -> np.ndarray:
        return np.tanh(s @ slopes[: s.shape[1]])

    def run_shap(players: int) -> np.ndarray:
        explainer = shap.ExactExplainer(evaluate, np.zeros((1, players)))
        row = np.ones((1, players))
        return explainer(row, max_evals=2**players, interactions=True, silent=True).values[0]

    def run_shapiq() -> shapiq.InteractionValues:
        return shapiq.ExactComputer(n_players=n_shapiq, game=evaluate)("SII", order=2)

    def time_exact(players: int) -> float:
        return measure_min_time(lambda: exact(evaluate, players, interactions=True))

    # This check also excludes shap's compilation from its time.
    np.testing.assert_allclose(run_shap(8).sum(axis=1), exact(evaluate, 8).values, atol=1e-9)
    for players, peer, run_peer in [
        (n, "shap", lambda: run_shap(n)),
        (n_shapiq, "shapiq", run_shapiq),
    ]:
        job = f"Exact game of {players} players, values and pairs"
        yield Comparison(job, peer, time_exact(players), measure_min_time(run_peer, 1), "CPU s", 10)


def run() -> Iterator[Comparison]:
    with threadpool_limits(1):  # idle threads spin, which would add to the peers' CPU time
        yield from compare_enumeration()
        for name, make_game in GAMES.items():
            yield from compare_sampling(name, make_game(np.random.default_rng(2027)))
