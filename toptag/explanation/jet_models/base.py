"""The interface of a model that scores jets."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from toptag.explanation.jet_models.classes import find_class
from toptag.explanation.jet_models.particles import JetParticles


class JetModel(ABC):
    """A score for each jet.

    Attributes:
        name: The model's name in messages and reports.
        class_names: The names of its classes.
        class_pair: The indices of the signal and the background among them.
        functions: The user's own Python functions that it calls.
        needs_flow: Whether it reads particle-flow candidates.
    """

    name: str
    class_names: Sequence[str]
    class_pair: tuple[int, int]
    functions: tuple[Callable[..., Any], ...] = ()
    needs_flow: bool = False

    @property
    def score_definition(self) -> str:
        signal, background = (self.class_names[index] for index in self.class_pair)
        return f"p({signal}) / (p({signal}) + p({background}))"

    def is_signal(self, label: str) -> bool:
        """Return whether jets with this `label` belong to the model's signal class."""
        return find_class(label, self.class_names) == self.class_pair[0]

    def is_background(self, label: str) -> bool:
        return find_class(label, self.class_names) == self.class_pair[1]

    def prepare(self, jets: JetParticles) -> None:  # noqa: B027
        """Validate whole `jets`, before they or their parts are scored."""

    @abstractmethod
    def compute_digest(self) -> str:
        """Identify the model and its classes, so that a run cannot resume with another."""

    @abstractmethod
    def compute_log_odds(self, jets: JetParticles) -> np.ndarray:
        """Return ln(p_signal / p_background) for each of the `jets`, none of which is empty."""

    def compute_scores(self, jets: JetParticles) -> np.ndarray:
        """Return p_signal / (p_signal + p_background) for each of the `jets`."""
        return expit(self.compute_log_odds(jets))
