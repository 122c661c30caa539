"""The figures of a scan."""

from collections.abc import Sequence

import numpy as np
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from pdfshap.games.game import Part
from pdfshap.games.perturbation import DIRECTIONS
from pdfshap.reporting import figures
from pdfshap.reporting.figures import ALL_DATA_STYLE, Curve, StyledFigure, get_line_style
from pdfshap.reporting.labels import format_dataset_labels
from pdfshap.studies.diagnostics import mask_tails
from pdfshap.studies.groups import Group
from pdfshap.studies.mellin import analyze_mode
from pdfshap.studies.profiles import compute_profile
from pdfshap.studies.scan import Band, Scan
from pdfshap.studies.tails import MAX_TAIL_SHARE
from shapcore.runtime.reporting.style import escape_mathtext

PART_LABELS = {"value": "φ", "direct": "direct part of φ", "sum_rule": "sum-rule part of φ"}
_DIRECT_STYLE = {"linestyle": "--", "linewidth": 1.2, "fillstyle": "none"}
_MAX_DATASET_ROWS = 8


def draw_value_map(scan: Scan, part: str, peers: Sequence[Scan] = ()) -> Figure:
    """Draw one of `PART_LABELS` on all data, in colors that cover all parts and all `peers`."""
    phi, direct = scan.phi.median[:, 0], scan.direct.median[:, 0]
    values = {"value": phi, "direct": direct, "sum_rule": phi - direct}[part]
    bands = [band for s in (scan, *peers) for band in (s.phi, s.direct)]
    colors = figures.make_signed_colors(np.array([values, *(band.median[:, 0] for band in bands)]))
    label, hatched = f"{PART_LABELS[part]}, in units of χ²", scan.tail_shares[:, 0] > MAX_TAIL_SHARE
    return figures.draw_heat_map(scan.x, scan.players, values, label, colors, hatched)


def draw_relative_width(scan: Scan) -> Figure:
    colors = {"cmap": "YlOrBr", "norm": LogNorm(0.003, 1, clip=True)}
    return figures.draw_heat_map(scan.x, scan.players, scan.relative_width, "relative band", colors)


def draw_odd_part(scan: Scan) -> Figure:
    """Draw the direct odd part on all data, hatched where it is within its total error of zero."""
    odd, error = scan.direct_odd.median[:, 0], scan.direct_odd.total_error[:, 0]
    label, hatched = "direct odd part, in units of χ²", abs(odd) < error
    return figures.draw_heat_map(scan.x, scan.players, odd, label, hatched=hatched)


def _make_curve(label: str, band: Band, cells: tuple, style: dict) -> Curve:
    center, error = band.median[cells], band.total_error[cells]
    return Curve(label, center, style, (center - error, center + error))


def draw_bands(scans: Sequence[Scan]) -> Figure:
    curves, all_data = [], np.s_[:, 0]
    for index, scan in enumerate(scans):
        label, style = escape_mathtext(scan.label), get_line_style(index)
        curves.append(_make_curve(label, scan.phi, all_data, style))
        if scan.plan.rules.sum_rules != "none":
            direct = scan.direct.median[all_data]
            curves.append(Curve(f"{label}, direct part", direct, style | _DIRECT_STYLE))
    return figures.draw_profiles(scans[0].x, scans[0].players, curves, "φ")


def draw_single_flavor(scan: Scan) -> Figure:
    curves = []
    for index, direction in enumerate(DIRECTIONS):
        cells, style = np.s_[:, 0, index], get_line_style(2 * index)
        curves.append(_make_curve(f"moved {direction}", scan.single[Part.FULL], cells, style))
        if scan.plan.rules.sum_rules != "none":
            direct = scan.single[Part.DIRECT].median[cells]
            curves.append(Curve(f"moved {direction}, direct part", direct, style | _DIRECT_STYLE))
    return figures.draw_profiles(scan.x, scan.players, curves, "Δχ²")


