"""Selection among candidate terms by forward selection and backward elimination."""

import numpy as np
from scipy import linalg

from shapcore.games.sampling.surrogates.regression import factorize


def _solve_lower(factor: np.ndarray, right_side: np.ndarray) -> np.ndarray:
    return linalg.solve_triangular(factor, right_side, lower=True, check_finite=False)


class StepwiseRegression:
    """Weighted least squares on all `fixed` terms and selected `candidates`, both [terms, rows].

    Candidates take the values 0 and ±1, and the first `initial_count` start as selected. A term is
    significant if it lowers the sum of squares by its threshold times the noise variance. The
    noise is also measured on the term's support, so that high-variance rows do not cause false
    selections. Candidates are scored in float32, and the fit itself is in float64.

    Attributes:
        selected: The indices of the selected candidates.
        coefficients: Those of the fixed terms, then of the selected candidates.
        residuals: y minus the fit.
    """

    def __init__(
        self,
        fixed: np.ndarray,
        candidates: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        initial_count: int,
    ) -> None:
        self._candidates, self._support = candidates, np.abs(candidates)
        self._support_sizes = self._support @ np.ones(len(y), np.float32)
        self._y, self._weights, self._row_scale = y, weights.astype(np.float32), np.sqrt(weights)
        self._fixed_count = len(fixed)
        self._design = np.vstack([fixed, candidates[:initial_count]], dtype=float)
        self._design *= self._row_scale
        self._fit(np.arange(initial_count), self._design @ self._design.T)

    def select_terms(self, thresholds: np.ndarray, max_terms: int) -> None:
        """Add significant terms, up to `max_terms` in all, then drop the insignificant ones."""
        if added := self._find_additions(thresholds, max_terms):
            self._design = np.vstack([self._design, self._candidates[added] * self._row_scale])
            border = self._design[len(self._gram) :] @ self._design.T
            gram = np.block([[self._gram, border.T[: len(self._gram)]], [border]])
            self._fit(np.append(self.selected, added), gram)
        is_retained = self._find_retained(thresholds)
        if not is_retained.all():
            is_used = np.append(np.ones(self._fixed_count, bool), is_retained)
            self._design = self._design[is_used]
            self._fit(self.selected[is_retained], self._gram[is_used][:, is_used])

    def _fit(self, selected: np.ndarray, gram: np.ndarray) -> None:
        self.selected, self._gram, self._factor = selected, gram, factorize(gram)
        y = self._y * self._row_scale
        moments = self._design @ y
        self.coefficients = linalg.cho_solve((self._factor, True), moments, check_finite=False)
        scaled_residuals = y - self.coefficients @ self._design
        self.residuals = scaled_residuals / self._row_scale
        self._noise = max(np.mean(scaled_residuals**2), 1e-14 * np.mean(y**2), 1e-100)
        self._squares = (scaled_residuals**2).astype(np.float32)

    def _find_additions(self, thresholds: np.ndarray, max_terms: int) -> list[int]:
        """Run a Cholesky factorization of the unselected candidates that pivots on the gain."""
        offset = len(self.selected)
        candidates, support = self._candidates[offset:], self._support[offset:]
        support_sizes, thresholds = self._support_sizes[offset:], thresholds[offset:]
        weighted_design = np.multiply(self._design, self._row_scale, dtype=np.float32)
        projections = _solve_lower(self._factor, (candidates @ weighted_design.T).T)
        squared_norms, support_squares = support @ self._weights, support @ self._squares
        # The squared norm of each candidate's component orthogonal to the selected terms.
        pivots = squared_norms - np.einsum("ij,ij->j", projections, projections)
        min_pivots = np.where(support_sizes > 2, 1e-5 * squared_norms, np.inf)
        moments = (candidates @ (self._weights * self.residuals).astype(np.float32)).astype(float)
        degrees_of_freedom = np.maximum(support_sizes - 1, 1)
        factor = np.zeros((np.clip(max_terms - offset, 0, len(moments)), len(moments)))
        added: list[int] = []
        for step, row in enumerate(factor):
            gains = moments**2 / np.where(pivots > min_pivots, pivots, np.inf)
            noise = np.maximum(self._noise, (support_squares - gains) / degrees_of_freedom)
            scores = np.where(gains > thresholds * noise, gains / thresholds, 0)
            best = int(scores.argmax())
            if not scores[best]:
                break
            norm = np.sqrt(pivots[best])
            products = candidates @ (candidates[best] * self._weights)
            products = products - projections[:, best] @ projections
            row[:] = (products - factor[:step, best] @ factor[:step]) / norm
            moments = moments - row * moments[best] / norm
            pivots -= row**2
            added.append(offset + best)
        return added

    def _find_retained(self, thresholds: np.ndarray) -> np.ndarray:
        """Eliminate the least significant term until all are significant, and return the mask."""
        local_noise = self._support @ self._squares / np.maximum(self._support_sizes, 1)
        noise = np.maximum(local_noise[self.selected], self._noise, dtype=float)
        # The threshold is lower than for an addition, which prevents cycles.
        min_losses = 0.9 * thresholds[self.selected] * noise
        free = slice(self._fixed_count, None)
        inverse_factor = _solve_lower(self._factor[free, free], np.eye(len(self.selected)))
        covariance, coefficients = inverse_factor.T @ inverse_factor, self.coefficients[free]
        is_retained = np.ones(len(self.selected), bool)
        while is_retained.any():
            indices = np.flatnonzero(is_retained)
            losses = coefficients[indices] ** 2 / np.abs(covariance.diagonal()[indices])
            significance = losses / min_losses[indices]
            if significance.min() > 1:
                break
            worst = indices[significance.argmin()]
            shift = covariance[worst] / covariance[worst, worst]
            coefficients = coefficients - shift * coefficients[worst]
            covariance -= np.outer(shift, covariance[worst])
            is_retained[worst] = False
        return is_retained
