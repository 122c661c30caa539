"""Variables of a fixed number of subjets in each jet."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from toptag.jets.clustering import ClusterHistory
from toptag.jets.geometry import compute_delta_r
from toptag.jets.recombination import NONE

_W_TO_TOP_MASS_RATIO = 0.465


@dataclass(frozen=True)
class Subjets:
    """The `nodes` [jet, subjet] of `history`, hardest first.

    A jet with too few subjets has only NONE nodes, and all its variables are NaN.
    """

    history: ClusterHistory
    nodes: np.ndarray

    @cached_property
    def pt(self) -> np.ndarray:
        return self.history.get_field("pt", self.nodes)

    @cached_property
    def rapidity(self) -> np.ndarray:
        return self.history.get_field("rapidity", self.nodes)

    @cached_property
    def phi(self) -> np.ndarray:
        return self.history.get_field("phi", self.nodes)

    @cached_property
    def mass(self) -> np.ndarray:
        return self.history.compute_mass(self.nodes)

    @cached_property
    def pt_fraction(self) -> np.ndarray:
        return self.pt / self.pt.sum(axis=1, keepdims=True)

    def compute_distance(self, i: int, j: int) -> np.ndarray:
        rapidity, phi = self.rapidity, self.phi
        return compute_delta_r(rapidity[:, i], phi[:, i], rapidity[:, j], phi[:, j])

    def _compute_pair_masses_squared(self, mass: np.ndarray) -> np.ndarray:
        """Return the squared masses of the pairs 12, 13, ..., 23, ..., for subjets of `mass`."""
        pt, rapidity, phi = self.pt, self.rapidity, self.phi
        i, j = np.triu_indices(pt.shape[1], 1)
        transverse_mass = np.hypot(pt, mass)
        product = transverse_mass[:, i] * transverse_mass[:, j]
        product *= np.cosh(rapidity[:, i] - rapidity[:, j])
        product -= pt[:, i] * pt[:, j] * np.cos(phi[:, i] - phi[:, j])
        return (mass[:, i] ** 2 + mass[:, j] ** 2 + 2 * product).clip(0)

    @cached_property
    def sorted_pair_masses(self) -> np.ndarray:
        """The masses of all pairs, in descending order."""
        return -np.sort(-np.sqrt(self._compute_pair_masses_squared(self.mass)))

    @cached_property
    def bare_pair_masses_squared(self) -> np.ndarray:
        """The pairs of massless subjets, which excludes the contribution of soft radiation."""
        return self._compute_pair_masses_squared(np.zeros_like(self.pt))

    @cached_property
    def bare_mass(self) -> np.ndarray:
        return np.sqrt(self.bare_pair_masses_squared.sum(axis=1))

    @cached_property
    def top_decay(self) -> dict[str, np.ndarray]:
        """Three massless subjets as t → bW. The W is the pair with the nearest mass ratio."""
        pairs, rows = self.bare_pair_masses_squared, np.arange(len(self.pt))
        ratios = np.sqrt(pairs / pairs.sum(axis=1, keepdims=True))
        w_pair = abs(ratios - _W_TO_TOP_MASS_RATIO).argmin(axis=1)
        b_subjet = 2 - w_pair  # the pairs are 12, 13 and 23
        first, second = pairs[rows, w_pair - 1], pairs[rows, w_pair - 2]
        return {
            "b_subjet": b_subjet,
            "mW": np.sqrt(pairs[rows, w_pair]),
            "fW": abs(ratios[rows, w_pair] / _W_TO_TOP_MASS_RATIO - 1),
            "zb": self.pt_fraction[rows, b_subjet],
            "helicity": abs(first - second) / (first + second),
            "mmin": np.sqrt(pairs.min(axis=1)),
            "rmin": ratios.min(axis=1),
            "rmax": ratios.max(axis=1),
        }

    @cached_property
    def _particle_subjets(self) -> np.ndarray:
        return self.history.assign_particles(self.nodes)

    def _sum_by_subjet(self, values: np.ndarray) -> np.ndarray:
        """Sum `values`, one for each particle, over each subjet."""
        is_member = self._particle_subjets != NONE
        sums = np.bincount(self._particle_subjets[is_member], values[is_member], self.nodes.size)
        return np.where(self.nodes == NONE, np.nan, sums.reshape(self.nodes.shape))

    @cached_property
    def multiplicity(self) -> np.ndarray:
        return self._sum_by_subjet(np.ones(len(self._particle_subjets)))

    def count_w_constituents(self) -> np.ndarray:
        """Return the constituent count of the two subjets that `top_decay` assigns to the W."""
        b_multiplicity = self.multiplicity[np.arange(len(self.nodes)), self.top_decay["b_subjet"]]
        return self.multiplicity.sum(axis=1) - b_multiplicity

    @cached_property
    def les_houches_angularity(self) -> np.ndarray:
        """Σ z √θ of each subjet's constituents, about its axis."""
        pt, eta, phi, _ = self.history.particles
        axes = (values.ravel()[self._particle_subjets] for values in (self.rapidity, self.phi))
        weighted = self._sum_by_subjet(pt * np.sqrt(compute_delta_r(eta, phi, *axes)))
        # Exactly 0 for a single particle, whose wrapped φ has a rounding error.
        return weighted * self.history.is_merge(self.nodes) / self._sum_by_subjet(pt)
