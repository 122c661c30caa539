"""Identification of the copies of a jet, and of the jets that belong to one event.

Jets are identified by their fingerprints. Rows without one (flat tables, and features extracted
before version 0.3) are identified by their values, where a coincidence of those is improbable.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from toptag.extraction.aligned_copies import flag_compatible_rows, link_enclosed_rows
from toptag.extraction.close_points import MAX_EXPECTED_COINCIDENCES, Matches
from toptag.extraction.fingerprints import match_fingerprints
from toptag.extraction.rounded_copies import choose_varied_columns, find_rounded_pairs
from toptag.io.keys import NO_EVENT_NUMBER, hash_event_numbers, hash_splitmix64
from toptag.io.records import FINGERPRINT_COLUMNS

_VALUE_PREFIX = "value:"  # of the features that an identity table stores
_MIN_ALIGNED_FRACTION = 0.9


def _to_float32(values: pd.Series) -> np.ndarray:
    """Round to single precision, with one representation of zero and one of NaN."""
    with np.errstate(over="ignore"):
        rounded = values.to_numpy(np.float32, na_value=np.nan) + np.float32(0)
    return np.where(np.isnan(rounded), np.float32(np.nan), rounded)


def _hash_rows(table: pd.DataFrame, names: Sequence[str]) -> np.ndarray:
    hashes = np.zeros(len(table), np.uint64)
    for name in names:
        hashes = hash_splitmix64(hashes ^ _to_float32(table[name]).view(np.uint32))
    return hashes


def _link_equal_keys(keys: np.ndarray, mask: np.ndarray | None = None) -> np.ndarray:
    """Return pairs [pair, 2] that link each row in `mask` to the first one with its key."""
    rows = np.arange(len(keys)) if mask is None else np.flatnonzero(mask)
    _, first, inverse = np.unique(keys[rows], return_index=True, return_inverse=True)
    pairs = np.stack([rows[first[inverse]], rows], axis=1)
    return pairs[pairs[:, 0] != pairs[:, 1]]


def _label_components(row_count: int, *pairs: np.ndarray) -> np.ndarray:
    first, second = np.concatenate(pairs).T
    graph = coo_array((np.ones(len(first), bool), (first, second)), shape=(row_count, row_count))
    return connected_components(graph, directed=False)[1]


def _flag_distinctive_rows(
    table: pd.DataFrame, names: Sequence[str], hashes: np.ndarray
) -> np.ndarray:
    """Flag the rows whose values are unlikely to be shared by two distinct jets.

    The probability that two distinct rows agree in a column is estimated from the table. Integers
    and missing values may be counts, flags or placeholders, so they only determine the group of
    rows within which a coincidence is possible.
    """
    distinct = np.unique(hashes, return_index=True)[1]
    log_probability, patterns = np.zeros(len(table)), np.zeros(len(table), np.uint64)
    log_limit = np.log(MAX_EXPECTED_COINCIDENCES)
    for name in names:
        if (log_probability + 2 * np.log(max(len(distinct), 1)) < log_limit).all():
            break
        values = _to_float32(table[name])
        is_fractional = np.isfinite(values) & (values != np.round(values))
        counts = np.unique(values[distinct][is_fractional[distinct]], return_counts=True)[1]
        fractional_pair_count = max(counts.sum() * (counts.sum() - 1) / 2, 1)
        probability = min((np.sum(counts * (counts - 1) / 2) + 1) / fractional_pair_count, 1)
        log_probability += np.log(probability) * is_fractional
        patterns = hash_splitmix64(patterns ^ is_fractional)
    groups = pd.factorize(patterns)[0]
    sizes = np.bincount(groups[distinct], minlength=len(table))[groups]
    return log_probability + np.log(np.maximum(sizes * (sizes - 1) / 2, 1)) < log_limit


def _flag_missing_fingerprints(table: pd.DataFrame) -> np.ndarray:
    return table[FINGERPRINT_COLUMNS[0]].isna().to_numpy()


def _match_jets(table: pd.DataFrame) -> Matches:
    """Pair the rows with matching fingerprints. Equal ones are searched once, and always paired."""
    is_searched = ~_flag_missing_fingerprints(table)
    if not is_searched.any():
        return Matches(np.empty((0, 2), np.intp), np.empty(0, bool))
    equal_pairs = _link_equal_keys(_hash_rows(table, FINGERPRINT_COLUMNS), is_searched)
    is_searched[equal_pairs[:, 1]] = False
    rows = np.flatnonzero(is_searched)
    pairs, is_copy = match_fingerprints(table[list(FINGERPRINT_COLUMNS)].to_numpy(np.float32)[rows])
    is_identifiable = np.zeros(len(table), bool)
    is_identifiable[rows[pairs[is_copy, 0]]] = True
    is_distinct = np.not_equal(*pairs.T)
    return Matches(
        np.concatenate([equal_pairs, rows[pairs[is_distinct]]]),
        np.concatenate([is_identifiable[equal_pairs[:, 0]], is_copy[is_distinct]]),
    )


def _has_content_key(table: pd.DataFrame) -> np.ndarray:
    """Flag the rows whose `event` is a hash of the content. Event numbers recur across files."""
    events = table["event"].to_numpy()
    is_numbered = events == hash_event_numbers(table["event_number"].to_numpy())
    return ~is_numbered & (table["row_key"].to_numpy() == 0) & (events != 0)


def _link_aligned_numbers(
    numbers: np.ndarray, file_indices: np.ndarray, copy_pairs: np.ndarray
) -> np.ndarray:
    """Link rows without a copy by entry or event `numbers`, between files whose copies share them.

    One such file is a skim of the other, in which the selected jet of an event may have changed.
    """
    pairs = copy_pairs[np.not_equal(*file_indices[copy_pairs.T])]
    file_pairs, inverse = np.unique(file_indices[pairs], axis=0, return_inverse=True)
    aligned_counts = np.bincount(inverse, np.equal(*numbers[pairs.T]))
    is_aligned = aligned_counts > _MIN_ALIGNED_FRACTION * np.bincount(inverse)
    groups = _label_components(file_indices.max() + 1, file_pairs[is_aligned])[file_indices]
    mask = np.isin(file_indices, file_pairs[is_aligned]) & (numbers != NO_EVENT_NUMBER)
    mask[copy_pairs] = False
    return _link_equal_keys(hash_splitmix64(numbers) + groups.astype(np.uint64), mask)


def identify_jets(
    table: pd.DataFrame, value_names: Sequence[str], file_indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return for each row an index of its jet, and an index of its event.

    Args:
        table: The standard columns, and `value_names`.
        value_names: The columns that identify a row without a fingerprint.
        file_indices: The input file of each row, within which event numbers are compared.
    """
    events, row_count = table["event"].to_numpy(), len(table)
    pairs, is_copy = _match_jets(table)
    copy_pairs = [pairs[is_copy]]
    if (lacks_fingerprint := _flag_missing_fingerprints(table)).any():
        hashes = _hash_rows(table, value_names)
        equal_pairs = _link_equal_keys(hashes)
        equal_pairs = equal_pairs[lacks_fingerprint[equal_pairs].any(axis=1)]
        if len(equal_pairs):
            is_distinctive = _flag_distinctive_rows(table, value_names, hashes)
            copy_pairs.append(equal_pairs[is_distinctive[equal_pairs[:, 0]]])
        rounded_pairs, coincidences = find_rounded_pairs(table[list(value_names)], file_indices)
        copy_pairs.append(rounded_pairs[coincidences < MAX_EXPECTED_COINCIDENCES])
        pairs = np.concatenate([pairs, rounded_pairs])
    scopes = np.where(_has_content_key(table), 0, file_indices + 1)
    scoped_events = hash_splitmix64(events) + scopes.astype(np.uint64)
    event_pairs = _link_equal_keys(scoped_events, events != 0)
    copies = np.concatenate(copy_pairs)
    entry_pairs, number_pairs = (
        _link_aligned_numbers(table[name].to_numpy(), file_indices, copies)
        for name in ("entry", "event_number")
    )
    jets = _label_components(row_count, copies)
    originals = np.unique(jets, return_index=True)[1][jets]
    enclosed_pairs = link_enclosed_rows(np.where(originals < np.arange(row_count), originals, -1))
    aligned = np.r_[enclosed_pairs, entry_pairs[np.not_equal(*file_indices[entry_pairs.T])]]
    first, second = (table.iloc[rows] for rows in aligned.T)
    candidates = _label_components(row_count, pairs)
    is_confirmed = np.equal(*candidates[aligned.T])
    is_confirmed |= flag_compatible_rows(first, second, list(value_names))
    copies = np.r_[copies, aligned[is_confirmed]]
    return (
        _label_components(row_count, copies),
        _label_components(row_count, copies, pairs, event_pairs, entry_pairs, number_pairs),
    )


