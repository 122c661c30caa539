"""Metrics of binary scores, with statistical errors.

Weights keep their signs, which scikit-learn's ROC functions do not allow. The errors need each
event's influence on a metric, whose sum gives the metric itself.
"""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import gammaincinv

from toptag.statistics import (
    Estimate,
    Statistic,
    compute_effective_count,
    compute_mean,
    compute_mean_with_influence,
    compute_quantile,
)
from toptag.training.datasets import LabeledJets

_MIN_QUOTED_JETS = 4  # with fewer passing jets, a symmetric error is misleading


def format_percent(fraction: float) -> str:
    return f"{100 * fraction:g}%"


def format_html_table(rows: Mapping[str, Mapping[str, object]]) -> str:
    """Return nested mappings, by row and then by column, as an HTML table of escaped text."""
    cells = {name: {key: str(cell) for key, cell in row.items()} for name, row in rows.items()}
    return pd.DataFrame.from_dict(cells, orient="index").to_html(border=0)


@dataclass(frozen=True)
class WorkingPoint:
    """The cut `score >= threshold` at one signal efficiency.

    Attributes:
        efficiency: The requested signal efficiency.
        threshold: The cut on the score.
        reached: The signal efficiency of the cut, which is higher where scores are tied.
        rejection: The inverse of the background efficiency, at `efficiency` itself.
    """

    efficiency: float
    threshold: float
    reached: float
    rejection: Estimate

    @property
    def quoted_rejection(self) -> Estimate:
        """The rejection or, if its error exceeds half its value, a 95% Poisson lower limit."""
        value, error = self.rejection.value, self.rejection.error
        if not error or (passing_count := (value / error) ** 2) >= _MIN_QUOTED_JETS:
            return self.rejection
        return Estimate(max(value * passing_count / gammaincinv(passing_count + 1, 0.95), 1), None)


@dataclass(frozen=True)
class Performance:
    """The metrics of a binary tagger on its test jets, with one-sigma statistical errors.

    Attributes:
        auc: The area under the ROC curve.
        accuracy: The accuracy at a score of 0.5, for classes of equal weight.
        working_points: One for each value of the setting `efficiencies`.
        signal_jets: The number of signal test jets.
        background_jets: The number of background test jets.
    """

    auc: Estimate
    accuracy: Estimate
    working_points: tuple[WorkingPoint, ...]
    signal_jets: int
    background_jets: int

    def to_dict(self, quoted: bool = False) -> dict[str, Estimate]:
        """Return the AUC, the accuracy and each `rejection` or `quoted_rejection`, by name."""
        rejections = {
            f"rejection at {format_percent(point.efficiency)}": (
                point.quoted_rejection if quoted else point.rejection
            )
            for point in self.working_points
        }
        return {"AUC": self.auc, "accuracy": self.accuracy, **rejections}

    def __str__(self) -> str:
        return ", ".join(f"{name} {value}" for name, value in self.to_dict(quoted=True).items())

    def _repr_html_(self) -> str:
        return format_html_table({"test jets": self.to_dict(quoted=True)})


def compute_rejection(
    passes: np.ndarray, weight: np.ndarray, threshold_error: float = 0
) -> Estimate:
    """Return 1/ε of background jets, or its 95% lower limit if none passes.

    `threshold_error` is the error of ε from the position of the cut.
    """
    efficiency = compute_mean(passes, weight)
    if not efficiency.value > 0:
        return Estimate(1 / (1 - 0.05 ** (1 / compute_effective_count(weight))), None)
    error = math.hypot(efficiency.error or 0, threshold_error)
    return Estimate(1 / efficiency.value, error / efficiency.value**2)


