"""The interventional game, on the raw output or rescaled to a function of it."""

import threading
from typing import Any

import numpy as np

from shapcore.trees.algorithms.engine import SlotLayout
from shapcore.trees.algorithms.forest import Forest
from shapcore.trees.algorithms.interventional_pairwise import PairwiseAlgorithm
from shapcore.trees.algorithms.interventional_patterns import MAX_CACHE_BYTES, PatternAlgorithm
from shapcore.trees.algorithms.routing import ROWS_PER_WORD, PackedRows
from shapcore.trees.algorithms.traversal import SplitTraversal
from shapcore.trees.links import OutputTransform

_MAX_TOTALS_BYTES = 2**25
_MAX_WEIGHTS = 2**18  # rows times background rows in one pass of a rescaled game
_MIN_PASS_SIZE = 128
_initialization_lock = threading.Lock()


class InterventionalGame:
    """Absent players take their values from a background row. Each pass uses the faster method."""

    def __init__(self, traversal: SplitTraversal, background: PackedRows) -> None:
        self.traversal, self._background = traversal, background
        self._level_sizes = np.bincount(traversal.splits["edge"] // 2)
        self._algorithm_types: dict[int, type] = {}  # by row count
        self._algorithms: dict[type, PairwiseAlgorithm | PatternAlgorithm] = {}

    def choose_pass_size(self, row_count: int, slot_count: int) -> int:
        """Use many more rows than there are patterns, in an even number of equal passes."""
        if row_count <= _MIN_PASS_SIZE:
            return _MIN_PASS_SIZE
        depth = self.traversal.depth
        limit = min(64 << max(depth, 5), 2**15, _MAX_TOTALS_BYTES // (8 * slot_count + depth**2))
        pass_count = 2 * -(-row_count // (2 * max(limit, ROWS_PER_WORD)))
        return -(-row_count // pass_count)

    def compute_totals(self, rows: PackedRows, layout: SlotLayout, labels: Any) -> np.ndarray:
        with _initialization_lock:
            if rows.row_count not in self._algorithm_types:
                self._algorithm_types[rows.row_count] = self.choose_algorithm(rows.row_count)
            algorithm_type = self._algorithm_types[rows.row_count]
            if algorithm_type not in self._algorithms:
                self._algorithms[algorithm_type] = algorithm_type(self.traversal, self._background)
        return self._algorithms[algorithm_type].compute_totals(rows, layout)

    def choose_algorithm(self, row_count: int) -> type:
        """Compare estimated times for a split at each level, in nanoseconds from measurements."""
        level, background_count = np.arange(len(self._level_sizes)), self._background.row_count
        reach = 0.75**level  # a row and a background row both fail about a quarter of the tests
        combinations = row_count * background_count
        tile_count = -(-combinations // ROWS_PER_WORD)
        pairwise_time = 25 * tile_count * np.minimum(1, min(combinations, ROWS_PER_WORD) * reach)
        pairwise_time += 1.5 * combinations * reach
        row_patterns, background_patterns = (
            np.minimum(2.0 ** level.clip(max=62), count) for count in (row_count, background_count)
        )
        pattern_time = 200 + 2.5 * row_count + 40 * row_patterns + 5 * background_patterns
        pattern_time += 7 * row_patterns * background_patterns * reach
        if 8 * self._level_sizes @ background_patterns > MAX_CACHE_BYTES:
            pattern_time += 6 * background_count
        is_pairwise_faster = self._level_sizes @ pairwise_time < self._level_sizes @ pattern_time
        return PairwiseAlgorithm if is_pairwise_faster else PatternAlgorithm


class RescaledGame:
    """The values against each background row, rescaled to add up to the transformed difference."""

    def __init__(
        self,
        traversal: SplitTraversal,
        background: PackedRows,
        forest: Forest,
        transform: OutputTransform,
    ) -> None:
        self.traversal, self._forest, self._transform = traversal, forest, transform
        self.background_outputs = forest.predict(background)
        self._algorithm = PairwiseAlgorithm(traversal, background)

    def choose_pass_size(self, row_count: int, slot_count: int) -> int:
        limit = _MAX_WEIGHTS // len(self.background_outputs), _MAX_TOTALS_BYTES // (8 * slot_count)
        return max(min(*limit, 4 * ROWS_PER_WORD), 1)

    def compute_totals(self, rows: PackedRows, layout: SlotLayout, labels: Any) -> np.ndarray:
        outputs = self._forest.predict(rows)[:, None]
        weights = self._transform.compute_secant(outputs, self.background_outputs, labels)
        return self._algorithm.compute_totals(rows, layout, weights)
