"""The result of `pdfshap impact`."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from pdfshap.config import ImpactSettings
from pdfshap.reporting.findings import describe_scan_poles
from pdfshap.reporting.impact_findings import describe_forecast, describe_gains
from pdfshap.results.base import Result, StudyKind
from pdfshap.studies.forecast import MAX_CANDIDATES
from pdfshap.studies.impact import (
    ImpactPlan,
    load_impact_plan,
    make_candidate_limit_error,
    tabulate_forecasts,
    tabulate_gains,
)
from pdfshap.studies.scan import Scan, run_scans

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pdfshap.reporting.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Impact(Result):
    """The result of `impact`."""

    source: ImpactPlan
    scans: Sequence[Scan]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each pdf, x, candidate and player, in units of χ².

        `gain` is φ with the candidate less the `fit`'s φ, with the 68% band `low` to `high` and the
        parts `direct` and `sum_rule`. `share` is `gain / max(|gain| + |fit|, 1)`, and `pull` is the
        candidate's own odd part. `direct_fit`, `direct_share` and `direct_pull` are the same
        without sum rules. `single_flavor` is the candidate's direct Δχ² when the player moves
        alone, averaged over both directions. The errors and `tail_share` are as in `Study.bands`.
        """
        return self._concatenate(map(tabulate_gains, self.scans))

    @cached_property
    def forecast(self) -> pd.DataFrame:
        """The columns pdf, x, player, candidate and variance_reduction, for up to 12 candidates.

        `variance_reduction` is the candidate's Shapley share of the relative fall in the variance
        of the player's PDF at x. The sum over the candidates is the fall with all of them.
        `error` and `sum_error` are the standard errors of both, from the number of replicas.
        """
        return self._concatenate(players for players, _ in self._forecasts)

    @cached_property
    def observable_forecast(self) -> pd.DataFrame:
        """As `forecast`, for each `observable` and `point` of the config's `observables`."""
        return self._concatenate(observables for _, observables in self._forecasts)

    @property
    def has_forecast(self) -> bool:
        """Whether there are few enough candidates for `forecast`."""
        return len(self.source.candidates) <= MAX_CANDIDATES

    @cached_property
    def findings(self) -> list[str]:
        """The conclusions that open the report."""
        return self._label_sentences(map(self._describe_set, range(len(self.scans))))

    def plot(self, pdf: str | None = None) -> Figure:
        """Return the map by flavor and x of the direct gain from all candidates."""
        from pdfshap.reporting.impact import draw_gain_map

        return draw_gain_map(self.scans[self._find_set_index(pdf)], self.table, "direct")

    def plot_forecast(self, pdf: str | None = None) -> Figure:
        """Return each candidate's share of the fall in variance, by flavor and x."""
        from pdfshap.reporting.impact import draw_forecast

        return draw_forecast(self.scans[self._find_set_index(pdf)], self.forecast)

    def build_page(self) -> Page:
        from pdfshap.reporting.impact import build_page

        forecasts = (self.forecast, self.observable_forecast) if self.has_forecast else None
        return build_page(self.source, self.scans, self.findings, self.table, self.chi2, forecasts)

    @cached_property
    def _forecasts(self) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        if not self.has_forecast:
            raise make_candidate_limit_error(len(self.source.candidates))
        return [tabulate_forecasts(self.source, index) for index in range(len(self.scans))]

    def _describe_set(self, index: int) -> Iterator[str]:
        scan = self.scans[index]
        yield from describe_gains(self.table[self.table.pdf == scan.label])
        if self.has_forecast:
            yield from describe_forecast(*self._forecasts[index])
        else:
            yield f"There is no forecast, which takes at most {MAX_CANDIDATES} candidates."
        yield from describe_scan_poles(scan)


STUDY = StudyKind(
    settings_type=ImpactSettings,
    load=load_impact_plan,
    compute=lambda plan, store: Impact(plan, run_scans(plan, store)),
    files={
        "impact.parquet": lambda impact: [impact.table],
        "forecast.parquet": lambda impact: [impact.forecast] if impact.has_forecast else [],
        "observable_forecast.parquet": lambda impact: (
            [impact.observable_forecast] if impact.source.observables[0].datasets else []
        ),
    },
)
