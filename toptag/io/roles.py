"""The label, weight and event columns: finding them by name, and converting their values."""

import re
from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa

from shapcore.errors import InputError, suggest_name
from toptag.io.errors import UnusableFileError
from toptag.io.keys import NO_EVENT_NUMBER, hash_event_numbers
from toptag.settings import AUTO, canonicalize_label

# The names under which `auto` finds a role besides its own, in normalized form.
_SYNONYMS = {
    "label": ("labels",),
    "weight": ("weights", "eventweight", "genweight"),
    "event": ("eventnumber", "eventid"),
}


def normalize_column_name(name: str) -> str:
    """Return the form under which names that differ in letter case or separators are equal."""
    return re.sub(r"[\s_-]", "", name.casefold())


def match_column(name: str, column_names: Collection[str], origin: str) -> str | None:
    """Return the column `name`, or else the only one that differs from it in case or separators."""
    if name in column_names:
        return name
    variants = {normalize_column_name(name), *_SYNONYMS.get(name, ())}
    matches = [column for column in column_names if normalize_column_name(column) in variants]
    if len(matches) > 1:
        hint = f"set columns.{name} to one" if name in _SYNONYMS else "rename one"
        raise UnusableFileError(f"{origin}: has both {matches[0]!r} and {matches[1]!r}; {hint}")
    return matches[0] if matches else None


def require_column(name: str, column_names: Collection[str], origin: str) -> str:
    """Return the column that `match_column` finds, or raise an error that suggests another."""
    if column := match_column(name, column_names, origin):
        return column
    raise UnusableFileError(f"{origin}: has no column {name!r}; {suggest_name(name, column_names)}")


def find_role_column(
    role: str, setting: str | None, column_names: Collection[str], origin: str
) -> str | None:
    """Return the column of a role, given the value of `columns.<role>`."""
    if setting == AUTO:
        return match_column(role, column_names, origin)
    return setting and require_column(setting, column_names, origin)


def find_label_columns(
    setting: str | None, column_names: Collection[str], origin: str
) -> dict[str, str | None]:
    """Return {column: None} for a column of labels, or the label of each one-hot column."""
    if setting and setting.count("*") == 1:
        prefix, suffix = setting.split("*")
        if names := [name for name in column_names if fnmatchcase(name, setting)]:
            return {name: name.removeprefix(prefix).removesuffix(suffix) for name in names}
    column = find_role_column("label", setting, column_names, origin)
    return {column: None} if column else {}


def to_arrow(values: Any) -> pa.Array:
    """Convert a flat awkward or NumPy array."""
    if isinstance(values, ak.Array):
        return ak.to_arrow(values, extensionarray=False)
    return values if isinstance(values, pa.Array) else pa.array(values, from_pandas=True)


def convert_labels(
    columns: Mapping[str, str | None],
    arrays: Mapping[str, Any],
    row_count: int,
    replacements: Mapping[str, str] | None = None,
) -> np.ndarray:
    """Return the canonical label or None of each row. `columns` is from `find_label_columns`."""
    labels = np.full(row_count, None)

    def canonicalize(value: object) -> str | None:
        if value is None or value != value:
            return None
        label = canonicalize_label(value.decode() if isinstance(value, bytes) else str(value))
        return (replacements or {}).get(label, label) or None

    for name, one_hot_label in columns.items():
        values = to_arrow(arrays[name])
        if one_hot_label is None:
            encoded = values.dictionary_encode(null_encoding="encode")
            unique = np.array([canonicalize(v) for v in encoded.dictionary.to_pylist()], object)
            labels = unique[encoded.indices.to_numpy()]
        else:
            labels[values.to_numpy(zero_copy_only=False) > 0] = canonicalize(one_hot_label)
    return labels


def convert_events(values: Any, origin: str, name: str) -> dict[str, np.ndarray]:
    """Return the columns `event` and `event_number` for the identifiers in the column `name`."""
    array = to_arrow(values)
    identifiers = array.to_numpy(zero_copy_only=False)
    if pd.isna(identifiers).any():
        raise InputError(
            f"{origin}: its column {name} has missing values; fill them, or set columns.event=none"
        )
    if not pa.types.is_integer(array.type):
        try:
            identifiers = array.cast(pa.int64()).to_numpy()
        except pa.ArrowInvalid:
            keys = pd.util.hash_array(identifiers)
            return {"event": keys, "event_number": np.full(len(keys), NO_EVENT_NUMBER)}
    fits_int64 = identifiers <= np.iinfo(np.int64).max
    numbers = np.where(fits_int64, identifiers.astype(np.int64), NO_EVENT_NUMBER)
    return {"event": hash_event_numbers(identifiers), "event_number": numbers}
