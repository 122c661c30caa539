"""The one-line description of a tagger."""

import xgboost as xgb

from toptag.training.classes import format_jet_count
from toptag.training.metrics import Performance
from toptag.training.multiclass import MulticlassPerformance
from toptag.training.settings import TrainingSettings

_TRACKER_DESCRIPTIONS = {
    "none": " (none from the tracker)",
    "particle_flow": " (with particle flow, without displaced tracks)",
    "displacement": " (with particle flow and displaced tracks)",
}


def describe_tagger(
    booster: xgb.Booster,
    training: TrainingSettings,
    performance: Performance | MulticlassPerformance,
) -> str:
    """Return the size of the model, and the number and selection of its test jets."""
    feature_count = booster.num_features()
    size = f"{feature_count} feature{'s' if feature_count > 1 else ''}"
    if "extended" in training.choices:
        size += _TRACKER_DESCRIPTIONS.get(training.tracker, "")
    tree_count = booster.num_boosted_rounds() * max(len(training.classes), 1)
    size += f", {tree_count} trees"
    if training.cross_validation:
        size += f" in {training.cross_validation} folds"
    if isinstance(performance, MulticlassPerformance):
        counts = [format_jet_count(*item) for item in performance.jet_counts.items()]
    else:
        counts = [
            format_jet_count(training.signal, performance.signal_jets),
            f"{performance.background_jets:,} background jets ({training.background})",
        ]
    line = f"{size}, tested on {', '.join(counts[:-1])} and {counts[-1]}"
    if training.match:
        line += f", matched within ΔR = {training.match}"
    return f"{line}, with {training.selection}" if training.selection else line
