"""Hadronic rows of all coalitions, for coefficients that are linear in the players.

Each row is then a quadratic polynomial in the bits of a coalition's index, and its value is the sum
of the monomials whose bits the index contains.
"""

import numpy as np

from pdfshap.likelihood.sparse_table import count_products
from pdfshap.likelihood.table_layout import VECTOR_WIDTH, allocate_zero_vectors, view_as_vectors
from shapcore.simd import load, store
from shapcore.simd.jit import compile_inline_helper, compile_nonallocating_kernel

# Vector i has a 1 in each lane whose index contains the bits of i.
_LANES = np.arange(VECTOR_WIDTH)
_SUPERSET_LANES = view_as_vectors(1.0 * (_LANES[:, None] & ~_LANES == 0))[:, 0]


def evaluate_quadratic_rows(table: np.ndarray, coefficients: np.ndarray, rows: np.ndarray) -> None:
    """Fill the zero vectors rows[row, column] from the vectors table[product, tile].

    `coefficients` is [basis PDF, coalition], with all coalitions in binary order.
    """
    variable_bits = 1 << np.arange(coefficients.shape[1].bit_length()) >> 1  # 0 is the constant
    linear_terms = coefficients[:, variable_bits]
    linear_terms[:, 1:] -= linear_terms[:, :1]
    partials = allocate_zero_vectors(len(variable_bits), table.shape[1])
    polynomials = allocate_zero_vectors(count_products(len(variable_bits)), table.shape[1])
    _expand_products(table, linear_terms, partials, polynomials)
    _sum_monomials(polynomials.view(np.float64), variable_bits, _SUPERSET_LANES, rows)


@compile_nonallocating_kernel
def _expand_products(
    table: np.ndarray, linear_terms: np.ndarray, partials: np.ndarray, polynomials: np.ndarray
) -> None:
    """Add to polynomials[product of two variables, tile], given linear_terms[PDF, variable]."""
    variable_count = len(partials)
    for first in range(len(linear_terms)):
        if not linear_terms[first].any():
            continue
        for j in range(variable_count):
            for tile in range(partials.shape[1]):
                store(partials, (j, tile), 0.0)
        for second in range(first + 1):
            product = table[count_products(first) + second]
            for j in range(variable_count):
                _add_scaled(partials[j], linear_terms[second, j], product)
        for i in range(variable_count):
            for j in range(variable_count):
                monomial = count_products(max(i, j)) + min(i, j)
                _add_scaled(polynomials[monomial], linear_terms[first, i], partials[j])


@compile_nonallocating_kernel
def _sum_monomials(
    polynomials: np.ndarray, variable_bits: np.ndarray, superset_lanes: np.ndarray, rows: np.ndarray
) -> None:
    """The low bits of a coalition select its lane, and the high bits its column."""
    column_count = rows.shape[1]
    for row in range(len(rows)):
        for i in range(len(variable_bits)):
            for j in range(i + 1):
                column, lane = divmod(variable_bits[i] | variable_bits[j], VECTOR_WIDTH)
                monomial = load(superset_lanes, (lane,)) * polynomials[count_products(i) + j, row]
                store(rows, (row, column), load(rows, (row, column)) + monomial)
        step = 1
        while step < column_count:
            for start in range(0, column_count, 2 * step):
                for column in range(start, start + step):
                    total = load(rows, (row, column)) + load(rows, (row, column + step))
                    store(rows, (row, column + step), total)
            step *= 2


@compile_inline_helper
def _add_scaled(target: np.ndarray, factor: float, source: np.ndarray) -> None:
    if factor != 0:
        for index in range(len(target)):
            store(target, (index,), load(target, (index,)) + load(source, (index,)) * factor)
