"""Figures that carry their style, and state their phase space."""

import io
import math
from collections.abc import Callable
from functools import wraps

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from shapcore.runtime.reporting.style import use_style
from toptag.explanation.phase_space import PhaseSpace
from toptag.reporting.text import format_phase_space

_PANEL_WIDTH = 4.3
_MIN_WIDTH = 6.4


def apply_style[**P, R](function: Callable[P, R]) -> Callable[P, R]:
    """Decorate a function that creates or renders figures, so that it uses the report's style."""

    @wraps(function)
    def call_with_style(*args: P.args, **kwargs: P.kwargs) -> R:
        with use_style():
            return function(*args, **kwargs)

    return call_with_style


class StyledFigure(Figure):
    """A figure that keeps the report's style wherever it is saved, and displays in a notebook."""

    # Ticks and mathtext read the style when they are laid out.
    draw = apply_style(Figure.draw)
    get_tightbbox = apply_style(Figure.get_tightbbox)

    def _repr_png_(self) -> bytes:
        png = io.BytesIO()
        self.savefig(png, format="png")
        return png.getvalue()


def set_heading(figure: Figure, text: str) -> None:
    heading = text[0].upper() + text[1:]
    figure.suptitle(heading, x=0.99, ha="right", fontsize=9.5, color="0.25", wrap=True)


def create_figure(
    phase_space: PhaseSpace, width: float = _MIN_WIDTH, height: float = 4.8
) -> Figure:
    """Return an empty figure, headed by the jet definition and the pT range."""
    figure = StyledFigure(figsize=(width, height))
    set_heading(figure, format_phase_space(phase_space))
    return figure


def create_panels(
    phase_space: PhaseSpace,
    count: int,
    columns: int = 3,
    height: float = 3.4,
    *,
    share_y: bool = False,
) -> tuple[Figure, list[Axes]]:
    """Return a figure with `count` panels, each `height` inches high, in rows of `columns`."""
    columns = min(columns, count)
    rows = math.ceil(count / columns)
    figure = create_figure(
        phase_space, max(_MIN_WIDTH, _PANEL_WIDTH * columns), height * rows + 0.3
    )
    panels = list(figure.subplots(rows, columns, sharey=share_y, squeeze=False).flat)
    for unused in panels[count:]:
        unused.remove()
    return figure, panels[:count]
