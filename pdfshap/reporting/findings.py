"""The conclusions of scans, folds and joint games, as sentences."""

from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from pdfshap.config.blocks import Closure, Injection
from pdfshap.games.perturbation import DIRECTIONS
from pdfshap.reporting.text import format_effects, format_number, format_x_range
from pdfshap.studies import diagnostics, mellin
from pdfshap.studies.closure import find_injected_dataset
from pdfshap.studies.diagnostics import XInterval
from pdfshap.studies.groups import ALL
from pdfshap.studies.regions import JointGames
from pdfshap.studies.scan import Scan
from pdfshap.studies.tails import MAX_TAIL_SHARE
from pdfshap.studies.tensions import MIN_FALL, Tension, find_tensions

# Sentences of each kind for a single set. The report's tables list every case.
_MAX_SENTENCES = 3


def describe_scan(scan: Scan, closure: Closure | None) -> Iterator[str]:
    max_count = _MAX_SENTENCES if len(scan.plan.sets) == 1 else 1
    if not np.isnan(scan.phi.median[:, 0]).all():
        tensions = find_tensions(scan)
        if closure:
            yield _describe_closure(scan, closure.tension, tensions)
        yield from _describe_peak(scan)
        yield from _describe_gluon(scan)
        yield from _describe_blind_spots(scan, max_count)
        yield from _describe_tensions(scan, tensions, max_count)
        yield from _describe_negative_values(scan)
    yield from describe_scan_poles(scan)


def describe_scan_poles(scan: Scan) -> Iterator[str]:
    return _describe_poles(scan.plan.names, scan.games.linearized, scan.games.dropped, "x")


def _describe_poles(
    names: Sequence[str], linearized: np.ndarray, dropped: np.ndarray, unit: str
) -> Iterator[str]:
    """Name the data sets in linearized[game, part, data set] and in dropped[game, data set]."""
    flags_by_action = {
        "Linearized where the bumps take a ratio near its pole": linearized.any(axis=1),
        "Dropped where χ² exceeded drop_above": dropped,
    }
    for action, flags in flags_by_action.items():
        counts = zip(names, flags.sum(axis=0), strict=True)
        if items := [f"{name} ({count} of {len(flags)} {unit})" for name, count in counts if count]:
            yield f"{action}: {', '.join(items)}."


def _format_location(interval: XInterval) -> str:
    return f"{interval.player} at {format_x_range(interval.x_min, interval.x_max)}"


def _describe_remainder(count: int, description: str) -> Iterator[str]:
    if count > 0:
        yield f"Further {description}, which the table lists: {count}."


def _describe_closure(scan: Scan, injection: Injection | None, tensions: list[Tension]) -> str:
    if not injection:
        return f"Closure test with no tension injected; {len(tensions)} found."
    direction = DIRECTIONS[injection.size < 0]
    dataset = scan.plan.names[find_injected_dataset(injection, scan.set.inputs)]
    move = f"{injection.player} {direction}"
    in_dataset = [tension for tension in tensions if dataset in tension.behind]
    outcome = "not found"
    for tension in reversed(in_dataset):
        if move in [f"{tension.player} {tension.direction}", *tension.other_moves]:
            outcome = f"found there, at {format_x_range(tension.x_min, tension.x_max)}"
    return (
        f"Closure test: {injection.player} was moved {direction} by {abs(injection.size):g} bands "
        f"at x = {injection.x:g} in {dataset}, and is {outcome}. "
        f"Tensions in other data: {len(tensions) - len(in_dataset)}."
    )


def _describe_peak(scan: Scan) -> Iterator[str]:
    if not (peak := diagnostics.find_peak(scan)):
        return
    sentence = f"The data are most directly sensitive to {_format_location(peak)}, where φ = "
    sentence += format_number(peak.phi, peak.total_error)
    if scan.plan.rules.sum_rules != "none":
        sentence += f" and its direct part is {format_number(peak.direct)}"
    if peak.behind:
        sentence += f". The largest direct parts are those of {format_effects(peak.behind)}"
    yield f"{sentence}."


def _describe_gluon(scan: Scan) -> Iterator[str]:
    gluon = scan.players.index("g")
    dips = []
    for index in mellin.find_gluon_dips(scan, scan.phi):
        cell = index, 0, gluon
        dip = f"φ = {format_number(scan.phi.median[cell], scan.phi.total_error[cell])}"
        dip += f" at x = {scan.x[index]:.2g}"
        if scan.plan.rules.sum_rules != "none":
            dip += f" (direct part {format_number(scan.direct.median[cell])})"
        dips.append(dip)
    if dips:
        yield f"The gluon dips to {' and to '.join(dips)}."
    mode = mellin.analyze_mode(scan)
    if not mellin.is_mode_covered(scan.x, mode.x_mode):
        return
    sentence = f"The gluon's N = 2 Mellin mode maps to x = {mode.x_mode:.2g}."
    if not np.isnan(mode.x_direct_dip):
        factor = max(mode.x_direct_dip / mode.x_mode, mode.x_mode / mode.x_direct_dip)
        yield (
            f"{sentence} The direct part has a dip at x = {mode.x_direct_dip:.2g}, "
            f"a factor {factor:.1f} from it."
        )
    elif not np.isnan(mode.x_dip):
        yield (
            f"{sentence} The dip near it, at x = {mode.x_dip:.2g}, is not in the direct part: it "
            f"comes from restoring momentum, which cancels a bump at x = {mode.x_cancellation:.2g}."
        )
    else:
        yield f"{sentence} Neither φ nor its direct part has a significant dip near it."
    table = mellin.tabulate_mode_data(scan, mode.x_mode).dropna(subset="x_direct_dip")
    if len(rows := table[table.data.isin(scan.plan.names)].head(_MAX_SENTENCES)):
        items = ", ".join(f"{row.data} (x = {row.x_direct_dip:.2g})" for row in rows.itertuples())
        distance = f"within a factor {mellin.MAX_X_RATIO:g} of the mode"
        yield f"Single data sets whose direct part has a dip {distance}: {items}."


