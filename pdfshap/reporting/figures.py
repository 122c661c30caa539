"""The kinds of figure that all studies use, drawn from arrays.

No figure shows a value of x that was not evaluated. A dense scan is drawn as lines and adjoining
cells that end at its first and last x; any other as markers, and as columns labeled with their x.
"""

import functools
import io
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import SymLogNorm
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, NullLocator

from pdfshap.reporting.labels import format_player
from shapcore.runtime.reporting.style import COLORS, use_style

ALL_DATA_STYLE = {"color": "black", "linewidth": 2.2}
_PALETTE = (
    *(COLORS[index] for index in (0, 1, 2, 4)), "#2a9d3f", COLORS[5], "#f06cc0", COLORS[9],
    "#12307a", COLORS[7], COLORS[6], "#a8d61c", COLORS[8], "#007c7c", "#c9a7f5", "#6b0f3c",
)  # fmt: skip
_DASHES = ("-", "--", ":", "-.")
_MIN_DENSE_COUNT = 13
_MAX_DENSE_STEP = 0.35  # decades
_LEGEND_CHARACTERS = 150  # that fit across a figure of profiles
# Plain numbers, because typesetting powers of ten would take much of a report's time.
_NUMBER_FORMAT = FuncFormatter(lambda value, _: f"{value:g}".replace("-", "−"))


class StyledFigure(Figure):
    """A figure that keeps the project's style wherever it is drawn, and displays in notebooks."""

    def draw(self, renderer: Any) -> None:
        with use_style():
            super().draw(renderer)

    def _repr_png_(self) -> bytes:
        stream = io.BytesIO()
        self.savefig(stream, format="png", dpi=100)
        return stream.getvalue()


def apply_style[**P](draw: Callable[P, Figure]) -> Callable[P, Figure]:
    """Decorate a function that creates a `StyledFigure`, so that it does so in that style."""

    @functools.wraps(draw)
    def draw_in_style(*args: P.args, **kwargs: P.kwargs) -> Figure:
        with use_style():
            return draw(*args, **kwargs)

    return draw_in_style


@dataclass(frozen=True)
class Curve:
    """Values [x, panel], with or without a band. `label` is mathtext."""

    label: str
    center: np.ndarray
    style: Mapping[str, Any]
    band: tuple[np.ndarray, np.ndarray] | None = None


def get_line_style(index: int) -> dict[str, Any]:
    cycle, color = divmod(index, len(_PALETTE))
    return {"color": _PALETTE[color], "linestyle": _DASHES[cycle % len(_DASHES)]}


def is_dense(x: np.ndarray) -> bool:
    return len(x) >= _MIN_DENSE_COUNT and np.diff(np.log10(x)).max() <= _MAX_DENSE_STEP


def format_x_axis(axes: Axes, x: np.ndarray) -> None:
    """Make the horizontal axis logarithmic, over the range of `x`."""
    margin = 1.0 if is_dense(x) else max((x[-1] / x[0]) ** 0.06, 1.1)
    axes.set(xscale="log", xlim=(x[0] / margin, min(x[-1] * margin, 1.0)))
    if x[-1] > 100 * x[0]:
        axes.xaxis.set_major_locator(LogLocator(numticks=7))
        axes.xaxis.set_minor_formatter(NullFormatter())
    else:
        axes.set_xticks([float(f"{tick:.3g}") for tick in x[:: math.ceil(len(x) / 4)]])
    axes.xaxis.set_minor_locator(NullLocator())
    axes.xaxis.set_major_formatter(_NUMBER_FORMAT)


def make_signed_colors(values: np.ndarray) -> dict[str, Any]:
    """Return colors that are linear up to one unit of χ², and logarithmic beyond."""
    limit = np.nanmax(abs(values), initial=1.0)
    return {"cmap": "RdBu", "norm": SymLogNorm(1, 0.5, vmin=-limit, vmax=limit)}


def draw_cells(
    axes: Axes,
    x: np.ndarray,
    values: np.ndarray,
    row_labels: Sequence[str],
    colors: Mapping[str, Any],
    hatched: np.ndarray | None = None,
) -> Any:
    """Draw values[x, row] as colored cells, and return the mesh. NaN is gray."""
    if is_dense(x):
        x_edges = np.r_[x[0], np.sqrt(x[1:] * x[:-1]), x[-1]]
        format_x_axis(axes, x)
    else:
        x_edges, step = np.arange(len(x) + 1), math.ceil(len(x) / 8)
        axes.set_xticks(x_edges[:-1:step] + 0.5, [f"{value:.3g}" for value in x[::step]])
    y_edges = np.arange(len(row_labels) + 1)
    mesh = axes.pcolormesh(x_edges, y_edges, values.T, **colors)
    if hatched is not None and hatched.any():
        mask = np.ma.masked_where(~hatched.T, hatched.T)
        hatching = axes.pcolor(x_edges, y_edges, mask, facecolor="none", edgecolor="0.7")
        hatching.set(hatch="////", hatch_linewidth=0.9, linewidth=0)
    axes.set(ylim=(len(row_labels), 0), facecolor="0.6")
    axes.set_yticks(y_edges[:-1] + 0.5, row_labels)
    axes.minorticks_off()
    axes.tick_params(axis="y", length=0)
    return mesh


