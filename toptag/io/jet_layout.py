"""The assignment of a batch's values to its ready-made jets."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Self

import awkward as ak
import numpy as np

from shapcore.errors import InputError
from toptag.io.arrays import count_items, flatten_numbers
from toptag.io.records import compute_offsets


@dataclass(frozen=True)
class JetLayout:
    """Where the jets of a batch are in its columns.

    Attributes:
        rows: The entry of each jet, relative to the batch.
        positions: The index of each jet within its entry.
        counts: The number of constituents of each jet.
        constituent_index: The index of each constituent in the flattened constituent columns.
    """

    rows: np.ndarray
    positions: np.ndarray
    counts: np.ndarray
    constituent_index: np.ndarray | slice

    @classmethod
    def from_lists(cls, momenta: ak.Array) -> Self:
        """Describe entries that are one list of constituents, or a list of such lists."""
        counts = count_items(momenta, momenta.ndim - 1)
        jet_counts = count_items(momenta) if momenta.ndim == 3 else np.ones(len(momenta), int)
        rows = np.repeat(np.arange(len(momenta)), jet_counts)
        positions = np.arange(len(rows)) - compute_offsets(jet_counts)[rows]
        return cls(rows, positions, counts, slice(None))

    @classmethod
    def from_links(
        cls, momenta: ak.Array, jet_indices: ak.Array, indices: ak.Array | None, origin: str
    ) -> Self:
        """Describe entries in which the constituent `indices[i]` is in the jet `jet_indices[i]`."""
        indices = ak.local_index(momenta) if indices is None else indices
        sizes, link_counts = count_items(momenta), count_items(jet_indices)
        rows = np.repeat(np.arange(len(momenta)), link_counts)
        jets, members = (flatten_numbers(a, -1).astype(np.int64) for a in (jet_indices, indices))
        if not np.array_equal(link_counts, count_items(indices)) or (members >= sizes[rows]).any():
            raise InputError(
                f"{origin}: the links from jets to constituents do not match the constituents; "
                "check columns.constituent_jet and constituent_index, and cut neither in a skim"
            )
        order = np.lexsort((jets, rows))
        order = order[(jets[order] >= 0) & (members[order] >= 0)]
        stride = jets.max(initial=0) + 1
        keys, counts = np.unique((rows * stride + jets)[order], return_counts=True)
        constituent_index = (compute_offsets(sizes)[rows] + members)[order]
        return cls(keys // stride, keys % stride, counts, constituent_index)

    def select_first_jets(self) -> JetLayout:
        """Keep the first jet of each entry."""
        is_first = np.diff(self.rows, prepend=-1) > 0
        index = self.constituent_index
        index = np.arange(self.counts.sum()) if isinstance(index, slice) else index
        return JetLayout(
            self.rows[is_first],
            self.positions[is_first],
            self.counts[is_first],
            index[np.repeat(is_first, self.counts)],
        )

    def gather_constituent_values(self, array: ak.Array) -> np.ndarray:
        return flatten_numbers(array)[self.constituent_index]

    def gather_jet_values(self, arrays: Mapping[str, ak.Array], name: str, origin: str) -> ak.Array:
        """Return one value per jet from a column with one value per entry or per jet."""
        array = arrays[name]
        if array.ndim == 1:
            return array[self.rows]
        sizes = count_items(array)
        if (self.positions >= sizes[self.rows]).any():
            raise InputError(f"{origin}: {name} does not have a value for each jet; use another")
        return ak.flatten(array)[compute_offsets(sizes)[self.rows] + self.positions]
