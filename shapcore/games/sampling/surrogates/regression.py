"""Weighted ridge regression on terms with known effects, with leave-one-out residuals."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache
from typing import NamedTuple, Protocol

import numpy as np
from scipy import linalg
from threadpoolctl import ThreadpoolController

BATCH_ENTRIES = 2**22
# Rows beyond this many design entries are held out: they would barely improve the fit.
MAX_DESIGN_ENTRIES = 2**23


class Terms(Protocol):
    """A family of functions of x, all odd at order 1 and all even at order 2.

    Attributes:
        penalty: The ratio of the noise variance to the variance that the family is expected to
            explain. Zero disables the ridge penalty.
    """

    @property
    def penalty(self) -> float: ...

    def __len__(self) -> int: ...

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """Return the terms' values [terms, rows]."""

    def compute_effects(self, coefficients: np.ndarray) -> np.ndarray:
        """Return the Shapley values or pairs of the sums with `coefficients` [terms, games]."""


class SurrogateFit(NamedTuple):
    """A fitted surrogate. The last axis of each array runs over the games.

    Attributes:
        effects: Its Shapley values or pairs.
        residuals: y minus its prediction.
        held_out_residuals: y minus the prediction of a fit that excludes the row.
    """

    effects: np.ndarray
    residuals: np.ndarray
    held_out_residuals: np.ndarray


@cache
def _get_threadpool_controller() -> ThreadpoolController:
    return ThreadpoolController()  # scanning the loaded libraries takes milliseconds


def limit_blas_threads() -> AbstractContextManager[object]:
    """Use one BLAS thread. More gain nothing on these matrices, and stall on a busy machine."""
    return _get_threadpool_controller().limit(limits=1, user_api="blas")


def fit_least_squares(
    terms: Sequence[Terms],
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray,
    dtype: type[np.floating] = np.float64,
) -> SurrogateFit:
    """Minimize Σ weights·(y − Σ terms)² plus the terms' penalties, in the precision `dtype`."""
    lengths = [len(family) for family in terms]
    term_count = sum(lengths)
    fitted_count = min(len(y), max(MAX_DESIGN_ENTRIES // term_count, 3 * term_count))
    row_scale = np.sqrt(weights / weights.mean()).astype(dtype)
    row_scale[fitted_count:] = 0
    batch_size = max(256, BATCH_ENTRIES // term_count)

    def iter_batches(row_count: int) -> Iterator[tuple[slice, np.ndarray]]:
        for start in range(0, row_count, batch_size):
            rows = slice(start, start + batch_size)
            batch = np.ascontiguousarray(x[:, rows], dtype)
            yield rows, np.vstack([family.evaluate(batch) for family in terms], dtype=dtype)

    gram = np.zeros((term_count, term_count), dtype)
    moments = np.zeros((term_count, y.shape[1]))
    for rows, design in iter_batches(fitted_count):
        design *= row_scale[rows]
        gram += design @ design.T
        moments += design @ (row_scale[rows, None] * y[rows]).astype(dtype)

    # A family with a total variance of noise/penalty has this prior precision per coefficient.
    blocks = np.split(gram.diagonal(), np.cumsum(lengths[:-1]))
    penalties = [f.penalty * b.sum() / fitted_count for f, b in zip(terms, blocks, strict=True)]
    gram[np.diag_indices(term_count)] += np.repeat(penalties, lengths)
    invert_triangular = linalg.get_lapack_funcs("trtri", dtype=dtype)
    inverse_factor = invert_triangular(factorize(gram), lower=True, overwrite_c=True)[0]
    coefficients = inverse_factor.T @ (inverse_factor @ moments.astype(dtype))
    multiply_triangular = linalg.get_blas_funcs("trmm", dtype=dtype)

    residuals, leverage = np.empty_like(y), np.zeros(len(y))
    for rows, design in iter_batches(len(y)):
        residuals[rows] = y[rows] - design.T @ coefficients
        if rows.start < fitted_count:
            whitened = multiply_triangular(
                1, inverse_factor, design.T, side=1, lower=True, trans_a=True, overwrite_b=True
            )
            leverage[rows] = np.einsum("rt,rt->r", whitened, whitened) * row_scale[rows] ** 2
    by_family = np.split(coefficients.astype(float), np.cumsum(lengths[:-1]))
    effects = [f.compute_effects(c) for f, c in zip(terms, by_family, strict=True)]
    held_out_residuals = residuals / np.maximum(1 - leverage, 1e-4)[:, None]
    return SurrogateFit(np.sum(effects, axis=0), residuals, held_out_residuals)


def factorize(gram: np.ndarray) -> np.ndarray:
    """Return the lower Cholesky factor, damped just enough for duplicate or zero terms."""
    damped = gram.copy()
    relative_damping = 1e-5 if gram.dtype == np.float32 else 1e-12
    damped.flat[:: len(gram) + 1] += relative_damping * gram.diagonal().max(initial=1e-20)
    return linalg.cholesky(damped.T, lower=True, overwrite_a=True, check_finite=False)


def pool_squares(residuals: np.ndarray) -> np.ndarray:
    """Return the squared residual of each row, summed over the games at unit variance."""
    # The constants keep a game that is fitted to rounding precision from affecting the result.
    return (residuals**2 / (np.mean(residuals**2, axis=0) + 1e-16)).sum(axis=1) + 1e-3


def smooth_by_size(squares: np.ndarray, sizes: np.ndarray, max_size: int) -> np.ndarray:
    """Return the kernel-smoothed mean of `squares` at sizes 0 to `max_size`, bounded above 0."""
    # Games change fastest near the empty coalition, so the distance is that of square roots.
    roots = np.sqrt(np.arange(max_size + 1))
    kernel = np.exp(-0.5 * ((roots[:, None] - roots) / (0.04 * roots[-1] + 1e-9)) ** 2)
    total = kernel @ np.bincount(sizes, squares, len(roots))
    count = kernel @ np.bincount(sizes, minlength=len(roots))
    overall = squares.mean() + 1e-100
    return (total + overall) / (count + 1) + 0.02 * overall
