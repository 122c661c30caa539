"""A user's table, matched to a model's features and read in chunks."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

import numpy as np

from shapcore.errors import InputError, suggest_name
from shapcore.trees.inputs.adapters import adapt_table, densify, is_instance, is_sparse
from shapcore.trees.inputs.schema import ColumnError, FeatureSchema, is_numeric

_MAX_LISTED_NAMES = 8
_MAX_FLOAT = np.finfo(np.float64).max


class InputTable:
    """The rows to explain, or the background.

    Attributes:
        names: The table's own column names, if it has any.
        feature_columns: The index of the column that holds each feature of the model.
    """

    def __init__(self, table: Any, schema: FeatureSchema, role: str = "X") -> None:
        self._schema, self._role = schema, role
        self._table, self.names, self.is_vector, self.base_margin, fill = adapt_table(table, role)
        self._sparse_fill = schema.sparse_fill if fill is None else fill
        if self.is_vector and self._is_single_column():
            self._table, self.names, self.is_vector = self._table.T, None, False
        self.row_count, self.column_count = self._table.shape
        self.feature_columns = self._match_columns()

    @property
    def is_named(self) -> bool:
        """False also for a data frame with the default names 0, 1, 2, ..."""
        return self.names is not None and self.names != [str(k) for k in range(self.column_count)]

    def to_array(self) -> np.ndarray:
        """Return all rows in the table's own column order, with NaN for missing values."""
        table = self._table
        if is_sparse(table):
            table = densify(table, self._sparse_fill)
        if is_instance(table, "pyarrow", "Table"):
            table = table.to_pandas()
        if not isinstance(table, np.ndarray):
            table = table.to_numpy(float if _is_numeric_frame(table) else object, na_value=np.nan)
        if np.ma.isMaskedArray(table):
            table = np.ma.filled(table.astype(float), np.nan)
        missing = self._schema.missing
        return table if np.isnan(missing) else np.where(table == missing, np.nan, table)

    def read(self, rows: slice | np.ndarray) -> np.ndarray:
        """Return `rows` as the model sees them: in its order and precision, with category codes."""
        try:
            with np.errstate(over="ignore"):
                values = self._convert_chunk(self._select_chunk(rows))
            return values if np.isfinite(values).all() else self._check_non_finite(values)
        except ColumnError as error:
            column = int(self.feature_columns[error.feature])
            name = self.names[column] if self.names else column
            raise InputError(f"column {name!r} of {self._role} {error}") from None

    def _is_single_column(self) -> bool:
        """A vector is a row, unless the model has one feature and the entries have no names."""
        is_numbered = all(name.isdigit() for name in self.names or ())
        return self._schema.count == 1 < self._table.shape[1] and is_numbered

    def _match_columns(self) -> np.ndarray:
        expected, user_names, names = self._schema.names, self._schema.user_names, self.names
        if expected is None and user_names and names and Counter(user_names) <= Counter(names):
            expected = user_names
        if names is None or expected is None or not (self.is_named or {*names} & {*expected}):
            if self.column_count != self._schema.count:
                raise InputError(
                    f"{self._role} has {self.column_count} columns, but the model has "
                    f"{self._schema.count} features; give one column for each, in its order"
                )
            return np.arange(self.column_count)
        indices = {name: k for k, name in enumerate(names)}
        if len(indices) < len(names):
            duplicates = _format_names([name for name, n in Counter(names).items() if n > 1])
            raise InputError(f"{self._role} has duplicate columns {duplicates}; keep one of each")
        for name in names:
            indices.setdefault(self._schema.resolve_alias(name), indices[name])
        if absent := [name for name in expected if name not in indices]:
            unused = [name for name in names if name not in expected]
            hint = suggest_name(absent[0], unused) if unused else "add them"
            cause = f"lacks the model's columns {_format_names(absent)}"
            raise InputError(f"{self._role} {cause}; {hint}")
        return np.array([indices[name] for name in expected])

    def _select_chunk(self, rows: slice | np.ndarray) -> Any:
        """Return an array or a data frame with the model's columns, in the model's order."""
        table, columns = self._table, self.feature_columns
        if is_instance(table, "pyarrow", "Table"):
            chunk = table[rows] if isinstance(rows, slice) else table.take(rows)
            return chunk.select(columns.tolist()).to_pandas(use_threads=False)
        is_in_order = np.array_equal(columns, np.arange(self.column_count))
        if is_sparse(table) or isinstance(table, np.ndarray):
            chunk = densify(table[rows], self._sparse_fill) if is_sparse(table) else table[rows]
            return chunk if is_in_order else chunk[:, columns]
        is_whole = isinstance(rows, slice) and len(range(self.row_count)[rows]) == self.row_count
        chunk = table if is_whole else table.iloc[rows]
        return chunk if is_in_order else chunk.take(columns, axis=1)

    def _convert_chunk(self, chunk: Any) -> np.ndarray:
        schema, encoder = self._schema, self._schema.encoder
        if isinstance(chunk, np.ndarray):
            if encoder is None or not encoder.arrays_hold_labels:
                return self._replace_missing(self._convert_array(chunk))
            import pandas

            chunk = pandas.DataFrame(chunk)
        if encoder is None and _is_numeric_frame(chunk):
            return self._replace_missing(chunk.to_numpy(schema.dtype, na_value=np.nan))
        columns = [column for _, column in chunk.items()]
        codes = {} if encoder is None else encoder.encode(columns)
        return np.column_stack(
            [codes[k] if k in codes else self._convert_column(c, k) for k, c in enumerate(columns)]
        )

    def _convert_array(self, array: np.ndarray) -> np.ndarray:
        dtype = self._schema.dtype
        if array.dtype.kind in "iu":
            dtype = self._schema.integer_array_dtype or dtype
        try:
            return np.ma.filled(array.astype(dtype, copy=False), np.nan)
        except (TypeError, ValueError) as error:
            hint = "convert it, or pass a data frame with 'category' columns"
            raise InputError(f"{self._role} is not numeric ({error}); {hint}") from None

    def _convert_column(self, column: Any, feature: int) -> np.ndarray:
        if self._schema.labels_are_values and column.dtype == "category":
            column = column.astype(object)
        if not is_numeric(column):  # such as numbers or booleans among None
            if column.isna().all():
                return np.full(len(column), np.nan)
            column = column.convert_dtypes()
        if not is_numeric(column):
            cause = f"has type {column.dtype}, but the model expects numbers"
            raise ColumnError(feature, f"{cause}; convert it as for training")
        return self._replace_missing(column.to_numpy(self._schema.dtype, na_value=np.nan))

    def _replace_missing(self, values: np.ndarray) -> np.ndarray:
        missing = self._schema.missing
        return values if np.isnan(missing) else np.where(values == missing, np.nan, values)

    def _check_non_finite(self, values: np.ndarray) -> np.ndarray:
        """Reject what the model's library rejects. Infinities become the extreme finite values."""
        if not self._schema.allows_nan and np.isnan(values).any():
            feature = int(np.isnan(values).any(axis=0).argmax())
            raise ColumnError(feature, "has NaN, which the model does not accept; impute it")
        if not np.isinf(values).any():
            return values
        if not self._schema.allows_infinity:
            feature = int(np.isinf(values).any(axis=0).argmax())
            raise ColumnError(feature, "is infinite or too large for float32; use NaN if undefined")
        return values.astype(np.float64).clip(-_MAX_FLOAT, _MAX_FLOAT)


def _is_numeric_frame(frame: Any) -> bool:
    return all(dtype.kind in "biuf" for dtype in frame.dtypes)


def _format_names(names: Sequence[str]) -> str:
    text = ", ".join(map(repr, names[:_MAX_LISTED_NAMES]))
    omitted = len(names) - _MAX_LISTED_NAMES
    return f"{text} and {omitted} more" if omitted > 0 else text
