"""The feature tables and taggers that the studies share, each computed once and kept on disk."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import pandas as pd

from shapcore.runtime.config.loading import load_config
from shapcore.runtime.execution.executor import Executor
from shapcore.runtime.files import hash_json
from shapcore.runtime.run_directory import RunDirectory
from toptag.explanation.phase_space import PhaseSpace
from toptag.extraction.api import extract_features
from toptag.extraction.definition import FeatureDefinition
from toptag.extraction.samples import merge_definitions, open_samples, read_unique_jets
from toptag.generation.api import generate_events
from toptag.settings import ExtractionSettings
from toptag.studies.settings import NOMINAL, StudySample, StudySettings
from toptag.studies.taggers import StudyTagger, TaggerRequest, read_tagger, write_tagger
from toptag.training.datasets import Splits, make_splits
from toptag.training.selection import list_candidate_features, rank_features
from toptag.training.settings import ALL_LABELS, DEFAULT_SIGNAL, TrainingSettings

_KEY_LENGTH = 16


def _compute_key(*content: Any) -> str:
    return hash_json(content)[:_KEY_LENGTH]


@dataclass(frozen=True)
class Case:
    """The feature table of some samples under some jet settings.

    Attributes:
        table: A row for each jet.
        extraction: The settings that were requested.
        definition: The settings that were applied.
        key: The digest of the jets.
        has_vetoed_jets: Whether the muon veto removed any jet.
    """

    table: pd.DataFrame
    extraction: ExtractionSettings
    definition: FeatureDefinition
    key: str
    has_vetoed_jets: bool
    _splits: dict[tuple[str, float | None], Splits] = field(default_factory=dict, init=False)

    def get_splits(self, training: TrainingSettings) -> Splits:
        """Return the splits, which taggers with the same background and matching share."""
        selection = training.background, training.match
        if selection not in self._splits:
            self._splits[selection] = make_splits(self.table, training)
        return self._splits[selection]

    def find_phase_space(self, match: float | None = None) -> PhaseSpace:
        jet_pt = self.table["jet_pt"].to_numpy()
        return PhaseSpace.from_jets(self.definition.settings.jets, jet_pt, match)


@dataclass
class StudyContext:
    """Extracts features and trains taggers on demand, in the directory `run`."""

    settings: StudySettings
    run: RunDirectory
    executor: Executor
    _variations: dict[str, Case] = field(default_factory=dict)

    @cached_property
    def nominal(self) -> Case:
        """The main samples, with every feature that a study may use."""
        settings = self.settings
        trainings = [
            settings.training.model_copy(update={"features": choice, "grooming": "both"})
            for choice in ("combined", *settings.grid.sets, settings.shown)
        ]
        return self._extract(
            settings.samples, settings.extraction, {}, [*trainings, settings.training]
        )

    @cached_property
    def training(self) -> TrainingSettings:
        """The settings of the reference tagger, with `match` and `tracker` resolved."""
        definition = self.nominal.definition
        training = self.settings.training.with_default_match(definition.settings.jets.radius)
        if training.tracker == "auto":
            return training.model_copy(update={"tracker": definition.tracker})
        return training

    @cached_property
    def reference(self) -> StudyTagger:
        """The reference tagger, trained on the main samples."""
        return self.train_tagger(self.training, self.nominal)

    def derive_training(self, **changes: Any) -> TrainingSettings:
        return self.training.model_copy(update=changes)

    def get_case(self, name: str) -> Case:
        """Return the main samples, or those of the variation `name`."""
        if name == NOMINAL:
            return self.nominal
        if name not in self._variations:
            variation = self.settings.variations[name]
            extraction = self.get_case(variation.trained_on).extraction
            self._variations[name] = self._extract(
                variation.samples, extraction, variation.jets, [self.training]
            )
        return self._variations[name]

    def extract_with_jets(self, features: str | Sequence[str], **jets: Any) -> Case:
        """Extract the reference tagger's samples again, with changes to the jet settings."""
        training = self.derive_training(features=features)
        labels = (None, DEFAULT_SIGNAL, *training.background_labels)
        samples = [
            sample
            for sample in self.settings.samples
            if training.background == ALL_LABELS or sample.label in labels
        ]
        return self._extract(samples, self.settings.extraction, jets, [training])

    def extract_without_muon_veto(self) -> Case | None:
        """Return those samples without the muon veto, or None if it removed no jet."""
        if not self.nominal.has_vetoed_jets:
            return None
        return self.extract_with_jets("combined", muon_veto=False)

    def train_tagger(self, training: TrainingSettings, case: Case) -> StudyTagger:
        return self.train_taggers([TaggerRequest(training)], case)[0]

    def train_taggers(self, requests: Sequence[TaggerRequest], case: Case) -> list[StudyTagger]:
        """Return a tagger for each request. Those that are not yet on disk train in parallel."""
        requests = self._list_reduced_features(requests, case)
        keys = (_compute_key(case.key, s.model_dump(mode="json"), flag) for s, flag in requests)
        paths = [self.run.path / "taggers" / f"{key}.npz" for key in keys]
        splits = {request.settings: case.get_splits(request.settings) for request in requests}
        core_count = self.executor.core_count
        if missing_count := sum(not path.exists() for path in paths):
            threads = 1 if self.executor.is_cluster else max(1, core_count // missing_count)
            tasks = dict(zip(paths, requests, strict=True))
            write_shard = partial(write_tagger, splits, threads)
            self.executor.map_shards(write_shard, tasks, "Training taggers", threads=True)
        return [
            read_tagger(path, splits[request.settings], core_count)
            for path, request in zip(paths, requests, strict=True)
        ]

    def _list_reduced_features(
        self, requests: Sequence[TaggerRequest], case: Case
    ) -> list[TaggerRequest]:
        """Replace the set `reduced` by its features, ranked with the shared `combined` taggers."""
        reduced = [request for request in requests if request.settings.choices == ["reduced"]]
        if not reduced:
            return list(requests)
        combined = self.train_taggers([_with_features(r, "combined") for r in reduced], case)
        replacements = {}
        for request, tagger in zip(reduced, combined, strict=True):
            validation = case.get_splits(request.settings).validation
            names = rank_features(tagger.booster, validation, self.executor.core_count)
            leading = tuple(names[: request.settings.reduced_size])
            replacements[request] = _with_features(request, leading)
        return [replacements.get(request, request) for request in requests]

    def _extract(
        self,
        samples: Iterable[StudySample],
        base: ExtractionSettings,
        jets: Mapping[str, Any],
        trainings: Sequence[TrainingSettings],
    ) -> Case:
        """Extract the features of `trainings`, with the changes `jets` to the settings `base`."""
        names = [name for training in trainings for name in list_candidate_features(training)]
        # As a set, `extended` gains the tracker's features if the files have them.
        sets = ["extended" for training in trainings if "extended" in training.choices]
        changes = {f"jets.{key}": value for key, value in jets.items()}
        changes["features.names"] = list(dict.fromkeys([*names, *sets]))
        extraction = load_config(ExtractionSettings, base, changes)
        workers: dict[str, Any] = {
            "jobs": self.executor.core_count,
            "scheduler": self.executor.client,
        }
        results = []
        for sample in samples:
            if sample.generate:
                generate_events(sample.generate, Path(sample.files[0]), **workers)
            key = _compute_key(sample.model_dump(mode="json"), extraction.model_dump(mode="json"))
            directory = self.run.path / "features" / f"{Path(sample.files[0]).stem}-{key}"
            results.append(
                extract_features(
                    sample.files, directory, label=sample.label, config=extraction, **workers
                )
            )
        opened = open_samples([result.path for result in results])
        definition = merge_definitions(opened, names)
        assert definition, "a feature directory has a definition"
        counts = [result.cutflow.passed for result in results]
        has_vetoed_jets = any(
            passed["muon"] < passed["pt"] for passed in counts if "muon" in passed
        )
        key = _compute_key([sample.digest for sample in opened])
        return Case(read_unique_jets(opened), extraction, definition, key, has_vetoed_jets)


def _with_features(request: TaggerRequest, features: str | tuple[str, ...]) -> TaggerRequest:
    return request._replace(settings=request.settings.model_copy(update={"features": features}))
