"""The result of `pdfshap folds`."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import pandas as pd

from pdfshap.config import FoldsSettings
from pdfshap.reporting.findings import describe_folds, describe_scan_poles
from pdfshap.results.base import Result, StudyKind
from pdfshap.studies.folds import choose_folds, select_pool
from pdfshap.studies.groups import Group
from pdfshap.studies.plan import Plan, load_plan
from pdfshap.studies.profiles import tabulate_folds
from pdfshap.studies.scan import Scan
from pdfshap.studies.shards import ShardStore

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pdfshap.reporting.page import Page


@dataclass(frozen=True, eq=False, repr=False)
class Folds(Result):
    """The result of `folds`."""

    source: Plan
    chosen: Sequence[Group]
    scans: Sequence[Scan]

    @cached_property
    def kfold(self) -> dict[str, Any]:
        """The block for an NNPDF run card. It keeps the other keys of the config's `kfold`."""
        given = self.source.settings.kfold
        block = given.model_dump(mode="json", exclude_unset=True) if given else {}
        overfit = [
            partition for partition in block.get("partitions", ()) if partition.get("overfit")
        ]
        chosen = [{"datasets": [self.source.names[i] for i in f.datasets]} for f in self.chosen]
        return block | {"partitions": chosen + overfit}

    @cached_property
    def table(self) -> pd.DataFrame:
        """The size and the distances of each `chosen` fold, and of those `given` in the config.

        `distance` is the norm of a fold's φ per point less that of all data, over the norm of the
        latter. `direct` and `sum_rule` are the same for each part. The choice minimizes the mean
        of `distance` + `direct`.
        """
        tables = []
        for scan in self.scans:
            for choice, folds in self._folds_by_choice.items():
                table = tabulate_folds(scan, folds).assign(fold=range(1, len(folds) + 1))
                table.insert(0, "pdf", scan.label)
                table.insert(1, "choice", choice)
                tables.append(table)
        return self._concatenate(tables)

    @cached_property
    def findings(self) -> list[str]:
        """The conclusions that open the report."""
        poles = map(describe_scan_poles, self.scans)
        return [*describe_folds(self.table), *self._label_sentences(poles)]

    def plot(self, pdf: str | None = None) -> Figure:
        """Return the direct profiles of the chosen folds, beside that of all data."""
        from pdfshap.reporting.scan_figures import draw_fold_profiles

        return draw_fold_profiles(self.scans[self._find_set_index(pdf)], self.chosen)

    def build_page(self) -> Page:
        from pdfshap.reporting.folds import build_page

        return build_page(self.scans, self._folds_by_choice, self.findings, self.table)

    @property
    def _folds_by_choice(self) -> dict[str, Sequence[Group]]:
        choices = {"chosen": self.chosen, "given": self.source.select_groups("fold")}
        return {choice: folds for choice, folds in choices.items() if folds}


def _compute_folds(plan: Plan, store: ShardStore) -> Folds:
    settings = plan.settings
    assert isinstance(settings, FoldsSettings)
    pool = select_pool(plan, settings.folds.datasets, settings.kfold, settings.excluded_names)
    return Folds(plan, *choose_folds(plan, pool, settings.folds, store))


STUDY = StudyKind(
    settings_type=FoldsSettings,
    load=load_plan,
    compute=_compute_folds,
    files={"kfold.yaml": lambda folds: {"kfold": folds.kfold}},
)
