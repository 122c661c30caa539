"""The interface of a file format: a table of named columns with one row per entry."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from pathlib import Path

import awkward as ak

from shapcore.runtime.files import hash_file


class ColumnTable(ABC):
    """An open table. A format implements `read`; which column means what is decided elsewhere.

    Attributes:
        file_name: The path or URL of the file.
        column_names: The columns that `read` accepts.
        entry_count: The number of rows.
        key: The name of the table within a file that can hold several.
        is_default: Whether `key` need not be given to select this table.
        provenance: What the file records about the command that wrote it.
    """

    key = ""
    is_default = True
    provenance: dict | None = None

    def __init__(self, file_name: str, column_names: Sequence[str], entry_count: int) -> None:
        self.file_name = file_name
        self.column_names = list(column_names)
        self.entry_count = entry_count

    @abstractmethod
    def read(self, names: Sequence[str], entries: range) -> dict[str, ak.Array]:
        """Return the rows `entries`, which may be empty, of the columns `names`."""

    def compute_digest(self) -> str:
        """Return a digest that changes with the content."""
        return hash_file(Path(self.file_name))

    def get_min_shard_size(self, name: str) -> int:
        """Return the entry count below which shards would repeat the work of reading a column."""
        return 1

    def read_types(self, names: Sequence[str]) -> dict[str, ak.Array]:
        """Return an empty array of the type of each of the columns `names`."""
        return self.read(names, range(0))


def is_numeric(array: ak.Array) -> bool:
    """Return whether the innermost values of `array` are numbers or booleans."""
    form = array.layout.form
    while not (form.is_numpy or form.is_unknown):
        if (
            form.is_record
            or form.is_union
            or form.parameter("__array__") in ("string", "bytestring")
        ):
            return False
        form = form.content
    return form.is_unknown or form.primitive.startswith(("bool", "int", "uint", "float"))


type TableIterator = Iterator[list[ColumnTable]]
