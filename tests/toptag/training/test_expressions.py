import numpy as np
import pandas as pd
import pytest

from shapcore import InputError
from toptag.training.expressions import Selection

TABLE = pd.DataFrame(
    {
        "mass": [80, 125, 175, np.nan],
        "eta": [0.5, -2.2, -1.0, 0.0],
        "label": ["W", "H", "top", "a&b"],
        "is_good": [1, 0, 1, 1],
        "b tag": [0.1, 0.9, 0.8, 0.0],
        "numeric_label": ["-1", "2", "10", None],
        "event": [7, 7, 7, 7],
        "event_number": [0, 1, 2, 3],
    }
)


@pytest.mark.parametrize(
    ("text", "expected_rows"),
    [
        ("mass > 100", [1, 2]),
        ("100 < mass <= 125", [1]),
        ("mass > 100 and abs(eta) < 2", [2]),
        ("mass > 100 && abs(eta) < 2", [2]),
        ("mass > 100 & eta > -2 | label == 'W'", [0, 2]),
        ("!(mass > 100) && is_good", [0, 3]),
        ("~isnan(mass) and eta != 0.5", [1, 2]),
        ("sqrt(mass**2 / 4) - 10 >= 52.5", [1, 2]),
        ("label in ('W', 'a&b')", [0, 3]),
        ("label not in ['W']", [1, 2, 3]),
        ("`b tag` > 0.5", [1, 2]),
        ("(mass > 100) + (eta > -2) == 2", [2]),
        ("(mass > 100) * (eta > -2)", [2]),
        ("numeric_label < 3", [0, 1]),
        ("numeric_label in (-1, 10)", [0, 2]),
        ("event % 2 == 0", [0, 2]),
        ("9**9**9**9 > mass", [0, 1, 2]),
    ],
)
def test_selection_returns_matching_rows(text, expected_rows):
    assert np.flatnonzero(Selection(text).evaluate(TABLE)).tolist() == expected_rows


def test_selection_on_absent_event_numbers_raises():
    with pytest.raises(InputError, match="needs event numbers"):
        Selection("event < 2").evaluate(TABLE.assign(event_number=-1))


def test_selection_lists_columns_once_without_functions():
    assert Selection("abs(eta) < mass < `b tag` * eta").columns == ["eta", "mass", "b tag"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("mass = 100", "cannot parse"),
        ("mass.mean() > 1", "not supported"),
        ("print(mass)", "not supported"),
        ("mass[0] > 1", "not supported"),
        ("mass", "mixes text, numbers or conditions"),
        ("label == 1", "mixes text, numbers or conditions"),
        ("mass > 'W'", "mixes text, numbers or conditions"),
        ("-" * 500 + "mass > 1", "limit of 100"),
        ("mass > 1 or " * 100 + "mass > 1", "limit of 1000"),
    ],
)
def test_selection_rejects_invalid_text(text, message):
    with pytest.raises(InputError, match=message):
        Selection(text).evaluate(TABLE)
