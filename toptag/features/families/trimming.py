"""The mass of a trimmed jet, and the number of subjets that trimming keeps."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Self

import numpy as np

from toptag.features.base import Feature, JetView, Quantity, format_symbol
from toptag.jets.geometry import compute_kinematics
from toptag.jets.grooming import trim_jets
from toptag.settings import FeatureSettings

EXAMPLES = ("trim_m_r0.2_f0.05", "trim_n_r0.2_f0.05")


@dataclass(frozen=True)
class Trimming(Quantity):
    """Keeps the kT subjets of `radius` that have at least `pt_fraction` of the jet's pT."""

    radius: float
    pt_fraction: float

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[dict[str, np.ndarray]]:
        results = []
        for trimming in quantities:
            min_pt = trimming.pt_fraction * view.kinematics["jet_pt"]
            trimmed, subjet_counts = trim_jets(view.jets, trimming.radius, min_pt)
            results.append({"m": compute_kinematics(trimmed)["mass"], "n": subjet_counts})
        return results


def parse_feature(stem: str, settings: FeatureSettings) -> Feature | None:
    if not (match := re.fullmatch(r"trim_([mn])_r(0\.0*[1-9]\d*)_f(0\.\d+)", stem)):
        return None
    variable, trimming = match[1], Trimming(float(match[2]), float(match[3]))
    symbol = format_symbol(variable, r"\mathrm{trim}", trimming.radius, trimming.pt_fraction)
    unit = "GeV" if variable == "m" else ""
    return Feature(symbol, "subjets", (trimming,), itemgetter(variable), unit)
