"""Atomic writes, and digests of files and values."""

import hashlib
import json
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from shapcore.errors import InputError

PARTIAL_PREFIX = ".partial-"
type PathOrPaths = str | os.PathLike[str] | Iterable[str | os.PathLike[str]]


def list_paths(inputs: PathOrPaths) -> list[str]:
    """Return one path, or several, as a non-empty list."""
    paths = [inputs] if isinstance(inputs, str | os.PathLike) else list(inputs)
    if not paths or not all(paths):
        raise InputError("an input is missing; give the path of at least one file or directory")
    return [os.fspath(path) for path in paths]


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    """Attribute to `path` an `OSError` that names a partial file, or no file (a full disk)."""
    try:
        yield
    except OSError as error:
        filename = error.filename2 or error.filename
        if error.errno is None or (filename and PARTIAL_PREFIX not in str(filename)):
            raise
        raise OSError(error.errno, os.strerror(error.errno), str(path)) from error


def flush_file(path: Path) -> None:
    """Wait until `path` is on disk. Network file systems may report a full disk only then."""
    with path.open("rb") as stream:
        os.fsync(stream)


def make_partial_path(directory: Path, name: str = "") -> Path:
    """Return a unique, hidden path in `directory` that ends with `name`."""
    # Absolute, because pyarrow parses a relative name with a colon as a URL.
    return directory.absolute() / f"{PARTIAL_PREFIX}{uuid.uuid4().hex[:8]}-{name}"


@contextmanager
def write_atomically(path: Path, within: Path | None = None) -> Iterator[Path]:
    """Yield a temporary path that is renamed to `path` if the block succeeds.

    It has the same suffix, and is beside `path` or in the directory `within` of that file system.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = make_partial_path(within or path.parent, path.name)
    try:
        with translate_write_errors(path):
            yield partial
            flush_file(partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with write_atomically(path) as partial:
        partial.write_text(json.dumps(content, indent=2) + "\n", encoding="utf-8")


def hash_file(path: Path) -> str:
    """Return the SHA-256 of the file's content."""
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def hash_json(content: Any) -> str:
    """Return the SHA-256 of a JSON-serializable value."""
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def make_damaged_shard_error(path: Path) -> InputError:
    """Return the error for an unreadable file that a rerun would recreate."""
    return InputError(f"{path}: damaged; delete it and run again")
