"""How much of a bump's effect on χ² comes from where it is far outside the PDF's band.

A bump is one sigma high at its center. Where the band narrows quickly, as towards x = 1, its tail
is many local sigma high, and χ² responds to a change that the set already excludes.
"""

from collections.abc import Sequence
from itertools import batched

import numpy as np
from threadpoolctl import threadpool_limits

from pdfshap.data.covariance import Subset
from pdfshap.data.inputs import Inputs
from pdfshap.games.perturbation import Bump, SampledPdf
from pdfshap.likelihood.jacobian import compute_jacobian
from pdfshap.likelihood.plain import PlainLikelihood

MAX_LOCAL_SIGMAS = 3.0
# With a larger share, a value depends on the tails, and no finding is based on it.
MAX_TAIL_SHARE = 0.25
_BUMPS_PER_BATCH = 100


def compute_tail_shares(
    inputs: Inputs, pdf: SampledPdf, bumps: Sequence[Bump], subsets: Sequence[Subset]
) -> np.ndarray:
    """Return the share of Δχ² that capping the bump at `MAX_LOCAL_SIGMAS` removes.

    Δχ² is the quadratic term of one player's move, for the linearized predictions of the central
    member. The result is [bump, subset, player], and 0 for users' functions.
    """
    if not inputs.datasets:
        return np.zeros((len(bumps), len(subsets), len(pdf.basis.players)))
    # Results compute this on demand, outside the executor, and rounding depends on BLAS threads.
    with threadpool_limits(1, "blas"):
        xf, to_evolution = pdf.get_xf(inputs.x), pdf.basis.to_evolution
        jacobian = to_evolution.T @ compute_jacobian(inputs, to_evolution @ xf[0])
        by_function = np.ascontiguousarray(jacobian.transpose(1, 2, 0))
        local_sigma = np.mean(pdf.set.errors.compute_band(xf), axis=0)
        table_subsets = [tuple(i for i in subset if i < len(inputs.datasets)) for subset in subsets]
        likelihood, shares = PlainLikelihood(inputs), []
        for batch in batched(bumps, _BUMPS_PER_BATCH, strict=False):
            shifts = []
            for bump in batch:
                sigma = abs(pdf.compute_amplitudes(bump.x)).mean(axis=0)
                shift = np.outer(sigma, bump.compute_shape(inputs.x))
                shifts += [shift, np.minimum(shift, MAX_LOCAL_SIGMAS * bump.scale * local_sigma)]
            changes = np.tensordot(pdf.player_matrix, np.stack(shifts, axis=1) @ by_function, 1)
            chi2 = likelihood.compute_squared_norms(changes, table_subsets).transpose(1, 2, 0)
            whole, capped = chi2[::2], chi2[1::2]
            shares.append((whole - capped).clip(0) / np.where(whole > 0, whole, 1))
        return np.concatenate(shares)
