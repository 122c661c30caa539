"""Energy correlators ᵥeₙ(β) up to n = 4: the sum over sets of Π z × Π of the v smallest θ^β.

The kernels loop over constituents k < m < i, j, with k in the vector lanes. The sums over pairs
and triples are partial results of the sums over quadruples.
"""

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
from shapcore.simd.jit import compile_helper, compile_inline_helper, compile_kernel
from toptag.features.kernels.angles import tabulate_angles, unwrap_directions
from toptag.jets.geometry import ParticleArrays

type _PowerSums = tuple[Vector, Vector, Vector]  # at β, 2β and 4β
type _Block = tuple[Vector, Vector, Vector, Vector]  # for four consecutive i
type _Moments = tuple[Vector, Vector, Vector, Vector]  # Σ f, the mean η and φ, Σ f |x − mean|²
# The pairs in one vector: the mask of the lanes that belong to m and not to m + 1, and the k that
# lane 0 corresponds to for each of the two.
type _Lanes = tuple[np.uint64, int, int]

_SMALLEST_NORMAL = np.finfo(np.float64).smallest_normal

# Stored for each triple (k, m, i): min(θᵢₖ, θᵢₘ), its smallest angle, and the product of its two
# smallest angles.
_LEG, _SMALLEST, _PRODUCT = range(3)


@compile_helper
def _iter_after(index: int, stop: int) -> range:
    """Return the range after `index`. It is unsigned, so indexing omits the wraparound check."""
    return range(np.uint64(index) + np.uint64(1), np.uint64(stop))


@compile_inline_helper
def _accumulate_row(sums: _Block, factor: Vector, row: np.ndarray) -> _Block:
    a, b, c, d = sums
    return a + factor * row[0], b + factor * row[1], c + factor * row[2], d + factor * row[3]


@compile_inline_helper
def _contract_block(sums: _Block, factors: np.ndarray, i: int, offset: int) -> Vector:
    total = sums[0] * load(factors, (i, offset, 0)) + sums[1] * load(factors, (i + 1, offset, 0))
    total += sums[2] * load(factors, (i + 2, offset, 0))
    return total + sums[3] * load(factors, (i + 3, offset, 0))


@compile_inline_helper
def _sum_quadratic_forms(
    factors: np.ndarray, angles: np.ndarray, start: int
) -> tuple[Vector, Vector]:
    """Sum fᵢ θᵢⱼ fⱼ over `start` ≤ i < j, for f = `factors[:, 0]` and f = `factors[:, 1]`.

    Two forms and four i at a time give eight independent sums, which hide the latency of FMA.
    """
    first_total, second_total = full(0), full(0)
    for i in range(start, len(angles) - 1, 4):
        first = second = (full(0), full(0), full(0), full(0))
        for j in _iter_after(i, len(angles)):
            row = angles[j, np.uint64(i) :]
            first = _accumulate_row(first, load(factors, (j, 0, 0)), row)
            second = _accumulate_row(second, load(factors, (j, 1, 0)), row)
        first_total += _contract_block(first, factors, i, 0)
        second_total += _contract_block(second, factors, i, 1)
    return first_total, second_total


@compile_inline_helper
def _update_moments(moments: _Moments, factor: Vector, eta: float, phi: float) -> _Moments:
    """Add a point of weight `factor` by Welford's recurrence, which avoids cancellation."""
    total, mean_eta, mean_phi, scatter = moments
    fraction = factor / maximum(total + factor, _SMALLEST_NORMAL)
    d_eta, d_phi = eta - mean_eta, phi - mean_phi
    scatter = scatter + total * fraction * (d_eta * d_eta + d_phi * d_phi)
    return total + factor, mean_eta + fraction * d_eta, mean_phi + fraction * d_phi, scatter


