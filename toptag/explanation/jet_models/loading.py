"""The conversion of what a user gives as a model."""

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from shapcore.errors import InputError
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.function import FunctionModel
from toptag.explanation.jet_models.network import NetworkModel
from toptag.explanation.jet_models.tagger_model import TaggerModel
from toptag.training.tagger import Tagger

type ModelSource = str | os.PathLike[str] | Tagger | Callable[[Any], Any]


def load_jet_model(
    source: ModelSource, signal: str | None, background: str | None, extrapolate: bool = False
) -> JetModel:
    """Return the model for a tagger or its directory, an ONNX file, or a function."""
    if isinstance(source, str | os.PathLike):
        path = Path(source)
        if not path.exists():
            raise InputError(f"{path}: not found; give a tagger's directory or an ONNX file")
        if path.is_file():
            return NetworkModel(path, signal, background)
        source = Tagger.load(path)
    if isinstance(source, Tagger):
        return TaggerModel(source, signal, background, extrapolate)
    if not callable(source):
        raise InputError(
            f"model must be a tagger, an ONNX file or a function, got {type(source).__name__}"
        )
    return FunctionModel(source, signal, background)
