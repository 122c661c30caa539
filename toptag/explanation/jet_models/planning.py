"""The extraction plan of a command that runs a model on the jets of some files."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from typing import Annotated

from pydantic import Field

from shapcore.errors import InputError
from shapcore.runtime.config.fields import Integer, Nullable, Settings
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.tagger_model import TaggerModel
from toptag.extraction.plan import ExtractionPlan
from toptag.settings import (
    CLUSTERING_KEYS,
    ColumnSettings,
    ExtractionSettings,
    FeatureSettings,
    JetSettings,
)

# Each shard decodes the whole block (a Parquet row group) that contains it.
_MAX_SHARDS_PER_BLOCK = 100


class ModelInputSettings(Settings):
    """Which jets a model is given."""

    jets: JetSettings = JetSettings()
    """How jets are found and cut. For a toptag tagger, the defaults are its own settings."""
    columns: ColumnSettings = ColumnSettings()
    """The columns of ready-made jets."""
    max_entries: Nullable[Annotated[Integer, Field(ge=1)]] = None
    """Read only this many entries from the start of each file."""
    extrapolate: bool = False
    """Accept jets outside the pT range of a toptag tagger."""
    skip_damaged: bool = False
    """Omit a truncated or corrupted file, and record it, instead of stopping."""
    shard_size: Nullable[Annotated[Integer, Field(ge=1, le=50_000)]] = None
    """The entries per shard; by default enough for about 4,000 evaluations of the model."""


def _list_taggers(models: Sequence[JetModel]) -> list[TaggerModel]:
    """Return those `models` that are toptag taggers with a known jet definition."""
    return [m for m in models if isinstance(m, TaggerModel) and m.extraction.jets.is_defined]


def make_extraction_settings(
    models: Sequence[JetModel],
    settings: ModelInputSettings,
    features: FeatureSettings,
    default_shard_size: int,
) -> ExtractionSettings:
    """Return the settings to read with. Events are clustered as for the first tagger, if any."""
    jets = settings.jets
    if taggers := _list_taggers(models):
        # The tagger's values are not marked as set, so that they apply to events only.
        defaults = taggers[0].extraction.jets.model_dump(exclude={"energy_scale"})
        explicit = jets.model_dump(exclude_unset=True)
        jets = JetSettings.model_construct(set(explicit), **defaults | explicit)
    return ExtractionSettings(
        jets=jets,
        features=features,
        columns=settings.columns,
        skip_damaged=settings.skip_damaged,
        shard_size=settings.shard_size or default_shard_size,
    )


def require_same_jets(models: Sequence[JetModel], plan: ExtractionPlan, jets: JetSettings) -> None:
    """Reject a clustering that may differ from a tagger's. `jets` are the user's settings."""
    event_file = next((source for source in plan.sources if source.has_events), None)
    for model in models:
        is_undefined = isinstance(model, TaggerModel) and model not in _list_taggers(models)
        if event_file and is_undefined and not set(CLUSTERING_KEYS) <= jets.model_fields_set:
            raise InputError(
                f"{event_file.name}: has events, but {model.name} was trained on jets of unknown "
                "definition; --set jets.algorithm, jets.radius and jets.constituents to it"
            )
    for tagger, key in product(_list_taggers(models), CLUSTERING_KEYS):
        actual, expected = getattr(plan.settings.jets, key), getattr(tagger.extraction.jets, key)
        if actual not in (None, expected) and not tagger.extrapolate:
            raise InputError(
                f"{plan.sources[0].name}: jets.{key} is {actual}, but {tagger.name} was trained "
                f"with {expected}; give such jets, or pass --extrapolate"
            )


def limit_shards(plan: ExtractionPlan, max_entries: int | None) -> ExtractionPlan:
    """Return `plan` for the first `max_entries` of each input, with shards smaller than a block."""
    readers = {}
    for index, reader in plan.readers.items():
        entry_count = min(reader.source.entry_count, max_entries or reader.source.entry_count)
        min_size = min(reader.source.min_shard_size, entry_count) // _MAX_SHARDS_PER_BLOCK
        source = replace(reader.source, entry_count=entry_count, min_shard_size=min_size)
        readers[index] = replace(reader, source=source)
    return replace(plan, readers=readers)
