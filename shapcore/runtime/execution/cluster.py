"""An unordered map on a dask.distributed cluster. No other module imports dask."""

import logging
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, CancelledError, wait
from contextlib import ExitStack, contextmanager, suppress
from importlib.metadata import version
from typing import TYPE_CHECKING

from shapcore.errors import InputError
from shapcore.runtime.progress import console

if TYPE_CHECKING:
    from distributed import Client

type Scheduler = str | Client | None
TIMEOUT_SECONDS = 10  # for the connection, for a first worker, and between checks for workers


def _create_client(address: str) -> Client:
    from distributed import Client

    try:
        return Client(address, timeout=TIMEOUT_SECONDS, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address}: not a scheduler address; write tcp://HOST:PORT") from error
    except OSError as error:
        hint = "check the address, and that `dask scheduler` is running"
        raise InputError(f"{address}: no dask scheduler responds; {hint}") from error


def _close_client(client: Client) -> None:
    from distributed.utils import silence_logging_cmgr

    # A client that is reconnecting to a lost scheduler logs a traceback when it is closed.
    with silence_logging_cmgr(logging.CRITICAL):
        client.close()


def _check_workers(client: Client, timeout: float) -> str | None:
    """Return why no worker is running after `timeout` seconds, or None if one is."""
    try:
        client.wait_for_workers(1, timeout=timeout)
    except TimeoutError:
        if client.nthreads():
            return "dask has paused all workers for lack of memory; start them with more"
        return "the scheduler has no workers; start some, or wait until the batch system has"
    return None


def _require_same_version(client: Client) -> None:
    """Query through the standard library, which works even where hepshap is not installed."""
    expected = version("hepshap")
    responses = client.run(version, "hepshap", on_error="return")
    versions = {f"the worker {worker}": response for worker, response in responses.items()}
    try:
        versions["the scheduler"] = client.run_on_scheduler(version, "hepshap")
    except ImportError:
        versions["the scheduler"] = None
    for process, actual in versions.items():
        if actual != expected and not isinstance(actual, OSError):  # OSError: a terminated worker
            installed = f"hepshap {actual}" if isinstance(actual, str) else "no hepshap"
            raise InputError(
                f"{client.scheduler.address}: {process} has {installed}; "
                f"start it with hepshap {expected}"
            )


@contextmanager
def connect_client(scheduler: str | Client) -> Iterator[Client]:
    """Yield a client with at least one running worker. A client passed in is left open."""
    try:
        from distributed import Client
    except ImportError as error:
        hint = "install hepshap with its extra `cluster`, or `pip install distributed`"
        raise InputError(f"--scheduler needs dask.distributed; {hint}") from error
    with ExitStack() as stack:
        if isinstance(scheduler, str) and scheduler.strip():
            client = _create_client(scheduler)
            stack.callback(_close_client, client)  # `with client` would make it dask's default
        elif isinstance(scheduler, Client) and scheduler.status == "running":
            client = scheduler
        else:
            raise InputError(
                f"scheduler must be an address or an open dask Client, got {scheduler!r:.60}"
            )
        if cause := _check_workers(client, TIMEOUT_SECONDS):
            raise InputError(f"{client.scheduler.address}: {cause}")
        _require_same_version(client)
        yield client


def map_on_cluster[T, R](
    function: Callable[[T], R], tasks: Iterable[T], client: Client
) -> Generator[R]:
    """Map on the cluster. Without workers it says so and waits, as batch jobs may follow."""
    from distributed import KilledWorker

    address, pool = client.scheduler.address, client.get_executor(pure=False)
    reported_cause = None
    try:
        pending = {pool.submit(function, task) for task in tasks}
        while pending:
            done, pending = wait(pending, TIMEOUT_SECONDS, FIRST_COMPLETED)
            yield from (future.result() for future in done)
            cause = None if done else _check_workers(client, timeout=1)
            if cause and cause != reported_cause:
                console.print(f"{address}: {cause}; the run waits, and can be resumed after Ctrl-C")
            reported_cause = cause
    except KilledWorker as error:
        hint = "run again to resume, with more memory or time for each worker"
        raise InputError(f"several workers died on one shard; {hint}") from error
    except Exception as error:
        if client.status == "running" and not isinstance(error, CancelledError):
            raise
        raise InputError(
            f"{address}: the scheduler has stopped or canceled the tasks; run again to resume"
        ) from error
    finally:
        with suppress(OSError):
            if client.status == "running":
                pool.shutdown(wait=False)
