"""Choosing folds whose profiles, of φ and of its direct part, are closest to those of all data.

The search approximates a fold's φ by the sum over its data sets. Shared systematics change that
slightly, so the best few partitions are then evaluated in full, and those games decide.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pdfshap.config.blocks import FoldChoice, Kfold
from pdfshap.data.names import find_dataset_indices, match_datasets
from pdfshap.studies import profiles
from pdfshap.studies.groups import Group
from pdfshap.studies.partition import PartitionProblem
from pdfshap.studies.plan import Plan
from pdfshap.studies.scan import Scan, run_scans
from pdfshap.studies.shards import Arrays, ShardStore
from shapcore.errors import InputError

_DEFAULT_FOLD_COUNT = 4
_SEARCH_STARTS = 24
_FINALIST_COUNT = 8


def select_pool(
    plan: Plan, patterns: Sequence[str], kfold: Kfold | None, excluded: Sequence[str]
) -> np.ndarray:
    """Return the data sets to distribute. n3fit never holds out those of an `overfit` partition."""
    if list(patterns) == ["kfold"]:
        pool = {index for fold in plan.select_groups("fold") for index in fold.datasets}
    else:
        pool = set(match_datasets("folds.datasets", patterns, plan.names, excluded))
    partitions = kfold.partitions if kfold else ()
    always_fitted = [name for p in partitions if p.overfit for name in p.datasets]
    pool -= set(find_dataset_indices(always_fitted, plan.names).values())
    return np.array(sorted(pool), int)


def choose_folds(
    plan: Plan, pool: np.ndarray, choice: FoldChoice, store: ShardStore
) -> tuple[list[Group], list[Scan]]:
    """Return the best folds of the data sets `pool`, and scans that have them as groups."""
    given_folds = plan.select_groups("fold")
    count = choice.count or (len(given_folds) if len(given_folds) > 1 else _DEFAULT_FOLD_COUNT)
    sizes = np.array([len(plan.inputs.datasets[index].values) for index in pool])
    _require_feasible([plan.names[index] for index in pool], sizes, count, choice.imbalance)
    scans = run_scans(replace(plan, groups=plan.groups[:1]), store.with_subdirectory("data"))
    vectors = np.hstack(
        [_compute_deviations(s, values)[pool] for s, values in _list_profiled(scans)]
    )
    problem = PartitionProblem(vectors, sizes, count, choice.imbalance)
    # Stored, because another machine could find other finalists than those whose games are saved.
    assignments = store.compute_once("finalists", lambda: _find_finalists(problem, plan.seed))
    finalists = [
        [
            Group(f"finalist {rank}:{fold}", "finalist", tuple(pool[assignment == fold].tolist()))
            for fold in range(count)
        ]
        for rank, assignment in enumerate(assignments["parts"])
    ]
    groups = [plan.groups[0], *given_folds, *(fold for folds in finalists for fold in folds)]
    scans = run_scans(replace(plan, groups=groups), store.with_subdirectory("folds"))

    def sum_distances(folds: list[Group]) -> float:
        profiled = _list_profiled(scans)
        return sum(profiles.compute_distance(*item, fold) for item in profiled for fold in folds)

    return min(finalists, key=sum_distances), scans


def _list_profiled(scans: Sequence[Scan]) -> list[tuple[Scan, np.ndarray]]:
    """A fit restores the sum rules, but agreement in φ alone could be due to them only."""
    return [(scan, band.median) for scan in scans for band in (scan.direct, scan.phi)]


def _find_finalists(problem: PartitionProblem, seed: int) -> Arrays:
    if not (assignments := problem.search(_SEARCH_STARTS, np.random.default_rng(seed))):
        cause = f"no {problem.count} folds within {problem.imbalance:.0%} of their mean size"
        raise InputError(f"folds: found {cause}; raise folds.imbalance, or lower folds.count")
    return {"parts": assignments[:_FINALIST_COUNT]}


def _require_feasible(names: list[str], sizes: np.ndarray, count: int, imbalance: float) -> None:
    if len(names) < count:
        raise InputError(
            f"folds: {len(names)} data sets cannot fill {count} folds; lower folds.count"
        )
    if sizes.max() > (limit := (1 + imbalance) * sizes.sum() / count):
        raise InputError(
            f"folds: {names[sizes.argmax()]} has {sizes.max()} points, and a fold at "
            f"most {int(limit)}; raise folds.imbalance, or lower folds.count"
        )


def _compute_deviations(scan: Scan, values: np.ndarray) -> np.ndarray:
    """Return each data set's `values`, less what its points would have with the mean profile."""
    profile = np.nan_to_num(profiles.compute_profile(scan, values, scan.plan.groups[0]))
    if not profile.any():
        raise InputError(f"{scan.label}: no data are sensitive to any bump; choose other x")
    point_counts = ~scan.games.dropped * profiles.count_points(scan)
    expected = point_counts[..., None] * profile[:, None]
    deviations = (np.nan_to_num(values[:, scan.dataset_slice]) - expected) / np.linalg.norm(profile)
    return deviations.swapaxes(0, 1).reshape(len(scan.plan.names), -1)
