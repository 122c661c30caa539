"""A user's Python function as a model."""

import hashlib
import threading
from collections.abc import Callable
from typing import Any

import awkward as ak
import cloudpickle
import numpy as np
from scipy.special import logit

from shapcore.errors import InputError
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.particles import JetParticles
from toptag.features.digest import UnsupportedValueError, hash_function

_MIN_PROBABILITY = 2.0**-25  # a float32 score within this distance of 1 is rounded to 1
_CALL_LOCK = threading.Lock()  # a user's function is not known to be thread-safe


class FunctionModel(JetModel):
    """A function from awkward jets to one score each. `signal` and `background` are labels."""

    def __init__(
        self, function: Callable[..., Any], signal: str | None, background: str | None
    ) -> None:
        self.name = getattr(function, "__name__", type(function).__name__)
        self.class_names, self.class_pair = (signal or "top", background or "QCD"), (0, 1)
        self.functions = (function,)

    @property
    def score_definition(self) -> str:
        return "the value that the function returns"

    def compute_digest(self) -> str:
        try:
            return hash_function(self.functions[0])
        except UnsupportedValueError:  # for example, a closure over a PyTorch module
            return hashlib.sha256(cloudpickle.dumps(self.functions[0])).hexdigest()

    def compute_scores(self, jets: JetParticles) -> np.ndarray:
        with _CALL_LOCK:
            output, jet_count = self.functions[0](jets.to_awkward()), jets.constituents.size
        try:
            is_awkward = isinstance(output, ak.Array)
            scores = np.asarray(ak.fill_none(output, np.nan) if is_awkward else output, float)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"{self.name} must return one number for each jet, got {output!r:.60}"
            ) from error
        if scores.shape not in ((jet_count,), (jet_count, 1)):
            raise InputError(
                f"{self.name} must return one score for each jet, got the shape {scores.shape} "
                f"for {jet_count} jets; for several classes, return p_s / (p_s + p_b)"
            )
        return scores.ravel()

    def compute_log_odds(self, jets: JetParticles) -> np.ndarray:
        scores = self.compute_scores(jets)
        if (is_outside := (scores < 0) | (scores > 1)).any():
            index = int(is_outside.argmax())
            raise InputError(
                f"{self.name} returned {scores[index]:g} for {jets.locate(index)}; "
                "return a probability between 0 and 1, so that it has log-odds"
            )
        saturated = np.clip(scores, _MIN_PROBABILITY, 1 - _MIN_PROBABILITY)
        return logit(np.where((scores == 0) | (scores == 1), saturated, scores))
