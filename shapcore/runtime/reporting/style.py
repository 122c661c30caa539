"""The matplotlib style of every figure."""

from contextlib import AbstractContextManager

import matplotlib.rcsetup
import matplotlib.style
import mplhep

# Petroff's color-blind-safe sequence, arXiv:2107.02270.
COLORS = (
    "#3f90da", "#ffa90e", "#bd1f01", "#94a4a2", "#832db6",
    "#a96b59", "#e76300", "#b9ac70", "#717581", "#92dadd",
)  # fmt: skip

_STYLE_OVERRIDES = {
    "figure.figsize": (6.4, 4.6),
    "figure.constrained_layout.use": True,
    "font.family": ["TeX Gyre Heros", "DejaVu Sans"],  # the second has more scripts and signs
    "font.size": 12,
    "axes.linewidth": 1,
    "axes.prop_cycle": matplotlib.rcsetup.cycler(color=COLORS),
    "legend.fontsize": "small",
    "lines.linewidth": 1.6,
    "lines.markersize": 5,
    **{f"{axis}tick.major.size": 6 for axis in "xy"},
    **{f"{axis}tick.minor.size": 3 for axis in "xy"},
}


def use_style() -> AbstractContextManager[None]:
    """Apply the style within a context, in which figures must be both drawn and saved."""
    return matplotlib.style.context([mplhep.style.ROOT, _STYLE_OVERRIDES], after_reset=True)


def escape_mathtext(text: str) -> str:
    """Escape a user's `text`, so that matplotlib shows it literally."""
    escaped = text.replace("$", r"\$")
    # A legend omits labels that start with an underscore.
    return f" {escaped}" if escaped.startswith("_") else escaped
