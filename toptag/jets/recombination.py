"""The sequential recombination kernel, shared by jet finding, subjets, axes and grooming.

Each active cluster stores the nearest neighbor found by its last search. Of any two clusters, the
newer one has searched the older one, so the minimum stored distance is a lower bound on the true
minimum, and equals it if that neighbor is still active. A stale neighbor is replaced only when its
distance is the minimum, which leaves a few vector scans for each merge.
"""

import math

import numpy as np

from shapcore.simd import (
    LANE_COUNT,
    Vector,
    arange,
    full,
    less,
    load,
    make_record_dtype,
    maximum,
    minimum,
    pad_to_lanes,
    reduce_min,
    where,
)
from shapcore.simd.jit import compile_helper, compile_kernel
from toptag.jets.geometry import TWO_PI, ParticleArrays, compute_delta_r, wrap_phi

NONE = -1  # the index of an absent node
NODE = make_record_dtype(
    ("pt", "f8"),
    ("rapidity", "f8"),
    ("phi", "f8"),
    ("plus", "f8"),  # E + pz
    ("minus", "f8"),  # E - pz
    ("px", "f8"),
    ("py", "f8"),
    ("list_index", "i4"),  # of the jet or event
    ("parent", "i4"),
    ("harder", "i4"),  # the children; NONE for a particle
    ("softer", "i4"),
    ("neighbor", "i4"),  # NONE if the beam is nearest
    ("slot", "i4"),  # the column in the table of active clusters; NONE if inactive
)
# Rows of the table of active clusters.
_RAPIDITY, _PHI, _WEIGHT, _DISTANCE, _NODE = range(5)
_LARGE = 1e100


@compile_helper
def _find_min_lane(values: Vector, slots: Vector) -> tuple[float, int]:
    """Return the minimum of `values`, and the lowest of `slots` that has it."""
    value = reduce_min(values)
    return value, int(reduce_min(where(less(value, values), _LARGE, slots)))


@compile_helper
def _update_neighbor(
    active: np.ndarray, nodes: np.ndarray, slot: int, count: int, radius: float
) -> None:
    """Find the nearest neighbor of `slot` in the first `count` slots. The beam wins a tie."""
    rapidity, phi, weight = active[_RAPIDITY, slot], active[_PHI, slot], active[_WEIGHT, slot]
    best, best_slots, slots = full(weight * radius * radius), full(NONE), arange(0)
    active[_RAPIDITY, slot] = _LARGE  # excludes the cluster itself
    for start in range(0, count, LANE_COUNT):
        d_rapidity = load(active, (_RAPIDITY, start)) - rapidity
        d_phi = load(active, (_PHI, start)) - phi
        d_phi = maximum(d_phi, 0.0 - d_phi)
        d_phi = minimum(d_phi, TWO_PI - d_phi)
        min_weight = minimum(load(active, (_WEIGHT, start)), weight)
        distance = (d_rapidity * d_rapidity + d_phi * d_phi) * min_weight
        best_slots = where(less(distance, best), slots, best_slots)
        best = minimum(distance, best)
        slots += LANE_COUNT
    active[_RAPIDITY, slot] = rapidity
    active[_DISTANCE, slot], nearest = _find_min_lane(best, best_slots)
    neighbor = NONE if nearest == NONE else int(active[_NODE, nearest])
    nodes[int(active[_NODE, slot])].neighbor = neighbor


@compile_helper
def _find_min_distance_slot(active: np.ndarray, count: int) -> int:
    best, best_slots, slots = full(np.inf), full(0), arange(0)
    for start in range(0, count, LANE_COUNT):
        distance = load(active, (_DISTANCE, start))
        best_slots = where(less(distance, best), slots, best_slots)
        best = minimum(distance, best)
        slots += LANE_COUNT
    return _find_min_lane(best, best_slots)[1]


@compile_helper
def _clear_slot(active: np.ndarray, slot: int) -> None:
    active[_RAPIDITY, slot], active[_WEIGHT, slot], active[_DISTANCE, slot] = _LARGE, np.inf, np.inf


@compile_helper
def _remove_active(active: np.ndarray, nodes: np.ndarray, index: int, count: int) -> int:
    """Move the last active cluster into the slot of node `index`, and return the new count."""
    slot, last = nodes[index].slot, count - 1
    for row in range(len(active)):
        active[row, slot] = active[row, last]
    nodes[int(active[_NODE, slot])].slot = slot
    nodes[index].slot = NONE
    _clear_slot(active, last)
    return last


@compile_helper
def _insert_active(
    active: np.ndarray, nodes: np.ndarray, index: int, slot: int, exponent: int
) -> None:
    node = nodes[index]
    pt_squared = node.pt * node.pt
    active[_WEIGHT, slot] = 1.0 if exponent == 0 else pt_squared if exponent > 0 else 1 / pt_squared
    active[_RAPIDITY, slot], active[_PHI, slot] = node.rapidity, node.phi
    active[_NODE, slot] = index
    node.parent, node.slot = NONE, slot


