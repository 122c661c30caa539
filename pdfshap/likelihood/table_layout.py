"""A sparse SIMD layout of FK tables.

One vector holds the weights of `VECTOR_WIDTH` consecutive rows, a tile. For each pair of channels
and each node of the first leg, only the run of nodes of the second leg with non-zero weights is
stored. A DIS table has a dummy first leg, with one channel and one node.
"""

from collections.abc import Iterator, Sequence
from itertools import batched
from typing import NamedTuple

import numpy as np

from pdfshap.likelihood.rows import Rows, Term, find_node_ranges
from shapcore.simd import allocate_vectors

VECTOR_WIDTH = 16
VECTOR_DTYPE = allocate_vectors((0,), np.float64, VECTOR_WIDTH).dtype


def allocate_zero_vectors(*shape: int) -> np.ndarray:
    return allocate_vectors(shape, np.float64, VECTOR_WIDTH)


def view_as_vectors(array: np.ndarray) -> np.ndarray:
    """Return array[row, column] as vectors of columns. The last vector is padded with zeros."""
    if padding := -array.shape[1] % VECTOR_WIDTH:
        array = np.pad(array, [(0, 0), (0, padding)])
    return np.ascontiguousarray(array).view(VECTOR_DTYPE)


class TableLayout(NamedTuple):
    """A segment is one pair of channels in one tile, with one run for each node of its first leg.

    Attributes:
        tile_starts: The first segment of each tile, and then the number of segments.
        segments: Rows of (first channel, second channel, first node, first run, number of runs).
        runs: Rows of (start node, stop node, index of the weights at the start node).
        weights: One vector for each node of each run.
    """

    tile_starts: np.ndarray
    segments: np.ndarray
    runs: np.ndarray
    weights: np.ndarray


def build_layout(row_groups: Sequence[Rows]) -> TableLayout:
    """Return the layout of the concatenation of `row_groups`."""
    all_rows = [(rows, index) for rows in row_groups for index in range(rows.count)]
    tile_starts, segments, runs, weights = [0], [], [np.empty((0, 3), int)], []
    run_count = weight_count = 0
    for tile in batched(all_rows, VECTOR_WIDTH, strict=False):
        for channels, first_nodes, dense in _densify_tile(tile):
            is_nonzero = dense.any(axis=-1)
            if not (used := np.flatnonzero(is_nonzero.any(axis=1))).size:
                continue
            dense, is_nonzero = dense[used[0] : used[-1] + 1], is_nonzero[used[0] : used[-1] + 1]
            is_in_run = np.logical_or.accumulate(is_nonzero, axis=1)
            is_in_run &= np.logical_or.accumulate(is_nonzero[:, ::-1], axis=1)[:, ::-1]
            starts, lengths = first_nodes[1] + is_in_run.argmax(axis=1), is_in_run.sum(axis=1)
            offsets = weight_count + lengths.cumsum() - lengths
            segments.append((*channels, first_nodes[0] + used[0], run_count, len(dense)))
            runs.append(np.column_stack([starts, starts + lengths, offsets]))
            weights.append(dense[is_in_run])
            run_count += len(dense)
            weight_count += lengths.sum()
        tile_starts.append(len(segments))
    vectors = allocate_zero_vectors(weight_count)
    if weights:
        np.concatenate(weights, out=vectors["lanes"])
    segment_array = np.array(segments, int).reshape(-1, 5)
    return TableLayout(np.array(tile_starts), segment_array, np.concatenate(runs), vectors)


def _densify_tile(
    tile: Sequence[tuple[Rows, int]],
) -> Iterator[tuple[tuple[int, int], tuple[int, int], np.ndarray]]:
    """Yield the two channels, the two first nodes and weights[node, node, lane] of each segment."""
    row_indices: dict[Term, dict[int, int]] = {}
    for lane, (rows, index) in enumerate(tile):
        for term in rows.terms:
            row_indices.setdefault(term, {})[lane] = min(index, len(term.weights) - 1)
    for grid, nodes in find_node_ranges(list(row_indices)).items():
        is_hadronic = tile[0][0].leg_count == 2
        shape = len(nodes) if is_hadronic else 1, len(nodes), VECTOR_WIDTH
        segments: dict[tuple[int, int], np.ndarray] = {}
        for term in (term for term in row_indices if term.grid == grid):
            lanes = slice(min(row_indices[term]), max(row_indices[term]) + 1)
            window = slice(term.nodes.start - nodes.start, term.nodes.stop - nodes.start)
            cells = window if is_hadronic else 0, window, lanes
            selected = np.moveaxis(term.factor * term.weights[[*row_indices[term].values()]], 0, -1)
            for legs, weights in zip(term.channels.tolist(), selected, strict=True):
                channels = (min(legs), max(legs)) if is_hadronic else (0, legs[0])
                if channels not in segments:
                    segments[channels] = np.zeros(shape)
                segments[channels][cells] += (
                    weights.swapaxes(0, 1) if legs[0] > legs[-1] else weights
                )
        for channels, dense in segments.items():
            if is_hadronic and channels[0] == channels[1]:
                # Both legs read the same function, so the lower triangle can hold all weights.
                lower = np.tril_indices(len(nodes), -1)
                dense[lower] += dense[lower[::-1]]
                dense[lower[::-1]] = 0
            yield channels, (nodes.start if is_hadronic else 0, nodes.start), dense
