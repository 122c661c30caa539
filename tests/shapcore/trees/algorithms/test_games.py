"""The kernels against enumeration and other programs, also on degenerate and very deep trees."""

import numpy as np
import pytest
import shap
import xgboost

from shapcore import TreeExplainer, exact
from shapcore.trees.algorithms import interventional_pairwise, interventional_patterns
from shapcore.trees.algorithms.interventional import InterventionalGame

ALGORITHMS = {
    "pairwise": interventional_pairwise.PairwiseAlgorithm,
    "patterns": interventional_patterns.PatternAlgorithm,
}


@pytest.fixture(params=ALGORITHMS)
def algorithm(request, monkeypatch):
    """Run a test with each interventional algorithm."""
    monkeypatch.setattr(
        InterventionalGame, "choose_algorithm", lambda *_: ALGORITHMS[request.param]
    )


@pytest.fixture(params=["covers", *ALGORITHMS])
def background_size(request, monkeypatch):
    """Run a test without a background, and with one for each interventional algorithm."""
    monkeypatch.setattr(
        InterventionalGame, "choose_algorithm", lambda *_: ALGORITHMS[request.param]
    )
    return 0 if request.param == "covers" else 40


def make_random_tree(random, depth, features, leaf_probability=0.2):
    if depth == 0 or random.random() < leaf_probability:
        return random.normal(), float(random.choice([0, 1e-9, 1, 7, 1e6]))
    below = (make_random_tree(random, depth - 1, features, leaf_probability) for _ in range(2))
    return int(random.integers(features)), float(random.integers(-2, 3)) / 2, *below


def test_games_trained_model_match_enumeration(
    assert_matches_enumeration, booster, rows, background_size
):
    assert_matches_enumeration(
        booster, rows[:12], rows[-background_size:] if background_size else None
    )


@pytest.mark.parametrize("seed", range(6))
def test_games_random_trees_match_enumeration(
    assert_matches_enumeration, write_model, seed, background_size
):
    """The trees have repeated features, contradictory splits and zero covers; rows have ties."""
    random = np.random.default_rng(seed)
    features = (1, 2, 3, 5, 8, 10)[seed]
    model = write_model([make_random_tree(random, 4 + seed, features) for _ in range(3)], features)
    rows = random.choice([-1, -0.5, 0, 0.5, 1, np.nan], (3 + background_size, features))
    assert_matches_enumeration(model, rows[:3], rows[3:] if background_size else None)


def test_games_with_groups_match_enumeration(
    assert_matches_enumeration, booster, rows, background_size
):
    background = rows[-background_size:] if background_size else None
    assert_matches_enumeration(booster, rows[:4], background, groups={"a": [4, 0], "b": [1, 5]})


@pytest.mark.parametrize(("count", "size"), [(1, 1), (1, 130), (70, 1), (3, 2), (7, 20), (13, 5)])
def test_interventional_small_tables_match_enumeration(
    assert_matches_enumeration, booster, rows, count, size, algorithm
):
    assert_matches_enumeration(booster, rows[:count], rows[-size:])


def test_path_dependent_matches_xgboost(booster, rows):
    explainer, matrix = TreeExplainer(booster), xgboost.DMatrix(rows)
    values = booster.predict(matrix, pred_contribs=True)
    pairs = booster.predict(matrix, pred_interactions=True)[:, :-1, :-1]
    np.testing.assert_allclose(explainer.shap_values(rows), values[:, :-1], atol=5e-6)
    np.testing.assert_allclose(explainer.expected_value, values[0, -1], atol=5e-6)
    np.testing.assert_allclose(explainer.shap_interaction_values(rows), pairs, atol=5e-6)


@pytest.mark.parametrize("classes", [2, 3])
def test_path_dependent_matches_shap(rows, target, classes):
    labels = np.digitize(target, [0, 1][: classes - 1])
    model = xgboost.XGBClassifier(n_estimators=4, n_jobs=1).fit(rows, labels)
    explainer, reference = TreeExplainer(model), shap.TreeExplainer(model)
    for method in ("shap_values", "shap_interaction_values"):
        actual, expected = (getattr(one, method)(rows[:20]) for one in (explainer, reference))
        np.testing.assert_allclose(actual, expected.astype(float), atol=5e-6, strict=True)
    expected_value = np.array(reference.expected_value, float)
    np.testing.assert_allclose(explainer.expected_value, expected_value, atol=5e-6, strict=True)


