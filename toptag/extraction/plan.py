"""The plan of an extraction: the inputs, the settings that apply to them, and their shards."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from shapcore.errors import InputError
from shapcore.runtime.config.fields import Settings
from shapcore.runtime.files import PathOrPaths, hash_json
from shapcore.runtime.progress import console
from toptag.extraction.definition import FeatureDefinition
from toptag.extraction.inputs import compute_weight_scale, open_inputs
from toptag.extraction.jet_settings import make_selector, resolve_jet_settings
from toptag.extraction.shards import JetReader, Shard
from toptag.extraction.tasks import CONSTITUENTS_TASK, JetTask, make_feature_task
from toptag.features.calculator import FeatureCalculator
from toptag.features.sets import expand_column_names, is_feature_name, require_tracker
from toptag.io.errors import DamagedFileError
from toptag.io.formats import is_url
from toptag.io.records import JET_COLUMNS, Tracker, find_common_tracker, split_range
from toptag.io.sources import ReadOptions, Source
from toptag.jets.truth import TRUTH_PARTICLES, find_truth_particle
from toptag.settings import (
    ColumnSettings,
    ExtractionSettings,
    FeatureSettings,
    JetSettings,
    canonicalize_label,
)


class ExtractionRecord(Settings):
    """Everything besides the inputs that determines the shards, as the manifest stores it.

    `skip_damaged` is not part of it, so that a stopped run can resume with that setting.
    """

    jets: JetSettings
    features: FeatureSettings
    shard_size: int
    label: str | None
    observables: dict[str, str]
    tracker: Tracker
    columns: ColumnSettings = ColumnSettings()
    cross_section: float | None = None
    weight_scale: float = 1.0
    extra_columns: tuple[str, ...] = ()
    event_jets: JetSettings | None = None  # those of the events, if ready-made jets are among them


@dataclass(frozen=True)
class ExtractionPlan:
    """What to compute for which jets. `toptag.extraction.runner` executes it.

    Attributes:
        settings: The settings, whose `jets` are those that all inputs satisfy.
        readers: The reader of each usable input, by its index among all files.
        record: What the manifest stores.
        task: What to compute for each jet.
        damaged: The error of each file that was found damaged when it was opened.
        duplicates: For each repeated file, the name under which it is read.
    """

    settings: ExtractionSettings
    readers: dict[int, JetReader]
    record: ExtractionRecord
    task: JetTask = CONSTITUENTS_TASK
    damaged: tuple[DamagedFileError, ...] = ()
    duplicates: dict[str, str] = field(default_factory=dict)

    @property
    def sources(self) -> list[Source]:
        return [reader.source for reader in self.readers.values()]

    @property
    def digests(self) -> dict[str, str]:
        """The digest of each input, by name."""
        return {source.display_name: source.digest for source in self.sources}

    @property
    def definition(self) -> FeatureDefinition:
        record = self.record
        settings = ExtractionSettings(jets=record.jets, features=record.features)
        return FeatureDefinition(
            settings, record.observables, record.tracker, extra_columns=record.extra_columns
        )

    def require_undamaged(self) -> None:
        """Raise the error of the first damaged file, unless `skip_damaged` is set."""
        if self.damaged and not self.settings.skip_damaged:
            raise self.damaged[0]

    def list_shards(self, directory: Path, salt: str = "") -> dict[int, dict[Path, Shard]]:
        """Return the shards of each input, by paths that sort in input order.

        A path contains the input's digest, hashed with `salt` and the input's name if that is set.
        """
        shards = {}
        for index, reader in self.readers.items():
            source = reader.source
            tag = hash_json([salt, source.digest, source.display_name]) if salt else source.digest
            size = max(self.settings.shard_size, source.min_shard_size)
            shards[index] = {
                directory / f"part-{index:06}-{number:06}-{tag[:12]}.parquet": Shard(
                    reader, entries, self.task, self.settings.skip_damaged
                )
                for number, entries in enumerate(split_range(range(source.entry_count), size))
            }
        return shards


def _map_extra_columns(sources: Sequence[Source]) -> dict[str, str]:
    """Return the output name of each extra column that all `sources` have."""
    names = sources[0].extra_columns if sources else ()
    reserved = (*JET_COLUMNS, "pt", "eta", "phi")
    return {
        name: f"input_{name}" if name in reserved or is_feature_name(name) else name
        for name in names
        if all(name in source.extra_columns for source in sources)
    }


def make_reader(
    source: Source, jets: JetSettings, explicit_keys: Collection[str], label: str | None
) -> JetReader:
    """Return the reader of `source`. `jets` are the result of `resolve_jet_settings`."""
    particle = find_truth_particle(label) or "top"
    location = source.name if is_url(source.name) else str(Path(source.name).absolute())
    options = ReadOptions(
        truth_pid=TRUTH_PARTICLES[particle], first_jet_only=jets.select == "leading"
    )
    selector = make_selector(source, jets, explicit_keys, particle)
    return JetReader(source, location, selector, options, label)


def _merge_jet_settings(sources: Sequence[Source], requested: JetSettings) -> JetSettings:
    """Return the settings that all `sources` satisfy. Those with a known clustering must agree."""
    keys = requested.model_fields_set
    resolved = {s.name: resolve_jet_settings(s, requested, keys) for s in sources}
    blocks = list(resolved.values()) or [requested]
    if len({source.has_events for source in sources}) > 1:
        # `energy_scale` moves the pT window of ready-made jets, but not that of events.
        unscaled = requested.model_copy(update={"energy_scale": 1.0})
        resolved = {s.name: resolve_jet_settings(s, unscaled, keys) for s in sources}
    definitions = [
        (name, FeatureDefinition(ExtractionSettings(jets=jets)))
        for name, jets in resolved.items()
        if jets.is_defined
    ]
    for name, definition in definitions[1:]:
        definitions[0][1].require_same(definition, name, definitions[0][0])
    window = {}
    for key, choose_looser in (("pt_min", min), ("pt_max", max)):
        limits = [getattr(block, key) for block in blocks]
        window[key] = None if None in limits else choose_looser(limits)
    return JetSettings.from_common_values(blocks).model_copy(update=window)


def plan_jets(
    inputs: PathOrPaths, out: Path, label: str | None, settings: ExtractionSettings
) -> ExtractionPlan:
    """Open the inputs, and return the plan that lists the constituents of their selected jets.

    Args:
        inputs: Files, directories, globs or URLs.
        out: The output, which is never taken as an input.
        label: Replaces the files' own label.
        settings: The requested settings.
    """
    label = None if label is None else canonicalize_label(str(label))
    if label == "":
        raise InputError("the label is empty; give top, gluon, quark or a name of your own")
    opened = open_inputs(inputs, out, settings, label)
    sources, requested = opened.sources, settings.jets
    explicit_keys = requested.model_fields_set
    resolved = {i: resolve_jet_settings(s, requested, explicit_keys) for i, s in sources.items()}
    jets = _merge_jet_settings(list(sources.values()), requested)
    event_jets = next((resolved[i] for i, source in sources.items() if source.has_events), None)
    caveats = {s.details.get("caveat"): s.display_name for s in reversed(sources.values())}
    for caveat in filter(None, caveats):
        console.print(f"{caveats[caveat]}: {caveat}")

    nonempty = [source for source in sources.values() if source.entry_count]
    extra_columns = _map_extra_columns(nonempty)
    weight_scale = compute_weight_scale(opened, settings)
    readers = {}
    for index, source in sources.items():
        reader = make_reader(source, resolved[index], explicit_keys, label)
        options = replace(reader.options, extra_columns=extra_columns)
        readers[index] = replace(reader, options=options, weight_scale=weight_scale)
    settings = settings.model_copy(update={"jets": jets})
    record = ExtractionRecord(
        **settings.model_dump(exclude={"skip_damaged"}),
        label=label,
        observables={},
        # With tracker features for only some inputs, a tagger would learn their absence.
        tracker=find_common_tracker(*(source.tracker for source in nonempty)),
        weight_scale=weight_scale,
        extra_columns=tuple(extra_columns.values()),
        event_jets=None if jets.is_defined else event_jets,
    )
    return ExtractionPlan(
        settings, readers, record, damaged=opened.damaged, duplicates=opened.duplicates
    )


def plan_features(
    inputs: PathOrPaths, out: Path, label: str | None, settings: ExtractionSettings
) -> ExtractionPlan:
    """Return the plan that computes `settings.features`. The arguments are as for `plan_jets`.

    A name in `features.names` may also be an extra column of the inputs.
    """
    plan = plan_jets(inputs, out, label, settings)
    tracker, extra_columns = plan.record.tracker, plan.record.extra_columns
    names = [name for name in settings.features.names if name not in extra_columns]
    calculator = FeatureCalculator(names, settings.features, tracker)
    first_sources = {s.tracker: s for s in reversed(plan.sources) if s.entry_count}
    for source in first_sources.values():
        require_tracker(calculator.features, source.tracker, source.name)
    if any(set(expand_column_names(names, t)) > set(calculator.features) for t in first_sources):
        console.print(
            f"{first_sources[tracker].display_name}: lacks the particle flow or displaced tracks "
            "of other inputs, so no jet gets those features"
        )
    record = plan.record.model_copy(update={"observables": calculator.observables})
    return replace(plan, record=record, task=make_feature_task(calculator))
