"""Labels and phrases that figures and sentences share, in matplotlib's mathtext."""

import html
import re
from collections.abc import Iterable

from shapcore.runtime.reporting.style import escape_mathtext
from toptag.explanation.baseline import get_baseline_features
from toptag.explanation.phase_space import PhaseSpace
from toptag.features.labels import format_feature_label

_UNIT = re.compile(r" \[GeV\]$")
_TEX_TO_HTML = (
    (r"(?<=[_^])\\mathrm", ""),
    (r"\\mathrm\{([^{}]*)\}", r"\1"),
    (r"_(\{\}|\{[^{}]*\}|\w)", r"<sub>\1</sub>"),
    (r"\^(\{[^{}]*\}|\w)", r"<sup>\1</sup>"),
    (r"\\,", "\N{THIN SPACE}"),
)
_TEX_COMMANDS = {
    "Delta": "Δ", "beta": "β", "cos": "cos ", "eta": "η", "kappa": "κ", "lambda": "λ", "phi": "φ",
    "sigma": "σ", "sqrt": "√", "tau": "τ", "theta": "θ",
}  # fmt: skip


def _convert_tex(tex: str) -> str:
    for pattern, replacement in _TEX_TO_HTML:
        tex = re.sub(pattern, replacement, tex)
    tex = re.sub(r"\\([A-Za-z]+) ?", lambda match: _TEX_COMMANDS.get(match[1], match[0]), tex)
    return re.sub("[{}]", "", tex)


class MathText(str):
    """Text whose `$...$` parts the report shows as symbols. All other markup is escaped.

    Users' text in it must pass through `escape_mathtext`.
    """

    def __html__(self) -> str:
        parts = re.split(r"(?<!\\)\$", html.escape(self))
        parts[1::2] = map(_convert_tex, parts[1::2])
        return "".join(parts).replace(r"\$", "$")


def format_symbol(name: str) -> str:
    """Return a feature's symbol, without its unit."""
    return _UNIT.sub("", format_feature_label(name))


def has_unit(name: str) -> bool:
    """Return whether the feature is a mass or a momentum."""
    return bool(_UNIT.search(format_feature_label(name)))


def format_axis_label(name: str, phase_space: PhaseSpace) -> str:
    """Return a feature's symbol with its unit. The units of a flat table are unknown."""
    return format_feature_label(name) if phase_space.jets else format_symbol(name)


def format_unit(name: str, phase_space: PhaseSpace) -> str:
    """Return the text that follows a value of the feature."""
    return " GeV" if phase_space.jets and has_unit(name) else ""


def format_baseline(label: str) -> str:
    """Return the features of the baseline for the signal `label`."""
    return " + ".join(map(format_symbol, get_baseline_features(label)))


def format_number(value: float) -> str:
    """Return three significant digits, with an exponent only for extreme values."""
    text = f"{value:.0f}" if 1000 <= abs(value) < 1e6 else f"{value:.3g}"
    return text.replace("-", "−")


def format_class(label: str) -> str:
    """Return a class label as a word: a number becomes "class 1"."""
    return f"class {label}" if label.lstrip("-").isdigit() else escape_mathtext(label)


def format_matching(match: float | None) -> str:
    """Return a matching as plain text, for tables."""
    return "unmatched" if match is None else f"ΔRm = {match}"


def format_matching_label(match: float | None) -> str:
    return format_matching(match).replace("ΔRm", r"$\Delta R_m$")


def format_phase_space(phase_space: PhaseSpace) -> str:
    """Return the jet definition, the pT range and the selection, as one line."""
    parts = [phase_space.jets.describe() if phase_space.jets else "jets from a feature table"]
    if phase_space.pt_range:
        low, high = map(format_number, phase_space.pt_range)
        parts.append(rf"{low} ≤ $p_\mathrm{{T}}$ ≤ {high}{format_unit('jet_pt', phase_space)}")
    if phase_space.jets and phase_space.jets.eta_max:
        parts.append(f"|η| < {phase_space.jets.eta_max:g}")
    if phase_space.match:
        parts.append(f"matched within ΔR = {phase_space.match}")
    if phase_space.selection:
        parts.append(escape_mathtext(phase_space.selection))
    return ", ".join(parts)


def join_words(words: Iterable[str]) -> str:
    """Return "a, b and c"."""
    *leading, last = words
    return f"{', '.join(leading)} and {last}" if leading else last
