"""Named sets of features, and the parsing of a user's selection into feature names.

The paper's sets are reconstructed from its text.
"""

import re
from collections.abc import Iterable, Sequence
from typing import Literal

from shapcore.errors import InputError, suggest_name
from shapcore.runtime.config.normalization import canonicalize_name
from toptag.features.custom import OBSERVABLES
from toptag.features.prefixes import get_required_tracker, split_prefix
from toptag.features.registry import find_builtin_feature
from toptag.io.records import Tracker, find_common_tracker
from toptag.settings import FeatureSettings

Grooming = Literal["unpruned", "pruned", "both"]
_ITEM_PATTERN = re.compile(r"[^\s,\[\]]+")
_GROOMING_PREFIXES = {"unpruned": ("",), "pruned": ("pruned_",), "both": ("", "pruned_")}
_MISSING_TRACKER_MESSAGES = {
    "none": "particle-flow candidates, and this input has none; extract it from ROOT files with "
    "the EFlow branches",
    "particle_flow": "impact parameters with errors, and these tracks are unsmeared; simulate them "
    "with Delphes' TrackSmearing, as `toptag generate` does with particle_flow: true",
}


def _append_betas(stems: str, betas: str) -> list[str]:
    return [f"{stem}_b{beta}" for stem in stems.split() for beta in betas.split()]


def _add_prefix(prefix: str, stems: str | Iterable[str]) -> list[str]:
    return [f"{prefix}_{stem}" for stem in (stems.split() if isinstance(stems, str) else stems)]


_PAPER_SERIES = {
    "tau": _append_betas("tau21 tau32 tau43 tau54 tau65", "0.5 1 2"),
    "C": _append_betas("C1 C2 C3", "1 2"),
    "D": ["D2_b1", "D2_b2", "D2_a1_b2", "D2_a2_b1", "D3", "D3a", "D3b", "D3c"],
    "U": _append_betas("U1 U2 U3", "0.5 1 2"),
    "M": _append_betas("M2 M3", "1 2"),
    "N": _append_betas("N2 N3", "1 2"),
}
_THREE_SUBJETS = _add_prefix("kt3", "m1 m2 m3 z1 z3 dr12 dr13 dr23 pair1 pair2 pair3")
_TRIMMINGS = "r0.15_f0.01 r0.2_f0.02 r0.2_f0.05 r0.3_f0.03"
SETS: dict[str, tuple[str, ...]] = {name: ("mass", *rest) for name, rest in _PAPER_SERIES.items()}
SETS["combined"] = ("mass", *(name for names in _PAPER_SERIES.values() for name in names))
_SUBJET_SHAPES = [
    f"kt{count}_{variable}{rank}"
    for count in (2, 3, 4)
    for variable in ("n", "lha")
    for rank in range(1, count + 1)
]
# Feature directories written before version 0.3 lack these members of `extended`.
EXTENDED_SINCE_0_3 = (
    *_add_prefix("n", "pt1 pt2 pt4 pt8 pt16 dr0.2 dr0.4 dr0.6 dr0.8 kt0.5 kt1 kt2 kt5 kt10"),
    *_SUBJET_SHAPES,
    "kt3_nW",
    *(f"antikt3_r{r}_{name}" for r in (0.1, 0.2, 0.3) for name in ("bare", "mmin", "fW")),
    *(f"antikt{count}_r{r}_z{count}" for r in (0.1, 0.2, 0.3) for count in (3, 4, 5)),
    *(f"triplet{count}_{name}" for count in (4, 5, 6) for name in ("bare", "mmin", "fW")),
)
SETS["extended"] = (
    *SETS["combined"],
    *_add_prefix("pruned", [*SETS["combined"], "n"]),
    "n",
    *_append_betas("tau1 tau2 tau3 tau4 tau5 tau6", "0.5 1 2"),
    *_add_prefix("kt2", "m1 m2 z2 dr12"),
    *_THREE_SUBJETS,
    *_add_prefix("kt4", "m1 m2 m3 m4 z1 z3 z4 dr12 dr13 dr14 dr23 dr24 dr34"),
    *(f"kt{count}_bare" for count in range(2, 7)),
    *_add_prefix("kt3", "mW fW zb helicity mmin rmin rmax"),
    *_add_prefix("trim_m", _TRIMMINGS),
    *_add_prefix("trim_n", _TRIMMINGS),
    *EXTENDED_SINCE_0_3,
    *_add_prefix("pf", ["mass", "n", *_THREE_SUBJETS]),
    *_add_prefix("pf", _append_betas("tau2 tau3 tau4 tau21 tau32 tau43 C2 N2 U1 U2", "0.5 1")),
    *_add_prefix("track", "n jet_pt mass U1_b0.5"),
    *_add_prefix("displaced", "n jet_pt mass U1_b0.5 sig1 sig2 sig3 sig4"),
)


