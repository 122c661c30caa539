"""The jets that a tagger is trained and tested on: their classes, weights and splits."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from sklearn.model_selection import GroupKFold, GroupShuffleSplit

from shapcore.errors import InputError
from toptag.training.classes import (
    NO_CLASS,
    assign_classes,
    flag_matched,
    list_class_names,
    require_labels,
)
from toptag.training.expressions import Selection
from toptag.training.settings import ALL_LABELS, DEFAULT_SIGNAL, NegativeWeights, TrainingSettings
from toptag.training.weights import (
    compute_pt_factors,
    require_enough_jets,
    require_overlapping_spectra,
)

SAMPLE_COLUMNS = ("label", "weight", "event", "source", "entry", "jet_pt", "max_quark_dr")
TRAIN, VALIDATION, TEST = range(3)
_SPLIT_EDGES = (0.6, 0.8)
_VALIDATION_SHARE = 0.25  # of the events that are not test events


def to_matrix(
    table: pd.DataFrame, names: Sequence[str], rows: np.ndarray | slice = slice(None)
) -> np.ndarray:
    """Return the columns `names` as float32, the precision in which XGBoost compares values."""
    limit = np.finfo(np.float32).max
    matrix = np.empty((len(table.index[rows]), len(names)), np.float32)
    for index, name in enumerate(names):
        try:
            values = table[name].iloc[rows].to_numpy(float, na_value=np.nan)
        except (TypeError, ValueError) as error:
            raise InputError(
                f"the column {name!r} is not numeric; convert it or omit it"
            ) from error
        matrix[:, index] = values.clip(-limit, limit)
    return matrix


@dataclass(frozen=True)
class LabeledJets:
    """The positions `rows` of a feature table, each with a class index and a signed weight."""

    table: pd.DataFrame
    rows: np.ndarray
    class_index: np.ndarray
    weight: np.ndarray
    class_names: tuple[str, ...] = ("background", "signal")

    def __len__(self) -> int:
        return len(self.rows)

    def __getitem__(self, index: np.ndarray | slice) -> Self:
        return replace(
            self,
            rows=self.rows[index],
            class_index=self.class_index[index],
            weight=self.weight[index],
        )

    @classmethod
    def concatenate(cls, parts: Sequence[Self]) -> Self:
        """Join subsets of one table."""
        return replace(
            parts[0],
            rows=np.concatenate([part.rows for part in parts]),
            class_index=np.concatenate([part.class_index for part in parts]),
            weight=np.concatenate([part.weight for part in parts]),
        )

    @property
    def signal(self) -> np.ndarray:
        """Whether each jet is a signal jet of a binary tagger."""
        return self.class_index == 1

    @property
    def balanced_weight(self) -> np.ndarray:
        """Weights with a mean of 1 and the same total in each class."""
        totals = np.bincount(self.class_index, self.weight)[self.class_index.astype(int)]
        return self.weight * (len(self) / len(self.class_names) / totals)

    def get_column(self, name: str) -> np.ndarray:
        return self.table[name].iloc[self.rows].to_numpy()

    def to_matrix(self, names: Sequence[str]) -> np.ndarray:
        return to_matrix(self.table, names, self.rows)

    def to_frame(self, names: Sequence[str]) -> pd.DataFrame:
        return self.table[list(dict.fromkeys(names))].iloc[self.rows].reset_index(drop=True)

    def subsample(self, max_count: int) -> Self:
        """Return at most `max_count` jets, evenly spaced within each class."""
        class_limit = max_count // len(self.class_names)
        members = (np.flatnonzero(self.class_index == i) for i in range(len(self.class_names)))
        kept = [
            positions[
                np.linspace(0, len(positions) - 1, min(len(positions), class_limit), dtype=int)
            ]
            for positions in members
        ]
        return self[np.sort(np.concatenate(kept))]


class Splits(NamedTuple):
    """The jets of one model. Test weights keep their signs; the others are not negative."""

    train: LabeledJets
    validation: LabeledJets
    test: LabeledJets


def select_classes(
    table: pd.DataFrame,
    background: str = ALL_LABELS,
    match: float | None = None,
    signal: str = DEFAULT_SIGNAL,
    classes: Sequence[str] = (),
) -> LabeledJets:
    """Return the matched jets of the classes, in an order independent of the order of the files."""
    require_labels(table)
    class_index = assign_classes(table["label"], signal, background, classes)
    rows = np.flatnonzero(class_index != NO_CLASS)
    if match is not None:
        truth = table[["label", "source", "max_quark_dr"]].iloc[rows]
        rows = rows[flag_matched(truth, classes or [signal], match)]
    rows = rows[np.lexsort([table[name].to_numpy()[rows] for name in ("jet_pt", "event")])]
    weight = table["weight"].to_numpy(float)[rows]
    class_names = list_class_names(signal, background, classes)
    return LabeledJets(table, rows, class_index[rows], weight, class_names)


def select_labeled_jets(table: pd.DataFrame, settings: TrainingSettings) -> LabeledJets:
    """Return the jets that belong to a class, are matched and pass the selection."""
    jets = select_classes(
        table, settings.background, settings.match, settings.signal, settings.classes
    )
    if not settings.selection:
        return jets
    selected = jets[Selection(settings.selection).evaluate(table)[jets.rows]]
    for index, name in enumerate(jets.class_names):
        if index in jets.class_index and index not in selected.class_index:
            emptied = f"{name} jet" if len(selected) else "jet"
            raise InputError(f"selection: no {emptied} passes {settings.selection!r}; loosen it")
    return selected


def assign_splits(events: np.ndarray, seed: int) -> np.ndarray:
    """Assign each event to TRAIN, VALIDATION or TEST, 60/20/20, by its key and the seed alone."""
    salt = np.random.SeedSequence(seed).generate_state(1, np.uint64)
    uniform = pd.util.hash_array(events.astype(np.uint64) ^ salt) / 2.0**64
    return np.searchsorted(_SPLIT_EDGES, uniform, side="right")


def draw_validation_split(
    events: np.ndarray, seed: int, validation_share: float = _VALIDATION_SHARE
) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions of the training and the validation jets, split by event."""
    splitter = GroupShuffleSplit(1, test_size=validation_share, random_state=seed)
    return next(splitter.split(events, groups=events))


