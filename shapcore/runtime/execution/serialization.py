"""A task that is sent to other processes as one file, which each process loads once."""

import inspect
import pickle
import socket
import sysconfig
import threading
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import lru_cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

import cloudpickle
from threadpoolctl import threadpool_limits

from shapcore.errors import InputError
from shapcore.runtime.files import hash_file, translate_write_errors

_LOAD_LOCK = threading.Lock()


def _describe_environment() -> str:
    """Users' functions are pickled as byte code, which differs between versions of Python."""
    return f"hepshap {version('hepshap')} on Python {sysconfig.get_python_version()}"


@contextmanager
def pickle_by_value(functions: Iterable[Callable[..., Any]]) -> Iterator[None]:
    """Pickle `functions` with their code, as a worker may lack their module or have an old one."""
    modules = {inspect.getmodule(getattr(function, "func", function)) for function in functions}
    with ExitStack() as stack:
        for module in filter(None, modules):
            if module.__name__ not in cloudpickle.list_registry_pickle_by_value():
                cloudpickle.register_pickle_by_value(module)
                stack.callback(cloudpickle.unregister_pickle_by_value, module)
        yield


@dataclass(frozen=True)
class SerializedTask:
    """A small reference to a large callable in a file. Workers that join late can load it too."""

    path: Path
    digest: str
    environment: str

    @classmethod
    def from_function(cls, function: Callable[..., Any], path: Path) -> Self:
        with translate_write_errors(path.parents[1]), path.open("wb") as stream:
            cloudpickle.dump(function, stream)
        return cls(path, hash_file(path), _describe_environment())

    def __call__(self, *arguments: Any) -> Any:
        with _LOAD_LOCK:
            function = _load_function(self)
            # The limit is not restored, because OpenBLAS may share it between running threads.
            threadpool_limits(1, "blas")
        return function(*arguments)


@lru_cache(maxsize=1)
def _load_function(task: SerializedTask) -> Callable[..., Any]:
    worker = f"the worker on {socket.gethostname()}"
    if (environment := _describe_environment()) != task.environment:
        raise InputError(
            f"{worker} runs {environment}, not {task.environment}; start it in this environment"
        )
    # The digest is sent with the task, so only the file that this run wrote is ever unpickled.
    if not task.path.is_file() or hash_file(task.path) != task.digest:
        raise InputError(
            f"{task.path.parents[1]}: {worker} cannot access this directory; "
            "give an --out on storage that all machines mount at the same path"
        )
    try:
        with task.path.open("rb") as stream:
            return pickle.load(stream)
    except ImportError as error:
        raise InputError(
            f"{worker} cannot import {error.name}; install it there, or add it to its PYTHONPATH"
        ) from error
