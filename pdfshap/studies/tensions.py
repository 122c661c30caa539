"""Tensions: moves of one player that lower a χ².

The sign of φ cannot identify them: it is also negative on perfect data, where one player's bump
compensates another's. A data set that disagrees with the PDF pulls on every flavor that it cannot
distinguish, so all moves that it favors at neighboring x are one tension.
"""

from dataclasses import dataclass

import numpy as np

from pdfshap.games.game import Part
from pdfshap.games.perturbation import DIRECTIONS
from pdfshap.studies.diagnostics import (
    MIN_PHI,
    SIGNIFICANCE,
    XInterval,
    find_runs,
    make_interval,
    rank_datasets,
)
from pdfshap.studies.scan import Scan
from pdfshap.studies.tails import MAX_TAIL_SHARE

# If a move shifts the predictions by d and the data lie z σ along it, χ² falls by 2dz − d² ≤ z².
# A fall of more than 9 therefore requires a pull of more than 3σ, whatever the size of the move.
MIN_FALL = 9.0


@dataclass(frozen=True)
class Tension(XInterval):
    """The data `data` pull on some players. `player` and `direction` explain the pull best.

    Attributes:
        change: The direct Δχ² of `data` for that move, with its total error `change_error`.
        change_in_all: Δχ² of all data, with the sum rules; `direct_change_in_all` is without.
        against: The data sets whose χ² it raises. `behind` has those whose χ² it lowers.
        other_moves: The further moves that `data` favor, such as "d up".
    """

    data: str
    direction: str
    change: float
    change_error: float
    change_in_all: float
    direct_change_in_all: float
    against: dict[str, float]
    other_moves: list[str]


def find_tensions(scan: Scan) -> list[Tension]:
    """Return the tensions in single data sets and in all data, the largest fall of χ² first."""
    is_favored = np.logical_and.reduce([
        change.median < -np.maximum(MIN_FALL, SIGNIFICANCE * change.total_error)
        for change in scan.single
    ])  # fmt: skip
    is_favored &= scan.tail_shares[:, :, None] <= MAX_TAIL_SHARE
    is_favored[:, 1 : len(scan.plan.groups)] = False
    # A pull of all data is reported only if no single data set accounts for it.
    is_favored[:, 0] &= ~is_favored[:, 1:].any(axis=1).any(axis=(1, 2), keepdims=True)
    scores = np.where(is_favored, _compute_max_falls(scan), 0)
    candidates = [
        (subset, run)
        for subset in range(is_favored.shape[1])
        for run in find_runs(scan, is_favored[:, subset].any(axis=(1, 2)))
    ]
    tensions, is_reported = [], np.zeros_like(is_favored)
    for subset, run in sorted(candidates, key=lambda item: -scores[item[1], item[0]].max()):
        run_scores = scores[run, subset]
        best = np.unravel_index(run_scores.argmax(), run_scores.shape)
        offset, direction, player = map(int, best)
        if not is_reported[run[offset], subset, direction, player]:
            tensions.append(
                _make_tension(scan, is_favored, subset, run, run[offset], direction, player)
            )
            is_reported[run] |= is_favored[run, subset][:, None]
    return sorted(tensions, key=lambda tension: tension.change)


def _compute_max_falls(scan: Scan) -> np.ndarray:
    """Return the fall of χ² that each move would give at its best size: the square of its pull."""
    changes = scan.single[Part.FULL].center
    gradient, curvature = scan.amplitudes.fit_parabolas(changes)
    at_minimum = gradient**2 / np.where(curvature > 0, 4 * curvature, np.inf)
    return np.maximum(np.maximum(at_minimum[:, :, None], -changes), MIN_FALL)


def _make_tension(
    scan: Scan,
    is_favored: np.ndarray,
    subset: int,
    run: np.ndarray,
    x_index: int,
    direction: int,
    player: int,
) -> Tension:
    move = x_index, slice(None), direction, player
    full, direct = (change.median[move] for change in scan.single)
    is_named = (
        is_favored[move] if subset else scan.tail_shares[x_index, :, player] <= MAX_TAIL_SHARE
    )
    behind = rank_datasets(scan, np.where(is_named, direct, 0), 0, sign=-1)
    other_moves = [
        f"{scan.players[p]} {DIRECTIONS[d]}"
        for p, d in np.argwhere(is_favored[run, subset].any(axis=0).T).tolist()
        if (d, p) != (direction, player)
    ]
    return Tension(
        **vars(make_interval(scan, player, run, x_index, behind)),
        data=scan.plan.subset_names[subset],
        direction=DIRECTIONS[direction],
        change=float(direct[subset]),
        change_error=float(scan.single[Part.DIRECT].total_error[move][subset]),
        change_in_all=float(full[0]),
        direct_change_in_all=float(direct[0]),
        against=rank_datasets(scan, direct, MIN_PHI),
        other_moves=other_moves,
    )
