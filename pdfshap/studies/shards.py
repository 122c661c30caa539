"""Intermediate results as resumable files of arrays."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self
from zipfile import BadZipFile

import numpy as np

from shapcore.runtime.execution.executor import Executor
from shapcore.runtime.files import make_damaged_shard_error, write_atomically
from shapcore.runtime.run_directory import RunDirectory

type Arrays = dict[str, Any]


@dataclass(frozen=True)
class ShardStore:
    """Keeps shards in `directory`, temporary or inside `run`, and computes missing ones."""

    directory: Path
    executor: Executor
    run: RunDirectory | None = None

    def with_subdirectory(self, name: str) -> Self:
        return replace(self, directory=self.directory / name)

    def compute_shards[T](
        self,
        compute: Callable[[T], Arrays],
        tasks: Mapping[str, T],
        functions: Iterable[Callable[..., Any]] = (),
    ) -> Iterator[Arrays]:
        """Compute the named `tasks` that have no shard yet, and return all results in order.

        `functions` are the user's own ones that `compute` calls.
        """
        paths = {self.directory / f"{name}.npz": task for name, task in tasks.items()}
        if self.run and not all(path.exists() for path in paths):
            self.run.start_computing()
        # Threads share the tables, which are large.
        self.executor.map_shards(
            lambda task, path: np.savez(path, **compute(task)),
            paths,
            "Evaluating the games",
            threads=True,
            functions=functions,
        )
        return map(_read_shard, paths)

    def compute_once(self, name: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the shard `name`, which is computed in this process if it is missing."""
        if not (path := self.directory / f"{name}.npz").exists():
            arrays = compute()
            if self.run:
                self.run.start_computing()
            with write_atomically(path) as partial:
                np.savez(partial, **arrays)
        return _read_shard(path)


def _read_shard(path: Path) -> Arrays:
    try:
        with path.open("rb") as stream, np.load(stream) as arrays:
            return dict(arrays)
    except (BadZipFile, EOFError, ValueError) as error:
        raise make_damaged_shard_error(path) from error
