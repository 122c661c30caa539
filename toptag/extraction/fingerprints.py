"""Recognition of copies of a jet by its hardest constituents.

A copy preserves the jet's *shape*, the pT ratios and distances of those constituents, if it is
scaled, translated, reflected, rotated, rounded or stripped of soft constituents. A skim that
removes a hard constituent changes the shape, but preserves the *momenta* of the others.
"""

import inspect
import itertools
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from toptag.extraction.close_points import Matches, match_points
from toptag.io.records import FINGERPRINT_COLUMNS, Constituents
from toptag.jets.geometry import wrap_phi

_CONSTITUENT_COUNT = len(FINGERPRINT_COLUMNS) // 3
_MIN_PT = 1e-30  # GeV; above underflow in single precision
_DISTANCE_WEIGHT = 0.5  # of each further ΔR, because the width of a jet correlates them

_wrap_phi = inspect.unwrap(wrap_phi)  # NumPy needs no compilation


class _Tolerance(NamedTuple):
    """The tolerances on ln pT and on angles, which hold for constituents above `min_pt` (GeV)."""

    log_pt: float
    angle: float
    min_pt: float


_SINGLE_PRECISION = _Tolerance(1e-5, 1e-5, 0)
_HALF_PRECISION = _Tolerance(1.2e-3, 5e-3, 1)  # also covers three decimals
_TWO_DECIMALS = _Tolerance(5e-3, 1.5e-2, 2)


class _Points(NamedTuple):
    """The arguments of `match_points`, and the jet of each point."""

    rows: np.ndarray
    coordinates: np.ndarray
    weights: np.ndarray


def compute_fingerprints(jets: Constituents, energy_scale: float) -> dict[str, np.ndarray]:
    """Return `FINGERPRINT_COLUMNS`, with pT before `energy_scale`, and NaN for absent particles."""
    values = np.full((_CONSTITUENT_COUNT, 3, jets.size), np.nan, np.float32)
    rows, pt = np.flatnonzero(jets.counts), jets.pt.copy()
    list_indices, starts = jets.list_indices(), jets.offsets[rows]
    for rank in range(_CONSTITUENT_COUNT if len(rows) else 0):
        is_hardest = pt == np.repeat(np.maximum.reduceat(pt, starts), jets.counts[rows])
        candidates = np.flatnonzero(is_hardest & (pt > _MIN_PT))
        # Ties are broken by η, so that the order of the input has no effect.
        candidates = candidates[np.lexsort((jets.eta[candidates], list_indices[candidates]))]
        found, first = np.unique(list_indices[candidates], return_index=True)
        index = candidates[first]
        phi = _wrap_phi(jets.phi[index])
        values[rank][:, found] = pt[index] / energy_scale, jets.eta[index], phi
        pt[index] = 0
    return dict(zip(FINGERPRINT_COLUMNS, values.reshape(len(FINGERPRINT_COLUMNS), -1), strict=True))


def _compute_momenta(constituents: np.ndarray, tolerance: _Tolerance) -> _Points:
    """Return one point for each pair among the three hardest constituents."""
    parts = []
    for first, second in itertools.combinations(range(3), 2):
        pt, eta, phi = constituents[:, first].T
        other_pt, other_eta, other_phi = constituents[:, second].T
        # |φ| is continuous at ±π.
        columns = np.log(pt), eta, abs(phi), np.log(other_pt), other_eta - eta
        parts.append(np.column_stack([*columns, _wrap_phi(other_phi - phi)]))
    coordinates = np.concatenate(parts)
    coordinates /= np.tile([tolerance.log_pt, tolerance.angle, tolerance.angle], 2)
    rows = np.tile(np.arange(len(constituents)), 3)
    # A single constituent is a point only if the jet has no other.
    is_kept = ~np.isnan(coordinates[:, -1])
    is_kept[: len(constituents)] = True
    return _Points(rows[is_kept], coordinates[is_kept], np.ones(6))


