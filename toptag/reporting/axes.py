"""Drawing operations that several figures share."""

from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from toptag.reporting.text import has_unit

_MIN_LOG_RATIO = 50
_DENSITY_RATIO = 300  # between the ends of a color scale
_MIN_POSITIVE_SHARE = 0.95


class AxisRange(NamedTuple):
    """The limits and the scale of an axis."""

    low: float
    high: float
    is_log: bool = False

    def make_edges(self, bin_count: int) -> np.ndarray:
        return (np.geomspace if self.is_log else np.linspace)(self.low, self.high, bin_count + 1)

    def make_norm(self) -> Normalize:
        return (LogNorm if self.is_log else Normalize)(self.low, self.high, clip=True)

    def apply_to(self, axes: Axes, axis: Literal["x", "y"]) -> None:
        """Set the scale and the limits of the axis "x" or "y"."""
        if self.is_log:
            axes.set(**{f"{axis}scale": "log"})
        else:
            axes.locator_params(axis=axis, nbins=6)
        axes.set(**{f"{axis}lim": (self.low, self.high)})


def find_axis_range(values: np.ndarray, name: str, tail: float = 0.01) -> AxisRange:
    """Return a range for the feature `name`, without the share `tail` at each end.

    It is logarithmic if `values` span decades, and half of them would be in the lowest third of a
    linear axis. Masses and momenta stay linear, which shows their peaks.
    """
    finite = values[np.isfinite(values)].astype(float)
    if not len(finite):
        return AxisRange(0, 1)
    positive = finite[finite > 0]
    is_positive = finite.min() >= 0 and len(positive) >= _MIN_POSITIVE_SHARE * len(finite)
    if is_positive and not has_unit(name):
        low, median, high = np.quantile(positive, [tail, 0.5, 1 - tail])
        if high > _MIN_LOG_RATIO * low and median < high / 3:
            return AxisRange(low, high, is_log=True)
    low, high = np.quantile(finite, [tail, 1 - tail])
    return AxisRange(low, high) if high > low else AxisRange(low - 0.5, high + 0.5)


def compute_fractions(
    values: np.ndarray, weight: np.ndarray, edges: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the fraction of the weight in each bin, and its statistical error."""
    share = weight / weight.sum()
    variance = np.histogram(values, edges, weights=share**2)[0]
    return np.histogram(values, edges, weights=share)[0], np.sqrt(variance.clip(0))


def draw_histogram(
    axes: Axes, values: np.ndarray, weight: np.ndarray, edges: np.ndarray, label: str, **style: Any
) -> None:
    """Draw the fraction of the weight in each bin, with its statistical band."""
    height, error = compute_fractions(values, weight, edges)
    color = axes.stairs(height, edges, label=label, linewidth=1.5, **style).get_edgecolor()
    axes.stairs(
        height + error, edges, baseline=height - error, fill=True, color=color, alpha=0.25, lw=0
    )
    if (position := axes.get_subplotspec()) and position.is_first_col():
        axes.set_ylabel("Fraction of jets per bin")


def draw_density(
    axes: Axes,
    points: tuple[np.ndarray, np.ndarray],
    weight: np.ndarray,
    ranges: tuple[AxisRange, AxisRange],
    bin_count: int,
    norm: LogNorm | None = None,
) -> ScalarMappable:
    """Draw the fraction of the weight in each cell. Panels with one `norm` share their colors."""
    edges = [axis_range.make_edges(bin_count) for axis_range in ranges]
    x, y = np.nan_to_num(points, nan=np.inf)
    cells = np.histogram2d(x, y, edges, weights=weight / weight.sum())[0]
    norm = norm or LogNorm()
    norm.vmax = max(norm.vmax or 0, cells.max()) or 1
    norm.vmin = norm.vmax / _DENSITY_RATIO
    mesh = axes.pcolormesh(*edges, cells.T, cmap="Blues", norm=norm, rasterized=True)
    ranges[0].apply_to(axes, "x")
    ranges[1].apply_to(axes, "y")
    return mesh


def choose_density_bin_count(jet_count: int) -> int:
    return int(np.clip(np.sqrt(jet_count) / 2, 12, 50))


def add_color_bar(
    panels: Sequence[Axes], colored: ScalarMappable, label: str, pad: float = 0.01, **layout: Any
) -> None:
    """Add one color bar to the right of `panels`."""
    bar = panels[0].figure.colorbar(colored, ax=panels, pad=pad, **layout)
    bar.set_label(label, loc="center")
    if isinstance(colored.norm, LogNorm):
        bar.set_ticks(LogLocator(subs=(1, 3)))
        bar.formatter, bar.minorformatter = StrMethodFormatter("{x:g}"), NullFormatter()
    else:
        bar.minorticks_off()


def label_rows(axes: Axes, labels: Sequence[str]) -> None:
    """Label the y positions 0, 1, 2 and so on."""
    axes.set_yticks(range(len(labels)), labels, fontsize="small")
    axes.set_yticks([], minor=True)
    axes.tick_params(axis="y", left=False, right=False)


def draw_matrix(
    axes: Axes, matrix: np.ndarray, labels: Sequence[str], colormap: str, norm: Normalize
) -> ScalarMappable:
    """Draw a square matrix whose rows and columns have the same `labels`."""
    image = axes.imshow(matrix, colormap, norm, interpolation="none")
    axes.set_xticks(range(len(labels)), labels, rotation=90, fontsize="small")
    label_rows(axes, labels)
    axes.minorticks_off()
    axes.tick_params(length=0)
    return image


def label_cells(
    axes: Axes, matrix: np.ndarray, is_dark: np.ndarray, number_format: str, fontsize: str
) -> None:
    """Write its value into each cell of a matrix."""
    for (row, column), value in np.ndenumerate(matrix):
        color = "white" if is_dark[row, column] else "black"
        text = format(value, number_format).replace("-", "−")
        axes.text(column, row, text, ha="center", va="center", color=color, fontsize=fontsize)
