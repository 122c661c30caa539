import numpy as np
import pytest

from toptag.explanation.direction import find_favored_range

FEATURE = np.linspace(0, 1, 2001)
WEIGHT = np.ones_like(FEATURE)


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (5 - FEATURE, (-np.inf, 0.25)),
        (FEATURE > 0.8, (0.8, np.inf)),
        (np.abs(FEATURE - 0.4) < 0.1, (0.3, 0.5)),
    ],
)
def test_find_favored_range_with_one_interval_returns_it(values, expected):
    assert find_favored_range(FEATURE, values * 1.0, WEIGHT) == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize(
    "values",
    [np.abs(FEATURE - 0.5), np.random.default_rng(0).normal(size=len(FEATURE)), 0 * FEATURE],
    ids=["both ends", "noise", "unused"],
)
def test_find_favored_range_without_one_direction_returns_none(values):
    assert find_favored_range(FEATURE, values, WEIGHT) is None


def test_find_favored_range_of_a_flag_with_missing_values_returns_above_zero():
    flag = np.where(FEATURE < 0.1, np.nan, FEATURE > 0.7)
    assert find_favored_range(flag, np.nan_to_num(flag), WEIGHT) == (0, np.inf)


@pytest.mark.parametrize("tail", [-0.2, 0.3])
def test_find_favored_range_of_a_peak_excludes_its_tail(tail):
    values = np.select([FEATURE < 0.4, FEATURE < 0.7], [-3, 1], tail)
    assert find_favored_range(FEATURE, values, WEIGHT) == pytest.approx((0.4, 0.7), abs=0.01)
