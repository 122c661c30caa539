import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose

from shapcore import InputError, exact


@pytest.mark.parametrize("n", [1, 2, 3, 8, 10, 11, 13])
@pytest.mark.parametrize("shape", [(), (2, 3)])
def test_exact_random_game_matches_definition(make_table_game, compute_by_definition, n, shape):
    value = make_table_game(n, shape)
    values, matrix = compute_by_definition(value, n)
    result = exact(value, n, interactions=True)
    assert_allclose(result.values, values, atol=1e-12, strict=True)
    assert_allclose(result.interactions, matrix, atol=1e-12, strict=True)
    assert_allclose(result.baseline, value(np.zeros((1, n), bool))[0], strict=True)
    assert_allclose(exact(value, n).values, values, atol=1e-12)


def test_exact_pairs_use_shap_interaction_index():
    result = exact(lambda s: 12.0 * s.all(axis=1), 3, interactions=True)
    assert_allclose(result.interactions[0], [-2, 3, 3])


@pytest.mark.parametrize(("n", "degree"), [(2, 1), (5, 1), (5, 4), (9, 2), (9, 3), (12, 4), (4, 9)])
def test_exact_with_degree_matches_enumeration(n, degree):
    slopes = np.random.default_rng(n).normal(size=(n, 3))

    def evaluate(coalitions):
        return 100 + (1 + coalitions @ slopes) ** degree

    low, full = (exact(evaluate, n, interactions=True, degree=k) for k in (degree, None))
    assert_allclose(low.values, full.values, atol=1e-8)
    assert_allclose(low.interactions, full.interactions, atol=1e-8)


def test_exact_with_reused_buffers_evaluates_coalitions_once():
    seen, buffer = [], np.empty(2**14)

    def evaluate(coalitions):
        seen.extend(coalitions @ 2 ** np.arange(14))
        buffer[: len(coalitions)] = 7 + coalitions @ np.arange(14)
        coalitions[:] = True
        return buffer[: len(coalitions)]

    result = exact(evaluate, 14)
    assert sorted(seen) == list(range(2**14))
    assert (result.evaluations, result.baseline) == (2**14, 7)
    assert_allclose(result.values, np.arange(14), atol=1e-12)


def test_exact_degree_four_solves_thirty_players():
    result = exact(lambda s: 4000.0 + s[:, :4].all(axis=1), 30, degree=4, interactions=True)
    assert_allclose(result.values, (np.arange(30) < 4) / 4, atol=1e-9)
    assert_allclose(result.interactions[0, 1:5], [1 / 6, 1 / 6, 1 / 6, 0], atol=1e-9)
    assert 31_931 < result.evaluations < 32_000


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_exact_degree_check_tolerates_rounding(dtype):
    slopes = np.random.default_rng(0).normal(size=24)
    result = exact(lambda s: ((3 + s @ slopes) ** 2).astype(dtype), 24, degree=2)
    assert_allclose(result.values, slopes * (6 + slopes.sum()), atol=1e-3)


@pytest.mark.parametrize("members", [3, 12, 24])
def test_exact_false_degree_in_one_of_many_games_raises(members):
    def evaluate(s):
        return np.column_stack([1e6 * s.sum(axis=1), 1 + 1e-5 * s[:, :members].all(axis=1)])

    with pytest.raises(InputError, match="degree=2 does not hold"):
        exact(evaluate, 24, degree=2)


def test_exact_group_counts_as_one_player():
    def evaluate(s):
        return 6.0 * s[:, :3].all(axis=1) + s[:, 3]

    named = exact(evaluate, list("abcd"), groups={"ca": ["c", "a"]})
    assert named.players == ("ca", "b", "d")
    assert_allclose(named.values, [3, 3, 1])
    assert exact(evaluate, 4, groups=[[0, 2]]).players == ("0+2", 1, 3)
    assert_allclose(exact(lambda s: s.sum(axis=1), 90, groups=[range(89)]).values, [89, 1])


@pytest.mark.parametrize(
    ("players", "options", "message"),
    [
        (60, {}, "use estimate"),
        (60, {"degree": 30}, "use estimate"),
        (10**9, {}, "limit of 1,000,000"),
        (range(10**12), {"degree": 1}, "limit of 1,000,000"),
        (10**6, {"degree": 1}, "more coalitions than the limit"),
        (20_000, {"degree": 1, "interactions": True}, "result entries"),
    ],
)
def test_exact_too_many_players_raises_before_any_evaluation(players, options, message):
    with pytest.raises(InputError, match=message):
        exact(pytest.fail, players, **options)


@pytest.mark.parametrize(("n", "degree"), [(28, None), (60, 5)])
def test_exact_too_many_games_raises_after_one_coalition(n, degree):
    batch_sizes = []

    def evaluate(coalitions):
        batch_sizes.append(len(coalitions))
        return np.zeros((len(coalitions), 10**5))

    with pytest.raises(InputError, match="100,000 games, and the limit is"):
        exact(evaluate, n, degree=degree)
    assert batch_sizes == [1]


def test_exact_degree_that_amplifies_float32_rounding_raises():
    with pytest.raises(InputError, match="compute value in float64"):
        exact(lambda s: s.sum(axis=1, dtype=np.float32), 100, degree=4)


def test_exact_nan_error_names_smallest_coalition_and_game():
    def evaluate(s):
        return np.where((s[:, 0] & s[:, 2])[:, None], [0, np.nan], 0)

    with pytest.raises(InputError, match=r"NaN for the coalition \{u, s\} in game \[1\]"):
        exact(evaluate, ["u", "d", "s", "c"])


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"players": 0}, "at least 1"),
        ({"players": "abc"}, "count or a list"),
        ({"players": ["a", "a"]}, "two players are named 'a'"),
        ({"degree": 1.5}, "degree must be a whole number"),
        ({"groups": {"g": ["masss"]}}, "did you mean 'mass'"),
        ({"groups": {"g": ["mass"], "h": ["mass"]}}, "'mass' twice"),
        ({"groups": {"g": []}}, "empty group"),
        ({"value": lambda s: s.sum()}, "one row per coalition"),
        ({"value": lambda s: np.ma.masked_equal(s.sum(axis=1), 0)}, "NaN for the empty coalition"),
        ({"players": [["a"], ["b"]]}, "strings or integers"),
        ({"groups": [[["mass"]]]}, "not a player"),
        ({"value": lambda s: [[0] * i for i in range(len(s))]}, "rectangular"),
        ({"value": lambda s: None}, "real numbers"),
    ],
)
def test_exact_invalid_argument_error_names_cause(arguments, message):
    with pytest.raises(InputError, match=message):
        exact(**{"value": lambda s: s.sum(axis=1), "players": ["mass", "pt"]} | arguments)


def test_to_frame_has_row_per_player_and_game():
    frame = exact(lambda s: s @ np.array([[1.0, 2], [3, 4]]), ["a", "b"]).to_frame()
    assert list(frame) == ["player", "game", "value", "error"]
    assert frame.to_numpy().tolist()[1:3] == [["a", 1, 2, 0], ["b", 0, 3, 0]]


def test_exact_enumeration_imports_only_numpy():
    program = (
        "import sys, shapcore; shapcore.exact(lambda s: s.sum(axis=1), 8, interactions=True); "
        "assert not {'scipy', 'pandas', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
