"""Energy correlators ᵥeₙ(β), and the C, D, U, M and N series built from them."""

import math
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from shapcore.errors import InputError
from toptag.features.base import (
    COUNT_PATTERN,
    POSITIVE_EXPONENT_PATTERN,
    Feature,
    JetView,
    Quantity,
    format_symbol,
)
from toptag.features.kernels.correlators import sum_all_angles, sum_smallest_angles
from toptag.features.kernels.general_correlator import sum_general_correlator
from toptag.io.records import Constituents
from toptag.settings import D3, FeatureSettings

EXAMPLES = ("e2_b1", "e3_b1", "2e3_b1", "C2_b1", "D2_b1", "N2_b1", "D3")
MAX_GENERAL_TERMS = 10**10  # in one jet's correlator, if no specialized kernel applies
_GROUP = "energy correlators"


@dataclass(frozen=True)
class Correlator(Quantity):
    """ᵥeₙ(β) with v = `angles` and n = `points`, normalized by the scalar sum of pT.

    If `max_constituents` is set, only that many of the hardest constituents are used.
    """

    angles: int
    points: int
    beta: float
    max_constituents: int | None = None

    @property
    def uses_all_angles(self) -> bool:
        return self.angles == math.comb(self.points, 2)

    @property
    def has_specialized_kernel(self) -> bool:
        return self.points <= 4 and (self.uses_all_angles or self.angles <= 2)

    @property
    def _kernel_beta(self) -> float:
        """The β at which the kernel runs. `sum_smallest_angles` gives ₂e₄ only at 2β and 4β."""
        return self.beta / 2 if (self.angles, self.points) == (2, 4) else self.beta

    def check_size(self, constituent_count: int, location: str) -> None:
        count = min(constituent_count, self.max_constituents or constituent_count)
        if not self.has_specialized_kernel and math.comb(count, self.points) > MAX_GENERAL_TERMS:
            raise InputError(
                f"{location} has {constituent_count} constituents, too many for a "
                f"{self.points}-point correlator; keep only the hardest with "
                "features.correlator_constituents"
            )

    @classmethod
    def compute_all(cls, quantities: Sequence[Self], view: JetView) -> list[np.ndarray]:
        """Start with the highest orders, whose passes also give lower orders and other β."""
        values: dict[Self, np.ndarray] = {}
        for correlator in sorted(quantities, key=lambda c: (-c.points, c._kernel_beta, c.angles)):
            if correlator not in values:
                values = correlator._run_kernel(view.jets) | values
        return [values[correlator] for correlator in quantities]

    def _run_kernel(self, jets: Constituents) -> dict[Self, np.ndarray]:
        """Return this correlator, and all others that the same pass computes."""
        arrays = tuple(jets.keep_hardest(self.max_constituents) if self.max_constituents else jets)
        if not self.has_specialized_kernel:
            angles = 0 if self.uses_all_angles else self.angles
            return {self: sum_general_correlator(arrays, angles, self.points, self.beta)}
        if self.uses_all_angles:
            sums = sum_all_angles(arrays, self.points, self.beta)
            return {
                replace(self, angles=math.comb(n, 2), points=n): sums[n - 2]
                for n in range(2, self.points + 1)
            }
        beta = self._kernel_beta
        sums = sum_smallest_angles(arrays, self.points, beta)
        return {
            replace(self, angles=v, points=n, beta=beta * 2**k): sums[n - 3, v - 1, k]
            for n in range(3, self.points + 1)
            for v in (1, 2)
            for k in range(3)
            if (n, v, k) != (4, 2, 0)
        }


# A symbol, the correlators, and the formula that combines them.
type _Definition = tuple[str, tuple[Correlator, ...], Callable[..., np.ndarray]]


def _make_correlator(points: int, beta: float, angles: int | None = None) -> Correlator:
    pair_count = math.comb(points, 2)
    return Correlator(min(angles or pair_count, pair_count), points, beta)


def _define_series_member(letter: str, n: int, beta: float) -> _Definition:
    """Define Cₙ, Uₙ, Mₙ or Nₙ. The one-point correlator is 1."""
    symbol = format_symbol(letter, n, beta)
    if letter == "U" or n == 1:
        return symbol, (_make_correlator(n + 1, beta, 1),), np.asarray
    if letter == "C":
        inputs = tuple(_make_correlator(points, beta) for points in (n + 1, n, n - 1) if points > 1)
        return symbol, inputs, lambda higher, middle, lower=1: higher * lower / middle**2
    denominator = _make_correlator(n, beta, 1)
    if letter == "M":
        return symbol, (_make_correlator(n + 1, beta, 1), denominator), np.divide
    return symbol, (_make_correlator(n + 1, beta, 2), denominator), lambda a, b: a / b**2


def _define_d2(alpha: float | None, beta: float) -> _Definition:
    symbol = format_symbol("D", 2, alpha, beta) if alpha else format_symbol("D", 2, beta)
    exponent = 3 * (alpha or beta) / beta
    inputs = _make_correlator(3, alpha or beta), _make_correlator(2, beta)
    return symbol, inputs, lambda e3, e2: e3 / e2**exponent


def _define_d3(term: str, parameters: D3) -> _Definition:
    """Define D3 of arXiv:1411.0665, or its unweighted `term` "a", "b" or "c"."""
    alpha, beta, gamma = parameters.alpha, parameters.beta, parameters.gamma
    exponents = {  # of e2 and of 1/e3
        "a": (3 * gamma / alpha, 3 * gamma / beta),
        "b": (2 * gamma / beta - 1, 2 * gamma / beta),
        "c": ((2 * beta - gamma) / alpha, 2),
    }
    weights = {term: 1.0} if term else {"a": 1.0, "b": parameters.x, "c": parameters.y}

    def compute_d3(e2: np.ndarray, e3: np.ndarray, e4: np.ndarray) -> Any:
        return sum(
            weight * e4 * e2 ** exponents[key][0] / e3 ** exponents[key][1]
            for key, weight in weights.items()
        )

    inputs = _make_correlator(2, alpha), _make_correlator(3, beta), _make_correlator(4, gamma)
    return f"D_{{3{term}}}", inputs, compute_d3


def _parse_definition(stem: str, d3_parameters: D3) -> _Definition | None:
    if match := re.fullmatch(r"D3([abc]?)", stem):
        return _define_d3(match[1], d3_parameters)
    if not (match := re.fullmatch(rf"(.+)_b{POSITIVE_EXPONENT_PATTERN}", stem)):
        return None
    name, beta = match[1], float(match[2])
    if match := re.fullmatch(r"([CUMN])([1-8])", name):
        return _define_series_member(match[1], int(match[2]), beta)
    if match := re.fullmatch(rf"D2(?:_a{POSITIVE_EXPONENT_PATTERN})?", name):
        return _define_d2(float(match[1]) if match[1] else None, beta)
    if match := re.fullmatch(rf"{COUNT_PATTERN}?e([2-9])", name):
        angles, points = int(match[1] or 0), int(match[2])
        if angles <= math.comb(points, 2):
            symbol = format_symbol(f"{{}}_{{{angles}}}e" if angles else "e", points, beta)
            return symbol, (_make_correlator(points, beta, angles),), np.asarray
    return None


def parse_feature(stem: str, settings: FeatureSettings) -> Feature | None:
    if (definition := _parse_definition(stem, settings.d3)) is None:
        return None
    symbol, correlators, formula = definition
    limit = settings.correlator_constituents
    inputs = tuple(replace(correlator, max_constituents=limit) for correlator in correlators)
    return Feature(symbol, _GROUP, inputs, formula)
