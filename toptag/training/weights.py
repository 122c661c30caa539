"""Checks and reweighting of the jets' weights and pT spectra, class by class."""

from collections.abc import Sequence
from itertools import permutations

import numpy as np

from shapcore.errors import InputError
from toptag.statistics import compute_effective_count
from toptag.training.classes import format_jet_count

MIN_JETS = 2  # of each class in each split; with fewer, the errors are undefined
_MIN_EFFECTIVE_JETS = 50
_JETS_PER_PT_BIN = 200
_MAX_PT_BINS = 40
_MIN_PT_OVERLAP = 0.5
_PT_OVERLAP_MARGIN = 1.02  # widens a class's pT range, which a small sample underestimates


def require_enough_jets(weight: np.ndarray, class_name: str, split_name: str) -> None:
    """Raise `InputError` unless the jets of one class in one split allow error estimates."""
    description = f"{split_name} has {format_jet_count(class_name, len(weight))}"
    if len(weight) < MIN_JETS:
        raise InputError(
            f"{description}, too few to train and test; add events, or loosen --match or selection"
        )
    if weight.sum() <= 0:
        raise InputError(f"{description}, whose weights sum to {weight.sum():g}; check their signs")
    effective_count = compute_effective_count(weight)
    if effective_count < min(_MIN_EFFECTIVE_JETS, len(weight) / 10):
        raise InputError(
            f"{description}, so unevenly weighted that their effective count is "
            f"{effective_count:.1f}; add events, or omit the sample with the largest weights"
        )


def require_overlapping_spectra(
    pt: np.ndarray,
    class_index: np.ndarray,
    weight: np.ndarray,
    class_names: Sequence[str],
    reweighted_to: int | None,
) -> None:
    """Raise `InputError` if most of one class is outside the pT range of another.

    After reweighting to the class `reweighted_to`, only that class must be covered by the others.
    """
    members = [(class_index == index) & (pt > 0) for index in range(len(class_names))]
    for first, second in permutations(range(len(class_names)), 2):
        inner, outer = pt[members[first]], pt[members[second]]
        if reweighted_to not in (None, first) or not (len(inner) and len(outer)):
            continue
        low, high = outer.min() / _PT_OVERLAP_MARGIN, outer.max() * _PT_OVERLAP_MARGIN
        inner_weight = np.abs(weight[members[first]])
        if inner_weight @ ((low <= inner) & (inner <= high)) < _MIN_PT_OVERLAP * inner_weight.sum():
            raise InputError(
                f"the pT spectra do not overlap enough: {class_names[first]} jets have "
                f"{inner.min():.0f} to {inner.max():.0f} GeV and {class_names[second]} jets "
                f"{outer.min():.0f} to {outer.max():.0f} GeV, so the tagger would learn the pT; "
                "give samples of one pT range, or a selection on jet_pt"
            )


def compute_pt_factors(
    pt: np.ndarray,
    class_index: np.ndarray,
    weight: np.ndarray,
    is_training: np.ndarray,
    reference_index: int,
) -> np.ndarray:
    """Return weight factors that give every class the pT spectrum of class `reference_index`.

    The spectra are measured on the jets `is_training`. Each class keeps its total weight.
    """
    if np.isnan(pt).all():
        raise InputError("reweight_pt: the inputs have no column jet_pt; add it to the table")
    class_sizes = np.bincount(class_index[is_training])
    bin_count = np.clip(class_sizes.min() // _JETS_PER_PT_BIN, 2, _MAX_PT_BINS)
    edges = np.nanquantile(pt[is_training], np.linspace(0, 1, bin_count + 1)[1:-1])
    bin_index = np.searchsorted(edges, pt)
    spectra = np.zeros((len(class_sizes), bin_count))
    np.add.at(spectra, (class_index[is_training], bin_index[is_training]), weight[is_training])
    spectra /= spectra.sum(axis=1, keepdims=True)
    reference = spectra[reference_index]
    if ((spectra <= 0) & (reference > 0)).any():
        raise InputError(
            "reweight_pt: part of the signal's pT range has no background; "
            "give samples that cover the same range"
        )
    factors = np.divide(reference.clip(0), spectra, out=np.zeros_like(spectra), where=spectra > 0)
    factors[reference_index] = 1
    return factors[class_index, bin_index]
