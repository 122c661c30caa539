"""N-subjettiness, τ_N = Σ pT min(θ to N axes)^β, and the one-pass minimization of its axes."""

import numpy as np

from shapcore.simd import (
    LANE_COUNT,
    Vector,
    full,
    greater_equal,
    less,
    load,
    minimum,
    pad_to_lanes,
    reduce_sum,
    store,
    where,
)
from shapcore.simd.jit import compile_inline_helper, compile_kernel
from toptag.jets.geometry import ParticleArrays, compute_angle_power, wrap_phi, wrap_phi_vector

# The stopping criteria of FastJet contrib, on which its results depend.
_ACCURACY = 1e-4
_MAX_STEPS = 1000
# Rows of a jet's table: its constituents, then each one's nearest axis and weight.
_PT, _ETA, _PHI, _AXIS, _WEIGHT = range(5)


@compile_inline_helper
def _compute_offsets(
    jet: np.ndarray, start: int, axes: np.ndarray, axis: int, needs_wrap: bool
) -> tuple[Vector, Vector]:
    d_phi = load(jet, (_PHI, start)) - axes[axis, 1]
    return load(jet, (_ETA, start)) - axes[axis, 0], wrap_phi_vector(d_phi) if needs_wrap else d_phi


@compile_inline_helper
def _find_nearest_axis(
    jet: np.ndarray, start: int, axes: np.ndarray, needs_wrap: bool
) -> tuple[Vector, Vector]:
    """Return the squared distance to the nearest axis, and its index."""
    best, best_axis, index = full(np.inf), full(0), full(0)
    for axis in range(len(axes)):
        d_eta, d_phi = _compute_offsets(jet, start, axes, axis, needs_wrap)
        squared = d_eta * d_eta + d_phi * d_phi
        best_axis = where(less(squared, best), index, best_axis)
        best = minimum(squared, best)
        index += 1.0
    return best, best_axis


@compile_inline_helper
def _update_axes(jet: np.ndarray, axes: np.ndarray, beta: float, needs_wrap: bool) -> float:
    """Move each axis to its constituents' mean, weighted by pT θ^(β−2). Return the mean shift."""
    for start in range(0, jet.shape[1], LANE_COUNT):
        squared, nearest = _find_nearest_axis(jet, start, axes, needs_wrap)
        regularized = squared + _ACCURACY**2
        weight = load(jet, (_PT, start)) * compute_angle_power(regularized, beta) / regularized
        store(jet, (_AXIS, start), nearest)
        store(jet, (_WEIGHT, start), weight)
    total_shift = 0.0
    for axis in range(len(axes)):
        weight_sum, eta_moment, phi_moment = full(0), full(0), full(0)
        for start in range(0, jet.shape[1], LANE_COUNT):
            nearest = load(jet, (_AXIS, start))
            is_member = greater_equal(nearest, axis) & greater_equal(axis, nearest)
            weight = where(is_member, load(jet, (_WEIGHT, start)), 0.0)
            d_eta, d_phi = _compute_offsets(jet, start, axes, axis, needs_wrap)
            weight_sum += weight
            eta_moment += weight * d_eta
            phi_moment += weight * d_phi
        total_weight = reduce_sum(weight_sum)
        if total_weight > 0:
            eta_shift = reduce_sum(eta_moment) / total_weight
            phi_shift = reduce_sum(phi_moment) / total_weight
            axes[axis, 0] += eta_shift
            axes[axis, 1] += phi_shift
            total_shift += np.sqrt(eta_shift * eta_shift + phi_shift * phi_shift)
    return total_shift / len(axes)


@compile_inline_helper
def _minimize_axes(jet: np.ndarray, axes: np.ndarray, beta: float, needs_wrap: bool) -> None:
    for _ in range(_MAX_STEPS):
        if _update_axes(jet, axes, beta, needs_wrap) <= _ACCURACY:
            break


@compile_kernel
def compute_tau(
    jets: ParticleArrays, seed_axes: np.ndarray, beta: float, minimize: bool
) -> np.ndarray:
    """Return τ_N of each jet, given the rapidity and azimuth of its axes as [jet, N, 2]."""
    pt, eta, phi, offsets = jets
    result, axes_by_jet = np.zeros(len(seed_axes)), seed_axes.copy()
    for row in range(len(result)):
        first, count, axes = offsets[row], offsets[row + 1] - offsets[row], axes_by_jet[row]
        if count <= len(axes):
            continue
        # Measure φ from the first axis. Within π/2 of it, differences need no wrapping.
        origin, max_phi = axes[0, 1], 0.0
        for axis in range(len(axes)):
            axes[axis, 1] = wrap_phi(axes[axis, 1] - origin)
            max_phi = max(max_phi, abs(axes[axis, 1]))
        jet = np.zeros((5, pad_to_lanes(count)))
        for i in range(count):
            jet[_PT, i], jet[_ETA, i] = pt[first + i], eta[first + i]
            jet[_PHI, i] = wrap_phi(phi[first + i] - origin)
            max_phi = max(max_phi, abs(jet[_PHI, i]))
        if minimize and max_phi < np.pi / 2:
            _minimize_axes(jet, axes, beta, False)
        elif minimize:
            _minimize_axes(jet, axes, beta, True)
        tau = full(0)
        for start in range(0, count, LANE_COUNT):
            squared, _ = _find_nearest_axis(jet, start, axes, True)
            tau += load(jet, (_PT, start)) * compute_angle_power(squared, beta)
        result[row] = reduce_sum(tau)
    return result
