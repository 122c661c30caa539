"""Matching of the names and patterns in a config to data sets."""

from collections.abc import Sequence
from fnmatch import fnmatchcase

from pdfshap.data.catalog import find_published_name
from pdfshap.data.covariance import Subset
from shapcore.errors import InputError, suggest_name


def find_dataset_indices(requested: Sequence[str], names: Sequence[str]) -> dict[str, int]:
    """Return the index in `names` of each `requested` data set that is there, under any name."""
    indices = {name: index for index, name in enumerate(names)}
    if not indices.keys() >= set(requested):
        published = {find_published_name(name) or name: index for name, index in indices.items()}
        for name in requested:
            if (published_name := find_published_name(name)) in published:
                indices.setdefault(name, published[published_name])
    return {name: indices[name] for name in requested if name in indices}


def match_datasets(
    key: str, patterns: Sequence[str], names: Sequence[str], excluded: Sequence[str] = ()
) -> Subset:
    """Return the indices in `names` that match the names or shell `patterns` of a config `key`.

    A pattern may also match `excluded` data sets, which are skipped.
    """
    matched: set[int] = set()
    known = [*names, *excluded]
    for pattern in patterns:
        indices = (
            {i for i, name in enumerate(known) if name == pattern or fnmatchcase(name, pattern)}
            or {i for i, name in enumerate(known) if fnmatchcase(name.upper(), pattern.upper())}
            or set(find_dataset_indices([pattern], known).values())
        )
        if not indices:
            hint = suggest_name(pattern, names) if names else "list it in dataset_inputs"
            raise InputError(f"{key}: {pattern!r} matches no data set here; {hint}")
        matched |= indices
    if matched and min(matched) >= len(names):
        raise InputError(f"{key}: `exclude` leaves out all its data sets; keep one of them")
    return tuple(index for index in sorted(matched) if index < len(names))
