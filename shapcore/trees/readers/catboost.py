"""Reads CatBoost's models and files, through its JSON format."""

import json
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from shapcore.errors import InputError
from shapcore.trees import links
from shapcore.trees.ensemble import Tree, TreeArrays, TreeEnsemble, convert_inclusive_thresholds
from shapcore.trees.inputs.schema import FeatureSchema
from shapcore.trees.links import Link
from shapcore.trees.readers.base import Reader, make_unfitted_error, make_unsupported_error
from shapcore.trees.readers.catboost_categories import CatBoostEncoder

type Json = dict[str, Any]

_BINARY_SIGNATURE = b"CBM1"
_LINKS = {
    **dict.fromkeys(("RMSE", "MultiRMSE", "MultiRMSEWithMissingValues"), links.LEAST_SQUARES),
    **dict.fromkeys(("MAE", "MAPE", "Quantile", "MultiQuantile", "Expectile"), links.PREDICTION),
    **dict.fromkeys(("Huber", "Lq", "LogCosh"), links.PREDICTION),
    **dict.fromkeys(("Logloss", "CrossEntropy", "Focal", "MultiClassOneVsAll"), links.LOG_ODDS),
    **dict.fromkeys(("MultiLogloss", "MultiCrossEntropy"), links.LOG_ODDS),
    **dict.fromkeys(("Poisson", "Tweedie", "LogLinQuantile", "Cox", "SurvivalAft"), links.LOG),
    **dict.fromkeys(
        ("YetiRank", "YetiRankPairwise", "PairLogit", "PairLogitPairwise"), links.SCORE
    ),
    "MultiClass": links.SOFTMAX,
    "RMSEWithUncertainty": Link("mean and log standard deviation"),
}


class _Condition(NamedTuple):
    """The test of a split, which CatBoost calls a binary feature. Rows that pass it go right."""

    feature: int
    border: float = 0.0
    default_left: bool = True
    right_categories: np.ndarray | None = None


def _read_object(model: Any) -> TreeEnsemble:
    import catboost

    if not isinstance(model, catboost.CatBoost):
        raise make_unsupported_error(model)
    if not model.is_fitted():
        raise make_unfitted_error(model)
    if model.get_text_feature_indices() or model.get_embedding_feature_indices():
        raise InputError("text and embedding features are not supported; retrain without them")
    with tempfile.TemporaryDirectory() as directory:
        model.save_model(str(path := Path(directory, "model.json")), format="json")
        return _read_file(path.read_bytes())


def _is_file_format(content: bytes) -> bool:
    return content.startswith(_BINARY_SIGNATURE) or b'"features_info"' in content


def _load_binary(content: bytes) -> Any:
    try:
        import catboost
    except ImportError:
        cause = "reading a .cbm file needs the package catboost"
        raise InputError(f"{cause}; install it, or save the model with format='json'") from None
    try:
        return catboost.CatBoost().load_model(blob=content)
    except catboost.CatBoostError as error:
        raise ValueError("invalid CatBoost model") from error


def _read_file(content: bytes) -> TreeEnsemble:
    if content.startswith(_BINARY_SIGNATURE):
        return _read_object(_load_binary(content))
    document = json.loads(content)
    info = document["features_info"]
    if any(info.get(key) for key in ("text_features", "embedding_features", "estimated_features")):
        raise InputError("text and embedding features are not supported; retrain without them")
    encoder = CatBoostEncoder.from_document(document)
    conditions = _list_conditions(document, encoder)
    scale, bias = document.get("scale_and_bias", (1, []))
    if "oblivious_trees" in document:
        trees = [
            _read_symmetric_tree(t, conditions, scale) for t in document["oblivious_trees"] or []
        ]
    else:
        trees = [_read_nested_tree(tree, conditions, scale) for tree in document["trees"]]
    arrays, intercepts = TreeArrays.from_trees(trees), np.atleast_1d(bias or 0.0)
    parameters = (document.get("model_info") or {}).get("params", {})
    return TreeEnsemble(
        trees=arrays,
        intercepts=intercepts + np.zeros(len(arrays.values)),
        round_ends=range(len(trees) + 1),
        link=_LINKS.get(parameters.get("loss_function", {}).get("type"), links.MARGIN),
        schema=_read_schema(info, encoder),
    )


