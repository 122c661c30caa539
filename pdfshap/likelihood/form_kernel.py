"""The kernel that evaluates the forms of `forms.py` on vectors of coalitions."""

from typing import NamedTuple

import numpy as np

from shapcore.simd import Vector, full_like, load, store
from shapcore.simd.jit import compile_inline_helper, compile_nonallocating_kernel


class PointLayout(NamedTuple):
    """For each data point: its value, and the rows of its numerator and denominator, or −1."""

    values: np.ndarray
    numerator_rows: np.ndarray
    denominator_rows: np.ndarray


class PackedForms(NamedTuple):
    """The predicted points of several forms, concatenated.

    Attributes:
        forms: Rows of (first point, number of points, first whitener entry, first mixed row or
            −1, index of the Gram matrix or −1).
        points: Their indices among all data points.
        whiteners: For each two rows of each whitener, their entries from the diagonal on.
        membership: Whether each form is part of each subset, [form, subset].
    """

    forms: np.ndarray
    points: np.ndarray
    whiteners: np.ndarray
    membership: np.ndarray


class LinearPart(NamedTuple):
    """Two fields of `ContractedForms`, and changes[column, PDF] of the PDFs at `basis_indices`."""

    mixed_rows: np.ndarray
    grams: np.ndarray
    basis_indices: np.ndarray
    changes: np.ndarray


@compile_nonallocating_kernel
def add_chi2(
    packed: PackedForms,
    layout: PointLayout,
    rows: np.ndarray,
    linear: LinearPart,
    residuals: np.ndarray,
    totals: np.ndarray,
    chi2: np.ndarray,
) -> None:
    """Add to chi2[subset, column]. Each column is a vector of coalitions."""
    for index in range(len(packed.forms)):
        form = packed.forms[index]
        for position in range(form[1]):
            point = packed.points[form[0] + position]
            numerator, denominator = layout.numerator_rows[point], layout.denominator_rows[point]
            for column in range(chi2.shape[1]):
                prediction = load(rows, (numerator, column))
                if denominator >= 0:
                    prediction = prediction / load(rows, (denominator, column))
                store(residuals, (column, position), prediction - layout.values[point])
        for column in range(chi2.shape[1]):
            total = _sum_whitened_squares(form, packed.whiteners, residuals[column], linear, column)
            if form[4] >= 0:
                total = total + _evaluate_quadratic(linear.grams[form[4]], linear, column)
            store(totals, (column,), total)
        for subset in range(len(chi2)):
            if packed.membership[index, subset]:
                for column in range(chi2.shape[1]):
                    total = load(chi2, (subset, column)) + load(totals, (column,))
                    store(chi2, (subset, column), total)


@compile_inline_helper
def _sum_whitened_squares(
    form: np.ndarray, whiteners: np.ndarray, residuals: np.ndarray, linear: LinearPart, column: int
) -> Vector:
    count, entry, mixed_start = form[1], form[2], form[3]
    total = full_like(residuals, 0.0)
    for row in range(0, count, 2):
        first = second = full_like(residuals, 0.0)
        if mixed_start >= 0:
            pair = mixed_start + row, mixed_start + min(row + 1, count - 1)
            stop = len(linear.basis_indices)
            first, second = _multiply_changes(linear.mixed_rows, pair, linear, column, stop)
        for position in range(row, count):
            residual = load(residuals, (position,))
            first = first + residual * whiteners[np.uintp(entry), 0]
            second = second + residual * whiteners[np.uintp(entry), 1]
            entry += 1
        total = total + first * first
        if row + 1 < count:
            total = total + second * second
    return total


@compile_inline_helper
def _evaluate_quadratic(gram: np.ndarray, linear: LinearPart, column: int) -> Vector:
    """Return changesᵀ · gram · changes, from the lower triangle, two rows at a time."""
    indices = linear.basis_indices
    half_total = full_like(linear.changes, 0.0)
    for row in range(0, len(indices), 2):
        i, j = indices[row], indices[min(row + 1, len(indices) - 1)]
        first, second = _multiply_changes(gram, (i, j), linear, column, row)
        change = load(linear.changes, (column, row))
        half_total = half_total + change * (first + change * (gram[i, i] / 2))
        if j != i:
            second = second + change * gram[j, i]
            change = load(linear.changes, (column, row + 1))
            half_total = half_total + change * (second + change * (gram[j, j] / 2))
    return half_total * 2.0


@compile_inline_helper
def _multiply_changes(
    matrix: np.ndarray, pair: tuple[int, int], linear: LinearPart, column: int, stop: int
) -> tuple[Vector, Vector]:
    """Return the products of the rows `pair` of matrix[row, PDF] with the changes up to `stop`."""
    first_row, second_row = matrix[pair[0]], matrix[pair[1]]
    first = second = full_like(linear.changes, 0.0)
    for position in range(stop):
        change = load(linear.changes, (column, position))
        index = np.uintp(linear.basis_indices[position])
        first = first + change * first_row[index]
        second = second + change * second_row[index]
    return first, second
