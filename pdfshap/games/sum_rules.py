"""Restoring momentum = 1, ∫V = ∫V8 = ∫V15 = 3 and ∫V3 = 1, by scaling evolution channels."""

import numpy as np

from pdfshap.games.rules import SumRules
from pdfshap.pdfs.bases import EVOLUTION
from shapcore.errors import InputError

# n3fit's integration grid, and the weights of the trapezoid rule on it.
GRID = np.concatenate([np.logspace(-9, -1, 1001)[:-1], np.linspace(0.1, 1, 1000)])
TRAPEZOID = np.convolve(np.diff(GRID), [0.5, 0.5])
SINGLET, GLUON = EVOLUTION.index("Sigma"), EVOLUTION.index("g")
_VALENCE = [EVOLUTION.index(name) for name in ("V", "V3", "V8", "V15")]
_QUARK_COUNTS = np.array([3.0, 1.0, 3.0, 3.0])
_MAX_RELATIVE_VIOLATION = 0.25

# Those whose factor depends on the gluon's move come last.
_SCALED_CHANNELS: dict[SumRules, list[int]] = {
    "n3fit": [*_VALENCE, GLUON],
    "spectators": [*_VALENCE, SINGLET, GLUON],
    "none": [],
}

_MOMENTUM_AND_NUMBER_WEIGHTS = np.column_stack([TRAPEZOID, TRAPEZOID / GRID])
_MOMENT_OF_CHANNEL = np.isin(range(len(EVOLUTION)), _VALENCE).astype(int)


def group_channels(rules: SumRules, omit_v15: bool) -> list[list[int]]:
    """Return the group of the channels that are not scaled, and then each scaled one as a group."""
    omitted = {EVOLUTION.index("V15")} if omit_v15 else set()
    scaled = [channel for channel in _SCALED_CHANNELS[rules] if channel not in omitted]
    unscaled = sorted(set(range(len(EVOLUTION))).difference(scaled, omitted))
    return [unscaled, *([channel] for channel in scaled)]


def integrate(xf: np.ndarray) -> np.ndarray:
    """Return the integral of xf[..., GRID] that the rule of each channel needs, [..., channel].

    That is the number of partons for a valence channel, and the momentum for any other.
    """
    return (xf @ _MOMENTUM_AND_NUMBER_WEIGHTS)[..., _MOMENT_OF_CHANNEL]


def compute_factors(
    integrals: np.ndarray, photon_momentum: float, through_singlet: np.ndarray
) -> np.ndarray:
    """Return the factor of each channel, given integrals[..., channel, coalition].

    Momentum is restored through the gluon, except in the coalitions marked `through_singlet`.
    """
    singlet, gluon = integrals[..., SINGLET, :], integrals[..., GLUON, :]
    momentum = 1 - photon_momentum
    factors = np.ones_like(integrals)
    factors[..., GLUON, :] = np.where(through_singlet, 1, (momentum - singlet) / abs(gluon))
    factors[..., SINGLET, :] = np.where(through_singlet, (momentum - gluon) / abs(singlet), 1)
    factors[..., _VALENCE, :] = _QUARK_COUNTS[:, None] / abs(integrals[..., _VALENCE, :])
    return factors


def require_proton(set_name: str, xf: np.ndarray, photon_momentum: float) -> None:
    """Reject xf[channel, GRID] if restoring the sum rules would turn it into another hadron."""
    integrals = integrate(xf).diagonal()
    checks = {
        "momentum": (integrals[SINGLET] + integrals[GLUON] + photon_momentum, 1),
        "integral of V": (integrals[_VALENCE[0]], 3),
        "integral of V3": (integrals[_VALENCE[1]], 1),
    }
    for name, (actual, expected) in checks.items():
        if not abs(actual / expected - 1) <= _MAX_RELATIVE_VIOLATION:
            raise InputError(
                f"{set_name}: its {name} is {actual:.3g}, where a proton has {expected}; "
                "use a proton PDF, or set sum_rules: none"
            )
