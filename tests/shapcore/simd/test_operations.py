"""Vector operations against NumPy, compiled and as plain Python."""

import inspect

import numpy as np
import pytest

from shapcore import simd
from shapcore.simd import LANE_COUNT, load, store
from shapcore.simd.jit import compile_kernel


@pytest.fixture(params=["compiled", "python"])
def select_mode(request):
    return inspect.unwrap if request.param == "python" else lambda kernel: kernel


@compile_kernel
def apply_operations(inputs, output):
    a, b = load(inputs, (0, 0)), load(inputs, (1, 0))
    store(output, (0, 0), simd.minimum(a, b) / simd.maximum(a, 2.0))
    store(output, (1, 0), simd.where(simd.less(a, b), simd.sqrt(a), -1.0))
    store(output, (2, 0), simd.rint(a) * simd.arange(3) - simd.full(1))
    return simd.reduce_sum(a), simd.reduce_min(a)


def test_operations_match_numpy(select_mode):
    a, b = inputs = np.random.default_rng(0).uniform(0, 5, (2, LANE_COUNT))
    output = np.empty((3, LANE_COUNT))
    assert select_mode(apply_operations)(inputs, output) == pytest.approx((a.sum(), a.min()))
    expected = [
        np.minimum(a, b) / np.maximum(a, 2),
        np.where(a < b, np.sqrt(a), -1),
        np.rint(a) * (3 + np.arange(LANE_COUNT)) - 1,
    ]
    np.testing.assert_allclose(output, expected, rtol=1e-15)


@compile_kernel
def apply_power(values, exponent):
    for start in range(0, len(values), LANE_COUNT):
        store(values, (start,), simd.power(load(values, (start,)), exponent))


@pytest.mark.parametrize("exponent", [0.005, 0.3, 4.5])
def test_power_has_double_precision(select_mode, exponent):
    values = np.append(np.geomspace(1e-24, 2500, 797), [0, 1, 2])
    expected = values**exponent
    select_mode(apply_power)(values, exponent)
    np.testing.assert_allclose(values, expected, rtol=1e-13)


@compile_kernel
def compare_with_threshold(vectors, threshold):
    values = load(vectors, (0,))
    mask = simd.greater_equal(values, simd.full_like(vectors, threshold))
    return simd.count_bits(mask), simd.find_lowest_bit(mask), simd.less(values, threshold)


def test_comparisons_of_64_lanes_exclude_nan(select_mode):
    vectors = simd.allocate_vectors((1,), np.float32, 64)
    vectors["lanes"][0] = [*range(63), np.nan]
    assert select_mode(compare_with_threshold)(vectors, 10.0) == (53, 10, 2**10 - 1)


@compile_kernel
def transpose_in_place(v):
    first = load(v, (0,)), load(v, (1,)), load(v, (2,)), load(v, (3,))
    columns = simd.transpose((*first, load(v, (4,)), load(v, (5,)), load(v, (6,)), load(v, (7,))))
    for index in range(8):
        store(v, (index,), columns[index])


def test_transpose_matches_numpy(select_mode):
    vectors, matrix = simd.allocate_vectors((8,), np.float64, 8), np.arange(64).reshape(8, 8)
    vectors["lanes"] = matrix
    select_mode(transpose_in_place)(vectors)
    np.testing.assert_array_equal(vectors["lanes"], matrix.T)
