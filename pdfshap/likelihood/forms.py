"""χ² of independent blocks of data, without predicting their DIS points one by one.

Points that are linear in the PDF (DIS without a ratio) enter χ² through a quadratic form in a
coalition's coefficients. The other points are predicted, and their residuals r are whitened. A QR
decomposition of the whitened columns for (r, x·f, 1) gives χ² = |R·(r, x·f, 1)|² with R upper
triangular. Its first rows, the mixed ones, depend on r and x·f; the others on x·f alone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.linalg

from pdfshap.data.covariance import CovarianceBlock, compute_slices
from pdfshap.likelihood.form_kernel import LinearPart, PackedForms, PointLayout, add_chi2
from pdfshap.likelihood.rows import Rows, Term, find_node_ranges
from pdfshap.likelihood.span import Span
from pdfshap.likelihood.sparse_table import SparseTable
from pdfshap.likelihood.table_layout import (
    allocate_zero_vectors,
    view_as_vectors,
)
from pdfshap.pdfs.bases import EVOLUTION


@dataclass(frozen=True, eq=False)
class BlockForm:
    """The matrix R of one block.

    Attributes:
        points: The indices of the predicted points.
        whitener: The columns for their residuals.
        linear_rows: The columns for x·f, or None if the block has no linear point.
        constants: The last column.
    """

    points: np.ndarray
    whitener: np.ndarray
    linear_rows: Rows | None
    constants: np.ndarray


def build_form(
    block: CovarianceBlock, layout: PointLayout, linear_datasets: Mapping[int, Rows]
) -> BlockForm:
    """Return the form of `block`, given the rows of the data sets that are linear in the PDF."""
    is_predicted = layout.numerator_rows[block.points] >= 0
    count = is_predicted.sum()
    row_groups = [linear_datasets[i] for i in block.datasets if i in linear_datasets]
    ranges = find_node_ranges([term for rows in row_groups for term in rows.terms])
    windows = dict(zip(ranges, compute_slices(map(len, ranges.values())), strict=True))
    weights = np.zeros((len(block.points) - count, len(EVOLUTION), sum(map(len, ranges.values()))))
    for rows, points in zip(row_groups, compute_slices(r.count for r in row_groups), strict=True):
        for term in rows.terms:
            start = windows[term.grid].start + term.first_node - ranges[term.grid].start
            target = weights[points, :, start : start + len(term.nodes)]
            for index, (channel,) in enumerate(term.channels):
                target[:, channel] += term.factor * term.weights[:, index]
    is_used = weights.any(axis=0)
    columns = np.zeros((len(block.points), count + is_used.sum() + 1))
    columns[is_predicted, :count] = np.eye(count)
    columns[~is_predicted, count:-1] = weights[:, is_used]
    columns[~is_predicted, -1] = -layout.values[block.points[~is_predicted]]
    whitened = scipy.linalg.solve_triangular(block.cholesky, columns, lower=True)
    triangle = np.asarray(np.linalg.qr(whitened, mode="r"))
    weights = np.zeros((len(triangle), *is_used.shape))
    weights[:, is_used] = triangle[:, count:-1]
    channels = np.arange(len(EVOLUTION))[:, None]
    terms = [
        Term(1.0, grid, nodes.start, channels, weights[..., windows[grid]])
        for grid, nodes in ranges.items()
    ]
    whitener, constants = triangle[:count, :count].copy(), triangle[:, -1].copy()
    return BlockForm(
        block.points[is_predicted], whitener, Rows(terms) if terms else None, constants
    )


@dataclass(frozen=True, eq=False)
class ContractedForms:
    """The linear rows of forms on one span. They act on the changes of the coefficients.

    Expanding about the member avoids the cancellation of predictions and data after squaring.
    Basis PDF 0 has a constant coefficient, so its entries hold the member's residuals instead.

    Attributes:
        mixed_rows: [row, basis PDF].
        grams: The Gram matrix of the other rows of each form, [form, basis PDF, basis PDF].
    """

    member_coefficients: np.ndarray
    mixed_rows: np.ndarray
    grams: np.ndarray


class FormSet:
    """Several forms, laid out to be evaluated together and summed by membership[form, subset]."""

    def __init__(
        self, forms: Sequence[BlockForm], membership: np.ndarray, layout: PointLayout
    ) -> None:
        self._layout = layout
        linear = {form: form.linear_rows for form in forms if form.linear_rows}
        self._table = SparseTable(list(linear.values()), leg_count=1)
        self._constants = np.concatenate([[], *(form.constants for form in linear)])
        self._pure_rows: list[slice] = []
        mixed_rows: list[int] = []
        descriptions, whiteners = [], [np.empty((0, 2))]
        point_count = entry_count = row_count = 0
        for form in forms:
            count = len(form.points)
            linear_part = (len(mixed_rows), len(self._pure_rows)) if form.linear_rows else (-1, -1)
            descriptions.append((point_count, count, entry_count, *linear_part))
            padded = np.pad(form.whitener, [(0, 1), (0, 0)])
            for row in range(0, count, 2):
                whiteners.append(padded[row : row + 2, row:].T)
                entry_count += count - row
            point_count += count
            if form.linear_rows:
                mixed_rows += range(row_count, row_count + count)
                self._pure_rows.append(slice(row_count + count, row_count + len(form.constants)))
                row_count += len(form.constants)
        self._max_point_count = max((len(form.points) for form in forms), default=0)
        self._mixed_rows = np.array(mixed_rows, int)
        self._packed = PackedForms(
            np.array(descriptions, int).reshape(-1, 5),
            np.concatenate([np.empty(0, int), *(form.points for form in forms)]),
            np.ascontiguousarray(np.concatenate(whiteners)),
            membership,
        )

    def contract(self, spans: Sequence[Span]) -> dict[Span, ContractedForms]:
        tables = zip(spans, self._table.contract(spans), strict=True)
        return {span: self._expand_about_member(span, rows) for span, rows in tables}

    def _expand_about_member(self, span: Span, rows: np.ndarray) -> ContractedForms:
        rows = rows[:, : self._table.row_count]
        rows[0] = span.member_coefficients @ rows + self._constants
        grams = np.empty((len(self._pure_rows), span.size, span.size))
        for gram, pure in zip(grams, self._pure_rows, strict=True):
            columns = rows[:, pure]
            np.matmul(columns, columns.T, out=gram)
        return ContractedForms(span.member_coefficients, rows.T[self._mixed_rows], grams)

    def compute_chi2(
        self, contracted: ContractedForms, rows: np.ndarray, coefficients: np.ndarray
    ) -> np.ndarray:
        """Return χ²[subset, coalition] of rows[row, coalition] and coefficients[PDF, coalition]."""
        changes = coefficients - contracted.member_coefficients[:, None]
        changes[0] = 1
        changed = np.flatnonzero(changes.any(axis=1))
        # Column by column, because vectors that are a power of 2 apart evict each other from L1.
        by_column = view_as_vectors(changes[changed])["lanes"].swapaxes(0, 1)
        changes = allocate_zero_vectors(*by_column.shape[:2])
        changes["lanes"] = by_column
        residuals = allocate_zero_vectors(len(changes), self._max_point_count)
        totals = allocate_zero_vectors(len(changes))
        chi2 = allocate_zero_vectors(self._packed.membership.shape[1], len(changes))
        linear = LinearPart(contracted.mixed_rows, contracted.grams, changed, changes)
        add_chi2(self._packed, self._layout, view_as_vectors(rows), linear, residuals, totals, chi2)
        return chi2.view(np.float64)[:, : coefficients.shape[1]]
