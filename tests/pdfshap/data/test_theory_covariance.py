import csv

import numpy as np
import pandas as pd
import pytest

from pdfshap.data.theory_covariance import load_theory_covariance
from shapcore.errors import InputError

LABELS = [("DIS NC", "A", 0), ("DIS NC", "A", 3), ("DY", "B", 1)]
MATRIX = np.array([[4.5, 1, 2], [1, 5, np.nan], [2, np.nan, 6]])
FORMATS = [{"sep": "\t"}, {}, {"sep": ";", "decimal": ","}, {"quoting": csv.QUOTE_ALL}]


@pytest.fixture(params=FORMATS, ids=str)
def validphys_table(tmp_path, request):
    index = pd.MultiIndex.from_tuples(LABELS, names=["group", "dataset", "id"])
    pd.DataFrame(MATRIX, index, index).to_csv(tmp_path / "theory.csv", **request.param)
    return tmp_path / "theory.csv"


def test_validphys_table_is_matched_by_label_also_from_cache(validphys_table):
    for _ in range(2):
        theory = load_theory_covariance(validphys_table, [("B", 1), ("OWN", 0), ("A", 0)])
        assert theory.matrix.tolist() == [[6, 0, 2], [0, 0, 0], [2, 0, 4.5]]
        assert theory.absent == ["OWN"]


@pytest.mark.parametrize(
    ("points", "cause"), [([("A", 0), ("A", 1)], "lacks point 1 of A"), ([("C", 0)], "has none")]
)
def test_validphys_table_for_other_points_is_rejected(validphys_table, points, cause):
    with pytest.raises(InputError, match=cause):
        load_theory_covariance(validphys_table, points)


def test_truncated_validphys_table_is_rejected(validphys_table):
    validphys_table.write_text("\n".join(validphys_table.read_text().splitlines()[:-1]))
    with pytest.raises(InputError, match="has 2 rows for 3 columns"):
        load_theory_covariance(validphys_table, [("A", 0), ("B", 1)])
