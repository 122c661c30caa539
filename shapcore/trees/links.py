"""What a model's raw output measures, and its transforms to probabilities and losses."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapcore.errors import InputError

_MIN_SECANT_STEP = 1e-5  # below this, the derivative at the midpoint is more accurate


@dataclass(frozen=True)
class Link:
    """The meaning of the raw output."""

    scale: str
    logistic_slope: float | None = None  # the probability is expit(logistic_slope * raw output)
    is_least_squares: bool = False


LOG_ODDS = Link("log-odds", logistic_slope=1.0)
SOFTMAX = Link("softmax logit")
PROBABILITY = Link("probability")
LOG = Link("log")
SCORE = Link("score")
PREDICTION = Link("prediction")
LEAST_SQUARES = Link("prediction", is_least_squares=True)
MARGIN = Link("margin")  # no simpler relation to the prediction is known


@dataclass(frozen=True)
class OutputTransform(ABC):
    """A nonlinear function of the raw output. `labels` broadcast against the raw outputs."""

    slope: float = 1.0
    scale = ""
    needs_labels = True

    @abstractmethod
    def apply(self, raw: np.ndarray, labels: Any) -> np.ndarray: ...

    @abstractmethod
    def differentiate(self, raw: np.ndarray, labels: Any) -> np.ndarray: ...

    def compute_secant(self, a: np.ndarray, b: np.ndarray, labels: Any) -> np.ndarray:
        """Return (f(a) − f(b)) / (a − b), or its limit where a and b coincide."""
        step = a - b
        secant = self.differentiate((a + b) / 2, labels)
        difference = self.apply(a, labels) - self.apply(b, labels)
        return np.divide(difference, step, out=secant, where=np.abs(step) > _MIN_SECANT_STEP)


class Logistic(OutputTransform):
    scale, needs_labels = "probability", False

    def apply(self, raw: np.ndarray, labels: Any) -> np.ndarray:
        return _compute_expit(self.slope * raw)

    def differentiate(self, raw: np.ndarray, labels: Any) -> np.ndarray:
        probability = _compute_expit(self.slope * raw)
        return self.slope * probability * (1 - probability)


class LogisticLoss(OutputTransform):
    scale = "log loss"

    def apply(self, raw: np.ndarray, labels: Any) -> np.ndarray:
        return np.logaddexp(0, self.slope * raw) - labels * self.slope * raw

    def differentiate(self, raw: np.ndarray, labels: Any) -> np.ndarray:
        return self.slope * (_compute_expit(self.slope * raw) - labels)


class SquaredLoss(OutputTransform):
    scale = "squared error"

    def apply(self, raw: np.ndarray, labels: Any) -> np.ndarray:
        return (raw - labels) ** 2

    def differentiate(self, raw: np.ndarray, labels: Any) -> np.ndarray:
        return 2 * (raw - labels)


def _compute_expit(x: np.ndarray) -> np.ndarray:
    return np.exp(-np.logaddexp(0, -x))


def select_transform(link: Link, model_output: str, output_count: int) -> OutputTransform | None:
    """Return the transform for `model_output`, or None if that is the raw output."""
    if model_output == "raw" or (link == PROBABILITY and model_output != "log_loss"):
        return None
    if model_output != "log_loss":
        if link.logistic_slope is not None:
            return Logistic(link.logistic_slope)
    elif output_count == 1:
        if link.logistic_slope is not None:
            return LogisticLoss(link.logistic_slope)
        if link.is_least_squares:
            return SquaredLoss()
    raise InputError(
        f"model_output={model_output!r} is not defined for a model with {output_count} output(s) "
        f"on the scale {link.scale!r}; use 'raw', or evaluate that game with shapcore.exact"
    )
