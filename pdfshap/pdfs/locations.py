"""The search for an LHAPDF set's directory, and the names of its files."""

import os
import shutil
import sys
from pathlib import Path

from pdfshap.storage.downloads import fetch_set, get_sets_directory
from shapcore.errors import InputError, suggest_name


def _list_info_files(directory: Path) -> list[Path]:
    return sorted(directory.glob("[!.]*.info"))  # macOS adds hidden ._NAME files to archives


def find_info_file(directory: Path) -> Path:
    """Return the only .info file of `directory`, or else the one that is named after it."""
    files = _list_info_files(directory)
    return files[0] if len(files) == 1 else directory / f"{directory.name}.info"


def get_member_file(info_file: Path, member: int) -> Path:
    return info_file.with_name(f"{info_file.stem}_{member:04}.dat")


def list_member_files(info_file: Path, member_count: int) -> list[Path]:
    """Return the files of the first `member_count` members, which must all exist."""
    files = []
    for member in range(member_count):
        file = get_member_file(info_file, member)
        if not file.is_file():
            raise InputError(
                f"{file}: this member is missing; unpack the set again, or correct its NumMembers"
            )
        files.append(file)
    return files


def _list_search_directories() -> list[Path]:
    """Return LHAPDF's search path, the cache, and the targets of `lhapdf install`."""
    search_path = os.environ.get("LHAPDF_DATA_PATH", os.environ.get("LHAPATH", ""))
    directories = [Path(entry).absolute() for entry in search_path.split(os.pathsep) if entry]
    directories.append(get_sets_directory())
    if not search_path.endswith("::"):
        directories.append(Path(sys.prefix, "share", "LHAPDF"))
        if program := shutil.which("lhapdf-config"):
            directories.append(Path(program).resolve().parents[1] / "share" / "LHAPDF")
    return directories


def _require_set(directory: Path) -> None:
    if find_info_file(directory).is_file():
        return
    if names := ", ".join(file.name for file in _list_info_files(directory)):
        raise InputError(f"{directory}: has several sets ({names}); give each its own directory")
    if directory.is_file():
        cause = "is a file"
    else:
        cause = "has no .info file" if directory.is_dir() else "no such directory"
    raise InputError(f"{directory}: {cause}; give the directory of an unpacked LHAPDF set")


def find_set(name: str) -> Path:
    """Return the directory of a set, given as a path or as a name to look up or download."""
    local_directory = Path(name).absolute()
    if os.sep in name:
        _require_set(local_directory)
        return local_directory
    directories = _list_search_directories()
    for directory in directories:
        if find_info_file(directory / name).is_file():
            return directory / name
    if find_info_file(local_directory).is_file():
        cause = "a config's sets are looked up beside it, not in the working directory"
        return fetch_set(name, hint=f"{cause}, so write {local_directory} there")
    installed = [file.parent.name for parent in directories for file in parent.glob("*/*.info")]
    if not installed:
        return fetch_set(name)
    return fetch_set(name, hint=f"check the name (installed sets: {suggest_name(name, installed)})")
