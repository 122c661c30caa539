"""The result of `pdfshap uncertainty`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from pdfshap.config.ensembles import UncertaintySettings
from pdfshap.reporting.ensemble_findings import describe_breakdown
from pdfshap.results.base import Result, StudyKind
from pdfshap.results.selection import select_name
from pdfshap.studies.uncertainty import (
    VarianceBreakdown,
    compute_breakdowns,
    load_uncertainty_inputs,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pdfshap.reporting.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Uncertainty(Result):
    """The result of `attribute_uncertainty`."""

    breakdowns: Sequence[VarianceBreakdown]

    @cached_property
    def table(self) -> pd.DataFrame:
        """A row for each pdf, observable, point, player and region from `x_min` to `x_max`.

        A point's `variance` sums to its PDF variance, and its `share` to 1. `error` and
        `share_error` are their standard errors, from the finite number of replicas and from the
        `sampling_error` of `variance`, which is 0 if the game was solved exactly.
        """
        return self._concatenate(breakdown.to_frame() for breakdown in self.breakdowns)

    @cached_property
    def totals(self) -> pd.DataFrame:
        """Each point's `prediction` (member 0), PDF `uncertainty` and `relative_uncertainty`."""
        return self._concatenate(breakdown.tabulate_totals() for breakdown in self.breakdowns)

    @cached_property
    def findings(self) -> list[str]:
        """The conclusions that open the report."""
        by_set = (self._select_set(loaded.label) for loaded in self.source.sets)
        return self._label_sentences(map(describe_breakdown, of_set) for of_set in by_set)

    def plot(self, pdf: str | None = None) -> Figure:
        """Return the shares by flavor and region of up to six observables, averaged over points."""
        from pdfshap.reporting.uncertainty import MAX_PANELS, draw_shares

        return draw_shares(self._select_set(pdf)[:MAX_PANELS])

    def plot_points(self, observable: str, pdf: str | None = None) -> Figure:
        """Return the shares of one observable's points, by flavor and by region."""
        from pdfshap.reporting.uncertainty import draw_points

        by_name = {breakdown.observable: breakdown for breakdown in self._select_set(pdf)}
        return draw_points(by_name[select_name("observable", observable, by_name)])

    def build_page(self) -> Page:
        from pdfshap.reporting.page import Page
        from pdfshap.reporting.uncertainty import add_sections

        page = Page("Where the PDF uncertainty comes from", self.source, self.findings)
        add_sections(page, self.breakdowns)
        return page

    def _select_set(self, pdf: str | None) -> list[VarianceBreakdown]:
        label = self.source.sets[self._find_set_index(pdf)].label
        return [breakdown for breakdown in self.breakdowns if breakdown.label == label]


STUDY = StudyKind(
    settings_type=UncertaintySettings,
    load=load_uncertainty_inputs,
    compute=lambda source, store: Uncertainty(source, compute_breakdowns(source, store)),
    files={
        "uncertainty.parquet": lambda result: [result.table],
        "totals.parquet": lambda result: [result.totals],
    },
)
