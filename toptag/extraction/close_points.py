"""Search for points that agree within a tolerance more closely than chance allows."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

# The limit on chance agreements: of one point for a link, and of all points for a copy.
MAX_EXPECTED_COINCIDENCES = 0.01
_QUERIES_PER_BATCH = 20_000
_MIN_POINT_COUNT = 1000  # fewer points cannot show how rare a value is


class Matches(NamedTuple):
    """Pairs of rows [pair, 2], and whether each pair is too improbable to be a coincidence."""

    pairs: np.ndarray
    is_copy: np.ndarray


def _estimate_agreement(points: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return the probability that a random point agrees with each one in its defined columns."""
    probability = np.ones(len(points))
    for values, weight in zip(points.T, weights, strict=True):
        is_defined = ~np.isnan(values)
        bins = (values[is_defined] - np.nanmin(values, initial=0)).astype(np.intp)
        counts = np.convolve(np.bincount(bins, minlength=1), np.ones(3, np.intp))[bins + 1]
        # Two of the count may be the point and its copy, which would dominate in a small sample.
        fraction = np.maximum(counts - 2, 0) / max(len(bins), 1)
        probability[is_defined] *= (fraction + 2 / max(len(bins), _MIN_POINT_COUNT)) ** weight
    return probability


def _iter_neighbors(points: np.ndarray, is_queried: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the pairs [pair, 2] of a queried row and any row within a distance of 1."""
    from scipy.spatial import KDTree

    # In many dimensions, single queries in tree order are far faster than `KDTree.query_pairs`.
    tree = KDTree(points, balanced_tree=False, compact_nodes=False)
    ordered_rows = tree.indices[is_queried[tree.indices]]
    for start in range(0, len(ordered_rows), _QUERIES_PER_BATCH):
        queries, max_count = ordered_rows[start : start + _QUERIES_PER_BATCH], 2
        while len(queries):
            found = tree.query(points[queries], max_count, p=np.inf, distance_upper_bound=1)[1]
            is_truncated = found[:, -1] < len(points)
            rows, ranks = np.nonzero((found < len(points)) & ~is_truncated[:, None])
            yield np.c_[queries[rows], found[rows, ranks]]
            queries, max_count = queries[is_truncated], 4 * max_count


def match_points(points: np.ndarray, weights: np.ndarray) -> Matches:
    """Pair the points that differ by less than 1 in each column, including each point with itself.

    A point that ends in NaN is compared in its leading columns only. Points in regions so dense
    that chance agreements are common are skipped, which keeps the number of pairs linear.

    Args:
        points: The coordinates [point, column], in units of their tolerance.
        weights: The exponent of each column's probability; below 1 for correlated columns.
    """
    lengths = np.count_nonzero(~np.isnan(points), axis=1)
    neighbor_counts = _estimate_agreement(points, weights) * len(points)
    is_isolated = (neighbor_counts < MAX_EXPECTED_COINCIDENCES) & (lengths > 0)
    parts = [np.empty((0, 2), np.intp)]
    for length in np.unique(lengths[is_isolated]):
        rows = np.flatnonzero(lengths >= length)
        is_queried = (is_isolated & (lengths == length))[rows]
        parts += [rows[pairs] for pairs in _iter_neighbors(points[rows, :length], is_queried)]
    pairs = np.concatenate(parts)
    coincidences = neighbor_counts * np.bincount(lengths)[lengths]
    return Matches(pairs, coincidences[pairs[:, 0]] < MAX_EXPECTED_COINCIDENCES)
