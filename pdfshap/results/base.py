"""The base class of results, and the definition of a study that has a command."""

from __future__ import annotations

import base64
import html
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from pdfshap.config import StudySettings
from pdfshap.results.files import FileContent
from pdfshap.studies.chi2 import compute_chi2_table
from pdfshap.studies.loading import StudyInputs
from pdfshap.studies.shards import ShardStore
from shapcore.errors import InputError, suggest_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pdfshap.reporting.page import Page


def concatenate_tables(tables: Iterable[pd.DataFrame], source: StudyInputs) -> pd.DataFrame:
    """Join the tables of several sets, and record the covariance in `attrs`."""
    table = pd.concat(tables, ignore_index=True)
    table.attrs["covariance"] = source.inputs.covariance_description
    return table


@dataclass(frozen=True, eq=False, repr=False)
class Result(ABC):
    """What all results have. Tables are pandas frames, and are computed on first use.

    Attributes:
        folder: The directory with the files, if the call was given one.
    """

    source: StudyInputs
    folder: Path | None = field(default=None, kw_only=True)

    @property
    @abstractmethod
    def table(self) -> pd.DataFrame:
        """The main table."""

    @property
    @abstractmethod
    def findings(self) -> list[str]:
        """The conclusions that open the report."""

    @abstractmethod
    def plot(self, pdf: str | None = None) -> Figure:
        """Return the main figure, for the set named `pdf` or by default the first."""

    @abstractmethod
    def build_page(self) -> Page:
        """Return the report, with all its figures drawn."""

    @property
    def covariance(self) -> str:
        """The covariance that χ² uses."""
        return self.source.inputs.covariance_description

    @cached_property
    def chi2(self) -> pd.DataFrame:
        """χ² of each set's central member, in the layout of `pdfshap.chi2`."""
        return self._concatenate(compute_chi2_table(loaded, [0]) for loaded in self.source.sets)

    def write_report(self, directory: Path) -> Path:
        """Write report.html with its `figures` and `tables`, and return its path."""
        from shapcore.runtime.reporting.style import use_style

        with use_style():
            return self.build_page().report.save(Path(directory))

    def __repr__(self) -> str:
        lines = [f"- {finding}" for finding in self.findings]
        if self.source.inputs.datasets:
            lines.append(f"χ² uses the {self.covariance}.")
        if self.folder:
            lines.append(f"Report: {self.folder / 'report.html'}")
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        png = base64.b64encode(self.plot()._repr_png_()).decode()  # type: ignore[attr-defined]
        return (
            f'<p style="white-space:pre-line">{html.escape(repr(self))}</p>'
            f'<img src="data:image/png;base64,{png}" alt="The main figure" style="max-width:100%">'
            f"{self.table.to_html(max_rows=6, index=False)}"
        )

    def _concatenate(self, tables: Iterable[pd.DataFrame]) -> pd.DataFrame:
        return concatenate_tables(tables, self.source)

    def _find_set_index(self, pdf: str | None) -> int:
        labels = [loaded.label for loaded in self.source.sets]
        if pdf is not None and pdf not in labels:
            raise InputError(f"pdf: no set {pdf!r} in this result; {suggest_name(pdf, labels)}")
        return 0 if pdf is None else labels.index(pdf)

    def _label_sentences(self, sentences_by_set: Iterable[Iterable[str]]) -> list[str]:
        """Join the sentences of all sets. With several sets, each starts with its set's label."""
        sets = self.source.sets
        return [
            f"{loaded.label}: {sentence}" if len(sets) > 1 else sentence
            for loaded, sentences in zip(sets, sentences_by_set, strict=True)
            for sentence in sentences
        ]


@dataclass(frozen=True)
class StudyKind:
    """How a command runs. `pdfshap.registry` names the module that has it as `STUDY`.

    Attributes:
        settings_type: The model of its config.
        load: Returns the `StudyInputs` of those settings, or a subclass such as `Plan`.
        compute: Returns the result for those inputs, keeping its shards in the store.
        files: The name of each output file, and the function that gives its content for a result.
    """

    settings_type: type[StudySettings]
    load: Callable[..., StudyInputs]
    compute: Callable[[Any, ShardStore], Result]
    files: Mapping[str, Callable[[Any], FileContent]]
