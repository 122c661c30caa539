"""Adapts each table type to a NumPy array, a data frame, an Arrow table or a CSR matrix."""

import sys
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from shapcore.errors import InputError


class AdaptedTable(NamedTuple):
    """A table [rows, columns] and its metadata."""

    table: Any
    names: list[str] | None = None
    is_vector: bool = False  # the input had one axis, and is now one row
    base_margin: np.ndarray | None = None
    sparse_fill: float | None = None  # the value of absent entries, if the input defines it


def is_instance(value: Any, module: str, class_name: str) -> bool:
    """Like `isinstance`, without importing `module`, which would slow down the first call."""
    return module in sys.modules and isinstance(value, attrgetter(class_name)(sys.modules[module]))


def is_sparse(table: Any) -> bool:
    return "scipy.sparse" in sys.modules and sys.modules["scipy.sparse"].issparse(table)


def adapt_table(table: Any, role: str) -> AdaptedTable:
    """Adapt a user's table. `role` is its name in error messages."""
    if type(table) is np.ndarray:
        return _adapt_array(table, role)
    if is_sparse(table):
        is_vector = table.ndim == 1
        matrix = table.tocoo().reshape((1, -1)) if is_vector else table
        return AdaptedTable(matrix.tocsr(), is_vector=is_vector)
    if is_instance(table, "xgboost", "DMatrix"):
        return _adapt_dmatrix(table, role)
    if is_instance(table, "catboost", "Pool"):
        return _adapt_pool(table, role)
    if is_instance(table, "shap", "maskers.Independent"):
        return adapt_table(_restore_masker_data(table), role)
    if is_instance(table, "polars", "LazyFrame"):
        table = table.collect()
    if is_instance(table, "awkward", "Array") and table.fields:
        table = {name: table[name].to_numpy() for name in table.fields}
    if isinstance(table, Mapping):
        table = _convert_mapping(table, role)
    if is_instance(table, "pandas", "Series"):
        return adapt_table(table.to_frame().T, role)._replace(is_vector=True)
    if is_instance(table, "pandas", "DataFrame"):
        return AdaptedTable(table, [_format_column_name(name) for name in table.columns.tolist()])
    if hasattr(table, "__arrow_c_stream__") and len(getattr(table, "shape", ())) != 1:
        return _adapt_arrow(table, role)
    return _adapt_array(table, role)


def densify(matrix: Any, fill: float) -> np.ndarray:
    """Return a sparse matrix as an array, with `fill` for the absent entries."""
    if fill == 0:
        return matrix.toarray()
    entries = matrix.tocoo()
    dense = np.full(matrix.shape, fill, np.result_type(matrix.dtype, np.float32))
    dense[entries.row, entries.col] = entries.data
    return dense


def _format_column_name(name: Any) -> str:
    """Return the name under which XGBoost stores a column of a data frame."""
    return " ".join(map(str, name)) if isinstance(name, tuple) else str(name)


def _convert_mapping(columns: Mapping[Any, Any], role: str) -> Any:
    import pandas

    if all(map(np.isscalar, columns.values())):
        return pandas.Series(columns)
    try:
        return pandas.DataFrame(columns, copy=False)
    except ValueError as error:
        raise InputError(f"{role} is not a table ({error}); give columns of one length") from None


def _restore_masker_data(masker: Any) -> Any:
    import pandas

    if not masker.output_dataframe:
        return masker.data
    return pandas.DataFrame(masker.data, columns=masker.feature_names).astype(masker.data_dtypes)


def _adapt_dmatrix(matrix: Any, role: str) -> AdaptedTable:
    if is_instance(matrix, "xgboost", "QuantileDMatrix"):
        cause = "is a QuantileDMatrix, which stores bins instead of values"
        raise InputError(f"{role} {cause}; pass the table it was made from")
    table, margin = matrix.get_data(), matrix.get_base_margin()
    if "c" in (matrix.feature_types or []):
        table = _restore_labels(table, matrix.get_categories(export_to_arrow=True).to_arrow())
    return AdaptedTable(table, matrix.feature_names, False, margin if len(margin) else None, np.nan)


def _restore_labels(codes: Any, categories: list[tuple[str, Any]] | None) -> Any:
    import pandas

    if all(labels is None for _, labels in categories or []):
        return codes
    frame = pandas.DataFrame(densify(codes, np.nan))
    for k, (_, labels) in enumerate(categories or []):
        if labels is not None:
            column_codes = frame[k].fillna(-1).astype(int)
            frame[k] = pandas.Categorical.from_codes(column_codes, labels.to_pylist())
    return frame


def _adapt_pool(pool: Any, role: str) -> AdaptedTable:
    if pool.is_quantized() or pool.get_cat_feature_indices():
        cause = "is a Pool with categories or quantized values, which it cannot return"
        raise InputError(f"{role} {cause}; pass the table it was made from")
    names, baseline = pool.get_feature_names(), np.asarray(pool.get_baseline())
    margin = baseline if baseline.size else None
    return AdaptedTable(pool.get_features(), names if all(names) else None, base_margin=margin)


def _adapt_arrow(stream: Any, role: str) -> AdaptedTable:
    import pyarrow

    try:
        table = pyarrow.table(stream)
    except pyarrow.ArrowInvalid as error:
        raise InputError(f"{role} is not a table ({error}); give named columns") from None
    index_columns = (table.schema.pandas_metadata or {}).get("index_columns", [])
    table = table.drop_columns([name for name in table.column_names if name in index_columns])
    return AdaptedTable(table.replace_schema_metadata(), table.column_names)


def _adapt_array(table: Any, role: str) -> AdaptedTable:
    try:
        array = table if np.ma.isMaskedArray(table) else np.asarray(table)
    except ValueError as error:
        raise InputError(f"{role} has rows of unequal length; give a table") from error
    if array.dtype.names:
        return adapt_table({name: array[name] for name in array.dtype.names}, role)
    if array.dtype.kind == "U":  # a list of numbers and labels must keep its numbers
        array = np.asarray(table, object)
    if array.ndim not in (1, 2) or array.dtype.kind not in "biufO":
        actual = f"a {type(table).__name__} of {array.dtype} with shape {array.shape}"
        raise InputError(f"{role} is {actual}; give numbers as [rows, features]")
    if array.size and isinstance(array.flat[0], Mapping):
        raise InputError(f"{role} is a list of records; give pandas.DataFrame(records)")
    return AdaptedTable(np.atleast_2d(array), is_vector=array.ndim == 1)
