"""Reading any input as the features of a trained tagger, after checking that it fits the tagger."""

import math
import os
from collections.abc import Iterator, Mapping, Sequence
from copy import replace
from dataclasses import dataclass
from itertools import batched
from pathlib import Path
from typing import Any

import pandas as pd

from shapcore.errors import InputError
from shapcore.runtime.config.loading import load_config
from shapcore.runtime.config.normalization import normalize_key
from shapcore.runtime.execution.executor import Executor
from shapcore.runtime.files import list_paths
from shapcore.runtime.progress import console
from toptag.extraction.definition import FeatureDefinition
from toptag.extraction.feature_directory import read_in_batches
from toptag.extraction.plan import ExtractionPlan, plan_features
from toptag.extraction.runner import write_scratch_shards
from toptag.extraction.samples import Sample, SampleInput, open_sample, open_samples
from toptag.features.sets import require_tracker
from toptag.io.records import JET_COLUMNS
from toptag.io.roles import match_column
from toptag.settings import CLUSTERING_KEYS, ExtractionSettings, JetSettings, TableColumns
from toptag.training.inputs import Inputs
from toptag.training.tagger import Tagger

_FREE_KEYS = (
    "jets.energy_scale", "jets.pt_min", "jets.pt_max", "columns", "skip_damaged", "shard_size",
)  # fmt: skip
_PT_WINDOW_KEYS = ("pt_min", "pt_max")
_BATCHES_PER_TABLE = 8  # each table is matched against all known jets, so tables should be few


def list_input_items(inputs: Inputs) -> list[SampleInput]:
    items = [inputs] if isinstance(inputs, str | os.PathLike | pd.DataFrame) else list(inputs)
    return [item if isinstance(item, pd.DataFrame) else list_paths(item)[0] for item in items]


def _load_settings(tagger: Tagger, overrides: Mapping[str, Any]) -> ExtractionSettings:
    """Return the tagger's extraction settings, with those `overrides` that it allows."""
    allowed_keys, defaults = list(_FREE_KEYS), {}
    if tagger.extraction and not tagger.extraction.jets.is_defined:
        allowed_keys.append("jets")
        if pt_range := tagger.domain.pt_range:
            defaults = {
                "jets.pt_min": math.floor(pt_range[0]),
                "jets.pt_max": math.ceil(pt_range[1]),
            }
    for key in map(normalize_key, overrides):
        if key not in allowed_keys and key.partition(".")[0] not in allowed_keys:
            raise InputError(
                f"--set {key}: the tagger fixes its jets and features; only "
                f"{', '.join(_FREE_KEYS)} can be set"
            )
    settings = load_config(ExtractionSettings, tagger.extraction, defaults)
    return load_config(ExtractionSettings, settings, overrides)