def test_approximation_matches_xgboost_and_is_labelled(booster, rows):
    explanation = TreeExplainer(booster)(rows, approximate=True)
    expected = booster.predict(xgboost.DMatrix(rows), pred_contribs=True, approx_contribs=True)
    np.testing.assert_allclose(explanation.values, expected[:, :-1], atol=5e-6)
    assert not explanation.exact


def test_interventional_matches_shap(booster, rows):
    fresh = np.random.default_rng(1).normal(
        size=(320, 6)
    )  # no ties, because shap shifts thresholds
    masker = shap.maskers.Independent(fresh[20:], max_samples=300)
    actual, reference = TreeExplainer(booster, masker), shap.TreeExplainer(booster, masker)
    expected = reference.shap_values(fresh[:20])
    np.testing.assert_allclose(actual.shap_values(fresh[:20]), expected, atol=5e-6)
    np.testing.assert_allclose(actual.expected_value, reference.expected_value, atol=5e-6)


def test_path_dependent_with_background_recounts_covers(train, rows, target):
    def compute_values(model, *background):
        explainer = TreeExplainer(model, *background, feature_perturbation="tree_path_dependent")
        return explainer.shap_values(rows)

    model = train(rows, target)  # under squared error, covers count the training rows
    np.testing.assert_allclose(
        compute_values(model, rows), compute_values(model), rtol=0, atol=1e-12
    )
    assert np.abs(compute_values(model, rows[:50]) - compute_values(model)).max() > 0.01


def test_interventional_pairs_product_term_is_split_evenly(write_model):
    product = (0, 0.5, (0, 1), (1, 0.5, (0, 1), (8, 1)))
    pairs = TreeExplainer(write_model([product], 3), np.zeros((1, 3))).shap_interaction_values(
        [1] * 3
    )
    np.testing.assert_allclose(pairs, [[0, 4, 0], [4, 0, 0], [0, 0, 0]], atol=1e-15)


def test_path_dependent_zero_cover_splits_evenly(write_model):
    explainer = TreeExplainer(write_model([(0, 0, (1, 5), (1, 0, (2, 0), (6, 0)))], 2))
    # v() = 1, v(0) = (2 + 6) / 2, v(1) = 1 and v(0, 1) = 6
    np.testing.assert_allclose(explainer.shap_values([1, 1]), [4, 1])
    assert explainer.expected_value == 1


def test_games_single_leaf_trees_change_only_baseline(write_model, background_size):
    background = np.ones((background_size, 2)) if background_size else None
    constant = TreeExplainer(write_model([(2, 1), (3, 1)], 2), background)
    assert constant.expected_value == 5
    assert not constant.shap_values(np.zeros((70, 2))).any()
    assert not constant.shap_interaction_values(np.zeros((70, 2))).any()
    mixed = TreeExplainer(write_model([(2, 1), (1, 0.5, (-1, 0), (3, 1)), (3, 1)], 2), background)
    assert mixed.expected_value == 8
    np.testing.assert_allclose(mixed.shap_values([0, 0]), [0, -4])


def make_chain(random, depth):
    """Each split tests a new feature, and only values of 0 or more go on to the next."""
    node = (100.0, 1.0)
    for feature in reversed(range(depth)):
        node = (feature, 0, (random.normal(), random.choice([0.01, 0.1, 0.5])), node)
    return node


def test_path_dependent_depth_100_matches_closed_form(write_model):
    """With one leaf that is not zero, and equal shares z, symmetry fixes the values."""
    depth, node, cover = 100, (1.0, 1.0), 1.0
    for feature in range(depth):
        node, cover = (feature, 0, (0.0, cover), node), 2 * cover
    explainer = TreeExplainer(write_model([node], depth))
    np.testing.assert_allclose(explainer.shap_values(np.ones(depth)), 1 / depth, rtol=1e-11)
    # Half of the integral of (1 − z)² (z + (1 − z) t)^(depth − 2), at z = 1/2
    pairs = explainer.shap_interaction_values(np.ones(depth))[~np.eye(depth, dtype=bool)]
    np.testing.assert_allclose(pairs, 0.25 / (depth - 1), rtol=1e-11)


