"""Recognition by their position of copies whose content is too little to identify them."""

import numpy as np
import pandas as pd

from toptag.extraction.fingerprints import flag_compatible_small_jets
from toptag.io.records import FINGERPRINT_COLUMNS

_VALUE_TOLERANCE = 1e-3  # relative and absolute


def link_enclosed_rows(originals: np.ndarray) -> np.ndarray:
    """Return pairs [pair, 2] of an inferred original and a row that has none.

    `originals` is the row that each row repeats, or -1. An original is inferred where the nearest
    repeated rows before and after have the same offset from theirs.
    """
    offsets = pd.Series(np.arange(len(originals)) - originals).where(originals >= 0)
    previous = offsets.ffill().to_numpy()
    rows = np.flatnonzero((originals < 0) & (previous == offsets.bfill().to_numpy()))
    return np.c_[rows - previous[rows].astype(np.intp), rows]


def flag_compatible_rows(
    first: pd.DataFrame, second: pd.DataFrame, value_names: list[str]
) -> np.ndarray:
    """Flag the pairs of rows that may be copies: small jets, or else rows of close values."""
    jets, other_jets = (rows[list(FINGERPRINT_COLUMNS)].to_numpy() for rows in (first, second))
    values, others = (rows[value_names].to_numpy(float) for rows in (first, second))
    is_close = np.isclose(values, others, _VALUE_TOLERANCE, _VALUE_TOLERANCE, equal_nan=True)
    lacks_fingerprint = np.isnan(jets[:, 0] + other_jets[:, 0])
    return np.where(
        lacks_fingerprint, is_close.all(axis=1), flag_compatible_small_jets(jets, other_jets)
    )
