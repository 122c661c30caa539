"""The result of `pdfshap sensitivity`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from pdfshap.config import Chi2Settings
from pdfshap.reporting.ensemble_findings import describe_sensitivity
from pdfshap.results.base import Result, StudyKind
from pdfshap.results.selection import select_name
from pdfshap.studies.loading import StudyInputs
from pdfshap.studies.scan import Scan
from pdfshap.studies.sensitivity import (
    SensitivityMap,
    compare_with_shapley,
    compute_sensitivity_maps,
    load_sensitivity_inputs,
    run_central_scans,
    tabulate_comparison,
)
from pdfshap.studies.shards import ShardStore

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pdfshap.reporting.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Sensitivity(Result):
    """The result of `analyze_sensitivity`."""

    maps: Sequence[SensitivityMap]
    scans: Sequence[Scan]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The table of `compute_sensitivity`."""
        return self._concatenate(sensitivity.to_frame() for sensitivity in self.maps)

    @cached_property
    def comparison(self) -> pd.DataFrame:
        """`table` with the central member's `phi`, `direct`, `direct_odd` and `tail_share`.

        `direct_odd` is the direct part of the Shapley value of (v₊ − v₋)/2. Like the sensitivity,
        it is positive if the data prefer less of the flavor. `direct_error` and `direct_odd_error`
        are the errors from the bump's amplitude.
        """
        return self._concatenate(map(tabulate_comparison, self.maps, self.scans, strict=True))

    @cached_property
    def findings(self) -> list[str]:
        """The conclusions that open the report."""
        comparisons = map(compare_with_shapley, self.maps, self.scans, strict=True)
        return self._label_sentences(map(describe_sensitivity, comparisons))

    def plot(self, pdf: str | None = None) -> Figure:
        """Return the sensitivities of the leading data sets against x, for each player."""
        from pdfshap.reporting.sensitivity import draw_overview

        return draw_overview(self.maps[self._find_set_index(pdf)])

    def plot_player(self, player: str, pdf: str | None = None) -> Figure:
        """Return one player's sensitivities above the direct part of φ, for the same data sets."""
        from pdfshap.reporting.sensitivity import draw_player

        index = self._find_set_index(pdf)
        player = select_name("player", player, self.maps[index].players)
        return draw_player(self.maps[index], self.scans[index], player)

    def build_page(self) -> Page:
        from pdfshap.reporting.page import Page
        from pdfshap.reporting.sensitivity import add_sections

        page = Page("L2 sensitivity", self.source, self.findings)
        add_sections(page, self.maps, self.scans)
        return page


def _compute_result(source: StudyInputs, store: ShardStore) -> Sensitivity:
    maps = compute_sensitivity_maps(source)
    return Sensitivity(source, maps, run_central_scans(source.settings, store))


STUDY = StudyKind(
    settings_type=Chi2Settings,
    load=load_sensitivity_inputs,
    compute=_compute_result,
    files={
        "sensitivity.parquet": lambda result: [result.table],
        "comparison.parquet": lambda result: [result.comparison],
    },
)
