"""The resumable map behind every long command: each task writes one file, atomically."""

import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import loky
from threadpoolctl import threadpool_limits

from shapcore.errors import InputError
from shapcore.runtime.execution.cluster import Scheduler, connect_client, map_on_cluster
from shapcore.runtime.execution.pools import map_on_processes, map_on_threads
from shapcore.runtime.execution.serialization import SerializedTask, pickle_by_value
from shapcore.runtime.files import flush_file, make_partial_path, translate_write_errors
from shapcore.runtime.progress import show_progress

if TYPE_CHECKING:
    from distributed import Client

type ShardWriter[T] = Callable[[T, Path], object]


def count_cores(jobs: int | None) -> int:
    """Return `jobs`, or by default the number of cores that this process may use."""
    if jobs is not None and jobs < 1:
        raise InputError(f"jobs must be at least 1, got {jobs}; omit it to use every core")
    return jobs or loky.cpu_count()


@contextmanager
def _create_scratch_directory(parent: Path) -> Iterator[Path]:
    """Unlike that of `tempfile`, this directory has the default permissions, as workers need."""
    directory = make_partial_path(parent)
    directory.mkdir(parents=True)
    try:
        yield directory
    finally:
        # Renamed first, so that a worker that is still running cannot add a file during removal.
        with suppress(OSError):
            directory = directory.replace(f"{directory}closed")
        shutil.rmtree(directory, ignore_errors=True)


def _write_partial_shard[T](
    write_shard: ShardWriter[T], tasks: Mapping[Path, T], scratch: Path, path: Path
) -> tuple[Path, Path]:
    # Each attempt has its own file, because a worker that dask considers dead may still write.
    partial_path = make_partial_path(scratch, path.name)
    with translate_write_errors(path):
        write_shard(tasks[path], partial_path)
        flush_file(partial_path)
    return partial_path, path


@dataclass(frozen=True)
class Executor:
    """Where shards are computed: on `core_count` local cores, or by the workers of `client`."""

    core_count: int = 1
    client: Client | None = None

    @property
    def is_cluster(self) -> bool:
        return self.client is not None

    def map_shards[T](
        self,
        write_shard: ShardWriter[T],
        tasks: Mapping[Path, T],
        description: str,
        *,
        threads: bool = False,
        functions: Iterable[Callable[..., Any]] = (),
    ) -> None:
        """Call `write_shard(task, path)` for each path of `tasks` that does not exist yet.

        The first failure stops the map. Shards that are complete by then are kept.

        Args:
            write_shard: Writes the result of one task to the path that it is given.
            tasks: The task of each shard. All paths are in one directory.
            description: The label of the progress bar.
            threads: Use local threads instead of processes, for work that releases the GIL.
            functions: The user's own functions that `write_shard` calls.
        """
        missing = {path.absolute(): task for path, task in tasks.items() if not path.exists()}
        with show_progress(description, len(tasks), len(tasks) - len(missing)) as advance:
            if not missing:
                return
            worker_count = min(self.core_count, len(missing))
            with _create_scratch_directory(next(iter(missing)).parent) as scratch:
                write = partial(_write_partial_shard, write_shard, missing, scratch)
                if self.client:
                    with pickle_by_value(functions):
                        serialized = SerializedTask.from_function(write, scratch / "task")
                    results = map_on_cluster(serialized, missing, self.client)
                elif threads:
                    results = map_on_threads(write, missing, worker_count)
                else:
                    serialized = SerializedTask.from_function(write, scratch / "task")
                    results = map_on_processes(serialized, missing, worker_count)
                # Only this process, which holds the lock, renames shards. A worker that outlives
                # the run therefore cannot add one.
                with closing(results):
                    for partial_path, path in results:
                        partial_path.replace(path)
                        advance()


@contextmanager
def open_executor(jobs: int | None, scheduler: Scheduler = None) -> Iterator[Executor]:
    """Yield the executor for --jobs and --scheduler, and limit native libraries to `jobs` cores."""
    core_count = count_cores(jobs)
    with ExitStack() as stack:
        # BLAS always gets one thread, because its rounding depends on the thread count.
        stack.enter_context(threadpool_limits({"blas": 1, "openmp": core_count}))
        client = None if scheduler is None else stack.enter_context(connect_client(scheduler))
        yield Executor(core_count, client)
