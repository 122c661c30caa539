"""The config keys that choose the measurements and their theory."""

from collections import Counter
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    Discriminator,
    Field,
    PositiveFloat,
    StrictInt,
    Tag,
    model_validator,
)

from pdfshap.data.cut_settings import CutSettings, ExplicitCuts
from pdfshap.data.names import match_datasets
from pdfshap.pdfs.interpolation import PdfLibrary
from pdfshap.pdfs.sets import PdfName
from pdfshap.storage.downloads import parse_theory_id
from pdfshap.theory.fk_tables import OPERATIONS
from shapcore.errors import InputError, suggest_name
from shapcore.runtime.config.fields import (
    Choice,
    ConfigPath,
    Integer,
    ListOf,
    Nullable,
    NumberList,
    Settings,
)
from shapcore.runtime.config.normalization import canonicalize_keys, normalize_key


def _parse_theory(value: Any) -> Any:
    """Convert a number, or a run card's `theory` block, to a theory id."""
    block = canonicalize_keys(value, ["theoryid"]) if isinstance(value, Mapping) else {}
    digits = str(block.get("theoryid", value)).replace("_", "")
    return int(digits) if digits.isdecimal() else value


def _parse_operation(value: Any) -> str:
    name = "NULL" if value is None else str(value).upper()
    if name not in OPERATIONS:
        raise ValueError(f"unknown operation {value!r}; {suggest_name(name, OPERATIONS)}")
    return name


type Operands = ListOf[Annotated[ListOf[ConfigPath], Field(min_length=1)]]
type PathOr[T] = Annotated[T | ConfigPath, Field(union_mode="left_to_right")]


class PublishedEntry(Settings):
    """A data set of nnpdf-data, as in a run card's `dataset_inputs`."""

    dataset: str
    """Its name. Names from old run cards, such as `NMCPD_dw_ite`, work too."""
    variant: ListOf[str] = ()
    """A variant or several, such as `legacy` or `legacy_dw`."""
    cfac: ListOf[str] = ()
    """C-factors, looked up in the theory's `cfactor/` and then in nnpdf-data."""
    weight: PositiveFloat = 1.0
    """Divides the data set's experimental covariance."""
    sys: Nullable[Integer] = None
    """The systematics file of an old name."""
    frac: float = 1.0
    """The fraction that a fit trains on. It is ignored: all kept points count."""
    custom_group: str | None = None
    """A named group that the data set belongs to."""
    cuts: ExplicitCuts = None
    """In place of the standard cuts: `none`, `{keep: [0, 1]}` or `{Q2: {min: 10}}`."""

    @model_validator(mode="before")
    @classmethod
    def _reject_bare_name(cls, entry: Any) -> Any:
        if isinstance(entry, str):
            raise ValueError(f"write each entry as in a run card, {{dataset: {entry}}}")
        return entry


class DatasetInput(PublishedEntry):
    """One entry of `dataset_inputs`."""

    @property
    def name(self) -> str:
        return self.dataset


class PublishedObservable(PublishedEntry):
    """The predictions for a data set of nnpdf-data, after its cuts."""

    name: str | None = None
    """Its name in the results; by default that of the data set."""


class TableObservable(Settings):
    """The predictions of a user's FK tables or unevolved grids, for all their bins."""

    name: str
    """Its name in the results."""
    fk_table: Operands = ()
    """A PineAPPL FK table, or a list of operands. An operand that is a list is concatenated."""
    grid: Operands = ()
    """In place of `fk_table`: unevolved PineAPPL grids."""
    operation: Annotated[str, BeforeValidator(_parse_operation)] = "NULL"
    """How the operands combine: `NULL`, `ADD`, `SMT`, `RATIO`, `ASY`, `SMN` or `COM`."""

    @model_validator(mode="after")
    def _require_files(self) -> Self:
        if bool(self.fk_table) == bool(self.grid):
            raise ValueError("give exactly one of the keys fk_table and grid")
        return self


