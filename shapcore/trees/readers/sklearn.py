"""Reads scikit-learn's decision trees, forests, gradient boosting and isolation forests."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from shapcore.errors import InputError
from shapcore.trees import links
from shapcore.trees.ensemble import Tree, TreeArrays, TreeEnsemble, convert_inclusive_thresholds
from shapcore.trees.inputs.schema import FeatureSchema
from shapcore.trees.links import Link
from shapcore.trees.readers.base import Reader, make_unfitted_error, make_unsupported_error

_BOOSTING_LINKS = {
    "squared_error": links.LEAST_SQUARES,
    **dict.fromkeys(("absolute_error", "huber", "quantile"), links.PREDICTION),
    **dict.fromkeys(("poisson", "gamma"), links.LOG),
    "log_loss": links.LOG_ODDS,
    "exponential": Link("scaled log-odds", logistic_slope=2.0),
}
# The attribute by which a meta-estimator is recognized, and what to explain instead.
_WRAPPER_HINTS = {
    "steps": "its last step, `model[-1]` or `model.named_steps[name]`, "
    "and the rows `model[:-1].transform(X)`",
    "best_estimator_": "its attribute `best_estimator_`",
    "calibrated_classifiers_": "its attribute `calibrated_classifiers_[k].estimator`",
    "regressor_": "its attribute `regressor_`",
    "estimators_": "one element of its attribute `estimators_`",
    "estimator_": "its attribute `estimator_`",
    "param_grid": "its attribute `best_estimator_`, after fitting with refit=True",
}
_BITSET_SPLIT, _HASH_SPLIT = 1, 2  # values of a node's `split_kind`


@dataclass(frozen=True)
class SklearnEncoder:
    """Applies the model's own `OrdinalEncoder`, for which an unknown label is a missing value."""

    encoder: Any
    features: list[int]
    arrays_hold_labels = True

    def count_categories(self, feature: int) -> int:
        return len(self.encoder.categories_[self.features.index(feature)])

    def encode(self, columns: list[Any]) -> dict[int, np.ndarray]:
        import pandas

        names = getattr(self.encoder, "feature_names_in_", range(len(self.features)))
        dtypes = [
            float if labels.dtype.kind in "biuf" else object for labels in self.encoder.categories_
        ]
        try:
            selected = [columns[k].astype(t) for k, t in zip(self.features, dtypes, strict=True)]
            codes = self.encoder.transform(pandas.concat(selected, axis=1, keys=names))
        except (TypeError, ValueError) as error:
            cause = f"the categorical features {self.features} cannot be encoded ({error})"
            raise InputError(f"{cause}; give them the labels of training") from None
        return dict(zip(self.features, np.asarray(codes).T, strict=True))


def _read_object(model: Any) -> TreeEnsemble:
    from sklearn import ensemble, exceptions, tree
    from sklearn.utils.validation import check_is_fitted

    match model:
        case (
            tree.BaseDecisionTree()
            | ensemble.RandomForestClassifier()
            | ensemble.RandomForestRegressor()
            | ensemble.ExtraTreesClassifier()
            | ensemble.ExtraTreesRegressor()
        ):
            read = _read_forest
        case ensemble.GradientBoostingClassifier() | ensemble.GradientBoostingRegressor():
            read = _read_gradient_boosting
        case ensemble.HistGradientBoostingClassifier() | ensemble.HistGradientBoostingRegressor():
            read = _read_histogram_boosting
        case ensemble.IsolationForest():
            read = _read_isolation_forest
        case _:
            for attribute, replacement in _WRAPPER_HINTS.items():
                if hasattr(model, attribute):
                    raise make_unsupported_error(model, f"pass {replacement}")
            raise make_unsupported_error(model)
    try:
        check_is_fitted(model)
    except exceptions.NotFittedError:
        raise make_unfitted_error(model) from None
    return read(model)


def _read_schema(model: Any, encoder: SklearnEncoder | None = None) -> FeatureSchema:
    names = getattr(model, "feature_names_in_", None)
    return FeatureSchema(
        count=model.n_features_in_,
        names=None if names is None else names.tolist(),
        allows_nan=model.__sklearn_tags__().input_tags.allow_nan,
        labels_are_values=True,
        encoder=encoder,
    )


def _read_encoder(model: Any, transformer_name: str) -> SklearnEncoder | None:
    if getattr(model, "is_categorical_", None) is None:
        return None
    encoder = model._preprocessor.named_transformers_[transformer_name]
    return SklearnEncoder(encoder, np.flatnonzero(model.is_categorical_).tolist())


def _build_average(trees: Sequence[Tree], link: Link, schema: FeatureSchema) -> TreeEnsemble:
    arrays = TreeArrays.from_trees(trees)
    intercepts, round_ends = np.zeros(len(arrays.values)), range(len(trees) + 1)
    return TreeEnsemble(arrays, intercepts, round_ends, link, schema, None, np.ones(len(trees)))


def _build_boosted(
    model: Any, trees: Sequence[Tree], intercepts: np.ndarray, schema: FeatureSchema
) -> TreeEnsemble:
    output_count = model.n_trees_per_iteration_
    link = _BOOSTING_LINKS.get(model.loss if isinstance(model.loss, str) else "", links.MARGIN)
    return TreeEnsemble(
        trees=TreeArrays.from_trees(trees),
        intercepts=intercepts.ravel().copy(),
        round_ends=range(0, len(trees) + 1, output_count),
        link=links.SOFTMAX if output_count > 1 else link,
        schema=schema,
    )


