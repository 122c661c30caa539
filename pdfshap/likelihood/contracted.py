"""χ² of every coalition and every subset of the data, from tables contracted with a span."""

import math
import threading
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain

import numpy as np

from pdfshap.data.covariance import Subset, compute_slices
from pdfshap.data.inputs import Inputs
from pdfshap.likelihood.form_kernel import PointLayout
from pdfshap.likelihood.forms import BlockForm, ContractedForms, FormSet, build_form
from pdfshap.likelihood.products import evaluate_product_rows
from pdfshap.likelihood.quadratic import evaluate_quadratic_rows
from pdfshap.likelihood.rows import NodeLayout, Rows
from pdfshap.likelihood.span import Span
from pdfshap.likelihood.sparse_table import SparseTable, count_products
from pdfshap.likelihood.table_layout import VECTOR_DTYPE, VECTOR_WIDTH, allocate_zero_vectors
from pdfshap.pdfs.bases import EVOLUTION

# Spans that are contracted together: enough to amortize reading the table, within a bounded size.
BATCH_SIZE = 25
_MAX_BATCH_BYTES = 64 * 2**20
_thread_state = threading.local()


class ContractedLikelihood:
    """Computes the χ² of `PlainLikelihood` for the PDFs of a span.

    `merge_grids` requires that the PDFs are the same on the grids of all tables. With
    `merge_v15`, V15 must equal V. Its weights are then added to those of V, and spans can omit it.

    Attributes:
        grids: The values of x at which spans must be given, to be concatenated.
        denominator_rows: The rows of a contraction that are denominators of ratios.
        ratio_datasets: The data set of each of those rows.
    """

    def __init__(self, inputs: Inputs, merge_grids: bool, merge_v15: bool) -> None:
        self._inputs = inputs
        observables = [dataset.observable for dataset in inputs.datasets]
        tables = [table for observable in observables for table in observable.operands]
        nodes = NodeLayout(tables, merge_grids)
        self.grids, self.merges_v15 = nodes.grids, merge_v15
        channel_map = np.arange(len(EVOLUTION))
        if merge_v15:
            channel_map[EVOLUTION.index("V15")] = EVOLUTION.index("V")
        make_rows = partial(Rows.from_operands, layout=nodes, channel_map=channel_map)
        self._linear_datasets: dict[int, Rows] = {}
        predicted: dict[tuple[int, int], Rows] = {}  # by data set and side of the fraction
        for dataset, observable in enumerate(observables):
            numerator = make_rows(observable.numerator, observable.operands)
            if observable.denominator is not None:
                denominator = make_rows(observable.denominator, observable.operands)
                predicted |= {(dataset, 0): numerator, (dataset, 1): denominator}
            elif numerator.leg_count == 2:
                predicted[dataset, 0] = numerator
            else:
                self._linear_datasets[dataset] = numerator
        # Denominators are last among the DIS rows and first among the others, so they are adjacent.
        keys = sorted(predicted, key=lambda key: key[1])
        dis = {key: predicted[key] for key in keys if predicted[key].leg_count == 1}
        hadronic = {key: predicted[key] for key in keys[::-1] if predicted[key].leg_count == 2}
        self._dis_table = SparseTable(list(dis.values()), leg_count=1)
        self._hadronic_table = SparseTable(list(hadronic.values()), leg_count=2)
        point_rows = np.full((2, len(inputs.values)), -1)
        row_slices = compute_slices(rows.count for rows in (dis | hadronic).values())
        for (dataset, side), rows in zip(dis | hadronic, row_slices, strict=True):
            point_rows[side, inputs.slices[dataset]] = range(rows.start, rows.stop)
        self._points = PointLayout(inputs.values, *point_rows)
        denominators = {key[0]: rows.count for key, rows in (dis | hadronic).items() if key[1]}
        self.ratio_datasets = np.array([*denominators], int).repeat([*denominators.values()] or 0)
        start = sum(rows.count for key, rows in dis.items() if not key[1])
        self.denominator_rows = slice(start, start + len(self.ratio_datasets))
        self._forms: dict[Subset, BlockForm] = {}
        self._form_sets: dict[tuple[Subset, ...], FormSet] = {}
        self._lock = threading.Lock()

    def contract(self, spans: Iterable[Span]) -> Iterator[Contraction]:
        """Yield the contraction of the tables with each span.

        Each is valid until the thread requests the next one, because their memory is reused:
        new pages would cost as much as filling them.
        """
        if not hasattr(_thread_state, "buffer"):
            _thread_state.buffer = np.empty(2 * _MAX_BATCH_BYTES, np.uint8)
        for batch in self._split_batches(spans):
            dis = [rows[:, : self._dis_table.row_count] for rows in self._dis_table.contract(batch)]
            hadronic = self._hadronic_table.contract(batch, _thread_state.buffer)
            forms: dict[FormSet, dict[Span, ContractedForms]] = {}
            for span, dis_rows, hadronic_rows in zip(batch, dis, hadronic, strict=True):
                yield Contraction(span, dis_rows, hadronic_rows.view(VECTOR_DTYPE), batch, forms)

    def find_degree(self, subset: Subset) -> int | None:
        """Return the degree of a subset's χ² as a polynomial in the PDF; None if it has ratios."""
        observables = [self._inputs.datasets[i].observable for i in subset]
        if any(observable.denominator is not None for observable in observables):
            return None
        leg_counts = (observable.operands[0].channels.shape[1] for observable in observables)
        return 2 * max(leg_counts, default=1)

    def linearize_ratios(self, rows: np.ndarray, datasets: Collection[int]) -> None:
        """Expand the ratios of `datasets` to first order about coalition 0, in place."""
        for points in (self._inputs.slices[dataset] for dataset in datasets):
            numerator_rows = self._points.numerator_rows[points]
            denominator_rows = self._points.denominator_rows[points]
            numerator, denominator = rows[numerator_rows], rows[denominator_rows]
            with np.errstate(divide="ignore", invalid="ignore"):  # callers check χ² instead
                ratio = numerator[:, :1] / denominator[:, :1]
                change = (numerator - ratio * denominator) / denominator[:, :1]
                rows[numerator_rows] = ratio + change
            rows[denominator_rows] = 1

    def compute_chi2(
        self,
        contraction: Contraction,
        rows: np.ndarray,
        coefficients: np.ndarray,
        subsets: tuple[Subset, ...],
    ) -> np.ndarray:
        """Return χ²[subset, coalition], given the `rows` of coefficients[PDF, coalition]."""
        with self._lock:
            if subsets not in self._form_sets:
                self._form_sets[subsets] = self._build_form_set(subsets)
        forms = self._form_sets[subsets]
        if forms not in contraction.forms:
            contraction.forms[forms] = forms.contract(contraction.batch)
        contracted = contraction.forms[forms][contraction.span]
        return forms.compute_chi2(contracted, rows, coefficients)

    def _build_form_set(self, subsets: Sequence[Subset]) -> FormSet:
        """Return the forms of the subsets' independent blocks."""
        covariance = self._inputs.covariance
        subset_blocks = [covariance.split_independent(subset) for subset in subsets]
        blocks = list(dict.fromkeys(chain.from_iterable(subset_blocks)))
        for block in set(blocks) - self._forms.keys():
            self._forms[block] = build_form(
                covariance.build_block(block), self._points, self._linear_datasets
            )
        membership = np.array([[block in own for own in subset_blocks] for block in blocks], bool)
        forms = [self._forms[block] for block in blocks]
        return FormSet(forms, membership.reshape(len(blocks), len(subsets)), self._points)

    def _split_batches(self, spans: Iterable[Span]) -> Iterator[list[Span]]:
        batch: list[Span] = []
        for span in spans:
            batch.append(span)
            product_count = sum(count_products(queued.size) for queued in batch)
            size = 8 * product_count * self._hadronic_table.row_count
            if len(batch) == BATCH_SIZE or size > _MAX_BATCH_BYTES:
                yield batch
                batch = []
        if batch:
            yield batch


