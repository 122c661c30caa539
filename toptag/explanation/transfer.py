"""Which features shift a tagger's output from one sample to another."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pandas as pd

from shapcore.errors import InputError
from toptag.explanation.explainer import TaggerExplainer
from toptag.explanation.phase_space import PhaseSpace
from toptag.explanation.ranking import Ranking, rank_estimates
from toptag.explanation.summary import MAX_EXPLAINED_JETS
from toptag.extraction.samples import Sample, read_unique_jets
from toptag.features.sets import require_tracker
from toptag.statistics import Estimate, Statistic, compute_mean_with_influence
from toptag.training.classes import flag_matched
from toptag.training.expressions import Selection
from toptag.training.tagger import Tagger

_MIN_JETS = 30  # the errors are estimated from the jets themselves
_UNLABELED = "unlabelled"


@dataclass(frozen=True, repr=False)
class Shift:
    """The change in the mean output for the jets of one label, from one sample to another.

    Attributes:
        label: The label of the jets.
        total: The change, with its statistical error.
        by_feature: The change in each feature's mean SHAP value, largest first. The values add up
            to `total`, and the errors include retraining.
        samples: The jets of each sample.
        sample_names: The names of their files or directories.
        phase_spaces: Their definitions.
        scale: The unit of the output.
        output_label: The class whose output is compared.
    """

    label: str
    total: Estimate
    by_feature: Ranking[str]
    samples: tuple[pd.DataFrame, pd.DataFrame]
    sample_names: tuple[str, str]
    phase_spaces: tuple[PhaseSpace, PhaseSpace]
    scale: str
    output_label: str

    @property
    def jets(self) -> tuple[int, int]:
        """The number of jets from each sample."""
        return len(self.samples[0]), len(self.samples[1])

    def __repr__(self) -> str:
        return pd.Series({"total": self.total, **self.by_feature}).map(str).to_string()


def require_same_features(tagger: Tagger, sample: Sample) -> None:
    """Refuse other definitions of the features. Another jet selection is a valid target."""
    if sample.definition and tagger.definition and tagger.extraction:
        settings = sample.definition.settings.model_copy(update={"jets": tagger.extraction.jets})
        definition = replace(sample.definition, settings=settings)
        tagger.definition.require_same(definition, sample.name, "the tagger")
        require_tracker(tagger.features, definition.tracker, sample.name)


def _read_unseen_jets(tagger: Tagger, sample: Sample) -> dict[str, pd.DataFrame]:
    """Return, by label, the jets that the tagger was not fitted on, selected as in training."""
    settings = tagger.training
    table = read_unique_jets([sample], [*tagger.features, *settings.selection_columns])
    splits = tagger.find_splits(table)
    is_kept = splits["split"].isin(["test", "new"]).to_numpy()
    if settings.match:
        labels_with_truth = set(table["label"][table["max_quark_dr"].notna()])
        targets = [
            name for name in settings.classes or [settings.signal] if name in labels_with_truth
        ]
        is_kept = is_kept & flag_matched(table, targets, settings.match)
    if settings.selection:
        is_kept = is_kept & Selection(settings.selection).evaluate(table)
    table = table.assign(fold=splits["fold"].to_numpy())[is_kept]
    return {
        str(label): jets.iloc[:: 1 + len(jets) // MAX_EXPLAINED_JETS]
        for label, jets in table.groupby(table["label"].fillna(_UNLABELED))
        if len(jets) >= _MIN_JETS
    }


def _compute_means(values: np.ndarray, jets: pd.DataFrame) -> Iterator[Statistic]:
    """Yield the mean SHAP value of each feature, and then the mean of their sum."""
    weight, (event_index, events) = jets["weight"].to_numpy(), pd.factorize(jets["event"])
    for column in (*values.T, values.sum(axis=1)):
        mean, influence = compute_mean_with_influence(column, weight)
        yield Statistic(mean, pd.Series(np.bincount(event_index, influence), events))


def _estimate_changes(
    explainer: TaggerExplainer, samples: tuple[pd.DataFrame, pd.DataFrame], output: int
) -> list[Estimate]:
    """Return the change of each mean of `_compute_means`, paired on the events in both samples."""
    before, after = (
        _compute_means(explainer.compute_values(jets)[..., output], jets) for jets in samples
    )
    return [(new - old).estimate for old, new in zip(before, after, strict=True)]


def _find_phase_space(tagger: Tagger, sample: Sample, jets: pd.DataFrame) -> PhaseSpace:
    match = tagger.training.match
    is_matched = match and (jets["max_quark_dr"] < match).all()
    return PhaseSpace.from_jets(
        sample.definition.settings.jets if sample.definition else None,
        jets["jet_pt"].to_numpy(float),
        match if is_matched else None,
        tagger.training.selection,
    )


def _rank_changes(
    explainer: TaggerExplainer, samples: tuple[pd.DataFrame, pd.DataFrame], output: int
) -> tuple[Estimate, Ranking[str]]:
    """Return the change of the mean output, and its parts."""
    *parts, total = _estimate_changes(explainer, samples, output)
    retrained = [
        np.array([part.value for part in _estimate_changes(model, samples, output)[:-1]])
        for model in explainer.iterate_retrained()
    ]
    return total, rank_estimates(explainer.feature_names, parts, retrained)


def compute_shifts(tagger: Tagger, first: Sample, second: Sample, threads: int) -> dict[str, Shift]:
    """Return the shift for each label that both samples have.

    With several classes, the output is that of the jets' own class, or else of the first class.
    """
    before, after = _read_unseen_jets(tagger, first), _read_unseen_jets(tagger, second)
    if not before.keys() & after.keys():
        raise InputError(
            f"{second.name}: has usable jets labeled {sorted(after)}, and {first.name} has "
            f"{sorted(before)}; give two samples that each have at least {_MIN_JETS} jets of one "
            "label that the tagger was not trained on"
        )
    explainer, shifts = TaggerExplainer.from_tagger(tagger, threads), {}
    outputs = explainer.output_labels
    for label in [label for label in before if label in after]:
        output = outputs.index(label) if label in outputs else 0
        samples = before[label], after[label]
        shifts[label] = Shift(
            label,
            *_rank_changes(explainer, samples, output),
            samples,
            (Path(first.name).name, Path(second.name).name),
            (
                _find_phase_space(tagger, first, samples[0]),
                _find_phase_space(tagger, second, samples[1]),
            ),
            explainer.scale,
            outputs[output],
        )
    return shifts
