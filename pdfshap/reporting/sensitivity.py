"""The figures and the report sections on L2 sensitivity."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pdfshap.reporting.figures import (
    Curve,
    StyledFigure,
    apply_style,
    draw_curves,
    draw_profiles,
    get_line_style,
)
from pdfshap.reporting.labels import format_dataset_labels, format_player
from pdfshap.reporting.page import Page
from pdfshap.studies.scan import Scan
from pdfshap.studies.sensitivity import SensitivityMap, compare_with_shapley
from pdfshap.studies.tails import MAX_TAIL_SHARE

_OVERVIEW_CURVE_COUNT = 10
_LEADER_COUNT = 4  # of each measure, in the figure of one player
_AXIS_LABEL = "$L_2$ sensitivity (Δχ²)"


def _find_leaders(sensitivity: SensitivityMap, values: np.ndarray, count: int) -> list[int]:
    """Return the subsets of the `count` data sets with the largest values[x, subset, ...]."""
    peaks = np.nan_to_num(values).swapaxes(0, 1).reshape(values.shape[1], -1).max(axis=1)
    order = np.argsort(-peaks[sensitivity.dataset_slice], kind="stable")
    return (sensitivity.group_count + order[:count]).tolist()


def _find_overview_leaders(sensitivity: SensitivityMap) -> list[int]:
    return _find_leaders(sensitivity, abs(sensitivity.values), _OVERVIEW_CURVE_COUNT)


def _make_curves(
    sensitivity: SensitivityMap,
    subsets: Sequence[int],
    values: np.ndarray,
    errors: np.ndarray | None = None,
) -> list[Curve]:
    """The data sets of the overview have the same color in every figure."""
    labels, curves = format_dataset_labels(sensitivity.names), []
    color_order = list(dict.fromkeys([*_find_overview_leaders(sensitivity), *subsets]))
    for index in subsets:
        center, band = values[:, index], None
        if errors is not None and errors.any():
            band = center - errors[:, index], center + errors[:, index]
        curves.append(Curve(labels[index], center, get_line_style(color_order.index(index)), band))
    return curves


def draw_overview(sensitivity: SensitivityMap) -> Figure:
    """Draw the data sets with the largest sensitivities, in one panel for each player."""
    curves = _make_curves(sensitivity, _find_overview_leaders(sensitivity), sensitivity.values)
    return draw_profiles(sensitivity.x, sensitivity.players, curves, _AXIS_LABEL)


@apply_style
def draw_player(sensitivity: SensitivityMap, scan: Scan, player: str) -> Figure:
    """Draw the sensitivity above the direct φ, for the data sets that lead in either."""
    column = sensitivity.players.index(player)
    direct = np.where(scan.tail_shares <= MAX_TAIL_SHARE, scan.direct.median, np.nan)
    leaders = [
        index
        for values in (abs(sensitivity.values), direct)
        for index in _find_leaders(sensitivity, values[..., column], _LEADER_COUNT)
    ]
    subsets = list(dict.fromkeys(leaders))
    figure = StyledFigure(figsize=(10, 6.2))
    upper, lower = figure.subplots(2, sharex=True)
    curves = _make_curves(sensitivity, subsets, sensitivity.values, sensitivity.errors)
    lines = draw_curves(upper, sensitivity.x, curves, column)
    curves = _make_curves(sensitivity, subsets, direct, scan.direct.total_error)
    draw_curves(lower, sensitivity.x, curves, column)
    upper.set_title(f"{format_player(player)} at $Q_0$ = {scan.set.pdf.q0:.3g} GeV", loc="left")
    upper.set_ylabel(_AXIS_LABEL, loc="center")
    lower.set_ylabel("direct part of φ", loc="center")
    lower.set_xlabel("$x$", loc="center")
    figure.legend(handles=lines, loc="outside right center")
    return figure


def add_sections(page: Page, maps: Sequence[SensitivityMap], scans: Sequence[Scan]) -> None:
    """Add the sensitivities of each set, and their comparison with the φ of its scan."""
    page.report.add_section(
        "Which data pull on what",
        "The L2 sensitivity is the change of a data set's χ² when one flavor at one x rises by one "
        "sigma, and everything else follows the correlations of the set's members. A positive "
        "value means that the data prefer less. Opposite signs show a tension.",
    )
    for sensitivity in maps:
        caption = "The data sets with the largest sensitivities, at the starting scale."
        page.add_set_figure(sensitivity.label, "sensitivity", draw_overview(sensitivity), caption)
    page.report.add_section(
        "L2 beside φ",
        "L2 is a slope along the set's correlated direction, and the direct part of φ is a "
        "curvature under a local bump. Data that are fitted well can thus have a large φ and no "
        "L2, and data can have an L2 where only correlations connect them to the flavor.",
    )
    caption = (
        "The data sets that lead in either measure. Any bands are the standard errors from the "
        "number of replicas. φ is omitted where the bump's far tails dominate it."
    )
    tables = []
    for sensitivity, scan in zip(maps, scans, strict=True):
        significant = compare_with_shapley(sensitivity, scan).significant
        tables.append(significant.drop_duplicates(["data", "player"]))
        for index, player in enumerate(dict.fromkeys(["g", *significant.player[:1]]), start=1):
            figure = draw_player(sensitivity, scan, player)
            page.add_set_figure(sensitivity.label, f"sensitivity_and_phi{index}", figure, caption)
    table = pd.concat(tables).sort_values("value", key=abs, ascending=False)
    caption = "The peak of each data set and flavor that exceeds one unit and three errors."
    table = table.rename(columns={"value": "L2"})
    hidden = ["phi", "direct_error", "direct_odd_error", "tail_share"]
    page.add_table("sensitivity", table, caption, hidden, rows_per_set=15)
