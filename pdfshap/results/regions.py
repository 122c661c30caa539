"""The result of `pdfshap regions`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import pandas as pd

from pdfshap.config import RegionsSettings
from pdfshap.reporting.findings import describe_joint_games
from pdfshap.results.base import Result, StudyKind
from pdfshap.studies.plan import load_plan
from pdfshap.studies.regions import JointGames, run_joint_games

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pdfshap.reporting.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Regions(Result):
    """The result of `regions`."""

    games: Sequence[JointGames]

    @cached_property
    def table(self) -> pd.DataFrame:
        """The layout of `Study.table`, and `error`.

        That is one sigma of the sampling error of `value` or `direct`, whichever is larger. It is
        0 for exact values.
        """
        return self._concatenate(games.to_table() for games in self.games)

    @cached_property
    def bands(self) -> pd.DataFrame:
        """φ over the members, with its errors other than that of sampling, as in `Study.bands`."""
        return self._concatenate(games.band_table for games in self.games)

    @cached_property
    def findings(self) -> list[str]:
        """The conclusions that open the report."""
        return self._label_sentences(map(describe_joint_games, self.games))

    def plot(self, pdf: str | None = None) -> Figure:
        """Return φ on all data and its direct part, for each flavor and x."""
        from pdfshap.reporting.regions import draw_values

        return draw_values(self.games[self._find_set_index(pdf)])

    def build_page(self) -> Page:
        from pdfshap.reporting.regions import build_page

        return build_page(self.games, self.findings)


STUDY = StudyKind(
    settings_type=RegionsSettings,
    load=load_plan,
    compute=lambda plan, store: Regions(plan, run_joint_games(plan, plan.settings.budget, store)),
    files={
        "shapley.parquet": lambda regions: [regions.table],
        "bands.parquet": lambda regions: [regions.bands],
    },
)