@figures.apply_style
def draw_dataset_maps(scan: Scan) -> Figure:
    """Draw, for each player, the direct part of the data sets that have most of it at some x."""
    direct = scan.direct.median[:, scan.dataset_slice]
    is_tail = scan.tail_shares[:, scan.dataset_slice] > MAX_TAIL_SHARE
    labels, colors = format_dataset_labels(scan.plan.names), figures.make_signed_colors(direct)
    row_count = min(_MAX_DATASET_ROWS, len(labels))
    figure = StyledFigure(figsize=(13, 2.6 + 0.95 * row_count))
    positive = np.nan_to_num(mask_tails(scan, scan.direct.median)[:, scan.dataset_slice]).clip(0)
    # Shares at each x, so that one tall peak does not select every row.
    shares = positive / np.maximum(positive.sum(axis=1, keepdims=True), 1)
    for player, axes in enumerate(figures.make_player_panels(figure, scan.players, 2)):
        rows = np.argsort(-shares[..., player].max(axis=0), kind="stable")[:row_count]
        rows = rows[np.argsort(positive[:, rows, player].argmax(axis=0), kind="stable")]
        cells = np.s_[:, rows, player]
        row_labels = [labels[row] for row in rows]
        mesh = figures.draw_cells(axes, scan.x, direct[cells], row_labels, colors, is_tail[cells])
        axes.tick_params(labelsize=9)
    figures.add_color_bar(figure, mesh, figure.axes, PART_LABELS["direct"], aspect=45)
    return figure


@figures.apply_style
def draw_gluon(scan: Scan) -> Figure:
    """Draw the gluon's φ above its relative band, and mark the x of the N = 2 mode."""
    figure = StyledFigure(figsize=(8, 5.8))
    top, bottom = figure.subplots(2, sharex=True, height_ratios=(3, 1.2))
    gluon, mode = scan.players.index("g"), analyze_mode(scan)
    curves = [_make_curve("φ", scan.phi, np.s_[:, 0], get_line_style(0))]
    if scan.plan.rules.sum_rules != "none":
        style = get_line_style(1) | _DIRECT_STYLE
        curves.append(_make_curve("direct part", scan.direct, np.s_[:, 0], style))
    figures.draw_curves(top, scan.x, curves, gluon)
    figures.draw_curves(
        bottom, scan.x, [Curve("", 100 * scan.relative_width, ALL_DATA_STYLE)], gluon
    )
    if scan.x[0] <= mode.x_mode <= scan.x[-1]:
        color = get_line_style(2)["color"]
        for axes in top, bottom:
            axes.axvspan(mode.x_low, mode.x_high, color=color, alpha=0.2, linewidth=0)
            axes.axvline(mode.x_mode, color=color, label=f"$N = 2$ mode, $x$ = {mode.x_mode:.3f}")
        if scan.plan.rules.sum_rules == "n3fit":
            label = f"rescaling cancels the bump, $x$ = {mode.x_cancellation:.3f}"
            top.axvline(mode.x_cancellation, color="0.3", linestyle=":", label=label)
    top.set_ylabel("gluon φ, in units of χ²", loc="center")
    top.set_title(escape_mathtext(scan.label), loc="left", size="medium")
    top.legend(loc="upper left")
    if (scan.relative_width[:, gluon] > 0).any():
        bottom.set_yscale("log")
        bottom.yaxis.set_major_formatter("{x:g}")
        bottom.yaxis.set_minor_formatter("")
    bottom.set_ylabel("gluon band, %", loc="center")
    bottom.set_xlabel("$x$", loc="center")
    return figure


def draw_group_profiles(scan: Scan, groups: Sequence[Group]) -> Figure:
    """Draw the direct part of each group beside that of all data."""
    curves = [Curve("all data", scan.direct.median[:, 0], ALL_DATA_STYLE)]
    for index, group in enumerate(groups):
        label = escape_mathtext(group.name.removeprefix(f"{group.kind}:"))
        direct = scan.direct.median[:, scan.plan.groups.index(group)]
        curves.append(Curve(label, direct, get_line_style(index)))
    return figures.draw_profiles(scan.x, scan.players, curves, PART_LABELS["direct"])


def draw_fold_profiles(scan: Scan, folds: Sequence[Group]) -> Figure:
    """Draw the direct part per data point of each fold beside that of all data."""
    direct = scan.direct.median
    curves = [Curve("all data", compute_profile(scan, direct, scan.plan.groups[0]), ALL_DATA_STYLE)]
    for index, fold in enumerate(folds):
        profile = compute_profile(scan, direct, fold)
        curves.append(Curve(f"fold {index + 1}", profile, get_line_style(index)))
    return figures.draw_profiles(scan.x, scan.players, curves, "direct φ per point")
