"""The category labels that XGBoost stores from version 3.1 on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np

from shapcore.trees.inputs.schema import ColumnError, is_numeric, map_labels

# UBJSON has no wide unsigned integers, so labels of these type codes are stored as signed ones.
_UNSIGNED_TYPES = {12: np.uint16, 14: np.uint32, 16: np.uint64}


@dataclass(frozen=True)
class XGBoostEncoder:
    """Matches labels to those of training. Without stored labels, a column's own codes are used."""

    labels: dict[int, list[Any] | None]  # by categorical feature, in code order
    truncated_features: set[int]
    arrays_hold_labels = False

    def encode(self, columns: list[Any]) -> dict[int, np.ndarray]:
        codes = {}
        for feature, labels in self.labels.items():
            column = columns[feature]
            if labels is not None:
                codes[feature] = self._recode(column, feature, labels)
            elif column.dtype == "category":
                codes[feature] = np.where(column.isna(), np.nan, column.cat.codes)
        return codes

    def _recode(self, column: Any, feature: int, labels: list[Any]) -> np.ndarray:
        if feature in self.truncated_features:
            cause = (
                "cannot be matched, because XGBoost 3.1 to 3.3 truncate labels that are not ASCII"
            )
            raise ColumnError(feature, f"{cause}; retrain the model, or pass an array of codes")
        if is_numeric(column) and column.notna().any() and labels != [*range(len(labels))]:
            cause = "has numbers, which could be labels or codes of its categories"
            raise ColumnError(feature, f"{cause}; give it the type 'category'")
        training_codes = {label: code for code, label in enumerate(labels)}
        codes = map_labels(column, lambda label: training_codes.get(label, -1))
        if (codes < 0).any():
            label = column[codes < 0].tolist()[0]
            cause = f"has the category {label!r}, which the model does not list"
            raise ColumnError(feature, f"{cause}; use the categories of training, or set it to NaN")
        return codes


def read_encoder(
    feature_types: Sequence[str], stored: dict[str, Any], version: Sequence[int]
) -> XGBoostEncoder | None:
    """Return the encoder of a model's `cats` field, or None if no feature is categorical."""
    labels: dict[int, Any] = {k: None for k, name in enumerate(feature_types) if name == "c"}
    truncated_features = set()
    for feature, column in enumerate(stored.get("enc", [])):
        values = np.asarray(column["utf8_bytes"] if "utf8_bytes" in column else column["values"])
        if len(offsets := column.get("offsets", [])):
            text = values.astype(np.uint8).tobytes()
            labels[feature] = [text[a:b].decode(errors="replace") for a, b in pairwise(offsets)]
            if list(version) < [3, 4] and not text.isascii():
                truncated_features.add(feature)
        elif len(values):
            dtype = _UNSIGNED_TYPES.get(column.get("type"), values.dtype)
            labels[feature] = values.astype(dtype).tolist()
    return XGBoostEncoder(labels, truncated_features) if labels else None