def _compute_cdf(scores: np.ndarray, weight: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Return the fraction of the weight below each threshold. Ties count half."""
    order = np.argsort(scores)
    cumulative = np.append(0, np.cumsum(weight[order])) / weight.sum()
    below, up_to = (scores[order].searchsorted(thresholds, side) for side in ("left", "right"))
    return (cumulative[below] + cumulative[up_to]) / 2


def sum_by_event(influence: np.ndarray, jets: LabeledJets) -> pd.Series:
    """Return the influence of each event, because the jets of one event are not independent."""
    return pd.Series(influence).groupby(jets.get_column("event")).sum()


@dataclass(frozen=True)
class ScoredJets:
    """Signal and background jets, each with a score."""

    jets: LabeledJets
    score: np.ndarray

    @property
    def signal(self) -> tuple[np.ndarray, np.ndarray]:
        """The scores and weights of the signal."""
        return self.score[self.jets.signal], self.jets.weight[self.jets.signal]

    @property
    def background(self) -> tuple[np.ndarray, np.ndarray]:
        """The scores and weights of the background."""
        return self.score[~self.jets.signal], self.jets.weight[~self.jets.signal]

    def _merge_influences(self, signal: ArrayLike, background: ArrayLike) -> pd.Series:
        influence = np.empty(len(self.jets))
        influence[self.jets.signal], influence[~self.jets.signal] = signal, background
        return sum_by_event(influence, self.jets)

    @property
    def auc(self) -> Statistic:
        """The area under the ROC curve, with DeLong's variance."""
        signal_score, signal_weight = self.signal
        background_score, background_weight = self.background
        value, signal_influence = compute_mean_with_influence(
            _compute_cdf(background_score, background_weight, signal_score), signal_weight
        )
        _, background_influence = compute_mean_with_influence(
            -_compute_cdf(signal_score, signal_weight, background_score), background_weight
        )
        return Statistic(value, self._merge_influences(signal_influence, background_influence))

    @property
    def accuracy(self) -> Statistic:
        """The accuracy at a score of 0.5, for classes of equal weight."""
        true_rate, false_rate = (self.compute_efficiency(0.5, flag) for flag in (True, False))
        difference = true_rate - false_rate
        return Statistic((1 + difference.value) / 2, difference.influence / 2)

    def compute_efficiency(self, threshold: float, of_signal: bool) -> Statistic:
        """Return the fraction of one class with `score >= threshold`."""
        score, weight = self.signal if of_signal else self.background
        value, influence = compute_mean_with_influence(score >= threshold, weight)
        influences = (influence, 0) if of_signal else (0, influence)
        return Statistic(value, self._merge_influences(*influences))

    def compute_working_points(self, efficiencies: Iterable[float]) -> tuple[WorkingPoint, ...]:
        """Return the cuts and the rejections, whose errors include the error of the cut."""
        signal_score, signal_weight = self.signal
        background_score, background_weight = self.background
        levels = np.array(list(efficiencies), float)
        sigmas = np.sqrt(levels * (1 - levels) / compute_effective_count(signal_weight))
        shifted_levels = levels + np.outer([-1, 0, 1], sigmas)
        thresholds = -compute_quantile(-signal_score, signal_weight, shifted_levels)
        tight, _, loose = _compute_cdf(background_score, background_weight, thresholds)
        points = []
        for level, threshold, error in zip(levels, thresholds[1], (tight - loose) / 2, strict=True):
            above = compute_mean(signal_score > threshold, signal_weight).value
            reached = compute_mean(signal_score >= threshold, signal_weight).value
            # Jets tied at the threshold pass with the probability that gives `level` exactly.
            tie_share = np.clip((level - above) / (reached - above), 0, 1) if reached > above else 1
            passes = (background_score > threshold) + tie_share * (background_score == threshold)
            rejection = compute_rejection(passes, background_weight, error)
            points.append(WorkingPoint(float(level), float(threshold), reached, rejection))
        return tuple(points)

    def compute_performance(self, efficiencies: Iterable[float]) -> Performance:
        signal_count = int(self.jets.signal.sum())
        return Performance(
            self.auc.estimate,
            self.accuracy.estimate,
            self.compute_working_points(efficiencies),
            signal_count,
            len(self.jets) - signal_count,
        )
