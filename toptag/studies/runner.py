"""Runs the studies that a config lists, in a resumable directory."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from shapcore.errors import InputError
from shapcore.runtime.execution.executor import Executor
from shapcore.runtime.progress import console
from shapcore.runtime.reporting.report import REPORT_OUTPUTS
from shapcore.runtime.run_directory import RunDirectory, RunKind
from toptag.explanation.phase_space import PhaseSpace
from toptag.io.discovery import find_files, split_tree_name
from toptag.io.formats import is_url
from toptag.studies import claims
from toptag.studies.context import StudyContext
from toptag.studies.distributions import DistributionStudy, run_distribution_study
from toptag.studies.ellipse import EllipseStudy, run_ellipse_study
from toptag.studies.grid import GridStudy, run_grid_study
from toptag.studies.reduction import ReductionStudy, run_reduction_study
from toptag.studies.robustness import RobustnessStudy, run_robustness_study
from toptag.studies.settings import StudySettings
from toptag.studies.shap_values import ShapStudy, run_shap_study
from toptag.studies.systematics import SystematicsStudy, run_systematics_study
from toptag.studies.truth import TruthStudy, run_truth_study
from toptag.training.record import TRAINING_RUN
from toptag.training.settings import ALL_LABELS

# Feature directories are not outputs: each is named after its settings, and checks its own inputs.
STUDY_RUN = RunKind(
    "toptag study", (*REPORT_OUTPUTS, "taggers/*"), "report.html", TRAINING_RUN.packages
)
_RUNNERS: dict[str, Callable[[StudyContext], Any]] = {
    "truth": run_truth_study,
    "distributions": run_distribution_study,
    "grid": run_grid_study,
    "reduction": run_reduction_study,
    "shap": run_shap_study,
    "ellipse": run_ellipse_study,
    "robustness": run_robustness_study,
    "systematics": run_systematics_study,
}


@dataclass(frozen=True, repr=False)
class StudyResults:
    """The result of each study, under the study's name; None if it was not run.

    Attributes:
        phase_space: The jets of the main samples.
        jet_counts: Their number, for each label.
        has_paper_setup: Whether the jets and the tagger are those of the paper's numbers.
    """

    phase_space: PhaseSpace
    jet_counts: dict[str, int]
    has_paper_setup: bool
    truth: TruthStudy | None = None
    distributions: DistributionStudy | None = None
    grid: GridStudy | None = None
    reduction: ReductionStudy | None = None
    shap: ShapStudy | None = None
    ellipse: EllipseStudy | None = None
    robustness: RobustnessStudy | None = None
    systematics: SystematicsStudy | None = None

    def list_claims(self) -> list[claims.Claim]:
        """Return the claims of the paper that these studies test."""
        tested = list(claims.list_grid_claims(self.grid)) if self.grid else []
        if self.reduction and self.has_paper_setup:
            tested += claims.list_reduction_claims(self.reduction)
        if self.ellipse and self.has_paper_setup:
            tested += claims.list_ellipse_claims(self.ellipse)
        return tested

    def __repr__(self) -> str:
        return f"StudyResults({', '.join(name for name in _RUNNERS if getattr(self, name))})"


def _require_files(settings: StudySettings) -> None:
    """Refuse a missing sample before any work."""
    variations = settings.variations.values() if "robustness" in settings.studies else ()
    samples = chain(settings.samples, *(variation.samples for variation in variations))
    for file in chain.from_iterable(find_files(s.files) for s in samples if not s.generate):
        if not is_url(file) and not Path(split_tree_name(file)[0]).exists():
            raise InputError(f"{file}: no such file or directory; correct `files` in the config")


def _require_backgrounds(settings: StudySettings, studies: Sequence[str], labels: pd.Index) -> None:
    keys = dict.fromkeys(settings.training.background_labels, "training.background")
    if {"distributions", "grid"} & set(studies):
        keys |= dict.fromkeys(",".join(settings.grid.backgrounds).split(","), "grid.backgrounds")
    for label, key in keys.items():
        if label not in {*labels, ALL_LABELS}:
            raise InputError(
                f"samples: no jets are labeled {label}, only {', '.join(sorted(labels))}; "
                f"add such a sample, or change {key}"
            )


@contextmanager
def open_study(
    settings: StudySettings, directory: Path, executor: Executor
) -> Iterator[StudyContext]:
    """Start or resume the study in `directory`."""
    _require_files(settings)
    with RunDirectory(directory, STUDY_RUN).open(settings, {}, may_change=["studies"]) as run:
        yield StudyContext(settings, run, executor)


def run_studies(context: StudyContext, studies: Sequence[str]) -> StudyResults:
    """Run `studies`, reusing the features and taggers that the directory has."""
    context.run.start_computing()
    jet_counts = context.nominal.table["label"].value_counts()
    _require_backgrounds(context.settings, studies, jet_counts.index)
    results = {}
    for name in studies:
        console.print(f"Study: {name}", style="bold")
        results[name] = _RUNNERS[name](context)
    phase_space, has_paper_setup = (
        context.nominal.find_phase_space(),
        claims.has_paper_setup(context),
    )
    return StudyResults(phase_space, jet_counts.to_dict(), has_paper_setup, **results)
