import numpy as np
import pandas as pd
import pytest
import xgboost as xgb

from shapcore import TreeExplainer
from toptag.training.boosters import average_boosters


@pytest.mark.parametrize(
    "objective",
    [
        {"objective": "binary:logistic", "base_score": 0.5},
        {"objective": "multi:softprob", "num_class": 3, "base_score": 0},
    ],
)
def test_average_boosters_gives_mean_margin_and_mean_shap_values(make_flat_table, objective):
    table, names = make_flat_table(300, objective.get("num_class", 2)), ["a", "b", "c"]
    table.loc[::7, "a"] = np.nan
    margins, contributions, boosters = [], [], []
    for columns, round_count in ((["c", "a"], 3), (names, 5)):
        matrix = xgb.DMatrix(table[columns], table["y"])
        boosters.append(xgb.train(objective | {"nthread": 1}, matrix, round_count))
        margins.append(boosters[-1].predict(matrix, output_margin=True))
        values = boosters[-1].predict(matrix, pred_contribs=True)
        contributions.append(values[..., columns.index("a")])
    average = average_boosters(boosters, names)
    margin = average.inplace_predict(pd.DataFrame(table[names]), predict_type="margin")
    np.testing.assert_allclose(margin, np.mean(margins, axis=0), atol=1e-6)
    values = TreeExplainer(average).shap_values(table[names])[:, 0]
    np.testing.assert_allclose(values, np.mean(contributions, axis=0), atol=1e-5)
