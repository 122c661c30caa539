"""The table of pairwise angles on which the correlator kernels operate."""

import numpy as np

from shapcore.simd import LANE_COUNT, arange, less, load, pad_to_lanes, store, where
from shapcore.simd.jit import compile_allocating_helper
from toptag.jets.geometry import ParticleArrays, compute_angle_power, wrap_phi, wrap_phi_vector


@compile_allocating_helper
def tabulate_angles(jets: ParticleArrays, row: int, beta: float) -> tuple[np.ndarray, np.ndarray]:
    """Return the pT fractions z of one jet, and a table with θᵢₖ^β at [i, k] for k < i.

    Both are padded with zeros, the table's rows by at least three.
    """
    pt, eta, phi, offsets = jets
    first, count = offsets[row], offsets[row + 1] - offsets[row]
    z, direction = np.zeros(pad_to_lanes(count)), np.zeros((2, pad_to_lanes(count)))
    angles = np.zeros((count, pad_to_lanes(count + 3)))
    scalar_pt = 0.0
    for i in range(count):
        scalar_pt += pt[first + i]
    for i in range(count):
        z[i] = pt[first + i] / scalar_pt
        direction[0, i], direction[1, i] = eta[first + i], phi[first + i]
    for i in range(count):
        for k in range(0, i, LANE_COUNT):
            d_eta = load(direction, (0, k)) - direction[0, i]
            d_phi = wrap_phi_vector(load(direction, (1, k)) - direction[1, i])
            powers = compute_angle_power(d_eta * d_eta + d_phi * d_phi, beta)
            store(angles, (i, k), where(less(arange(k), i), powers, 0.0))
    return z, angles


@compile_allocating_helper
def unwrap_directions(jets: ParticleArrays, row: int) -> tuple[np.ndarray, bool]:
    """Return each constituent's η and φ relative to the first, and whether φ spans at most π.

    If it does, the angles are Euclidean distances in these coordinates.
    """
    _, eta, phi, offsets = jets
    first, directions = offsets[row], np.empty((offsets[row + 1] - offsets[row], 2))
    min_phi = max_phi = 0.0
    for i in range(len(directions)):
        d_phi = wrap_phi(phi[first + i] - phi[first])
        directions[i, 0], directions[i, 1] = eta[first + i] - eta[first], d_phi
        min_phi, max_phi = min(min_phi, d_phi), max(max_phi, d_phi)
    return directions, max_phi - min_phi <= np.pi
