"""How a cut on the score changes the mass spectrum of the background."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import jensenshannon

from toptag.explanation.phase_space import PhaseSpace
from toptag.statistics import Estimate, compute_mean, compute_quantile
from toptag.training.decorrelation import FlatCut
from toptag.training.metrics import ScoredJets, compute_rejection

MASS_BIN_COUNT = 12
_RESAMPLE_COUNT = 100


@dataclass(frozen=True)
class CutResult:
    """The effect of one cut on the background.

    Attributes:
        passes: Whether each background jet passes.
        rejection: The background rejection.
        sculpting: The Jensen–Shannon distance between the masses that pass and that fail.
    """

    passes: np.ndarray
    rejection: Estimate
    sculpting: Estimate


@dataclass(frozen=True)
class SculptingSummary:
    """The mass-decorrelated cut, compared with a plain cut of the same signal efficiency.

    Attributes:
        phase_space: The jets that were tested.
        mass: The mass of each background test jet.
        weight: Their weights.
        target_efficiency: The background efficiency that the flat cut was fitted to.
        signal_efficiency: The signal efficiency of both cuts.
        flat: The mass-decorrelated cut.
        plain: The cut on the score alone.
        random_sculpting: The sculpting of a random cut, which is the resolution of this sample.
    """

    phase_space: PhaseSpace
    mass: np.ndarray
    weight: np.ndarray
    target_efficiency: float
    signal_efficiency: Estimate
    flat: CutResult
    plain: CutResult
    random_sculpting: Estimate


def estimate_sculpting(mass: np.ndarray, weight: np.ndarray, passes: np.ndarray) -> Estimate:
    """Return the Jensen–Shannon distance (0 to 1) between the masses that pass and that fail.

    The bins have equal populations, and the error is from a Poisson bootstrap.
    """
    edges = compute_quantile(mass, weight, np.arange(1, MASS_BIN_COUNT) / MASS_BIN_COUNT)
    cell_index = np.searchsorted(edges, mass) + MASS_BIN_COUNT * passes

    def compute_distance(jet_weight: np.ndarray) -> float:
        spectra = np.bincount(cell_index, jet_weight, 2 * MASS_BIN_COUNT).clip(0).reshape(2, -1)
        return jensenshannon(*spectra, base=2) if spectra.any(axis=1).all() else np.nan

    rng = np.random.default_rng(0)
    resampled = [
        compute_distance(weight * rng.poisson(size=len(mass))) for _ in range(_RESAMPLE_COUNT)
    ]
    return Estimate(compute_distance(weight), float(np.std(resampled)))


def summarize_sculpting(
    test: ScoredJets, flat_cut: FlatCut, phase_space: PhaseSpace
) -> SculptingSummary:
    is_signal, mass = test.jets.signal, test.jets.get_column("mass")
    passes = flat_cut.passes(test.score, mass)
    efficiency = compute_mean(passes[is_signal], test.jets.weight[is_signal])
    (point,) = test.compute_working_points([efficiency.value])
    (score, weight), mass = test.background, mass[~is_signal]
    flat, plain = passes[~is_signal], score >= point.threshold
    return SculptingSummary(
        phase_space,
        mass,
        weight,
        flat_cut.background_efficiency,
        efficiency,
        CutResult(flat, compute_rejection(flat, weight), estimate_sculpting(mass, weight, flat)),
        CutResult(plain, point.rejection, estimate_sculpting(mass, weight, plain)),
        estimate_sculpting(mass, weight, np.random.default_rng(0).permutation(flat)),
    )
