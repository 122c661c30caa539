"""Recognition of the rows of a file that repeat those of another file with fewer digits."""

from typing import Literal

import numpy as np
import pandas as pd

_MAX_COLUMNS = 8
_PROBED_ROW_COUNT = 2000
_MIN_DIGIT_DIFFERENCE = 0.25  # between the median significant digits of two files
_MAX_CORRELATION = 0.95  # above this, agreement in a second column is no further evidence


def _compute_rounding_steps(values: np.ndarray) -> np.ndarray:
    """Return the unit of the last decimal digit of each value, in single precision."""
    single = values.astype(np.float32)
    steps = np.spacing(np.abs(single)).astype(float)
    for decimals in range(12, -7, -1):
        is_rounded = values.round(decimals).astype(np.float32) == single
        steps[is_rounded] = np.maximum(steps[is_rounded], 10.0**-decimals)
    return steps


def _flag_rounded_files(probes: pd.DataFrame, file_indices: np.ndarray) -> pd.Series:
    """Flag the files whose values have fewer digits than those of the most precise file."""
    digits = np.log10(probes.abs().where(probes != 0) / _compute_rounding_steps(probes.to_numpy()))
    medians = pd.DataFrame(digits).groupby(file_indices).median().mean(axis=1)
    return medians < medians.max() - _MIN_DIGIT_DIFFERENCE


def _match_rows(precise: np.ndarray, rounded: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the nearest `precise` row to each `rounded` one, and the probability of agreement.

    That is the probability that a random row agrees within the rounding, or 1 if this one does not.
    """
    from scipy.spatial import KDTree

    columns = np.sort(precise.T)

    def compute_ranks(values: np.ndarray, side: Literal["left", "right"] = "left") -> np.ndarray:
        return np.stack(
            [c.searchsorted(v, side) for c, v in zip(columns, values.T, strict=True)], 1
        )

    ranks = compute_ranks(precise)
    # An approximate search suffices, because a copy is much nearer than any other row.
    nearest = KDTree(ranks, balanced_tree=False).query(compute_ranks(rounded), eps=3)[1]
    tolerance = _compute_rounding_steps(rounded) / 2 + np.abs(rounded) * np.finfo(np.float32).eps
    lower, upper = compute_ranks(rounded - tolerance), compute_ranks(rounded + tolerance, "right")
    agrees = ((lower <= ranks[nearest]) & (ranks[nearest] < upper)).all(axis=1)
    is_redundant = np.triu(pd.DataFrame(ranks).corr().abs() > _MAX_CORRELATION, 1).any(axis=0)
    probability = np.prod((upper - lower)[:, ~is_redundant] / len(precise), axis=1)
    return nearest, np.where(agrees, probability, 1)


def choose_varied_columns(values: pd.DataFrame) -> list[str]:
    """Return the columns with the most distinct values, in which rounded rows are compared."""
    return list(values.head(_PROBED_ROW_COUNT).nunique().nlargest(_MAX_COLUMNS).index)


def find_rounded_pairs(
    values: pd.DataFrame, file_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return pairs [pair, 2] of a row and its possible rounded copy in another file.

    The second result is the number of such pairs that distinct jets would give among all rows.
    """
    probed = pd.Series(file_indices).groupby(file_indices).head(_PROBED_ROW_COUNT).index
    probes = values.iloc[probed].astype(float)
    names = choose_varied_columns(probes)
    with np.errstate(all="ignore"):  # infinite values, or those beyond single precision
        is_rounded = _flag_rounded_files(probes[names], file_indices[probed])[file_indices]
        precise, rounded = np.flatnonzero(~is_rounded), np.flatnonzero(is_rounded)
        if not len(rounded):
            return np.empty((0, 2), int), np.empty(0)
        matrix = values[names].to_numpy(float)
        nearest, probability = _match_rows(matrix[precise], matrix[rounded])
    is_match = probability * len(precise) < 1
    pairs = np.stack([precise[nearest], rounded], axis=1)[is_match]
    return pairs, probability[is_match] * len(precise) * len(rounded)