@compile_inline_helper
def _sum_planar_forms(
    factors: np.ndarray, directions: np.ndarray, start: int
) -> tuple[Vector, Vector]:
    """Compute `_sum_quadratic_forms` for angles |xᵢ − xⱼ|², as Σ f × Σ f |x − mean|²."""
    first = second = (full(0), full(0), full(0), full(0))
    for i in _iter_after(start - 1, len(directions)):
        eta, phi = directions[i, 0], directions[i, 1]
        first = _update_moments(first, load(factors, (i, 0, 0)), eta, phi)
        second = _update_moments(second, load(factors, (i, 1, 0)), eta, phi)
    return first[0] * first[3], second[0] * second[3]


@compile_kernel
def sum_all_angles(jets: ParticleArrays, points: int, beta: float) -> np.ndarray:
    """Return eₙ at [n − 2, jet], for n from 2 to `points`."""
    result = np.zeros((3, len(jets[3]) - 1))
    for row in range(result.shape[1]):
        z, angles = tabulate_angles(jets, row, beta)
        directions, is_planar = unwrap_directions(jets, row)
        count = len(angles)
        factors = np.zeros((count + 3, 2, LANE_COUNT))  # zᵢ θᵢₖ θᵢₘ, for m and m + 1
        e2, e3, e4 = full(0), full(0), full(0)
        for m in range(count % 2, count, 2):
            for k in range(0, m + 1, LANE_COUNT):
                first_weight = load(z, (k,)) * z[m] * load(angles, (m, k))
                second_weight = load(z, (k,)) * z[m + 1] * load(angles, (m + 1, k))
                first, second = full(0), full(0)
                for i in _iter_after(m, count if points > 2 else 0):
                    leg = load(angles, (i, k)) * z[i]
                    first_factor, second_factor = leg * angles[i, m], leg * angles[i, m + 1]
                    store(factors, (i, 0, 0), first_factor)
                    store(factors, (i, 1, 0), second_factor)
                    first, second = first + first_factor, second + second_factor
                e2 += first_weight + second_weight
                e3 += first_weight * first + second_weight * second
                if points > 3:
                    if beta == 2 and is_planar:
                        first, second = _sum_planar_forms(factors, directions, m + 1)
                    else:
                        first, second = _sum_quadratic_forms(factors, angles, m + 1)
                    e4 += first_weight * first + second_weight * second
        result[0, row], result[1, row] = reduce_sum(e2), reduce_sum(e3)
        result[2, row] = reduce_sum(e4)
    return result


@compile_inline_helper
def _accumulate_powers(sums: _PowerSums, weight: Vector, value: Vector) -> _PowerSums:
    """Add `weight` times `value`, `value`² and `value`⁴ to `sums`."""
    square = value * value
    term = square * weight
    return sums[0] + value * weight, sums[1] + term, sums[2] + term * square


@compile_inline_helper
def _add_scaled(sums: _PowerSums, weight: Vector, terms: _PowerSums) -> _PowerSums:
    return sums[0] + terms[0] * weight, sums[1] + terms[1] * weight, sums[2] + terms[2] * weight


@compile_inline_helper
def _load_pairs(table: np.ndarray, first_row: int, second_row: int, lanes: _Lanes) -> Vector:
    """Return `table` at `first_row` in the lanes of m, and at `second_row` in those of m + 1."""
    mask, first_k, second_k = lanes
    return where(mask, load(table, (first_row, first_k)), load(table, (second_row, second_k)))


@compile_inline_helper
def _sum_triples(
    z: np.ndarray, angles: np.ndarray, m: int, lanes: _Lanes, triples: np.ndarray
) -> tuple[_PowerSums, _PowerSums]:
    """Sum the terms of ₁e₃ and ₂e₃ over i > `m`, and store their angle factors in `triples`."""
    one = two = (full(0), full(0), full(0))
    base = _load_pairs(angles, m, m + 1, lanes)
    for i in _iter_after(m, len(angles)):
        leg_k = _load_pairs(angles, i, i, lanes)
        leg_m = where(lanes[0], full(angles[i, m]), angles[i, m + 1])
        low, high = minimum(leg_k, leg_m), maximum(leg_k, leg_m)
        smallest, product = minimum(low, base), low * minimum(high, base)
        store(triples, (i, _LEG, 0), low)
        store(triples, (i, _SMALLEST, 0), smallest)
        store(triples, (i, _PRODUCT, 0), product)
        one, two = _accumulate_powers(one, z[i], smallest), _accumulate_powers(two, z[i], product)
    return one, two


