"""Models to explain, and reference implementations that enumerate all coalitions."""

import json

import numpy as np
import pandas as pd
import pytest
import xgboost

import shapcore


def load_document(model):
    return json.loads(model.save_raw("json") if hasattr(model, "save_raw") else model.read_text())


def is_left_branch(tree, node, values):
    values = np.asarray(values, np.float32)
    left = values < np.float32(tree["split_conditions"][node])
    if node in tree["categories_nodes"]:
        k = tree["categories_nodes"].index(node)
        start = tree["categories_segments"][k]
        members = tree["categories"][start : start + tree["categories_sizes"][k]]
        left = (values < 0) | ~np.isin(np.trunc(values), members)
    return np.where(np.isnan(values), bool(tree["default_left"][node]), left)


def compute_expected_leaf(tree, row, coalitions, background, node=0):
    """Return [coalitions, background rows]; without a background, absent players follow covers."""
    left, right = tree["left_children"][node], tree["right_children"][node]
    if left < 0:
        return float(np.float32(tree["split_conditions"][node]))
    feature = tree["split_indices"][node]
    if background is None:
        covers = np.float32([tree["sum_hessian"][left], tree["sum_hessian"][right]]).astype(float)
        absent = covers[0] / covers.sum() if covers.sum() else 0.5
    else:
        absent = is_left_branch(tree, node, background[:, feature])
    fraction = 1.0 * np.where(
        coalitions[:, [feature]], is_left_branch(tree, node, row[feature]), absent
    )
    below = [
        compute_expected_leaf(tree, row, coalitions, background, child) for child in (left, right)
    ]
    return fraction * below[0] + (1 - fraction) * below[1]


@pytest.fixture(scope="session")
def make_tree_game():
    """Return the value function of one row, without the intercept."""

    def make_game(model, row, background=None):
        trees = load_document(model)["learner"]["gradient_booster"]["model"]["trees"]

        def evaluate(coalitions):
            leaves = sum(compute_expected_leaf(tree, row, coalitions, background) for tree in trees)
            return (leaves + np.zeros((len(coalitions), 1))).mean(axis=1)

        return evaluate

    return make_game


@pytest.fixture(scope="session")
def assert_matches_enumeration(make_tree_game):
    """Check an explainer's values and pairs against those of all coalitions."""

    def check(model, rows, background=None, groups=None):
        explainer = shapcore.TreeExplainer(model, background, groups=groups)
        values, pairs = explainer.shap_values(rows), explainer.shap_interaction_values(rows)
        for k, row in enumerate(rows):
            game = make_tree_game(model, row, background)
            enumerated = shapcore.exact(game, len(row), interactions=True, groups=groups)
            np.testing.assert_allclose(values[k], enumerated.values, rtol=0, atol=1e-12)
            np.testing.assert_allclose(pairs[k], enumerated.interactions, rtol=0, atol=1e-12)

    return check


@pytest.fixture(scope="session")
def assert_additive():
    """Check that both games, for values and for pairs, add up to a given margin."""

    def check(model, rows, margin, **options):
        for background in (None, rows):
            explainer = shapcore.TreeExplainer(model, background, **options)
            values = explainer.shap_values(rows)
            pairs = explainer.shap_interaction_values(rows)
            tolerance = 5e-6 * max(1, np.abs(margin).max())  # XGBoost adds in float32
            total = values.sum(axis=1) + explainer.expected_value
            np.testing.assert_allclose(total, margin, rtol=0, atol=tolerance)
            np.testing.assert_allclose(pairs.sum(axis=2), values, rtol=0, atol=1e-10)
        mean = np.mean(margin, axis=0, dtype=float)
        np.testing.assert_allclose(explainer.expected_value, mean, rtol=0, atol=tolerance)

    return check


@pytest.fixture(scope="session")
def assert_matches_library():
    """Check a model against `predict`, its library's raw output for a data frame."""

    def check(model, predict, frame, **options):
        explainer, expected = shapcore.TreeExplainer(model, frame[-12:], **options), predict(frame)
        np.testing.assert_allclose(explainer.model.predict(frame), expected, atol=1e-9, strict=True)
        sums = explainer.shap_values(frame).sum(axis=1) + explainer.expected_value
        np.testing.assert_allclose(sums, expected, atol=1e-9)

        def evaluate(coalitions):
            """Mix row 0 with each background row, and return the mean of the last output."""
            sources = np.where(coalitions.T[:, :, None], 0, np.arange(-12, 0))
            mixed = {name: frame[name].array[sources[k].ravel()] for k, name in enumerate(frame)}
            outputs = predict(pd.DataFrame(mixed)).reshape(len(coalitions), 12, -1)
            return outputs[:, :, -1].mean(axis=1)

        count = frame.shape[1]
        enumerated = shapcore.exact(evaluate, count, interactions=True).interactions
        pairs = explainer.shap_interaction_values(frame[:1]).reshape(count, count, -1)
        np.testing.assert_allclose(pairs[:, :, -1], enumerated, atol=1e-9)

    return check


