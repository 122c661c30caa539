"""Observables that users define in Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from shapcore.errors import InputError
from toptag.features.base import JetView, Locator, Quantity
from toptag.features.digest import UnsupportedValueError, hash_function
from toptag.io.records import Constituents
from toptag.jets.geometry import TWO_PI

type JetFunction = Callable[[np.ndarray, np.ndarray, np.ndarray], float]

CUSTOM_GROUP = "custom observables"


@dataclass(frozen=True, eq=False)
class Observable(Quantity):
    """A user's function of one jet's arrays (pt, eta, phi)."""

    name: str
    function: JetFunction

    def compute_digest(self) -> str:
        """Identify the definition, so that values from before and after an edit are not mixed."""
        try:
            return hash_function(self.function)
        except UnsupportedValueError as error:
            raise InputError(
                f"observable {self.name!r} uses an object of type {error}, whose state cannot be "
                "recorded; return it from a function decorated with functools.cache, and call that"
            ) from error

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[np.ndarray]:
        jets = view.jets.sort_by_pt()
        # Shift by multiples of 2π, so that φ is continuous about the jet axis.
        offset = jets.phi - view.kinematics["jet_phi"][jets.list_indices()]
        jets = jets._replace(phi=jets.phi - TWO_PI * np.rint(offset / TWO_PI))
        return [observable._evaluate(jets, view.locate) for observable in quantities]

    def _evaluate(self, jets: Constituents, locate: Locator) -> np.ndarray:
        values = np.full(jets.size, np.nan)
        # Copy, because the function can modify its arguments.
        pt, eta, phi = jets.pt.copy(), jets.eta.copy(), jets.phi.copy()
        for row in np.flatnonzero(jets.counts).tolist():
            members = slice(*jets.offsets[row : row + 2])
            try:
                value = self.function(pt[members], eta[members], phi[members])
            except Exception as error:
                raise InputError(
                    f"{locate(row)}, with {jets.counts[row]} constituents: the observable "
                    f"{self.name!r} raised {error!r:.100}; return NaN where it is undefined"
                ) from error
            if not isinstance(value, int | float | np.number | np.bool_):
                raise InputError(
                    f"observable {self.name!r} returned a {type(value).__name__}; return one number"
                )
            values[row] = value
        return values


OBSERVABLES: dict[str, Observable] = {}
