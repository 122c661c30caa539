"""The constituent count and the summed four-momentum of a jet."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from toptag.features.base import Feature, JetView, Quantity
from toptag.settings import FeatureSettings

_DEFINITIONS = {  # symbol, group, unit
    "n": (r"n_\mathrm{const}", "multiplicity", ""),
    "mass": ("m", "jet mass", "GeV"),
    "jet_pt": (r"p_\mathrm{T}", "kinematics", "GeV"),
    "jet_rap": ("y", "kinematics", ""),
    "jet_eta": (r"\eta", "kinematics", ""),
    "jet_phi": (r"\phi", "kinematics", ""),
}
EXAMPLES = tuple(_DEFINITIONS)


@dataclass(frozen=True)
class KinematicVariable(Quantity):
    name: str

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[np.ndarray]:
        return [view.kinematics[variable.name] for variable in quantities]


def parse_feature(stem: str, settings: FeatureSettings) -> Feature | None:
    if stem not in _DEFINITIONS:
        return None
    symbol, group, unit = _DEFINITIONS[stem]
    return Feature(symbol, group, (KinematicVariable(stem),), unit=unit)
