"""Figures of the SHAP values of many jets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure

from shapcore.errors import InputError, suggest_name
from toptag.explanation.feature_groups import GroupSummary
from toptag.explanation.ranking import RankedValue
from toptag.explanation.summary import ShapSummary
from toptag.reporting.axes import add_color_bar, draw_matrix, find_axis_range, label_rows
from toptag.reporting.canvas import apply_style, create_figure, create_panels
from toptag.reporting.figures.arguments import accept_analysis
from toptag.reporting.text import format_axis_label, format_class, format_symbol

MAX_SHOWN_FEATURES = 15
_DOT_COUNT = 2000
_DEPENDENCE_PANELS = 6
_INTERACTION_DECADES = 3


def format_shap_label(prefix: str, summary: ShapSummary) -> str:
    """Return an axis label with the scale and, for several outputs, the class."""
    if summary.is_multiclass:
        prefix += f" for {format_class(summary.label)}"
    return f"{prefix} [{summary.scale}]"


def compute_bar_height(bar_count: int) -> float:
    """Return the height, in inches, of a figure with `bar_count` labeled rows."""
    return 1.4 + 0.28 * bar_count


def draw_ranking(axes: Axes, labels: Sequence[str], entries: Sequence[RankedValue]) -> None:
    """Draw a bar with its total error for each entry, the first on top."""
    values, errors = [entry.value for entry in entries], [entry.error for entry in entries]
    axes.barh(range(len(entries)), values, xerr=errors, error_kw={"linewidth": 1.2})
    label_rows(axes, labels)
    axes.set_ylim(len(entries) - 0.3, -0.7)


@accept_analysis(ShapSummary, "shap")
@apply_style
def plot_importance(summary: ShapSummary) -> Figure:
    """Plot the mean absolute SHAP value of the leading features. The errors include retraining."""
    names = summary.names[:MAX_SHOWN_FEATURES]
    figure = create_figure(summary.phase_space, height=compute_bar_height(len(names)))
    axes = figure.subplots()
    draw_ranking(axes, list(map(format_symbol, names)), [summary.importance[n] for n in names])
    axes.set_xlabel(format_shap_label("Mean |SHAP value|", summary))
    return figure


@accept_analysis(GroupSummary, "groups")
@apply_style
def plot_group_separation(summary: GroupSummary) -> Figure:
    """Plot how much each group of features separates the class from the other jets."""
    figure = create_figure(summary.phase_space, height=compute_bar_height(len(summary.members)))
    axes = figure.subplots()
    draw_ranking(axes, list(summary.separation), list(summary.separation.values()))
    axes.set_xlabel(f"Separation of {format_class(summary.label)} [{summary.scale}]")
    return figure


@contextmanager
def _seed_global_generator() -> Iterator[None]:
    """Make shap's jitter, which it draws from NumPy's global generator, reproducible."""
    state = np.random.get_state()  # noqa: NPY002
    np.random.seed(0)  # noqa: NPY002
    try:
        yield
    finally:
        np.random.set_state(state)  # noqa: NPY002


@accept_analysis(ShapSummary, "shap")
@apply_style
def plot_beeswarm(summary: ShapSummary) -> Figure:
    """Plot a dot for each leading feature of a sample of jets, colored by the feature's value."""
    import shap  # slow to import, and no other figure needs it

    rows = summary.sample_rows(_DOT_COUNT)
    is_defined = summary.features.iloc[rows].notna().any()
    names = [name for name in summary.names if is_defined[name]][:MAX_SHOWN_FEATURES]
    labels = list(map(format_symbol, names))
    explanation = shap.Explanation(
        summary.values.iloc[rows][names].to_numpy(),
        data=summary.features.iloc[rows][names].to_numpy(float),
        feature_names=labels,
    )
    figure = create_figure(summary.phase_space, height=max(3, compute_bar_height(len(names))))
    axes = figure.subplots()
    with _seed_global_generator():
        shap.plots.beeswarm(
            explanation, len(names), np.arange(len(names)), ax=axes, plot_size=None, show=False, s=6
        )
    label_rows(axes, labels[::-1])
    color_bar = figure.axes[-1]
    color_bar.set_ylabel("Feature value", loc="center")
    color_bar.minorticks_off()
    axes.tick_params(axis="x", which="both", top=False)
    axes.set_xlabel(format_shap_label("SHAP value", summary), fontsize="medium")
    return figure


@accept_analysis(ShapSummary, "shap")
@apply_style
def plot_dependence(summary: ShapSummary, features: Sequence[str] | None = None) -> Figure:
    """Plot SHAP values against their feature, colored by the feature that it interacts with most.

    Args:
        summary: The SHAP values.
        features: The features to plot; by default the six leading ones.
    """
    names = [features] if isinstance(features, str) else features
    used = [name for name, entry in summary.importance.items() if entry.value]
    names = names or (used or summary.names)[:_DEPENDENCE_PANELS]
    if unknown := [name for name in names if name not in summary.importance]:
        hint = suggest_name(unknown[0], summary.names)
        raise InputError(f"features: the tagger has no feature {unknown[0]!r}; {hint}")
    rows, phase_space = summary.sample_rows(_DOT_COUNT), summary.phase_space
    table, values = summary.features.iloc[rows], summary.values.iloc[rows]
    colormap = colormaps["viridis"].with_extremes(bad="0.7")
    figure, panels = create_panels(phase_space, len(names), share_y=True)
    for axes, name in zip(panels, names, strict=True):
        partner = summary.find_partner(name)
        x, color = table[name].to_numpy(float), table[partner].to_numpy(float)
        norm = find_axis_range(color, partner, 0.05).make_norm()
        dots = axes.scatter(
            x, values[name], 4, color, cmap=colormap, norm=norm, rasterized=True, plotnonfinite=True
        )
        add_color_bar([axes], dots, format_axis_label(partner, phase_space))
        axes.axhline(0, color="0.5", linewidth=0.8)
        x_range = find_axis_range(x, name)
        if not x_range.is_log:
            margin = 0.03 * (x_range.high - x_range.low)
            x_range = x_range._replace(low=x_range.low - margin, high=x_range.high + margin)
        x_range.apply_to(axes, "x")
        axes.set_xlabel(format_axis_label(name, phase_space))
        axes.tick_params(labelleft=True)
        axes.set_ylabel(format_shap_label("SHAP value", summary), fontsize="small")
    return figure


@accept_analysis(ShapSummary, "shap")
@apply_style
def plot_interactions(summary: ShapSummary) -> Figure:
    """Plot the interactions, with the main effects on the diagonal, and the correlations."""
    names = summary.names[:MAX_SHOWN_FEATURES]
    matrix = np.diag([summary.main_effects[name] for name in names])
    for pair, entry in summary.interactions.items():
        if set(pair) <= set(names):
            first, second = map(names.index, pair)
            matrix[first, second] = matrix[second, first] = entry.value
    high = matrix.max() or 1
    low = np.clip(matrix.min(), high / 10**_INTERACTION_DECADES, high / 10)
    labels = list(map(format_symbol, names))
    figure = create_figure(summary.phase_space, 12.9, 5.9)
    left, right = figure.subplots(1, 2)
    image = draw_matrix(left, matrix.clip(low), labels, "viridis", LogNorm(low, high))
    add_color_bar([left], image, format_shap_label("Mean |effect|", summary), 0.02, shrink=0.85)
    correlation = summary.correlation.loc[names, names].to_numpy()
    image = draw_matrix(right, correlation, labels, "RdBu_r", Normalize(-1, 1))
    add_color_bar([right], image, "Correlation", 0.02, shrink=0.85)
    return figure
