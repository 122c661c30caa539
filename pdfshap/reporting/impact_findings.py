"""The conclusions of `pdfshap impact`, as sentences."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from pdfshap.reporting.text import format_number
from pdfshap.studies.diagnostics import MIN_PHI, MIN_SINGLE_CHANGE, SIGNIFICANCE
from pdfshap.studies.impact import ALL_CANDIDATES
from pdfshap.studies.tails import MAX_TAIL_SHARE

# Candidates and observables that get a sentence. The tables have all of them.
_MAX_NAMED = 3
# Moves cancel if one of them alone changes χ² by this many times the largest gain.
_MIN_CANCELLATION_FACTOR = 2.0


def describe_gains(table: pd.DataFrame) -> Iterator[str]:
    """Describe the rows of `Impact.table` for one set."""
    table = table[table.tail_share <= MAX_TAIL_SHARE]
    effects = table[["direct", "single_flavor"]].max(axis=1).groupby(table.candidate).max()
    names = effects.sort_values(ascending=False).index
    for name in names[: _MAX_NAMED + (ALL_CANDIDATES in names)]:
        rows = table[table.candidate == name]
        gains = rows[rows.direct >= np.maximum(MIN_PHI, SIGNIFICANCE * rows.direct_error)]
        yield f"With {name}, {_describe_peak_gains(gains)}"
        single = rows.loc[rows.single_flavor.idxmax()]
        limit = max(MIN_SINGLE_CHANGE, _MIN_CANCELLATION_FACTOR * rows.direct.max())
        if single.single_flavor > max(limit, SIGNIFICANCE * single.single_flavor_error):
            change = format_number(single.single_flavor, single.single_flavor_error)
            yield (
                f"φ understates {name}, in which the players' moves cancel: {single.player} alone "
                f"at x = {single.x:.2g} directly raises its χ² by {change}."
            )


def _describe_peak_gains(gains: pd.DataFrame) -> str:
    if gains.empty:
        return f"no direct part of φ grows significantly, by {MIN_PHI:g} or more."
    absolute, relative = gains.direct.idxmax(), gains.direct_share.idxmax()
    text = f"the direct part of φ grows most for {_format_gain(gains.loc[absolute])}."
    if relative != absolute:
        largest = _format_gain(gains.loc[relative])
        text += f" Relative to the fit's, the gain is largest for {largest}."
    return text


def _format_gain(row: pd.Series) -> str:
    gain, fit = format_number(row.direct, row.direct_error), format_number(row.direct_fit)
    return f"{row.player} at x = {row.x:.2g}, where {gain} is added to the fit's {fit}"


def describe_forecast(players: pd.DataFrame, observables: pd.DataFrame) -> Iterator[str]:
    """Describe the rows of `Impact.forecast` and `Impact.observable_forecast` for one set."""
    if (rows := _find_largest_fall(players, ["player", "x"])) is None:
        yield "Forecast: no PDF's variance falls significantly."
    else:
        where = f"{rows.player.iloc[0]} at x = {rows.x.iloc[0]:.2g}"
        yield f"Forecast: the variance falls most for {where}, {_format_fall(rows)}."
    for name in observables.observable.unique()[:_MAX_NAMED]:
        points = observables[observables.observable == name]
        if (rows := _find_largest_fall(points, ["point"])) is None:
            yield f"Forecast: the variance of {name} does not fall significantly."
        else:
            where = f" most at point {rows.point.iloc[0]}," if len(rows) < len(points) else ""
            yield f"Forecast: the variance of {name} falls{where} {_format_fall(rows)}."


def _find_largest_fall(table: pd.DataFrame, keys: list[str]) -> pd.DataFrame | None:
    """Return the candidates' rows for the quantity whose significant fall is largest, if any."""
    falls = table.groupby(keys).variance_reduction.transform("sum")
    falls = falls[falls > SIGNIFICANCE * table.sum_error]
    return table.merge(table.loc[[falls.idxmax()], keys]) if len(falls) else None


def _format_fall(rows: pd.DataFrame) -> str:
    text = f"by {format_number(100 * rows.variance_reduction.sum(), 100 * rows.sum_error.max())}%"
    leader = rows.loc[rows.variance_reduction.idxmax()]
    if len(rows) > 1 and leader.variance_reduction > SIGNIFICANCE * leader.error:
        share = format_number(100 * leader.variance_reduction, 100 * leader.error)
        text += f", of which {share} points are due to {leader.candidate}"
    return text
