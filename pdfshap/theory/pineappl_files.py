"""Conversion between PineAPPL's files and `FkTable` arrays."""

import math
import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from pdfshap.pdfs.bases import EVOLUTION_IDS, PHOTON_ID
from pdfshap.pdfs.headers import PROTON_ID
from pdfshap.theory.fk_tables import FkTable
from shapcore.errors import InputError
from shapcore.runtime.files import write_atomically

_NEUTRON_ID, _MIN_NUCLEUS_ID = 2112, 10**9
_MIN_VALENCE_ID = 200
# With no bottom or top at the starting scale, T24 and T35 equal Σ, and V24 and V35 equal V.
_EQUIVALENT_IDS = {124: 100, 135: 100, 224: 200, 235: 200}


@dataclass(frozen=True)
class TableFile:
    """The content of a file. `q0` is None if all its weights are zero."""

    table: FkTable
    q0: float | None
    uses_photon: bool


@contextmanager
def translate_panics(message: str) -> Iterator[None]:
    """Convert any failure of PineAPPL to `InputError(message)`, and discard what it prints."""
    standard_error = os.dup(2)
    try:
        with Path(os.devnull).open("wb") as null_device:
            os.dup2(null_device.fileno(), 2)
        yield
    except KeyboardInterrupt, MemoryError:
        raise
    except BaseException as error:  # A Rust panic does not derive from Exception.
        raise InputError(message) from error
    finally:
        os.dup2(standard_error, 2)
        os.close(standard_error)


def read_grid(path: Path) -> Any:
    """Return the `pineappl.grid.Grid` of a file, which may be an FK table."""
    import pineappl

    with translate_panics(f"{path}: not a PineAPPL file; convert it with `pineappl import`"):
        return pineappl.grid.Grid.read(str(path))


def require_protons(grid: Any, path: Path, allow_antiprotons: bool = False) -> None:
    """Raise `InputError` unless `grid` is to be convolved with unpolarized proton PDFs."""
    ids = [convolution.pid for convolution in grid.convolutions]
    if allow_antiprotons:
        ids = [PROTON_ID if pid == -PROTON_ID else pid for pid in ids]
    # NNPDF's DIS tables name the target, but express it by the proton's PDF through isospin.
    is_dis = len(ids) == 1 and (ids[0] in (PROTON_ID, _NEUTRON_ID) or ids[0] > _MIN_NUCLEUS_ID)
    types = [convolution.convolution_types for convolution in grid.convolutions]
    if not (is_dis or ids == [PROTON_ID] * 2) or any(t.polarized or t.time_like for t in types):
        raise InputError(f"{path}: not a table for one or two unpolarized protons; leave it out")


def _compute_x_product(x: np.ndarray, leg_count: int) -> np.ndarray:
    """Return the ratio of PineAPPL's weights, which multiply f, to weights that multiply x·f."""
    return x if leg_count == 1 else np.outer(x, x)


def convert_fk_table(fk_table: Any, path: Path) -> TableFile:
    """Convert a `pineappl.fk_table.FkTable` to weights on the proton's x·f, without the photon."""
    import pineappl

    with translate_panics(f"{path}: not a valid PineAPPL FK table; generate it again"):
        if fk_table.pid_basis != pineappl.pids.PidBasis.Evol:
            fk_table.rotate_pid_basis(pineappl.pids.PidBasis.Evol)
        weights, x, q0_squared = fk_table.table(), fk_table.x_grid(), fk_table.fac0()
    if not np.isfinite(weights).all():
        raise InputError(f"{path}: has NaN or infinite weights; generate it again")
    hadron_ids = np.array([convolution.pid for convolution in fk_table.convolutions])
    leg_count = len(hadron_ids)
    ids = [[_EQUIVALENT_IDS.get(pid, pid) for pid in channel] for channel in fk_table.channels()]
    # The valence distributions of an antiproton are the proton's, with the opposite sign.
    is_odd = (np.reshape(ids, (-1, leg_count)) >= _MIN_VALENCE_ID) & (hadron_ids == -PROTON_ID)
    factors = np.outer(1 / fk_table.bin_normalizations(), (-1) ** is_odd.sum(axis=1))
    weights *= factors.reshape(*factors.shape, *[1] * leg_count)
    weights /= _compute_x_product(x, leg_count)

    has_photon = np.array([PHOTON_ID in channel for channel in ids], dtype=bool)
    uses_photon = bool(weights[:, has_photon].any())
    if has_photon.any():
        weights = weights[:, ~has_photon]
    channels = [list(map(EVOLUTION_IDS.index, legs)) for legs in ids if PHOTON_ID not in legs]
    # Tables that share a grid can differ in the last digit of its nodes.
    nodes = np.array([float(f"{node:.14e}") for node in x])
    table = FkTable(nodes, np.array(channels, dtype=int).reshape(-1, leg_count), weights)
    return TableFile(table, math.sqrt(q0_squared) if q0_squared else None, uses_photon)


def read_table(path: Path) -> TableFile:
    """Read an FK table."""
    import pineappl

    grid = read_grid(path)
    require_protons(grid, path)
    with translate_panics(f"{path}: not an FK table; give an unevolved grid under the key `grid`"):
        fk_table = pineappl.fk_table.FkTable(grid)
    return convert_fk_table(fk_table, path)


def write_table(path: Path, table: FkTable, q0: float) -> None:
    """Write the PineAPPL file from which `read_table` reads `table`."""
    import pineappl
    from pineappl import boc, convolutions

    leg_count = table.channels.shape[1]
    unpolarized = convolutions.ConvType(polarized=False, time_like=False)
    at_q0, unused = boc.ScaleFuncForm.Scale(0), boc.ScaleFuncForm.NoScale(0)
    ranges = [(q0**2, 2 * q0**2), *[(table.x[0], 1.0)] * leg_count]
    grid = pineappl.grid.Grid(
        pid_basis=pineappl.pids.PidBasis.Evol,
        channels=[boc.Channel([([EVOLUTION_IDS[i] for i in c], 1.0)]) for c in table.channels],
        orders=[boc.Order(0, 0, 0, 0, 0)],
        bins=boc.BinsWithFillLimits.from_fill_limits(np.arange(len(table.weights) + 1.0)),
        convolutions=[convolutions.Conv(unpolarized, PROTON_ID)] * leg_count,
        interpolations=[pineappl.interpolation.Interp(*limits) for limits in ranges],
        kinematics=[boc.Kinematics.Scale(0), *map(boc.Kinematics.X, range(leg_count))],
        scale_funcs=boc.Scales(ren=unused, fac=at_q0, frg=unused),
    )
    weights = table.weights * _compute_x_product(table.x, leg_count)
    nodes = [[q0**2], *[table.x.tolist()] * leg_count]
    for index in np.ndindex(weights.shape[:2]):
        if weights[index].any():
            subgrid = pineappl.subgrid.ImportSubgridV1(weights[index][None], nodes)
            grid.set_subgrid(0, *index, subgrid.into())
    with write_atomically(path) as partial:
        pineappl.fk_table.FkTable(grid).write_lz4(str(partial))
