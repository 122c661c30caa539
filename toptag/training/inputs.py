"""The inputs of training: directories of features, flat tables and DataFrames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import pandas as pd

from shapcore.errors import InputError
from shapcore.runtime.config.normalization import canonicalize_name
from toptag.extraction.definition import FeatureDefinition
from toptag.extraction.samples import (
    Sample,
    SampleInput,
    merge_definitions,
    open_samples,
    read_unique_jets,
)
from toptag.features.prefixes import split_prefix
from toptag.features.sets import EXTENDED_SINCE_0_3, canonicalize_selection
from toptag.io.records import find_common_tracker
from toptag.io.roles import require_column
from toptag.training.selection import list_candidate_features
from toptag.training.settings import TrainingSettings
from toptag.training.tagger import list_input_columns

type Inputs = SampleInput | Iterable[SampleInput]

# Stored with the test jets where the inputs have them, for the baseline and the efficiency curves.
_REFERENCE_COLUMNS = ("mass", "tau32_b1", "tau21_b1")


@dataclass(frozen=True)
class TrainingInputs:
    """Opened samples, with the settings whose defaults depend on them resolved."""

    samples: Sequence[Sample]
    settings: TrainingSettings
    candidates: list[str]
    definition: FeatureDefinition | None

    @property
    def reference_columns(self) -> list[str]:
        return [name for name in _REFERENCE_COLUMNS if _is_common_column(self.samples, name)]

    def read_table(self) -> pd.DataFrame:
        """Return each jet once, with the columns that training and testing need."""
        columns = [*list_input_columns(self.candidates, self.settings), *self.reference_columns]
        return _read_table(self.samples, columns, self.settings)


def _is_common_column(samples: Sequence[Sample], name: str) -> bool:
    return all(name in sample.column_names for sample in samples)


def _read_table(
    samples: Sequence[Sample], columns: Sequence[str], settings: TrainingSettings
) -> pd.DataFrame:
    """Read the jets, and spell each label that `settings` names as it does."""
    table = read_unique_jets(samples, list(dict.fromkeys([*columns, *settings.selection_columns])))
    present = sorted(table["label"].dropna().unique())
    for label in settings.labels:
        if (stored_label := canonicalize_name(label, present)) != label:
            table["label"] = table["label"].replace(stored_label, label)
    return table


def _resolve_match(
    samples: Sequence[Sample], definition: FeatureDefinition | None, settings: TrainingSettings
) -> TrainingSettings:
    if "match" in settings.model_fields_set or _is_common_column(samples, "max_quark_dr"):
        return settings.with_default_match(definition.settings.jets.radius if definition else None)
    return settings.model_copy(update={"match": None})


def _require_table_features(sample: Sample, settings: TrainingSettings) -> None:
    """Report an item of `features` as a missing column, unless the table has all of that set."""
    for item in settings.feature_items:
        item_settings = settings.model_copy(update={"features": item})
        names = list_candidate_features(item_settings, sample.column_names)
        if set(names).issubset(sample.column_names):
            continue
        if "features" not in settings.model_fields_set:
            raise InputError(f"{sample.name}: name its feature columns with --features a,b,c")
        require_column(item, sample.column_names, sample.name)


def _drop_unavailable_members(
    candidates: list[str], samples: Sequence[Sample], settings: TrainingSettings
) -> list[str]:
    """Drop the members of `extended` that features extracted before version 0.3 lack."""
    if "extended" not in settings.choices:
        return candidates
    optional = set(EXTENDED_SINCE_0_3) - set(settings.choices)
    return [
        name
        for name in candidates
        if split_prefix(name)[1] not in optional or _is_common_column(samples, name)
    ]


def _canonicalize_features(features: str | tuple[str, ...]) -> str | tuple[str, ...]:
    if isinstance(features, str):
        return canonicalize_selection(features)
    return tuple(map(canonicalize_selection, features))


def open_training_inputs(inputs: Inputs, settings: TrainingSettings) -> TrainingInputs:
    """Open the inputs, and resolve `tracker`, `features` and `match` for them."""
    samples = open_samples(inputs, settings.columns)
    definitions = [sample.definition for sample in samples if sample.definition]
    if settings.tracker == "auto":
        tracker = find_common_tracker(*(definition.tracker for definition in definitions))
        settings = settings.model_copy(update={"tracker": tracker})
    if not definitions:
        _require_table_features(samples[0], settings)
    user_columns = definitions[0].extra_columns if definitions else samples[0].column_names
    candidates = list_candidate_features(settings, user_columns)
    candidates = _drop_unavailable_members(candidates, samples, settings)
    if set(candidates).isdisjoint(user_columns):
        settings = settings.model_copy(
            update={"features": _canonicalize_features(settings.features)}
        )
    definition = merge_definitions(samples, candidates)
    settings = _resolve_match(samples, definition, settings)
    return TrainingInputs(samples, settings, candidates, definition)


def open_model_inputs(
    inputs: Inputs, features: Sequence[str], settings: TrainingSettings
) -> TrainingInputs:
    """Open the inputs of a model that was trained elsewhere, and so has fixed `features`."""
    settings = settings.model_copy(update={"features": tuple(features)})
    samples = open_samples(inputs, settings.columns)
    definition = merge_definitions(samples, features)
    settings = _resolve_match(samples, definition, settings)
    return TrainingInputs(samples, settings, list(features), definition)
