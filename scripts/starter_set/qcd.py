"""NNLO evolution and massless structure functions, from HOPPET."""

from collections.abc import Callable

import hoppet
import numpy as np

Q0 = 1.65
M_CHARM, M_BOTTOM, M_TOP = 1.51, 4.92, 1e5  # The top quark never becomes a parton.
M_W, M_Z = 80.377, 91.1876  # HOPPET's own, which fix its weak couplings
_NNLO = 3
_FOUR_QUARKS = slice(2, 11)  # of HOPPET's 13 flavors
_STRUCTURE_FUNCTIONS = {
    f"F{number}{boson}": getattr(hoppet, f"iF{number}{boson}")
    for boson in ("EM", "gZ", "Z", "Wp", "Wm")
    for number in (1, 2, 3)
    if (number, boson) != (3, "EM")
}


def start_hoppet() -> None:
    hoppet.SetPoleMassVFN(M_CHARM, M_BOTTOM, M_TOP)
    hoppet.StartExtended(21.0, 0.1, 1.6, 250.0, 0.025, _NNLO, -6, hoppet.factscheme_MSbar)
    hoppet.PreEvolve(0.118, M_Z, _NNLO, 1.0, Q0)
    hoppet.StartStrFct(_NNLO)


def compute_alpha_s(q: np.ndarray) -> np.ndarray:
    return np.array([hoppet.AlphaS(scale) for scale in q])


def evolve_pdf(xf: Callable[[float], np.ndarray]) -> None:
    """Evolve the nine flavors `xf(x)` from Q0. The functions below use the result."""
    hoppet.CachedEvolve(lambda x, _: [0.0, 0.0, *xf(x).tolist(), 0.0, 0.0])


def evaluate_pdf(x: np.ndarray, q: np.ndarray) -> np.ndarray:
    """Return x·f[flavor, x, q]."""
    values = [[hoppet.Eval(node, scale)[_FOUR_QUARKS] for scale in q] for node in x]
    return np.moveaxis(values, -1, 0)


def compute_structure_functions(x: np.ndarray, q2: np.ndarray) -> dict[str, np.ndarray]:
    """Return F1, F2 and F3 for item boson (`F2EM`, `F3Wp`, ...) at the points (x, Q²)."""
    hoppet.InitStrFct(_NNLO, False, 1.0, 1.0)
    points = zip(x.tolist(), np.sqrt(q2).tolist(), strict=True)
    values = np.array([hoppet.StrFctNoMu(*point) for point in points])
    # HOPPET's charged-current functions are half of the usual ones.
    return {
        name: values[:, index] * (2 if "W" in name else 1)
        for name, index in _STRUCTURE_FUNCTIONS.items()
    }