@compile_helper
def _set_particle(node: np.record, pt: float, eta: float, phi: float) -> None:
    boost = math.exp(eta)
    node.pt, node.rapidity, node.phi = pt, eta, wrap_phi(phi)
    node.plus, node.minus = pt * boost, pt / boost
    node.px, node.py = pt * math.cos(phi), pt * math.sin(phi)
    node.harder = node.softer = NONE


@compile_helper
def _set_sum(node: np.record, hard: np.record, soft: np.record, winner_takes_all: bool) -> None:
    node.plus, node.minus = hard.plus + soft.plus, hard.minus + soft.minus
    node.px, node.py = hard.px + soft.px, hard.py + soft.py
    if winner_takes_all or (hard.rapidity == soft.rapidity and hard.phi == soft.phi):
        node.pt, node.rapidity, node.phi = hard.pt + soft.pt, hard.rapidity, hard.phi
    else:
        node.pt = math.sqrt(node.px * node.px + node.py * node.py)
        node.rapidity = 0.5 * math.log(node.plus / node.minus)
        node.phi = math.atan2(node.py, node.px)


@compile_helper
def _merge_active(
    active: np.ndarray,
    nodes: np.ndarray,
    count: int,
    node_count: int,
    algorithm: tuple[int, float, bool],
    z_cut: float,
    r_cut: float,
) -> tuple[int, int]:
    """Cluster `count` active nodes. Return the last node to remain, and the new `node_count`."""
    exponent, radius, winner_takes_all = algorithm
    harder = NONE
    while count:
        slot = _find_min_distance_slot(active, count)
        harder = int(active[_NODE, slot])
        softer = nodes[harder].neighbor
        if softer == NONE:
            count = _remove_active(active, nodes, harder, count)
            continue
        if nodes[softer].slot != NONE:
            if nodes[harder].pt < nodes[softer].pt:
                harder, softer = softer, harder
            hard, soft, merged = nodes[harder], nodes[softer], nodes[node_count]
            _set_sum(merged, hard, soft, winner_takes_all)
            count = _remove_active(active, nodes, softer, count)
            if (
                soft.pt < z_cut * merged.pt
                and compute_delta_r(hard.rapidity, hard.phi, soft.rapidity, soft.phi) > r_cut
            ):
                continue
            slot, hard.slot = hard.slot, NONE
            hard.parent = soft.parent = node_count
            merged.list_index, merged.harder, merged.softer = hard.list_index, harder, softer
            _insert_active(active, nodes, node_count, slot, exponent)
            node_count += 1
        _update_neighbor(active, nodes, slot, count, radius)
    return harder, node_count


@compile_kernel
def build_history(
    particles: ParticleArrays,
    algorithm: tuple[int, float, bool],
    z_cut: float,
    r_cuts: np.ndarray,
    nodes: np.ndarray,
    roots: np.ndarray,
) -> int:
    """Cluster each list of massless particles, and return the number of `nodes` written.

    Args:
        particles: The lists.
        algorithm: The power of pT² in the distance, the radius, and whether recombination is
            winner-take-all instead of the E scheme.
        z_cut: For pruning: the softer cluster of a pair is dropped if it has less than this
            fraction of the pair's pT, and their distance exceeds the list's value of `r_cuts`.
        r_cuts: The pruning radius of each list.
        nodes: Output with two items for each particle: the particles, then the merges in order.
        roots: Output with the last node to remain in each list, or NONE if it is empty.
    """
    pt, eta, phi, offsets = particles
    exponent, radius, _ = algorithm
    node_count = len(pt)
    for row in range(len(roots)):
        count = offsets[row + 1] - offsets[row]
        active = np.zeros((5, pad_to_lanes(count)))
        for slot in range(active.shape[1]):
            _clear_slot(active, slot)
        for slot in range(count):
            index = offsets[row] + slot
            _set_particle(nodes[index], pt[index], eta[index], phi[index])
            nodes[index].list_index = row
            _insert_active(active, nodes, index, slot, exponent)
            _update_neighbor(active, nodes, slot, slot, radius)
        roots[row], node_count = _merge_active(
            active, nodes, count, node_count, algorithm, z_cut, r_cuts[row]
        )
    return node_count


@compile_kernel
def propagate_labels(nodes: np.ndarray, labels: np.ndarray) -> None:
    """Give each node whose label is NONE the label of its nearest labeled ancestor."""
    for index in range(len(nodes) - 1, -1, -1):
        if labels[index] == NONE and nodes[index].parent != NONE:
            labels[index] = labels[nodes[index].parent]
