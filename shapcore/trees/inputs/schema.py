"""The description of a model's input features."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Protocol

import numpy as np


class ColumnError(Exception):
    """A column is invalid. `InputTable` prefixes the message with the column's name."""

    def __init__(self, feature: int, message: str) -> None:
        super().__init__(message)
        self.feature = feature


class CategoryEncoder(Protocol):
    """Converts category labels to the codes that the splits test, as one library does."""

    @property
    def arrays_hold_labels(self) -> bool:
        """Whether an array has labels, as a data frame does, or codes."""

    def encode(self, columns: list[Any]) -> dict[int, np.ndarray]:
        """Return the codes of the categorical ones among pandas `columns`, in model order."""


@dataclass(frozen=True)
class FeatureSchema:
    """What a model expects of a row, and how its library converts one."""

    count: int
    names: list[str] | None
    dtype: type = np.float32  # values are rounded to this type
    integer_array_dtype: type | None = None  # used instead for an array of integers
    missing: float = np.nan  # a value that is treated as NaN
    sparse_fill: float = 0.0  # the value of an absent entry of a sparse matrix
    allows_nan: bool = True
    allows_infinity: bool = False
    labels_are_values: bool = False  # a numeric feature can be a category column of numbers
    encoder: CategoryEncoder | None = None
    aliases: dict[str, str] = field(default_factory=dict)  # other column names for `names`
    user_names: list[str] | None = None  # from `feature_names`; a table need not have them

    def resolve_alias(self, name: str) -> str:
        """Return the name that the model may use for a column: LightGBM's "a_b" for "a b"."""
        return self.aliases.get(name, name.replace(" ", "_"))


def map_labels(column: Any, find_code: Callable[[Any], float]) -> np.ndarray:
    """Apply `find_code` to each distinct label of a pandas column. Missing values become NaN."""
    categorical = column.astype("category").array
    codes = [find_code(label) for label in np.asarray(categorical.categories).tolist()]
    return np.array([*codes, np.nan])[categorical.codes]  # pandas has the code -1 for NaN


def is_numeric(column: Any) -> bool:
    return column.dtype.kind in "biuf"
