"""NNPDF's c-factor files, which multiply the bins of an FK table."""

import re
from pathlib import Path

import numpy as np

from shapcore.errors import InputError


def read_cfactors(path: Path, bin_count: int) -> np.ndarray:
    """Read the first column below a header that is framed by two lines of asterisks."""
    try:
        _, _, body = re.split(
            r"(?m)^[ \t]*\*.*", path.read_text("utf-8-sig", "replace"), maxsplit=2
        )
        factors = np.loadtxt(body.splitlines(), usecols=0, ndmin=1)
    except ValueError as error:
        expected = "a header between two lines of asterisks, then one factor on each line"
        raise InputError(f"{path}: not a c-factor file; it needs {expected}") from error
    if len(factors) not in (1, bin_count) or not np.isfinite(factors).all():
        raise InputError(f"{path}: its table needs {bin_count} finite factors; correct the file")
    return factors
