"""Reads LightGBM's boosters, estimators and text files."""

import json
import re
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from shapcore.errors import InputError
from shapcore.trees import links
from shapcore.trees.algorithms.routing import ZERO_TOLERANCE
from shapcore.trees.ensemble import Tree, TreeArrays, TreeEnsemble, convert_inclusive_thresholds
from shapcore.trees.inputs.schema import FeatureSchema, is_numeric, map_labels
from shapcore.trees.links import Link
from shapcore.trees.readers.base import Reader, make_unfitted_error, make_unsupported_error

_LINKS = {
    "regression": links.LEAST_SQUARES,
    **dict.fromkeys(("regression_l1", "huber", "fair", "quantile", "mape"), links.PREDICTION),
    **dict.fromkeys(("poisson", "gamma", "tweedie"), links.LOG),
    **dict.fromkeys(("binary", "multiclassova", "cross_entropy"), links.LOG_ODDS),
    **dict.fromkeys(("lambdarank", "rank_xendcg"), links.SCORE),
    "multiclass": links.SOFTMAX,
    "cross_entropy_lambda": Link("inverse softplus"),
}
# The fields of `decision_type`: two flags, then the kind of value that is missing.
_CATEGORICAL_FLAG, _DEFAULT_LEFT_FLAG, _MISSING_SHIFT = 1, 2, 2
_MISSING_NONE, _MISSING_ZERO = 0, 1


@dataclass(frozen=True)
class LightGBMEncoder:
    """LightGBM stores the labels of each pandas category column, but not which columns they are."""

    label_lists: list[list[Any]]
    arrays_hold_labels = False

    def encode(self, columns: list[Any]) -> dict[int, np.ndarray]:
        features = [k for k, column in enumerate(columns) if _has_labels(column)]
        if not features and all(labels == [*range(len(labels))] for labels in self.label_lists):
            return {}
        if len(features) != len(self.label_lists):
            raise InputError(
                f"the model was trained with {len(self.label_lists)} category column(s), but the "
                f"table has {len(features)}; give those columns the type 'category'"
            )
        return {
            feature: _find_codes(columns[feature], labels)
            for feature, labels in zip(features, self.label_lists, strict=True)
        }


def _has_labels(column: Any) -> bool:
    if column.dtype == object:
        return column.notna().any() and not is_numeric(column.convert_dtypes())
    return not is_numeric(column)


def _find_codes(column: Any, labels: list[Any]) -> np.ndarray:
    """An unknown label is a missing value, as in LightGBM."""
    codes = {label: code for code, label in enumerate(labels)}
    return map_labels(column, lambda label: codes.get(label, np.nan))


def _read_object(model: Any) -> TreeEnsemble:
    import lightgbm

    if isinstance(model, lightgbm.LGBMModel):
        if not model.__sklearn_is_fitted__():
            raise make_unfitted_error(model)
        model = model.booster_
    if isinstance(model, lightgbm.CVBooster):
        raise make_unsupported_error(model, "pass one element of its attribute `boosters`")
    if not isinstance(model, lightgbm.Booster):
        raise make_unsupported_error(model)
    text = model.model_to_string(num_iteration=-1)
    ensemble, best = _parse_model(text), model.best_iteration
    return replace(
        ensemble,
        best_rounds=min(best, ensemble.round_count) if best > 0 else None,
        predict_reference=partial(_predict_raw, text, ensemble.round_weights is not None),
    )


def _predict_raw(text: str, is_averaged: bool, rows: np.ndarray, rounds: int) -> np.ndarray:
    import lightgbm

    booster = lightgbm.Booster(model_str=text)
    raw = np.asarray(booster.predict(rows, num_iteration=rounds, raw_score=True, num_threads=1))
    # In a random forest, LightGBM's raw score is the sum, but its prediction uses the mean.
    return raw / rounds if is_averaged else raw


def _is_file_format(content: bytes) -> bool:
    return b"num_tree_per_iteration=" in content[:256] and b"\0" not in content[:256]


def _read_file(content: bytes) -> TreeEnsemble:
    return _parse_model(content.decode("utf-8-sig").replace("\r\n", "\n"))


