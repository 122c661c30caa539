"""Validates the arguments of `TreeExplainer`."""

from collections.abc import Sequence
from dataclasses import replace
from numbers import Integral, Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from shapcore.errors import InputError, suggest_name
from shapcore.games.arguments import parse_integer
from shapcore.trees.ensemble import TreeEnsemble
from shapcore.trees.inputs.schema import FeatureSchema

_MODEL_OUTPUTS = ("raw", "probability", "predict_proba", "log_loss")
_PERTURBATIONS = ("auto", "interventional", "tree_path_dependent")


def check_link(link: Any) -> None:
    """shap's TreeExplainer ignores `link`, so only the identity is accepted."""
    if link is not None and getattr(link, "__name__", str(link)) != "identity":
        name = getattr(link, "__name__", link)
        raise InputError(f"link={name} is not supported; choose the scale with model_output")


def parse_model_output(model_output: Any) -> str:
    return _parse_choice("model_output", model_output, _MODEL_OUTPUTS)


def parse_perturbation(perturbation: Any, has_background: bool) -> str:
    if _parse_choice("feature_perturbation", perturbation, _PERTURBATIONS) == "auto":
        return "interventional" if has_background else "tree_path_dependent"
    if perturbation == "interventional" and not has_background:
        raise InputError("interventional values need a background; give its rows as `data`")
    return perturbation


def _parse_choice(name: str, value: Any, choices: Sequence[str]) -> str:
    if value not in choices:
        raise InputError(f"{name}={value!r} is not supported; {suggest_name(str(value), choices)}")
    return value


def parse_dtype(dtype: Any) -> np.dtype:
    if dtype not in (np.float64, np.float32, float, "float64", "float32"):
        raise InputError(f"dtype is {dtype!r}; give 'float64' or 'float32'")
    return np.dtype(dtype)


def parse_rounds(rounds: Any, ensemble: TreeEnsemble) -> int:
    total = ensemble.round_count
    if rounds is None:
        return ensemble.best_rounds or total
    if not isinstance(rounds, Integral) or not 1 <= int(rounds) <= total:
        raise InputError(f"rounds is {rounds!r}; give an integer from 1 to {total}")
    return int(rounds)


def convert_tree_limit(tree_limit: int, ensemble: TreeEnsemble) -> int:
    """Convert shap's number of trees, in which -1 means all, to rounds."""
    if tree_limit == -1 or parse_integer("tree_limit", tree_limit, 1) >= ensemble.round_ends[-1]:
        return ensemble.round_count
    if tree_limit not in ensemble.round_ends:
        hint = f"give a multiple of {ensemble.round_ends[1]}"
        raise InputError(f"tree_limit={tree_limit} is inside a boosting round; {hint}")
    return ensemble.round_ends.index(tree_limit)


def choose_background_rows(row_count: int, max_samples: Any, seed: Any) -> slice | np.ndarray:
    """Return all rows, or a random sample of `max_samples` of them."""
    if not row_count:
        raise InputError("the background has no rows; give some, or omit `data`")
    if max_samples is None or (size := parse_integer("max_samples", max_samples, 1)) >= row_count:
        return slice(None)
    random = np.random.default_rng(parse_integer("seed", seed, 0))
    return random.choice(row_count, size, replace=False)


def update_schema(schema: FeatureSchema, missing: Any, names: Any) -> FeatureSchema:
    """Apply the arguments `missing` and `feature_names`."""
    if missing is not None and not isinstance(missing, Real):
        raise InputError(f"missing is {missing!r}; give the number that stands for NaN")
    if names is not None and len(names) != schema.count:
        raise InputError(
            f"feature_names has {len(names)} names; give one for each of the model's "
            f"{schema.count} features"
        )
    return replace(
        schema,
        missing=float(schema.missing if missing is None else missing),
        user_names=None if names is None else [str(name) for name in names],
    )


def parse_row_values(name: str, values: ArrayLike, shape: tuple[int, ...]) -> np.ndarray:
    """Validate an argument that has a number, or one for each output, for each row."""
    array = np.asarray(values)
    is_valid = array.size == np.prod(shape) and (array.ndim <= 1 or array.shape == shape)
    if not is_valid or array.dtype.kind not in "biuf" or not np.isfinite(array).all():
        raise InputError(f"{name} must be finite numbers, one for each row of X, in shape {shape}")
    return array.astype(np.float64, copy=False).reshape(shape)
