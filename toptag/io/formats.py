"""The registry of binary file formats. A format's library is imported only when it is used."""

import importlib
import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from shapcore.errors import InputError
from toptag.io.errors import DamagedFileError

if TYPE_CHECKING:
    from toptag.io.column_table import ColumnTable

_HEADER_BYTES = 16


@dataclass(frozen=True)
class InputFormat:
    """A file format.

    Attributes:
        name: The name in messages.
        signature: A regular expression that matches the first bytes of a file.
        suffixes: The usual file suffixes, by which a damaged file in a directory is noticed.
        module: The module that defines the context manager `open_tables(file_name, key)`, which
            yields the file's `ColumnTable` objects, or the one named `key`.
    """

    name: str
    signature: bytes
    suffixes: tuple[str, ...]
    module: str

    def open_tables(self, name: str, key: str | None) -> AbstractContextManager[list[ColumnTable]]:
        return importlib.import_module(self.module).open_tables(name, key)


# The first byte of ROOT's version number distinguishes its signature from the word in a text.
ROOT = InputFormat("ROOT", rb"root(\0|$)", (".root",), "toptag.io.root")
FORMATS = [
    ROOT,
    InputFormat("Parquet", rb"PAR1", (".parquet", ".pq"), "toptag.io.parquet"),
    InputFormat("HDF5", rb"\x89HDF", (".h5", ".hdf5"), "toptag.io.hdf5"),
]


def is_url(name: str) -> bool:
    return bool(re.match(r"(https?|roots?)://", name, re.IGNORECASE))


def describe_formats() -> str:
    """Return the names of all formats, as "ROOT, Parquet or HDF5"."""
    *names, last_name = (input_format.name for input_format in FORMATS)
    return f"{', '.join(names)} or {last_name}"


def has_data_suffix(path: Path) -> bool:
    return any(path.suffix.lower() in input_format.suffixes for input_format in FORMATS)


def detect_format(path: Path) -> InputFormat | None:
    """Return the format whose signature the file starts with, regardless of the file's name."""
    with path.open("rb") as stream:
        header = stream.read(_HEADER_BYTES)
    return next((f for f in FORMATS if re.match(f.signature, header)), None)


def require_format(name: str) -> InputFormat:
    """Return the format of a path or URL, or raise `InputError` with the reason why it has none."""
    if is_url(name):
        return ROOT
    path = Path(name)
    if not path.is_file():
        cause = "not a regular file" if path.exists() else "no such file"
        raise InputError(f"{name}: {cause}; check the path")
    if input_format := detect_format(path):
        return input_format
    if has_data_suffix(path) and path.stat().st_size == 0:
        raise DamagedFileError(name, "is empty, as when the program writing it crashed")
    raise InputError(
        f"{name}: not a {describe_formats()} file; give events or jets in one of these formats"
    )
