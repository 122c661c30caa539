"""Matching of keys and choices regardless of letter case and separators."""

import re
import unicodedata
from collections.abc import Collection, Iterable, Mapping
from typing import Any

from shapcore.errors import InputError


def normalize_key(name: object) -> str:
    """Return the form under which variants of `name` compare equal.

    >>> normalize_key(" Sum-Rules"), normalize_key("Flavour")
    ('sum_rules', 'flavor')
    """
    text = unicodedata.normalize("NFKC", str(name)).strip().casefold()
    return re.sub(r"[\s-]+", "_", text).replace("flavour", "flavor")


def canonicalize_name(name: str, valid_names: Collection[str]) -> str:
    """Return the valid name of which `name` is a variant, or else `name` itself.

    >>> canonicalize_name("Top", ["top", "gluon"]), canonicalize_name("Wjets", ["top", "gluon"])
    ('top', 'Wjets')
    """
    if name in valid_names:
        return name
    normalized = normalize_key(name)
    return next((valid for valid in valid_names if normalize_key(valid) == normalized), name)


def require_unique_keys(keys: Iterable[str]) -> None:
    """Raise `InputError` if two `keys` have the same normalized form."""
    seen: dict[str, str] = {}
    for key in keys:
        if (first := seen.get(normalize_key(key))) is not None:
            variant = f", also as {key!r}" if key != first else ""
            raise InputError(f"the key {first!r} is given twice{variant}; keep one")
        seen[normalize_key(key)] = key


def canonicalize_keys(block: Mapping[str, Any], valid_keys: Collection[str]) -> dict[str, Any]:
    """Return `block` with each variant of one of the `valid_keys` replaced by that key."""
    require_unique_keys(block)
    return {canonicalize_name(key, valid_keys): value for key, value in block.items()}
