"""Ready-made jets in a table of any format, read through a column mapping."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import awkward as ak
import numpy as np

from shapcore.errors import InputError
from shapcore.runtime.files import hash_json
from toptag.io.arrays import count_items, flatten_numbers
from toptag.io.column_table import ColumnTable
from toptag.io.discovery import parse_partitions
from toptag.io.errors import UnusableFileError
from toptag.io.formats import InputFormat
from toptag.io.jet_layout import JetLayout
from toptag.io.keys import hash_particle_lists
from toptag.io.mapping import (
    ATTRIBUTE_ROLES,
    LENGTH_ROLES,
    LINK_ROLES,
    ColumnMapping,
    find_extra_columns,
    resolve_mapping,
)
from toptag.io.records import (
    JETS_PER_BATCH,
    Batch,
    Constituents,
    ParticleFlow,
    Tracker,
    split_range,
)
from toptag.io.roles import convert_events, convert_labels
from toptag.io.sources import ReadOptions, Source, get_table_fields
from toptag.settings import AUTO, ColumnSettings

_MUON_PID = 13
_PROBED_ENTRY_COUNT = 20
_MAX_LISTED_COLUMNS = 60

type Arrays = Mapping[str, ak.Array]


@dataclass(frozen=True, kw_only=True)
class ReadyMadeSource(Source):
    mapping: ColumnMapping
    partitions: dict[str, str | None]
    is_toptag_output: bool

    def _list_constituent_columns(self, options: ReadOptions) -> dict[str, str]:
        """Return the required per-constituent columns by role. A type flag is its own role."""
        skipped = set(ATTRIBUTE_ROLES) - {"pid"}
        skipped |= {name for name, pid in self.mapping.pid_flags.items() if pid != _MUON_PID}
        if options.with_flow:
            skipped -= {"charge", "d0", "d0_error"}
        columns = self.mapping.constituent_columns | {name: name for name in self.mapping.pid_flags}
        return {k: v for k, v in columns.items() if options.with_attributes or k not in skipped}

    def _require_equal_lengths(self, start: int, lists: Arrays) -> None:
        first, *others = lists
        for name in others:
            for axis in range(1, lists[first].ndim):
                differs = count_items(lists[name], axis) != count_items(lists[first], axis)
                if differs.any():
                    rows = JetLayout.from_lists(lists[first]).rows if axis > 1 else None
                    row = differs.argmax() if rows is None else rows[differs.argmax()]
                    raise InputError(
                        f"{self.name}: in entry {start + row}, {first} and {name} differ in "
                        "length; give one value of each for every constituent"
                    )

    def _make_layout(self, arrays: Arrays, options: ReadOptions) -> JetLayout:
        columns = self.mapping.constituent_columns
        momenta = arrays[columns[self.mapping.momentum_roles[0]]]
        if "constituent_jet" in columns:
            indices = arrays.get(columns.get("constituent_index", ""))
            jet_indices = arrays[columns["constituent_jet"]]
            layout = JetLayout.from_links(momenta, jet_indices, indices, self.name)
        else:
            layout = JetLayout.from_lists(momenta)
        return layout.select_first_jets() if options.first_jet_only else layout

    def _convert_attributes(self, values: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
        attributes = {role: values[role] for role in ATTRIBUTE_ROLES if role in values}
        flags = [values[n] * pid for n, pid in self.mapping.pid_flags.items() if n in values]
        if flags:
            attributes.setdefault("pid", np.sum(flags, axis=0))
        if "energy" in attributes:
            scale = self.mapping.momentum_scale * values.get("constituent_weight", 1.0)
            attributes["energy"] = values["energy"].astype(np.float64) * scale
        for role in attributes.keys() & LENGTH_ROLES:
            # Candidates without a track have a placeholder error, such as -1.
            error = values.get(f"{role[:2]}_error", 1.0)
            is_measured = np.isfinite(values[role]) & np.isfinite(error) & (error >= 0)
            scaled = values[role].astype(np.float64) * self.mapping.length_scale
            attributes[role] = np.where(is_measured, scaled, 0.0)
        return attributes

    def _convert_jet_columns(
        self, arrays: Arrays, layout: JetLayout, options: ReadOptions
    ) -> dict[str, np.ndarray]:
        mapping, jet_count = self.mapping, len(layout.rows)

        def gather(name: str) -> ak.Array:
            if name not in arrays:
                return ak.Array([self.partitions[name]])[np.zeros(jet_count, int)]
            return layout.gather_jet_values(arrays, name, self.name)

        roles = dict(mapping.jet_columns)
        event_column, number_column = roles.pop("event", None), roles.pop("event_number", None)
        numbers = roles | {output: name for name, output in options.extra_columns.items()}
        columns = {"jet_index": layout.positions}
        columns |= {key: flatten_numbers(gather(name)) for key, name in numbers.items()}
        if event_column:
            columns |= convert_events(gather(event_column), self.name, event_column)
            if self.is_toptag_output:  # whose `event` is a key
                del columns["event_number"]
        if number_column:
            identifiers = convert_events(gather(number_column), self.name, number_column)
            columns["event_number"] = identifiers["event_number"]
        labels = {name: gather(name) for name in mapping.label_columns}
        replacements = mapping.preset.label_names
        columns["label"] = convert_labels(mapping.label_columns, labels, jet_count, replacements)
        top_columns = mapping.preset.top_momentum
        if top_columns and arrays.keys() >= set(top_columns):
            top_pt = np.hypot(*(flatten_numbers(gather(name)) for name in top_columns))
            columns["top_pt"] = np.where(columns["label"] == "top", top_pt, np.nan)
        return columns

    def _make_batch(self, entries: range, arrays: Arrays, options: ReadOptions) -> Batch:
        lists = {
            k: v for k, v in self._list_constituent_columns(options).items() if k not in LINK_ROLES
        }
        self._require_equal_lengths(entries.start, {name: arrays[name] for name in lists.values()})
        layout = self._make_layout(arrays, options)
        values = {role: layout.gather_constituent_values(arrays[n]) for role, n in lists.items()}
        convert = Constituents.from_columns if "pt" in values else Constituents.from_momenta
        first, second, third = (values[role] for role in self.mapping.momentum_roles)
        jets = convert(first, second, third, layout.counts)
        jets = jets.scale(self.mapping.momentum_scale).scale(values.get("constituent_weight", 1.0))

        columns = self._convert_jet_columns(arrays, layout, options)
        list_counts = np.bincount(layout.rows, minlength=len(entries))
        if "event" not in columns:
            counts = np.bincount(layout.rows, layout.counts, len(entries)).astype(np.int64)
            columns["event"] = hash_particle_lists(jets.pt, jets.phi, counts)[layout.rows]
        attributes, flow = self._convert_attributes(values), None
        if options.with_flow:
            d0, d0_error = (attributes.get(r, np.zeros(len(jets.pt))) for r in ("d0", "d0_error"))
            flow = ParticleFlow(jets, attributes["charge"] != 0, d0, d0_error)
        return Batch(
            entries.start,
            jets,
            columns,
            is_muon=np.abs(attributes["pid"]) == _MUON_PID if "pid" in attributes else None,
            flow=flow,
            list_counts=list_counts,
            attributes=attributes if options.with_attributes else {},
        )

    def read(self, entries: range, options: ReadOptions) -> Iterator[Batch]:
        mapping = self.mapping
        names = {*self._list_constituent_columns(options).values(), *mapping.jet_columns.values()}
        names |= {*mapping.label_columns, *mapping.preset.top_momentum, *options.extra_columns}
        with self.open_table() as table:
            arrays = table.read([name for name in table.column_names if name in names], entries)
        for part in split_range(entries, JETS_PER_BATCH):
            rows = slice(part.start - entries.start, part.stop - entries.start)
            yield self._make_batch(part, {k: array[rows] for k, array in arrays.items()}, options)

    def read_weights(self, entries: range) -> np.ndarray:
        name = self.mapping.jet_columns.get("weight")
        if name is None:
            return np.ones(len(entries))
        with self.open_table() as table:
            return flatten_numbers(table.read([name], entries)[name])

    def read_distinct_labels(self) -> list[str]:
        columns = {k: v for k, v in self.mapping.label_columns.items() if k not in self.partitions}
        if not columns or not self.entry_count:
            return []
        with self.open_table() as table:
            arrays = table.read(list(columns), range(self.entry_count))
        arrays = {k: ak.flatten(array) if array.ndim > 1 else array for k, array in arrays.items()}
        row_count = max(map(len, arrays.values()))
        labels = convert_labels(columns, arrays, row_count, self.mapping.preset.label_names)
        return sorted(set(labels) - {None})


def _detect_tracker(table: ColumnTable, columns: Mapping[str, str]) -> Tracker:
    if "charge" not in columns:
        return "none"
    if not {"d0", "d0_error"} <= columns.keys():
        return "particle_flow"
    entries = range(min(table.entry_count, _PROBED_ENTRY_COUNT))
    (errors,) = table.read([columns["d0_error"]], entries).values()
    return "displacement" if (flatten_numbers(errors) > 0).any() else "particle_flow"


def _list_default_extras(table: ColumnTable, mapping: ColumnMapping) -> list[str]:
    if mapping.preset.columns.extra != (AUTO,):
        return [name for name in mapping.preset.columns.extra or () if name in table.column_names]
    used = {*mapping.constituent_columns.values(), *mapping.jet_columns.values()}
    used |= mapping.label_columns.keys()
    # ROOT stores the length of the lists Jet_pt, Jet_eta, ... in a branch nJet or nJet_pt.
    used |= {f"n{stem}" for name in table.column_names for stem in (name, name.split("_")[0])}
    return [name for name in table.column_names if name not in used and not name.startswith("_")]


def open_ready_made(
    input_format: InputFormat, table: ColumnTable, settings: ColumnSettings
) -> ReadyMadeSource:
    """Return the source, or raise `UnusableFileError` if `settings` do not fit the table."""
    names, partitions = table.column_names, parse_partitions(table.file_name)
    listed = [*names[:_MAX_LISTED_COLUMNS], "..."] if names[_MAX_LISTED_COLUMNS:] else names
    description = f"{input_format.name}, tree {table.key}" if table.key else input_format.name
    details = {"format": description, "entries": f"{table.entry_count:,}"}
    details["columns"] = ", ".join(listed)
    try:
        mapping, jet_ndim = resolve_mapping(table, settings, partitions)
    except UnusableFileError as error:
        raise UnusableFileError(str(error), details) from error
    details["format"] = f"{mapping.preset.name} {description}".strip()

    # Beside link tables, a list column cannot be told from one of another collection.
    is_linked = "constituent_jet" in mapping.constituent_columns
    defaults = _list_default_extras(table, mapping)
    if is_linked and not mapping.preset.name:
        defaults = [name for name, array in table.read_types(defaults).items() if array.ndim == 1]
    fields = get_table_fields(input_format, table)
    partitions = {k: v for k, v in partitions.items() if k in mapping.label_columns.keys() - names}
    if partitions:
        fields["digest"] = hash_json([fields["digest"], partitions])
    momentum_column = mapping.constituent_columns[mapping.momentum_roles[0]]
    return ReadyMadeSource(
        **fields,
        details=details,
        mapping=mapping,
        partitions=partitions,
        is_toptag_output=table.provenance is not None,
        tracker=_detect_tracker(table, mapping.constituent_columns),
        min_shard_size=table.get_min_shard_size(momentum_column),
        extra_columns=find_extra_columns(table, settings.extra, defaults, jet_ndim),
        jet_settings=(table.provenance or {}).get("jets"),
        has_jet_lists=jet_ndim == 2,
    )
