"""Figures of the shift in a tagger's output between two samples."""

import numpy as np
from matplotlib.figure import Figure

from shapcore.runtime.reporting.style import escape_mathtext
from toptag.explanation.transfer import Shift
from toptag.reporting.axes import draw_histogram, find_axis_range
from toptag.reporting.canvas import apply_style, create_figure, create_panels, set_heading
from toptag.reporting.figures.shap_values import (
    MAX_SHOWN_FEATURES,
    compute_bar_height,
    draw_ranking,
)
from toptag.reporting.text import format_axis_label, format_class, format_phase_space, format_symbol


def _set_shift_heading(figure: Figure, shift: Shift) -> None:
    first, second = map(format_phase_space, shift.phase_spaces)
    label = format_class(shift.label)
    change = first if first == second else f"{first}\nto {second}"
    set_heading(figure, f"label {label}: {change}")


@apply_style
def plot_shift(shift: Shift) -> Figure:
    """Plot each feature's part of the change in the mean output."""
    names = list(shift.by_feature)[:MAX_SHOWN_FEATURES]
    figure = create_figure(shift.phase_spaces[0], height=compute_bar_height(len(names)))
    _set_shift_heading(figure, shift)
    axes = figure.subplots()
    draw_ranking(axes, list(map(format_symbol, names)), [shift.by_feature[n] for n in names])
    axes.axvline(0, color="0.5", linewidth=0.8)
    axes.set_xlabel(f"Change in mean SHAP value [{shift.scale}]")
    return figure


@apply_style
def plot_shifted_features(shift: Shift) -> Figure:
    """Plot, in both samples, the three features that change the output most."""
    names = list(shift.by_feature)[:3]
    titles = f"from {shift.sample_names[0]}", f"to {shift.sample_names[1]}"
    figure, panels = create_panels(shift.phase_spaces[0], len(names), share_y=True)
    _set_shift_heading(figure, shift)
    for axes, name in zip(panels, names, strict=True):
        x_range = find_axis_range(np.concatenate([jets[name] for jets in shift.samples]), name)
        for title, jets in zip(titles, shift.samples, strict=True):
            values, weight = jets[name].to_numpy(), jets["weight"].to_numpy()
            draw_histogram(axes, values, weight, x_range.make_edges(20), escape_mathtext(title))
        x_range.apply_to(axes, "x")
        axes.set_xlabel(format_axis_label(name, shift.phase_spaces[0]))
    panels[0].set_ylim(bottom=0)
    panels[0].legend()
    return figure
