"""JIT decorators. With NUMBA_DISABLE_JIT=1 the decorated functions run as plain Python.

numba names a function's cache files after its `__qualname__`, checks only the function's own source
file for changes, and numbers its signatures, so that two processes can write the same file.
`compile_kernel` therefore compiles each signature under a `__qualname__` that contains a digest of
the imported sources, the signature and the CPU. No cache file is ever reused for different code.
"""

import ast
import functools
import hashlib
import inspect
import sys
import threading
from collections.abc import Callable
from pathlib import Path
from typing import Any

import llvmlite.binding
import numba
import numpy as np
from numba.extending import register_jitable

# Helpers are called from compiled code. `_nrt=False` omits the atomic reference counting of array
# arguments, and forbids allocation.
compile_helper = register_jitable(error_model="numpy", _nrt=False)
compile_inline_helper = register_jitable(error_model="numpy", _nrt=False, forceinline=True)
compile_allocating_helper = register_jitable(error_model="numpy")

SIMD_EXTENSIONS = np.show_config("dicts")["SIMD Extensions"]
_TARGET_OPTIONS = ("BOUNDSCHECK", "CPU_NAME", "CPU_FEATURES")
# numba loads its extensions on first use, which is not thread-safe.
_compilation_lock = threading.Lock()


def compile_kernel(function: Any, **options: Any) -> Any:
    """Compile a function on its first call from Python, with a disk cache and without the GIL.

    Its arguments are positional: arrays, scalars, None, or tuples of these.
    """
    njit = functools.partial(numba.njit, nogil=True, error_model="numpy", **options)
    # Read at import, because an upgrade can replace the files before the first call.
    sources = [_read_source(name) for name in sorted(_find_dependencies(function.__module__))]
    dispatchers: dict[object, Callable[..., Any]] = {}

    @functools.cache
    def compile_signature(signature: tuple[Any, ...]) -> Callable[..., Any]:
        inputs = repr((sources, signature, _describe_target()))
        digest = hashlib.sha256(inputs.encode()).hexdigest()[:24]
        function.__qualname__ = f"{function.__name__}_{digest}"
        try:
            return njit(signature, cache=True)(function)
        except RuntimeError, OSError:  # no cache directory is writable, or the disk is full
            return njit(signature)(function)

    @functools.wraps(function)
    def call_kernel(*arguments: Any) -> Any:
        key = _make_type_key(arguments)
        if key not in dispatchers:
            with _compilation_lock:
                dispatchers[key] = compile_signature(tuple(map(numba.typeof, arguments)))
        return dispatchers[key](*arguments)

    return call_kernel


compile_nonallocating_kernel = functools.partial(compile_kernel, _nrt=False)


def _make_type_key(value: Any) -> object:
    """Return a key that determines `numba.typeof(value)`, which is too slow for every call."""
    if isinstance(value, np.ndarray | np.record):
        return type(value), value.dtype, value.ndim, value.flags.num
    if isinstance(value, tuple):
        return type(value), *map(_make_type_key, value)
    return type(value)


def _describe_target() -> tuple[object, ...]:
    options = [getattr(numba.config, name) for name in _TARGET_OPTIONS]
    return numba.__version__, llvmlite.binding.get_host_cpu_name(), SIMD_EXTENSIONS, options


def _find_dependencies(module: str) -> set[str]:
    """Return `module` and its transitive top-level imports from its own package and shapcore."""
    packages, found, pending = (module.partition(".")[0], "shapcore"), set(), [module]
    while pending:
        name = pending.pop()
        if name in sys.modules and name.partition(".")[0] in packages and name not in found:
            found.add(name)
            pending += _list_imports(name)
    return found


@functools.cache
def _list_imports(module: str) -> list[str]:
    names = []
    for statement in ast.parse(_read_source(module)).body:
        if isinstance(statement, ast.Import):
            names += [alias.name for alias in statement.names]
        elif isinstance(statement, ast.ImportFrom) and (origin := statement.module):
            names += [origin, *(f"{origin}.{alias.name}" for alias in statement.names)]
    return names


@functools.cache
def _read_source(module: str) -> bytes:
    return Path(inspect.getfile(sys.modules[module])).read_bytes()
