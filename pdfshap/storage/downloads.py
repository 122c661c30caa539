"""Installation of PDF sets and NNPDF theories into the user's cache."""

import os
import re
import shutil
from pathlib import Path
from typing import NamedTuple

import filelock

from pdfshap.storage.cache import get_cache_directory
from shapcore.errors import InputError
from shapcore.runtime.files import PARTIAL_PREFIX, translate_write_errors


class Server(NamedTuple):
    """A server of archives. Without an `index_file`, the archive of NAME is NAME.tar.gz."""

    base_url: str
    index_file: str | None


# Both lists are in validphys's order of preference.
SET_SERVERS = (
    Server("https://lhapdfsets.web.cern.ch/current/", None),
    Server("https://data.nnpdf.science/fits/", "fitdata.json"),
    Server("https://data.nnpdf.science/pdfs/", "pdfdata.json"),
)
THEORY_SERVERS = (
    Server("https://nnpdf.web.cern.ch/nnpdf/tables_box/", "theorydata.json"),
    Server("https://nnpdf.web.cern.ch/nnpdf/tables/", "theorydata.json"),
    Server("https://nnpdf.nikhef.nl/nnpdf/theories/", "theorydata.json"),
)


def get_sets_directory() -> Path:
    return get_cache_directory() / "sets"


def parse_theory_id(name: str) -> int | None:
    """Return the id in `708`, `40_000_000` or `theory_708`, or None for any other name."""
    match = re.fullmatch(r"(?:theory_)?([0-9]+(?:_[0-9]+)*)", name.strip(), re.IGNORECASE)
    return int(match[1]) if match else None


def fetch_resource(name: str) -> Path:
    """Return the directory of a PDF set or of a theory, downloading it if necessary."""
    theory_id = parse_theory_id(str(name))
    return fetch_set(name) if theory_id is None else fetch_theory(theory_id)


def fetch_set(name: str, hint: str = "check the name") -> Path:
    if not re.fullmatch(r"\w[\w.+-]*", name, re.ASCII):
        raise InputError(f"{name!r}: not the name of a PDF set; give one such as CT18NNLO")
    hint += ", or unpack the set into a directory on LHAPDF_DATA_PATH"
    return _install_once(get_sets_directory() / name, SET_SERVERS, f"{name}.info", hint)


def fetch_theory(theory_id: int) -> Path:
    directory = get_cache_directory() / "theories" / f"theory_{theory_id}"
    hint = "check the id, or give the theory's directory as `theory`"
    return _install_once(directory, THEORY_SERVERS, "fastkernel", hint)


def _install_once(
    directory: Path, servers: tuple[Server, ...], marker_file: str, hint: str
) -> Path:
    """Create `directory` atomically, unless it already contains `marker_file`."""
    if (directory / marker_file).exists():
        return directory
    if directory.is_dir() and any(directory.iterdir()):
        raise InputError(f"{directory}: has no {marker_file}; delete it to download it again")
    directory.parent.mkdir(parents=True, exist_ok=True)
    lock = filelock.FileLock(get_cache_directory() / f".{directory.name}.lock")
    with lock, translate_write_errors(directory):
        if not (directory / marker_file).exists():  # Another process may have installed it.
            _download_from_first_server(directory, servers, marker_file, hint)
    return directory


def _download_from_first_server(
    directory: Path, servers: tuple[Server, ...], marker_file: str, hint: str
) -> None:
    from pdfshap.storage.archives import UnavailableError, fetch_archive  # imports requests

    if mirror := os.environ.get("PDFSHAP_SERVER"):
        base_url = f"{mirror.rstrip('/')}/"
        servers = tuple(dict.fromkeys(Server(base_url, server.index_file) for server in servers))
    work_directory = directory.with_name(PARTIAL_PREFIX + directory.name)
    shutil.rmtree(work_directory, ignore_errors=True)  # left by a killed process
    causes = []
    for server in servers:
        work_directory.mkdir()
        try:
            fetch_archive(*server, directory.name, marker_file, work_directory).replace(directory)
            return
        except UnavailableError as error:
            causes.append(f"{server.base_url}: {error}")
        finally:
            shutil.rmtree(work_directory)
    summary = "; ".join(dict.fromkeys(causes))
    raise InputError(f"{directory.name}: could not be downloaded ({summary}); {hint}")