@dataclass(frozen=True)
class InputReader:
    """Opens and reads inputs for one tagger.

    Attributes:
        tagger: The tagger.
        settings: Its extraction settings, with the user's overrides.
        columns: The columns to read, besides the standard ones.
        overridden_jet_keys: The `jets` settings that the user gave. Each is applied to every input
            or refused, whereas the tagger's own apply to events only.
    """

    tagger: Tagger
    settings: ExtractionSettings
    columns: list[str]
    overridden_jet_keys: set[str]

    @classmethod
    def from_tagger(
        cls, tagger: Tagger, overrides: Mapping[str, Any], extrapolate: bool
    ) -> InputReader:
        settings = _load_settings(tagger, overrides)
        selection_columns = [] if extrapolate else tagger.training.selection_columns
        columns = list(dict.fromkeys([*tagger.columns, *selection_columns]))
        keys = set(load_config(ExtractionSettings, None, overrides).jets.model_fields_set)
        energy_scale = (tagger.extraction or ExtractionSettings()).jets.energy_scale
        if settings.jets.energy_scale == energy_scale:
            keys.discard("energy_scale")
        return cls(tagger, settings, columns, keys)

    def open_inputs(self, inputs: Inputs, out: Path) -> list[Sample | ExtractionPlan]:
        """Return each distinct table, and a plan for each sequence of event or jet files."""
        parts: list[Sample | list[str]] = []
        for item in list_input_items(inputs) or list_paths([]):
            sample = self._open_sample(item)
            if sample is None and parts and isinstance(parts[-1], list):
                parts[-1].append(str(item))
            elif sample is None:
                parts.append([str(item)])
            elif not any(
                isinstance(part, Sample) and part.digest == sample.digest for part in parts
            ):
                parts.append(sample)
        return [self._plan_files(part, out) if isinstance(part, list) else part for part in parts]

    def _open_sample(self, item: SampleInput) -> Sample | None:
        columns = self.settings.columns
        # A tagger without extraction settings cannot use constituents, which open_samples rejects.
        sample = open_sample(item, columns) if self.tagger.extraction else open_samples(item)[0]
        if sample is None:
            return None
        if self.overridden_jet_keys:
            raise InputError(
                f"{sample.name}: holds features, to which jets.{min(self.overridden_jet_keys)} "
                "cannot be applied; to cut jets or to scale energies, give the events"
            )
        if sample.definition:
            self._require_same_definition(sample.definition, sample.name)
            require_tracker(self.tagger.features, sample.definition.tracker, sample.name)
        elif self.tagger.extraction:
            self._require_feature_columns(sample)
        roles = self._choose_roles(sample)
        return replace(sample, flat_tables=[replace(t, roles=roles) for t in sample.flat_tables])

    def _require_feature_columns(self, sample: Sample) -> None:
        for name in self.tagger.features:
            if not match_column(name, sample.column_names, sample.name):
                raise InputError(
                    f"{sample.name}: has no column {name!r}, and no constituents under known "
                    "names; add the column, or repeat the --set columns.* of `toptag features`"
                )

    def _choose_roles(self, sample: Sample) -> TableColumns:
        """Return the overridden roles, and otherwise those of training that `sample` has."""
        roles = {}
        for role, name in self.tagger.training.columns:
            if role in self.settings.columns.model_fields_set:
                roles[role] = getattr(self.settings.columns, role)
            elif name is None or match_column(name, sample.column_names, sample.name):
                roles[role] = name
        return TableColumns(**roles)

    def _require_same_definition(self, definition: FeatureDefinition, origin: str) -> None:
        """Compare all but the pT window. The jets' actual pT is checked against the domain."""
        if expected := self.tagger.definition:
            window = {key: getattr(expected.settings.jets, key) for key in _PT_WINDOW_KEYS}
            jets = definition.settings.jets.model_copy(update=window)
            settings = definition.settings.model_copy(update={"jets": jets})
            expected.require_same(replace(definition, settings=settings), origin, "the tagger")

    def _plan_files(self, files: list[str], out: Path) -> ExtractionPlan:
        self.tagger.require_observables()
        names = [name for name in self.columns if name not in JET_COLUMNS]
        settings = load_config(ExtractionSettings, self.settings, {"features.names": names})
        jets = JetSettings.model_construct(self.overridden_jet_keys, **dict(settings.jets))
        plan = plan_features(files, out, None, settings.model_copy(update={"jets": jets}))
        plan.require_undamaged()
        for source in plan.sources:
            if source.has_events and not settings.jets.is_defined:
                options = " ".join(f"--set jets.{key}=..." for key in CLUSTERING_KEYS)
                raise InputError(
                    f"{source.name}: holds events, but the tagger was trained on ready-made jets "
                    f"of unknown definition; give jets, or state that definition with {options}"
                )
        self._require_same_definition(plan.definition, files[0])
        return plan

    def read_tables(
        self, parts: Sequence[Sample | ExtractionPlan], scratch: Path, executor: Executor
    ) -> Iterator[pd.DataFrame]:
        """Yield all rows in input order. Features of files are computed in `scratch`."""
        for part in parts:
            if isinstance(part, ExtractionPlan):
                cutflow, shards = write_scratch_shards(part, scratch, executor)
                console.print(str(cutflow))
            elif not (shards := list(part.shards)):
                yield part.read(self.columns)
            batches = read_in_batches(shards, self.columns)
            for tables in batched(batches, _BATCHES_PER_TABLE, strict=False):
                yield pd.concat(tables, ignore_index=True)
