"""N-subjettiness (arXiv:1011.2268) and its ratios, with the axes of FastJet contrib."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import Self

import numpy as np

from toptag.features.base import (
    COUNT_PATTERN,
    POSITIVE_EXPONENT_PATTERN,
    Feature,
    JetView,
    Quantity,
    format_symbol,
)
from toptag.features.kernels.subjettiness import compute_tau
from toptag.settings import FeatureSettings

EXAMPLES = ("tau3_b1", "tau32_b1", "tau32_kt_b1", "tau32_wta_b1")
_GROUP = "N-subjettiness"
_PATTERN = re.compile(
    rf"tau{COUNT_PATTERN}(?:_{COUNT_PATTERN})?(?:_(kt|onepass|wta))?_b{POSITIVE_EXPONENT_PATTERN}"
)


@dataclass(frozen=True)
class Tau(Quantity):
    """The unnormalized τ_N in GeV. It is 0 for a jet with at most `axis_count` constituents."""

    axis_count: int
    axes: str
    beta: float

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[np.ndarray]:
        @cache
        def find_axes(count: int, winner_takes_all: bool) -> np.ndarray:
            history = view.wta_history if winner_takes_all else view.kt_history
            nodes = history.find_exclusive_jets(count)
            return np.stack([history.get_field(name, nodes) for name in ("rapidity", "phi")], -1)

        return [
            compute_tau(
                tuple(view.jets),
                find_axes(tau.axis_count, tau.axes == "wta"),
                tau.beta,
                tau.axes == "onepass",
            )
            for tau in quantities
        ]


def parse_feature(stem: str, settings: FeatureSettings) -> Feature | None:
    if not (match := _PATTERN.fullmatch(stem)):
        return None
    numerator, denominator, axes, beta = match[1], match[2], match[3], float(match[4])
    if denominator is None and len(numerator) == 2 and numerator[0] > numerator[1] > "0":
        numerator, denominator = numerator[0], numerator[1]
    counts = [count for count in (numerator, denominator) if count]
    separator = "," if any(len(count) > 1 for count in counts) else ""
    symbol = format_symbol(r"\tau", separator.join(counts), beta)
    if axes:
        symbol += rf"\,\mathrm{{[{axes}]}}"
    inputs = tuple(Tau(int(count), axes or settings.axes, beta) for count in counts)
    if denominator is None:
        return Feature(symbol, _GROUP, inputs, unit="GeV")
    return Feature(symbol, _GROUP, inputs, np.divide)