@pytest.fixture(scope="session")
def make_threshold_rows():
    """Return rows that have one feature at a threshold, or one float32 or float64 step from it."""

    def make_rows(frame, features, thresholds):
        parts = []
        for feature, threshold in list(zip(features, thresholds, strict=True))[:30]:
            single, directions = np.float32(threshold), [-np.inf, np.inf]
            values = [threshold, single, *np.nextafter(threshold, directions)]
            values += [*np.nextafter(single, np.float32(directions))]
            parts += [frame[:20].assign(**{frame.columns[feature]: float(v)}) for v in values]
        return pd.concat(parts, ignore_index=True)

    return make_rows


@pytest.fixture(scope="session")
def events():
    """A float64 frame with NaN, zeros and a column that float32 cannot resolve, and a target."""
    random = np.random.default_rng(1)
    frame = pd.DataFrame(random.normal(size=(600, 4)), columns=["jet pt", "eta", "met", "time"])
    target = frame["jet pt"] * frame.eta + np.sin(2 * frame.met) + frame.time
    frame["time"] = 1 + 1e-8 * frame.time
    frame["met"] = frame.met.mask(random.random(600) < 0.2, 0)
    frame["eta"] = frame.eta.mask(random.random(600) < 0.1)
    return frame, (target + frame.eta.isna()).to_numpy()


@pytest.fixture(scope="session")
def categorical_events(events):
    """Numeric columns between categorical ones, of which one has more than 64 labels."""
    frame, target = events
    random = np.random.default_rng(2)
    cell, pdg = random.integers(70, size=600), random.choice([-11, 13, 211], 600)
    frame = frame[["jet pt"]].assign(
        cell=pd.Categorical([f"μ{k}" for k in cell]), eta=frame.eta, pdg=pd.Categorical(pdg)
    )
    return frame, target + 3 * random.normal(size=70)[cell] + 2 * (pdg == -11)


@pytest.fixture(scope="session")
def rows():
    random = np.random.default_rng(0)
    rows = random.normal(size=(600, 6)).astype(np.float32)
    rows[random.random(rows.shape) < 0.05] = np.nan
    rows.flags.writeable = False
    return rows


@pytest.fixture(scope="session")
def target(rows):
    x = np.nan_to_num(rows, nan=1.5)
    return x[:, 0] * x[:, 1] + np.sin(2 * x[:, 2]) + x[:, 3] * x[:, 4] * (x[:, 0] > 0)


@pytest.fixture(scope="session")
def train():
    def train(rows, label, rounds=6, **parameters):
        matrix = xgboost.DMatrix(rows, label, enable_categorical=True, nthread=1)
        return xgboost.train({"nthread": 1, "max_depth": 5, **parameters}, matrix, rounds)

    return train


@pytest.fixture(scope="session")
def booster(train, rows, target):
    return train(rows, target > 0, objective="binary:logistic", min_child_weight=0.2)


@pytest.fixture(scope="session")
def predict_margin():
    def predict_margin(booster, rows, **options):
        matrix = xgboost.DMatrix(rows, enable_categorical=True, nthread=1)
        return booster.predict(matrix, output_margin=True, **options)

    return predict_margin


@pytest.fixture
def write_model(tmp_path):
    """Write trees by hand: (feature, threshold, left, right) is a split, (value, cover) a leaf."""

    def flatten(node, table):
        index = len(table)
        table.append(None)
        if len(node) == 2:
            table[index] = (-1, -1, 0, *node)
        else:
            left, right = flatten(node[2], table), flatten(node[3], table)
            table[index] = (left, right, *node[:2], table[left][4] + table[right][4])
        return index

    def build_tree(root):
        flatten(root, table := [])
        keys = [
            "left_children",
            "right_children",
            "split_indices",
            "split_conditions",
            "sum_hessian",
        ]
        arrays = dict(zip(keys, zip(*table, strict=True), strict=True))
        return {
            **arrays,
            "default_left": [1] * len(table),
            "categories_nodes": [],
            "tree_param": {},
        }

    def write(trees, features, objective="reg:squarederror"):
        ensemble = {
            "trees": [build_tree(root) for root in trees],
            "tree_info": [0] * len(trees),
            "iteration_indptr": list(range(len(trees) + 1)),
        }
        learner = {
            "gradient_booster": {"name": "gbtree", "model": ensemble},
            "learner_model_param": {"base_score": "0", "num_class": "0", "num_feature": features},
            "objective": {"name": objective},
        }
        path = tmp_path / "by_hand.json"
        path.write_text(json.dumps({"learner": learner}))
        return path

    return write


@pytest.fixture
def save_edited(booster, tmp_path):
    """Save the booster after `edit(learner)` has changed its JSON."""

    def save(edit):
        document = load_document(booster)
        edit(document["learner"])
        path = tmp_path / "edited.json"
        path.write_text(json.dumps(document))
        return path

    return save
