"""The tables of a scan."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
import pandas as pd

from pdfshap.games.perturbation import DIRECTIONS, Bump
from pdfshap.studies.loading import LoadedSet
from pdfshap.studies.scan import Band, Scan
from pdfshap.studies.tables import make_table, split_parts
from shapcore.errors import InputError

type MemberArray = Literal["values", "odd", "single", "pairs"]


def tabulate_members(scan: Scan, name: MemberArray, members: slice = slice(None)) -> pd.DataFrame:
    """Return the array `name` of the games, for the `members` at those positions."""
    subsets = {"data": scan.plan.subset_names}
    axes_by_name: dict[str, dict[str, Any]] = {
        "pairs": {"player": scan.players, "other": scan.players},
        "single": {**subsets, "direction": DIRECTIONS, "player": scan.players},
    }
    inner_axes = axes_by_name.get(name, {**subsets, "player": scan.players})
    axes = {"member": scan.set.members[members], "x": scan.x, **inner_axes}
    by_member = getattr(scan.games, name)[:, members].swapaxes(0, 1)
    return make_table(scan.label, axes, **split_parts(by_member, axis=2))


def tabulate_bands(scan: Scan) -> pd.DataFrame:
    """Return the statistics of φ over the members."""
    axes = {"x": scan.x, "data": scan.plan.subset_names, "player": scan.players}
    columns = list_band_columns(scan.set, scan.phi, scan.direct)
    return make_table(scan.label, axes, **columns, tail_share=scan.tail_shares)


def tabulate_single_bands(scan: Scan) -> pd.DataFrame:
    """Return the statistics of the single-player Δχ² over the members."""
    subsets = scan.plan.subset_names
    axes = {"x": scan.x, "data": subsets, "direction": DIRECTIONS, "player": scan.players}
    return make_table(scan.label, axes, **list_band_columns(scan.set, *scan.single))


def list_band_columns(loaded: LoadedSet, full: Band, direct: Band) -> dict[str, np.ndarray]:
    """Return the columns of `Study.bands` for a quantity and its direct part."""
    columns = {
        "center": full.center,
        "std": full.std,
        "median": full.median,
        "low": full.low,
        "high": full.high,
        "amplitude_error": full.amplitude_error,
        "total_error": full.total_error,
        "direct": direct.median,
        "sum_rule": full.median - direct.median,
        "direct_error": direct.total_error,
    }
    if not loaded.has_band:
        unknown = np.full_like(full.center, np.nan)
        columns |= dict.fromkeys(["std", "low", "high", "total_error"], unknown)
    return columns


def tabulate_flags(scan: Scan, flags: np.ndarray) -> pd.DataFrame:
    """Return a row for each true entry of flags[x, data set]."""
    x_indices, datasets = flags.nonzero()
    names = pd.Index(scan.plan.names).take(datasets)
    return pd.DataFrame({"pdf": scan.label, "x": scan.x[x_indices], "data": names})


def find_nearest_bump(bumps: Sequence[Bump], x: float) -> Bump:
    """Return the bump nearest to `x`, which must be within its width."""
    if not 0 < x <= 1:
        raise InputError(f"x = {x:g} is no momentum fraction; give one between 0 and 1")
    bump = min(bumps, key=lambda bump: abs(np.log(bump.x / x)))
    if abs(np.log10(bump.x / x)) > bump.width:
        raise InputError(f"x = {x:g} was not evaluated, and {bump.x:g} is the nearest; add it to x")
    return bump
