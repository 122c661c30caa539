import numpy as np
import pytest

from toptag.explanation.ranking import rank_estimates
from toptag.statistics import Estimate
from toptag.studies.verdicts import Verdict, evaluate_gain, evaluate_leaders, evaluate_value

HOLDS, FAILS, UNDECIDED = Verdict


@pytest.mark.parametrize(("gain", "verdict"), [(11, HOLDS), (9, UNDECIDED), (-11, FAILS)])
def test_evaluate_gain_decides_at_two_sigma(gain, verdict):
    assert evaluate_gain(Estimate(gain, 5)) == verdict


@pytest.mark.parametrize(
    ("measured", "verdict"),
    [
        ((60, 2), HOLDS),
        ((59, 2), FAILS),
        ((90, 40), UNDECIDED),
        ((70, None), FAILS),
        ((50, None), UNDECIDED),
    ],
)
def test_evaluate_value_allows_for_errors_and_rounding(measured, verdict):
    assert evaluate_value(64, Estimate(*measured), rounding=0.5) == verdict


def test_evaluate_value_with_an_imprecise_auc_is_undecided():
    assert evaluate_value(0.969, Estimate(0.93, 0.03), rounding=0.0005, origin=1) == UNDECIDED


@pytest.mark.parametrize(
    ("expected", "verdict"), [("ba", HOLDS), ("a", UNDECIDED), ("ac", FAILS), ("ax", FAILS)]
)
def test_evaluate_leaders_needs_all_retrained_models_to_agree(expected, verdict):
    estimates = [Estimate(value, 0.01) for value in (3, 2, 1)]
    ranking = rank_estimates("abc", estimates, [np.array([2, 3, 1])])
    assert evaluate_leaders(expected, ranking) == verdict
