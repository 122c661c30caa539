"""Readable labels of players and data sets, for figures."""

import re
from collections import Counter
from collections.abc import Sequence

from shapcore.runtime.reporting.style import escape_mathtext

_PLAYER_SYMBOLS = {
    "sbar": r"\bar s", "ubar": r"\bar u", "dbar": r"\bar d", "c+": "c^+", "Sigma": r"\Sigma",
    "V3": "V_3", "V8": "V_8", "T3": "T_3", "T8": "T_8", "T15": "T_{15}",
}  # fmt: skip
# NNPDF's names are EXPERIMENT_PROCESS_ENERGY[_DETAILS]_OBSERVABLE.
_NNPDF_NAME = re.compile(r"[A-Z0-9]+_[A-Z0-9-]+_(NOTFIXED|[0-9P]+[GT]EV)_[A-Z0-9_-]+")
_ENERGY = re.compile(r"([0-9P]+)([GT])EV")
# Applied in order, to the whole name.
_PHRASES = {
    "NMC_NC_NOTFIXED_EM-F2": "NMC_F2_d/p",
    r"^DYE(\d+)_Z0_[0-9P]+GEV": r"E\1_DY",
    "_[NC]C_NOTFIXED": "",
    "_EM-(?=F2)|(?<=_[PD])_EM-": "_",
    "(?<=^HERA)(.*)-SIGMARED": r"\1",
    "46FB_CC": "46FB_central",
    "46FB_CF": "46FB_forward",
    "_X-SEC|_RATIO(?=_)": "",
}
_WORDS = {
    "LHCB": "LHCb", "NUTEV": "NuTeV", "Z0": "Z", "WPWM": "W", "WP": "W⁺", "WM": "W⁻",
    "Z0J": "Z+jet", "WJ": "W+jet", "PH": "photon", "TTBAR": r"$t\bar t$", "T": "$t$",
    "TBAR": r"$\bar t$", "SINGLETOP": "single top", "1JET": "jets", "2JET": "dijets",
    "P": "p", "D": "d", "PB": "Pb", "FE": "Fe", "NU": r"$\nu$", "NB": r"$\bar\nu$",
    "EP": "$e^+p$", "EM": "$e^-p$", "F2": "$F_2$", "SIGMARED": r"$\sigma_r$",
    "CHARM": "charm", "BOTTOM": "bottom", "MUON": r"$\mu$", "ELECTRON": "$e$",
    "DIMUON": r"$\mu\mu$", "DIELECTRON": "$ee$", "ASY": "asymmetry", "Y": "$y$", "RAP": "$y$",
    "ZRAP": "$y$", "ETA": r"$\eta$", "PT": "$p_T$", "PTY": "$p_T$ $y$", "ET": "$E_T$", "M": "$m$",
    "M12": "$m_{jj}$", "M12Y": "$m_{jj}$ $y$", "TOT": "total", "NORM": "norm.", "PXSEC": "p",
    "PDXSECRATIO": "d/p", "HIMASS": "high mass", "LOWMASS": "low mass", "TCHANNEL": "t-channel",
    "36PB": "(2010)", "46FB": "(2011)", "49FB": "(2011)",
    "EAVG": "", "DW": "", "XSEC": "", "DIF": "",
}  # fmt: skip


def format_player(player: str) -> str:
    return f"${_PLAYER_SYMBOLS.get(player, player)}$"


def format_dataset_label(name: str) -> str:
    """Return the label of an NNPDF data set as mathtext. Any other name stays as it is.

    >>> format_dataset_label("ATLAS_Z0_7TEV_46FB_CC-Y")
    'ATLAS Z 7 TeV (2011) central $y$'
    """
    if not _NNPDF_NAME.fullmatch(name):
        return escape_mathtext(name)
    for pattern, replacement in _PHRASES.items():
        name = re.sub(pattern, replacement, name)
    return " ".join(filter(None, map(_format_word, re.split("[_-]", name))))


def format_dataset_labels(names: Sequence[str]) -> list[str]:
    """Return distinct labels: data sets that would share a label keep their names."""
    labels = list(map(format_dataset_label, names))
    counts = Counter(labels)
    return [
        label if counts[label] == 1 else escape_mathtext(name)
        for name, label in zip(names, labels, strict=True)
    ]


def _format_word(word: str) -> str:
    if energy := _ENERGY.fullmatch(word):
        return f"{energy[1].replace('P', '.')} {energy[2]}eV"
    return _WORDS.get(word, word)
