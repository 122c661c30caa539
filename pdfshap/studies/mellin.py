"""The N = 2 Mellin mode of the gluon, and the dip of the gluon's φ near it.

The second moment of Σ + g is the total momentum, which does not evolve. The saddle point of the
inverse Mellin transform maps N = 2 to x = exp⟨ln x⟩, averaged over the gluon's momentum
distribution x·g(x).

Restoring momentum through the gluon subtracts a multiple of x·g from the bump. That cancels the
bump's first moment in ln x too, if both have the same ⟨ln x⟩. A Gaussian of width w has its ⟨ln x⟩
at (w ln 10)² above its center, which predicts a second position for a dip.
"""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pdfshap.games import sum_rules
from pdfshap.games.perturbation import SampledPdf
from pdfshap.pdfs.uncertainties import Summary
from pdfshap.studies.diagnostics import MIN_PHI, SIGNIFICANCE, mask_tails
from pdfshap.studies.scan import Band, Scan

# A dip is below this fraction of the peaks on both of its sides.
_MAX_DIP_FRACTION = 0.25
# A dip belongs to the mode if it is within this factor of its x.
MAX_X_RATIO = 3.0
_MIN_NEAR_COUNT = 5


@dataclass(frozen=True)
class MellinMode:
    """The mode of one set. Values of the scan are NaN where it has none.

    Attributes:
        x_mode: exp⟨ln x⟩ of member 0, with its 68% band from `x_low` to `x_high`.
        x_cancellation: The center of a bump that has the same ⟨ln x⟩.
        x_dip: The evaluated x of the dip of φ near the mode, on all data.
        phi: φ at that dip, with its parts `direct` and `sum_rule`, and its `total_error`.
        x_direct_dip: The x of such a dip in the direct part.
    """

    x_mode: float
    x_low: float
    x_high: float
    x_cancellation: float
    x_dip: float
    phi: float
    direct: float
    sum_rule: float
    total_error: float
    x_direct_dip: float


def compute_mode_x(pdf: SampledPdf) -> Summary:
    """Return exp⟨ln x⟩ of the gluon's momentum over the members; `center` is member 0."""
    gluon = pdf.sum_rule_xf[:, pdf.basis.functions.index("g")]
    momentum = gluon @ sum_rules.TRAPEZOID
    log_moment = gluon @ (sum_rules.TRAPEZOID * np.log(sum_rules.GRID))
    x = np.exp(log_moment / np.where(momentum > 0, momentum, np.nan))
    return replace(pdf.set.errors.summarize(x), center=x[0])


def is_mode_covered(x: np.ndarray, x_mode: float) -> bool:
    """Return whether a scan has enough x near the mode, and beyond, to show a dip there."""
    is_near = (x > x_mode / MAX_X_RATIO) & (x < x_mode * MAX_X_RATIO)
    return int(is_near.sum()) >= _MIN_NEAR_COUNT and not is_near[0] and not is_near[-1]


def find_gluon_dips(scan: Scan, band: Band, subset: int = 0) -> list[int]:
    """Return the x indices of the local minima of the gluon that are significantly below peaks."""
    cells = slice(None), subset, scan.players.index("g")
    phi, error = mask_tails(scan, band.median)[cells], band.total_error[cells]
    peaks = np.nan_to_num(phi)
    dips = []
    for index in range(1, len(phi) - 1):
        sides = [peaks[:index].argmax(), index + 1 + peaks[index + 1 :].argmax()]
        is_deep = max(phi[index], MIN_PHI / 10) < _MAX_DIP_FRACTION * peaks[sides].min()
        limits = SIGNIFICANCE * np.hypot(error[sides], error[index])
        is_significant = (peaks[sides] - phi[index] > limits).all()
        if phi[index - 1] > phi[index] < phi[index + 1] and is_deep and is_significant:
            dips.append(index)
    return dips


def analyze_mode(scan: Scan) -> MellinMode:
    """Return the mode of the scan's set, and the dips of the gluon on all data near it."""
    mode = compute_mode_x(scan.set.sampled)
    x_mode = float(mode.center)
    width = np.interp(np.log(x_mode), np.log(scan.x), [bump.width for bump in scan.set.bumps])
    dip, direct_dip = (_find_nearest_dip(scan, band, 0, x_mode) for band in (scan.phi, scan.direct))
    x_dip = phi = direct = error = np.nan
    if dip is not None:
        cell = dip, 0, scan.players.index("g")
        x_dip, phi, direct = scan.x[dip], scan.phi.median[cell], scan.direct.median[cell]
        error = scan.phi.total_error[cell]
    return MellinMode(
        x_mode=x_mode,
        x_low=float(mode.low),
        x_high=float(mode.high),
        x_cancellation=x_mode * np.exp(-((width * np.log(10)) ** 2)),
        x_dip=x_dip,
        phi=phi,
        direct=direct,
        sum_rule=phi - direct,
        total_error=error,
        x_direct_dip=np.nan if direct_dip is None else scan.x[direct_dip],
    )


def tabulate_mode_data(scan: Scan, x_mode: float) -> pd.DataFrame:
    """List the data that are sensitive to the gluon near the mode, by descending direct part.

    The values are at the evaluated x nearest to `x_mode`, which must be within its bump's width.
    """
    distances = abs(np.log10(scan.x / x_mode))
    index, gluon = int(distances.argmin()), scan.players.index("g")
    rows = []
    for subset, name in enumerate(scan.plan.subset_names):
        phi, direct = (band.median[index, subset, gluon] for band in (scan.phi, scan.direct))
        if distances[index] <= scan.set.bumps[index].width and max(phi, direct) >= MIN_PHI / 10:
            dips = [
                _find_nearest_dip(scan, band, subset, x_mode) for band in (scan.phi, scan.direct)
            ]
            x_dips = [np.nan if dip is None else scan.x[dip] for dip in dips]
            rows.append((name, scan.x[index], phi, direct, phi - direct, *x_dips))
    columns = ["data", "x", "phi", "direct", "sum_rule", "x_dip", "x_direct_dip"]
    return pd.DataFrame(rows, columns=columns).sort_values("direct", ascending=False)


def _find_nearest_dip(scan: Scan, band: Band, subset: int, x_mode: float) -> int | None:
    distances = abs(np.log(scan.x / x_mode))
    dips = [i for i in find_gluon_dips(scan, band, subset) if distances[i] < np.log(MAX_X_RATIO)]
    return min(dips, key=distances.__getitem__, default=None)
