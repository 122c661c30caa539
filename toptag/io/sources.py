"""An input file that has been opened and validated, and can be read in any process."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from toptag.io.column_table import ColumnTable
from toptag.io.discovery import sanitize_name
from toptag.io.formats import InputFormat
from toptag.io.records import Batch, Tracker

TOP_PID = 6


@dataclass(frozen=True)
class ReadOptions:
    """What to read besides the constituents.

    Attributes:
        with_flow: Fill `Batch.flow`.
        with_attributes: Fill `Batch.attributes`.
        truth_pid: Fill `Batch.record` if the generator record contains this particle.
        extra_columns: The name in `Batch.columns` of each extra input column.
        first_jet_only: Of an entry with several ready-made jets, keep the first.
    """

    with_flow: bool = False
    with_attributes: bool = False
    truth_pid: int = TOP_PID
    extra_columns: Mapping[str, str] = field(default_factory=dict)
    first_jet_only: bool = False


@dataclass(frozen=True, kw_only=True)
class Source(ABC):
    """One table of events or jets. It holds no file handle, so it can be sent to a worker.

    Attributes:
        name: The path or URL.
        input_format: The format that opens it.
        key: The name of the table within the file.
        is_default: Whether the table is selected without its `key`.
        digest: Identifies the content.
        entry_count: The number of entries.
        details: The description that `inspect` prints.
        tracker: The tracker information that it has.
        min_shard_size: Smaller shards would repeat the work of reading.
        extra_columns: The numeric columns that may be copied to the output.
        jet_settings: The `jets` settings that `toptag jets` recorded in it.
        has_events: Whether its entries must be clustered.
        has_jet_lists: Whether an entry may have several ready-made jets.
    """

    name: str
    input_format: InputFormat
    key: str
    is_default: bool
    digest: str
    entry_count: int
    details: dict[str, str] = field(compare=False)
    tracker: Tracker = "none"
    min_shard_size: int = 1
    extra_columns: tuple[str, ...] = ()
    jet_settings: dict[str, Any] | None = None
    has_events: bool = False
    has_jet_lists: bool = False

    @property
    def display_name(self) -> str:
        """The name that results record."""
        name = sanitize_name(self.name)
        return name if self.is_default else f"{name}:{self.key}"

    @contextmanager
    def open_table(self) -> Iterator[Any]:
        """Reopen the `ColumnTable`."""
        with self.input_format.open_tables(self.name, self.key or None) as (table,):
            yield table

    @abstractmethod
    def read(self, entries: range, options: ReadOptions) -> Iterator[Batch]:
        """Yield `entries` in batches of bounded size."""

    @abstractmethod
    def read_weights(self, entries: range) -> np.ndarray:
        """Return the weights of `entries`, without reading their constituents."""

    def read_distinct_labels(self) -> list[str]:
        """Return the labels that the file's own columns contain, sorted."""
        return []

    def suggest_fix_if_empty(self) -> str:
        """Return the hint for a file in which no entry has constituents."""
        return "give another file"


def get_table_fields(input_format: InputFormat, table: ColumnTable) -> dict[str, Any]:
    """Return the fields of a `Source` that identify `table`."""
    return {
        "name": table.file_name,
        "input_format": input_format,
        "key": table.key,
        "is_default": table.is_default,
        "digest": table.compute_digest(),
        "entry_count": table.entry_count,
    }
