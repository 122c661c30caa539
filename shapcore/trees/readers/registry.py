"""Selects the reader for a model object or a file."""

import os
from pathlib import Path
from typing import Any

from shapcore.errors import InputError
from shapcore.trees.ensemble import TreeEnsemble
from shapcore.trees.readers import catboost, lightgbm, sklearn, tmva, xgboost
from shapcore.trees.readers.base import SUPPORTED_MODELS, make_unsupported_error

# scikit-learn is last, because the estimators of the other libraries derive from its classes.
READERS = (tmva.READER, lightgbm.READER, catboost.READER, xgboost.READER, sklearn.READER)
_PARSE_ERRORS = (AttributeError, LookupError, RecursionError, SyntaxError, TypeError, ValueError)


def read_ensemble(model: Any) -> TreeEnsemble:
    """Read a model object, or the file at a path."""
    if isinstance(model, str | os.PathLike):
        return _read_file(Path(model).expanduser())
    packages = {base.__module__.partition(".")[0] for base in type(model).__mro__}
    for reader in READERS:
        if reader.read_object and reader.package in packages:
            return reader.read_object(model)
    raise make_unsupported_error(model)


def _read_file(path: Path) -> TreeEnsemble:
    try:
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; {SUPPORTED_MODELS}") from error
    invalid_file = InputError(f"{path} is not a complete model file; {SUPPORTED_MODELS}")
    for reader in READERS:
        if reader.read_file and reader.is_file_format and reader.is_file_format(content):
            try:
                return reader.read_file(content)
            except InputError as error:
                raise InputError(f"{path}: {error}") from None
            except _PARSE_ERRORS as error:
                raise invalid_file from error
    raise invalid_file
