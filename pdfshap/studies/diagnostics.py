"""Where a scan has peaks, blind spots and negative values, and which data cause them.

Diagnostics use the median over the members, are judged against the total error, and name data sets
by their direct part.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdfshap.games.game import Part
from pdfshap.studies.scan import Scan
from pdfshap.studies.tails import MAX_TAIL_SHARE

# A player is undetected if φ is below one unit of χ², and each of its moves below 2σ.
MIN_PHI, MIN_SINGLE_CHANGE = 1.0, 4.0
# The number of total errors by which a value must differ from zero.
SIGNIFICANCE = 2.0
_MAX_RANKED_DATASETS = 3
# Bumps that are more widths apart than this say nothing about the x between them.
_MAX_GAP_WIDTHS = 3.0


@dataclass(frozen=True)
class XInterval:
    """Neighboring x of one player, described at `x`, where the effect is clearest.

    `phi`, its two parts and its `total_error` are those of all data. `behind` maps data sets to
    their direct effect.
    """

    player: str
    x_min: float
    x_max: float
    x: float
    phi: float
    direct: float
    sum_rule: float
    total_error: float
    behind: dict[str, float]


def make_interval(
    scan: Scan, player: int, run: np.ndarray, x_index: int, behind: dict[str, float]
) -> XInterval:
    """Return the interval of the x indices `run`, described at `x_index`."""
    cell = x_index, 0, player
    phi, direct = float(scan.phi.median[cell]), float(scan.direct.median[cell])
    return XInterval(
        player=scan.players[player],
        x_min=float(scan.x[run[0]]),
        x_max=float(scan.x[run[-1]]),
        x=float(scan.x[x_index]),
        phi=phi,
        direct=direct,
        sum_rule=phi - direct,
        total_error=float(scan.phi.total_error[cell]),
        behind=behind,
    )


def find_runs(scan: Scan, labels: np.ndarray) -> Iterator[np.ndarray]:
    """Yield the x indices of each run of equal, non-zero labels[x] whose bumps overlap."""
    widths = np.array([bump.width for bump in scan.set.bumps])
    is_gap = np.diff(np.log10(scan.x)) > _MAX_GAP_WIDTHS * (widths[1:] + widths[:-1]) / 2
    starts = 1 + np.flatnonzero(is_gap | (labels[1:] != labels[:-1]))
    return (run for run in np.split(np.arange(len(labels)), starts) if labels[run[0]])


def rank_datasets(
    scan: Scan, effects: np.ndarray, threshold: float, sign: int = 1
) -> dict[str, float]:
    """Return the data sets with the largest `sign` · effects[subset] above `threshold`."""
    signed = sign * effects[scan.dataset_slice]
    order = np.argsort(-signed)[:_MAX_RANKED_DATASETS]
    return {scan.plan.names[i]: float(sign * signed[i]) for i in order if signed[i] > threshold}


def mask_tails(scan: Scan, values: np.ndarray) -> np.ndarray:
    """Return values[x, subset, player] with NaN where they depend on the bump's far tails."""
    return np.where(scan.tail_shares > MAX_TAIL_SHARE, np.nan, values)


def find_peak(scan: Scan) -> XInterval | None:
    """Return where the direct part on all data is largest, after subtracting its total error."""
    lower_limits = mask_tails(scan, scan.direct.median - scan.direct.total_error)[:, 0]
    if np.isnan(lower_limits).all():
        return None
    x_index, player = divmod(int(np.nanargmax(lower_limits)), len(scan.players))
    effects = mask_tails(scan, scan.direct.median)[x_index, :, player]
    return make_interval(
        scan, player, np.array([x_index]), x_index, rank_datasets(scan, effects, 0)
    )


