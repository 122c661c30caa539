"""One shard: a range of entries of one file, written as a Parquet file with its counts."""

import socket
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from shapcore.errors import InputError
from shapcore.runtime.files import make_damaged_shard_error
from toptag.extraction.cutflow import FileCount, ShardCounts
from toptag.extraction.fingerprints import compute_fingerprints
from toptag.extraction.tasks import JetTask
from toptag.io.errors import DamagedFileError
from toptag.io.formats import is_url
from toptag.io.keys import NO_EVENT_NUMBER
from toptag.io.records import NUMBER_COLUMNS, Batch
from toptag.io.sources import ReadOptions, Source
from toptag.io.units import require_gev, require_radians
from toptag.jets.selection import JetSelector, SelectedJets

_COUNTS_KEY = b"toptag.tally"
# The type of each column that precedes the features, and its value if the input lacks it.
JET_FIELDS: dict[str, tuple[pa.DataType, object]] = {
    "label": (pa.string(), None),
    "event": (pa.uint64(), 0),
    "event_number": (pa.int64(), NO_EVENT_NUMBER),
    **dict.fromkeys(NUMBER_COLUMNS, (pa.float64(), np.nan)),
    "weight": (pa.float64(), 1.0),
    "source": (pa.string(), None),
    "entry": (pa.int64(), 0),
    "jet_index": (pa.int64(), 0),
    "jet_pt": (pa.float64(), np.nan),
    "n": (pa.int64(), 0),
}


@dataclass(frozen=True)
class JetReader:
    """Reads the selected jets of one input.

    Attributes:
        source: The input.
        location: Its absolute path or URL, which is valid in any working directory.
        selector: Finds and cuts the jets.
        options: What to read besides the constituents.
        label: Replaces the file's own label.
        weight_scale: The factor on all weights.
    """

    source: Source
    location: str
    selector: JetSelector
    options: ReadOptions
    label: str | None = None
    weight_scale: float = 1.0

    def select_jets(self, batch: Batch) -> SelectedJets:
        """Return the selected jets of `batch`, with all `JET_FIELDS` among their columns."""
        if not self.source.has_events:
            require_radians(batch.particles, self.source.name)
            require_gev(batch.particles.scale(self.selector.energy_scale), self.source.name)
        selected = self.selector.apply(batch, self.source.name)
        count = selected.jets.size
        columns = {name: np.full(count, default) for name, (_, default) in JET_FIELDS.items()}
        columns |= selected.columns
        if self.label is not None:
            columns["label"] = np.full(count, self.label, object)
        columns["weight"] = columns["weight"].astype(np.float64) * self.weight_scale
        columns["source"] = np.full(count, self.source.display_name, object)
        return replace(selected, columns=columns)

    def read_batches(self, entries: range) -> Iterator[Batch]:
        return replace(self.source, name=self.location).read(entries, self.options)

    def make_file_count(self, counts: ShardCounts) -> FileCount:
        source = self.source
        return FileCount(source=source.display_name, digest=source.digest, **counts.model_dump())


@dataclass(frozen=True)
class Shard:
    reader: JetReader
    entries: range
    task: JetTask
    skip_damaged: bool

    def iter_jets(self) -> Iterator[tuple[SelectedJets, Batch]]:
        """Yield the selected jets of each batch, and the batch."""
        options = replace(
            self.reader.options,
            with_flow=self.task.needs_flow,
            with_attributes=self.task.needs_attributes,
        )
        for batch in replace(self.reader, options=options).read_batches(self.entries):
            yield self.reader.select_jets(batch), batch

    def make_table(self, selected: SelectedJets, batch: Batch) -> pa.Table:
        values = selected.columns
        columns = {name: pa.array(values[name], kind) for name, (kind, _) in JET_FIELDS.items()}
        columns |= compute_fingerprints(selected.jets, self.reader.selector.energy_scale)
        for name in self.reader.options.extra_columns.values():
            columns[name] = values[name].astype(np.float64)
        return pa.table(columns | dict(self.task.compute_columns(selected, batch)))


def _write_tables(shard: Shard, path: Path) -> None:
    counts, writer = ShardCounts(), None
    with ExitStack() as stack:
        for selected, batch in shard.iter_jets():
            counts.add(ShardCounts.from_jets(selected))
            table = shard.make_table(selected, batch)
            writer = writer or stack.enter_context(
                pq.ParquetWriter(path, table.schema, use_dictionary=["label", "source"])
            )
            writer.write_table(table)
        if writer is None:
            raise DamagedFileError(shard.reader.source.name, "holds fewer entries than it declares")
        writer.add_key_value_metadata({_COUNTS_KEY: counts.model_dump_json()})


def write_shard(shard: Shard, path: Path) -> None:
    """Write a shard. With `skip_damaged`, a damaged input gives an empty one with the cause."""
    location = shard.reader.location
    # A file that this worker cannot see must not be skipped as damaged.
    if not (is_url(location) or Path(location).is_file()):
        raise InputError(
            f"{location}: not found on {socket.gethostname()}; "
            "keep the inputs on storage that all machines mount at the same path"
        )
    try:
        _write_tables(shard, path)
    except DamagedFileError as error:
        if not shard.skip_damaged:
            raise
        metadata = {_COUNTS_KEY: ShardCounts(damage=error.cause).model_dump_json()}
        pq.write_table(pa.table({}, metadata=metadata), path)


def read_shard_counts(path: Path) -> ShardCounts:
    try:
        metadata = pq.read_metadata(path.absolute()).metadata
        return ShardCounts.model_validate_json(metadata[_COUNTS_KEY])
    except (ValueError, KeyError, OSError) as error:
        raise make_damaged_shard_error(path) from error
