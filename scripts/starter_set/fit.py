"""Monte Carlo replicas: one fit to item resampled copy of the data and of the priors."""

from pathlib import Path

import numpy as np
from scipy.interpolate import CubicSpline
from scipy.linalg import block_diag
from scipy.optimize import least_squares

from pdfshap.data.inputs import Inputs
from pdfshap.pdfs.bases import TO_EVOLUTION
from pdfshap.pdfs.writing import write_set
from shapcore.runtime.progress import show_progress
from starter_set import qcd
from starter_set.parametrization import PRIOR_MEAN, PRIOR_WIDTH, compute_flavors

_X_KNOTS = np.concatenate(
    [
        np.geomspace(1e-9, 1e-5, 10, endpoint=False),
        np.geomspace(1e-5, 0.1, 32, endpoint=False),
        np.linspace(0.1**0.5, 1, 30) ** 2,
    ]
)
_X_KNOTS = np.array([float(f"{knot:.4g}") for knot in _X_KNOTS])
_Q_KNOTS = np.array([qcd.Q0, 1.9, 2.2, 2.6])
_STEP = 1e-6


def fit_replicas(inputs: Inputs, count: int, seed: int) -> np.ndarray:
    """Return parameters[replica, parameter]."""
    blocks = inputs.build_blocks()
    order = np.concatenate([block.points for block in blocks])
    whitening = block_diag(*(np.linalg.inv(block.cholesky) for block in blocks))

    def compute_pulls(parameters: np.ndarray) -> np.ndarray:
        residuals = (
            inputs.convolve(TO_EVOLUTION @ compute_flavors(parameters, inputs.x)) - inputs.values
        )
        priors = (parameters - PRIOR_MEAN) / PRIOR_WIDTH
        return np.concatenate([residuals[..., order] @ whitening.T, priors], axis=-1)

    def compute_jacobian(parameters: np.ndarray) -> np.ndarray:
        steps = _STEP * np.eye(len(parameters) + 1, len(parameters))
        values = compute_pulls(parameters + steps)
        return (values[:-1] - values[-1]).T / _STEP

    def fit(start: np.ndarray, noise: np.ndarray | float) -> np.ndarray:
        result = least_squares(
            lambda p: compute_pulls(p) - noise, start, compute_jacobian, x_scale=PRIOR_WIDTH
        )
        if not result.success:
            raise RuntimeError(f"a fit did not converge: {result.message}")
        return result.x

    best, replicas = fit(PRIOR_MEAN, 0.0), []
    random = np.random.default_rng(seed)
    with show_progress("Fitting replicas", count) as advance:
        for noise in random.standard_normal((count, len(order) + len(best))):
            replicas.append(fit(best, noise))
            advance()
    return np.array(replicas)


def _tabulate_replica(parameters: np.ndarray) -> np.ndarray:
    """Return x·f[flavor, x, q] at the knots."""
    x = np.unique([*np.geomspace(1e-10, 1, 1000), *np.linspace(0.1, 0.999, 300)])
    spline = CubicSpline(np.log(x), compute_flavors(parameters, x), axis=-1)
    qcd.evolve_pdf(lambda x: spline(np.log(x)))
    grid = qcd.evaluate_pdf(_X_KNOTS, _Q_KNOTS)
    grid[..., 0] = compute_flavors(parameters, _X_KNOTS)
    grid[:, -1] = 0
    return grid


def write_replicas(directory: Path, replicas: np.ndarray) -> None:
    """Write the replicas as an LHAPDF set whose member 0 is their mean."""
    grids = [_tabulate_replica(parameters) for parameters in replicas]
    write_set(
        directory,
        _X_KNOTS,
        _Q_KNOTS,
        np.array([np.mean(grids, axis=0), *grids]),
        qcd.compute_alpha_s(_Q_KNOTS),
        SetDesc="A simple massless NNLO fit to DIS data: for trying pdfshap, not for publishing",
        OrderQCD=2,
        FlavorScheme="variable",
        NumFlavors=5,
        MCharm=qcd.M_CHARM,
        MBottom=qcd.M_BOTTOM,
        MTop=qcd.M_TOP,
    )
