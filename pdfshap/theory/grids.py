"""Conversion of unevolved PineAPPL grids to FK tables."""

from pathlib import Path
from typing import Any

import numpy as np

from pdfshap.pdfs.bases import EVOLUTION_IDS, TO_EVOLUTION
from pdfshap.pdfs.sets import PdfSet
from pdfshap.theory.evolution import compute_operator, make_mismatch_error
from pdfshap.theory.fk_tables import FkTable
from pdfshap.theory.hoppet_worker import HOPPET_IDS
from pdfshap.theory.lagrange import STENCIL_SIZE, compute_lagrange_weights
from pdfshap.theory.pineappl_files import (
    TableFile,
    convert_fk_table,
    read_grid,
    require_protons,
    translate_panics,
)
from shapcore.errors import InputError

_MIN_X, _NODE_COUNT = 2e-7, 50
_ROUNDING_TOLERANCE, _PREDICTION_TOLERANCE = 1e-6, 0.01  # relative


def _select_nodes(x_min: float) -> np.ndarray:
    """Return PineAPPL's default nodes, equally spaced in 5(1 − x) − ln x, from below `x_min`."""
    from scipy.special import lambertw

    y = np.linspace(5 * (1 - _MIN_X) - np.log(_MIN_X), 0, _NODE_COUNT)
    nodes = np.minimum(lambertw(5 * np.exp(5 - y)).real / 5, 1)
    return nodes[max(nodes.searchsorted(x_min) - STENCIL_SIZE, 0) :]


def _require_range(path: Path, x: np.ndarray, scales: np.ndarray, q0: float) -> None:
    if not scales.size:
        raise InputError(f"{path}: the grid is empty; fill it, or leave it out")
    if x.min() < _MIN_X * (1 - _ROUNDING_TOLERANCE):
        raise InputError(f"{path}: needs x = {x.min():g}, below {_MIN_X:g}; delete those bins")
    if scales.min() < q0 * (1 - _ROUNDING_TOLERANCE):
        raise InputError(
            f"{path}: needs the scale {scales.min():g} GeV, below Q0 = {q0:g} GeV; "
            "delete those bins, or lower `q0`"
        )


def _convolve_directly(grid: Any, info: Any, pdf: PdfSet, alpha_s: np.ndarray) -> np.ndarray:
    """Return PineAPPL's convolution of `grid` with the set's own values at the grid's scales."""
    from pineappl.convolutions import Conv

    x_nodes, scales, coupling_scales = info.x1, info.fac1, info.ren1
    values = pdf.interpolate_central_member(HOPPET_IDS, x_nodes, np.sqrt(scales))

    def get_xf(pid: int, x: float, squared_scale: float) -> float:
        if pid not in HOPPET_IDS:
            return 0.0
        scale, node = abs(scales - squared_scale).argmin(), abs(x_nodes - x).argmin()
        return values[scale, HOPPET_IDS.index(pid), node]

    def get_alpha_s(squared_scale: float) -> float:
        return alpha_s[abs(coupling_scales - squared_scale).argmin()]

    proton = Conv(grid.convolutions[0].convolution_types, abs(grid.convolutions[0].pid))
    return grid.convolve([proton], [get_xf], get_alpha_s)


def _require_same_predictions(path: Path, pdf: PdfSet, table: FkTable, direct: np.ndarray) -> None:
    evolved = table.convolve(TO_EVOLUTION @ pdf.xf(table.x, extrapolate=True)[0])
    deviation = np.divide(abs(evolved - direct), abs(direct), out=0 * direct, where=direct != 0)
    if deviation.max() > _PREDICTION_TOLERANCE:
        raise make_mismatch_error(
            pdf,
            f"bin {deviation.argmax()} of {path.name} then differs by {deviation.max():.1%} from "
            "the direct convolution with the set",
        )


def evolve_grid(path: Path, pdf: PdfSet) -> TableFile:
    """Return the FK table of a grid, with all its orders and central scales, for `pdf`."""
    import pineappl

    grid = read_grid(path)
    require_protons(grid, path, allow_antiprotons=True)
    grid.rotate_pid_basis(pineappl.pids.PidBasis.Pdg)
    all_orders = np.ones(len(grid.orders()), dtype=bool)
    info = grid.evolve_info(all_orders)
    scales = np.sqrt(info.fac1)
    _require_range(path, info.x1, scales, pdf.q0)
    nodes = _select_nodes(info.x1.min())
    operator = compute_operator(pdf, nodes, scales, np.sqrt(info.ren1))

    # The operator acts on x·f at the nodes. PineAPPL needs it on f, at the grid's own x.
    to_grid_x = np.array([compute_lagrange_weights(nodes, x) / x for x in info.x1])
    slices = (
        (
            pineappl.evolution.OperatorSliceInfo(
                fac0=pdf.q0**2,
                pids0=EVOLUTION_IDS,
                x0=nodes.tolist(),
                fac1=squared_scale,
                pids1=HOPPET_IDS,
                x1=info.x1.tolist(),
                pid_basis=pineappl.pids.PidBasis.Evol,
                convolution_types=grid.convolutions[0].convolution_types,
            ),
            np.einsum("xn,pnfm->pxfm", to_grid_x, weights * nodes, optimize=True),
        )
        for squared_scale, weights in zip(info.fac1, operator.weights, strict=True)
    )
    with translate_panics(f"{path}: PineAPPL cannot evolve this grid; give its FK table"):
        fk_table = grid.evolve([slices], all_orders, (1.0, 1.0, 1.0), info.ren1, operator.alpha_s)
    file = convert_fk_table(fk_table, path)
    if scales.max() <= pdf.q_max:
        direct = _convolve_directly(grid, info, pdf, operator.alpha_s)
        _require_same_predictions(path, pdf, file.table, direct)
    return file
