import numpy as np
import pytest

from toptag.reporting.axes import find_axis_range

NORMAL = np.random.default_rng(0).normal(size=5000)


@pytest.mark.parametrize(
    ("values", "is_log"),
    [
        (np.exp(2 * NORMAL), True),
        (np.append(np.exp(2 * NORMAL), [0, np.nan, np.inf]), True),
        (np.exp(2 * NORMAL) - 0.1, False),
        (np.linspace(0, 1, 1000), False),
        (np.zeros(10), False),
        (np.full(10, np.nan), False),
    ],
)
def test_find_axis_range_is_logarithmic_only_for_positive_values_over_decades(values, is_log):
    axis_range = find_axis_range(values, "D2_b2")
    assert axis_range.is_log == is_log
    assert -1 < axis_range.low < axis_range.high < 1000


def test_find_axis_range_of_a_mass_stays_linear():
    assert not find_axis_range(np.exp(2 * NORMAL), "pruned_mass").is_log
