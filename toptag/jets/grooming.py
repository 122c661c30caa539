"""Pruning (arXiv:0912.0033), soft drop (arXiv:1402.2657) and trimming (arXiv:0912.1342)."""

import numpy as np

from toptag.io.records import Constituents
from toptag.jets.clustering import ClusterHistory, cluster_particles


def prune_jets(jets: Constituents, z_cut: float, r_cuts: np.ndarray) -> Constituents:
    """Recluster with Cambridge/Aachen, dropping branches with z < `z_cut` and ΔR > `r_cuts`."""
    history = cluster_particles(jets, "cambridge", z_cut=z_cut, r_cuts=r_cuts)
    return history.select_particles(history.roots)


def find_soft_drop_nodes(
    history: ClusterHistory, z_cut: float, beta: float, r0: float
) -> np.ndarray:
    """Follow each jet's harder branch to the first splitting with z > `z_cut` (ΔR / `r0`)^`beta`.

    If no splitting passes, the node is a single particle.
    """
    nodes = history.roots.copy()
    rows = np.flatnonzero(history.is_merge(nodes))
    while len(rows):
        _, z, delta_r = history.compute_splitting(nodes[rows])
        with np.errstate(divide="ignore", invalid="ignore"):  # ΔR = 0 with beta < 0
            rows = rows[~(z > z_cut * (delta_r / r0) ** beta)]
        nodes[rows] = history.nodes["harder"][nodes[rows]]
        rows = rows[history.is_merge(nodes[rows])]
    return nodes


def trim_jets(
    jets: Constituents, radius: float, min_pt: np.ndarray
) -> tuple[Constituents, np.ndarray]:
    """Keep each jet's kT subjets of `radius` with pT ≥ `min_pt`. Also return their number."""
    history = cluster_particles(jets, "kt", radius)
    subjets = history.find_inclusive_jets()
    rows = history.nodes["list_index"][subjets]
    is_kept = history.nodes["pt"][subjets] >= min_pt[rows]
    return history.select_particles(subjets[is_kept]), np.bincount(rows, is_kept, jets.size)
