"""Splitting vectors into parts of similar size whose sums are all short, by local search."""

from dataclasses import dataclass

import numpy as np

_PERTURBATION_COUNT = 60
_ITEMS_PER_PERTURBATION = 4
# The cost of a part's relative size beyond its limits. It is far above any gain in length.
_PENALTY = 1e3


@dataclass(frozen=True, eq=False)
class PartitionProblem:
    """Minimize the mean over `count` parts of |Σ vectors| / Σ sizes.

    A part's size may differ from the mean by the fraction `imbalance`. An assignment gives the
    part of each item.
    """

    vectors: np.ndarray
    sizes: np.ndarray
    count: int
    imbalance: float

    def search(self, start_count: int, random: np.random.Generator) -> list[np.ndarray]:
        """Return the distinct feasible assignments that random starts lead to, the best first."""
        # With an empty item for each part, moving an item is a swap with an empty one.
        gram = np.pad(self.vectors @ self.vectors.T, (0, self.count))
        costs = {}
        for _ in range(start_count):
            cost, best = self._descend(gram, random.integers(self.count, size=len(self.sizes)))
            for _ in range(_PERTURBATION_COUNT):
                perturbed = best.copy()
                new_parts = random.integers(self.count, size=_ITEMS_PER_PERTURBATION)
                perturbed[random.integers(len(best), size=_ITEMS_PER_PERTURBATION)] = new_parts
                trial_cost, trial = self._descend(gram, perturbed)
                if trial_cost < cost:
                    cost, best = trial_cost, trial
            if not self._compute_excess(np.bincount(best, self.sizes, self.count)).any():
                part_order = list(dict.fromkeys(best))
                costs[tuple(map(part_order.index, best))] = cost
        return [np.array(assignment) for assignment in sorted(costs, key=costs.__getitem__)]

    def _compute_excess(self, part_sizes: np.ndarray) -> np.ndarray:
        deviations = abs(part_sizes * self.count / self.sizes.sum() - 1)
        return np.maximum(deviations - self.imbalance, 0)

    def _compute_cost(self, squared_norms: np.ndarray, part_sizes: np.ndarray) -> np.ndarray:
        lengths = np.sqrt(abs(squared_norms)) / np.maximum(part_sizes, 1)
        return lengths + _PENALTY * self._compute_excess(part_sizes)

    def _descend(self, gram: np.ndarray, assignment: np.ndarray) -> tuple[float, np.ndarray]:
        """Make the best swap until none lowers the cost. Return the cost and the assignment."""
        parts, sizes = np.arange(self.count), np.pad(self.sizes, (0, self.count))
        squared_distances = gram.diagonal()[:, None] + gram.diagonal() - 2 * gram
        while True:
            item_parts = np.r_[assignment, parts]
            membership = item_parts == parts[:, None]
            overlaps, part_sizes = membership @ gram, membership @ sizes
            squared_norms = (overlaps * membership).sum(axis=1)
            costs = self._compute_cost(squared_norms, part_sizes)
            # Entry (i, j) describes the part of item i, after i is replaced by j.
            item_overlaps = overlaps[item_parts]
            cross_terms = 2 * (item_overlaps - item_overlaps.diagonal()[:, None])
            new_norms = squared_norms[item_parts, None] + cross_terms + squared_distances
            new_sizes = (part_sizes[item_parts] - sizes)[:, None] + sizes
            changes = self._compute_cost(new_norms, new_sizes) - costs[item_parts, None]
            changes = np.where(item_parts[:, None] == item_parts, 0, changes + changes.T)
            i, j = np.unravel_index(changes.argmin(), changes.shape)
            if changes[i, j] > -1e-7:
                return costs.mean(), assignment
            item_parts[[i, j]] = item_parts[[j, i]]
            assignment = item_parts[: len(assignment)]
