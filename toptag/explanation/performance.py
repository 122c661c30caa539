"""Diagnostics of how a tagger separates a signal from a background."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.stats import kstwobign

from toptag.explanation.baseline import get_baseline_features, score_with_baseline
from toptag.explanation.phase_space import PhaseSpace
from toptag.statistics import Estimate, compute_effective_count, compute_quantile
from toptag.training.metrics import Performance, ScoredJets, WorkingPoint

# A rejection is quoted if at least this many effective background jets pass: an error near 20%.
MIN_PASSING_JETS = 25
_FALLBACK_EFFICIENCIES = (0.5, 0.6, 0.7, 0.8, 0.9, 0.95)
_PROFILE_COLUMNS = ("jet_pt", "mass")
_JETS_PER_PROFILE_BIN = 60


@dataclass(frozen=True)
class Overtraining:
    """The scores of training jets, compared with those of test jets.

    Attributes:
        training: Jets that the model was fitted on, with their scores.
        test: The same model's test jets. With several folds, the model is that of the first.
        p_values: The Kolmogorov–Smirnov probabilities for the signal and for the background.
    """

    training: ScoredJets
    test: ScoredJets
    p_values: tuple[float, float]


@dataclass(frozen=True, repr=False)
class PerformanceSummary:
    """The performance for one signal class against its background.

    Attributes:
        label: The signal class.
        background_name: The background class, or "other".
        phase_space: The jets that were tested.
        test: The test jets with their scores.
        metrics: The AUC, the accuracy and the configured working points.
        quoted_points: Working points whose rejections rest on enough background jets.
        baseline: The test jets as scored from the mass and τ32 (τ21 for W, Z and H), if present.
        overtraining: The comparison with training jets, if the run stores any.
        profile_point: The working point of `efficiency_profiles`.
        efficiency_profiles: For `jet_pt` and `mass`, the efficiency of each class in bins.
    """

    label: str
    background_name: str
    phase_space: PhaseSpace
    test: ScoredJets
    metrics: Performance
    quoted_points: tuple[WorkingPoint, ...]
    baseline: ScoredJets | None
    overtraining: Overtraining | None
    profile_point: WorkingPoint
    efficiency_profiles: dict[str, pd.DataFrame]

    def __repr__(self) -> str:
        return f"{self.label} against {self.background_name}: {self.metrics}"


def is_well_measured(rejection: Estimate, test: ScoredJets) -> bool:
    """Return whether `MIN_PASSING_JETS` effective background jets of `test` pass at `rejection`."""
    passing_count = compute_effective_count(test.background[1]) / rejection.value
    return rejection.error is not None and passing_count >= MIN_PASSING_JETS


def _choose_quoted_points(
    test: ScoredJets, points: Sequence[WorkingPoint]
) -> tuple[WorkingPoint, ...]:
    """Return those of `points` that are well measured, or else the tightest standard one."""
    if quoted := [point for point in points if is_well_measured(point.rejection, test)]:
        return tuple(quoted)
    fallbacks = test.compute_working_points(_FALLBACK_EFFICIENCIES)
    return tuple(point for point in fallbacks if is_well_measured(point.rejection, test))[:1]


def compute_ks_probability(
    first: np.ndarray, first_weight: np.ndarray, second: np.ndarray, second_weight: np.ndarray
) -> float:
    """Return the asymptotic Kolmogorov–Smirnov p-value of two weighted samples."""
    _, value_index = np.unique(np.concatenate([first, second]), return_inverse=True)
    steps = np.append(first_weight / first_weight.sum(), -second_weight / second_weight.sum())
    distance = np.abs(np.cumsum(np.bincount(value_index, steps))).max()
    size = 1 / (
        1 / compute_effective_count(first_weight) + 1 / compute_effective_count(second_weight)
    )
    return float(kstwobign.sf(distance * np.sqrt(size)))


def _check_overtraining(training: ScoredJets, test: ScoredJets) -> Overtraining:
    in_first_fold = test.jets.get_column("fold") == 0
    test = ScoredJets(test.jets[in_first_fold], test.score[in_first_fold])
    p_values = (
        compute_ks_probability(*training.signal, *test.signal),
        compute_ks_probability(*training.background, *test.background),
    )
    return Overtraining(training, test, p_values)


def compute_efficiency_profile(
    values: np.ndarray, weight: np.ndarray, passes: np.ndarray, edges: np.ndarray
) -> pd.DataFrame:
    """Return the efficiency in each non-empty bin, with Wilson's one-sigma interval."""
    total, passed, squares = (
        np.histogram(values, edges, weights=counted)[0]
        for counted in (weight, weight * passes, weight**2)
    )
    bins = np.flatnonzero(total > 0)
    efficiency, count = (passed[bins] / total[bins]).clip(0, 1), total[bins] ** 2 / squares[bins]
    center = (count * efficiency + 0.5) / (count + 1)
    half_width = np.sqrt(count * efficiency * (1 - efficiency) + 0.25) / (count + 1)
    return pd.DataFrame(
        {
            "from": edges[bins],
            "to": edges[bins + 1],
            "efficiency": efficiency,
            "lower": np.minimum(center - half_width, efficiency),
            "upper": np.maximum(center + half_width, efficiency),
        }
    )


def _compute_profiles(test: ScoredJets, threshold: float) -> dict[str, pd.DataFrame]:
    jets, passes = test.jets, test.score >= threshold
    bin_count = int(np.clip(np.bincount(jets.signal).min() // _JETS_PER_PROFILE_BIN, 6, 15))
    profiles = {}
    for name in _PROFILE_COLUMNS:
        values = jets.get_column(name) if name in jets.table else np.full(len(jets), np.nan)
        if not (is_defined := np.isfinite(values)).any():
            continue
        weight = jets.balanced_weight[is_defined]
        low, high = compute_quantile(values[is_defined], weight, np.array([0.005, 0.995]))
        if high > low:
            edges = np.linspace(low, high, bin_count + 1)
            parts = {
                role: compute_efficiency_profile(values[m], jets.weight[m], passes[m], edges)
                for role, m in (("signal", jets.signal), ("background", ~jets.signal))
            }
            profiles[name] = pd.concat(parts, names=["class", "bin"]).reset_index("class")
    return profiles


def summarize_performance(
    test: ScoredJets,
    training: ScoredJets | None,
    class_names: Sequence[str],
    efficiencies: Sequence[float],
    phase_space: PhaseSpace,
    threads: int,
) -> PerformanceSummary:
    """Return the diagnostics of `test`. `class_names` are the background and the signal."""
    metrics = test.compute_performance(efficiencies)
    quoted_points = _choose_quoted_points(test, metrics.working_points)
    profile_point = max(quoted_points or metrics.working_points, key=lambda p: p.efficiency)
    return PerformanceSummary(
        class_names[1],
        class_names[0],
        phase_space,
        test,
        metrics,
        quoted_points,
        score_with_baseline(
            test.jets,
            training.jets if training else None,
            get_baseline_features(class_names[1]),
            threads,
        ),
        _check_overtraining(training, test) if training else None,
        profile_point,
        _compute_profiles(test, profile_point.threshold),
    )