def test_path_dependent_depth_90_matches_sampled_permutations(write_model, make_tree_game):
    """The game is too large to enumerate, so the reference is a mean over permutations."""
    random = np.random.default_rng(0)
    model, row = write_model([make_chain(random, 90)], 90), np.where(np.arange(90) == 70, -1, 1)
    ranks = random.random((400, 90)).argsort(axis=1)
    coalitions = ranks[:, None, :] < np.arange(91)[:, None]
    steps = np.diff(make_tree_game(model, row)(coalitions.reshape(-1, 90)).reshape(400, 91))
    gains = np.take_along_axis(steps, ranks, axis=1)
    error = gains.std(axis=0) / 20
    assert (np.abs(TreeExplainer(model).shap_values(row) - gains.mean(axis=0)) < 5 * error).all()


def test_interventional_depth_90_matches_enumeration(write_model, make_tree_game, algorithm):
    """Only the features on which a row and the background differ are players that matter."""
    random = np.random.default_rng(0)
    model, active = write_model([make_chain(random, 90)], 90), [3, 8, 40, 63, 64, 65, 80, 89]
    rows = np.ones((34, 90))
    rows[:, active] = random.choice([-1, 1], (34, 8), p=[0.2, 0.8])
    explainer = TreeExplainer(model, rows[4:])
    for row in rows[:4]:
        value, spread = make_tree_game(model, row, rows[4:]), np.eye(90, dtype=bool)[active]
        enumerated = exact(
            lambda few, value=value, spread=spread: value(few @ spread), 8, interactions=True
        )
        expected = spread.T @ enumerated.interactions @ spread
        np.testing.assert_allclose(explainer.shap_interaction_values(row), expected, atol=1e-11)
        np.testing.assert_allclose(explainer.shap_values(row), expected.sum(axis=1), atol=1e-11)


def test_games_100_000_nodes_match_enumeration(
    assert_matches_enumeration, write_model, background_size
):
    random = np.random.default_rng(0)
    model = write_model([make_random_tree(random, 16, 4, leaf_probability=0)], 4)
    rows = random.normal(size=(1 + background_size, 4))
    assert_matches_enumeration(model, rows[:1], rows[1:] if background_size else None)


def test_interventional_chunked_tables_give_same_values(booster, rows, monkeypatch, algorithm):
    expected = TreeExplainer(booster, rows).shap_interaction_values(rows[:70])
    monkeypatch.setattr(interventional_patterns, "_HISTOGRAM_SIZE", 45)
    monkeypatch.setattr(interventional_patterns, "MAX_CACHE_BYTES", 500)
    monkeypatch.setattr(interventional_pairwise, "_MAX_MASKS", 1)
    actual = TreeExplainer(booster, rows).shap_interaction_values(rows[:70])
    np.testing.assert_allclose(actual, expected, rtol=0, atol=1e-12)


def test_games_any_batch_size_gives_same_values(booster, rows, background_size):
    explainer = TreeExplainer(booster, rows[-background_size:] if background_size else None)
    for explain in (explainer.shap_values, explainer.shap_interaction_values):
        among_many = explain(np.tile(rows, (9, 1)))[-600:]
        for count in (1, 8, 9, 65, 600):
            np.testing.assert_allclose(
                explain(rows[:count]), among_many[:count], rtol=0, atol=1e-14
            )


def test_games_float32_is_close_to_float64(booster, rows, background_size):
    background = rows[-background_size:] if background_size else None
    single, double = (TreeExplainer(booster, background, dtype=t) for t in ("float32", "float64"))
    for method in ("shap_values", "shap_interaction_values", "mean_abs_interactions"):
        actual, expected = getattr(single, method)(rows), getattr(double, method)(rows)
        assert (actual.dtype, expected.dtype) == (np.float32, np.float64)
        np.testing.assert_allclose(actual, expected, atol=2e-6)
