"""The names and metadata of the nnpdf-data package, and its theory cards.

Its files are read directly, because the package's own loader needs validphys.
"""

import functools
import importlib.util
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from pdfshap.storage.cache import cache_json, hash_files
from shapcore.errors import InputError, suggest_name
from shapcore.runtime.config.normalization import canonicalize_name, normalize_key


@dataclass(frozen=True)
class CatalogEntry:
    """A data set's directory, and its `metadata` merged with that of its publication."""

    directory: Path
    metadata: dict[str, Any]

    @property
    def name(self) -> str:
        return f"{self.directory.name}_{self.metadata['observable_name']}"


@functools.cache
def find_package_directory() -> Path:
    spec = importlib.util.find_spec("nnpdf_data")
    if spec is None or spec.origin is None:
        raise ModuleNotFoundError("nnpdf-data is not installed")
    return Path(spec.origin).parent


def read_cached_yaml(path: Path) -> Any:
    return cache_json(
        "yaml", hash_files([path]), lambda: yaml.load(path.read_bytes(), yaml.CSafeLoader)
    )


def read_theory_card(theory_id: int | None) -> dict[str, Any] | None:
    path = find_package_directory() / "theory_cards" / f"{theory_id}.yaml"
    return read_cached_yaml(path) if path.is_file() else None


@functools.cache
def _list_directories() -> dict[str, Path]:
    """Return the directories of measurements, without positivity and integrability constraints."""
    files = sorted(find_package_directory().glob("commondata/*/metadata.yaml"))
    return {f.parent.name: f.parent for f in files if not f.parent.name.startswith("NNPDF")}


def _list_entries(directory: Path) -> list[CatalogEntry]:
    metadata = read_cached_yaml(directory / "metadata.yaml")
    return [
        CatalogEntry(directory, metadata["nnpdf_metadata"] | observable)
        for observable in metadata["implemented_observables"]
    ]


def list_dataset_names() -> list[str]:
    directories = _list_directories().values()
    return [entry.name for directory in directories for entry in _list_entries(directory)]


def _find_entry(name: str) -> CatalogEntry | None:
    directories = _list_directories()
    directory = directories.get(canonicalize_name(name.rpartition("_")[0], directories))
    entries = _list_entries(directory) if directory else []
    return next((e for e in entries if normalize_key(e.name) == normalize_key(name)), None)


@functools.cache
def _read_legacy_names() -> dict[str, Any]:
    return read_cached_yaml(find_package_directory() / "commondata" / "dataset_names.yml")


def _translate_legacy_name(name: str) -> tuple[str, str | None]:
    """Return the current name, and the implied variant, for a name of NNPDF4.0 or earlier."""
    target = _read_legacy_names().get(canonicalize_name(name, _read_legacy_names()), "")
    return (target, None) if isinstance(target, str) else (target["dataset"], target.get("variant"))


@functools.cache
def find_published_name(name: str) -> str | None:
    """Return the current name of a data set, given any of its names, or None if it is unknown."""
    entry = _find_entry(name) or _find_entry(_translate_legacy_name(name)[0])
    return entry.name if entry else None


def _apply_variants(entry: CatalogEntry, variants: tuple[str, ...]) -> CatalogEntry:
    metadata, available = entry.metadata, entry.metadata.get("variants") or {}
    for requested in variants:
        if (variant := canonicalize_name(requested, available)) not in available:
            hint = suggest_name(variant, available) if available else "it has none; remove the key"
            raise InputError(f"{entry.name}: no variant {variant!r}; {hint}")
        changes = {key: value for key, value in available[variant].items() if value is not None}
        metadata = metadata | changes
    if not metadata["data_uncertainties"]:
        raise InputError(f"{entry.name}: needs a `variant`; choose from {', '.join(available)}")
    return CatalogEntry(entry.directory, metadata)


def resolve_dataset(
    name: str, variants: tuple[str, ...] = (), systematics_id: int | None = None
) -> CatalogEntry:
    """Return a data set with its `variants` applied. A legacy name and `sys` can imply one."""
    if entry := _find_entry(name):
        return _apply_variants(entry, variants)
    current_name, implied = _translate_legacy_name(name)
    if not (entry := _find_entry(current_name)):
        hint = suggest_name(name, list_dataset_names())
        raise InputError(f"{name}: nnpdf-data has no such data set; {hint}")
    if implied and (not variants or implied == "legacy_dw"):
        variants = (implied if systematics_id is None else f"{implied}_{systematics_id}",)
    return _apply_variants(entry, variants)
