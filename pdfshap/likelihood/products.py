"""Hadronic rows of any coalitions: a contracted table times the products of two coefficients.

Many terms are zero or below the rounding error of their row, and most products are equal
in both halves of an enumeration. The kernel skips the former, and evaluates the latter once.
"""

from functools import cache
from typing import NamedTuple

import numpy as np

from pdfshap.likelihood.table_layout import VECTOR_WIDTH, allocate_zero_vectors, view_as_vectors
from shapcore.simd import count_bits, full_like, less, load, store
from shapcore.simd.jit import compile_inline_helper, compile_nonallocating_kernel

_ROUNDING_ERROR = 2.0**-53
_SMALLEST_FLOAT = float(np.finfo(float).tiny)
# The weights of this many terms, and one column of their products, fit in the L1 cache.
_CHUNK_SIZE = 96

_list_pairs = cache(np.tril_indices)


class _Products(NamedTuple):
    """The non-zero products. The first `repeated_count` are equal in both halves of the columns.

    Attributes:
        indices: Their indices in the table.
        bounds: Upper bounds of their magnitudes.
        values: Vectors of coalitions, [column, product].
    """

    indices: np.ndarray
    bounds: np.ndarray
    values: np.ndarray
    repeated_count: int


class _Terms(NamedTuple):
    """The terms of one tile: their positions in `_Products`, their weights, and a flat view."""

    positions: np.ndarray
    weights: np.ndarray
    lanes: np.ndarray


def evaluate_product_rows(table: np.ndarray, coefficients: np.ndarray, rows: np.ndarray) -> None:
    """Fill the zero vectors rows[row, column] from the vectors table[product, tile].

    `coefficients` is [basis PDF, coalition].
    """
    vectors = view_as_vectors(coefficients)
    padded = vectors.view(np.float64)
    half = vectors.shape[1] // 2 * VECTOR_WIDTH
    varies = (padded[:, :half] != padded[:, half : 2 * half]).any(axis=1) | vectors.shape[1] % 2
    first, second = _list_pairs(len(coefficients))
    magnitudes = abs(coefficients).max(axis=1)
    bounds = magnitudes[first] * magnitudes[second]
    is_repeated = (varies[first] | varies[second]) == 0
    repeated, others = (np.flatnonzero(bounds * mask) for mask in (is_repeated, ~is_repeated))
    indices = np.concatenate([repeated, others])
    values = allocate_zero_vectors(vectors.shape[1], len(indices))
    products = _Products(indices, bounds[indices], values, len(repeated))
    _multiply_pairs(vectors, first, second, products)
    weights = allocate_zero_vectors(len(indices))
    terms = _Terms(np.empty(len(indices), np.uintp), weights, weights.view(np.float64))
    _sum_terms(table, products, terms, rows)


@compile_nonallocating_kernel
def _multiply_pairs(
    coefficients: np.ndarray, first: np.ndarray, second: np.ndarray, products: _Products
) -> None:
    column_count = len(products.values)
    for column in range(column_count):
        start = products.repeated_count if 2 * column >= column_count else 0
        for position in range(start, len(products.indices)):
            index = products.indices[position]
            value = load(coefficients, (first[index], column))
            value = value * load(coefficients, (second[index], column))
            store(products.values, (column, position), value)


@compile_nonallocating_kernel
def _sum_terms(table: np.ndarray, products: _Products, terms: _Terms, rows: np.ndarray) -> None:
    half = rows.shape[1] // 2
    for tile in range(table.shape[1]):
        tile_rows = rows[tile * VECTOR_WIDTH :]
        repeated_count, term_count = _select_terms(table, tile, products, terms)
        _add_terms(products.values[:half], terms, 0, repeated_count, tile_rows)
        for row in range(VECTOR_WIDTH):
            for column in range(half):
                store(tile_rows, (row, half + column), load(tile_rows, (row, column)))
        _add_terms(products.values, terms, repeated_count, term_count, tile_rows)


@compile_inline_helper
def _select_terms(
    table: np.ndarray, tile: int, products: _Products, terms: _Terms
) -> tuple[int, int]:
    """Fill `terms` with those that affect a row of `tile`. Return the repeated and total counts."""
    squared_norm = full_like(table, 0.0)
    for position in range(len(products.indices)):
        weights = load(table, (products.indices[position], tile))
        store(terms.weights, (position,), weights)
        bound = weights * products.bounds[position]
        squared_norm = squared_norm + bound * bound
    threshold = squared_norm * _ROUNDING_ERROR**2 + _SMALLEST_FLOAT
    repeated_count = term_count = 0
    for position in range(len(products.indices)):
        weights = load(terms.weights, (position,))
        bound = weights * products.bounds[position]
        if count_bits(less(bound * bound, threshold)) < VECTOR_WIDTH:
            terms.positions[term_count] = position
            store(terms.weights, (term_count,), weights)
            term_count += 1
            repeated_count += position < products.repeated_count
    return repeated_count, term_count


@compile_inline_helper
def _add_terms(values: np.ndarray, terms: _Terms, start: int, stop: int, rows: np.ndarray) -> None:
    """Add the terms from `start` to `stop` to the first tile of `rows`, two rows at a time."""
    for chunk_start in range(start, stop, _CHUNK_SIZE):
        for column in range(len(values)):
            for row in range(0, VECTOR_WIDTH, 2):
                first, second = load(rows, (row, column)), load(rows, (row + 1, column))
                for term in range(chunk_start, min(chunk_start + _CHUNK_SIZE, stop)):
                    value = load(values, (column, terms.positions[np.uintp(term)]))
                    lane = term * VECTOR_WIDTH + row
                    first = first + value * terms.lanes[np.uintp(lane)]
                    second = second + value * terms.lanes[np.uintp(lane + 1)]
                store(rows, (row, column), first)
                store(rows, (row + 1, column), second)
