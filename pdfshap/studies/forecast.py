"""How much new data would shrink a set's uncertainties, shared among them by Shapley values.

Let the rows of Y be the whitened shifts of the new data's predictions along the set's one-sigma
directions, and a those of a quantity. In the Gaussian approximation its variance falls from aᵀa to
aᵀGa, with G = (1 + YYᵀ/T²)⁻¹. The new data sets are the players, and v(S) is the relative fall.

For replicas, Ga is the residual of a ridge regression of a on Y, which overfits a finite sample:
it finds a fall even for unrelated data. Each residual is therefore replaced by its leave-one-out
value, which the regression on the other replicas gives. A replica contributes its squared residual
to the new variance, and the spread of these contributions gives the error of the fall.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np

import shapcore
from pdfshap.data.covariance import Subset
from pdfshap.data.inputs import Inputs
from pdfshap.likelihood.plain import PlainLikelihood
from pdfshap.pdfs.pooling import Ensemble

MAX_CANDIDATES = 12
_RANK_TOLERANCE = 1e-7


@dataclass(frozen=True, eq=False)
class Forecast:
    """The `shares[quantity, candidate]` of the relative fall in variance.

    `errors` are their standard errors from the number of replicas, and `sum_errors[quantity]`
    those of their sums. Both are 0 for a Hessian set.
    """

    shares: np.ndarray
    errors: np.ndarray
    sum_errors: np.ndarray


def forecast_variance_reductions(
    inputs: Inputs, pdf: Ensemble, candidates: Sequence[int], values: np.ndarray, tolerance: float
) -> Forecast:
    """Return each candidate's share of the relative fall in the variance of each quantity.

    Args:
        inputs: The data, among which `candidates` are indices.
        pdf: The set.
        candidates: The data sets that the set was not fitted to.
        values: The quantities, [member, quantity].
        tolerance: T, where Δχ² = T² is one sigma of the set.
    """
    errors, likelihood = pdf.errors, PlainLikelihood(inputs)
    shifts = errors.compute_shifts(inputs.predict(pdf, range(errors.member_count))).T / tolerance
    quantities = errors.compute_shifts(values)
    norms = np.linalg.norm(quantities, axis=0)
    quantities = quantities / np.where(norms > 0, norms, np.inf)
    # Only the directions that the candidates constrain are needed, which can be few of many.
    _, singular_values, directions = np.linalg.svd(
        likelihood.whiten(shifts, tuple(candidates)), full_matrices=False
    )
    directions = directions[singular_values > _RANK_TOLERANCE].T
    shifts, projections = shifts @ directions, directions.T @ quantities
    identity = np.eye(directions.shape[1])

    @cache
    def compute_information(datasets: Subset) -> np.ndarray:
        whitened = likelihood.whiten(shifts, datasets)
        return whitened.T @ whitened

    def compute_residuals(coalition: np.ndarray) -> np.ndarray:
        blocks = inputs.covariance.split_independent(np.compress(coalition, candidates).tolist())
        gain = identity - np.linalg.inv(sum(map(compute_information, blocks), identity))
        hat_rows = directions @ gain
        residuals = quantities - hat_rows @ projections
        if errors.kind == "replicas":
            # The factor accounts for the mean, which is estimated from the replicas too.
            leverages = (hat_rows * directions).sum(axis=1) * len(residuals) / (len(residuals) - 1)
            residuals /= 1 - leverages[:, None]
        return residuals

    def compute_falls(coalitions: np.ndarray) -> np.ndarray:
        return np.array([-(quantities * compute_residuals(s)).sum(axis=0) for s in coalitions])

    shares = shapcore.exact(compute_falls, len(candidates)).values.T
    if errors.kind != "replicas":
        return Forecast(shares, np.zeros_like(shares), np.zeros(len(shares)))
    return Forecast(shares, *_estimate_errors(compute_residuals, shares))


def _estimate_errors(
    compute_residuals: Callable[[np.ndarray], np.ndarray], shares: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the errors of the shares and of their sums, given residuals[replica, quantity].

    For its error, a share is approximated by the mean of the falls on joining first and last.
    """
    count = shares.shape[1]
    before, after = (compute_residuals(np.full(count, value)) ** 2 for value in (False, True))

    def compute_error(changes: np.ndarray, fall: np.ndarray) -> np.ndarray:
        # The second term is the noise of the old variance, by which the fall is divided.
        return (changes - fall * before).std(axis=0) * np.sqrt(len(changes))

    errors = []
    for singleton, share in zip(np.eye(count, dtype=bool), shares.T, strict=True):
        first = before - compute_residuals(singleton) ** 2
        last = compute_residuals(~singleton) ** 2 - after
        errors.append(compute_error((first + last) / 2, share))
    return np.transpose(errors), compute_error(before - after, shares.sum(axis=1))