@compile_inline_helper
def _select_smallest(triples: np.ndarray, i: int, j: int, angle: float) -> tuple[Vector, Vector]:
    """Return the smallest angle of (k, m, i, j), and the product of its two smallest angles."""
    smallest_i, leg_j = load(triples, (i, _SMALLEST, 0)), load(triples, (j, _LEG, 0))
    smallest = minimum(smallest_i, leg_j)
    within_triple = minimum(load(triples, (i, _PRODUCT, 0)), load(triples, (j, _PRODUCT, 0)))
    # Otherwise the two smallest angles lie in different triples, or one of them is θᵢⱼ.
    across = smallest * minimum(maximum(smallest_i, leg_j), angle)
    return minimum(smallest, angle), minimum(within_triple, across)


@compile_inline_helper
def _sum_quadruples(
    pair_weights: np.ndarray, angles: np.ndarray, m: int, triples: np.ndarray
) -> tuple[_PowerSums, _PowerSums]:
    """Sum the terms of ₁e₄ and ₂e₄ over `m` < j < i.

    The loop is software-pipelined: each term is added one iteration after its angles are selected,
    which shortens the chain of dependent instructions.
    """
    one = two = (full(0), full(0), full(0))
    smallest = product = weight = full(0)
    for i in _iter_after(m + 1, len(angles)):
        for j in _iter_after(m, i):
            selected = _select_smallest(triples, i, j, angles[i, j])
            one = _accumulate_powers(one, weight, smallest)
            two = _accumulate_powers(two, weight, product)
            (smallest, product), weight = selected, full(pair_weights[i, j])
    return _accumulate_powers(one, weight, smallest), _accumulate_powers(two, weight, product)


@compile_kernel
def sum_smallest_angles(jets: ParticleArrays, points: int, beta: float) -> np.ndarray:
    """Return ᵥeₙ(2^p β) at [n − 3, v − 1, p, jet], for v ≤ 2, p ≤ 2 and n from 3 to `points`.

    ₂e₄ is omitted at p = 0, which shortens the innermost loop.
    """
    result = np.zeros((2, 2, 3, len(jets[3]) - 1))
    for row in range(result.shape[3]):
        z, angles = tabulate_angles(jets, row, beta)
        triples = np.empty((len(angles), 3, LANE_COUNT))
        pair_weights = np.empty((len(angles), len(z)))
        for i in range(len(angles)):
            for k in range(0, i, LANE_COUNT):
                store(pair_weights, (i, k), where(less(arange(k), i), load(z, (k,)) * z[i], 0.0))
        one3 = two3 = one4 = two4 = (full(0), full(0), full(0))
        stop = 1
        for m in range(1, len(angles) - 1):
            # Lanes with k ≥ `stop` hold the highest k of m + 1, which the next iteration omits.
            next_k = max(m + 1 - LANE_COUNT, 0)
            for k in range(0, stop, LANE_COUNT):
                lanes = less(arange(k), stop), k, next_k
                weight = _load_pairs(pair_weights, m, m + 1, lanes)
                one, two = _sum_triples(z, angles, m, lanes, triples)
                one3, two3 = _add_scaled(one3, weight, one), _add_scaled(two3, weight, two)
                if points > 3:
                    one, two = _sum_quadruples(pair_weights, angles, m, triples)
                    one4, two4 = _add_scaled(one4, weight, one), _add_scaled(two4, weight, two)
            stop = next_k + (stop - 1) % LANE_COUNT + 1
        for p in range(3):
            result[0, 0, p, row], result[0, 1, p, row] = reduce_sum(one3[p]), reduce_sum(two3[p])
            result[1, 0, p, row] = reduce_sum(one4[p])
        result[1, 1, 1, row], result[1, 1, 2, row] = reduce_sum(two4[1]), reduce_sum(two4[2])
    return result