def add_color_bar(figure: Figure, mesh: Any, axes: Any, label: str, **layout: Any) -> None:
    bar = figure.colorbar(mesh, ax=axes, format=_NUMBER_FORMAT, pad=0.02, **layout)
    bar.set_label(label, loc="center")
    bar.ax.yaxis.set_minor_locator(NullLocator())


@apply_style
def draw_heat_map(
    x: np.ndarray,
    players: Sequence[str],
    values: np.ndarray,
    label: str,
    colors: Mapping[str, Any] | None = None,
    hatched: np.ndarray | None = None,
) -> Figure:
    """Draw values[x, player], by default in signed colors."""
    figure = StyledFigure(figsize=(9, 3.9))
    axes, symbols = figure.subplots(), list(map(format_player, players))
    mesh = draw_cells(axes, x, values, symbols, colors or make_signed_colors(values), hatched)
    axes.tick_params(axis="y", labelsize="large")
    if is_dense(x) and x[-1] > 100 * x[0]:
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 3), numticks=20))
    axes.set_xlabel("$x$", loc="center")
    add_color_bar(figure, mesh, axes, label)
    return figure


def make_player_panels(figure: Figure, players: Sequence[str], column_count: int) -> list[Axes]:
    """Return one titled panel for each player, all with the same horizontal axis."""
    grid = figure.subplots(len(players) // column_count, column_count, sharex=True)
    for axes in grid[-1]:
        axes.set_xlabel("$x$", loc="center")
    for axes, player in zip(grid.flat, players, strict=True):
        axes.set_title(format_player(player), loc="left", pad=4, y=1)
    return list(grid.flat)


def draw_curves(axes: Axes, x: np.ndarray, curves: Sequence[Curve], panel: int) -> list[Any]:
    """Draw one column of each curve, and return the lines."""
    axes.axhline(0, color="0.7", linewidth=0.8)
    lines = []
    for curve in curves:
        style = curve.style if is_dense(x) else {"marker": "o", **curve.style, "linestyle": "none"}
        lines += axes.plot(x, curve.center[:, panel], **style, label=curve.label)
        if curve.band:
            low, high = (edge[:, panel] for edge in curve.band)
            if is_dense(x):
                axes.fill_between(x, low, high, color=style["color"], alpha=0.25, linewidth=0)
            else:
                axes.vlines(x, low, high, color=style["color"], alpha=0.4, linewidth=3)
    format_x_axis(axes, x)
    return lines


@apply_style
def draw_profiles(
    x: np.ndarray, players: Sequence[str], curves: Sequence[Curve], label: str
) -> Figure:
    """Draw the curves in one panel for each player."""
    figure = StyledFigure(figsize=(13, 6.2))
    for panel, axes in enumerate(make_player_panels(figure, players, 4)):
        lines = draw_curves(axes, x, curves, panel)
        _compress_outliers(axes, np.array([curve.center[:, panel] for curve in curves]))
        axes.tick_params(labelsize="small")
        if panel % 4 == 0:
            axes.set_ylabel(label, loc="center")
    longest = max(len(curve.label) for curve in curves)
    column_count = int(np.clip(_LEGEND_CHARACTERS // (longest + 10), 1, 6))
    figure.legend(handles=lines, loc="outside upper center", ncols=column_count, handlelength=3)
    return figure


def _compress_outliers(axes: Axes, centers: np.ndarray) -> None:
    """Make the vertical scale logarithmic if a few values would flatten all the others."""
    typical = np.percentile(np.nan_to_num(abs(centers)).max(axis=0), 75)
    if 0 < 30 * typical < max(np.abs(axes.get_ylim())) > 100:
        axes.set_yscale("symlog", linthresh=10 ** np.ceil(np.log10(typical)), linscale=2)
        axes.autoscale_view()
        axes.yaxis.set_major_formatter(_NUMBER_FORMAT)


@apply_style
def draw_matrices(
    players: Sequence[str], matrices: Mapping[str, np.ndarray], label: str, x: Sequence[float] = ()
) -> Figure:
    """Draw and print titled matrices [player, player] or, given `x`, [player, x]."""
    figure = StyledFigure(figsize=(1 + 4.6 * len(matrices), 4.8))
    symbols = list(map(format_player, players))
    colors = make_signed_colors(np.array(list(matrices.values())))
    panels = figure.subplots(1, len(matrices), squeeze=False)[0]
    for axes, (title, values) in zip(panels, matrices.items(), strict=True):
        mesh = axes.imshow(values, interpolation="none", aspect="auto", **colors)
        for (row, column), value in np.ndenumerate(values):
            color = "white" if abs(colors["norm"](value) - 0.5) > 0.3 else "black"
            text = f"{value:.0f}" if abs(value) >= 10 else f"{value:z.1f}"
            style = {"ha": "center", "va": "center", "size": 9, "color": color, "in_layout": False}
            axes.text(column, row, text.replace("-", "−"), **style)
        axes.set_title(title, loc="left", size="medium")
        axes.set_xticks(range(values.shape[1]), [f"{value:.3g}" for value in x] or symbols)
        axes.set_xlabel("$x$" if x else "", loc="center")
        axes.set_yticks(range(len(players)), symbols)
        axes.minorticks_off()
        axes.tick_params(length=0)
    add_color_bar(figure, mesh, panels, label)
    return figure
