"""The record of which jets a tagger was trained, validated and tested on."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from toptag.extraction.deduplication import find_known_jets, make_identity_table
from toptag.io.records import FINGERPRINT_COLUMNS
from toptag.training.datasets import TEST, Splits, assign_splits, to_matrix
from toptag.training.held_out import read_parquet, write_parquet
from toptag.training.record import SPLITS_FILE, TEST_FILE
from toptag.training.settings import TrainingSettings

SPLIT_NAMES = (*Splits._fields, "new")
NO_FOLD = -1
_NEW, _UNKNOWN = SPLIT_NAMES.index("new"), -1

# The hash of features that are too few or too coarse to identify a jet; 0 for other jets.
_AMBIGUOUS_HASH = "ambiguous_hash"


def _hash_features(
    table: pd.DataFrame, names: Sequence[str], rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    values = pd.DataFrame(to_matrix(table, names, rows))
    return pd.util.hash_pandas_object(values, index=False).to_numpy()


def write_known_jets(run: Path, folds: Sequence[Splits], features: Sequence[str]) -> None:
    """Store each jet's identity, split and fold. With several folds, every jet is a test jet."""
    if len(folds) == 1:
        parts = [(jets, split, 0) for split, jets in enumerate(folds[0])]
    else:
        parts = [(splits.test, TEST, fold) for fold, splits in enumerate(folds)]
    table = folds[0].test.table
    identities = make_identity_table(table, features)
    if len(ambiguous_rows := np.flatnonzero(identities["value_hash"] == 0)):
        hashes = np.zeros(len(table), np.uint64)
        hashes[ambiguous_rows] = _hash_features(table, features, ambiguous_rows)
        identities[_AMBIGUOUS_HASH] = hashes
    tables = [
        identities.iloc[jets.rows].assign(split=np.int8(split), fold=np.int8(fold))
        for jets, split, fold in parts
    ]
    write_parquet(pd.concat(tables), run / SPLITS_FILE)


def _infer_splits(run: Path, table: pd.DataFrame, features: Sequence[str], seed: int) -> np.ndarray:
    """Return the splits for a run of format 1, which stored its test jets only.

    A file with any test event was an input, and the hash of the seed gave its other splits. If a
    file has test jets under other event keys, its splits are unknown.
    """
    columns = list(dict.fromkeys(["jet_pt", *features]))
    test = read_parquet(run / TEST_FILE, ["event", *columns])
    is_test = table["event"].isin(test["event"]).to_numpy()
    is_copy = np.isin(_hash_features(table, columns), _hash_features(test, columns))
    flags = pd.DataFrame({"is_test": is_test, "is_copy": is_copy})
    was_input, has_copies = flags.groupby(table["source"].to_numpy()).transform("any").to_numpy().T
    split = assign_splits(table["event"].to_numpy(), seed)
    conditions = [is_test | is_copy, was_input & (split != TEST), has_copies & ~was_input]
    return np.select(conditions, [TEST, split, _UNKNOWN], _NEW)


def _look_up_splits(
    known: pd.DataFrame, table: pd.DataFrame, features: Sequence[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the split and the fold of each row of `table`, from the content of SPLITS_FILE."""
    position = find_known_jets(known, table, features)
    split = np.where(position < 0, _NEW, known["split"].to_numpy()[position])
    fold = np.where(position < 0, NO_FOLD, known["fold"].to_numpy()[position])
    if _AMBIGUOUS_HASH in known:
        # Without fingerprints on both sides, equal features may be a copy or a coincidence.
        fingerprint = FINGERPRINT_COLUMNS[0]
        is_unidentified = table[fingerprint].isna().to_numpy() | known[fingerprint].isna().any()
        rows = np.flatnonzero((position < 0) & is_unidentified)
        hashes = _hash_features(table, features, rows)
        split[rows[np.isin(hashes, known[_AMBIGUOUS_HASH])]] = _UNKNOWN
        # In either case, the fold of the only jet with those features did not train on the row.
        unique_jets = known.drop_duplicates(_AMBIGUOUS_HASH, keep=False).set_index(_AMBIGUOUS_HASH)
        fold[rows] = unique_jets["fold"].reindex(hashes, fill_value=NO_FOLD)
    return split, fold


def find_splits(
    run: Path, table: pd.DataFrame, features: Sequence[str], training: TrainingSettings
) -> pd.DataFrame:
    """Return each row's `split` and the `fold` whose model must score it, or NO_FOLD.

    The split is null if the features cannot distinguish the row from a known jet, or if `run` is a
    copy without the record of the splits.
    """
    split, fold = np.full(len(table), _UNKNOWN), np.full(len(table), NO_FOLD)
    if (run / SPLITS_FILE).exists():
        split, fold = _look_up_splits(read_parquet(run / SPLITS_FILE), table, features)
    elif (run / TEST_FILE).exists() and not training.cross_validation:
        split = _infer_splits(run, table, features, training.seed)
    names = pd.Categorical.from_codes(split, SPLIT_NAMES).astype("str")
    return pd.DataFrame({"split": names, "fold": fold}, index=table.index)
