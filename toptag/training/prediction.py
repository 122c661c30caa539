"""`toptag predict`: a score for each jet of any input."""

import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shapcore.errors import InputError
from shapcore.runtime.execution.cluster import Scheduler
from shapcore.runtime.execution.executor import open_executor
from shapcore.runtime.files import hash_file
from shapcore.runtime.locks import open_resumable_file
from shapcore.runtime.progress import console
from toptag.extraction.feature_directory import require_outside_features
from toptag.io.provenance import encode_provenance, require_same_provenance
from toptag.training.datasets import SAMPLE_COLUMNS
from toptag.training.expressions import Selection
from toptag.training.held_out import list_score_columns
from toptag.training.inputs import Inputs
from toptag.training.record import MODEL_FILE
from toptag.training.scoring_inputs import InputReader, list_input_items
from toptag.training.tagger import Tagger

_OTHER_FORMAT_SUFFIXES = (".csv", ".txt", ".root", ".h5", ".json")


def _annotate_tables(
    tagger: Tagger, tables: Iterable[pd.DataFrame], extrapolate: bool
) -> Iterator[tuple[pd.DataFrame, np.ndarray]]:
    """Check the domain. Yield each table with `split` and `fold`, and which rows are selected."""
    for table in tables:
        is_selected = np.ones(len(table), bool)
        if not extrapolate:
            if selection := tagger.training.selection:
                is_selected = Selection(selection).evaluate(table)
            checked = table[["source", "jet_pt", *tagger.domain.median_limits.keys() - {"jet_pt"}]]
            for source, rows in checked[is_selected].groupby("source", sort=False):
                tagger.domain.require_inside(rows, source)
        splits = tagger.find_splits(table)
        # A selection may have read the user's own column `split` or `fold`.
        other_columns = table.drop(columns=splits.columns, errors="ignore")
        yield pd.concat([other_columns, splits], axis=1), is_selected


def read_tagger_inputs(
    tagger: Tagger, inputs: Inputs, jobs: int | None = None, extrapolate: bool = False
) -> pd.DataFrame:
    """Return the features, standard columns, `split` and `fold` of the jets that it scores."""
    reader = InputReader.from_tagger(tagger, {}, extrapolate)
    with open_executor(jobs) as executor, TemporaryDirectory() as scratch:
        tables = reader.read_tables(
            reader.open_inputs(inputs, Path(scratch)), Path(scratch), executor
        )
        annotated = _annotate_tables(tagger, tables, extrapolate)
        return pd.concat(
            [table[is_selected] for table, is_selected in annotated], ignore_index=True
        )


def _score_table(tagger: Tagger, table: pd.DataFrame, is_selected: np.ndarray) -> pd.DataFrame:
    score = tagger.score_by_fold(table, table["fold"].to_numpy())
    score[~is_selected] = np.nan
    columns = ["split", *SAMPLE_COLUMNS, "event_number", "jet_index"]
    if tagger.training.cross_validation:
        columns.insert(1, "fold")
    scores = pd.DataFrame(score, columns=list_score_columns(tagger.training.classes))
    scores = scores.join(table[columns])
    if tagger.flat_cut:
        scores["passes_flat_cut"] = tagger.flat_cut.passes(score, table["mass"].to_numpy())
    return scores


def _score_tables(
    tagger: Tagger, tables: Iterable[pd.DataFrame], extrapolate: bool
) -> pd.DataFrame:
    annotated = _annotate_tables(tagger, tables, extrapolate)
    scores = pd.concat([_score_table(tagger, *pair) for pair in annotated], ignore_index=True)
    if unscored_count := scores.iloc[:, 0].isna().sum():
        cause = f"the tagger's selection, {tagger.training.selection}"
        if unscored_count == len(scores):
            raise InputError(f"no jet passes {cause}; pass --extrapolate to score them anyway")
        console.print(f"{unscored_count:,} jets fail {cause}, and have the score NaN")
    return scores


def _require_same_scores(path: Path, scores: pd.DataFrame, score_columns: list[str]) -> None:
    """Reject an existing result of inputs with the same names, but different content."""
    columns = [*score_columns, "entry", "label", "weight"]
    if path.exists() and not pd.read_parquet(path.absolute(), columns=columns).equals(
        scores[columns]
    ):
        raise InputError(
            f"{path}: holds other scores, because an input has changed; "
            "choose another --out, or delete it"
        )


def predict(
    run: str | os.PathLike[str],
    inputs: Inputs,
    out: str | os.PathLike[str] | None = None,
    *,
    extrapolate: bool = False,
    overrides: Mapping[str, Any] | None = None,
    jobs: int | None = None,
    scheduler: Scheduler = None,
) -> pd.DataFrame:
    """Score jets with a trained tagger. With `out`, an interrupted call resumes.

    Args:
        run: The directory of `train`.
        inputs: Files of events or jets, which are read with the tagger's own settings; directories
            of features that were made with those; or flat tables and DataFrames.
        out: The Parquet file to write, if any. It is never replaced by other scores.
        extrapolate: Also score jets outside the tagger's pT range, units or `selection`.
        overrides: Any of "jets.energy_scale", "jets.pt_min", "jets.pt_max", "columns.*",
            "skip_damaged" and "shard_size"; for a tagger of ready-made jets, any "jets.*".
        jobs: Cores to use; by default all.
        scheduler: The address of a dask scheduler, or a `distributed.Client`, whose workers compute
            the features. They must have access to `inputs` and the directory of `out`.

    Returns:
        A row for each jet, in input order: its `score` from 0 (background) to 1 (signal), or
        `score_<label>` for each class; its `split` (train, validation, test, new, or null if
        that cannot be determined); its origin.
    """
    tagger, items = Tagger.load(run), list_input_items(inputs)
    reader = InputReader.from_tagger(tagger, overrides or {}, extrapolate)
    if out is None:
        with open_executor(jobs, scheduler) as executor, TemporaryDirectory() as directory:
            parts = reader.open_inputs(items, Path(directory))
            tables = reader.read_tables(parts, Path(directory), executor)
            return _score_tables(tagger, tables, extrapolate)
    path = Path(out)
    if path.suffix.lower() in _OTHER_FORMAT_SUFFIXES:
        raise InputError(f"{path}: scores are written as Parquet; end the name in .parquet")
    require_outside_features(path)
    parts = reader.open_inputs(items, path)
    provenance = {
        "model": hash_file(Path(run, MODEL_FILE)),
        # Without `select`, which the model implies and which files from before 0.3 lack.
        "jets": reader.settings.jets.model_dump(mode="json", exclude={"select"}),
        "inputs": [item if isinstance(item, str) else "DataFrame" for item in items],
    }
    with (
        open_executor(jobs, scheduler) as executor,
        open_resumable_file(path) as (scratch, partial),
    ):
        require_same_provenance(path, provenance)
        scores = _score_tables(tagger, reader.read_tables(parts, scratch, executor), extrapolate)
        _require_same_scores(path, scores, list_score_columns(tagger.training.classes))
        stored = pa.Table.from_pandas(scores, preserve_index=False)
        pq.write_table(stored.replace_schema_metadata(encode_provenance(provenance)), partial)
    return scores