def _list_numeric_columns(table: pd.DataFrame, names: Sequence[str]) -> list[str]:
    return sorted(name for name in set(names) if pd.api.types.is_numeric_dtype(table[name]))


def make_identity_table(table: pd.DataFrame, feature_names: Sequence[str]) -> pd.DataFrame:
    """Return the columns by which `find_known_jets` recognizes the rows of `table` later."""
    names = _list_numeric_columns(table, feature_names)
    hashes = _hash_rows(table, names)
    identity = table[["row_key", *FINGERPRINT_COLUMNS]].reset_index(drop=True)
    return identity.assign(
        row=np.arange(len(table)),
        content_key=table["event"].to_numpy() * _has_content_key(table),
        value_hash=hashes * _flag_distinctive_rows(table, names, hashes),
        **{_VALUE_PREFIX + n: _to_float32(table[n]) for n in choose_varied_columns(table[names])},
    )


def _find_keys(known_keys: np.ndarray, keys: np.ndarray) -> np.ndarray:
    """Return the first position in `known_keys` of each nonzero key, or -1."""
    unique_keys, first = np.unique(known_keys, return_index=True)
    positions = pd.Index(unique_keys).get_indexer(pd.Index(keys))
    return np.where((positions >= 0) & (keys != 0), np.append(first, -1)[positions], -1)


