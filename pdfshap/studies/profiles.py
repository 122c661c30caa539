"""Profiles: a group's φ per data point, and their distance from the profile of all data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdfshap.studies.groups import Group
from pdfshap.studies.scan import Scan


def count_points(scan: Scan) -> np.ndarray:
    """Return the points of each data set. A function counts as one."""
    counts = [len(dataset.values) for dataset in scan.set.inputs.datasets]
    return np.array(counts + [1] * len(scan.plan.functions))


def compute_profile(scan: Scan, values: np.ndarray, group: Group) -> np.ndarray:
    """Return the group's values[x, subset, player] over the number of its points in each game."""
    counts = (~scan.games.dropped * count_points(scan))[:, list(group.datasets)].sum(axis=1)
    return values[:, scan.plan.groups.index(group)] / counts[:, None]


def compute_distance(scan: Scan, values: np.ndarray, group: Group) -> float:
    """Return |profile of `group` − profile of all data| / |profile of all data|, or 0 for 0/0."""
    of_all, of_group = (
        np.nan_to_num(compute_profile(scan, values, g)) for g in (scan.plan.groups[0], group)
    )
    return float(np.linalg.norm(of_group - of_all) / (np.linalg.norm(of_all) or np.inf))


def tabulate_folds(scan: Scan, folds: Sequence[Group]) -> pd.DataFrame:
    """List the size of each fold, and its distance for φ and for each part of φ."""
    phi, direct = scan.phi.median, scan.direct.median
    rows = [
        {
            "fold": fold.name,
            "data sets": len(fold.datasets),
            "points": int(count_points(scan)[list(fold.datasets)].sum()),
            "distance": compute_distance(scan, phi, fold),
            "direct": compute_distance(scan, direct, fold),
            "sum_rule": compute_distance(scan, phi - direct, fold),
            "listed, but not in this run": ", ".join(fold.absent),
        }
        for fold in folds
    ]
    return pd.DataFrame(rows)
