"""Heavy tails: importance sampling towards extreme values, and a bound on what it leaves out.

When a few coalitions have values far above the rest, a plain sample misses them and understates
its own error. The gradient of the log-magnitude at an extreme coalition gives a product
distribution that is tilted towards the tail. Rows are weighted by their inclusion probability under
all the distributions, so the tail enters the estimate with its true weight.
"""

import math

import numpy as np

from shapcore.games.sampling.rows import EvaluatedRows
from shapcore.games.sampling.sample import Sample

# The index k of a tail P(|v| > t) ~ t^(−1/k). An exponential tail is measured at about 0.3.
LIGHT_TAIL_INDEX = 0.3
# The tail is sampled above this index, or if an extreme row exceeds the pilot by OUTLIER_RATIO.
SEARCH_TAIL_INDEX = 0.42
OUTLIER_RATIO = 3
MIN_TAIL_SAMPLES = 24
MAX_ORDER_STATISTICS = 32
# Multiples of the gradient. 1 is optimal for an exponential, and a pole needs the steeper ones.
TILT_STRENGTHS = (1, 2, 4)
MAX_LOG_RATIO = 2.5
MIN_NEIGHBOR_RATIO = 0.9
# The rows for the tail are divided so that this many peaks can be sampled.
PLANNED_MODE_COUNT = 7
# A game has reached its bound if this many of its largest distinct values agree within this ratio.
# For a tail without a finite mean, the probability of that is below 1%.
SATURATION_COUNT, SATURATION_RATIO = 4, 0.85


