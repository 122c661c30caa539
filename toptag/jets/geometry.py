"""Angular distances, and the kinematics of sums of massless momenta."""

import math
from typing import TYPE_CHECKING, Any

import numpy as np

from shapcore.simd import Vector, power, rint, sqrt
from shapcore.simd.jit import compile_helper

if TYPE_CHECKING:
    from toptag.io.records import Constituents

# Kernels take `tuple(constituents)`, so that their cached code does not depend on `toptag.io`.
type ParticleArrays = tuple[np.ndarray, ...]  # pt, eta, phi, offsets

TWO_PI = 2 * math.pi


@compile_helper
def wrap_phi(phi: Any) -> Any:
    """Map an azimuth, or a difference of azimuths, to [-π, π]."""
    return phi - TWO_PI * np.rint(phi / TWO_PI)


@compile_helper
def wrap_phi_vector(phi: Vector) -> Vector:
    """Apply `wrap_phi` to a SIMD vector."""
    return phi - rint(phi * (1 / TWO_PI)) * TWO_PI


@compile_helper
def compute_delta_r(rapidity1: Any, phi1: Any, rapidity2: Any, phi2: Any) -> Any:
    """Return the distance in rapidity and azimuth, for scalars or arrays."""
    return np.sqrt((rapidity1 - rapidity2) ** 2 + wrap_phi(phi1 - phi2) ** 2)


@compile_helper
def compute_angle_power(angle_squared: Vector, beta: float) -> Vector:
    """Return θ^β from θ². The common values of `beta` avoid the slower general power."""
    if beta == 2:
        return angle_squared
    if beta == 1:
        return sqrt(angle_squared)
    if beta == 0.5:
        return sqrt(sqrt(angle_squared))
    return power(angle_squared, beta / 2)


def compute_kinematics(jets: Constituents) -> dict[str, np.ndarray]:
    """Return the pT, rapidity, azimuth, mass and pseudorapidity of each jet; NaN if it is empty.

    Momenta are summed in the frame of the first constituent, so that collinear constituents have a
    mass of exactly zero.
    """
    rows, first = jets.list_indices(), np.where(jets.counts > 0, jets.offsets[:-1], -1)
    eta, phi = np.append(jets.eta, np.nan)[first], np.append(jets.phi, np.nan)[first]
    boost, delta_phi = np.exp(jets.eta - eta[rows]), jets.phi - phi[rows]
    plus, minus, px, py = (
        np.where(first < 0, np.nan, np.bincount(rows, jets.pt * factor, jets.size))
        for factor in (boost, 1 / boost, np.cos(delta_phi), np.sin(delta_phi))
    )
    pt, rapidity = np.hypot(px, py), eta + 0.5 * np.log(plus / minus)
    mass = np.sqrt((plus * minus - pt * pt).clip(0))
    return {
        "jet_pt": pt,
        "jet_rap": rapidity,
        "jet_phi": wrap_phi(phi + np.arctan2(py, px)),
        "mass": mass,
        "jet_eta": np.arcsinh(np.hypot(pt, mass) * np.sinh(rapidity) / pt),
    }
