"""Validation of the names that select a part of a result."""

from collections.abc import Collection

from shapcore.errors import InputError, suggest_name
from shapcore.runtime.config.normalization import canonicalize_name


def select_name(kind: str, requested: str, names: Collection[str]) -> str:
    """Return the one of `names` that `requested` denotes, in any letter case."""
    if (name := canonicalize_name(requested, names)) not in names:
        raise InputError(f"no {kind} {requested!r} in this result; {suggest_name(name, names)}")
    return name
