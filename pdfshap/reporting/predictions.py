"""The figures and the report of `pdfshap predictions`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from pdfshap.reporting.figures import StyledFigure, apply_style
from pdfshap.reporting.labels import format_dataset_label, format_dataset_labels
from pdfshap.reporting.page import Page
from pdfshap.studies.chi2 import TOTAL
from pdfshap.studies.loading import StudyInputs
from shapcore.runtime.reporting.style import COLORS

_DRAWN_DATASET_COUNT = 3


def _summarize_chi2(chi2: pd.DataFrame) -> pd.DataFrame:
    by_dataset = chi2.groupby(["pdf", "data", "points"], sort=False).chi2_per_point
    return by_dataset.agg(["median", "min", "max"]).reset_index()


@apply_style
def draw_chi2(chi2: pd.DataFrame) -> Figure:
    """Draw the median and the range over one set's members of each data set's χ² per point."""
    summary = _summarize_chi2(chi2)
    figure = StyledFigure(figsize=(8, 1 + 0.2 * len(summary)))
    axes, rows = figure.subplots(), np.arange(len(summary))
    colors = ["black" if name == TOTAL else COLORS[0] for name in summary.data]
    axes.axvline(1, color="0.7", linewidth=0.8)
    axes.hlines(rows, summary["min"], summary["max"], colors, alpha=0.4, linewidth=4)
    axes.scatter(summary["median"], rows, c=colors, zorder=3)
    axes.set_yticks(rows, format_dataset_labels(summary.data.tolist()), size=9)
    axes.set(xlim=(0, None), ylim=(len(rows) - 0.4, -0.6))
    axes.set_xlabel("χ² per point", loc="center")
    axes.tick_params(axis="y", which="both", length=0)
    axes.grid(axis="y", color="0.92", linestyle="-")
    axes.set_axisbelow(True)
    return figure


@apply_style
def draw_dataset(table: pd.DataFrame) -> Figure:
    """Draw one data set's rows of the predictions, and below them any pulls of the data."""
    summary = table.groupby("point").prediction.agg(["median", "min", "max"])
    data = table.drop_duplicates("point").set_index("point").dropna(subset="value")
    figure = StyledFigure(figsize=(9, 4.6))
    ratios = [2, 1] if len(data) else [1]
    panels = figure.subplots(len(ratios), sharex=True, squeeze=False, height_ratios=ratios)[:, 0]
    style = {"color": COLORS[0], "alpha": 0.4, "linewidth": 4}
    panels[0].vlines(summary.index, summary["min"], summary["max"], **style)
    panels[0].plot(summary["median"], "_", color=COLORS[0], markersize=9, label="members")
    if len(data):
        panels[0].errorbar(data.index, data.value, data.error, fmt="k.", linewidth=1, label="data")
        pulls = summary.sub(data.value, axis=0).div(data.error, axis=0)
        panels[1].axhline(0, color="0.7", linewidth=0.8)
        panels[1].vlines(pulls.index, pulls["min"], pulls["max"], **style)
        panels[1].plot(pulls["median"], ".", color=COLORS[0])
        panels[1].set_ylabel("difference / error", loc="center", size="small")
    panels[0].set_title(format_dataset_label(table.data.iloc[0]), loc="left", size="medium")
    panels[0].legend()
    panels[-1].set_xlabel("point", loc="center")
    panels[-1].xaxis.set_major_locator(MaxNLocator(integer=True, min_n_ticks=1))
    return figure


def _select_drawn_datasets(table: pd.DataFrame, chi2: pd.DataFrame) -> list[str]:
    """Return the data sets with the largest excess of χ², and the first observables."""
    medians = chi2[chi2.data != TOTAL].groupby("data")[["chi2", "points"]].median()
    excess = (medians.chi2 - medians.points).sort_values(ascending=False)
    observables = table.data[table.value.isna()].unique()
    return [*excess.index[:_DRAWN_DATASET_COUNT], *observables[:_DRAWN_DATASET_COUNT]]


def build_page(
    source: StudyInputs, findings: Sequence[str], table: pd.DataFrame, chi2: pd.DataFrame
) -> Page:
    page = Page("The members' predictions and χ²", source, findings)
    if len(chi2):
        page.report.add_section(
            "χ² of each data set",
            "The total includes the correlations between data sets, so it is not their sum.",
        )
        caption = "The median and the full range over the members."
        for label, rows in chi2.groupby("pdf", sort=False):
            page.add_set_figure(label, "chi2", draw_chi2(rows), caption)
        caption = "χ² per point over the members; chi2.parquet has each member."
        page.add_table("chi2", _summarize_chi2(chi2), caption, rows_per_set=100)
    page.report.add_section(
        "Predictions",
        "These are the data sets whose χ² exceeds their number of points most, and the first "
        "observables. predictions.parquet has all.",
    )
    caption = "The median and the full range over the members. Error bars omit the correlations."
    for label, rows in table.groupby("pdf", sort=False):
        for index, name in enumerate(_select_drawn_datasets(rows, chi2[chi2.pdf == label]), 1):
            figure = draw_dataset(rows[rows.data == name])
            page.add_set_figure(label, f"predictions{index}", figure, caption)
    return page
