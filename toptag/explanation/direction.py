"""The values of a feature for which it raises the output."""

import numpy as np
from scipy.ndimage import label as label_runs
from scipy.special import logsumexp

_MAX_BINS = 20
_JETS_PER_BIN = 25
_MIN_EXPLAINED_VARIANCE = 0.25
_MIN_DOMINANT_SHARE = 0.8


def compute_class_effect(logits: np.ndarray, shap_values: np.ndarray, output: int) -> np.ndarray:
    """Return how much one feature adds to the log-odds of the class `output` against the others.

    `logits` and the feature's `shap_values` are [jets, classes].
    """
    with_feature, without_feature = (
        values[:, output] - logsumexp(np.delete(values, output, axis=1), axis=1)
        for values in (logits, logits - shap_values)
    )
    return with_feature - without_feature


def find_favored_range(
    feature: np.ndarray, shap_values: np.ndarray, weight: np.ndarray
) -> tuple[float, float] | None:
    """Return the interval (low, high] of `feature` where its mean SHAP value is above half maximum.

    The mean is taken in quantile bins, and an open end is infinite. The result is None if the
    feature has no one direction: if its SHAP value depends mostly on other features, or is positive
    in separate intervals. If the overall mean is positive, the values are measured from it.
    """
    is_defined = np.isfinite(feature) & (weight != 0)
    feature, shap_values = feature[is_defined], shap_values[is_defined]
    weight = np.abs(weight[is_defined])
    if len(feature) < 2 * _JETS_PER_BIN:
        return None
    levels = np.linspace(0, 1, min(len(feature) // _JETS_PER_BIN, _MAX_BINS) + 1)[1:]
    upper_edges = np.unique(np.quantile(feature, levels, method="inverted_cdf", weights=weight))
    bin_index = np.searchsorted(upper_edges[:-1], feature)
    mean = np.average(shap_values, weights=weight)
    centered = shap_values - mean
    sums, totals = np.bincount(bin_index, weight * centered), np.bincount(bin_index, weight)
    if (sums**2 / totals).sum() <= _MIN_EXPLAINED_VARIANCE * (weight @ centered**2):
        return None
    sums += totals * min(mean, 0)
    run_index, _ = label_runs(sums > 0)
    run_sums = np.bincount(run_index, sums.clip(0))
    if run_sums.max() <= _MIN_DOMINANT_SHARE * run_sums.sum():
        return None
    means = np.where(run_index == run_sums.argmax(), sums / totals, 0)
    favored_bins = np.flatnonzero(means >= means.max() / 2)
    edges = np.concatenate([[-np.inf], upper_edges[:-1], [np.inf]])
    return float(edges[favored_bins[0]]), float(edges[favored_bins[-1] + 1])
