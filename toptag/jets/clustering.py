"""Clustering histories of many jets or events, and queries on them."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toptag.io.records import Constituents
from toptag.jets.geometry import compute_delta_r
from toptag.jets.recombination import NODE, NONE, build_history, propagate_labels

_PT_EXPONENTS = {"kt": 1, "cambridge": 0, "antikt": -1}  # the power of pT² in the distance
_UNBOUNDED_RADIUS = 1000.0  # merges each list into one cluster


def rank_by_pt(pt: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return the rank of each `pt` among those with the same value of `rows`; the highest has 0."""
    order, ranks = np.lexsort((-pt, rows)), np.empty(len(pt), np.int64)
    ranks[order] = np.arange(len(pt)) - np.searchsorted(rows[order], rows[order])
    return ranks


@dataclass(frozen=True)
class ClusterHistory:
    """The merges of each list of `particles`.

    Attributes:
        particles: The clustered lists.
        nodes: Records of type `NODE`. Node i is particle i; the merges follow, in order.
        roots: The last node to remain in each list, or NONE if the list is empty.
    """

    particles: Constituents
    nodes: np.ndarray
    roots: np.ndarray

    def get_field(self, name: str, indices: np.ndarray) -> np.ndarray:
        """Return a floating-point field of the nodes `indices`, with NaN for NONE."""
        if not len(self.nodes):
            return np.full(indices.shape, np.nan)
        return np.where(indices == NONE, np.nan, self.nodes[name][indices])

    def is_merge(self, indices: np.ndarray) -> np.ndarray:
        return indices >= len(self.particles.pt)

    def compute_mass(self, indices: np.ndarray) -> np.ndarray:
        """Return the masses of the nodes `indices`: exactly 0 for a particle, and NaN for NONE."""
        plus, minus, pt = (self.get_field(name, indices) for name in ("plus", "minus", "pt"))
        return np.sqrt((plus * minus - pt**2).clip(0)) * self.is_merge(indices)

    def compute_splitting(self, indices: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the softer child's pT, its fraction z of the children's pT, and their ΔR.

        The values are NaN for nodes that are not merges.
        """
        is_merge = self.is_merge(indices)
        hard, soft = (
            self.nodes.take(self.nodes[child][indices[is_merge]]) for child in ("harder", "softer")
        )
        pt, z, delta_r = np.full((3, *indices.shape), np.nan)
        pt[is_merge], z[is_merge] = soft["pt"], soft["pt"] / (hard["pt"] + soft["pt"])
        delta_r[is_merge] = compute_delta_r(
            hard["rapidity"], hard["phi"], soft["rapidity"], soft["phi"]
        )
        return pt, z, delta_r

    def find_inclusive_jets(self) -> np.ndarray:
        """Return the nodes without a parent."""
        return np.flatnonzero(self.nodes["parent"] == NONE)

    @cached_property
    def _ranked_jets(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        jets = self.find_inclusive_jets()
        rows = self.nodes["list_index"][jets]
        return jets, rows, rank_by_pt(self.nodes["pt"][jets], rows)

    def find_hardest_jets(self, count: int) -> np.ndarray:
        """Return the hardest inclusive jets [list, count]. A row is NONE if its list has fewer."""
        jets, rows, ranks = self._ranked_jets
        result, is_kept = np.full((len(self.roots), count), NONE), ranks < count
        result[rows[is_kept], ranks[is_kept]] = jets[is_kept]
        result[result[:, -1] == NONE] = NONE
        return result

    def find_exclusive_jets(self, count: int) -> np.ndarray:
        """Return the nodes [list, count] that remain before the last `count` - 1 merges.

        Each row is sorted by descending pT, and is NONE if its list has fewer than `count`
        particles. The history must have an unbounded radius and no pruning.
        """
        result = np.full((len(self.roots), count), NONE)
        has_enough = self.particles.counts >= count
        roots = self.roots[has_enough, None]
        merges = roots - np.arange(count - 1)
        candidates = np.hstack([roots, self.nodes["harder"][merges], self.nodes["softer"][merges]])
        jets = np.sort(candidates)[:, :count]  # the other candidates are the merges themselves
        order = np.argsort(-self.nodes["pt"][jets], stable=True)
        result[has_enough] = np.take_along_axis(jets, order, axis=1)
        return result

    def assign_particles(self, indices: np.ndarray) -> np.ndarray:
        """Return, for each particle, the position in `indices` of its ancestor, or NONE."""
        labels = np.full(len(self.nodes), NONE)
        positions = np.flatnonzero(indices != NONE)
        labels[indices.ravel()[positions]] = positions
        propagate_labels(self.nodes, labels)
        return labels[: len(self.particles.pt)]

    def select_particles(self, indices: np.ndarray) -> Constituents:
        """Return all lists, with only the particles that descend from the nodes `indices`."""
        return self.particles.filter(self.assign_particles(indices) != NONE)


def cluster_particles(
    particles: Constituents,
    algorithm: str,
    radius: float = _UNBOUNDED_RADIUS,
    *,
    winner_takes_all: bool = False,
    z_cut: float = 0.0,
    r_cuts: np.ndarray | None = None,
) -> ClusterHistory:
    """Cluster each list with "kt", "cambridge" or "antikt". `z_cut` and `r_cuts` enable pruning."""
    nodes, roots = np.empty(2 * len(particles.pt), NODE), np.empty(particles.size, np.int64)
    node_count = build_history(
        tuple(particles),
        (_PT_EXPONENTS[algorithm], float(radius), winner_takes_all),
        float(z_cut),
        np.zeros(particles.size) if r_cuts is None else r_cuts,
        nodes,
        roots,
    )
    return ClusterHistory(particles, nodes[:node_count], roots)
