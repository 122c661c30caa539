"""The kT splitting scales √d (arXiv:1302.1415), and soft drop's z_g and R_g (arXiv:1402.2657)."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from operator import itemgetter
from typing import Self

import numpy as np

from toptag.features.base import Feature, JetView, Quantity
from toptag.jets.grooming import find_soft_drop_nodes
from toptag.jets.recombination import NONE
from toptag.settings import FeatureSettings

EXAMPLES = ("sqrt_d12", "sqrt_d23", "sqrt_d34", "z_g", "R_g")
_GROUP = "subjets"


@dataclass(frozen=True)
class SplittingScale(Quantity):
    """min(pT) ΔR of the kT merge that leaves `subjet_count` subjets; NaN if there is none."""

    subjet_count: int

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[np.ndarray]:
        history, results = view.kt_history, []
        for scale in quantities:
            has_merge = view.jets.counts > scale.subjet_count
            merges = np.where(has_merge, history.roots - (scale.subjet_count - 1), NONE)
            pt, _, delta_r = history.compute_splitting(merges)
            results.append(pt * delta_r)
        return results


@dataclass(frozen=True)
class SoftDropSplitting(Quantity):
    """`z_g` and `R_g` of the first splitting that passes soft drop; NaN if none passes."""

    z_cut: float
    beta: float
    r0: float

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[dict[str, np.ndarray]]:
        history, results = view.cambridge_history, []
        for soft_drop in quantities:
            nodes = find_soft_drop_nodes(history, soft_drop.z_cut, soft_drop.beta, soft_drop.r0)
            _, z, delta_r = history.compute_splitting(nodes)
            results.append({"z_g": z, "R_g": delta_r})
        return results


def parse_feature(stem: str, settings: FeatureSettings) -> Feature | None:
    if stem in ("z_g", "R_g"):
        soft_drop = settings.soft_drop
        splitting = SoftDropSplitting(soft_drop.z_cut, soft_drop.beta, soft_drop.r0)
        return Feature(stem, _GROUP, (splitting,), itemgetter(stem))
    if (match := re.fullmatch(r"sqrt_d([1-8])(\d)", stem)) and int(match[2]) == int(match[1]) + 1:
        symbol = rf"\sqrt{{d_{{{match[1]}{match[2]}}}}}"
        return Feature(symbol, _GROUP, (SplittingScale(int(match[1])),), unit="GeV")
    return None
