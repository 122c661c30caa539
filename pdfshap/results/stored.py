"""Finished run directories of versions before 0.3, which are opened read-only.

Those versions dropped ratios near a pole and had no direct part, so their games cannot be resumed.
"""

import html
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd
import yaml

from pdfshap.results.study import select_constraints
from pdfshap.studies.loading import StudyInputs
from pdfshap.studies.plan import Plan
from shapcore.errors import InputError
from shapcore.runtime.run_directory import RunDirectory

_MAIN_TABLES = "shapley.parquet", "impact.parquet", "tables/folds.csv"
# Their files were only written if they had rows.
_OPTIONAL_TABLES = "blind_spots", "tensions", "negative", "dropped", "near_pole"


@dataclass(frozen=True, repr=False)
class LegacyRun:
    """A finished run of a version before 0.3, with its stored numbers.

    Each table of that version is an attribute of the same name, such as `bands` or `steady`.

    Attributes:
        folder: The run directory.
        version: The version of hepshap that wrote it.
    """

    source: StudyInputs
    folder: Path
    version: str

    @property
    def table(self) -> pd.DataFrame:
        """The main table."""
        paths = (self.folder / name for name in _MAIN_TABLES)
        return _read_table(next(path for path in paths if path.is_file()))

    @property
    def kfold(self) -> dict[str, Any]:
        """The block that `folds` chose."""
        return yaml.safe_load((self.folder / "kfold.yaml").read_bytes())["kfold"]

    @property
    def findings(self) -> list[str]:
        """The conclusions that open the stored report."""
        items = re.findall(r"<li>(.*)</li>", (self.folder / "report.html").read_text("utf-8"))
        return [html.unescape(item) for item in items if "the central χ² per point" not in item]

    def constraints(self, player: str, x: float) -> pd.DataFrame:
        """Rank the data sets by their stored median φ. Arguments are as in `Study.constraints`."""
        assert isinstance(self.source, Plan)
        bands = self.steady_bands if hasattr(self, "steady_bands") else self.bands
        rows = select_constraints(bands, self.source, player, x)
        return rows.sort_values("median", ascending=False, ignore_index=True)

    def __getattr__(self, name: str) -> pd.DataFrame:
        if not name.startswith("_"):
            for path in self.folder / f"{name}.parquet", self.folder / "tables" / f"{name}.csv":
                if path.is_file():
                    return _read_table(path)
        if name in _OPTIONAL_TABLES:
            return pd.DataFrame()
        raise AttributeError(f"a run of an earlier hepshap has no {name!r}; run into a new `out`")

    def __repr__(self) -> str:
        return "\n".join([
            f"Stored results of hepshap {self.version}. Use a new --out to recompute.",
            *(f"- {finding}" for finding in self.findings),
            f"Report: {self.folder / 'report.html'}",
        ])  # fmt: skip


def is_legacy_run(directory: RunDirectory) -> bool:
    """Return whether `directory` has games from before the setting `poles` existed."""
    if not directory.has_manifest or "poles" in directory.read_manifest().settings:
        return False
    return any(any(directory.path.glob(pattern)) for pattern in directory.kind.outputs)


def open_legacy_run(directory: RunDirectory, source: StudyInputs) -> LegacyRun:
    """Return the stored results, if the run is finished and has the settings and inputs given."""
    version = directory.read_manifest().versions.get("hepshap", "before 0.3")
    if not directory.is_finished:
        raise InputError(
            f"cannot resume {directory.path}: created with hepshap {version}, which treats ratios "
            "near a pole differently; use that version, or choose another --out"
        )
    # The digests identify the set and the theory, whose paths can change with the installation.
    with directory.open(source.settings, source.digests, may_change=("pdf", "theory")):
        return LegacyRun(source, directory.path, version)


def _read_table(path: Path) -> pd.DataFrame:
    if path.suffix == ".parquet":
        return pd.read_parquet(path)
    return pd.read_csv(path)
