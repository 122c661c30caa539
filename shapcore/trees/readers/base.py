"""The interface of a reader."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from shapcore.errors import InputError
from shapcore.trees.ensemble import TreeEnsemble

SUPPORTED_MODELS = (
    "give a tree model of XGBoost, LightGBM, CatBoost or scikit-learn, "
    "a file from its save_model method, or a TMVA weights.xml"
)


@dataclass(frozen=True)
class Reader:
    """Reads the objects of a Python package, the files of a format, or both."""

    package: str | None = None
    read_object: Callable[[Any], TreeEnsemble] | None = None
    is_file_format: Callable[[bytes], bool] | None = None
    read_file: Callable[[bytes], TreeEnsemble] | None = None


def make_unsupported_error(model: Any, hint: str = SUPPORTED_MODELS) -> InputError:
    return InputError(f"cannot explain the type {type(model).__name__}; {hint}")


def make_unfitted_error(model: Any) -> InputError:
    return InputError(f"the {type(model).__name__} is not fitted; train or load it first")
