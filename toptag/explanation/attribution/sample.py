"""Averages of subjet values over a sample of jets, with their statistical errors.

Because v(∅) = 0, even a constant model gives each of a jet's k subjets the value score / k. What a
model prefers shows in the excess over that equal share, which is averaged beside the values.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from shapcore import exact
from toptag.explanation.attribution.table import MODEL_PREFIXES, Origin
from toptag.extraction.deduplication import identify_jets
from toptag.extraction.frames import STANDARD_COLUMNS, add_default_columns
from toptag.statistics import Estimate, compute_mean

UNLABELED = "unlabeled"
BIN_EDGES = {
    "pt_fraction": np.array([0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 1]),
    "delta_r": np.array([0, 0.1, 0.2, 0.3, 0.45, 0.6, 0.8, 1, 1.5]),
}
MIN_JETS = 10  # for an average and its error
_ROUNDING = 1e-12


@dataclass(frozen=True)
class ModelProfile:
    """One model's subjet values, averaged over the jets of one label.

    Attributes:
        score: The mean score.
        by_rank: The mean value of the hardest subjet, the second hardest, and so on.
        excess_by_rank: The same, minus the equal share that a constant model would give.
        binned: For `pt_fraction` and `delta_r`, the mean excess of a subjet in each bin of
            `BIN_EDGES`; NaN where fewer than `MIN_JETS` jets have one.
        origin_shares: The share of the mean score that belongs to each origin, for the jets whose
            subjets are matched to decay quarks; empty if these are too few.
        excess_origin_shares: The same, minus the shares of a constant model.
        interactions: The mean interaction values minus a constant model's, [subjets, subjets].
    """

    score: Estimate
    by_rank: list[Estimate]
    excess_by_rank: list[Estimate]
    binned: dict[str, list[Estimate]]
    origin_shares: dict[Origin, Estimate]
    excess_origin_shares: dict[Origin, Estimate]
    interactions: np.ndarray


@dataclass(frozen=True)
class ModelComparison:
    """Two models on the same jets.

    Attributes:
        rank_differences: The mean of the second model's value minus the first's, by subjet rank.
        same_top_subjet: The share of jets in which both give the largest value to one subjet.
    """

    rank_differences: list[Estimate]
    same_top_subjet: Estimate


@dataclass(frozen=True)
class LabelSummary:
    """The jets of one label.

    Attributes:
        jet_count: Their number.
        matched_count: The number whose subjets are matched to decay quarks.
        profiles: The averages for each model.
        comparison: The paired differences, if there are two models.
    """

    jet_count: int
    matched_count: int
    profiles: list[ModelProfile]
    comparison: ModelComparison | None


def _estimate_ratio(numerator: np.ndarray, denominator: np.ndarray, weight: np.ndarray) -> Estimate:
    """Return Σw·numerator / Σw·denominator, treating jets as independent."""
    total = weight @ denominator
    if np.count_nonzero(denominator) < MIN_JETS or total == 0:
        return Estimate(np.nan, np.nan)
    ratio = weight @ numerator / total
    error = np.linalg.norm(weight * (numerator - ratio * denominator)) / abs(total)
    return Estimate(float(ratio), float(error))


def _average_in_bins(
    values: np.ndarray, variable: np.ndarray, edges: np.ndarray, weight: np.ndarray
) -> list[Estimate]:
    bins = np.where(np.isnan(variable), -1, np.digitize(variable, edges[1:-1]))
    masks = (bins == index for index in range(len(edges) - 1))
    return [_estimate_ratio((values * m).sum(axis=1), m.sum(axis=1), weight) for m in masks]


def _compute_origin_shares(
    values: np.ndarray, scores: np.ndarray, origins: np.ndarray, weight: np.ndarray
) -> dict[Origin, Estimate]:
    is_matched = origins[:, 0] != Origin.UNKNOWN
    if is_matched.sum() < MIN_JETS:
        return {}
    return {
        origin: _estimate_ratio((values * (origins == origin)).sum(1), scores * is_matched, weight)
        for origin in (Origin.B_QUARK, Origin.BOSON_QUARK, Origin.RADIATION)
        if (origins == origin).any()
    }


def _to_numpy(lists: pa.Array | pa.ChunkedArray) -> np.ndarray:
    return ak.to_numpy(ak.from_arrow(lists), allow_missing=False)


def _read_matrix(file: pq.ParquetFile, name: str) -> np.ndarray:
    return _to_numpy(file.read([name])[name])


def _compute_constant_interactions(subjet_count: int) -> np.ndarray:
    """Return the interactions of the score 1, for jets with 0 to `subjet_count` subjets."""
    is_present = np.tri(subjet_count + 1, subjet_count, -1, dtype=bool)
    result = exact(lambda coalitions: coalitions @ is_present.T, subjet_count, interactions=True)
    assert result.interactions is not None
    return result.interactions.transpose(2, 0, 1)


def _average_excess_interactions(
    file: pq.ParquetFile, prefix: str, weight: np.ndarray, subjet_count: int
) -> np.ndarray:
    """Return the mean under `weight`, reading the largest column one batch at a time."""
    constant = _compute_constant_interactions(subjet_count)
    total, start = np.zeros((subjet_count, subjet_count)), 0
    for batch in file.iter_batches(columns=[f"{prefix}interactions", f"{prefix}score", "n"]):
        expected = constant[batch["n"].to_numpy().clip(max=subjet_count)]
        expected *= batch[f"{prefix}score"].to_numpy()[:, None, None]
        excess = _to_numpy(batch[f"{prefix}interactions"]) - expected
        total += np.tensordot(weight[start : start + len(batch)], excess, 1)
        start += len(batch)
    return total / weight.sum()


def _compute_profile(
    values: np.ndarray, subjets: dict[str, np.ndarray], weight: np.ndarray, interactions: np.ndarray
) -> ModelProfile:
    scores, is_present = values.sum(axis=1), np.isfinite(subjets["pt_fraction"])
    excess = values - is_present * (scores / is_present.sum(axis=1))[:, None]
    excess[np.abs(excess) < _ROUNDING * np.abs(scores)[:, None]] = 0
    return ModelProfile(
        compute_mean(scores, weight),
        [compute_mean(column, weight) for column in values.T],
        [compute_mean(column, weight) for column in excess.T],
        {
            name: _average_in_bins(excess, subjets[name], edges, weight)
            for name, edges in BIN_EDGES.items()
        },
        _compute_origin_shares(values, scores, subjets["origin"], weight),
        _compute_origin_shares(excess, scores, subjets["origin"], weight),
        interactions,
    )


def _compare_models(values: Sequence[np.ndarray], weight: np.ndarray) -> ModelComparison:
    first, second = values
    return ModelComparison(
        [compute_mean(difference, weight) for difference in (second - first).T],
        compute_mean(first.argmax(axis=1) == second.argmax(axis=1), weight),
    )


def read_jet_columns(path: Path) -> pd.DataFrame:
    """Return the per-jet columns of an attribution file, and whether each jet `is_counted`.

    Empty jets and the repeats of a jet are not counted.
    """
    names = [*STANDARD_COLUMNS, "score", "n"]
    present = [name for name in pq.read_schema(path.absolute()).names if name in names]
    jets = add_default_columns(pq.read_table(path.absolute(), columns=present), names).to_pandas()
    counts, file_indices = jets["n"].to_numpy(), pd.factorize(jets["source"])[0]
    jet_indices, _ = identify_jets(jets, ["jet_pt", "score"], file_indices)
    jets["is_counted"] = (counts > 0) & ~pd.Series(jet_indices).duplicated()
    return jets.fillna({"label": UNLABELED})


def summarize_attribution(path: Path, jets: pd.DataFrame) -> dict[str, LabelSummary]:
    """Return the summary of each label that has at least `MIN_JETS` counted jets."""
    summaries = {}
    with pq.ParquetFile(path.absolute()) as file:
        prefixes = [p for p in MODEL_PREFIXES if f"{p}values" in file.schema_arrow.names]
        all_values = [_read_matrix(file, f"{prefix}values") for prefix in prefixes]
        all_subjets = {
            name: _read_matrix(file, f"subjet_{name}") for name in (*BIN_EDGES, "origin")
        }
        for label in sorted(jets["label"].unique()):
            rows = ((jets["label"] == label) & jets["is_counted"]).to_numpy()
            weight = jets["weight"].to_numpy() * rows
            if rows.sum() < MIN_JETS or weight.sum() <= 0:
                continue
            subjets = {name: column[rows] for name, column in all_subjets.items()}
            label_values, profiles = [values[rows] for values in all_values], []
            for prefix, values in zip(prefixes, label_values, strict=True):
                interactions = _average_excess_interactions(file, prefix, weight, values.shape[1])
                profiles.append(_compute_profile(values, subjets, weight[rows], interactions))
            summaries[label] = LabelSummary(
                int(rows.sum()),
                int((subjets["origin"][:, 0] != Origin.UNKNOWN).sum()),
                profiles,
                _compare_models(label_values, weight[rows]) if len(profiles) == 2 else None,
            )
    return summaries