def _parse_model(text: str) -> TreeEnsemble:
    body, footer = text.split("\nend of trees\n")
    header, *blocks = map(_parse_fields, body.split("\nTree="))
    output_count = int(header["num_tree_per_iteration"])
    trees = [_read_tree(block, k % output_count) for k, block in enumerate(blocks)]
    round_ends = range(0, len(trees) + 1, output_count)
    names = header["feature_names"].split(" ")
    stored_labels = re.search(r"^pandas_categorical:(.*)", footer, re.MULTILINE)
    label_lists = json.loads(stored_labels[1]) if stored_labels else None
    return TreeEnsemble(
        # LightGBM truncates a category code towards zero before it tests the sign.
        trees=TreeArrays.from_trees(trees, min_category=np.nextafter(-1.0, 0)),
        intercepts=np.zeros(output_count),  # the first tree includes the initial score
        round_ends=round_ends,
        round_weights=np.ones(len(round_ends) - 1) if "average_output" in header else None,
        link=_parse_link(header.get("objective", "custom")),
        schema=FeatureSchema(
            count=len(names),
            names=None if names == [f"Column_{k}" for k in range(len(names))] else names,
            dtype=np.float64,
            integer_array_dtype=np.float32,
            allows_infinity=True,
            encoder=LightGBMEncoder(label_lists) if label_lists else None,
        ),
    )


def _parse_fields(block: str) -> dict[str, str]:
    return dict(line.partition("=")[::2] for line in block.split("\n"))


def _parse_link(objective: str) -> Link:
    """Parse a description such as "binary sigmoid:2" or "regression sqrt"."""
    name, *words = objective.split(" ")
    options = dict(word.partition(":")[::2] for word in words)
    if "sqrt" in options:
        return Link("signed square root")
    if (slope := float(options.get("sigmoid", 1))) != 1:
        return Link("scaled log-odds", logistic_slope=slope)
    return _LINKS.get(name, links.MARGIN)


def _read_tree(fields: dict[str, str], output: int) -> Tree:
    """LightGBM writes leaf k as ~k. The result lists the splits, followed by the leaves."""
    if fields.get("is_linear") == "1":
        raise InputError("linear leaves (linear_tree=True) are not supported; retrain without them")

    def parse_array(key: str, dtype: type = int) -> np.ndarray:
        return np.array(fields.get(key, "").split(), dtype)

    def pad_for_leaves(array: np.ndarray, value: int = 0) -> np.ndarray:
        return np.append(array, np.full(len(leaves), value, array.dtype))

    leaves, decisions = parse_array("leaf_value", float), parse_array("decision_type")
    children = np.array([parse_array("left_child"), parse_array("right_child")])
    children = np.where(children < 0, len(decisions) + ~children, children)
    stored_thresholds, missing_types = parse_array("threshold", float), decisions >> _MISSING_SHIFT
    thresholds = _convert_thresholds(stored_thresholds)
    is_categorical = (decisions & _CATEGORICAL_FLAG) > 0
    # Without a missing type, NaN is read as zero.
    default_left = np.where(
        missing_types == _MISSING_NONE, thresholds > 0, decisions & _DEFAULT_LEFT_FLAG
    )
    # LightGBM sends a category set left and NaN right, so the children are exchanged.
    left, right = np.where(is_categorical, children[::-1], children)
    bitsets = np.split(
        parse_array("cat_threshold").astype("<u4"), parse_array("cat_boundaries")[1:]
    )
    covers = np.append(parse_array("internal_count"), parse_array("leaf_count"))
    return Tree(
        left=pad_for_leaves(left, -1),
        right=pad_for_leaves(right, -1),
        features=pad_for_leaves(parse_array("split_feature")),
        thresholds=pad_for_leaves(thresholds),
        default_left=pad_for_leaves(default_left.astype(bool) | is_categorical),
        values=np.append(np.zeros(len(decisions)), leaves),
        covers=covers if len(decisions) else [1],
        output=output,
        right_categories={
            node: _list_bits(bitsets[int(stored_thresholds[node])])
            for node in np.flatnonzero(is_categorical).tolist()
        },
        zero_as_missing=pad_for_leaves(missing_types == _MISSING_ZERO),
    )


def _convert_thresholds(thresholds: np.ndarray) -> np.ndarray:
    """LightGBM tests `x <= threshold` after it has rounded |x| <= ZERO_TOLERANCE to zero."""
    is_near_zero = np.abs(thresholds) <= ZERO_TOLERANCE
    converted = convert_inclusive_thresholds(np.where(is_near_zero, ZERO_TOLERANCE, thresholds))
    return np.where(is_near_zero & (thresholds < 0), -ZERO_TOLERANCE, converted)


def _list_bits(words: np.ndarray) -> np.ndarray:
    return np.flatnonzero(np.unpackbits(words.view(np.uint8), bitorder="little"))


READER = Reader("lightgbm", _read_object, _is_file_format, _read_file)
