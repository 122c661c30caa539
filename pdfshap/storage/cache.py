"""The user's cache of parsed inputs, keyed by the digests of their source files."""

import json
import os
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np

from shapcore.runtime.files import hash_file, hash_json, write_atomically, write_json

VERSION = version("hepshap")  # part of every key, since another version may parse differently
MAX_BYTES = 8 * 2**30
# File timestamps have a finite resolution, so they identify a file's content only after this time.
TIMESTAMP_RESOLUTION_NS = 2 * 10**9
_MIN_MAPPED_BYTES = 2**20  # A memory map holds a file descriptor, so smaller entries are read.

type Arrays = dict[str, np.ndarray]


def get_cache_directory() -> Path:
    """Return $PDFSHAP_CACHE, or by default pdfshap/ in the XDG cache directory."""
    default = Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "pdfshap")
    return Path(os.environ.get("PDFSHAP_CACHE") or default).expanduser()


def _get_entry_path(kind: str, key: Any, suffix: str) -> Path:
    return get_cache_directory() / "parsed" / f"{kind}-{hash_json([VERSION, key])}{suffix}"


def _write_arrays(path: Path, arrays: Arrays) -> None:
    """Save `arrays` as the fields of one record: a .npy file can be memory-mapped, a .npz not."""
    fields = [(name, array.dtype, array.shape) for name, array in arrays.items()]
    record = np.array(tuple(arrays.values()), np.dtype(fields, align=True))
    with write_atomically(path) as partial:
        np.save(partial, record)


def _read_arrays(path: Path) -> Arrays:
    is_large = path.stat().st_size > _MIN_MAPPED_BYTES
    record: Any = np.asarray(np.load(path, mmap_mode="r" if is_large else None))
    record.flags.writeable = False
    with suppress(OSError):
        os.utime(path)  # for the eviction order
    return {name: record[name] for name in record.dtype.names}


def _evict_entries(directory: Path) -> None:
    """Delete the least recently used entries, until the others fit in MAX_BYTES."""
    entries = [(path.stat(), path) for path in directory.iterdir()]
    total_bytes = 0
    for status, path in sorted(entries, key=lambda entry: -entry[0].st_mtime):
        total_bytes += status.st_size
        if total_bytes > MAX_BYTES:
            path.unlink()


def cache_arrays(kind: str, key: Any, build: Callable[[], Arrays]) -> Arrays:
    """Return the result of `build` as read-only arrays, calling it once for each `key`.

    `key` must contain all that the result depends on. A damaged entry is rebuilt. If the entry
    cannot be written (a read-only cache, or more than NumPy's 2 GiB for a record), it is skipped.
    """
    path = _get_entry_path(kind, key, ".npy")
    with suppress(OSError, ValueError, EOFError):
        return _read_arrays(path)
    arrays = build()
    with suppress(OSError, ValueError):
        _write_arrays(path, arrays)
        arrays = _read_arrays(path)
        if path.stat().st_size > _MIN_MAPPED_BYTES:
            _evict_entries(path.parent)
    return arrays


def cache_json(kind: str, key: Any, build: Callable[[], Any]) -> Any:
    """Like `cache_arrays`, for a JSON-serializable result. Other objects become strings."""
    path = _get_entry_path(kind, key, ".json")
    with suppress(OSError, ValueError):
        return json.loads(path.read_bytes())
    content = json.loads(json.dumps(build(), default=str))
    with suppress(OSError):
        write_json(path, content)
    return content


def hash_files(paths: Iterable[Path]) -> str:
    """Return one digest of the files' contents. They are read only if their metadata changed."""
    statuses = [(path, path.stat()) for path in paths]

    def hash_contents() -> str:
        return hash_json([hash_file(path) for path, _ in statuses])

    now = time.time_ns()
    if any(now - status.st_ctime_ns < TIMESTAMP_RESOLUTION_NS for _, status in statuses):
        return hash_contents()
    key = [(str(path), s.st_ino, s.st_size, s.st_mtime_ns, s.st_ctime_ns) for path, s in statuses]
    return cache_json("digest", key, hash_contents)
