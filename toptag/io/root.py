"""The ROOT format: TTrees and RNTuples in local or remote files, through uproot."""

import hashlib
from bisect import bisect_left
from collections.abc import Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

import awkward as ak
import numpy as np
import uproot

from shapcore.errors import InputError, suggest_name
from toptag.io.column_table import ColumnTable, TableIterator
from toptag.io.errors import (
    DamagedFileError,
    UnusableFileError,
    make_read_error,
    summarize_exception,
)
from toptag.io.formats import is_url

DELPHES_TREE = "Delphes"
_OPTIONS = {"object_cache": None, "array_cache": None}
_MAX_SHARDS_PER_BASKET = 4  # each shard decompresses the whole basket


class Tree(ColumnTable):
    """A TTree or an RNTuple. A branch Tower_ET, as skims write it, can also be read as Tower.ET.

    Baskets are decompressed whole, so their entries before `cache_stop` are kept for later reads.
    """

    def __init__(self, file_name: str, directory: Any, key: str, is_default: bool) -> None:
        self.key, self.is_default, self.cache_stop = key, is_default, 0
        self._directory, self._tree = directory, directory[key]
        self._is_ttree = isinstance(self._tree, uproot.TTree)
        self._branches: dict[str, Any] = {}
        self._cache: dict[str, tuple[range, ak.Array]] = {}
        for branch in self._tree.itervalues():
            self._branches.setdefault(branch.name if self._is_ttree else branch.path, branch)
        super().__init__(file_name, list(self._branches), self._tree.num_entries)

    @property
    def top_level_names(self) -> list[str]:
        return list(dict.fromkeys(self._tree.keys(recursive=False)))

    def _get_branch(self, name: str) -> Any:
        return self._branches.get(name, self._branches.get(name.replace(".", "_")))

    def has_branches(self, *names: str) -> bool:
        return all(self._get_branch(name) is not None for name in names)

    def get_byte_count(self, name: str) -> int:
        """Return the uncompressed size of a branch, or for an RNTuple the size of the file."""
        return self._get_branch(name).uncompressed_bytes if self._is_ttree else self._tree.file.fEND

    def _get_basket_edges(self, name: str) -> list[int]:
        if self._is_ttree:
            return self._get_branch(name).entry_offsets
        starts = (cluster.num_first_entry for cluster in self._tree.cluster_summaries)
        return [*starts, self.entry_count]

    def get_min_shard_size(self, name: str) -> int:
        return int(np.diff(self._get_basket_edges(name)).max(initial=0)) // _MAX_SHARDS_PER_BASKET

    def compute_digest(self) -> str:
        """Hash the UUID and modification time that ROOT stores, so the file need not be read."""
        directory, file = self._directory, self._directory.file
        stamp = f"{file.uuid} {file.fEND} {directory.fDatimeM} {directory.fSeekKeys}"
        return hashlib.sha256((stamp if self.is_default else stamp + self.key).encode()).hexdigest()

    def read_branch(self, name: str, entries: range) -> ak.Array:
        cached, values = self._cache.get(name, (None, ak.Array([])))
        if cached is None or entries.start < cached.start or entries.stop > cached.stop:
            stop = entries.stop
            if self.cache_stop > stop:
                edges = self._get_basket_edges(name)
                stop = min(edges[bisect_left(edges, stop)], self.cache_stop)
            cached = range(entries.start, stop)
            values = self._get_branch(name).array(entry_start=cached.start, entry_stop=stop)
            self._cache[name] = cached, values
        return values[entries.start - cached.start : entries.stop - cached.start]

    def read(self, names: Sequence[str], entries: range) -> dict[str, ak.Array]:
        return {name: self.read_branch(name, entries) for name in names}

    def read_types(self, names: Sequence[str]) -> dict[str, ak.Array]:
        types = dict.fromkeys(names, ak.Array([{}])[:0])  # for C++ classes that uproot cannot read
        for name in names:
            with suppress(uproot.interpretation.identify.UnknownInterpretation, ValueError):
                types[name] = self._get_branch(name).array(entry_stop=0)
        return types


def _open_file(name: str, stack: ExitStack) -> Any:
    # uproot would parse a colon in a name as the start of an object's path.
    if not is_url(name):
        return uproot.open(stack.enter_context(Path(name).open("rb")), **_OPTIONS)
    if name.lower().startswith("root"):
        try:
            import fsspec_xrootd  # noqa: F401
            import XRootD  # noqa: F401
        except ImportError as error:
            raise InputError(f"{name}: needs XRootD; pip install xrootd fsspec-xrootd") from error
    return uproot.open({name: None}, **_OPTIONS)


def _list_trees(name: str, directory: Any, key: str | None) -> list[ColumnTable]:
    """Return the tree `key`, or else the tree Delphes, or else all trees."""
    keys = directory.keys(cycle=False, filter_classname=["TTree", "ROOT::RNTuple"])
    if not keys:
        classes = directory.classnames(recursive=False, cycle=False)
        contents = [f"the {kind} {key}" for key, kind in classes.items() if kind != "TProcessID"]
        if not contents:
            raise DamagedFileError(name, "has no tree, as when the program writing it crashed")
        raise UnusableFileError(
            f"{name}: has no tree (it holds {', '.join(contents[:4])}); give another file"
        )
    default_keys = [DELPHES_TREE] if DELPHES_TREE in keys else keys
    if key is None:
        return [Tree(name, directory, default_key, True) for default_key in default_keys]
    if key.partition(";")[0] not in keys:
        raise InputError(f"{name}: has no tree {key}; {suggest_name(key, keys)}")
    return [Tree(name, directory, key, default_keys == [key])]


@contextmanager
def open_tables(name: str, key: str | None) -> TableIterator:
    """Yield the trees of a file. A failure to read them, then or later, names the file."""
    try:
        with ExitStack() as stack:
            directory = stack.enter_context(_open_file(name, stack))
            expected_size = directory.file.fEND
            size = expected_size if is_url(name) else Path(name).stat().st_size
            if size < expected_size:
                raise DamagedFileError(name, f"truncated to {size:,} of {expected_size:,} bytes")
            yield _list_trees(name, directory, key)
    except InputError, MemoryError:
        raise
    except Exception as error:  # corrupted bytes can raise almost any exception
        if not is_url(name):
            raise make_read_error(name, error) from error
        # A failed transfer raises the same exceptions as damage, and must not be skipped.
        raise InputError(
            f"{name}: could not be read as a ROOT file ({summarize_exception(error)}); "
            "check the address and the connection, or download the file"
        ) from error
