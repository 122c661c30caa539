"""CatBoost's categorical features.

A model stores no labels, only their hashes. A split tests either one hash, or a statistic (CTR)
that is tabulated by hash. Both are converted to sets of codes, plus one code for unknown labels.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from shapcore.errors import InputError
from shapcore.trees.inputs.schema import ColumnError, map_labels
from shapcore.trees.readers.cityhash import hash_city64

type Json = dict[str, Any]

_KEY_MULTIPLIER = 0x4906BA494954CB65


@dataclass(frozen=True)
class CatBoostEncoder:
    """Assigns a code to each table key that occurs in the model."""

    codes: dict[int, dict[int, int]]  # by feature: the code of each key
    arrays_hold_labels = True

    @classmethod
    def from_document(cls, document: Json) -> CatBoostEncoder:
        keys = {
            feature["flat_feature_index"]: set(map(_compute_key, feature.get("values") or []))
            for feature in document["features_info"].get("categorical_features", [])
        }
        for feature, _, table_keys, _ in _iter_statistics(document):
            keys[feature].update(table_keys)
        return cls({k: {key: n for n, key in enumerate(sorted(keys[k]))} for k in keys})

    def encode(self, columns: list[Any]) -> dict[int, np.ndarray]:
        encoded = {k: map_labels(columns[k], partial(self._find_code, k)) for k in self.codes}
        for feature, codes in encoded.items():
            if np.isnan(codes).any():
                cause = "has a missing category, which CatBoost does not accept"
                raise ColumnError(feature, f"{cause}; replace it by the label used in training")
        return encoded

    def iter_category_sets(self, document: Json) -> Iterator[tuple[int, np.ndarray]]:
        """Yield the feature and the passing codes of each categorical condition, in order."""
        for description in document["features_info"].get("categorical_features", []):
            feature = description["flat_feature_index"]
            for value in description.get("values") or []:
                yield feature, np.array([self.codes[feature][_compute_key(value)]])
        for feature, statistic, keys, values in _iter_statistics(document):
            codes = self.codes[feature]
            values_by_code = np.full(len(codes) + 1, values[-1])
            values_by_code[[codes[key] for key in keys]] = values[:-1]
            for border in np.array(statistic["borders"] or [], np.float32):
                yield feature, np.flatnonzero(values_by_code > border)

    def _find_code(self, feature: int, label: Any) -> int:
        label = label.item() if isinstance(label, np.generic) else label
        if isinstance(label, int | float) and label % 1 == 0:
            label = round(label)  # a boolean or a float is hashed as its integer
        if not isinstance(label, str | bytes | int):
            cause = f"has the category {label!r}, but CatBoost accepts only integers and strings"
            raise ColumnError(feature, f"{cause}; convert it as for training")
        text = label if isinstance(label, bytes) else str(label).encode()
        codes = self.codes[feature]
        return codes.get(_compute_key(hash_city64(text)), len(codes))


def _compute_key(label_hash: int) -> int:
    """Return the table key of a label, from the low 32 bits of its hash as a signed integer."""
    signed = (label_hash + 2**31) % 2**32 - 2**31
    return _KEY_MULTIPLIER**2 * signed % 2**64


def _iter_statistics(document: Json) -> Iterator[tuple[int, Json, list[int], np.ndarray]]:
    """Yield each CTR's feature, description, keys, and values for those keys and unknown ones."""
    info = document["features_info"]
    for statistic in info.get("ctrs", []):
        if len(statistic["elements"]) > 1:
            raise InputError(
                "a split uses a category statistic (CTR) of a combination of features, which has "
                "no exact attribution; retrain with max_ctr_complexity=1"
            )
        description = info["categorical_features"][statistic["elements"][0]["cat_feature_index"]]
        table = document["ctr_data"][statistic["identifier"]]
        rows = np.array(table["hash_map"], object).reshape(-1, table["hash_stride"])
        counts = np.vstack([rows[:, 1:], np.zeros(rows.shape[1] - 1)]).astype(float)
        values = _compute_statistic(statistic, counts, table["counter_denominator"])
        yield description["flat_feature_index"], statistic, list(map(int, rows[:, 0])), values


def _compute_statistic(statistic: Json, counts: np.ndarray, counter_total: int) -> np.ndarray:
    """Evaluate a CTR for each row of `counts`, in float32 as CatBoost does."""
    border_index, total = statistic["target_border_idx"], counts.sum(axis=1)
    match statistic["ctr_type"]:
        case "Borders":
            count = counts[:, border_index + 1 :].sum(axis=1)
        case "Buckets":
            count = counts[:, border_index]
        case "Counter" | "FeatureFreq":
            count, total = counts[:, 0], np.full(len(counts), counter_total)
        case "BinarizedTargetMeanValue" | "FloatTargetMeanValue":
            count, total = counts.T
        case name:
            raise InputError(f"the CTR type {name!r} is unknown; retrain with another")
    keys = ("prior_numerator", "prior_denomerator", "shift", "scale")  # CatBoost's spelling
    prior_count, prior_total, shift, scale = np.array([statistic[key] for key in keys], np.float32)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = (count.astype(np.float32) + prior_count) / (total.astype(np.float32) + prior_total)
    return (ratio + shift) * scale
