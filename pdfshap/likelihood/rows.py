"""Linear combinations of FK tables, on one list of nodes that all tables share."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pdfshap.theory.fk_tables import FkTable


class NodeLayout:
    """The values of x at which tables read the PDF: their `grids`, concatenated.

    With `merge_grids`, a table whose grid is a slice of a longer one uses the nodes of that one.
    """

    def __init__(self, tables: Sequence[FkTable], merge_grids: bool) -> None:
        self.grids: list[np.ndarray] = []
        self._locations: dict[bytes, tuple[int, int]] = {}
        distinct_grids = {table.x.tobytes(): table.x for table in tables}.values()
        for x in sorted(distinct_grids, key=len, reverse=True):
            location = self._find_slice(x) if merge_grids else None
            if location is None:
                location = len(self.grids), sum(map(len, self.grids))
                self.grids.append(x)
            self._locations[x.tobytes()] = location

    def locate_table(self, table: FkTable) -> tuple[int, int]:
        """Return the index of the table's grid, and that of its first node among all nodes."""
        return self._locations[table.x.tobytes()]

    def _find_slice(self, x: np.ndarray) -> tuple[int, int] | None:
        for index, grid in enumerate(self.grids):
            start = int(grid.searchsorted(x[0]))
            if np.array_equal(grid[start : start + len(x)], x):
                return index, sum(map(len, self.grids[:index])) + start
        return None


@dataclass(frozen=True, eq=False)
class Term:
    """`factor` times a table, whose `channels` and `weights` are laid out as in `FkTable`."""

    factor: float
    grid: int
    first_node: int
    channels: np.ndarray
    weights: np.ndarray

    @property
    def nodes(self) -> range:
        return range(self.first_node, self.first_node + self.weights.shape[-1])


@dataclass(frozen=True, eq=False)
class Rows:
    """A sum of tables, such as the numerator of an observable. A one-row term adds to every row."""

    terms: Sequence[Term]

    @classmethod
    def from_operands(
        cls,
        factors: np.ndarray,
        tables: Sequence[FkTable],
        layout: NodeLayout,
        channel_map: np.ndarray,
    ) -> Self:
        """Return Σ factors · tables, with each channel c replaced by channel_map[c]."""
        return cls([
            Term(factor, *layout.locate_table(table), channel_map[table.channels], table.weights)
            for factor, table in zip(factors, tables, strict=True)
            if factor
        ])  # fmt: skip

    @property
    def count(self) -> int:
        return max(len(term.weights) for term in self.terms)

    @property
    def leg_count(self) -> int:
        return self.terms[0].channels.shape[1]


def find_node_ranges(terms: Sequence[Term]) -> dict[int, range]:
    """Return the nodes that `terms` cover in each grid."""
    ranges: dict[int, range] = {}
    for term in terms:
        nodes = ranges.get(term.grid, term.nodes)
        start, stop = min(nodes.start, term.nodes.start), max(nodes.stop, term.nodes.stop)
        ranges[term.grid] = range(start, stop)
    return ranges