class OwnMeasurement(TableObservable):
    """A measurement that nnpdf-data does not have. No cuts apply to it."""

    values: Nullable[PathOr[NumberList[float]]] = None
    """One value for each bin, as a list or a file. Only a candidate of `impact` may lack them."""
    covariance: PathOr[ListOf[NumberList[float]]]
    """The covariance matrix, as a list of rows or a file."""
    experiment: str | None = None
    """Its group under `profiles: experiment`; by default its name."""
    process: str = "other"
    """Its group under `profiles: process`."""


def _classify_observable(entry: Any) -> str:
    if isinstance(entry, Mapping):
        return "<published>" if "dataset" in map(normalize_key, entry) else "<tables>"
    return "<tables>" if isinstance(entry, TableObservable) else "<published>"


# One entry of `observables`.
type ObservableInput = Annotated[
    Annotated[PublishedObservable, Tag("<published>")]
    | Annotated[TableObservable, Tag("<tables>")],
    Discriminator(_classify_observable),
]


class InputSettings(Settings):
    """All that defines the χ² of a PDF."""

    theory: Annotated[Nullable[StrictInt | ConfigPath], BeforeValidator(_parse_theory)] = None
    """An NNPDF theory id, or a directory with `fastkernel/` and, if needed, `cfactor/`."""
    dataset_inputs: ListOf[DatasetInput] = ()
    """Measurements of nnpdf-data, as in an NNPDF run card, or the path of such a card."""
    measurements: ListOf[OwnMeasurement] = ()
    """Your own measurements."""
    exclude: ListOf[str] = ()
    """Names or shell patterns of data sets that are not loaded."""
    cuts: CutSettings = CutSettings()
    """The standard cuts, and changes to them."""
    q0: Nullable[PositiveFloat] = None
    """The starting scale in GeV. By default that of the FK tables, or 1.65 if all are grids."""
    t0: Nullable[PdfName] = None
    """The set whose central prediction scales the multiplicative uncertainties."""
    theory_covariance: Nullable[ConfigPath] = None
    """A matrix to add to the covariance: a table of validphys, or a file of numbers."""
    pdf_library: Choice[PdfLibrary] = "neopdf"
    """The library that interpolates the PDF sets."""
    ignored_card_keys: ListOf[str] = ()
    """Filled from a run card: its keys that change the fit's χ² and are not applied here."""

    @model_validator(mode="after")
    def _validate_datasets(self) -> Self:
        if self.dataset_inputs and self.theory is None:
            raise ValueError("the key 'theory' is missing; give an NNPDF theory id or a directory")
        for measurement in self.measurements:
            if measurement.values is None:
                raise ValueError(f"the measurement {measurement.name} has no `values`; add them")
        if name := self.find_repeated_name():
            raise ValueError(f"the data set {name} is listed more than once; keep one")
        return self

    @property
    def dataset_names(self) -> list[str]:
        """The names of all entries, including the excluded ones."""
        return [entry.name for entry in self.dataset_inputs + self.measurements]

    def find_repeated_name(self) -> str | None:
        counts = Counter(self.dataset_names)
        return next((name for name, count in counts.items() if count > 1), None)

    @property
    def excluded_names(self) -> list[str]:
        """The names of the entries that `exclude` matches."""
        names = self.dataset_names
        indices = match_datasets("exclude", self.exclude, names)
        if indices and len(indices) == len(names):
            raise InputError("exclude: leaves out every data set; keep at least one")
        return [names[index] for index in indices]

    @property
    def theory_id(self) -> int | None:
        """The NNPDF theory whose standard cuts apply, from `cuts`, `theory` or its directory."""
        if self.cuts.theory_id is not None:
            return self.cuts.theory_id
        return parse_theory_id(self.theory.name) if isinstance(self.theory, Path) else self.theory
