"""Evaluates a model's games on any number of rows, with threads and in bounded memory."""

import os
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property, reduce
from typing import NamedTuple, Protocol

import numba
import numpy as np

from shapcore.errors import InputError
from shapcore.simd.jit import compile_kernel
from shapcore.trees.algorithms.routing import PackedRows
from shapcore.trees.algorithms.traversal import SplitTraversal

_TILE_SIZE = 64  # result cells copied at a time, so that their totals stay in the L1 cache
_MIN_TASKS = 32  # if there are enough passes, for load balancing
_TASK_CELLS = 2**17  # of the input table, to amortize the cost of reading it


class SlotLayout(NamedTuple):
    """Where a game accumulates results.

    Slot i holds φᵢ, and the slot after the last player stays zero. If pairs are requested, Φᵢⱼ is
    in `pair_slots[i, j]`; only players that occur on one path have their own slot.
    """

    size: int
    pair_slots: np.ndarray | None = None


class RowSource(Protocol):
    """A table that is read in chunks."""

    row_count: int
    column_count: int

    def read(self, rows: slice) -> np.ndarray: ...


class TreeGame(Protocol):
    """The Shapley values of one model output."""

    traversal: SplitTraversal

    def choose_pass_size(self, row_count: int, slot_count: int) -> int:
        """Return the number of rows to pass to each call of `compute_totals`."""

    def compute_totals(
        self, rows: PackedRows, layout: SlotLayout, labels: np.ndarray | None
    ) -> np.ndarray:
        """Return [blocks, slots, rows of a block]. Only the game of a loss uses `labels`."""


