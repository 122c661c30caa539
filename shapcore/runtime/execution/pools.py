"""Unordered maps on this machine. Closing one does not wait for running tasks."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import as_completed
from multiprocessing.pool import ThreadPool

import loky
from threadpoolctl import threadpool_limits

from shapcore.errors import InputError

_POLL_SECONDS = 0.2
_WORKER_ENVIRONMENT = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "NUMBA_NUM_THREADS": "1",
    # By default loky restarts a worker that grows by 0.3 GB, which is less than a shard needs.
    "LOKY_MAX_MEMORY_LEAK_SIZE": "4e9",
}


def map_on_threads[T, R](
    function: Callable[[T], R], tasks: Iterable[T], worker_count: int
) -> Generator[R]:
    if worker_count == 1:
        yield from map(function, tasks)
        return
    # Unlike those of concurrent.futures, these are daemon threads, so Ctrl-C exits at once.
    with ThreadPool(worker_count, threadpool_limits, (1, "blas")) as pool:
        results = pool.imap_unordered(function, tasks)
        while True:
            try:
                # A wait without a timeout would miss a Ctrl-C that arrives just before it.
                yield results.next(_POLL_SECONDS)
            except multiprocessing.TimeoutError:
                continue
            except StopIteration:
                return


def _terminate_with_parent(parent_pid: int) -> None:
    while os.getppid() == parent_pid:
        time.sleep(_POLL_SECONDS)
    signal.raise_signal(signal.SIGKILL)


def _initialize_worker(parent_pid: int) -> None:
    # Ctrl-C reaches the whole process group. It is the parent that reports it and stops the pool.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_terminate_with_parent, args=(parent_pid,), daemon=True).start()


def map_on_processes[T, R](
    function: Callable[[T], R], tasks: Iterable[T], worker_count: int
) -> Generator[R]:
    """Map on single-threaded workers, which terminate with this process even if it is killed."""
    # Unlike multiprocessing, loky needs no `__main__` guard in users' scripts.
    pool = loky.ProcessPoolExecutor(
        worker_count,
        env=_WORKER_ENVIRONMENT,
        initializer=_initialize_worker,
        initargs=(os.getpid(),),
    )
    try:
        for future in as_completed([pool.submit(function, task) for task in tasks]):
            yield future.result()
    except loky.BrokenProcessPool as error:
        hint = "run again to resume, with fewer --jobs if memory ran out"
        raise InputError(f"a worker was killed; {hint}") from error
    finally:
        pool.shutdown(kill_workers=True)
