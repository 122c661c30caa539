"""Covariance matrices, built from sources of uncertainty and split into independent blocks."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise, starmap

import numpy as np

from shapcore.errors import InputError

_UNCORRELATED_TYPES = ("UNCORR", "THEORYUNCORR")
_INTERNAL_TYPES = ("CORR", "THEORYCORR")
_SKIPPED_TYPE = "SKIP"

type Subset = tuple[int, ...]  # indices of data sets


@dataclass(frozen=True, eq=False)
class Uncertainties:
    """The absolute `sizes[point, source]` of a data set's uncertainties.

    The type of a source gives its correlation: none, within the data set or, for any other type,
    with the source of that type in every data set.
    """

    sizes: np.ndarray
    types: np.ndarray
    multiplicative: np.ndarray

    def __post_init__(self) -> None:
        if self.sizes.shape[1] != len(self.types):
            raise ValueError("each source needs one column of sizes")

    def select_points(self, kept: np.ndarray, weight: float = 1.0) -> Uncertainties:
        """Keep the points `kept`, and multiply their χ² by `weight`."""
        return replace(self, sizes=self.sizes[kept] / np.sqrt(weight))

    def scale_to_prediction(self, prediction: np.ndarray, values: np.ndarray) -> Uncertainties:
        """Take the multiplicative sources relative to `prediction` in place of `values` (t0)."""
        ratio = np.divide(prediction, values, out=np.ones_like(values), where=values != 0)
        return replace(self, sizes=self.sizes * np.where(self.multiplicative, ratio[:, None], 1))

    def to_covariance(self) -> DatasetCovariance:
        is_uncorrelated = np.isin(self.types, _UNCORRELATED_TYPES)
        is_internal = np.isin(self.types, _INTERNAL_TYPES)
        is_shared = ~(is_uncorrelated | is_internal | (self.types == _SKIPPED_TYPE))
        internal = self.sizes[:, is_internal] @ self.sizes[:, is_internal].T
        internal += np.diag(np.square(self.sizes[:, is_uncorrelated]).sum(axis=1))
        # A type that occurs twice in a data set denotes two sources.
        counts: Counter[str] = Counter()
        shared = {}
        names = self.types[is_shared].tolist()
        for name, sizes in zip(names, self.sizes.T[is_shared], strict=True):
            counts[name] += 1
            shared[name, counts[name]] = sizes
        return DatasetCovariance(internal, shared)


@dataclass(frozen=True, eq=False)
class DatasetCovariance:
    """The covariance of a data set's `internal` sources, and the sizes of its `shared` ones."""

    internal: np.ndarray
    shared: dict[tuple[str, int], np.ndarray] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class CovarianceBlock:
    """The covariance of some `datasets`, whose `points` index the concatenated data."""

    datasets: Subset
    points: np.ndarray
    covariance: np.ndarray
    cholesky: np.ndarray


@dataclass(frozen=True, eq=False)
class Covariance:
    """The covariance of the named data sets, with an optional matrix `added` over all points."""

    names: tuple[str, ...]
    parts: tuple[DatasetCovariance, ...]
    added: np.ndarray | None = None

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """The range of each data set in the concatenated points."""
        return compute_slices(len(part.internal) for part in self.parts)

    @cached_property
    def variances(self) -> np.ndarray:
        """The diagonal, over all points."""
        by_dataset = [
            part.internal.diagonal() + sum(map(np.square, part.shared.values()))
            for part in self.parts
        ]
        return np.concatenate(by_dataset) + (0 if self.added is None else self.added.diagonal())

    @cached_property
    def _adjacency(self) -> np.ndarray:
        """Whether each pair of data sets is correlated."""
        datasets_by_source = defaultdict(list)
        for index, part in enumerate(self.parts):
            for source in part.shared:
                datasets_by_source[source].append(index)
        adjacency = np.eye(len(self.parts), dtype=bool)
        for datasets in set(map(tuple, datasets_by_source.values())):
            adjacency[np.ix_(datasets, datasets)] = True
        if self.added is not None:
            starts = [points.start for points in self.slices]
            by_row = np.logical_or.reduceat(self.added != 0, starts, axis=0)
            adjacency |= np.logical_or.reduceat(by_row, starts, axis=1)
        return adjacency

    def split_independent(self, datasets: Iterable[int]) -> list[Subset]:
        """Split `datasets` into the smallest groups that are not correlated with each other."""
        indices = np.array(sorted(set(datasets)), dtype=int)
        if len(indices) < 2:
            return [(index,) for index in indices.tolist()]
        from scipy.sparse.csgraph import connected_components

        count, labels = connected_components(self._adjacency[np.ix_(indices, indices)])
        return sorted(tuple(indices[labels == label].tolist()) for label in range(count))

    def build_blocks(self, datasets: Iterable[int]) -> list[CovarianceBlock]:
        """Return the covariance of `datasets` as the blocks on its diagonal."""
        return [self.build_block(group) for group in self.split_independent(datasets)]

    def build_block(self, datasets: Subset) -> CovarianceBlock:
        points = np.r_[tuple(self.slices[index] for index in datasets)]
        matrix = _build_joint_matrix([self.parts[index] for index in datasets])
        if self.added is not None:
            matrix += self.added[np.ix_(points, points)]
        if (cholesky := _try_cholesky(matrix)) is not None:
            return CovarianceBlock(datasets, points, matrix, cholesky)
        if len(datasets) > 1:
            for index in datasets:
                self.build_block((index,))  # raises a more specific error if one alone is invalid
        names = ", ".join(self.names[index] for index in datasets)
        inputs = "its uncertainties" if self.added is None else "it and `theory_covariance`"
        raise InputError(f"{names}: the covariance is not positive definite; check {inputs}")


def list_subsets(groups: Iterable[Subset], dataset_count: int) -> list[Subset]:
    """Return the subsets of the data in the order of all results: `groups`, then each data set."""
    return [*groups, *((index,) for index in range(dataset_count))]


def compute_slices(sizes: Iterable[int]) -> tuple[slice, ...]:
    """Return the range of each part in a concatenation of parts with these `sizes`."""
    return tuple(starmap(slice, pairwise(accumulate(sizes, initial=0))))


def _build_joint_matrix(parts: list[DatasetCovariance]) -> np.ndarray:
    names = dict.fromkeys(name for part in parts for name in part.shared)
    rows = {name: row for row, name in enumerate(names)}
    slices = compute_slices(len(part.internal) for part in parts)
    sources = np.zeros((len(names), slices[-1].stop))
    for part, points in zip(parts, slices, strict=True):
        for name, sizes in part.shared.items():
            sources[rows[name], points] = sizes
    matrix = sources.T @ sources
    for part, points in zip(parts, slices, strict=True):
        matrix[points, points] += part.internal
    return matrix


def _try_cholesky(matrix: np.ndarray) -> np.ndarray | None:
    """Return the lower factor, or None unless `matrix` is positive definite beyond rounding."""
    try:
        factor = np.linalg.cholesky(matrix)
    except np.linalg.LinAlgError:
        return None
    return factor if (factor.diagonal() ** 2 > 1e-13 * matrix.diagonal()).all() else None
