"""Expansion of input arguments (files, directories, globs, URLs) into a list of files."""

import glob
import os
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from shapcore.errors import InputError
from shapcore.runtime.files import PathOrPaths, list_paths
from toptag.io.formats import describe_formats, detect_format, has_data_suffix, is_url

_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"


def split_tree_name(name: str) -> tuple[str, str | None]:
    """Split uproot's notation `file.root:tree`, unless a file has that whole name."""
    match = re.fullmatch(r"(.+\.root(?:\.\d+)?):(.+)", name, re.IGNORECASE)
    return (match[1], match[2]) if match and not Path(name).exists() else (name, None)


def sanitize_name(name: str) -> str:
    """Return `name` as results record it: valid Unicode, and a URL without its credentials."""
    if is_url(name):
        return re.sub(r"(?<=//)[^/]*@|\?.*", "", name)
    return os.fsencode(name).decode(errors="backslashreplace")


def parse_partitions(name: str) -> dict[str, str | None]:
    """Return the columns that the enclosing `column=value` directories of a file give it."""
    directories = [] if is_url(name) else Path(name).absolute().parents
    matches = (re.fullmatch(r"(\w+)=(.*)", directory.name) for directory in directories)
    return {
        match[1]: None if match[2] == _NULL_PARTITION else unquote(match[2])
        for match in takewhile(bool, matches)
        if match
    }


def _has_csv_suffix(path: Path) -> bool:
    return path.suffix.lower() == ".csv"


def _iter_data_files(directory: Path, visited: set[Path | None]) -> Iterator[Path]:
    """Yield data files at any depth, except those named .* or _*, and the paths in `visited`."""
    visited.add(directory.resolve())
    for path in sorted(directory.iterdir()):
        if path.name.startswith((".", "_")) or path.resolve() in visited:
            continue
        if path.is_dir():
            yield from _iter_data_files(path, visited)
        elif (
            has_data_suffix(path)
            or _has_csv_suffix(path)
            or (path.is_file() and detect_format(path))
        ):
            yield path


def _match_pattern(pattern: Path) -> list[Path]:
    """Match below the deepest existing directory, so that brackets in its name stay literal."""
    base = next(directory for directory in pattern.parents if directory.is_dir())
    names = glob.glob(str(pattern.relative_to(base)), root_dir=base, recursive=True)  # noqa: PTH207
    return sorted(base / name for name in names)


def _expand_input(argument: str, output: Path | None) -> list[str]:
    name, tree = split_tree_name(os.path.expanduser(argument))  # noqa: PTH111  (Path's raises for ~nobody)
    matches = [Path(name)]
    if not matches[0].exists() and glob.has_magic(name):
        matches = [match for match in _match_pattern(Path(name)) if match.resolve() != output]
        if not matches:
            raise InputError(f"{argument}: matches no file; check the path or pattern")
    files: list[Path] = []
    for match in matches:
        files += _iter_data_files(match, {output}) if match.is_dir() else [match]
    # Beside other data files, a CSV file is more likely to describe them.
    files = [f for f in files if not _has_csv_suffix(f) or f in matches] or files
    if not files:
        raise InputError(f"{argument}: holds no {describe_formats()} file; give another directory")
    return [f"{file}:{tree}" if tree else str(file) for file in files]


def find_files(inputs: PathOrPaths, output: Path | None = None) -> list[str]:
    """Return the files in the order of `inputs`, each directory or glob sorted, less `output`."""
    output = output and output.resolve()
    return [
        file
        for name in list_paths(inputs)
        for file in ([name] if is_url(name) else _expand_input(name, output))
    ]
