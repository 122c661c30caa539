"""Weighted estimates with their statistical errors. Weights may be negative."""

import html
import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import pandas as pd

SIGMAS = 2
_CHUNK_ROWS = 65_536
_ROUNDING_NOISE = 1e-13


@dataclass(frozen=True)
class Estimate:
    """A measured value.

    Attributes:
        value: The estimate or, if `error` is None, a 95% lower limit.
        error: The one-sigma error.
    """

    value: float
    error: float | None

    @property
    def significant(self) -> bool:
        """Whether the value lies more than `SIGMAS` errors from zero."""
        return abs(self.value) > SIGMAS * (self.error or 0)

    def __str__(self) -> str:
        if self.error is None:
            return f"> {self.value:.0f}"
        if not self.error > _ROUNDING_NOISE:
            return f"{self.value:.4g} ± {round(self.error, 12):g}"
        digits = 1 - math.floor(math.log10(self.error))
        return " ± ".join(
            f"{round(number, digits):.{max(digits, 0)}f}" for number in (self.value, self.error)
        )

    def _repr_html_(self) -> str:
        return html.escape(str(self))


@dataclass(frozen=True)
class Statistic:
    """An estimate that keeps each event's influence on it, indexed by the event's key.

    The statistical variance is the sum of squared influences. Sums and differences therefore get
    the right error however their events overlap, which makes `a - b` a paired test.
    `retraining_error` is independent between statistics, and is added in quadrature.
    """

    value: float
    influence: pd.Series
    retraining_error: float = 0.0

    @property
    def estimate(self) -> Estimate:
        return Estimate(
            self.value, math.hypot(np.linalg.norm(self.influence), self.retraining_error)
        )

    def __add__(self, other: Statistic) -> Statistic:
        influence = self.influence.add(other.influence, fill_value=0)
        retraining_error = math.hypot(self.retraining_error, other.retraining_error)
        return Statistic(self.value + other.value, influence, retraining_error)

    def __mul__(self, factor: float) -> Statistic:
        return Statistic(
            self.value * factor, self.influence * factor, self.retraining_error * abs(factor)
        )

    def __sub__(self, other: Statistic) -> Statistic:
        return self + other * -1


def average_statistics(statistics: Iterable[Statistic]) -> Statistic:
    total, count = Statistic(0, pd.Series(dtype=float)), 0
    for statistic in statistics:
        total, count = total + statistic, count + 1
    return total * (1 / count)


def compute_mean_with_influence(values: np.ndarray, weight: np.ndarray) -> tuple[float, np.ndarray]:
    """Return the weighted mean, and the first-order contribution of each value to its error."""
    share = weight / weight.sum()
    value = float(share @ values)
    return value, share * (values - value)


def compute_mean(values: np.ndarray, weight: np.ndarray) -> Estimate:
    """Return the weighted mean; of booleans, an efficiency with its binomial error."""
    if not weight.sum() > 0:
        return Estimate(math.nan, math.nan)
    value, influence = compute_mean_with_influence(values, weight)
    return Estimate(value, float(np.linalg.norm(influence)))


def compute_effective_count(weight: np.ndarray) -> float:
    """Return (Σw)² / Σw², the number of unweighted jets with the same statistical power."""
    return float(weight.sum() ** 2 / (weight @ weight))


def compute_quantile(
    values: np.ndarray, weight: np.ndarray, levels: np.ndarray | float
) -> np.ndarray:
    """Return the smallest values at which the cumulative weight reaches each level."""
    order = np.argsort(values)
    cumulative = np.maximum.accumulate(np.cumsum(weight[order]) / weight.sum())
    position = np.searchsorted(cumulative, np.asarray(levels) - 1e-12)
    return values[order[position.clip(max=len(values) - 1)]]


def compute_correlation(matrix: np.ndarray, weight: np.ndarray) -> np.ndarray:
    """Return the weighted Pearson matrix, each pair over the rows where both are defined."""
    weight_sum, value_sum, square_sum, product_sum = np.zeros((4, matrix.shape[1], matrix.shape[1]))
    center = pd.DataFrame(matrix[:_CHUNK_ROWS]).median().fillna(0).to_numpy(float)
    for start in range(0, len(matrix), _CHUNK_ROWS):
        rows = slice(start, start + _CHUNK_ROWS)
        values, row_weight = matrix[rows] - center, weight[rows, None]
        is_defined = ~np.isnan(values)
        values[~is_defined] = 0
        cell_weight = is_defined * row_weight
        weight_sum += is_defined.T @ cell_weight
        value_sum += values.T @ cell_weight
        square_sum += (values * values).T @ cell_weight
        product_sum += values.T @ (values * row_weight)
    covariance = product_sum * weight_sum - value_sum * value_sum.T
    variance = square_sum * weight_sum - value_sum**2
    with np.errstate(invalid="ignore", divide="ignore"):
        return covariance / np.sqrt(variance * variance.T)


def compute_wasserstein(
    first: np.ndarray, first_weight: np.ndarray, second: np.ndarray, second_weight: np.ndarray
) -> Estimate:
    """Return the Wasserstein-1 distance ∫|F₁ − F₂| of two samples. NaN values are ignored."""
    first, first_weight = first[~np.isnan(first)], first_weight[~np.isnan(first)]
    second, second_weight = second[~np.isnan(second)], second_weight[~np.isnan(second)]
    if not (first_weight.sum() > 0 and second_weight.sum() > 0):
        return Estimate(math.nan, math.nan)
    points, indices = np.unique(np.concatenate([first, second]).astype(float), return_inverse=True)
    steps = np.append(first_weight / first_weight.sum(), -second_weight / second_weight.sum())
    cdf_difference = np.cumsum(np.bincount(indices, steps))[:-1]
    # The distance is the difference of the samples' means of this function, which gives its error.
    potential = np.append(0, np.cumsum(np.sign(cdf_difference) * np.diff(points)))[indices]
    _, first_influence = compute_mean_with_influence(potential[: len(first)], first_weight)
    _, second_influence = compute_mean_with_influence(potential[len(first) :], second_weight)
    error = np.linalg.norm(np.append(first_influence, second_influence))
    return Estimate(float(np.abs(cdf_difference) @ np.diff(points)), float(error))
