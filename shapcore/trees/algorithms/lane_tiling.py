"""Maps the combinations of rows and background rows to the 64 lanes of a mask.

The smaller of the two tables is the outer one. A tile combines a word of the inner table with as
many consecutive outer rows as fit.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np

from shapcore.simd.jit import compile_inline_helper
from shapcore.trees.algorithms.routing import ROWS_PER_WORD


class LaneTiling(NamedTuple):
    """Lane i * inner_size + j combines outer row i with inner row j of a tile."""

    rows_are_outer: bool
    outer_size: int
    inner_mask: np.uint64  # the first inner_size bits
    inner_multiplier: np.uint64  # repeats those bits for each outer row
    outer_lanes: np.ndarray  # [2^outer_size]: the lanes of each subset of the outer rows
    lane_rows: np.ndarray  # [lanes]: offset of each lane's row in the tile
    lane_background_rows: np.ndarray

    @classmethod
    @lru_cache
    def from_sizes(cls, row_count: int, background_count: int) -> LaneTiling:
        inner_size = min(max(row_count, background_count), ROWS_PER_WORD)
        outer_size = min(row_count, background_count, ROWS_PER_WORD // inner_size)
        inner_mask, outer_lanes = 2**inner_size - 1, [0]
        for i in range(outer_size):
            outer_lanes += [lanes | inner_mask << i * inner_size for lanes in outer_lanes]
        offsets = np.divmod(np.arange(ROWS_PER_WORD, dtype=np.uint64), inner_size)
        rows_are_outer = row_count <= background_count
        return cls(
            rows_are_outer,
            outer_size,
            np.uint64(inner_mask),
            np.uint64(outer_lanes[-1] // inner_mask),
            np.array(outer_lanes, np.uint64),
            *(offsets if rows_are_outer else offsets[::-1]),
        )


@compile_inline_helper
def expand_outer(tiling: LaneTiling, mask: np.uint64, shift: int) -> np.uint64:
    """Convert a mask of outer rows to lanes, for the tile that starts at bit `shift`."""
    return tiling.outer_lanes[mask >> np.uint64(shift) & np.uint64(len(tiling.outer_lanes) - 1)]


@compile_inline_helper
def expand_inner(tiling: LaneTiling, mask: np.uint64) -> np.uint64:
    """Convert a mask of inner rows to lanes."""
    return (mask & tiling.inner_mask) * tiling.inner_multiplier