@dataclass(frozen=True, eq=False)
class Contraction:
    """The numerators and denominators of the predicted points, on one span.

    Attributes:
        dis_rows: [basis PDF, row].
        hadronic_rows: Vectors of rows, [product of two basis PDFs, tile].
        batch: The spans that were contracted together, which share `forms`.
        forms: A cache of the forms that were contracted with those spans.
    """

    span: Span
    dis_rows: np.ndarray
    hadronic_rows: np.ndarray
    batch: Sequence[Span]
    forms: dict[FormSet, dict[Span, ContractedForms]]

    def compute_rows(self, coefficients: np.ndarray, is_linear: bool = False) -> np.ndarray:
        """Return rows[row, coalition], DIS first, for coefficients[basis PDF, coalition].

        `is_linear` states that the coefficients are linear in the bits of a coalition's index.
        Zero rows at the end pad the last tile.
        """
        dis_count, coalition_count = self.dis_rows.shape[1], coefficients.shape[1]
        row_count = dis_count + VECTOR_WIDTH * self.hadronic_rows.shape[1]
        vectors = allocate_zero_vectors(row_count, math.ceil(coalition_count / VECTOR_WIDTH))
        evaluate_rows = evaluate_quadratic_rows if is_linear else evaluate_product_rows
        evaluate_rows(self.hadronic_rows, coefficients, vectors[dis_count:])
        rows = vectors.view(np.float64)[:, :coalition_count]
        np.matmul(self.dis_rows.T, coefficients, out=rows[:dis_count])
        return rows
