import math

import numpy as np
import pytest

from pdfshap.likelihood.products import evaluate_product_rows
from pdfshap.likelihood.quadratic import evaluate_quadratic_rows
from pdfshap.likelihood.table_layout import VECTOR_WIDTH, allocate_zero_vectors, view_as_vectors

PDF_COUNT, ROW_COUNT = 20, 2 * VECTOR_WIDTH
FIRST, SECOND = np.tril_indices(PDF_COUNT)


def evaluate_rows(evaluate, table, coefficients):
    coalition_count = coefficients.shape[1]
    rows = allocate_zero_vectors(ROW_COUNT, math.ceil(coalition_count / VECTOR_WIDTH))
    evaluate(view_as_vectors(table), coefficients, rows)
    return rows.view(np.float64)[:, :coalition_count]


def assert_matches_dense_product(evaluate, table, coefficients):
    products = coefficients[FIRST] * coefficients[SECOND]
    error = evaluate_rows(evaluate, table, coefficients) - table.T @ products
    scale = abs(table).T @ abs(products).max(axis=1, keepdims=True)
    np.testing.assert_array_less(abs(error) / scale, 1e-14)


@pytest.mark.parametrize("coalition_count", [1, 9, 30, 48, 256])
def test_evaluate_product_rows_any_scales_matches_dense_product(coalition_count):
    random = np.random.default_rng(0)
    table = random.normal(size=(len(FIRST), ROW_COUNT)) * np.logspace(-30, 30, ROW_COUNT)
    table[::3] *= 10.0 ** random.integers(-25, 0, table[::3].shape)
    table[::7] = 0
    coefficients = random.normal(size=(PDF_COUNT, coalition_count))
    coefficients[2:] = np.tile(coefficients[2:, : math.ceil(coalition_count / 2)], 2)[
        :, :coalition_count
    ]
    coefficients[5] = 0
    coefficients[6] *= 1e-9
    assert_matches_dense_product(evaluate_product_rows, table, coefficients)


def test_evaluate_product_rows_nan_weight_gives_nan_row():
    table = np.ones((len(FIRST), ROW_COUNT))
    table[4, 3] = np.nan
    rows = evaluate_rows(evaluate_product_rows, table, np.ones((PDF_COUNT, 32)))
    assert np.flatnonzero(np.isnan(rows).all(axis=1)).tolist() == [3]


@pytest.mark.parametrize("player_count", [2, 4, 8])
def test_evaluate_quadratic_rows_linear_coefficients_matches_dense_product(player_count):
    random = np.random.default_rng(1)
    bits = np.arange(2**player_count) >> np.arange(player_count)[:, None] & 1
    slopes = random.normal(size=(PDF_COUNT, player_count))
    slopes[random.random(slopes.shape) < 0.4] = 0
    coefficients = random.normal(size=(PDF_COUNT, 1)) + slopes @ bits
    coefficients[5] = 0
    table = random.normal(size=(len(FIRST), ROW_COUNT))
    assert_matches_dense_product(evaluate_quadratic_rows, table, coefficients)
