"""Loading of config entries: values, uncertainties, cuts and tables."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from pdfshap.data.catalog import resolve_dataset
from pdfshap.data.commondata import MissingTableError, load_measurement
from pdfshap.data.covariance import DatasetCovariance, Uncertainties
from pdfshap.data.cut_settings import CutSettings
from pdfshap.data.cuts import select_points
from pdfshap.data.matrices import read_numbers, validate_covariance
from pdfshap.data.predictor import DataSet, Predictor
from pdfshap.data.settings import (
    DatasetInput,
    InputSettings,
    OwnMeasurement,
    PublishedEntry,
    PublishedObservable,
    TableObservable,
)
from pdfshap.pdfs.interpolation import PdfLibrary
from pdfshap.pdfs.sets import PdfSet, load_set
from pdfshap.storage.downloads import fetch_theory
from pdfshap.theory.assembly import (
    LoadedObservable,
    ObservableSpec,
    TablePart,
    find_common_scale,
    load_observable,
)
from pdfshap.theory.evolution import read_evolution
from shapcore.errors import InputError
from shapcore.runtime.config.normalization import canonicalize_name
from shapcore.runtime.files import hash_json

DEFAULT_Q0 = 1.65  # in GeV, if neither an FK table nor `q0` gives the starting scale

type Entry = DatasetInput | PublishedObservable | TableObservable


@dataclass(frozen=True, eq=False)
class LoadedDataset:
    """A data set with its sources. `uncertainties` is None for tables without a measurement."""

    dataset: DataSet
    tables: LoadedObservable
    uncertainties: Uncertainties | DatasetCovariance | None
    published_name: str
    digest: str


def _find_theory_directory(theory: int | Path | None) -> Path:
    hint = "give an NNPDF theory's id or its unpacked directory"
    if theory is None:
        raise InputError(f"the key 'theory' is missing; {hint}")
    if isinstance(theory, int):
        return fetch_theory(theory)
    if not (theory / "fastkernel").is_dir():
        cause = "has no fastkernel/" if theory.is_dir() else "no such directory"
        raise InputError(f"{theory}: {cause}; {hint}")
    return theory


def _load_array(source: Path | tuple, name: str) -> np.ndarray:
    if isinstance(source, Path):
        return read_numbers(source)
    try:
        return np.array(source, dtype=float)
    except ValueError as error:
        raise InputError(
            f"{name}: the covariance's rows differ in length; complete them"
        ) from error


def _load_values_and_covariance(entry: OwnMeasurement) -> tuple[np.ndarray, np.ndarray]:
    matrix = np.atleast_2d(_load_array(entry.covariance, entry.name))
    values = (
        np.zeros(len(matrix)) if entry.values is None else _load_array(entry.values, entry.name)
    )
    values = np.atleast_1d(values.squeeze())
    if values.ndim != 1 or not values.size:
        origin = entry.values if isinstance(entry.values, Path) else entry.name
        hint = "give one number per bin, with points for decimals"
        raise InputError(f"{origin}: `values` is not one row or column; {hint}")
    if matrix.shape[0] == matrix.shape[1] != len(values):
        cause = f"has {len(values)} values, but a {len(matrix)} × {len(matrix)} covariance"
        raise InputError(f"{entry.name}: {cause}; give one value, row and column for each bin")
    return values, validate_covariance(matrix, len(values), entry.name)


def _load_user_dataset(entry: TableObservable, evolved_for: PdfSet | None) -> LoadedDataset:
    name, files = entry.name, entry.grid or entry.fk_table
    for path in (path for operand in files for path in operand):
        if not path.is_file():
            key = "grid" if entry.grid else "fk_table"
            raise InputError(f"{name}: the file {path} is missing; check `{key}`")
    operands = tuple(tuple(map(TablePart, operand)) for operand in files)
    tables = load_observable(ObservableSpec(name, entry.operation, operands, evolved_for))
    kept = np.arange(tables.observable.point_count)
    if not isinstance(entry, OwnMeasurement):
        dataset = DataSet(name, name, "other", np.zeros(len(kept)), kept, tables.observable)
        return LoadedDataset(dataset, tables, None, name, tables.digest)
    values, covariance = _load_values_and_covariance(entry)
    if len(values) != len(kept):
        cause = f"has {len(kept)} bins, but {name} has {len(values)} values"
        raise InputError(f"{files[0][0]}: {cause}; give one value for each bin")
    dataset = DataSet(
        name, entry.experiment or name, entry.process, values, kept, tables.observable
    )
    digest = hash_json([hash_json([values.tolist(), covariance.tobytes().hex()]), tables.digest])
    return LoadedDataset(dataset, tables, DatasetCovariance(covariance), name, digest)


@dataclass(frozen=True)
class DatasetLoader:
    """The settings that all entries of a config share."""

    theory: int | Path | None
    cuts: CutSettings
    cut_theory_id: int | None
    pdf_library: PdfLibrary
    q0: float | None

    @classmethod
    def from_settings(cls, settings: InputSettings) -> Self:
        return cls(
            settings.theory, settings.cuts, settings.theory_id, settings.pdf_library, settings.q0
        )

    def load_entries(
        self, entries: Sequence[Entry], pdf_name: str | None
    ) -> tuple[Predictor, list[LoadedDataset]]:
        """Load `entries`. Grids are evolved for the set `pdf_name`, from the FK tables' scale."""
        loaded = self._load_fk_entries(entries)
        scales = {item.dataset.name: item.tables.q0 for item in loaded.values()}
        if self.q0:
            scales["the study"] = self.q0
        q0 = find_common_scale(scales) if scales else DEFAULT_Q0
        grids = {i: e for i, e in enumerate(entries) if isinstance(e, TableObservable) and e.grid}
        evolution = None
        if grids:
            if pdf_name is None:
                raise InputError("grid: needs a set whose evolution applies; give `pdf`")
            pdf = load_set(pdf_name, q0, self.pdf_library)
            evolution = read_evolution(pdf)
            loaded |= {index: _load_user_dataset(entry, pdf) for index, entry in grids.items()}
        items = [loaded[index] for index in range(len(entries))]
        predictor = Predictor(
            datasets=tuple(item.dataset for item in items),
            q0=q0,
            digests={item.dataset.name: item.digest for item in items},
            pdf_library=self.pdf_library,
            photon_datasets=tuple(item.dataset.name for item in items if item.tables.uses_photon),
            evolution=evolution,
        )
        return predictor, items

    def _load_fk_entries(self, entries: Sequence[Entry]) -> dict[int, LoadedDataset]:
        """Load the entries without grids, by index. One error names all that lack tables."""
        loaded, errors = {}, {}
        for index, entry in enumerate(entries):
            if isinstance(entry, PublishedEntry):
                try:
                    loaded[index] = self._load_published_dataset(entry)
                except MissingTableError as error:
                    errors[entry.dataset] = error
            elif not entry.grid:
                loaded[index] = _load_user_dataset(entry, evolved_for=None)
        if errors:
            first_error, *others = errors.values()
            suffix = f", as are tables for {len(others)} more" if others else ""
            raise MissingTableError(f"{first_error}{suffix}; use another theory", *errors)
        return loaded

    def _load_published_dataset(self, entry: DatasetInput | PublishedObservable) -> LoadedDataset:
        data = load_measurement(resolve_dataset(entry.dataset, entry.variant, entry.sys))
        kept = select_points(data, entry.cuts, self.cuts, self.cut_theory_id)
        spec = data.locate_tables(_find_theory_directory(self.theory), entry.cfac)
        tables = load_observable(spec, kept)
        name = canonicalize_name(entry.name or entry.dataset, [data.name])
        values = data.values[kept]
        dataset = DataSet(name, data.experiment, data.process, values, kept, tables.observable)
        uncertainties = data.uncertainties.select_points(kept, entry.weight)
        digest = hash_json([hash_json([data.digest, entry.weight]), tables.digest])
        return LoadedDataset(dataset, tables, uncertainties, data.name, digest)