def _read_schema(info: Json, encoder: CatBoostEncoder) -> FeatureSchema:
    features = info.get("float_features", []) + info.get("categorical_features", [])
    ids = {feature["flat_feature_index"]: feature.get("feature_id") for feature in features}
    names = [ids.get(k) or str(k) for k in range(max(ids) + 1)]
    return FeatureSchema(
        count=len(names),
        names=None if names == [str(k) for k in range(len(names))] else names,
        allows_infinity=True,
        encoder=encoder if encoder.codes else None,
    )


def _list_conditions(document: Json, encoder: CatBoostEncoder) -> list[_Condition]:
    """List the conditions in the order of `split_index`: borders, one-hot values, statistics."""
    info, conditions = document["features_info"], []
    for feature in info.get("float_features", []):
        nan_is_max = feature["has_nans"] and feature["nan_value_treatment"] == "AsTrue"
        borders = convert_inclusive_thresholds(np.array(feature["borders"] or [], np.float32))
        index = feature["flat_feature_index"]
        conditions += [_Condition(index, border, not nan_is_max) for border in borders.tolist()]
    for index, codes in encoder.iter_category_sets(document):
        conditions.append(_Condition(index, right_categories=codes))
    return conditions


def _read_symmetric_tree(tree: Json, conditions: list[_Condition], scale: float) -> Tree:
    """Expand a tree whose split k gives bit k of the leaf index. The last split is the root."""
    levels = [conditions[split["split_index"]] for split in reversed(tree["splits"] or [])]
    leaf_count = 2 ** len(levels)
    leaves = scale * np.reshape(tree["leaf_values"], (leaf_count, -1))
    weights = np.array(tree.get("leaf_weights") or [np.nan] * leaf_count, float)
    covers = [weights.reshape(2**level, -1).sum(axis=1) for level in range(len(levels) + 1)]
    left = np.append(np.arange(1, 2 * leaf_count - 1, 2), np.full(leaf_count, -1))
    node_conditions = [c for level, c in enumerate(levels) for _ in range(2**level)]
    node_conditions += [_Condition(0)] * leaf_count
    values = np.vstack([np.zeros((leaf_count - 1, leaves.shape[1])), leaves])
    return _build_tree(left, node_conditions, values, np.concatenate(covers))


def _read_nested_tree(root: Json, conditions: list[_Condition], scale: float) -> Tree:
    """Read a tree of the grow policies Depthwise and Lossguide, in breadth-first order."""
    nodes, left = [root], []
    for node in nodes:
        left.append(len(nodes) if "split" in node else -1)
        if "split" in node:
            nodes += [node["left"], node["right"]]
    values = np.zeros((len(nodes), np.size(nodes[-1]["value"])))
    covers, node_conditions = np.zeros(len(nodes)), [_Condition(0)] * len(nodes)
    for k, node in reversed(list(enumerate(nodes))):
        if "split" in node:
            node_conditions[k] = conditions[node["split"]["split_index"]]
            covers[k] = covers[left[k]] + covers[left[k] + 1]
        else:
            values[k], covers[k] = node["value"], node.get("weight", np.nan)
    return _build_tree(np.array(left), node_conditions, scale * values, covers)


def _build_tree(
    left: np.ndarray, conditions: list[_Condition], values: np.ndarray, covers: np.ndarray
) -> Tree:
    features, borders, default_left, code_lists = zip(*conditions, strict=True)
    sets = {node: codes for node, codes in enumerate(code_lists) if codes is not None}
    return Tree(left, left + 1, features, borders, default_left, values, covers, None, sets)


READER = Reader("catboost", _read_object, _is_file_format, _read_file)