def find_blind_spots(scan: Scan) -> list[XInterval]:
    """Return where all data are insensitive to a player, the widest interval first.

    φ and the Δχ² of each direction must be small within their errors, with and without sum rules.
    A small φ alone also occurs where it changes sign, and where the sum rules undo the bump.
    """
    is_blind = np.ones((len(scan.x), len(scan.players)), bool)
    for phi, single in zip((scan.phi, scan.direct), scan.single, strict=True):
        is_blind &= (abs(phi.median) + phi.total_error)[:, 0] < MIN_PHI
        is_blind &= (abs(single.median) + single.total_error)[:, 0].max(axis=1) < MIN_SINGLE_CHANGE
    intervals = []
    for player in range(len(scan.players)):
        for run in find_runs(scan, is_blind[:, player]):
            x_index = run[len(run) // 2]
            behind = rank_datasets(scan, scan.direct.median[x_index, :, player], MIN_PHI / 100)
            intervals.append(make_interval(scan, player, run, x_index, behind))
    return sorted(intervals, key=lambda interval: -interval.x_max / interval.x_min)


def find_negative_values(scan: Scan) -> list[XInterval]:
    """Return where φ on all data is significantly negative, the lowest first."""
    phi = mask_tails(scan, scan.phi.median)[:, 0]
    is_negative = phi < -np.maximum(MIN_PHI, SIGNIFICANCE * scan.phi.total_error[:, 0])
    direct = mask_tails(scan, scan.direct.median)
    intervals = []
    for player in range(len(scan.players)):
        for run in find_runs(scan, is_negative[:, player]):
            x_index = run[phi[run, player].argmin()]
            behind = rank_datasets(scan, direct[x_index, :, player], MIN_PHI / 10, sign=-1)
            intervals.append(make_interval(scan, player, run, x_index, behind))
    return sorted(intervals, key=lambda interval: interval.phi)


def find_compensated_player(scan: Scan, interval: XInterval) -> str | None:
    """Return the player with the most negative interaction with that of `interval`, if any."""
    player, x_index = scan.players.index(interval.player), scan.x.searchsorted(interval.x)
    pairs = scan.summarize(scan.games.pairs[:, :, Part.FULL, player]).median[x_index]
    return None if pairs.argmin() == player else scan.players[pairs.argmin()]


def tabulate_leading_data(scan: Scan) -> pd.DataFrame:
    """For each player, list the ranges of x in which one data set has the largest direct part."""
    direct = np.nan_to_num(mask_tails(scan, scan.direct.median))
    rows = []
    for player, name in enumerate(scan.players):
        by_dataset = direct[:, scan.dataset_slice, player]
        leaders, largest = by_dataset.argmax(axis=1), by_dataset.max(axis=1)
        for run in find_runs(scan, (leaders + 1) * (largest > MIN_PHI / 10)):
            x_index = run[largest[run].argmax()]
            subset = len(scan.plan.groups) + leaders[x_index]
            cell = x_index, subset, player
            values = (
                direct[cell],
                scan.direct.total_error[cell],
                scan.phi.median[cell] - direct[cell],
            )
            x_values = scan.x[[run[0], run[-1], x_index]]
            rows.append((name, scan.plan.subset_names[subset], *x_values, *values))
    columns = ["player", "data", "x_min", "x_max", "x", "direct", "direct_error", "sum_rule"]
    return pd.DataFrame(rows, columns=columns)


def tabulate_strongest_pairs(scan: Scan, count: int = 10) -> pd.DataFrame:
    """List the pairs of players with the largest direct interactions, each at its peak."""
    pairs = np.nan_to_num(scan.summarize(scan.games.pairs).median)
    first, second = np.triu_indices(len(scan.players), 1)
    is_valid = scan.tail_shares[:, 0] <= MAX_TAIL_SHARE
    sizes = abs(pairs[:, Part.DIRECT, first, second]) * is_valid[:, first] * is_valid[:, second]
    x_indices, players = sizes.argmax(axis=0), np.array(scan.players)
    full, direct = pairs[x_indices, :, first, second].T
    table = pd.DataFrame({
        "player": players[first],
        "other": players[second],
        "x": scan.x[x_indices],
        "interaction": full,
        "direct": direct,
        "sum_rule": full - direct,
    })  # fmt: skip
    return table[sizes.any(axis=0)].sort_values("direct", key=abs, ascending=False).head(count)
