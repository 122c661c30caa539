"""Vectors and matrices in users' files."""

import csv
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from shapcore.errors import InputError

# A `#` starts a comment, unless it starts a spreadsheet's error value, such as #N/A or #DIV/0!.
_COMMENT = re.compile(r"#(?!N/A\b|[A-Z/0]+[!?]).*")
# A heading starts with a word other than a missing or infinite value, and has no decimal number.
_HEADING = re.compile(r"(?!(n/?a|nan|null|none|inf|infinity)\b|.*\d\.\d)[^\W\d]", re.IGNORECASE)


def split_cells(line: str, default_delimiter: str) -> list[str]:
    """Split a line at semicolons, commas or `default_delimiter`, without trailing empty cells."""
    delimiter = next((character for character in ";," if character in line), default_delimiter)
    (cells,) = csv.reader([line], delimiter=delimiter, skipinitialspace=True)
    cells = [cell.strip() for cell in cells]
    while cells and not cells[-1]:
        cells.pop()
    # Spreadsheets separate by semicolons where the comma is the decimal mark.
    return [cell.replace(",", ".") for cell in cells] if delimiter == ";" else cells


def _iterate_rows(path: Path) -> Iterator[tuple[int, list[str]]]:
    """Yield the line number and cells of each row, without comments and leading headings."""
    is_in_table = False
    for line_number, line in enumerate(path.read_text("utf-8-sig").splitlines(), start=1):
        content = " ".join(_COMMENT.sub("", line).replace("−", "-").split())
        cells = split_cells(content, default_delimiter=" ")
        is_in_table = is_in_table or bool(cells and not _HEADING.match(" ".join(cells)))
        if cells and is_in_table:
            yield line_number, cells


def _read_text(path: Path) -> np.ndarray:
    rows: list[np.ndarray] = []
    for line_number, cells in _iterate_rows(path):
        location = f"{path}, line {line_number}"
        try:
            rows.append(np.asarray_chkfinite(cells, dtype=float))
        except ValueError as error:
            cause = f"{', '.join(cells)[:60]!r} is not a row of finite numbers"
            raise InputError(f"{location}: {cause}; give a number in every cell") from error
        if len(cells) != len(rows[0]):
            cause = f"has {len(cells)} numbers, not {len(rows[0])} like the first row"
            raise InputError(f"{location}: {cause}; complete it, with points for decimals")
    return np.array(rows)


def read_numbers(path: Path) -> np.ndarray:
    """Read a NumPy .npy file, or text with numbers separated by spaces, commas or semicolons."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; give a .npy file or a text file of numbers")
    try:
        if path.suffix.lower() == ".npy":
            numbers = np.load(path).astype(float, casting="safe")
        else:
            numbers = _read_text(path)
    except InputError:
        raise
    except (ValueError, TypeError, EOFError, AttributeError, csv.Error) as error:
        hint = "save real numbers with numpy.save, or as UTF-8 text"
        raise InputError(f"{path}: not a table of numbers; {hint}") from error
    if not numbers.size:
        raise InputError(f"{path}: has no row that starts with a number; give numbers only")
    if not np.isfinite(numbers).all():
        raise InputError(f"{path}: has NaN or infinite entries; give finite numbers")
    return numbers


def validate_covariance(matrix: np.ndarray, point_count: int, origin: object) -> np.ndarray:
    """Return `matrix` symmetrized, if it has `point_count` rows and is symmetric up to rounding."""
    matrix = np.atleast_2d(matrix)
    if matrix.shape != (point_count, point_count):
        cause = f"the covariance is {' × '.join(map(str, matrix.shape))}, for {point_count} points"
        raise InputError(f"{origin}: {cause}; give the full {point_count} × {point_count} matrix")
    sigma = np.sqrt(np.abs(matrix.diagonal()))
    if (np.abs(matrix - matrix.T) > 1e-5 * np.outer(sigma, sigma)).any():
        raise InputError(f"{origin}: the covariance is not symmetric; fill in both triangles")
    return (matrix + matrix.T) / 2
