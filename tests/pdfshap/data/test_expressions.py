import numpy as np
import pytest

from pdfshap.data.expressions import evaluate_expression, validate_expression


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x > 5.0e-1 and not x == 4", [False, True, False]),
        ("0.5 < x <= 4", [False, True, True]),
        ("fabs(-x) ** 2 / 2 - 1 >= 1 or log(x) < 0", [True, True, True]),
        ("x > 1 and\n (x > 3 or x % 2 != 0)", [False, False, True]),
        ("sqrt(x - 1) > 0", [False, True, True]),
    ],
)
def test_evaluate_expression_is_elementwise(text, expected):
    assert evaluate_expression(text, {"x": np.array([0.25, 2, 4])}.get).tolist() == expected


@pytest.mark.parametrize(
    "text", ["print(x)", "x.real", "x[0]", "x in (1,)", "'a'", "x >", "x+" * 300]
)
def test_validate_expression_rejects_other_syntax(text):
    with pytest.raises(ValueError, match=r"not supported|not a valid|longer than"):
        validate_expression(text)
