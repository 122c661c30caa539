"""Figures of the studies that compare taggers: `grid`, `reduction` and `robustness`."""

from copy import replace

import numpy as np
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from shapcore.errors import InputError, suggest_name
from shapcore.runtime.reporting.style import escape_mathtext
from toptag.reporting.axes import add_color_bar, draw_matrix, label_cells, label_rows
from toptag.reporting.canvas import apply_style, create_figure, create_panels, set_heading
from toptag.reporting.figures.performance import draw_roc, label_roc_axes
from toptag.reporting.figures.shap_values import (
    MAX_SHOWN_FEATURES,
    compute_bar_height,
    draw_ranking,
)
from toptag.reporting.text import (
    format_class,
    format_matching_label,
    format_phase_space,
    format_symbol,
)
from toptag.studies.grid import GridPoint, GridStudy
from toptag.studies.reduction import ReductionStudy
from toptag.studies.robustness import RobustnessStudy

_MAX_LABELED_CELLS = 16  # in each row


@apply_style
def plot_grid(study: GridStudy, background: str | None = None) -> Figure:
    """Plot the AUC of each feature set and grooming, in a panel for each matching.

    Args:
        study: The result of the study `grid`.
        background: One of the grid's backgrounds; by default the first.
    """
    grid = study.grid
    background = background or grid.backgrounds[0]
    if background not in grid.backgrounds:
        hint = suggest_name(background, grid.backgrounds)
        raise InputError(f"background: the grid has no {background!r}; {hint}")
    figure, panels = create_panels(study.phase_space, len(grid.matches), 4, 4, share_y=True)
    figure.set_figwidth(max(6.4, 3.2 * min(len(panels), 4)))
    positions = np.arange(len(grid.sets))
    set_labels = [r"$\tau$" if name == "tau" else escape_mathtext(name) for name in grid.sets]
    for axes, match in zip(panels, grid.matches, strict=True):
        for index, grooming in enumerate(grid.groomings):
            points = (GridPoint(background, match, name, grooming) for name in grid.sets)
            aucs = (study.performance[point].auc for point in points)
            value, error = np.array([(auc.value, auc.error) for auc in aucs]).T
            x = positions + 0.22 * (index - (len(grid.groomings) - 1) / 2)
            axes.errorbar(x, value, error, fmt="os^"[index], ms=4, lw=1, label=grooming)
        axes.set_xticks(positions, set_labels)
        axes.set_xticks([], minor=True)
        axes.set(xlabel="Feature set", xlim=(-0.6, len(positions) - 0.4))
        axes.set_title(format_matching_label(match), fontsize="medium")
    panels[0].set_ylabel(f"AUC, top against {format_class(background)}")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure


@apply_style
def plot_reduced_rocs(study: ReductionStudy) -> Figure:
    """Plot the ROC curve of the reduced tagger for each matching."""
    figure = create_figure(study.phase_space)
    axes = figure.subplots()
    for match, pair in study.pairs.items():
        draw_roc(axes, pair.reduced.test, format_matching_label(match))
    label_roc_axes(axes, "top", format_class(pair.reduced.test.jets.class_names[0]))
    return figure


@apply_style
def plot_importance_by_matching(study: ReductionStudy) -> Figure:
    """Plot the mean absolute SHAP values of the reduced tagger for each matching."""
    bar_count = min(max(len(pair.importance) for pair in study.pairs.values()), MAX_SHOWN_FEATURES)
    figure, panels = create_panels(
        study.phase_space, len(study.pairs), 4, compute_bar_height(bar_count)
    )
    figure.set_figwidth(max(6.4, 3.2 * min(len(panels), 4)))
    for axes, (match, pair) in zip(panels, study.pairs.items(), strict=True):
        names = list(pair.importance)[:bar_count]
        draw_ranking(axes, list(map(format_symbol, names)), [pair.importance[n] for n in names])
        axes.set_xlabel("Mean |SHAP value| [log-odds]", fontsize="small")
        axes.set_title(format_matching_label(match), fontsize="medium")
    upper_limit = max(axes.get_xlim()[1] for axes in panels)
    for axes in panels:
        axes.set_xlim(0, upper_limit)
    return figure


@apply_style
def plot_dropped_correlations(study: ReductionStudy) -> Figure:
    """Plot the correlations of the features that `combined` drops (red) and their partners."""
    names, matrix = list(study.correlation), study.correlation.to_numpy()
    if not names:
        raise InputError("no feature was dropped for its correlation; lower max_correlation")
    figure = create_figure(replace(study.phase_space, match=study.loosest_match), 7.6, 6.6)
    axes = figure.subplots()
    image = draw_matrix(axes, matrix, list(map(format_symbol, names)), "RdBu_r", Normalize(-1, 1))
    if len(names) <= _MAX_LABELED_CELLS:
        label_cells(axes, matrix, np.abs(matrix) > 0.6, ".2f", "x-small")
    for name, *labels in zip(names, axes.get_xticklabels(), axes.get_yticklabels(), strict=True):
        for label in labels:
            label.set_color("C2" if name in study.dropped_features else "black")
    add_color_bar([axes], image, "Correlation", 0.02, shrink=0.9)
    return figure


@apply_style
def plot_robustness(study: RobustnessStudy) -> Figure:
    """Plot the AUC for each pair of a training sample and a test sample."""
    tests = [test for test in study.tests if test.metrics]
    figure = create_figure(study.phase_space, 9, compute_bar_height(len(tests)))
    set_heading(figure, f"nominal: {format_phase_space(study.phase_space)}")
    axes = figure.subplots()
    for row, test in enumerate(tests):
        auc, style = test.metrics["AUC"], "sC1" if test.trained_on == test.tested_on else "oC0"
        axes.errorbar(auc.value, row, xerr=auc.error, fmt=style)
    label_rows(axes, [escape_mathtext(f"{t.trained_on} → {t.tested_on}") for t in tests])
    axes.set(xlabel="AUC", ylim=(len(tests) - 0.5, -0.5))
    return figure
