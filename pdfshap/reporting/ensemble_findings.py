"""The findings on members' χ², on L2 sensitivities, and on the sources of an uncertainty."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from pdfshap.reporting.text import format_effects, format_number
from pdfshap.studies.chi2 import TOTAL
from pdfshap.studies.diagnostics import SIGNIFICANCE
from pdfshap.studies.sensitivity import Comparison
from pdfshap.studies.uncertainty import VarianceBreakdown

_NAMED_DATASET_COUNT = 3
_MIN_NAMED_SHARE = 0.1


def describe_chi2(chi2: pd.DataFrame) -> Iterator[str]:
    """Describe the χ² table of one set."""
    if chi2.empty:
        yield "The config has no measurements, so there are predictions and no χ²."
        return
    totals = chi2[chi2.data == TOTAL].sort_values("chi2")
    best, worst = totals.iloc[0], totals.iloc[-1]
    if len(totals) == 1:
        yield f"Member {best.member} has χ² = {best.chi2:.1f} for {best.points} points."
    else:
        yield (
            f"For {best.points} points, χ² of the {len(totals)} members has the median "
            f"{totals.chi2.median():.1f}, and ranges from {best.chi2:.1f} (member {best.member}) "
            f"to {worst.chi2:.1f} (member {worst.member})."
        )
    medians = chi2[chi2.data != TOTAL].groupby("data")[["chi2", "points"]].median()
    excess = (medians.chi2 - medians.points).nlargest(_NAMED_DATASET_COUNT)
    if (excess > 0).any():
        effects = format_effects(excess[excess > 0].to_dict())
        yield f"χ² exceeds the number of points most for {effects}."


def _format_cell(row: Any) -> str:
    return f"{row.player} at x = {row.x:.2g}"


def describe_sensitivity(comparison: Comparison) -> Iterator[str]:
    """Describe one set's largest sensitivities, and how they compare with φ."""
    if comparison.significant.empty:
        yield "No data set has a sensitivity above both one unit of χ² and three standard errors."
        return
    row = comparison.significant.iloc[0]
    direction = "less" if row.value > 0 else "more"
    yield (
        f"The largest sensitivity is that of {row.data} to {_format_cell(row)}: "
        f"{format_number(row.value, row.error)}, so it prefers {direction}."
    )
    if len(comparison.opposed):
        less, more = comparison.opposed.itertuples()
        yield (
            f"The strongest opposition is on {_format_cell(less)}: {less.data} prefers less "
            f"({format_number(less.value, less.error)}), and {more.data} more "
            f"({format_number(more.value, more.error)})."
        )
    if count := len(comparison.same_leader):
        yield (
            "The data set with the largest |L2| also has the largest direct φ at "
            f"{comparison.same_leader.sum()} of the {count} combinations of flavor and x where "
            "both are significant."
        )
    if count := len(comparison.same_sign):
        yield (
            f"L2 and the odd part of the direct game have the same sign in "
            f"{comparison.same_sign.sum()} of the {count} cases where both are significant."
        )
    if len(comparison.indirect):
        row = comparison.indirect.iloc[0]
        yield (
            f"L2 without φ: {row.data} has a sensitivity of {format_number(row.value, row.error)} "
            f"to {_format_cell(row)}, but does not respond to a bump there. The sensitivity comes "
            "from the set's correlations with other flavors or x."
        )
    if len(comparison.balanced):
        row = comparison.balanced.iloc[0]
        yield (
            f"φ without L2: {row.data} constrains {_format_cell(row)} with a direct φ of "
            f"{format_number(row.direct)}, but its sensitivity stays below one unit wherever "
            "it constrains that flavor."
        )


def format_region(low: float, high: float) -> str:
    """Return a region of x as an inequality.

    >>> format_region(0, 0.01), format_region(0.01, 0.1), format_region(0.1, 1)
    ('x < 0.01', '0.01 ≤ x < 0.1', 'x ≥ 0.1')
    """
    if low == 0:
        return "all x" if high == 1 else f"x < {high:g}"
    return f"x ≥ {low:g}" if high == 1 else f"{low:g} ≤ x < {high:g}"


def _format_share(share: float, error: float) -> str:
    text = f"{100 * share:.0f}".replace("-", "−")
    return f"{text} ± {100 * error:.0f}%" if error >= 0.005 else f"{text}%"


def describe_breakdown(breakdown: VarianceBreakdown) -> str:
    """Describe the size and the leading sources of one observable's uncertainty."""
    name, (shares, errors) = breakdown.observable, breakdown.average_shares()
    by_region, by_player = shares[:, :-1], shares[:, -1]
    if not shares.any():
        return f"{name} is the same for all members, so it has no PDF uncertainty."

    def format_source(flat_index: np.intp) -> str:
        player, region = np.unravel_index(flat_index, by_region.shape)
        bounds = format_region(*breakdown.x_bounds[region : region + 2])
        share = _format_share(shares[player, region], errors[player, region])
        return f"{breakdown.players[player]} at {bounds} ({share})"

    totals = breakdown.tabulate_totals()
    relative = totals.relative_uncertainty.dropna()
    size = (
        f"{100 * relative.median():.2g}%" if len(relative) else f"{totals.uncertainty.median():.2g}"
    )
    scope = f" in the median of its {len(totals)} points" if len(totals) > 1 else ""
    leader = by_player.argmax()
    sentence = (
        f"{name} has a PDF uncertainty of {size}{scope}. Of the variance, the largest share is "
        f"that of {format_source(by_region.argmax())}; over all x, that of "
        f"{breakdown.players[leader]} ({_format_share(by_player[leader], errors[leader, -1])})."
    )
    is_negative = by_region < -np.maximum(_MIN_NAMED_SHARE, SIGNIFICANCE * errors[:, :-1])
    if is_negative.any():
        source = format_source(np.where(is_negative, by_region, 0).argmin())
        sentence += f" The anticorrelation of {source} reduces it."
    return sentence
