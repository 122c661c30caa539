"""Impact parameter significances of displaced tracks, such as those from b and c hadron decays."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from toptag.features.base import COUNT_PATTERN, Feature, JetView, Quantity
from toptag.io.records import ParticleFlow
from toptag.settings import FeatureSettings

EXAMPLES = ("displaced_sig1",)
_MIN_PT = 1.0  # GeV
_MAX_D0 = 1.0  # mm; tracks with a larger |d0| mostly come from strange hadrons
_MIN_SIGNIFICANCE = 3.0


def select_displaced_tracks(flow: ParticleFlow) -> ParticleFlow:
    d0, is_measured = np.abs(flow.d0), (flow.d0_error > 0) & (flow.candidates.pt > _MIN_PT)
    return flow.filter(is_measured & (d0 < _MAX_D0) & (d0 > _MIN_SIGNIFICANCE * flow.d0_error))


@dataclass(frozen=True)
class Significance(Quantity):
    """The `rank`-th largest |d0|/σ of a jet's displaced tracks; NaN if it has fewer."""

    rank: int

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[np.ndarray]:
        assert view.flow is not None
        displaced = select_displaced_tracks(view.flow)
        tracks, values = displaced.candidates, np.abs(displaced.d0) / displaced.d0_error
        sorted_values = values[np.lexsort((-values, tracks.list_indices()))]
        results = np.full((len(quantities), tracks.size), np.nan)
        for result, significance in zip(results, quantities, strict=True):
            rows = np.flatnonzero(tracks.counts >= significance.rank)
            result[rows] = sorted_values[tracks.offsets[rows] + significance.rank - 1]
        return list(results)


def parse_feature(stem: str, settings: FeatureSettings) -> Feature | None:
    if not (match := re.fullmatch(rf"sig{COUNT_PATTERN}", stem)):
        return None
    symbol, inputs = rf"(|d_0|/\sigma)_{{{match[1]}}}", (Significance(int(match[1])),)
    return Feature(symbol, "displaced tracks", inputs, required_prefix="displaced")
