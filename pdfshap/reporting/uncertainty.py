"""The figures and the report sections on the sources of a PDF uncertainty."""

import math
from collections.abc import Sequence
from functools import partial
from itertools import batched, groupby, pairwise

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pdfshap.reporting.ensemble_findings import format_region
from pdfshap.reporting.figures import StyledFigure, apply_style, get_line_style
from pdfshap.reporting.labels import format_dataset_label, format_player
from pdfshap.reporting.page import Page
from pdfshap.studies.uncertainty import VarianceBreakdown

MAX_PANELS = 6
_MAX_POINT_FIGURES = 6
_SHARE_LABEL = "share of the variance (%)"


def _draw_share_matrix(axes: Axes, breakdown: VarianceBreakdown) -> None:
    """Draw percentages [player, region], with the sums over regions in a last column."""
    with_sums, errors = 100 * np.array(breakdown.average_shares())
    shares = with_sums[:, :-1]
    limit = float(abs(shares).max(initial=1.0))
    axes.pcolormesh(shares, cmap="RdBu", vmin=-limit, vmax=limit)
    player_count, region_count = shares.shape
    for (row, column), value in np.ndenumerate(with_sums):
        is_sum = column == region_count
        if not is_sum and abs(value) < 0.5:
            continue
        color = "white" if abs(value) > 0.6 * limit and not is_sum else "black"
        write = partial(axes.text, column + 0.5, color=color, ha="center", va="center")
        text, weight = f"{value:z.0f}".replace("-", "−"), "bold" if is_sum else "normal"
        write(row + (0.38 if errors.any() else 0.5), text, weight=weight, size=10)
        if errors.any():
            write(row + 0.8, f"± {max(errors[row, column], 1):.0f}", size=7)
    axes.axvline(region_count, color="black", linewidth=0.8)
    labels = [*(f"{bound:g}" for bound in breakdown.x_bounds), "sum"]
    rotation = 90 if region_count > 6 else 0
    axes.set_xticks([*range(region_count + 1), region_count + 0.6], labels, rotation=rotation)
    axes.set_yticks(np.arange(player_count) + 0.5, list(map(format_player, breakdown.players)))
    axes.set(xlim=(0, region_count + 1), ylim=(player_count, 0))
    axes.set_xlabel("$x$", loc="center")
    axes.minorticks_off()
    axes.tick_params(length=0)
    axes.tick_params(axis="x", labelsize="small")
    axes.set_title(format_dataset_label(breakdown.observable), loc="left", size="medium")


@apply_style
def draw_shares(breakdowns: Sequence[VarianceBreakdown]) -> Figure:
    """Draw the mean share of each flavor and region, in one panel for each observable."""
    row_count = math.ceil(len(breakdowns) / 3)
    column_count = math.ceil(len(breakdowns) / row_count)
    figure = StyledFigure(figsize=(0.4 + 4.2 * column_count, 0.3 + 3.8 * row_count))
    for index, breakdown in enumerate(breakdowns, start=1):
        _draw_share_matrix(figure.add_subplot(row_count, column_count, index), breakdown)
    figure.suptitle("Share of the PDF variance (%)", size="medium")
    return figure


def _draw_stacks(axes: Axes, points: np.ndarray, shares: np.ndarray, labels: Sequence[str]) -> None:
    """Stack shares[point, label]: positive ones upward from zero, and negative ones downward."""
    tops, bottoms = np.zeros((2, len(points)))
    for index, (label, heights) in enumerate(zip(labels, 100 * shares.T, strict=True)):
        starts = np.where(heights >= 0, tops, bottoms)
        axes.bar(points, heights, 0.85, starts, color=get_line_style(index)["color"], label=label)
        tops, bottoms = tops + heights.clip(min=0), bottoms + heights.clip(max=0)
    axes.use_sticky_edges = False
    axes.axhline(0, color="black", linewidth=0.8)
    axes.set_ylabel(_SHARE_LABEL, loc="center", size="small")
    axes.legend(loc="center left", bbox_to_anchor=(1, 0.5))


@apply_style
def draw_points(breakdown: VarianceBreakdown) -> Figure:
    """Draw each point's shares, summed by flavor and by region."""
    figure = StyledFigure(figsize=(10, 6))
    upper, lower = figure.subplots(2, sharex=True)
    players = list(map(format_player, breakdown.players))
    regions = [format_region(*bounds) for bounds in pairwise(breakdown.x_bounds)]
    _draw_stacks(upper, breakdown.points, breakdown.shares.sum(axis=2), players)
    _draw_stacks(lower, breakdown.points, breakdown.shares.sum(axis=1), regions)
    upper.set_title(format_dataset_label(breakdown.observable), loc="left", size="medium")
    lower.set_xlabel("point", loc="center")
    lower.xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    lower.tick_params(axis="x", which="minor", length=0)
    return figure


def add_sections(page: Page, breakdowns: Sequence[VarianceBreakdown]) -> None:
    """Add the shares and the total uncertainties of each set's observables."""
    page.report.add_section(
        "Sources of the uncertainty, by flavor and x",
        "Each flavor in each region of x, at the starting scale, is a player. A coalition's value "
        "is the variance of the prediction when only its players follow the set's members. The "
        "Shapley values add up to the PDF variance. A negative one belongs to a player that is "
        "anticorrelated with the others, and so reduces the uncertainty.",
    )
    for label, group in groupby(breakdowns, key=lambda breakdown: breakdown.label):
        of_set = list(group)
        caption = (
            "For an observable with several points, the mean of their shares. Any errors are from "
            "the finite number of replicas, and from sampling the coalitions of large games."
        )
        for index, panels in enumerate(batched(of_set, MAX_PANELS, strict=False), start=1):
            page.add_set_figure(label, f"variance_shares{index}", draw_shares(panels), caption)
        distributions = [breakdown for breakdown in of_set if len(breakdown.points) > 1]
        caption = "The shares of each point. Positive and negative ones add up to 100%."
        for index, breakdown in enumerate(distributions[:_MAX_POINT_FIGURES], start=1):
            page.add_set_figure(label, f"variance_points{index}", draw_points(breakdown), caption)
    totals = pd.concat([breakdown.tabulate_totals() for breakdown in breakdowns])
    page.add_table("uncertainties", totals, "The central predictions and their PDF uncertainties.")
