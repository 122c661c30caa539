"""Predictions of data sets for the members of a PDF set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from pdfshap.data.covariance import compute_slices
from pdfshap.pdfs.bases import TO_EVOLUTION
from pdfshap.pdfs.interpolation import PdfLibrary
from pdfshap.pdfs.pooling import Ensemble
from pdfshap.pdfs.sets import PdfSet, load_set
from pdfshap.theory.evolution import Evolution, read_evolution
from pdfshap.theory.fk_tables import FkTable, Observable
from shapcore.errors import InputError

# Tables often have nodes with small weights below a set's grid. One decade of them is allowed.
_MAX_EXTRAPOLATION_FACTOR = 10


@dataclass(frozen=True, eq=False)
class DataSet:
    """The points that pass the cuts. `kept` indexes the uncut data; unmeasured `values` are 0."""

    name: str
    experiment: str
    process: str
    values: np.ndarray
    kept: np.ndarray
    observable: Observable


@dataclass(frozen=True, eq=False, kw_only=True)
class Predictor:
    """Data sets whose tables share a starting scale.

    Attributes:
        q0: The starting scale, in GeV.
        digests: The digest of each input, by name.
        photon_datasets: The data sets whose tables have a photon channel.
        evolution: The evolution that was applied to grids, if there are any.
    """

    datasets: tuple[DataSet, ...]
    q0: float
    digests: dict[str, str] = field(default_factory=dict)
    pdf_library: PdfLibrary = "neopdf"
    photon_datasets: tuple[str, ...] = ()
    evolution: Evolution | None = None

    @cached_property
    def slices(self) -> tuple[slice, ...]:
        """The range of each data set in the concatenated points."""
        return compute_slices(len(dataset.kept) for dataset in self.datasets)

    @property
    def points(self) -> list[tuple[str, int]]:
        """The data set and the index before cuts of each of the concatenated points."""
        return [(dataset.name, point) for dataset in self.datasets for point in dataset.kept]

    @property
    def tables(self) -> list[FkTable]:
        return [table for dataset in self.datasets for table in dataset.observable.operands]

    @cached_property
    def x(self) -> np.ndarray:
        """The union of the nodes of all tables."""
        return np.unique(np.concatenate([[], *(table.x for table in self.tables)]))

    def load_pdf(self, name: str) -> PdfSet:
        """Open a set at the tables' scale, and check that the tables are valid for it."""
        pdf = load_set(name, self.q0, self.pdf_library)
        is_outside = (self.x < pdf.x_min / _MAX_EXTRAPOLATION_FACTOR) | (self.x > pdf.x_max)
        if is_outside.any():
            used_x = np.concatenate([table.find_used_x() for table in self.tables])
            hint = "the FK tables need it, so use a set that reaches it"
            pdf.require_x(np.intersect1d(self.x[is_outside], used_x), hint)
        if self.photon_datasets and pdf.has_photon():
            cause = f"has a photon, which {self.photon_datasets[0]} depends on and pdfshap omits"
            raise InputError(f"{pdf.name}: {cause}; use a set without QED")
        if self.evolution and not self.evolution.matches(read_evolution(pdf)):
            raise InputError(
                f"{pdf.name}: its order, αs or quark masses differ from those of the first set, "
                "for which the grids are evolved; give FK tables, or study it separately"
            )
        return pdf

    def predict(self, pdf: Ensemble, members: Sequence[int] = (0,)) -> np.ndarray:
        """Return predictions[member, point]."""
        return self.convolve(TO_EVOLUTION @ pdf.xf(self.x, extrapolate=True)[list(members)])

    def convolve(self, xf: np.ndarray) -> np.ndarray:
        """Return predictions[..., point] from x·f[..., evolution function, x] at the nodes `x`."""
        if not self.datasets:
            return np.empty((*xf.shape[:-2], 0))
        return self.convolve_on_grids(lambda grid: xf[..., self.x.searchsorted(grid)])

    def convolve_on_grids(self, get_xf: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        """Like `convolve`, for a function that returns x·f at the nodes of one table."""
        predictions = [
            observable.combine([table.convolve(get_xf(table.x)) for table in observable.operands])
            for observable in (dataset.observable for dataset in self.datasets)
        ]
        return np.concatenate(predictions, axis=-1)
