"""Any energy correlator ᵥeₙ(β), by a depth-first traversal of the sets of n constituents."""

import numpy as np

from shapcore.simd import (
    LANE_COUNT,
    Vector,
    arange,
    full,
    less,
    load,
    maximum,
    minimum,
    reduce_sum,
    store,
    where,
)
from shapcore.simd.jit import compile_helper, compile_kernel
from toptag.features.kernels.angles import tabulate_angles
from toptag.jets.geometry import ParticleArrays


@compile_helper
def _insert_angles(
    smallest: np.ndarray, angles: np.ndarray, members: np.ndarray, index: int, vectorized: bool
) -> None:
    """Fill the next level of `smallest` by inserting the angles from `members` to `index`.

    If `vectorized`, lane k holds the constituent `index` + k.
    """
    depth = len(members)
    for rank in range(smallest.shape[1]):
        store(smallest, (depth + 1, rank, 0), load(smallest, (depth, rank, 0)))
    for member in members:
        angle = load(angles, (member, index)) if vectorized else full(angles[member, index])
        for rank in range(smallest.shape[1]):
            previous = load(smallest, (depth + 1, rank, 0))
            store(smallest, (depth + 1, rank, 0), minimum(previous, angle))
            angle = maximum(previous, angle)


@compile_helper
def _sum_last_member(
    z: np.ndarray, angles: np.ndarray, members: np.ndarray, smallest: np.ndarray
) -> Vector:
    """Sum over the constituent that completes `members`. An empty `smallest` selects all angles."""
    stop, terms = members[-1], full(0)
    for k in range(0, stop, LANE_COUNT):
        term = where(less(arange(k), stop), load(z, (k,)), 0.0)
        if smallest.shape[1]:
            _insert_angles(smallest, angles, members, k, True)
            for rank in range(smallest.shape[1]):
                term = term * load(smallest, (len(members) + 1, rank, 0))
        else:
            for member in members:
                term = term * load(angles, (member, k))
        terms += term
    return terms


@compile_kernel
def sum_general_correlator(
    jets: ParticleArrays, angle_count: int, points: int, beta: float
) -> np.ndarray:
    """Return ᵥeₙ of each jet, with n = `points` and v = `angle_count`, or all angles if it is 0."""
    result = np.zeros(len(jets[3]) - 1)
    members, weight = np.empty(points - 1, np.int64), np.ones(points)
    smallest = np.full((points + 1, angle_count, LANE_COUNT), np.inf)  # sorted, for each depth
    for row in range(len(result)):
        z, angles = tabulate_angles(jets, row, beta)
        depth, members[0], terms = 0, len(angles), full(0)
        while depth >= 0:
            members[depth] -= 1
            index = members[depth]
            if index < points - 1 - depth:
                depth -= 1
                continue
            weight[depth + 1] = weight[depth] * z[index]
            if angle_count:
                _insert_angles(smallest, angles, members[:depth], index, False)
            else:
                for member in members[:depth]:
                    weight[depth + 1] *= angles[member, index]
            if depth + 1 < len(members):
                depth += 1
                members[depth] = index
            else:
                terms += _sum_last_member(z, angles, members, smallest) * weight[depth + 1]
        result[row] = reduce_sum(terms)
    return result
