"""Generalized angularities λ(κ, β) = Σ z^κ ΔR^β (arXiv:1408.3122), and pTD = √λ(2, 0)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from toptag.features.base import EXPONENT_PATTERN, Feature, JetView, Quantity
from toptag.jets.geometry import compute_delta_r
from toptag.settings import FeatureSettings

EXAMPLES = ("angularity_k1_b0.5", "angularity_k1_b1", "angularity_k1_b2", "pTD")
_GROUP = "angularities"
_PATTERN = re.compile(rf"angularity_k{EXPONENT_PATTERN}(_wta)?_b{EXPONENT_PATTERN}")


@dataclass(frozen=True)
class Angularity(Quantity):
    """λ(κ, β) about the jet axis, or about the winner-take-all kT axis."""

    kappa: float
    beta: float
    winner_takes_all: bool = False

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[np.ndarray]:
        jets, rows, results = view.jets, view.jets.list_indices(), []
        z = jets.pt / jets.sum_by_list(jets.pt)[rows]
        for angularity in quantities:
            rapidity, phi = _get_axis(view, angularity.winner_takes_all)
            delta_r = compute_delta_r(jets.eta, jets.phi, rapidity[rows], phi[rows])
            results.append(jets.sum_by_list(z**angularity.kappa * delta_r**angularity.beta))
        return results


def _get_axis(view: JetView, winner_takes_all: bool) -> tuple[np.ndarray, np.ndarray]:
    if not winner_takes_all:
        return view.kinematics["jet_rap"], view.kinematics["jet_phi"]
    history = view.wta_history
    return history.get_field("rapidity", history.roots), history.get_field("phi", history.roots)


def parse_feature(stem: str, settings: FeatureSettings) -> Feature | None:
    if stem == "pTD":
        return Feature(r"p_\mathrm{T}^D", _GROUP, (Angularity(2, 0),), np.sqrt)
    if not (match := _PATTERN.fullmatch(stem)):
        return None
    angularity = Angularity(float(match[1]), float(match[3]), bool(match[2]))
    symbol = rf"\lambda^{{{angularity.kappa:g}}}_{{{angularity.beta:g}}}"
    if angularity.winner_takes_all:
        symbol += r"\,\mathrm{[wta]}"
    return Feature(symbol, _GROUP, (angularity,))
