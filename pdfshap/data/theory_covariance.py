"""The matrix that `theory_covariance` adds: a table of validphys, or a file of numbers."""

import csv
import itertools
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from pdfshap.data.catalog import find_published_name
from pdfshap.data.matrices import read_numbers, split_cells, validate_covariance
from pdfshap.storage.cache import Arrays, cache_arrays, hash_files
from shapcore.errors import InputError

type PointLabel = tuple[str, int]  # a data set, and the index of a point before cuts


@dataclass(frozen=True, eq=False)
class TheoryCovariance:
    """A `matrix` over all points, which is zero for the `absent` data sets."""

    matrix: np.ndarray
    absent: list[str]
    digest: str


def _is_validphys_table(path: Path) -> bool:
    with path.open("rb") as stream:
        return any(b"dataset" in line[:12] for line in itertools.islice(stream, 1, 2))


def _make_label(dataset: str, index: str) -> PointLabel:
    return find_published_name(dataset) or dataset, int(index)


def _read_validphys_table(path: Path) -> tuple[list[PointLabel], np.ndarray]:
    """Read a matrix whose rows and columns are each labelled by group, data set and id."""
    labels, rows = [], []
    try:
        with path.open(encoding="utf-8-sig") as stream:
            lines = filter(None, (split_cells(line, default_delimiter="\t") for line in stream))
            _, datasets, indices = (header[3:] for header in itertools.islice(lines, 3))
            columns = {
                _make_label(*pair): i for i, pair in enumerate(zip(datasets, indices, strict=True))
            }
            for _, dataset, index, *cells in lines:
                if index != "id":
                    labels.append(_make_label(dataset, index))
                    # validphys leaves the cells between some processes empty.
                    values = np.array([cell or 0 for cell in cells], dtype=float)
                    rows.append(np.pad(values, (0, len(columns) - len(values))))
        matrix = np.asarray_chkfinite(rows)[:, [columns[label] for label in labels]]
    except (ValueError, KeyError, IndexError, csv.Error) as error:
        raise InputError(
            f"{path}: not a complete table of covariances ({error}); "
            "give the file as validphys wrote it"
        ) from error
    if len(labels) != len(columns):
        cause = f"has {len(labels)} rows for {len(columns)} columns"
        raise InputError(f"{path}: {cause}; give the file as validphys wrote it")
    return labels, validate_covariance(matrix, len(labels), path)


def _read_arrays(path: Path, points: Sequence[PointLabel]) -> Arrays:
    if not _is_validphys_table(path):
        matrix = validate_covariance(read_numbers(path), len(points), path)
        return {"matrix": matrix, "is_present": np.ones(len(points), dtype=bool)}
    labels, table = _read_validphys_table(path)
    rows, covered = {label: row for row, label in enumerate(labels)}, {name for name, _ in labels}
    for name, index in points:
        if name in covered and (name, index) not in rows:
            raise InputError(f"{path}: lacks point {index} of {name}; make it with the same cuts")
    is_present = np.array([label in rows for label in points])
    if not is_present.any():
        raise InputError(f"{path}: has none of the config's data sets; check their names")
    selected = [rows[label] for label in points if label in rows]
    matrix = np.zeros((len(points), len(points)))
    matrix[np.ix_(is_present, is_present)] = table[np.ix_(selected, selected)]
    return {"matrix": matrix, "is_present": is_present}


def load_theory_covariance(path: Path, points: Sequence[PointLabel]) -> TheoryCovariance:
    """Match a table of validphys to `points`, or read a bare matrix that is in their order."""
    if not path.is_file():
        raise InputError(f"{path}: no such file; check `theory_covariance`")
    digest = hash_files([path])
    arrays = cache_arrays("covariance", [digest, points], lambda: _read_arrays(path, points))
    absent = (name for name, _ in itertools.compress(points, ~arrays["is_present"]))
    return TheoryCovariance(arrays["matrix"], list(dict.fromkeys(absent)), digest)
