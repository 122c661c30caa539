"""The types from which a feature family is built."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from toptag.io.records import Constituents, ParticleFlow
from toptag.jets.clustering import ClusterHistory, cluster_particles
from toptag.jets.geometry import compute_kinematics

type Locator = Callable[[int], str]  # maps a jet's index to its location, for error messages

# Regular expressions for the numbers in feature names.
COUNT_PATTERN = r"([1-9]\d?)"
EXPONENT_PATTERN = r"(\d{1,2}(?:\.\d+)?)"
POSITIVE_EXPONENT_PATTERN = rf"(?=[0.]*[1-9]){EXPONENT_PATTERN}"


@dataclass(frozen=True)
class JetView:
    """The particles that a prefix selects in a batch of jets, with results that families share."""

    jets: Constituents
    locate: Locator
    flow: ParticleFlow | None = None

    @cached_property
    def kinematics(self) -> dict[str, np.ndarray]:
        return {"n": self.jets.counts} | compute_kinematics(self.jets)

    @cached_property
    def kt_history(self) -> ClusterHistory:
        return cluster_particles(self.jets, "kt")

    @cached_property
    def wta_history(self) -> ClusterHistory:
        return cluster_particles(self.jets, "kt", winner_takes_all=True)

    @cached_property
    def cambridge_history(self) -> ClusterHistory:
        return cluster_particles(self.jets, "cambridge")


class Quantity(ABC):
    """An intermediate result, such as one correlator, that is computed once for all features.

    Subclasses are frozen dataclasses whose fields are the parameters of the computation.
    """

    @classmethod
    @abstractmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[Any]:
        """Return the value of each of `quantities` for the jets of `view`."""

    def check_size(self, constituent_count: int, location: str) -> None:  # noqa: B027
        """Raise InputError if the jet at `location` is too large. By default there is no limit."""


@dataclass(frozen=True)
class Feature:
    """The definition of a feature.

    Attributes:
        symbol: Its symbol, in TeX.
        group: The kind of information that it gives. Reports treat a group as one player.
        inputs: The quantities that it depends on.
        formula: Maps the values of `inputs` to one value for each jet.
        unit: The unit shown on figures.
        required_prefix: The only prefix that it accepts, if there is one.
    """

    symbol: str
    group: str
    inputs: tuple[Quantity, ...]
    formula: Callable[..., np.ndarray] = np.asarray
    unit: str = ""
    required_prefix: str | None = None


def format_symbol(letter: str, subscript: object, *exponents: float) -> str:
    """Return a TeX symbol with a subscript, and with `exponents` in a superscript.

    >>> format_symbol("D", 2, 1.0, 2.0)
    'D_{2}^{(1,2)}'
    """
    superscript = ",".join(f"{exponent:g}" for exponent in exponents)
    return f"{letter}_{{{subscript}}}^{{({superscript})}}"
