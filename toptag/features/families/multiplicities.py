"""Constituent counts above a pT or within an angle, and Lund multiplicity (arXiv:2205.02861)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from toptag.features.base import Feature, JetView, Quantity
from toptag.jets.geometry import compute_delta_r
from toptag.settings import FeatureSettings

EXAMPLES = ("n_pt2", "n_dr0.2", "n_kt1")
_SYMBOLS = {
    "pt": r"n(p_\mathrm{{T}} > {:g}\,\mathrm{{GeV}})",
    "dr": r"n(\Delta R < {:g})",
    "kt": r"n(k_\mathrm{{T}} > {:g}\,\mathrm{{GeV}})",
}


@dataclass(frozen=True)
class CountedValues(Quantity):
    """The values of `variable`, the jet index of each, and the number of jets.

    "pt" and "dr" have a value for each constituent, and "kt" for each Cambridge/Aachen merge.
    """

    variable: str

    @classmethod
    def compute_all(
        cls, quantities: Sequence[Self], view: JetView
    ) -> list[tuple[np.ndarray, np.ndarray, int]]:
        return [(*_compute_values(q.variable, view), view.jets.size) for q in quantities]


def _compute_values(variable: str, view: JetView) -> tuple[np.ndarray, np.ndarray]:
    jets, rows = view.jets, view.jets.list_indices()
    if variable == "pt":
        return jets.pt, rows
    if variable == "dr":
        axis = view.kinematics["jet_rap"][rows], view.kinematics["jet_phi"][rows]
        return compute_delta_r(jets.eta, jets.phi, *axis), rows
    history = view.cambridge_history
    merges = np.arange(len(jets.pt), len(history.nodes))
    pt, _, delta_r = history.compute_splitting(merges)
    return pt * delta_r, history.nodes["list_index"][merges]


def parse_feature(stem: str, settings: FeatureSettings) -> Feature | None:
    if not (match := re.fullmatch(r"n_(pt|dr|kt)(\d+(?:\.\d+)?)", stem)):
        return None
    variable, threshold = match[1], float(match[2])

    def count_passing(counted: tuple[np.ndarray, np.ndarray, int]) -> np.ndarray:
        values, rows, jet_count = counted
        passes = values < threshold if variable == "dr" else values > threshold
        return np.bincount(rows, passes, jet_count)

    symbol = _SYMBOLS[variable].format(threshold)
    return Feature(symbol, "multiplicity", (CountedValues(variable),), count_passing)
