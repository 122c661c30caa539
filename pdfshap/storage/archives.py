"""Download and extraction of one archive from one server."""

import gzip
import math
import re
import shutil
import tarfile
import zlib
from pathlib import Path

import requests

from shapcore.errors import suggest_name
from shapcore.runtime.progress import show_progress

_CHUNK_BYTES = 2**20
_TIMEOUT_SECONDS = 60


class UnavailableError(Exception):
    """A server did not deliver a usable archive. The message is the cause."""


def fetch_archive(
    base_url: str, index_file: str | None, name: str, marker_file: str, work_directory: Path
) -> Path:
    """Download and extract `name`; return the directory that contains `marker_file`."""
    archive, extracted = work_directory / "archive", work_directory / "extracted"
    try:
        file = _find_in_index(base_url + index_file, name) if index_file else f"{name}.tar.gz"
        _download_file(base_url + file, archive, name)
    except requests.HTTPError as error:
        raise UnavailableError(error.response.reason.lower()) from error
    except requests.exceptions.ChunkedEncodingError as error:
        raise UnavailableError("the download was truncated") from error
    except requests.RequestException as error:
        raise UnavailableError(f"no response, {type(error).__name__}") from error
    _extract_archive(archive, extracted)
    for directory in (extracted, *extracted.glob("*")):
        if (directory / marker_file).exists():
            return directory
    # The set of an NNPDF fit consists of links to the fit's replicas, so it is copied.
    for pattern in (f"**/postfit/{name}", f"**/nnfit/{name}"):
        if fit_set := next(extracted.glob(f"{pattern}/{marker_file}"), None):
            try:
                return shutil.copytree(fit_set.parent, work_directory / name)
            except shutil.Error as error:
                raise UnavailableError("the fit lacks some of its replicas") from error
    raise UnavailableError(f"the archive has no {marker_file}")


def _find_in_index(index_url: str, name: str) -> str:
    """Return the file name of the archive of `name`."""
    response = requests.get(index_url, timeout=_TIMEOUT_SECONDS)
    response.raise_for_status()
    try:
        files = {re.sub(r"\.(tgz|tar(\.\w+)?)$", "", f): f for f in response.json()["files"]}
    except (ValueError, KeyError, TypeError) as error:
        raise UnavailableError("its index is damaged") from error
    if not files:
        raise UnavailableError("its index is empty")
    if name not in files:
        raise UnavailableError(f"not listed, {suggest_name(name, files)}")
    return files[name]


def _download_file(url: str, path: Path, name: str) -> None:
    with requests.get(url, stream=True, timeout=_TIMEOUT_SECONDS) as response:
        response.raise_for_status()
        chunk_count = math.ceil(int(response.headers.get("Content-Length", 0)) / _CHUNK_BYTES)
        with show_progress(f"{name} (MiB)", chunk_count) as advance, path.open("wb") as stream:
            for chunk in response.iter_content(_CHUNK_BYTES):
                stream.write(chunk)
                advance()


def _extract_archive(path: Path, directory: Path) -> None:
    try:
        with tarfile.open(path) as archive:
            archive.extractall(directory)
            # gzip verifies its checksum only at the end of the stream.
            while archive.fileobj.read(_CHUNK_BYTES):
                pass
    except tarfile.FilterError as error:
        raise UnavailableError(f"the archive is unsafe: {error}") from error
    except (tarfile.TarError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise UnavailableError("the archive is damaged") from error
