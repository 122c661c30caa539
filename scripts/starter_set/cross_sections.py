"""What item DIS table measures, in terms of structure functions."""

from dataclasses import dataclass

import numpy as np

from starter_set.qcd import M_W, M_Z

_M_NUCLEON = 0.938
_G_FERMI = 1.1663787e-5
_GEV2_TO_1E38_CM2 = 3.893794e10
_SIN2_WEAK = 1 - (M_W / M_Z) ** 2


@dataclass(frozen=True)
class Scattering:
    """Points (x, Q², y), with the structure functions [..., point] of a proton at item."""

    x: np.ndarray
    q2: np.ndarray
    y: np.ndarray
    functions: dict[str, np.ndarray]

    def combine_functions(self, boson: str, sign: float) -> np.ndarray:
        """Return Y₊F₂ − y²F_L + sign · Y₋xF₃, where Y± = 1 ± (1 − y)²."""
        f1, f2, f3 = (self.functions.get(f"F{n}{boson}", 0) for n in (1, 2, 3))
        y_minus = 2 - self.y_plus
        return self.y_plus * f2 - self.y**2 * (f2 - 2 * self.x * f1) + sign * y_minus * self.x * f3

    @property
    def y_plus(self) -> np.ndarray:
        return 1 + (1 - self.y) ** 2

    def compute_neutral_current(self, charge: int) -> np.ndarray:
        """Return the reduced cross section of an unpolarized lepton, with Z exchange."""
        vector, axial = 2 * _SIN2_WEAK - 0.5, -0.5
        z = self.q2 / (self.q2 + M_Z**2) / (4 * _SIN2_WEAK * (1 - _SIN2_WEAK))
        squares = vector**2 + axial**2
        interference = -vector * z * self.combine_functions("gZ", -charge * axial / vector)
        pure_z = (
            squares * z**2 * self.combine_functions("Z", -charge * 2 * vector * axial / squares)
        )
        return (self.combine_functions("EM", 0) + interference + pure_z) / self.y_plus

    def compute_neutrino_scattering(self, boson: str, sign: int) -> np.ndarray:
        """Return d²σ/dxdy over the beam energy, in 10⁻³⁸ cm²/GeV."""
        recoil = 2 * (_M_NUCLEON * self.x * self.y) ** 2 / self.q2 * self.functions[f"F2{boson}"]
        strength = _G_FERMI**2 * _M_NUCLEON / (2 * np.pi * (1 + self.q2 / M_W**2) ** 2)
        return _GEV2_TO_1E38_CM2 * strength * (self.combine_functions(boson, sign) - recoil)


def compute_proton_observable(table: str, points: Scattering) -> np.ndarray:
    """Return the quantity that nnpdf-data calls `table`, for a proton target."""
    words = table.split("_")
    if "F2" in words:
        return points.functions["F2EM"]
    if "NC" in words:
        return points.compute_neutral_current(charge=1 if "EP" in words else -1)
    if "HERA" in words:
        return (
            points.combine_functions("Wp", -1)
            if "EP" in words
            else points.combine_functions("Wm", 1)
        ) / 4
    return (
        points.compute_neutrino_scattering("Wp", 1)
        if "NU" in words
        else points.compute_neutrino_scattering("Wm", -1)
    )


def get_proton_fraction(table: str) -> float:
    """Return the fraction of protons among the nucleons of a table's target."""
    words = table.split("_")
    return 82 / 208 if "PB" in words else 1 / 2 if "D" in words else 1
