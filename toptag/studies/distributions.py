"""How single features separate top jets from each background."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from toptag.explanation.phase_space import PhaseSpace
from toptag.features.sets import Grooming, expand_feature_names
from toptag.statistics import Estimate, compute_wasserstein
from toptag.studies.context import StudyContext
from toptag.training.datasets import LabeledJets, select_classes
from toptag.training.settings import DEFAULT_SIGNAL

_PREFIXES: dict[Grooming, str] = {"unpruned": "", "pruned": "pruned_"}
_MIN_C2 = 0.1  # makes C3 infrared safe


class JetClass(NamedTuple):
    """A background, or the top jets of one matching."""

    label: str
    match: float | None = None


@dataclass(frozen=True)
class FeatureComparison:
    """Some features of each class of jets, after cuts.

    Attributes:
        phase_space: The jets before the cuts.
        grooming: The jets on which the features and the cuts are computed.
        mass_window: The cut on the mass, in GeV, if any.
        min_c2: The cut on C2, if any.
        names: The features.
        classes: The jets of each class that pass the cuts.
    """

    phase_space: PhaseSpace
    grooming: Grooming
    mass_window: tuple[float, ...] | None
    min_c2: float | None
    names: list[str]
    classes: dict[JetClass, LabeledJets]

    def compute_distances(self, name: str) -> dict[JetClass, dict[str, Estimate]]:
        """Return the Wasserstein-1 distance from each class of top jets to each background."""
        samples = {key: (jets.get_column(name), jets.weight) for key, jets in self.classes.items()}
        tops = [key for key in samples if key.label == DEFAULT_SIGNAL]
        backgrounds = [key for key in samples if key.label != DEFAULT_SIGNAL]
        return {
            top: {
                key.label: compute_wasserstein(*samples[top], *samples[key]) for key in backgrounds
            }
            for top in tops
        }


@dataclass(frozen=True)
class DistributionStudy:
    """The result of the study `distributions`. The first comparison is unpruned, without cuts."""

    comparisons: list[FeatureComparison]


def _apply_cut(
    classes: dict[JetClass, LabeledJets], name: str, low: float, high: float = float("inf")
) -> dict[JetClass, LabeledJets]:
    return {
        key: jets[(jets.get_column(name) > low) & (jets.get_column(name) < high)]
        for key, jets in classes.items()
    }


def _list_comparisons(
    context: StudyContext, classes: dict[JetClass, LabeledJets]
) -> Iterator[FeatureComparison]:
    phase_space, window = context.nominal.find_phase_space(), context.settings.mass_window
    for grooming, prefix in _PREFIXES.items():
        names = expand_feature_names(context.settings.shown, grooming)
        in_window = _apply_cut(classes, f"{prefix}mass", *window)
        with_c2 = _apply_cut(in_window, f"{prefix}C2_b1", _MIN_C2)
        yield FeatureComparison(phase_space, grooming, None, None, names, classes)
        yield FeatureComparison(phase_space, grooming, window, None, names, in_window)
        yield FeatureComparison(phase_space, grooming, window, _MIN_C2, [f"{prefix}C3_b1"], with_c2)


def run_distribution_study(context: StudyContext) -> DistributionStudy:
    grid, table, classes = context.settings.grid, context.nominal.table, {}
    for match in grid.matches:
        jets = select_classes(table, match=match)
        classes[JetClass(DEFAULT_SIGNAL, match)] = jets[jets.signal]
    for background in grid.backgrounds:
        jets = select_classes(table, background)
        classes[JetClass(background)] = jets[~jets.signal]
    return DistributionStudy(list(_list_comparisons(context, classes)))