def _compute_shapes(constituents: np.ndarray, tolerance: _Tolerance) -> _Points:
    """Return for each constituent its ln pT below the previous one, and its ΔR to the hardest.

    Constituents of nearly equal pT may be in either order, so their jet has a point for each order.
    The last ΔR is omitted, because that constituent may be exchanged with one that is not stored.
    """
    pt = constituents[:, :, 0]
    gaps = -np.diff(np.log(np.where(pt >= tolerance.min_pt, pt, np.nan))) / tolerance.log_pt
    tied_rows, ranks = np.nonzero(gaps < 1)
    rows = np.concatenate([np.arange(len(constituents)), tied_rows])
    angles, swapped = constituents[rows, :, 1:], len(constituents) + np.arange(len(tied_rows))
    angles[swapped, ranks], angles[swapped, ranks + 1] = (
        angles[swapped, ranks + 1],
        angles[swapped, ranks],
    )
    offsets = angles[:, 1:] - angles[:, :1]
    distances = np.hypot(offsets[..., 0], _wrap_phi(offsets[..., 1])) / tolerance.angle
    distances[np.isnan(gaps[rows])] = np.nan
    weights = np.r_[1, 1, np.tile([1, _DISTANCE_WEIGHT], _CONSTITUENT_COUNT - 2)]
    coordinates = np.stack([gaps[rows], distances], axis=2).reshape(len(rows), len(weights))
    return _Points(rows, coordinates[:, :-1], weights[:-1])


def flag_compatible_small_jets(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Flag the pairs of fingerprints of one or two constituents that do not rule out a copy."""
    tolerance = _TWO_DECIMALS._replace(min_pt=0)
    jets = np.concatenate([first, second]).reshape(-1, _CONSTITUENT_COUNT, 3)
    shapes, other_shapes = np.split(_compute_shapes(jets, tolerance).coordinates[: len(jets)], 2)
    is_similar = np.isclose(shapes, other_shapes, rtol=0, atol=1, equal_nan=True).all(axis=1)
    # A single constituent keeps its pT or its η, unless it is both scaled and centered.
    (pt, eta), (other_pt, other_eta) = first[:, :2].T, second[:, :2].T
    is_preserved = np.isclose(pt, other_pt, rtol=tolerance.log_pt) | (eta * other_eta == 0)
    is_preserved |= np.isclose(abs(eta), abs(other_eta), atol=tolerance.angle)
    counts = np.count_nonzero(jets[: len(first), :, 0] > 0, axis=1)
    return is_similar & ((counts == 2) | (counts == 1) & is_preserved)


def match_fingerprints(fingerprints: np.ndarray) -> Matches:
    """Pair the jets that agree in shape or momenta; an identifiable jet is also paired with itself.

    `fingerprints` has one row per jet, with the values of `FINGERPRINT_COLUMNS`.
    """
    constituents = fingerprints.reshape(len(fingerprints), _CONSTITUENT_COUNT, 3)

    def search(
        compute: Callable[[np.ndarray, _Tolerance], _Points],
        tolerance: _Tolerance,
        mask: np.ndarray,
    ) -> Matches:
        points = compute(constituents[mask], tolerance)
        pairs, is_copy = match_points(points.coordinates, points.weights)
        return Matches(np.flatnonzero(mask)[points.rows[pairs]], is_copy)

    is_present = constituents[:, 0, 0] > 0
    # A rounded shape of few constituents may be ambiguous, so those jets get further searches.
    is_small = is_present & ~(constituents[:, -1, 0] >= _HALF_PRECISION.min_pt)
    results = [
        search(_compute_momenta, _SINGLE_PRECISION, is_present),
        search(_compute_shapes, _HALF_PRECISION, is_present),
        search(_compute_shapes, _TWO_DECIMALS, is_present),
        search(_compute_momenta, _HALF_PRECISION, is_small),
        search(_compute_shapes, _SINGLE_PRECISION, is_small),
    ]
    return Matches(*map(np.concatenate, zip(*results, strict=True)))
