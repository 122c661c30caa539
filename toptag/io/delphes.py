"""Delphes trees, full or skimmed, as a source of events."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from toptag.io.delphes_events import COLLECTIONS, DelphesEvents, list_momentum_branches
from toptag.io.errors import UnusableFileError
from toptag.io.formats import ROOT
from toptag.io.keys import NO_EVENT_NUMBER
from toptag.io.mapping import find_extra_columns
from toptag.io.records import Batch, split_range
from toptag.io.root import DELPHES_TREE, Tree
from toptag.io.sources import ReadOptions, Source, get_table_fields
from toptag.settings import AUTO, ColumnSettings

_KIND_NAMES = {"towers": "towers", "eflow": "particle flow", "particles": "generator particles"}
_WEIGHT_BRANCH, _NUMBER_BRANCH = "Event.Weight", "Event.Number"
_BATCH_BYTES = 2_000_000  # of the largest branch; a batch needs about 50 times as much memory
_PROBED_EVENT_COUNT = 20


def is_delphes(tree: Tree) -> bool:
    branches = (name for collection in COLLECTIONS for name in list_momentum_branches(collection))
    return tree.key == DELPHES_TREE or any(map(tree.has_branches, branches))


def _list_phi_branches(tree: Tree) -> list[str]:
    """Return one branch of each collection that the tree has."""
    return [f"{name}.Phi" for name in COLLECTIONS if tree.has_branches(f"{name}.Phi")]


def _read_first_events(tree: Tree) -> DelphesEvents:
    return DelphesEvents(tree, range(min(tree.entry_count, _PROBED_EVENT_COUNT)))


def _suggest_constituents(events: DelphesEvents, unusable_kind: str) -> str:
    for kind, description in _KIND_NAMES.items():
        is_available = kind != unusable_kind and not events.find_missing_content(kind)
        if is_available and events.read_constituents(kind)[0].pt.any():
            return f"this file has {description}: set jets.constituents={kind}"
    return (
        "fill and write Tower, or the three EFlow branches, in the Delphes card's TreeWriter, "
        "and keep them in a skim"
    )


@dataclass(frozen=True, kw_only=True)
class DelphesSource(Source):
    constituents: str
    weight_branch: str = _WEIGHT_BRANCH
    has_events: bool = True

    def _read_batch(self, events: DelphesEvents, options: ReadOptions) -> Batch:
        particles, index = events.read_constituents(self.constituents)
        columns = {
            "event": events.compute_keys(),
            "event_number": events.read_first_values(_NUMBER_BRANCH, NO_EVENT_NUMBER),
            "weight": events.read_first_values(self.weight_branch, 1.0),
        }
        for branch, name in options.extra_columns.items():
            columns[name] = events.read_first_values(branch, np.nan)
        attributes = {}
        if options.with_attributes:
            attributes = events.read_attributes(self.constituents, index)
        return Batch(
            events.entries.start,
            particles,
            columns,
            is_muon=events.flag_muons(self.constituents, index),
            record=events.read_record(options.truth_pid),
            flow=events.read_flow() if options.with_flow else None,
            attributes=attributes,
        )

    def read(self, entries: range, options: ReadOptions) -> Iterator[Batch]:
        with self.open_table() as tree:
            tree.cache_stop = entries.stop
            max_bytes = max(1, *map(tree.get_byte_count, _list_phi_branches(tree)))
            for part in split_range(entries, max(1, _BATCH_BYTES * self.entry_count // max_bytes)):
                yield self._read_batch(DelphesEvents(tree, part), options)

    def read_weights(self, entries: range) -> np.ndarray:
        with self.open_table() as tree:
            return DelphesEvents(tree, entries).read_first_values(self.weight_branch, 1.0)

    def suggest_fix_if_empty(self) -> str:
        if not self.entry_count:
            return "give another file, or loosen the cuts of the skim"
        with self.open_table() as tree:
            hint = _suggest_constituents(_read_first_events(tree), self.constituents)
        return f"it holds no {_KIND_NAMES[self.constituents]}; {hint}"


def _describe_missing_branches(events: DelphesEvents, weight_branch: str, truth_pid: int) -> str:
    """Return how the results differ from those of the file from which this one was skimmed."""
    effects = []
    if weight_branch and not events.has_branches(weight_branch):
        effects.append(f"without {weight_branch}, all weights are 1")
    if missing := events.list_missing_truth_branches(truth_pid):
        effects.append(f"without {', '.join(missing)}, jets may have no truth")
    return "; ".join([*effects, "keep these in the skim"]) if effects else ""


def open_delphes(
    tree: Tree, constituents: str, columns: ColumnSettings, muon_veto: bool, truth_pid: int
) -> DelphesSource:
    """Return the source, or raise `UnusableFileError` if the tree lacks a required branch."""
    details = {
        "format": f"Delphes ROOT, tree {tree.key}",
        "events": f"{tree.entry_count:,}",
        "branches": ", ".join(name for name in tree.top_level_names if not name.endswith("_size")),
    }
    fields = get_table_fields(ROOT, tree)
    fields.update(details=details, constituents=constituents)
    if not tree.entry_count:  # a skim that no event passed may also lack its branches
        return DelphesSource(**fields)

    def reject(cause: str) -> UnusableFileError:
        return UnusableFileError(f"{tree.file_name}: {cause}", details)

    events = _read_first_events(tree)
    if cause := events.find_missing_content(constituents):
        raise reject(f"{cause}; {_suggest_constituents(events, constituents)}")
    if muon_veto and (missing := events.list_missing_muon_branches(constituents)):
        raise reject(
            f"without {', '.join(missing)}, muons cannot be vetoed; keep these in the skim, "
            "or set jets.muon_veto=false"
        )
    for key in columns.model_dump(exclude_defaults=True, exclude={"extra", "weight"}):
        if getattr(columns, key) not in (None, "GeV"):
            raise reject(f"columns.{key} does not apply to Delphes events; remove it")
    weight_branch = _WEIGHT_BRANCH if columns.weight == AUTO else columns.weight or ""
    if columns.weight not in (AUTO, None) and not tree.has_branches(weight_branch):
        raise reject(f"has no branch {weight_branch}; correct columns.weight")
    if caveat := _describe_missing_branches(events, weight_branch, truth_pid):
        details["caveat"] = caveat
    return DelphesSource(
        **fields,
        weight_branch=weight_branch,
        tracker=events.detect_tracker(),
        min_shard_size=tree.get_min_shard_size(_list_phi_branches(tree)[0]),
        extra_columns=find_extra_columns(tree, columns.extra, defaults=(), max_ndim=2),
    )
