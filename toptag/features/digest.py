"""A digest of a Python function's code and of the values that it refers to."""

import copyreg
import dis
import functools
import hashlib
import inspect
import pickle
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import CodeType, FunctionType, MappingProxyType, ModuleType
from typing import Any

import numpy as np

_LIBRARY_NAMES = {*sys.stdlib_module_names, "shapcore", "toptag"}


class UnsupportedValueError(TypeError):
    """A function refers to a value whose state cannot be read."""


def _iter_names(code: CodeType, *opnames: str) -> Iterator[str]:
    """Yield the names that the instructions `opnames` use, also in nested code."""
    yield from (op.argval for op in dis.get_instructions(code) if op.opname in opnames)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _iter_names(constant, *opnames)


def _is_user_module(name: str | None) -> bool:
    """Return whether a module was loaded from a file outside the installed packages and hepshap."""
    path = getattr(sys.modules.get(name or ""), "__file__", None)
    if path is None or str(name).partition(".")[0] in _LIBRARY_NAMES:
        return False
    return {"site-packages", "dist-packages"}.isdisjoint(Path(path).parts)


def _affects_behavior(name: str, member: object) -> bool:
    """Return whether a class member is a method or a constant, as opposed to metadata."""
    if inspect.isfunction(member):
        return name != "__annotate_func__"
    return not (name.startswith(("__", "_abc")) or inspect.ismemberdescriptor(member))


class _Describer:
    """Converts a value to nested lists of literals, whose `repr` is equal in every process.

    Functions and classes of `module` and of other user modules are described by their code, and
    those of installed libraries by their name.
    Stored taggers contain digests of these descriptions, so existing cases must not change.
    """

    def __init__(self, module: str | None) -> None:
        self._module = module
        self._attribute_names: set[str] = set()  # those that the current function reads
        self._visited: dict[int, object] = {}  # keeps each object alive, so its id stays unique

    def describe(self, value: Any) -> object:
        match value:
            case None | int() | float() | str() | bytes() if not isinstance(value, np.generic):
                return value
            case ModuleType():
                return self._describe_module(value)
            case np.ndarray() | np.generic():
                items = value.tolist()
                return self.describe(items) if value.dtype.hasobject else items
            case CodeType():
                return value.co_code, value.co_names, self.describe(value.co_consts)
            case functools.partial():
                return self.describe((value.func, value.args, value.keywords))
            case tuple() | list():
                return [self.describe(item) for item in value]
            case dict() | MappingProxyType():
                return self.describe(sorted(value.items(), key=lambda item: repr(item[0])))
            case set() | frozenset():
                return "set", sorted(repr(self.describe(item)) for item in value)
            case property():
                return self.describe(value.fget)
            case FunctionType() | type():
                return self._describe_definition(value)
        return self._describe_object(value)

    def _describe_module(self, module: ModuleType) -> object:
        """Describe the attributes of a user module that the current function can read."""
        if not _is_user_module(module.__name__):
            return None  # the code contains the names of the attributes
        names = self._attribute_names & vars(module).keys()
        # Removing the names for the nested call ends cycles between modules.
        with self._use_attribute_names(self._attribute_names - names):
            return self.describe({name: getattr(module, name) for name in names})

    def _describe_definition(self, definition: Any) -> object:
        is_library = definition.__module__ != self._module and not _is_user_module(
            definition.__module__
        )
        if is_library or id(definition) in self._visited:
            return definition.__module__, definition.__qualname__
        self._visited[id(definition)] = definition
        if isinstance(definition, type):
            members = [item for item in vars(definition).items() if _affects_behavior(*item)]
            return self.describe((definition.__name__, definition.__bases__, members))
        code, namespace = definition.__code__, definition.__globals__
        names = _iter_names(code, "LOAD_GLOBAL")
        used = {name: namespace[name] for name in names if name in namespace}
        closure = inspect.getclosurevars(definition).nonlocals
        defaults = definition.__defaults__, definition.__kwdefaults__
        with self._use_attribute_names(set(_iter_names(code, "LOAD_ATTR"))):
            return self.describe((code, *defaults, closure, used))

    @contextmanager
    def _use_attribute_names(self, names: set[str]) -> Iterator[None]:
        previous, self._attribute_names = self._attribute_names, names
        yield
        self._attribute_names = previous

    def _describe_object(self, value: Any) -> object:
        """Describe any other object by its type and the state that pickle would store."""
        if hasattr(value, "__wrapped__"):  # such as a cached or JIT-compiled function
            return self.describe(value.__wrapped__)
        if id(value) in self._visited:
            return "reference", list(self._visited).index(id(value))
        self._visited[id(value)] = value
        reducer = copyreg.dispatch_table.get(type(value))
        try:
            state = reducer(value) if reducer else value.__reduce_ex__(4)
        except (TypeError, ValueError, RuntimeError, pickle.PicklingError) as error:
            raise UnsupportedValueError(type(value).__name__) from error
        if isinstance(state, tuple):
            state = [list(part) if isinstance(part, Iterator) else part for part in state]
        return self.describe((type(value), state))


def hash_function(function: Any) -> str:
    """Return a digest of `function`, and of the values and the user's code that it refers to.

    Raises:
        UnsupportedValueError: It uses an object that does not expose its state, such as a lock.
    """
    target = function.func if isinstance(function, functools.partial) else function
    description = _Describer(getattr(target, "__module__", None)).describe(function)
    return hashlib.sha256(repr(description).encode()).hexdigest()[:16]