def is_feature_name(name: str) -> bool:
    """Return whether `name` is a built-in feature or a custom observable, with any prefix."""
    is_builtin = find_builtin_feature(name, FeatureSettings()) is not None
    return is_builtin or split_prefix(name)[1] in OBSERVABLES


def _is_available(name: str, tracker: Tracker) -> bool:
    required = get_required_tracker(name)
    return find_common_tracker(tracker, required) == required


def require_tracker(names: Iterable[str], tracker: Tracker, origin: object) -> None:
    """Raise InputError if one of `names` needs more than the `tracker` of the input `origin`."""
    for name in names:
        if not _is_available(name, tracker):
            requirement = _MISSING_TRACKER_MESSAGES[tracker]
            raise InputError(f"{origin}: the feature {name} needs {requirement}")


def suggest_feature(name: str, known: Sequence[str]) -> str:
    """Return a hint for the unknown feature `name`. A missing β suffix is tried first."""
    choices = [*known, *SETS]
    lacks_beta = f"{name}_b1".lower() in map(str.lower, known)
    return suggest_name(f"{name}_b1" if lacks_beta else name, choices)


def canonicalize_selection(selection: str) -> str:
    """Return `selection` with known sets and features in their canonical letter case."""
    known = (*OBSERVABLES, *SETS, "reduced", *SETS["extended"])
    return _ITEM_PATTERN.sub(lambda item: canonicalize_name(item[0], known), selection)


def split_selection(selection: str | Sequence[str]) -> list[str]:
    """Return the canonical sets and features of a list, or of comma-separated text."""
    texts = [selection] if isinstance(selection, str) else selection
    return [item for text in texts for item in _ITEM_PATTERN.findall(canonicalize_selection(text))]


def expand_feature_names(
    selection: str | Sequence[str], grooming: Grooming = "unpruned", tracker: Tracker = "none"
) -> list[str]:
    """Expand sets and features into the names of columns.

    A name that already has a prefix stays as it is. A set gives the members that `tracker` allows.

    >>> expand_feature_names("mass,tau32_b1", "both")
    ['mass', 'tau32_b1', 'pruned_mass', 'pruned_tau32_b1']
    """
    if grooming not in _GROOMING_PREFIXES:
        hint = suggest_name(grooming, _GROOMING_PREFIXES)
        raise InputError(f"unknown grooming {grooming!r}; {hint}")
    members = [
        name
        for item in split_selection(selection)
        for name in SETS.get(item, [item])
        if name == item or _is_available(name, tracker)
    ]
    names = (
        name if split_prefix(name)[0] else prefix + name
        for prefix in _GROOMING_PREFIXES[grooming]
        for name in members
    )
    return list(dict.fromkeys(names))


def expand_column_names(selection: str | Sequence[str], tracker: Tracker = "none") -> list[str]:
    """Expand each set into its unpruned and pruned members, and keep other names as they are."""
    groups = (
        expand_feature_names(item, "both", tracker) if item in SETS else [item]
        for item in split_selection(selection)
    )
    return list(dict.fromkeys(name for group in groups for name in group))
