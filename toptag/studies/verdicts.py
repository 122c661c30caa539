"""The rules by which a measurement confirms or contradicts a claim."""

from collections.abc import Collection
from enum import StrEnum

from toptag.explanation.ranking import Ranking
from toptag.statistics import SIGMAS, Estimate


class Verdict(StrEnum):
    HOLDS = "holds"
    FAILS = "does not hold"
    UNDECIDED = "undecided"


def evaluate_gain(gain: Estimate) -> Verdict:
    """Judge the claim that a difference is positive."""
    if not gain.significant:
        return Verdict.UNDECIDED
    return Verdict.HOLDS if gain.value > 0 else Verdict.FAILS


def evaluate_value(
    expected: float, measured: Estimate, rounding: float, origin: float = 0
) -> Verdict:
    """Judge a value that is printed to within `rounding`.

    Agreement counts only if the error can distinguish `expected` from a value that is half as far
    from `origin`.
    """
    if measured.error is None:
        return Verdict.FAILS if measured.value > expected else Verdict.UNDECIDED
    if abs(measured.value - expected) > SIGMAS * measured.error + rounding:
        return Verdict.FAILS
    is_precise = SIGMAS * measured.error < abs(expected - origin) / 2
    return Verdict.HOLDS if is_precise else Verdict.UNDECIDED


def evaluate_leaders(expected: Collection[str], ranking: Ranking[str]) -> Verdict:
    """Judge the claim that the features `expected` lead a ranking, in any order.

    It is decided only if the tagger and all of its retrained models agree.
    """
    if not all(name in ranking for name in expected):
        return Verdict.FAILS
    by_model = zip(*(ranking[name].ranks for name in expected), strict=True)
    agreements = {max(ranks) == len(expected) for ranks in by_model}
    if len(agreements) > 1:
        return Verdict.UNDECIDED
    return Verdict.HOLDS if True in agreements else Verdict.FAILS
