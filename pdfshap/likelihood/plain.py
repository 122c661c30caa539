"""χ² of given predictions, by whitening every residual."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import scipy.linalg

from pdfshap.data.covariance import Subset
from pdfshap.data.inputs import Inputs


class PlainLikelihood:
    """χ² of subsets of the data, each with its own covariance. The fast path is tested on it."""

    def __init__(self, inputs: Inputs) -> None:
        self._inputs = inputs
        self._build_block = cache(inputs.covariance.build_block)

    def compute_chi2(self, predictions: np.ndarray, subsets: Sequence[Subset]) -> np.ndarray:
        """Return χ²[..., subset] of predictions[..., point]."""
        return self.compute_squared_norms(predictions - self._inputs.values, subsets)

    def compute_squared_norms(self, shifts: np.ndarray, subsets: Sequence[Subset]) -> np.ndarray:
        """Return sᵀC⁻¹s as [..., subset], for shifts s[..., point] of the predictions."""
        columns = shifts.reshape(-1, shifts.shape[-1]).T

        @cache
        def compute_block_norms(datasets: Subset) -> np.ndarray:
            return np.square(self.whiten(columns, datasets)).sum(axis=0)

        norms = np.zeros((len(subsets), columns.shape[1]))
        for total, subset in zip(norms, subsets, strict=True):
            for datasets in self._inputs.covariance.split_independent(subset):
                total += compute_block_norms(datasets)
        return norms.T.reshape(*shifts.shape[:-1], len(subsets))

    def whiten(self, shifts: np.ndarray, datasets: Subset) -> np.ndarray:
        """Return L⁻¹s for the rows of shifts s[point, column] in `datasets`, whose C is LLᵀ."""
        block = self._build_block(datasets)
        return scipy.linalg.solve_triangular(
            block.cholesky, shifts[block.points], lower=True, check_finite=False
        )
