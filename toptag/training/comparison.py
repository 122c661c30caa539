"""`toptag compare`: a paired test of the difference between two taggers."""

import html
import math
import os
from copy import replace
from dataclasses import dataclass
from pathlib import Path

from shapcore.errors import InputError
from toptag.statistics import Estimate, Statistic
from toptag.training.held_out import AnyScoredJets, read_test_jets
from toptag.training.multiclass import MulticlassScoredJets
from toptag.training.record import read_record

_SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class Comparison:
    """The first tagger's metrics minus the second's, paired on their common test events.

    The errors combine the statistical error and both taggers' spread from retraining.

    Attributes:
        auc: The difference in AUC; for multiclass taggers, in its mean over the classes.
        accuracy: The difference in accuracy.
        shared_events: The number of test events that both have.
        events: The number of test events of each.
        includes_retraining: False if a run is from before version 0.3, which did not measure it.
    """

    auc: Estimate
    accuracy: Estimate
    shared_events: int
    events: tuple[int, int]
    includes_retraining: bool

    @property
    def p_value(self) -> float:
        """The two-sided p-value of the difference in AUC."""
        return math.erfc(abs(self.auc.value) / self.auc.error / 2**0.5) if self.auc.error else 1.0

    def __str__(self) -> str:
        verdict = "neither is clearly better"
        if self.p_value < _SIGNIFICANCE_LEVEL:
            verdict = f"the {'first' if self.auc.value > 0 else 'second'} has the higher AUC"
        if self.shared_events < max(self.events):
            verdict = f"the test jets differ, so one task may be easier; {verdict}"
        errors = "errors include the spread from retraining"
        if not self.includes_retraining:
            errors = "errors hold for these models only; train both again to include retraining"
        return (
            f"{verdict}, on {self.events[0]:,} and {self.events[1]:,} test events with "
            f"{self.shared_events:,} in common\nfirst minus second: "
            f"AUC {self.auc} (p = {self.p_value:.2g}), accuracy {self.accuracy}\n{errors}"
        )

    def _repr_html_(self) -> str:
        return f"<p>{html.escape(str(self)).replace('\n', '<br>')}</p>"


def _describe_task(test: AnyScoredJets) -> str:
    jets = test.jets
    if isinstance(test, MulticlassScoredJets):
        return f"the classes {', '.join(sorted(jets.class_names))}"
    backgrounds = sorted(set(jets[~jets.signal].get_column("label")))
    return f"{jets.class_names[1]} against {', '.join(backgrounds)}"


def _compute_metrics(
    test: AnyScoredJets, retraining_errors: dict[str, float]
) -> tuple[Statistic, Statistic]:
    return (
        replace(test.auc, retraining_error=retraining_errors.get("auc", 0)),
        replace(test.accuracy, retraining_error=retraining_errors.get("accuracy", 0)),
    )


def compare(first: str | os.PathLike[str], second: str | os.PathLike[str]) -> Comparison:
    """Test the difference between two taggers, each on its own test jets.

    Args:
        first: A directory of `train`.
        second: Another, trained on the same classes.
    """
    runs = Path(first), Path(second)
    tests = [read_test_jets(run, features=False) for run in runs]
    first_task, second_task = map(_describe_task, tests)
    if first_task != second_task:
        raise InputError(
            f"{first}: tested on {first_task}, and {second} on {second_task}; "
            "train both with the same --signal and --background, or --classes"
        )
    errors = [read_record(run).retraining_errors for run in runs]
    (auc, accuracy), (other_auc, other_accuracy) = map(_compute_metrics, tests, errors, strict=True)
    events, other_events = auc.influence.index, other_auc.influence.index
    return Comparison(
        (auc - other_auc).estimate,
        (accuracy - other_accuracy).estimate,
        len(events.intersection(other_events)),
        (len(events), len(other_events)),
        includes_retraining=all(errors),
    )