def _assign_folds(events: np.ndarray, fold_count: int, seed: int) -> Iterator[np.ndarray]:
    """Yield the split of each jet in each fold. Every jet is a test jet in exactly one fold."""
    if (event_count := len(pd.unique(events))) < 2 * fold_count:
        raise InputError(
            f"cross_validation: {event_count} events are too few for {fold_count} folds; add events"
        )
    splitter = GroupKFold(fold_count, shuffle=True, random_state=seed)
    for others, test in splitter.split(events, groups=events):
        _, validation = draw_validation_split(events[others], seed)
        split = np.full(len(events), TRAIN)
        split[others[validation]], split[test] = VALIDATION, TEST
        yield split


def _remove_negative_weights(jets: LabeledJets, policy: NegativeWeights) -> LabeledJets:
    return jets[jets.weight >= 0] if policy == "drop" else replace(jets, weight=np.abs(jets.weight))


def _require_enough_jets(jets: LabeledJets, split: np.ndarray) -> None:
    for split_index, split_name in enumerate(Splits._fields):
        for class_index, class_name in enumerate(jets.class_names):
            weight = jets.weight[(split == split_index) & (jets.class_index == class_index)]
            require_enough_jets(weight, class_name, f"the {split_name} split")


def make_folds(table: pd.DataFrame, settings: TrainingSettings) -> list[Splits]:
    """Split the jets by event: once, or once for each fold of `cross_validation`."""
    jets = select_labeled_jets(table, settings)
    if settings.negative_weights == "refuse" and (is_negative := jets.weight < 0).any():
        raise InputError(
            f"{jets[is_negative].get_column('source')[0]}: negative weights ({is_negative.sum()} "
            f"of {len(jets)} jets), which XGBoost cannot train on; "
            "--set negative_weights=drop or negative_weights=absolute"
        )
    events, pt = jets.get_column("event"), jets.get_column("jet_pt")
    if settings.cross_validation:
        assignments = list(_assign_folds(events, settings.cross_validation, settings.seed))
    else:
        assignments = [assign_splits(events, settings.seed)]
    for split in assignments:
        _require_enough_jets(jets, split)
    reference_index = 0 if settings.classes else 1
    reweighted_to = reference_index if settings.reweight_pt else None
    require_overlapping_spectra(pt, jets.class_index, jets.weight, jets.class_names, reweighted_to)

    def split_jets(split: np.ndarray) -> Splits:
        weight = jets.weight
        if settings.reweight_pt:
            is_training = split == TRAIN
            weight = weight * compute_pt_factors(
                pt, jets.class_index, weight, is_training, reference_index
            )
        weighted = replace(jets, weight=weight)
        return Splits(
            _remove_negative_weights(weighted[split == TRAIN], settings.negative_weights),
            _remove_negative_weights(weighted[split == VALIDATION], settings.negative_weights),
            weighted[split == TEST],
        )

    return [split_jets(split) for split in assignments]


def make_splits(table: pd.DataFrame, settings: TrainingSettings) -> Splits:
    """Return the only split of a tagger without `cross_validation`."""
    (splits,) = make_folds(table, settings)
    return splits