class Engine:
    """Computes results for the players in `order`. The index `player_count` is a null player."""

    def __init__(
        self, games: Sequence[TreeGame], player_count: int, dtype: np.dtype, jobs: int | None
    ) -> None:
        self._games, self._player_count, self._dtype, self._jobs = games, player_count, dtype, jobs
        self._value_layout = SlotLayout(player_count + 1)
        self._cell_cache: dict[tuple[bytes, int], np.ndarray] = {}

    def compute_values(
        self, table: RowSource, order: np.ndarray, labels: np.ndarray | None = None
    ) -> np.ndarray:
        """Return [rows, len(order), outputs]."""
        result = np.zeros((table.row_count, len(order), len(self._games)), self._dtype)
        self._fill(result, table, order, self._value_layout, labels)
        return result

    def compute_pairs(
        self, table: RowSource, order: np.ndarray, labels: np.ndarray | None = None
    ) -> np.ndarray:
        """Return [rows, len(order), len(order), outputs]."""
        shape = (table.row_count, len(order) ** 2, len(self._games))
        required_gb = np.prod(shape, dtype=float) * self._dtype.itemsize / 1e9
        installed_gb = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 1e9
        if required_gb > installed_gb:
            raise InputError(
                f"the pairs of {table.row_count:,} rows need {required_gb:,.1f} GB, but the memory "
                f"is {installed_gb:.1f} GB; use mean_abs_interactions, fewer rows or features=[...]"
            )
        result = np.zeros(shape, self._dtype)
        self._fill(result, table, order, self._pair_layout, labels)
        return result.reshape(table.row_count, len(order), len(order), len(self._games))

    def sum_pairs(
        self,
        table: RowSource,
        order: np.ndarray,
        labels: np.ndarray | None,
        weights: np.ndarray,
        absolute: bool,
    ) -> np.ndarray:
        """Return the weighted sum over the rows, [len(order), len(order), outputs]."""
        layout = self._pair_layout

        def sum_task(task: slice) -> np.ndarray:
            sums = np.zeros((len(self._games), layout.size))
            for rows, output, totals in self._iter_passes(table, task, layout, labels):
                sums[output] += _sum_rows(totals, weights[rows], absolute)
            return sums

        sums = reduce(np.add, self._map_tasks(sum_task, table, layout))
        return sums.T[self._pair_slots[np.ix_(order, order)]]

    @cached_property
    def _pairs(self) -> np.ndarray:
        """[pairs, 2]: the players that occur together on a path."""
        on_same_path = np.zeros((self._player_count, self._player_count), bool)
        for game in self._games:
            game.traversal.mark_pairs(on_same_path)
        return np.ascontiguousarray(np.argwhere(np.triu(on_same_path | on_same_path.T, 1)))

    @cached_property
    def _pair_slots(self) -> np.ndarray:
        size = self._player_count + 1
        slots = np.full((size, size), self._player_count, np.uint32)
        np.fill_diagonal(slots, np.arange(size))
        first, second = self._pairs.T
        slots[first, second] = slots[second, first] = size + np.arange(len(first))
        return slots

    @property
    def _pair_layout(self) -> SlotLayout:
        return SlotLayout(self._player_count + 1 + len(self._pairs), self._pair_slots)

    def _find_cells(self, order: np.ndarray, layout: SlotLayout) -> np.ndarray:
        """Return [2, cells]: the indices in a row's result that can be nonzero, and their slots."""
        key = order.tobytes(), layout.pair_slots is None
        if (cells := self._cell_cache.get(key)) is None:
            slots = order if layout.pair_slots is None else layout.pair_slots[order][:, order]
            indices = np.flatnonzero(slots != self._player_count)
            cells = np.array([indices, slots.ravel()[indices]], np.uint64)
            self._cell_cache = {key: cells}
        return cells

    def _fill(
        self,
        result: np.ndarray,
        table: RowSource,
        order: np.ndarray,
        layout: SlotLayout,
        labels: np.ndarray | None,
    ) -> None:
        cells = self._find_cells(order, layout)

        def fill_task(task: slice) -> None:
            for rows, output, totals in self._iter_passes(table, task, layout, labels):
                _copy_totals(totals, cells, result[rows], output)

        deque(self._map_tasks(fill_task, table, layout), maxlen=0)

    def _iter_passes(
        self, table: RowSource, task: slice, layout: SlotLayout, labels: np.ndarray | None
    ) -> Iterator[tuple[slice, int, np.ndarray]]:
        """Yield a row range, an output index and their totals, for all rows of `task`."""
        values = table.read(task)
        step = self._games[0].choose_pass_size(table.row_count, layout.size)
        for start in range(0, len(values), step):
            packed = PackedRows.from_array(values[start : start + step])
            rows = slice(task.start + start, task.start + start + packed.row_count)
            pass_labels = None if labels is None else labels[rows]
            for output, game in enumerate(self._games):
                totals = game.compute_totals(packed, layout, pass_labels)
                if layout.pair_slots is not None:
                    _subtract_pairs(totals, self._pairs)
                yield rows, output, totals

    def _map_tasks[T](
        self, function: Callable[[slice], T], table: RowSource, layout: SlotLayout
    ) -> Iterator[T]:
        """Yield the results of the tasks in order. The tasks do not depend on the thread count."""
        step = self._games[0].choose_pass_size(table.row_count, layout.size)
        task_rows = min(table.row_count // _MIN_TASKS, _TASK_CELLS // table.column_count)
        step *= max(1, task_rows // step)
        tasks = [slice(start, start + step) for start in range(0, table.row_count, step)]
        if len(tasks) <= 1 or (jobs := self._jobs or _get_numba_thread_count()) == 1:
            yield from map(function, tasks)
            return
        with ThreadPoolExecutor(jobs) as executor:
            yield from executor.map(function, tasks, buffersize=2 * jobs)


def _get_numba_thread_count() -> int:
    """Follow NUMBA_NUM_THREADS and numba.set_num_threads, without starting numba's thread pool."""
    try:
        numba.threading_layer()
    except ValueError:
        return numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return numba.get_num_threads()


@compile_kernel
def _subtract_pairs(totals: np.ndarray, pairs: np.ndarray) -> None:
    """Turn each player's value into its main effect. The pairs occupy the last slots."""
    first_slot = totals.shape[1] - len(pairs)
    for block in totals:
        for k in range(len(pairs)):
            for member in range(2):
                main_effect, pair = block[pairs[k, member]], block[first_slot + k]
                for lane in range(len(main_effect)):
                    main_effect[lane] -= pair[lane]


@compile_kernel
def _copy_totals(totals: np.ndarray, cells: np.ndarray, result: np.ndarray, output: int) -> None:
    for start in range(0, cells.shape[1], _TILE_SIZE):
        indices, slots = cells[0, start : start + _TILE_SIZE], cells[1, start : start + _TILE_SIZE]
        for row in range(len(result)):
            block, lane = divmod(row, totals.shape[2])
            for k in range(len(indices)):
                result[row, indices[k], output] = totals[block, slots[k], lane]


def _sum_rows(totals: np.ndarray, weights: np.ndarray, absolute: bool) -> np.ndarray:
    """Return the weighted sum of each slot. `totals` may be overwritten."""
    block_count, _, width = totals.shape
    padded = np.zeros((block_count, width))
    padded.flat[: len(weights)] = weights
    return np.einsum("bsr,br->s", np.abs(totals, out=totals) if absolute else totals, padded)
