"""The performance of a tagger with an output for each class."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations

from toptag.explanation.phase_space import PhaseSpace
from toptag.training.metrics import ScoredJets
from toptag.training.multiclass import MulticlassPerformance, MulticlassScoredJets


@dataclass(frozen=True, repr=False)
class ClassSummary:
    """How a tagger tells each class from each other class.

    Attributes:
        class_names: The classes, in the order of the outputs.
        phase_space: The jets that were tested.
        metrics: The confusion matrix, and the AUC and rejections of each pair.
        pairs: For each (signal, background), their test jets with the score p_s / (p_s + p_b).
    """

    class_names: tuple[str, ...]
    phase_space: PhaseSpace
    metrics: MulticlassPerformance
    pairs: dict[tuple[str, str], ScoredJets]

    def __repr__(self) -> str:
        return str(self.metrics)


def get_background_name(class_names: Sequence[str], label: str) -> str:
    """Return the one class that is not `label`, or "other" if there are several."""
    other, *further = (name for name in class_names if name != label)
    return "other" if further else other


def summarize_classes(
    test: MulticlassScoredJets, efficiencies: Sequence[float], phase_space: PhaseSpace
) -> ClassSummary:
    class_names = tuple(test.jets.class_names)
    pairs = {(a, b): test.select_pair(a, b) for a, b in permutations(class_names, 2)}
    return ClassSummary(class_names, phase_space, test.compute_performance(efficiencies), pairs)
