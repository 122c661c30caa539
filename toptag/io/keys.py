"""The 64-bit keys by which jets are assigned to events."""

import numpy as np

from toptag.io.records import compute_offsets

NO_EVENT_NUMBER = -1
_MIN_HASH = 1 << 36  # a 64-bit hash is almost never smaller


def hash_splitmix64(keys: np.ndarray) -> np.ndarray:
    """Return the finalizer of SplitMix64, a bijection that spreads integers uniformly."""
    keys = keys.astype(np.uint64) + np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        keys = (keys ^ (keys >> np.uint64(shift))) * np.uint64(factor)
    return keys ^ (keys >> np.uint64(31))


def hash_particle_lists(pt: np.ndarray, phi: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Hash each list of particles, regardless of their order and padding. An empty list gives 0."""
    with np.errstate(over="ignore"):
        high, low = (np.asarray(v, np.float32).view(np.uint32).astype(np.uint64) for v in (pt, phi))
    hashes = hash_splitmix64(high << np.uint64(32) | low) * (high != 0)
    cumulative = np.concatenate([np.zeros(1, np.uint64), np.cumsum(hashes)])
    return np.diff(cumulative[compute_offsets(counts)])


def hash_event_numbers(numbers: np.ndarray) -> np.ndarray:
    """Return the key of each event number. A number that may already be a key is kept.

    The key does not depend on the file, so an event whose jets are in several files keeps one key.
    """
    numbers = numbers.astype(np.uint64)
    return np.where(numbers >= _MIN_HASH, numbers, hash_splitmix64(numbers))