def _describe_blind_spots(scan: Scan, max_count: int) -> Iterator[str]:
    by_range: dict[str, list[XInterval]] = {}
    for spot in diagnostics.find_blind_spots(scan):
        by_range.setdefault(format_x_range(spot.x_min, spot.x_max), []).append(spot)
    if not by_range:
        yield "No blind spot was found at the evaluated x."
    for x_range, spots in list(by_range.items())[:max_count]:
        players = ", ".join(spot.player for spot in spots)
        yield f"Blind spot: the data are insensitive to {players} at {x_range}."
    yield from _describe_remainder(len(by_range) - max_count, "ranges of x with blind spots")


def _describe_tensions(scan: Scan, tensions: list[Tension], max_count: int) -> Iterator[str]:
    if not tensions:
        yield (
            f"No tension: no move of one player lowers χ² significantly, by more than "
            f"{MIN_FALL:g}, for any data set or for all."
        )
    kind = "Tension" if scan.set.has_band else "Hint of tension (no band was evaluated)"
    for tension in tensions[:max_count]:
        data = "all data" if tension.data == ALL else tension.data
        sentence = (
            f"{kind}: {_format_location(tension)} is pulled {tension.direction} by {data}. At "
            f"x = {tension.x:.2g} the move directly changes that χ² by "
            f"{format_number(tension.change, tension.change_error)}"
        )
        if tension.data != ALL:
            sentence += f", and that of all data by {format_number(tension.direct_change_in_all)}"
        if scan.plan.rules.sum_rules != "none":
            sentence += f" ({format_number(tension.change_in_all)} with the sum rules)"
        if tension.against:
            sentence += f". Against it: {format_effects(tension.against)}"
        if tension.other_moves:
            sentence += f". The same pull shows as {', '.join(tension.other_moves)}"
        yield f"{sentence}."
    yield from _describe_remainder(len(tensions) - max_count, "tensions")


def _describe_negative_values(scan: Scan) -> Iterator[str]:
    """Explain the lowest value, and name every other player that has a negative one."""
    intervals = diagnostics.find_negative_values(scan)
    if not intervals:
        return
    lowest_by_player: dict[str, XInterval] = {}
    for interval in intervals:
        lowest_by_player.setdefault(interval.player, interval)
    lowest, *others = lowest_by_player.values()
    sentence = f"φ is negative for {_format_location(lowest)}, down to "
    sentence += format_number(lowest.phi, lowest.total_error)
    if scan.plan.rules.sum_rules != "none":
        sentence += f" (direct part {format_number(lowest.direct)})"
    if lowest.direct > 0:
        sentence += ", because of the sum rules"
    elif partner := diagnostics.find_compensated_player(scan, lowest):
        sentence += f", where it offsets the bump of {partner}"
    yield f"{sentence}."
    if others:
        items = (f"{_format_location(i)} (down to {format_number(i.phi)})" for i in others)
        yield f"φ is also negative for {', '.join(items)}."
    remaining_count = len(intervals) - len(lowest_by_player)
    yield from _describe_remainder(remaining_count, "ranges of x with negative φ")


def describe_folds(table: pd.DataFrame) -> Iterator[str]:
    """Describe `Folds.table`."""
    means = table.groupby("choice")[["direct", "distance"]].mean()
    chosen = table[table.choice == "chosen"]
    yield (
        f"The {chosen.fold.max()} chosen folds, of {chosen.points.min()} to {chosen.points.max()} "
        f"points, are at a mean distance of {means.direct['chosen']:.3f} from all data in the "
        f"direct part, and of {means.distance['chosen']:.3f} in φ."
    )
    if "given" in means.index:
        yield (
            f"The folds of the config's kfold are at {means.direct['given']:.3f} in the direct "
            f"part, and at {means.distance['given']:.3f} in φ."
        )


def describe_joint_games(games: JointGames) -> Iterator[str]:
    rows = games.band_table[games.band_table.data == ALL]
    if len(rows):
        coalition_count = max(result.evaluations for result in games.results)
        max_error = max(np.nanmax(result.errors[:, :, 0], initial=0) for result in games.results)
        accuracy = (
            f"sampled, which adds errors up to {format_number(max_error)}" if max_error else "exact"
        )
        if np.isinf(max_error):
            accuracy = "sampled, but too heavy-tailed for errors; set poles: linearize"
        yield (
            f"{len(rows)} players from {coalition_count:,} of their 2^{len(rows)} coalitions: "
            f"the values on all data are {accuracy}."
        )
        rows = rows[rows.tail_share <= MAX_TAIL_SHARE]
        if len(rows):
            yield f"The largest direct parts: {_format_players(rows.nlargest(3, 'direct'))}."
        limits = np.maximum(diagnostics.MIN_PHI, diagnostics.SIGNIFICANCE * rows.direct_error)
        if len(negative := rows[rows.direct < -limits].nsmallest(3, "direct")):
            yield f"The most negative: {_format_players(negative)}."
    linearized = np.array([result.linearized for result in games.results])
    dropped = np.array([result.dropped for result in games.results])
    yield from _describe_poles(games.plan.names, linearized, dropped, "members")


def _format_players(rows: pd.DataFrame) -> str:
    return ", ".join(
        f"{row.player} at x = {row.x:.2g} ({format_number(row.direct, row.direct_error)}, "
        f"with φ = {format_number(row.median)})"
        for row in rows.itertuples()
    )
