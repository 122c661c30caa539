"""A description of one input file, with the cutflow of its first entries."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from shapcore.errors import InputError
from shapcore.runtime.config.loading import ConfigSource, load_config
from toptag.extraction.cutflow import Cutflow, ShardCounts, describe_cuts
from toptag.extraction.jet_settings import resolve_jet_settings
from toptag.extraction.plan import make_reader
from toptag.io.discovery import find_files
from toptag.io.errors import DamagedFileError, UnusableFileError
from toptag.io.opening import open_source
from toptag.io.records import GeneratorRecord
from toptag.io.sources import Source
from toptag.jets.geometry import compute_kinematics
from toptag.jets.selection import SelectedJets
from toptag.jets.truth import find_decay_quarks
from toptag.settings import ExtractionSettings, JetSettings

_MAX_ENTRIES = 2000
_MAX_MATCHED_JETS = 10
_TRACKER_DESCRIPTIONS = {
    "particle_flow": "particle flow, but no smeared impact parameters",
    "displacement": "particle flow, with smeared impact parameters",
}


@dataclass(frozen=True)
class Inspection:
    """The result of `inspect_file`, which prints as the report of `toptag inspect`.

    Attributes:
        file: The file's name.
        details: Descriptions of its format, size, columns, tracker information and truth.
        cutflow: The cutflow of its first entries, if those could be read.
        problem: Why it cannot be used, and the fix; None if it can.
    """

    file: str
    details: dict[str, str] = field(default_factory=dict)
    cutflow: Cutflow | None = None
    problem: str | None = None

    @property
    def usable(self) -> bool:
        """Whether `extract_features` accepts the file, with these settings."""
        return self.problem is None

    def __str__(self) -> str:
        lines = [self.file, *(f"  {key + ':':<10}{value}" for key, value in self.details.items())]
        lines += [self.cutflow.format_table()] if self.cutflow else []
        return "\n".join([*lines, "usable" if self.usable else f"not usable: {self.problem}"])


def _describe_truth(selected: SelectedJets, record: GeneratorRecord | None) -> str:
    truth, subject = selected.columns, f"{selected.jets.size:,} jets"
    if record is not None:
        entries = selected.columns["entry"][:_MAX_MATCHED_JETS]
        kinematics = compute_kinematics(selected.jets)
        truth = find_decay_quarks(record, entries, kinematics, compiled=False).columns
        subject = f"the first {len(entries)} jets"
    return f"decay quarks for {np.isfinite(truth['max_quark_dr']).sum():,} of {subject}"


def _inspect_source(source: Source, requested: JetSettings) -> Inspection:
    explicit_keys = requested.model_fields_set
    jets = resolve_jet_settings(source, requested, explicit_keys)
    reader = make_reader(source, jets, explicit_keys, label=None)
    # FastJet and uncompiled matching avoid the seconds that compiling the kernels would take.
    reader = replace(reader, selector=replace(reader.selector, use_fastjet=True))
    counts, details, entry_count = ShardCounts(), dict(source.details), 0
    if source.tracker in _TRACKER_DESCRIPTIONS:
        details["tracker"] = _TRACKER_DESCRIPTIONS[source.tracker]
    if source.extra_columns:
        details["extra"] = ", ".join(source.extra_columns)
    if source.jet_settings:
        details["found by"] = ", ".join(f"{k}={v}" for k, v in source.jet_settings.items())
    if source.entry_count:
        batch = next(reader.read_batches(range(min(source.entry_count, _MAX_ENTRIES))))
        entry_count = batch.particles.size if batch.list_counts is None else len(batch.list_counts)
        selected = reader.select_jets(replace(batch, record=None))
        counts = ShardCounts.from_jets(selected)
        if selected.jets.size:
            details["truth"] = _describe_truth(selected, batch.record)
    file = reader.make_file_count(counts)
    cutflow = Cutflow(cuts=describe_cuts(reader.selector), files=[file])
    is_partial = entry_count < source.entry_count
    if is_partial:
        details["sample"] = f"the first {entry_count:,} entries"
    # Later entries may pass the cuts that rejected all of the first.
    may_have_jets = file.jets or (is_partial and file.passed["constituents"])
    problem = (
        None if may_have_jets else cutflow.explain_empty_file(file, source.suggest_fix_if_empty())
    )
    return Inspection(source.display_name, details, cutflow, problem)


def inspect_file(
    file: str | os.PathLike[str],
    *,
    config: ExtractionSettings | ConfigSource = None,
    overrides: Mapping[str, Any] | None = None,
) -> Inspection:
    """Describe a file's format and content, and the cutflow of its first entries.

    Args:
        file: A path or a URL, as for `extract_features`.
        config: A YAML file or a mapping, as for `extract_features`.
        overrides: Settings that replace the config's, as `{"jets.radius": 0.8}`.

    Returns:
        The description. For a damaged or unusable file, its `problem` is set.

    Raises:
        InputError: If the file is missing, or is not in a supported format.
    """
    settings = load_config(ExtractionSettings, config, overrides)
    name, *others = find_files(file)
    if others:
        raise InputError(f"{file}: names {len(others) + 1:,} files; give one, such as {name}")
    try:
        source = open_source(name, settings.jets, settings.columns)
    except (DamagedFileError, UnusableFileError) as error:
        return Inspection(name, getattr(error, "details", {}), problem=str(error))
    try:
        return _inspect_source(source, settings.jets)
    except InputError as error:
        return Inspection(name, source.details, problem=str(error))
