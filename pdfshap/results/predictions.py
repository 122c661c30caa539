"""The result of `pdfshap predictions`."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from pdfshap.config.ensembles import PredictionsSettings
from pdfshap.reporting.ensemble_findings import describe_chi2
from pdfshap.results.base import Result, StudyKind
from pdfshap.results.selection import select_name
from pdfshap.studies.chi2 import compute_chi2_table
from pdfshap.studies.predictions import (
    ObservableInputs,
    load_prediction_inputs,
    tabulate_predictions,
)

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pdfshap.reporting.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Predictions(Result):
    """The result of `compare_members`."""

    source: ObservableInputs

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table of `compute_predictions`."""
        sets, observables = self.source.sets, self.source.observables
        return self._concatenate(map(tabulate_predictions, sets, observables, strict=True))

    @cached_property
    def chi2(self) -> pd.DataFrame:
        """χ² of the config's `members`, as `pdfshap.chi2` returns it."""
        sets = self.source.sets
        return self._concatenate(compute_chi2_table(loaded, loaded.members) for loaded in sets)

    @cached_property
    def findings(self) -> list[str]:
        """The conclusions that open the report."""
        labels = (loaded.label for loaded in self.source.sets)
        return self._label_sentences(describe_chi2(self.chi2[self.chi2.pdf == n]) for n in labels)

    def plot(self, pdf: str | None = None) -> Figure:
        """Return χ² per point of each data set over the members, or else the first observable."""
        from pdfshap.reporting.predictions import draw_chi2

        if self.chi2.empty:
            return self.plot_dataset(self.table.data.iloc[0], pdf)
        return draw_chi2(self._select_set(self.chi2, pdf))

    def plot_dataset(self, name: str, pdf: str | None = None) -> Figure:
        """Return the members' predictions for one data set or observable, beside any data."""
        from pdfshap.reporting.predictions import draw_dataset

        table = self._select_set(self.table, pdf)
        return draw_dataset(table[table.data == select_name("data set", name, table.data.unique())])

    def build_page(self) -> Page:
        from pdfshap.reporting.predictions import build_page

        return build_page(self.source, self.findings, self.table, self.chi2)

    def _select_set(self, table: pd.DataFrame, pdf: str | None) -> pd.DataFrame:
        return table[table.pdf == self.source.sets[self._find_set_index(pdf)].label]


STUDY = StudyKind(
    settings_type=PredictionsSettings,
    load=load_prediction_inputs,
    compute=lambda source, _: Predictions(source),
    files={
        "predictions.parquet": lambda result: [result.table],
        "chi2.parquet": lambda result: [] if result.chi2.empty else [result.chi2],
    },
)
