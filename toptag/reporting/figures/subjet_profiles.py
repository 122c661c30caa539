"""Figures of subjet values averaged over a sample."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.figure import Figure

from shapcore.runtime.reporting.style import COLORS, escape_mathtext
from toptag.explanation.attribution.runner import SampleAttribution
from toptag.explanation.attribution.sample import BIN_EDGES, ModelProfile
from toptag.explanation.attribution.table import Origin
from toptag.reporting.axes import add_color_bar, draw_matrix, label_cells, label_rows
from toptag.reporting.canvas import apply_style, create_figure, create_panels
from toptag.reporting.text import format_class
from toptag.statistics import Estimate

_BIN_LABELS = {
    "pt_fraction": r"Subjet's share of the scalar $p_\mathrm{T}$",
    "delta_r": "ΔR from the subjet to the jet axis",
}
_MODEL_STYLES = ({"marker": "o"}, {"marker": "s", "linestyle": "--", "markerfacecolor": "white"})


def format_origin(origin: Origin, profile: ModelProfile) -> str:
    if origin == Origin.BOSON_QUARK:
        return "W subjets" if Origin.B_QUARK in profile.origin_shares else "decay subjets"
    return "b subjet" if origin == Origin.B_QUARK else "remaining radiation"


def _iter_series(result: SampleAttribution) -> Iterator[tuple[ModelProfile, dict[str, Any]]]:
    """Yield each profile with its legend label and line style."""
    for index, (label, summary) in enumerate(result.labels.items()):
        models = zip(result.model_names, summary.profiles, _MODEL_STYLES, strict=False)
        for name, profile, style in models:
            suffix = f", {escape_mathtext(name)}" if len(summary.profiles) > 1 else ""
            color = COLORS[index % len(COLORS)]
            yield profile, {"label": format_class(label) + suffix, "color": color, **style}


def _draw_estimates(axes: Axes, x: np.ndarray, points: Sequence[Estimate], **style: Any) -> None:
    axes.errorbar(
        x, [p.value for p in points], [p.error or 0 for p in points], linewidth=1.2, **style
    )


@apply_style
def plot_subjet_profiles(result: SampleAttribution) -> Figure:
    """Plot a subjet's mean excess over an equal share, against its rank, pT share and angle."""
    figure, panels = create_panels(result.phase_space, 3, height=3.9, share_y=True)
    ranks = np.arange(1, result.subjet_count + 1)
    for profile, style in _iter_series(result):
        _draw_estimates(panels[0], ranks, profile.excess_by_rank, **style)
        for axes, (name, edges) in zip(panels[1:], BIN_EDGES.items(), strict=True):
            _draw_estimates(axes, (edges[:-1] + edges[1:]) / 2, profile.binned[name], **style)
            axes.set_xlabel(_BIN_LABELS[name])
    panels[0].set(
        xlabel=r"Subjet's rank in $p_\mathrm{T}$", ylabel="Mean Shapley value − equal share"
    )
    panels[0].set_xticks(ranks)
    panels[0].set_xticks([], minor=True)
    panels[1].set(xscale="log", xlim=(0.003, 1))
    panels[2].set_xlim(0, 1.3)
    for axes in panels:
        axes.axhline(0, color="0.5", linewidth=0.8)
    handles, labels = panels[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=min(len(labels), 6))
    return figure


@apply_style
def plot_origin_shares(result: SampleAttribution, label: str) -> Figure:
    """Plot the shares of the decay quarks' subjets and of the radiation in the mean score."""
    profiles = result.labels[label].profiles
    figure = create_figure(result.phase_space, height=3.6)
    axes, height = figure.subplots(), 0.8 / len(profiles)
    for index, (name, profile) in enumerate(zip(result.model_names, profiles, strict=True)):
        estimates = profile.origin_shares.values()
        axes.barh(
            np.arange(len(estimates)) + (index + 0.5) * height - 0.4,
            [share.value for share in estimates],
            height,
            xerr=[share.error for share in estimates],
            label=escape_mathtext(name),
        )
    shares, excesses = profiles[0].origin_shares, profiles[0].excess_origin_shares
    equal_shares = [shares[origin].value - excesses[origin].value for origin in shares]
    rows = np.arange(len(shares))
    axes.vlines(equal_shares, rows - 0.48, rows + 0.48, "black", "--", label="constant model")
    label_rows(axes, [format_origin(origin, profiles[0]) for origin in profiles[0].origin_shares])
    axes.invert_yaxis()
    axes.axvline(0, color="0.5", linewidth=0.8)
    axes.set_xlabel(f"Share of the mean score of {format_class(label)} jets")
    figure.legend(loc="outside lower center", ncols=3)
    return figure


@apply_style
def plot_subjet_interactions(result: SampleAttribution, label: str) -> Figure:
    """Plot the mean interaction values of the subjets, minus those of a constant model."""
    matrices = [profile.interactions for profile in result.labels[label].profiles]
    figure, panels = create_panels(result.phase_space, len(matrices), height=4.4)
    limit = max(float(np.abs(matrices).max()), 1e-6)
    ranks = [str(rank + 1) for rank in range(result.subjet_count)]
    for axes, name, matrix in zip(panels, result.model_names, matrices, strict=True):
        image = draw_matrix(axes, matrix, ranks, "RdBu_r", CenteredNorm(0, limit))
        label_cells(axes, matrix, np.abs(matrix) > 0.6 * limit, "z.2f", "x-small")
        axes.tick_params(axis="x", rotation=0)
        axes.set(xlabel="Subjet's rank", ylabel="Subjet's rank")
        axes.set_title(f"{format_class(label)} jets, {escape_mathtext(name)}", size="medium")
    add_color_bar(panels, image, "Mean interaction − constant model's")
    return figure
