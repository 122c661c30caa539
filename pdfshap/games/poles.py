"""The treatment of ratios whose denominator a bump takes towards zero.

Near such a pole, φ measures how close some coalition comes to it, not what the data constrain.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pdfshap.data.covariance import Subset
from pdfshap.games.game import Game, Part, Prediction
from pdfshap.games.rules import PolePolicy
from shapcore.errors import InputError

# A denominator is near zero if a coalition removes more than this fraction of it.
MAX_DENOMINATOR_FALL = 0.5


@dataclass(frozen=True)
class PoleTreatment:
    """The data sets that are `dropped`, and for each `Part` those that are `linearized`."""

    dropped: frozenset[int] = frozenset()
    linearized: tuple[frozenset[int], ...] = (frozenset(), frozenset())

    def add_linearized(self, game: Game, part: Part, datasets: frozenset[int]) -> Self:
        """Add `datasets` to `part`, and to the other part if both are the same game."""
        parts = [part] if len(game.parts) > 1 else list(Part)
        old = self.linearized
        return replace(
            self, linearized=tuple(old[p] | datasets if p in parts else old[p] for p in Part)
        )

    def add_dropped(self, datasets: frozenset[int]) -> Self:
        return replace(self, dropped=self.dropped | datasets)

    def filter_subsets(self, subsets: Sequence[Subset]) -> tuple[Subset, ...]:
        """Remove the dropped data sets from each subset."""
        if not self.dropped:
            return tuple(subsets)
        return tuple(tuple(i for i in subset if i not in self.dropped) for subset in subsets)

    def to_masks(self, dataset_count: int) -> tuple[np.ndarray, np.ndarray]:
        """Return dropped[data set] and linearized[part, data set]."""
        indices = np.arange(dataset_count)
        linearized = [np.isin(indices, list(datasets)) for datasets in self.linearized]
        return np.isin(indices, list(self.dropped)), np.array(linearized)


def find_poles(game: Game, prediction: Prediction, add_falls: bool = False) -> frozenset[int]:
    """Return the data sets with a denominator near zero in a coalition of `prediction`.

    With `add_falls`, its coalitions are the single players, whose effects are added. Denominators
    are nearly linear in the players, so that estimates the worst coalition without enumeration.
    """
    if not (tables := game.likelihood.tables):
        return frozenset()
    datasets: set[int] = set()
    for rows in prediction.rows:
        denominators = rows[tables.denominator_rows]
        if (denominators[:, 0] < 0).any():
            denominators = denominators * np.sign(denominators[:, :1])
        if add_falls:
            falls = (denominators[:, :1] - denominators).clip(0).sum(axis=1)
        else:
            falls = denominators[:, 0] - denominators.min(axis=1)
        datasets.update(
            tables.ratio_datasets[falls > MAX_DENOMINATOR_FALL * denominators[:, 0]].tolist()
        )
    return frozenset(datasets)


def find_divergent(game: Game, chi2: np.ndarray, policy: PolePolicy) -> frozenset[int]:
    """Return the data sets to drop, given χ²[part, direction, subset, coalition].

    The last subsets are the single data sets. The full game decides, so that both parts have the
    same data. A χ² that is not finite and cannot be dropped raises `InputError`.
    """
    names = game.likelihood.names
    dataset_chi2 = chi2[:, :, -len(names) :]
    is_divergent = ~np.isfinite(dataset_chi2).all(axis=(0, 1, 3))
    if policy.method == "drop":
        is_divergent |= dataset_chi2[0].max(axis=(0, 2)) > policy.drop_above
    elif is_divergent.any():
        raise InputError(
            f"{names[int(is_divergent.argmax())]}: χ² is not finite for a bump at "
            f"x = {game.perturbation.bumps[0].x:g}; exclude it, or set poles: drop and drop_above"
        )
    return frozenset(np.flatnonzero(is_divergent).tolist())
