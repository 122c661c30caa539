"""Decision plots: how the features of single jets add up to their outputs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy.special import expit

from toptag.explanation.classes import get_background_name
from toptag.explanation.summary import ShapSummary
from toptag.reporting.axes import label_rows
from toptag.reporting.canvas import apply_style, create_figure
from toptag.reporting.figures.arguments import accept_analysis
from toptag.reporting.figures.shap_values import (
    MAX_SHOWN_FEATURES,
    compute_bar_height,
    format_shap_label,
)
from toptag.reporting.text import format_class, format_number, format_symbol, format_unit

_PATHS_PER_PANEL = 40
_PANEL_WIDTH = 3.25  # inches
_CHARACTER_WIDTH = 0.08


def _split_by_outcome(summary: ShapSummary) -> dict[str, np.ndarray]:
    """Return the masks of the four outcomes, by their titles."""
    signal = format_class(summary.label)
    other = format_class(get_background_name(summary.class_names, summary.label))
    is_signal, is_tagged = summary.is_signal, summary.is_tagged
    return {
        f"{signal}, tagged": is_signal & is_tagged,
        f"{signal}, missed": is_signal & ~is_tagged,
        f"{other}, rejected": ~is_signal & ~is_tagged,
        f"{other}, mistagged": ~is_signal & is_tagged,
    }


def _list_shown_features(summary: ShapSummary) -> list[str]:
    """Return the leading features in the order in which they are added: the most important last."""
    return summary.names[:MAX_SHOWN_FEATURES][::-1]


def _create_decision_panels(
    summary: ShapSummary, count: int, panel_width: float = _PANEL_WIDTH
) -> tuple[Figure, list[Axes]]:
    columns = min(count, 4 if panel_width < 4.5 else 2)
    rows = math.ceil(count / columns)
    height = rows * (compute_bar_height(len(_list_shown_features(summary))) + 0.1)
    figure = create_figure(summary.phase_space, max(6.4, panel_width * columns), height)
    panels = [figure.add_subplot(rows, columns, index + 1) for index in range(count)]
    for axes in panels[1:]:
        axes.sharex(panels[0])
    return figure, panels


def _draw_paths(axes: Axes, summary: ShapSummary, rows: np.ndarray, **style: Any) -> None:
    """Draw the cumulative sums of SHAP values, from the base value plus the features not shown."""
    names, values = _list_shown_features(summary), summary.values.iloc[rows]
    start = summary.base_values[rows] + values.drop(columns=names).to_numpy().sum(axis=1)
    paths, base = np.column_stack([start, values[names]]).cumsum(axis=1), summary.base_values.mean()
    if summary.scale == "log-odds" and not summary.is_multiclass:
        paths, base = expit(paths), expit(base)
        axes.set(xlabel="Score", xlim=(0, 1), xticks=[0, 0.5, 1])
    else:
        axes.set_xlabel(format_shap_label("Output", summary), fontsize="small")
    heights = np.arange(len(names) + 1) - 0.5
    for path, is_correct in zip(paths, (summary.is_signal == summary.is_tagged)[rows], strict=True):
        axes.plot(path, heights, color="C0" if is_correct else "C2", **style)
    axes.axvline(base, color="0.5", linewidth=0.8)
    axes.set_ylim(heights[0], heights[-1])


@accept_analysis(ShapSummary, "shap")
@apply_style
def plot_decisions(summary: ShapSummary) -> Figure:
    """Plot how the output builds up, for a sample of the jets of each outcome."""
    outcomes = _split_by_outcome(summary)
    figure, panels = _create_decision_panels(summary, len(outcomes))
    for axes, (title, mask) in zip(panels, outcomes.items(), strict=True):
        _draw_paths(axes, summary, summary.sample_rows(_PATHS_PER_PANEL, mask), alpha=0.5, lw=0.9)
        label_rows(axes, list(map(format_symbol, _list_shown_features(summary))))
        axes.tick_params(labelleft=axes is panels[0])
        axes.set_title(f"{title} ({mask.sum():,})", fontsize="medium")
    return figure


def _find_median_row(summary: ShapSummary, mask: np.ndarray) -> int:
    rows = np.flatnonzero(mask)
    outputs = summary.base_values[rows] + summary.values.to_numpy()[rows].sum(axis=1)
    return rows[np.argsort(outputs)[len(rows) // 2]]


@accept_analysis(ShapSummary, "shap")
@apply_style
def plot_single_decisions(summary: ShapSummary, rows: Sequence[int] | None = None) -> Figure:
    """Plot how the outputs of single jets build up, with their feature values.

    Args:
        summary: The SHAP values.
        rows: The jets, as row numbers of `summary.features`. By default they are those of median
            output among the tagged and the missed signal jets, and the rejected and the mistagged
            background jets.
    """
    outcomes = _split_by_outcome(summary)
    if rows is None:
        rows = [_find_median_row(summary, mask) for mask in outcomes.values() if mask.any()]
    name_length = max(map(len, _list_shown_features(summary)))
    panel_width = _PANEL_WIDTH + _CHARACTER_WIDTH * max(name_length - 10, 0)
    figure, panels = _create_decision_panels(summary, len(rows), panel_width)
    for axes, row in zip(panels, rows, strict=True):
        _draw_paths(axes, summary, np.array([row]), marker="o", markersize=3, clip_on=False)
        jet = summary.features.iloc[row]
        labels = [
            f"{format_symbol(name)} undefined"
            if np.isnan(jet[name])
            else f"{format_symbol(name)} = {format_number(jet[name])}"
            + format_unit(name, summary.phase_space)
            for name in _list_shown_features(summary)
        ]
        label_rows(axes, labels)
        axes.grid(axis="y", color="0.92", linestyle="-")
        axes.set_title(next(t for t, mask in outcomes.items() if mask[row]), fontsize="medium")
    return figure
