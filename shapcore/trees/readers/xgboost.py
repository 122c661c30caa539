"""Reads XGBoost's boosters, estimators, and JSON and UBJSON files."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from shapcore.errors import InputError
from shapcore.trees.ensemble import Tree, TreeArrays, TreeEnsemble
from shapcore.trees.inputs.schema import FeatureSchema
from shapcore.trees.readers import ubjson
from shapcore.trees.readers.base import Reader, make_unfitted_error, make_unsupported_error
from shapcore.trees.readers.xgboost_categories import read_encoder
from shapcore.trees.readers.xgboost_objectives import compute_intercepts, get_link

type Json = dict[str, Any]


def _read_object(model: Any) -> TreeEnsemble:
    import xgboost

    if isinstance(model, xgboost.XGBModel):
        if not model.__sklearn_is_fitted__():
            raise make_unfitted_error(model)
        # Only an estimator applies `best_iteration` and `missing` when it predicts.
        booster = model.get_booster()
        ensemble, best = _read_object(booster), booster.attr("best_iteration")
        return replace(
            ensemble,
            best_rounds=None if best is None else min(int(best) + 1, ensemble.round_count),
            schema=replace(
                ensemble.schema, missing=np.nan if model.missing is None else model.missing
            ),
        )
    if not isinstance(model, xgboost.Booster):
        raise make_unsupported_error(model)
    try:
        content = bytes(model.save_raw("ubj"))
    except xgboost.core.XGBoostError as error:
        raise make_unfitted_error(model) from error
    return replace(_read_file(content), predict_reference=partial(_predict_margins, content))


def _predict_margins(content: bytes, rows: np.ndarray, rounds: int) -> np.ndarray:
    import xgboost

    # Loading repeats the deprecation warnings of training.
    with xgboost.config_context(verbosity=0):
        booster = xgboost.Booster({"nthread": 1}, model_file=bytearray(content))
        return booster.inplace_predict(
            rows, iteration_range=(0, rounds), predict_type="margin", validate_features=False
        )


def _is_file_format(content: bytes) -> bool:
    return b"{" in content[:64]


def _read_file(content: bytes) -> TreeEnsemble:
    # In UBJSON, the type marker of the first key's length follows the brace.
    is_binary = content[:1] == b"{" and content[1:2].isalpha()
    document = ubjson.decode(content) if is_binary else json.loads(content)
    learner = document["learner"]
    booster, shape = learner["gradient_booster"], learner["learner_model_param"]
    if booster["name"] == "gblinear":
        raise InputError("a gblinear booster has no trees; use shap.LinearExplainer")
    objective, model = learner["objective"]["name"], booster.get("gbtree", booster)["model"]
    output_count = max(int(shape["num_class"]), int(shape.get("num_target", 1)))
    # The location of DART's weights depends on the version. Later trees may have no weight.
    weights = _round_to_float32(booster.get("weight_drop", model.get("weight_drop", []))).tolist()
    weights = (weights + [1.0] * len(model["trees"]))[: len(model["trees"])]
    trees = list(map(_read_tree, model["trees"], model["tree_info"], weights, strict=True))
    feature_types, version = learner.get("feature_types", []), document.get("version", [])
    return TreeEnsemble(
        trees=TreeArrays.from_trees(trees),
        link=get_link(objective, output_count),
        intercepts=np.broadcast_to(
            compute_intercepts(objective, shape["base_score"]), output_count
        ),
        round_ends=_find_round_ends(model, output_count),
        schema=FeatureSchema(
            count=int(shape["num_feature"]),
            names=list(learner.get("feature_names", [])) or None,
            sparse_fill=np.nan,
            encoder=read_encoder(feature_types, model.get("cats", {}), version),
        ),
    )


def _round_to_float32(numbers: Any) -> np.ndarray:
    """Return, in float64, the float32 values that the decimals of a JSON file represent."""
    return np.asarray(numbers, np.float32).astype(np.float64)


def _find_round_ends(model: Json, output_count: int) -> Sequence[int]:
    if "iteration_indptr" in model:
        return [int(end) for end in model["iteration_indptr"]]
    # Before XGBoost 2, all rounds have the same size.
    size = output_count * int(model["gbtree_model_param"].get("num_parallel_tree", 1))
    return range(0, len(model["trees"]) + 1, size)


def _read_tree(tree: Json, output: int, weight: float) -> Tree:
    vector_size = int(tree["tree_param"].get("size_leaf_vector", 1))
    thresholds = _round_to_float32(tree["split_conditions"])
    # A scalar leaf is in split_conditions; base_weights can lack the learning rate.
    values = thresholds if vector_size <= 1 else _read_vector_leaves(tree, vector_size)
    right_categories = {}
    if len(tree.get("categories_nodes", [])):
        code_lists = np.split(tree["categories"], np.cumsum(tree["categories_sizes"])[:-1])
        right_categories = dict(zip(map(int, tree["categories_nodes"]), code_lists, strict=True))
    return Tree(
        left=tree["left_children"],
        right=tree["right_children"],
        features=tree["split_indices"],
        thresholds=thresholds,
        default_left=tree["default_left"],
        values=values * weight,
        # Vector leaves have no covers before XGBoost 3.2.
        covers=_round_to_float32(tree["sum_hessian"]) if "sum_hessian" in tree else None,
        output=int(output) if vector_size <= 1 else None,
        right_categories=right_categories,
    )


def _read_vector_leaves(tree: Json, size: int) -> np.ndarray:
    if "leaf_weights" not in tree:  # before XGBoost 3.2
        return _round_to_float32(tree["base_weights"]).reshape(-1, size)
    leaf_indices = np.where(np.less(tree["left_children"], 0), tree["right_children"], 0)
    return _round_to_float32(tree["leaf_weights"]).reshape(-1, size)[leaf_indices]


READER = Reader("xgboost", _read_object, _is_file_format, _read_file)
