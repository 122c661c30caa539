"""Rankings of mean SHAP values, with the spread from retraining."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.stats import rankdata

from toptag.statistics import Estimate
from toptag.training.retraining import compute_retraining_error


@dataclass(frozen=True)
class RankedValue:
    """One entry of a ranking.

    Attributes:
        value: The value for the tagger itself.
        statistical_error: One sigma, from the finite number of jets.
        retraining_error: The standard deviation over retrained models, or None without any.
        ranks: The rank, from 1, for the tagger and then for each retrained model.
    """

    value: float
    statistical_error: float
    retraining_error: float | None
    ranks: tuple[int, ...]

    @property
    def error(self) -> float:
        """Both errors, added in quadrature."""
        return math.hypot(self.statistical_error, self.retraining_error or 0)

    @property
    def estimate(self) -> Estimate:
        return Estimate(self.value, self.error)

    def __str__(self) -> str:
        return str(self.estimate)


type Ranking[K] = dict[K, RankedValue]


def rank_estimates[K](
    keys: Sequence[K], estimates: Sequence[Estimate], retrained_values: Sequence[np.ndarray]
) -> Ranking[K]:
    """Order `keys` by decreasing absolute value.

    Args:
        keys: What is ranked.
        estimates: The tagger's value for each key, with its statistical error.
        retrained_values: For each retrained model, its value for each key.
    """
    values = np.array([[estimate.value for estimate in estimates], *retrained_values])
    ranks = rankdata(-np.abs(values), "ordinal", axis=1).astype(int)
    errors = compute_retraining_error(values).tolist() if len(values) > 1 else [None] * len(keys)
    return {
        keys[index]: RankedValue(
            estimates[index].value,
            estimates[index].error or 0,
            errors[index],
            tuple(ranks[:, index].tolist()),
        )
        for index in np.argsort(ranks[0])
    }
