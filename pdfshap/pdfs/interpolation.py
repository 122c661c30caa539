"""Interpolation of LHAPDF grids, by neopdf or by LHAPDF itself."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from pdfshap.pdfs import interpolation_worker
from pdfshap.pdfs.workers import run_worker
from shapcore.errors import InputError

type PdfLibrary = Literal["neopdf", "lhapdf"]


def interpolate_members(
    library: PdfLibrary, files: Sequence[Path], ids: Sequence[int], x: np.ndarray, q: ArrayLike
) -> np.ndarray:
    """Return x·f[member, id, x] from the members' `files`. `q` is one scale, or one for each."""
    with tempfile.TemporaryDirectory() as work_directory:
        output_file = Path(work_directory, interpolation_worker.OUTPUT_FILE)
        output_file.touch()
        succeeded = run_worker(
            interpolation_worker.__name__,
            Path(work_directory),
            library=library,
            files=list(map(str, files)),
            ids=ids,
            x=x.tolist(),
            scales=np.broadcast_to(q, len(files)).tolist(),
        )
        flat_values = np.fromfile(output_file)
    if not succeeded:
        finished_count = flat_values.size // max(len(ids) * len(x), 1)
        raise InputError(
            f"{files[min(finished_count, len(files) - 1)]}: not an LHAPDF grid that {library} can "
            "read; unpack the set again, or try the other `pdf_library`"
        )
    values = flat_values.reshape(len(files), len(ids), len(x))
    if (invalid := np.flatnonzero(~np.isfinite(values).all(axis=(1, 2)))).size:
        raise InputError(f"{files[invalid[0]]}: has NaN or infinite values; unpack the set again")
    return values
