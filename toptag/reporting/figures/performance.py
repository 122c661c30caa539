"""Figures of how well a tagger separates the classes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize
from matplotlib.figure import Figure

from shapcore.errors import InputError
from toptag.explanation.classes import ClassSummary
from toptag.explanation.performance import PerformanceSummary, compute_efficiency_profile
from toptag.explanation.sculpting import MASS_BIN_COUNT, SculptingSummary
from toptag.reporting.axes import (
    add_color_bar,
    compute_fractions,
    draw_histogram,
    draw_matrix,
    find_axis_range,
    label_cells,
)
from toptag.reporting.canvas import apply_style, create_figure, create_panels
from toptag.reporting.figures.arguments import accept_analysis
from toptag.reporting.text import format_axis_label, format_baseline, format_class
from toptag.statistics import compute_effective_count
from toptag.training.metrics import ScoredJets, format_percent

_MIN_ROC_JETS = 3
_SCORE_BIN_COUNT = 25


def draw_roc(axes: Axes, scored: ScoredJets, label: str, **style: Any) -> None:
    """Draw the rejection against the efficiency, with its band, where background jets remain."""
    max_rejection = compute_effective_count(scored.background[1]) / _MIN_ROC_JETS
    points = [
        (point.efficiency, point.rejection.value, point.rejection.error)
        for point in scored.compute_working_points(np.linspace(0.05, 0.99, 48))
        if point.rejection.error is not None and point.rejection.value <= max_rejection
    ]
    efficiency, rejection, error = np.reshape(points, (-1, 3)).T
    (line,) = axes.plot(efficiency, rejection, label=f"{label}: AUC {scored.auc.estimate}", **style)
    # The band is symmetric in the logarithm, which keeps it positive where few jets pass.
    factor = np.exp(np.minimum(error / rejection, 2))
    axes.fill_between(
        efficiency, rejection / factor, rejection * factor, color=line.get_color(), alpha=0.2, lw=0
    )


def label_roc_axes(axes: Axes, signal: str, background: str) -> None:
    """Set the scales, the labels and the legend, after all curves are drawn."""
    highest = max(panel.dataLim.y1 for panel in axes.get_shared_y_axes().get_siblings(axes))
    axes.set_ylim(1, max(10, 2 * highest))
    axes.set(yscale="log", xlim=(0, 1))
    axes.set_xlabel(rf"Efficiency $\varepsilon_S$ for {signal} jets")
    axes.set_ylabel(rf"Rejection $1/\varepsilon_B$ of {background} jets")
    axes.legend(loc="best")


@accept_analysis(PerformanceSummary, "performance")
@apply_style
def plot_roc(summary: PerformanceSummary) -> Figure:
    """Plot the background rejection against the signal efficiency, with a two-feature baseline."""
    figure = create_figure(summary.phase_space)
    axes = figure.subplots()
    draw_roc(axes, summary.test, "tagger")
    if summary.baseline:
        draw_roc(axes, summary.baseline, format_baseline(summary.label), color="C3", linestyle="--")
    label_roc_axes(axes, format_class(summary.label), format_class(summary.background_name))
    return figure


@accept_analysis(ClassSummary, "classes")
@apply_style
def plot_pair_rocs(summary: ClassSummary) -> Figure:
    """Plot the ROC curves of each class against each other class."""
    names = summary.class_names
    figure, panels = create_panels(
        summary.phase_space, len(names), 2 if len(names) == 4 else 3, 3.8, share_y=True
    )
    for axes, signal in zip(panels, names, strict=True):
        for index, background in enumerate(names):
            if background != signal:
                scored = summary.pairs[signal, background]
                draw_roc(axes, scored, format_class(background), color=f"C{index}")
    for axes, signal in zip(panels, names, strict=True):
        label_roc_axes(axes, format_class(signal), "background")
    return figure


@accept_analysis(ClassSummary, "classes")
@apply_style
def plot_confusion_matrix(summary: ClassSummary) -> Figure:
    """Plot the fraction of each true class that has its highest score in each class."""
    names, confusion = summary.class_names, summary.metrics.confusion
    matrix = np.array([[confusion[true][other].value for other in names] for true in names])
    figure = create_figure(summary.phase_space, height=5.4)
    axes = figure.subplots()
    image = draw_matrix(axes, matrix, list(map(format_class, names)), "Blues", Normalize(0, 1))
    label_cells(axes, matrix, matrix > 0.55, ".3f", "medium" if len(names) < 7 else "xx-small")
    axes.tick_params(axis="x", rotation=0 if len(names) < 7 else 90)
    axes.set_xlabel("Class with the highest score", loc="center")
    axes.set_ylabel("True class", loc="center")
    add_color_bar([axes], image, "Fraction of the true class", pad=0.03)
    return figure


@accept_analysis(PerformanceSummary, "performance")
@apply_style
def plot_scores(summary: PerformanceSummary) -> Figure:
    """Plot the scores of the test jets and, as the overtraining check, those of training jets."""
    overtraining = summary.overtraining
    test = overtraining.test if overtraining else summary.test
    low, high = float(test.score.min()), float(test.score.max())
    if low >= 0 and high <= 1:
        low, high = 0, 1
    edges = np.linspace(low, high, _SCORE_BIN_COUNT + 1)
    figure = create_figure(summary.phase_space)
    axes = figure.subplots()
    classes = {"signal": summary.label, "background": summary.background_name}
    for index, (role, label) in enumerate(classes.items()):
        name, color = format_class(label), f"C{index}"
        score, weight = getattr(test, role)
        draw_histogram(axes, score, weight, edges, f"{name}, test", color=color)
        if overtraining:
            score, weight = getattr(overtraining.training, role)
            height, error = compute_fractions(score, weight, edges)
            legend = f"{name}, training (KS $p$ = {overtraining.p_values[index]:.2g})"
            centers = (edges[1:] + edges[:-1]) / 2
            axes.errorbar(centers, height, error, fmt="o", ms=3.5, lw=1, color=color, label=legend)
    axes.set(xlim=(low, high), ylim=(np.clip(0.5 / len(test.score), 1e-4, 0.01), 6), yscale="log")
    axes.set_xlabel("Score")
    axes.legend(loc="upper center", ncols=2, columnspacing=1)
    return figure


def _draw_profile(axes: Axes, profile: pd.DataFrame, offset: float = 0, **style: Any) -> None:
    """Draw the rows of `compute_efficiency_profile`, moved by `offset` bin widths."""
    low, high, efficiency, lower, upper = (
        profile[["from", "to", "efficiency", "lower", "upper"]].to_numpy().T
    )
    x = low + (high - low) * (0.5 + offset)
    axes.errorbar(
        x,
        efficiency,
        [efficiency - lower, upper - efficiency],
        [x - low, high - x],
        lw=1,
        clip_on=False,
        **style,
    )


@accept_analysis(PerformanceSummary, "performance")
@apply_style
def plot_efficiency_profiles(summary: PerformanceSummary) -> Figure:
    """Plot the efficiencies of one fixed cut against the jet pT and the jet mass."""
    if not (profiles := summary.efficiency_profiles):
        raise InputError("the jets have neither of the columns jet_pt and mass; add one")
    figure = create_figure(summary.phase_space, 6.4 + 3.2 * (len(profiles) - 1), 5.6)
    grid = figure.subplots(2, len(profiles), sharex="col", sharey="row", squeeze=False)
    for panels, (name, profile) in zip(grid.T, profiles.items(), strict=True):
        for index, (axes, role) in enumerate(zip(panels, ("signal", "background"), strict=True)):
            _draw_profile(axes, profile[profile["class"] == role], fmt="o", color=f"C{index}")
        panels[1].set_xlabel(format_axis_label(name, summary.phase_space))
    point = summary.profile_point
    for axes in grid[0]:
        line = axes.axhline(point.efficiency, color="0.5", linestyle="--", linewidth=1)
    legend = f"cut for {format_percent(point.efficiency)} overall"
    grid[0, 0].legend([line], [legend], loc="upper left")
    grid[0, 0].set(ylabel=f"Efficiency, {format_class(summary.label)}", ylim=(0, 1.05))
    grid[1, 0].set(ylabel=f"Efficiency, {format_class(summary.background_name)}", ylim=(0, None))
    return figure


@accept_analysis(SculptingSummary, "sculpting")
@apply_style
def plot_sculpting(summary: SculptingSummary) -> Figure:
    """Plot the background's mass spectrum and efficiency after the flat and the plain cut."""
    mass, weight = summary.mass, summary.weight
    figure, (spectra, efficiencies) = create_panels(summary.phase_space, 2, height=4)
    edges = find_axis_range(mass, "mass", 0.005).make_edges(MASS_BIN_COUNT)
    draw_histogram(spectra, mass, weight, edges, "no cut", color="C3")
    for index, (name, cut) in enumerate({"flat": summary.flat, "plain": summary.plain}.items()):
        passes, color = cut.passes, f"C{index}"
        if passes.any():
            draw_histogram(spectra, mass[passes], weight[passes], edges, f"{name} cut", color=color)
        profile = compute_efficiency_profile(mass, weight, passes, edges)
        _draw_profile(efficiencies, profile, 0.2 * index - 0.1, fmt="os"[index], color=color)
    efficiencies.axhline(summary.target_efficiency, color="C3", linestyle="--", linewidth=1)
    efficiencies.set_ylabel("Background efficiency")
    spectra.legend()
    for axes in (spectra, efficiencies):
        axes.set(xlabel=format_axis_label("mass", summary.phase_space), ylim=(0, None))
    return figure
