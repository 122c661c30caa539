"""Enumeration and deduplication of coalitions, and their weights in Shapley values and pairs."""

import itertools
import math
from collections.abc import Iterator
from functools import lru_cache

import numpy as np


def iter_coalitions(n: int, size: int, batch_size: int = 4096) -> Iterator[np.ndarray]:
    """Yield every coalition of `size` out of n players, in batches bool[k, n]."""
    subsets = itertools.combinations(range(n), size)
    for members in itertools.batched(subsets, batch_size, strict=False):
        coalitions = np.zeros((len(members), n), bool)
        np.put_along_axis(coalitions, np.array(members, np.intp), True, axis=1)
        yield coalitions


def hash_complement_pairs(coalitions: np.ndarray) -> np.ndarray:
    """Return a sortable key per coalition, which only the coalition and its complement share."""
    packed = np.packbits(coalitions ^ coalitions[:, :1], axis=1)
    if packed.shape[1] > 8:
        return packed.view(f"V{packed.shape[1]}")[:, 0]
    padded = np.zeros((len(packed), 8), np.uint8)  # integers sort much faster than byte strings
    padded[:, : packed.shape[1]] = packed
    return padded.view(np.uint64)[:, 0]


def deduplicate_complement_pairs(coalitions: np.ndarray) -> np.ndarray:
    """Return the smaller side of each distinct complement pair, in order of first occurrence."""
    first_indices = np.unique(hash_complement_pairs(coalitions), return_index=True)[1]
    distinct = coalitions[np.sort(first_indices)]
    return distinct ^ (2 * distinct.sum(axis=1, keepdims=True) > distinct.shape[1])


@lru_cache(maxsize=32)
def compute_size_weights(n: int, per_size: bool = False) -> np.ndarray:
    """Return the rows a₀, a₁, b₀, b₁ and b₂, with a column for each size from 0 to n.

    With z the indicator of a coalition, φᵢ = Σ v·(a₀ + a₁zᵢ), and the entry of a pair is
    Σ v·(b₀ + b₁(zᵢ + zⱼ) + b₂zᵢzⱼ). `per_size` multiplies by the number of coalitions of each
    size, which keeps the weights within the range of float64 for any n.
    """

    def compute_weights(order: int, present_count: int) -> np.ndarray:
        """Weight a coalition that contains `present_count` of an effect's `order` players."""
        weights = np.zeros(n + 1)
        for size in range(present_count, present_count + n - order + 1):
            orderings = math.perm(size, present_count) * math.perm(n - size, order - present_count)
            coalition_count = 1 if per_size else math.comb(n, size)
            weights[size] = math.perm(n, order - 1) / (orderings * coalition_count)
        return weights

    absent, present = (compute_weights(1, count) for count in range(2))
    neither, one, both = (compute_weights(2, count) / 2 for count in range(3))
    return np.array([-absent, present + absent, neither, -one - neither, both + 2 * one + neither])