def _link_rounded_rows(stored: pd.DataFrame, table: pd.DataFrame) -> np.ndarray:
    """Pair the rows of `stored` followed by `table`, where one is a rounded copy."""
    if stored.empty or table.empty:
        return np.empty((0, 2), np.intp)
    values = pd.concat([stored, table[stored.columns]], ignore_index=True)
    pairs, coincidences = find_rounded_pairs(values, np.repeat([0, 1], [len(stored), len(table)]))
    return pairs[coincidences < MAX_EXPECTED_COINCIDENCES * len(table)]


def find_known_jets(
    known: pd.DataFrame, table: pd.DataFrame, feature_names: Sequence[str]
) -> np.ndarray:
    """Return for each row of `table` the position in `known` of its jet or event, or -1.

    `known` is the result of `make_identity_table` for the same `feature_names`.
    """
    names = list(FINGERPRINT_COLUMNS)
    combined = pd.concat([known[names], table[names]], ignore_index=True)
    stored = known.filter(regex=f"^{_VALUE_PREFIX}")
    stored = stored.rename(columns=lambda name: name.removeprefix(_VALUE_PREFIX))
    pairs = [_match_jets(combined).pairs]
    if _flag_missing_fingerprints(combined).any():
        pairs.append(_link_rounded_rows(stored, table))
    jets = _label_components(len(combined), *pairs) + 1
    positions = _find_keys(jets[: len(known)], jets[len(known) :])
    keys = {
        "row_key": table["row_key"].to_numpy(),
        "value_hash": _hash_rows(table, _list_numeric_columns(table, feature_names)),
        "content_key": table["event"].to_numpy() * _has_content_key(table),
    }
    for name, values in keys.items():
        positions = np.where(positions < 0, _find_keys(known[name].to_numpy(), values), positions)

    known_rows = known["row"].to_numpy()
    originals, rows = link_enclosed_rows(np.append(known_rows, -1)[positions]).T
    inferred = pd.Index(known_rows).get_indexer(pd.Index(originals))
    rows, inferred = rows[inferred >= 0], inferred[inferred >= 0]
    candidates = pd.concat([known[names].iloc[inferred], stored.iloc[inferred]], axis=1)
    is_copy = flag_compatible_rows(candidates, table.iloc[rows], list(stored.columns))
    positions[rows[is_copy]] = inferred[is_copy]
    return positions
