"""The contraction of FK tables with the basis PDFs of a batch of games.

Contracted, a DIS row is linear in a coalition's coefficients, and a hadronic row is linear in the
products of two coefficients.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from pdfshap.likelihood.rows import Rows
from pdfshap.likelihood.span import Span
from pdfshap.likelihood.table_layout import (
    VECTOR_DTYPE,
    VECTOR_WIDTH,
    TableLayout,
    allocate_zero_vectors,
    build_layout,
)
from shapcore.simd import full_like, load, store
from shapcore.simd.jit import compile_inline_helper, compile_nonallocating_kernel


class _Functions(NamedTuple):
    """The non-zero channels of the basis PDFs of several spans, by channel and then by span.

    Attributes:
        values: x·f as [function, node].
        supports: The start and the stop of each function's non-zero nodes.
        owners: The span and the basis PDF that each function is part of.
        starts: The first function of each channel and span, then the stop, [channel, span].
    """

    values: np.ndarray
    supports: np.ndarray
    owners: np.ndarray
    starts: np.ndarray


class _Duplicates(NamedTuple):
    """Groups of equal functions in one channel. Games share their member, or their Gaussian.

    Attributes:
        functions: Their indices, group by group.
        group_starts: The position of each group in `functions`, and then the stop.
        channel_starts: The first group of each channel, and then the stop.
    """

    functions: np.ndarray
    group_starts: np.ndarray
    channel_starts: np.ndarray


@compile_inline_helper
def count_products(size: int) -> int:
    """Return the number of products of two of `size` coefficients."""
    return size * (size + 1) // 2


class SparseTable:
    """The concatenation of `row_groups`, all of which have `leg_count` legs."""

    def __init__(self, row_groups: Sequence[Rows], leg_count: int) -> None:
        self._leg_count = leg_count
        self.row_count = sum(rows.count for rows in row_groups)
        self._layout = build_layout(row_groups)

    def contract(self, spans: Sequence[Span], buffer: np.ndarray | None = None) -> list[np.ndarray]:
        """Return the rows for each span, reading the table once.

        They are [basis PDF, row] for one leg, and for two [product, row], with the products in
        the order of `np.tril_indices`. They are views of the bytes `buffer`, if they fit in it.
        Zero rows pad them to whole vectors.
        """
        second_leg = _list_functions(spans)
        indices = np.arange(max(span.size for span in spans))
        if self._leg_count == 1:
            first_leg, sizes = _make_dummy_leg(len(spans)), [span.size for span in spans]
            product_indices = indices[None]
        else:
            first_leg, sizes = second_leg, [count_products(span.size) for span in spans]
            larger, smaller = np.maximum.outer(indices, indices), np.minimum.outer(indices, indices)
            product_indices = larger * (larger + 1) // 2 + smaller
        starts = np.cumsum([0, *sizes])
        shape = starts[-1], len(self._layout.tile_starts) - 1
        if buffer is not None and len(buffer) < np.prod(shape) * VECTOR_DTYPE.itemsize:
            buffer = None
        output = np.ndarray(shape, VECTOR_DTYPE, buffer)
        sums = allocate_zero_vectors(starts[-1])
        partials = allocate_zero_vectors(2, second_leg.values.shape[1])
        legs = first_leg, second_leg, _group_duplicates(second_leg)
        _contract_tiles(self._layout, *legs, product_indices, starts, partials, sums, output)
        return np.split(output["lanes"].reshape(starts[-1], shape[1] * VECTOR_WIDTH), starts[1:-1])


def _list_functions(spans: Sequence[Span]) -> _Functions:
    by_channel = np.concatenate([span.pdfs for span in spans]).swapaxes(0, 1)
    span_starts = np.cumsum([0, *(span.size for span in spans)])
    channels, pdfs = by_channel.any(axis=2).nonzero()
    span_indices = span_starts.searchsorted(pdfs, side="right") - 1
    values = by_channel[channels, pdfs]
    stops = values.shape[1] - (values[:, ::-1] != 0).argmax(axis=1)
    first_keys = np.arange(len(by_channel))[:, None] * span_starts[-1] + span_starts
    return _Functions(
        values,
        np.column_stack([(values != 0).argmax(axis=1), stops]),
        np.column_stack([span_indices, pdfs - span_starts[span_indices]]),
        (channels * span_starts[-1] + pdfs).searchsorted(first_keys),
    )


def _make_dummy_leg(span_count: int) -> _Functions:
    """Return the constant 1 for each span."""
    owners = np.column_stack([np.arange(span_count), np.zeros(span_count, int)])
    supports = np.tile([0, 1], (span_count, 1))
    return _Functions(np.ones((span_count, 1)), supports, owners, np.arange(span_count + 1)[None])


def _group_duplicates(functions: _Functions) -> _Duplicates:
    groups: list[list[int]] = []
    channel_starts = [0]
    support_starts = functions.supports[:, 0].tolist()
    for start, stop in functions.starts[:, [0, -1]].tolist():
        by_values: dict[bytes, list[int]] = {}
        # Sorted, because neighbors are contracted together over the union of their supports.
        for index in sorted(range(start, stop), key=support_starts.__getitem__):
            by_values.setdefault(functions.values[index].tobytes(), []).append(index)
        groups += by_values.values()
        channel_starts.append(len(groups))
    indices = np.array([index for group in groups for index in group], int)
    return _Duplicates(indices, np.cumsum([0, *map(len, groups)]), np.array(channel_starts))


@compile_nonallocating_kernel
def _contract_tiles(
    layout: TableLayout,
    first_leg: _Functions,
    second_leg: _Functions,
    duplicates: _Duplicates,
    product_indices: np.ndarray,
    span_starts: np.ndarray,
    partials: np.ndarray,
    sums: np.ndarray,
    output: np.ndarray,
) -> None:
    """Fill output[product, tile]. Functions are the inner loop, so a segment stays in the cache."""
    functions, group_starts, channel_starts = duplicates
    for tile in range(len(layout.tile_starts) - 1):
        for index in range(layout.tile_starts[tile], layout.tile_starts[tile + 1]):
            segment = layout.segments[index]
            stop = channel_starts[segment[1] + 1]
            # Two functions share each load of the weights.
            for first_group in range(channel_starts[segment[1]], stop, 2):
                last_group = min(first_group + 1, stop - 1)
                pair = functions[group_starts[first_group]], functions[group_starts[last_group]]
                _contract_second_leg(layout, segment, second_leg, pair, partials)
                for group in range(first_group, last_group + 1):
                    for position in range(group_starts[group], group_starts[group + 1]):
                        owner = second_leg.owners[functions[position]]
                        _contract_first_leg(
                            segment,
                            first_leg,
                            owner[0],
                            partials[group - first_group],
                            product_indices[:, owner[1]],
                            sums[span_starts[owner[0]] :],
                        )
        for index in range(len(sums)):
            store(output, (index, tile), load(sums, (index,)))
            store(sums, (index,), 0.0)


@compile_inline_helper
def _contract_second_leg(
    layout: TableLayout,
    segment: np.ndarray,
    functions: _Functions,
    pair: tuple[int, int],
    partials: np.ndarray,
) -> None:
    """Set partials[i, run] to the sum over the run of its weights times the function pair[i]."""
    first_values, second_values = functions.values[pair[0]], functions.values[pair[1]]
    support_start = min(functions.supports[pair[0], 0], functions.supports[pair[1], 0])
    support_stop = max(functions.supports[pair[0], 1], functions.supports[pair[1], 1])
    for index in range(segment[4]):
        run = layout.runs[segment[3] + index]
        offset = run[2] - run[0]
        first_sum = second_sum = full_like(partials, 0.0)
        for node in range(max(run[0], support_start), min(run[1], support_stop)):
            weights = load(layout.weights, (offset + node,))
            first_sum = first_sum + weights * first_values[np.uintp(node)]
            second_sum = second_sum + weights * second_values[np.uintp(node)]
        store(partials, (0, index), first_sum)
        store(partials, (1, index), second_sum)


@compile_inline_helper
def _contract_first_leg(
    segment: np.ndarray,
    functions: _Functions,
    span: int,
    partials: np.ndarray,
    product_indices: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Contract partials[run] with the span's functions in the first channel, and add to `sums`."""
    channel, first_node = segment[0], segment[2]
    function_stop = functions.starts[channel, span + 1]
    for first in range(functions.starts[channel, span], function_stop, 2):
        second = min(first + 1, function_stop - 1)
        first_values, second_values = functions.values[first], functions.values[second]
        start = min(functions.supports[first, 0], functions.supports[second, 0])
        stop = max(functions.supports[first, 1], functions.supports[second, 1])
        first_sum = second_sum = full_like(partials, 0.0)
        for node in range(max(start, first_node), min(stop, first_node + segment[4])):
            partial = load(partials, (node - first_node,))
            first_sum = first_sum + partial * first_values[np.uintp(node)]
            second_sum = second_sum + partial * second_values[np.uintp(node)]
        index = (product_indices[functions.owners[first, 1]],)
        store(sums, index, load(sums, index) + first_sum)
        if second != first:
            index = (product_indices[functions.owners[second, 1]],)
            store(sums, index, load(sums, index) + second_sum)