def estimate_tail_index(magnitudes: np.ndarray) -> np.ndarray:
    """Return Hill's estimate of the index k for each column of `magnitudes` [samples, games].

    The largest log-spacing is left out, so that one rare constant term is not taken for a tail.
    """
    if len(magnitudes) < MIN_TAIL_SAMPLES:
        return np.zeros(magnitudes.shape[1])
    count = min(max(len(magnitudes) // 12, 4), MAX_ORDER_STATISTICS)
    largest = -np.sort(np.partition(-magnitudes, count, axis=0)[: count + 1], axis=0)
    logs = np.log(np.maximum(largest, 1e-9 * largest[0] + 1e-300))
    # For a Pareto tail these are independent exponential variables with mean k.
    spacings = np.arange(1, count + 1)[:, None] * (logs[:-1] - logs[1:])
    harmonic_number = np.sum(1 / np.arange(1, count + 1))
    return (spacings.sum(axis=0) - spacings.max(axis=0)) / (count - harmonic_number)


def sample_tails(
    rows: EvaluatedRows,
    slopes: np.ndarray,
    pilot_count: int,
    max_rows: int,
    rng: np.random.Generator,
) -> None:
    """Extend `rows` to at most `max_rows` in the tails of those games that have a heavy one.

    A large linear term can mask a tail. So unless the odd part itself is heavy-tailed, the linear
    function with `slopes` [n, games] is subtracted first.
    """
    n = len(slopes)
    odd = (rows.values[:, 0] - rows.values[:, 1]) / 2
    slopes = np.where(_has_heavy_tail(np.abs(odd), pilot_count), 0, slopes)

    def compute_magnitudes(indices: slice | np.ndarray) -> np.ndarray:
        linear = rows.coalitions[indices] @ slopes - slopes.sum(axis=0) / 2
        return np.abs((rows.values[indices, 0] - rows.values[indices, 1]) / 2 - linear)

    magnitudes = compute_magnitudes(slice(None))
    is_heavy = _has_heavy_tail(magnitudes, pilot_count)
    is_heavy &= magnitudes.max(axis=0) > 1e-8 * np.abs(rows.values).max(axis=(0, 1))
    if not is_heavy.any():
        return
    typical = magnitudes[1:pilot_count].mean(axis=0) + 1e-9 * magnitudes.max(axis=0) + 1e-300
    rows_per_mode = (max_rows - len(rows)) // PLANNED_MODE_COUNT
    draw_count = max(n // 3, (rows_per_mode - n) // len(TILT_STRENGTHS))
    center_indices: list[np.intp] = []
    while len(rows) + n + draw_count * len(TILT_STRENGTHS) <= max_rows:
        # The next center is the largest residual among the rows that no tilt is likely to draw.
        # The first center may also be one of the extremes that the pilot added.
        uncovered = _compute_uncovered_fraction(rows, pilot_count)
        if not center_indices:
            uncovered[rows.is_certain] = 1
        uncovered[center_indices] = 0
        magnitudes = compute_magnitudes(slice(None))
        scores = magnitudes / typical * is_heavy * uncovered[:, None]
        index, game = np.unravel_index(scores.argmax(), scores.shape)
        center_indices.append(index)
        center, is_targeted = rows.coalitions[index], rows.is_targeted[index]
        neighbors = compute_magnitudes(rows.add_certain(center ^ np.eye(n, dtype=bool)))
        ratios = (neighbors[:, game] + typical[game]) / (magnitudes[index, game] + typical[game])
        if ratios.max() < MIN_NEIGHBOR_RATIO and not is_targeted:
            continue  # an isolated spike: a tilt would discount it and find no other
        gradient = np.clip(np.log(ratios), -MAX_LOG_RATIO, MAX_LOG_RATIO) * np.where(center, -1, 1)
        size_logit = math.log((center.sum() + 1) / (n - center.sum() + 1))
        for strength in TILT_STRENGTHS:
            rows.add_tilted(size_logit + strength * gradient, draw_count, rng)


def _has_heavy_tail(magnitudes: np.ndarray, pilot_count: int) -> np.ndarray:
    """Test each game on the pilot rows and on the extremes that follow them."""
    pilot = magnitudes[1:pilot_count]
    has_outlier = magnitudes[1:].max(axis=0) > OUTLIER_RATIO * pilot.max(axis=0)
    return has_outlier | (estimate_tail_index(pilot) > SEARCH_TAIL_INDEX)


def _compute_uncovered_fraction(rows: EvaluatedRows, pilot_count: int) -> np.ndarray:
    """Return the factor by which targeting lowers each row's weight, relative to the pilot."""
    n, sizes = rows.coalitions.shape[1], rows.coalitions.sum(axis=1)
    counts = np.bincount(sizes[:pilot_count], minlength=n // 2 + 1) + 1
    population = [float(math.comb(n, size)) for size in range(len(counts))]
    probability = np.minimum(counts / population, 1)[sizes]
    target_probability = np.where(rows.is_certain, 1, rows.compute_tilt_probability())
    return (1 - probability) * probability / (probability + target_probability)


def compute_tail_factor(sample: Sample, y: np.ndarray, residuals: np.ndarray) -> np.ndarray:
    """Return, per game, how far the unsampled tail can exceed the largest residual.

    The tail index k is measured on discounted rows, so a tail that importance sampling has covered
    counts as light. With R rows in the population per sampled row, the largest unsampled value is
    about R^k times the largest sampled one, and has 1/R of its weight. Below k = 1 the factor
    allows for the skewness, with constants set on simulated games.
    """
    # A fit spreads an outlier over all residuals, and a smooth term can mask a tail in y.
    index = np.maximum(
        _estimate_discounted_index(sample, y), _estimate_discounted_index(sample, residuals)
    )
    ratio = 1 / max(sample.inclusion_probability.min(), 1e-12)
    skewness_factor = min(ratio, 64) ** np.clip(2 * (index - LIGHT_TAIL_INDEX), 0, 1)
    return skewness_factor * ratio ** np.clip(index - 1, 0, 4)


def is_saturated(y: np.ndarray) -> np.ndarray:
    """Return, per game, whether the sample has reached a bound of |y|, as for a probability."""
    distinct = [np.unique(np.abs(column))[-SATURATION_COUNT:] for column in y.T]
    return np.array([largest[0] >= SATURATION_RATIO * largest[-1] for largest in distinct])


def has_unbounded_error(sample: Sample, y: np.ndarray) -> np.ndarray:
    """Return, per game, whether the tail has no finite mean, even after importance sampling.

    The effects then depend on a few coalitions that the sample is unlikely to contain.
    """
    undiscounted_index = estimate_tail_index(np.abs(y[sample.inclusion_probability < 1]))
    # The second threshold is half a standard error of the index below 1.
    is_heavy = (undiscounted_index > 1) & (_estimate_discounted_index(sample, y) > 0.9)
    return is_heavy & ~is_saturated(y)


def _estimate_discounted_index(sample: Sample, y: np.ndarray) -> np.ndarray:
    discounted = np.abs(y * sample.discount[:, None])
    return estimate_tail_index(discounted[sample.inclusion_probability < 1])