def _read_forest(model: Any) -> TreeEnsemble:
    """A classifier's outputs are its class probabilities, concatenated over its targets."""
    encoder, trees = _read_encoder(model, "categorical"), []
    for estimator in getattr(model, "estimators_", [model]):
        tree = estimator.tree_
        values = [tree.value[:, target, :count] for target, count in enumerate(tree.n_classes)]
        trees.append(_read_tree(tree, np.hstack(values), None, encoder))
    link = links.LEAST_SQUARES if model.criterion == "squared_error" else links.PREDICTION
    is_classifier = hasattr(model, "classes_")
    schema = _read_schema(model, encoder)
    return _build_average(trees, links.PROBABILITY if is_classifier else link, schema)


def _read_isolation_forest(model: Any) -> TreeEnsemble:
    """The output is the mean path length, of which the anomaly score is a monotonic function."""
    trees = []
    for estimator, features in zip(model.estimators_, model.estimators_features_, strict=True):
        sizes = estimator.tree_.n_node_samples
        # The mean depth of an unsuccessful search in a binary search tree of that size.
        remainder = 2 * (np.log(np.maximum(sizes - 1, 1)) + np.euler_gamma - 1 + 1 / sizes)
        depths = estimator.tree_.compute_node_depths() - 1
        tree = _read_tree(estimator.tree_, depths + np.where(sizes > 2, remainder, sizes - 1), 0)
        if len(features) < model.n_features_in_:
            tree = replace(tree, features=features[np.maximum(tree.features, 0)])
        trees.append(tree)
    return _build_average(trees, Link("path length"), _read_schema(model))


def _read_gradient_boosting(model: Any) -> TreeEnsemble:
    from sklearn.dummy import DummyClassifier, DummyRegressor

    is_dummy = isinstance(model.init_, DummyClassifier | DummyRegressor)
    if model.init_ != "zero" and (not is_dummy or model.init_.strategy == "stratified"):
        cause = f"init={model.init_!r} adds a term that is not constant"
        raise InputError(f"{cause}; retrain with the default init, or with init='zero'")
    trees = [
        _read_tree(estimator.tree_, model.learning_rate * estimator.tree_.value[:, 0, 0], output)
        for (_, output), estimator in np.ndenumerate(model.estimators_)
    ]
    intercepts = model._raw_predict_init(np.zeros((1, model.n_features_in_)))
    return _build_boosted(model, trees, intercepts, _read_schema(model))


def _read_tree(tree: Any, values: np.ndarray, output: int | None, encoder: Any = None) -> Tree:
    nodes, right_categories = tree.__getstate__()["nodes"], {}
    for index in np.flatnonzero((nodes["split_kind"] > 0) & (nodes["left_child"] >= 0)).tolist():
        node = nodes[index]
        codes = np.arange(encoder.count_categories(node["feature"]), dtype=np.uint32)
        if node["split_kind"] == _BITSET_SPLIT:
            is_left = _is_in_bitset(node["left_cat_bitset"], codes)
        elif node["split_kind"] == _HASH_SPLIT:
            is_left = _hash_lowbias32(node["left_cat_bitset"][0] ^ codes) & 1 == 1
        else:
            raise InputError(f"the split kind {node['split_kind']} is unknown; upgrade hepshap")
        right_categories[index] = codes[~is_left]
    return Tree(
        left=nodes["left_child"],
        right=nodes["right_child"],
        features=nodes["feature"],
        thresholds=convert_inclusive_thresholds(nodes["threshold"]),
        default_left=nodes["missing_go_to_left"],
        values=values,
        covers=nodes["weighted_n_node_samples"],
        output=output,
        right_categories=right_categories,
    )


def _read_histogram_boosting(model: Any) -> TreeEnsemble:
    encoder, features = _read_encoder(model, "encoder"), np.arange(model.n_features_in_)
    if encoder is not None:  # the trees index a table whose categorical columns come first
        features = np.argsort(~model.is_categorical_, kind="stable")
    trees = [
        _read_histogram_tree(predictor, output, features, encoder)
        for predictors in model._predictors
        for output, predictor in enumerate(predictors)
    ]
    schema = replace(_read_schema(model, encoder), dtype=np.float64, allows_infinity=True)
    return _build_boosted(model, trees, model._baseline_prediction, schema)


def _read_histogram_tree(predictor: Any, output: int, features: np.ndarray, encoder: Any) -> Tree:
    nodes, right_categories = predictor.nodes, {}
    is_leaf, node_features = nodes["is_leaf"] > 0, features[nodes["feature_idx"]]
    for index in np.flatnonzero((nodes["is_categorical"] > 0) & ~is_leaf).tolist():
        codes = np.arange(encoder.count_categories(node_features[index]))
        left_bitset = predictor.raw_left_cat_bitsets[nodes["bitset_idx"][index]]
        right_categories[index] = codes[~_is_in_bitset(left_bitset, codes)]
    return Tree(
        left=np.where(is_leaf, -1, nodes["left"].astype(int)),
        right=nodes["right"],
        features=node_features,
        thresholds=convert_inclusive_thresholds(nodes["num_threshold"]),
        default_left=nodes["missing_go_to_left"],
        values=nodes["value"],
        covers=nodes["count"],
        output=output,
        right_categories=right_categories,
    )


def _is_in_bitset(words: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return (words.take(codes // 32, mode="clip") >> (codes % 32)) & 1 == 1


def _hash_lowbias32(x: np.ndarray) -> np.ndarray:
    """The integer hash with which a random splitter assigns categories to branches."""
    x = (x ^ x >> 16) * np.uint32(0x7FEB352D)
    x = (x ^ x >> 15) * np.uint32(0x846CA68B)
    return x ^ x >> 16


READER = Reader("sklearn", _read_object)
