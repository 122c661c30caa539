"""What all reports share: the heading, and figures and tables that are named for their PDF set."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from pdfshap import starter
from pdfshap.pdfs.pooling import Pool
from pdfshap.studies.loading import LoadedSet, StudyInputs
from pdfshap.studies.plan import Plan, SetPlan
from shapcore.runtime.reporting.report import Report

_HEADINGS = {
    "x_min": "from x",
    "x_max": "to x",
    "x": "at x",
    "phi": "φ",
    "change": "Δχ²",
    "change_error": "its error",
    "change_in_all": "Δχ² of all",
    "direct_change_in_all": "its direct part",
}


class Page:
    """A report on the sets of `source`. Sections and text are added to `report`."""

    def __init__(self, title: str, source: StudyInputs, findings: Sequence[str]) -> None:
        self.report = Report(title, _describe_inputs(source), _make_notice(source), list(findings))
        self._labels = [loaded.label for loaded in source.sets]

    def add_set_figure(self, label: str, name: str, figure: Figure, caption: str) -> None:
        """Add a figure of the set `label`."""
        name, caption = self._qualify_block(label, name, caption)
        self.report.add_figure(name, figure, caption)

    def add_set_table(self, label: str, name: str, table: pd.DataFrame, caption: str) -> None:
        """Add a table of the set `label`, unless it is empty."""
        if len(table):
            name, caption = self._qualify_block(label, name, caption)
            self.report.add_table(name, _rename_columns(table), caption, saved=table)

    def add_table(
        self,
        name: str,
        table: pd.DataFrame,
        caption: str,
        hidden: Sequence[str] = (),
        rows_per_set: int = 12,
    ) -> None:
        """Add a table of all sets, unless it is empty. Its file has the `hidden` columns too."""
        if len(table):
            visible = table.drop(columns=list(hidden))
            if len(self._labels) == 1:
                visible = visible.drop(columns="pdf")
            if "behind" in visible:  # the file lists more data sets than fit in a line
                visible["mostly in"] = visible.pop("behind").str.split(", ").str[0]
            row_count = rows_per_set * len(self._labels)
            self.report.add_table(
                name, _rename_columns(visible), caption, shown=row_count, saved=table
            )

    def _qualify_block(self, label: str, name: str, caption: str) -> tuple[str, str]:
        if len(self._labels) == 1:
            return name, caption
        return f"{name}_{self._labels.index(label) + 1}", f"{label}: {caption}"


def _rename_columns(table: pd.DataFrame) -> pd.DataFrame:
    return table.rename(columns=lambda name: _HEADINGS.get(name, name.replace("_", " ")))


def _describe_inputs(source: StudyInputs) -> str:
    settings = source.settings
    parts = [
        ", ".join(map(_describe_set, source.sets)),
        f"{settings.basis} basis at Q₀ = {source.inputs.q0:.3g} GeV",
    ]
    if isinstance(source, Plan):
        parts += [f"values of x: {len(settings.x_values)}", f"sum rules: {settings.sum_rules}"]
    if source.inputs.datasets:
        parts += [source.inputs.covariance_description, source.inputs.cuts_description]
    return " · ".join(filter(None, parts))


def _describe_set(loaded: LoadedSet) -> str:
    details = []
    if isinstance(pool := loaded.pdf, Pool):
        names = " and ".join(part.name for part in pool.parts)
        details.append(f"{len(pool.weights[0])} replicas each of {names}")
    count = len(loaded.members)
    details.append(f"{count} members" if count > 1 else f"member {loaded.members[0]}")
    if isinstance(loaded, SetPlan) and loaded.bumps[0].scale != 1:
        details.append(f"scale {loaded.bumps[0].scale:g}")
    return f"{loaded.pdf.name} ({', '.join(details)})"


def _make_notice(source: StudyInputs) -> str:
    settings, notices = source.settings, []
    has_starter_theory = settings.theory == starter.CONFIG.resolve().with_name("theory")
    if has_starter_theory or starter.PDF_NAME in (Path(pdf).name for pdf in settings.pdf):
        notices.append(
            "This run uses the bundled starter set, a simple fit to DIS data with a simple "
            "theory. It is for trying pdfshap, not for publishing."
        )
    if closure := settings.closure:
        notices.append(
            "Closure test: the data are pseudo-data made from the central member, "
            f"{'with' if closure.noise else 'without'} noise."
        )
        if tension := closure.tension:
            notices.append(
                f"Those of {tension.dataset} have {tension.player} moved by {tension.size:g} "
                f"times its band at x = {tension.x:g}."
            )
    return " ".join(notices)
