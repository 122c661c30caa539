"""Conversion of labeled arrays to tables."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd


def make_table(label: str, axes: Mapping[str, Any], **arrays: np.ndarray) -> pd.DataFrame:
    """Return a row for each cell of `arrays`, except where the first one is NaN.

    Args:
        label: The value of the column `pdf`.
        axes: The name and the labels of each axis of the arrays.
        arrays: The other columns.
    """
    is_present = ~np.isnan(next(iter(arrays.values())))
    indices = zip(axes.items(), is_present.nonzero(), strict=True)
    labels = {name: pd.Index(values).take(index) for (name, values), index in indices}
    columns = {name: array[is_present] for name, array in arrays.items()}
    return pd.DataFrame({"pdf": label, **labels, **columns}, copy=False)


def split_parts(values: np.ndarray, axis: int) -> dict[str, np.ndarray]:
    """Return the columns `value`, `direct` and `sum_rule` of `values`, whose `axis` is `Part`."""
    full, direct = np.moveaxis(values, axis, 0)
    return {"value": full, "direct": direct, "sum_rule": full - direct}
