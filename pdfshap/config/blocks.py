"""The blocks that are nested in the settings of a study."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import (
    BeforeValidator,
    ConfigDict,
    Field,
    PositiveFloat,
    TypeAdapter,
    field_validator,
    model_validator,
)

from pdfshap.pdfs.bases import BASES
from pdfshap.pdfs.uncertainties import MIN_REPLICAS
from shapcore.runtime.config.fields import Integer, ListOf, Nullable, OptionalBlock, Settings
from shapcore.runtime.config.normalization import canonicalize_name

MAX_X_COUNT = 2000
DEFAULT_WIDTH = 0.25
NON_EMPTY = Field(min_length=1)
type Names = Annotated[ListOf[str], NON_EMPTY]

_SCALAR: TypeAdapter[Any] = TypeAdapter(
    Annotated[int | float | bool | str, Field(union_mode="left_to_right")]
)


class XRange(Settings):
    """Log-spaced values of x, both ends included."""

    min: PositiveFloat = 1e-4
    """The first value."""
    max: PositiveFloat = 0.9
    """The last value."""
    count: Integer = Field(default=50, ge=1, le=MAX_X_COUNT)
    """The number of values."""

    @model_validator(mode="after")
    def _check_order(self) -> Self:
        if self.min > self.max:
            raise ValueError(f"min {self.min:g} is above max {self.max:g}; swap them")
        return self


class Partition(Settings):
    """One entry of a run card's `partitions`."""

    datasets: Names
    """The data sets of the fold, under their old or new names."""
    weight: float = 1.0
    """The weight of the fold in n3fit's loss. It is not used here."""
    overfit: bool = False
    """Whether n3fit always fits these data, so that they are not a fold."""


def _parse_scalars(value: Any) -> Any:
    """Convert the text in `value` to numbers and booleans, as n3fit would read it."""
    if isinstance(value, Mapping):
        return {str(key): _parse_scalars(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_parse_scalars(item) for item in value]
    return _SCALAR.validate_python(str(value)) if isinstance(value, str) else value


class Kfold(Settings):
    """An NNPDF run card's `kfold` block. Its other keys are only copied to the output."""

    model_config = ConfigDict(extra="allow")

    __pydantic_extra__: dict[str, Annotated[Any, BeforeValidator(_parse_scalars)]]
    partitions: Annotated[ListOf[Partition], NON_EMPTY]
    """The folds."""


class Injection(Settings):
    """A tension: the pseudo-data of one data set come from a PDF with a bump."""

    dataset: str
    """The name of that data set."""
    player: str
    """The player that is moved."""
    x: PositiveFloat
    """The center of the bump."""
    width: PositiveFloat = DEFAULT_WIDTH
    """Its width in decades of x."""
    size: float = 5.0
    """Its height in units of the 68% band. A negative size moves the player down."""

    @field_validator("player")
    @classmethod
    def _canonicalize_player(cls, player: str) -> str:
        players = [name for basis in BASES.values() for name in basis.players]
        return canonicalize_name(player, players)


class Closure(Settings):
    """Pseudo-data from the central member, in place of the measured values."""

    noise: bool = False
    """Add noise that is drawn from the covariance, by `seed`."""
    tension: OptionalBlock[Injection] = None
    """Make one data set disagree with the PDF."""


class Combine(Settings):
    """Pools the sets into one Monte Carlo ensemble."""

    replicas: Nullable[Annotated[Integer, Field(ge=MIN_REPLICAS, le=1000)]] = None
    """Replicas from each set. By default 100, or all that the smallest Monte Carlo set has."""


class FoldChoice(Settings):
    """The folds to choose."""

    count: Nullable[Annotated[Integer, Field(ge=2, le=50)]] = None
    """Their number. By default that of `kfold`, or 4 if that has fewer than two."""
    imbalance: float = Field(default=0.25, ge=0, lt=1)
    """The largest relative difference between a fold's number of points and their mean."""
    datasets: Names = ("*",)
    """Names or patterns of the data sets to distribute, or `kfold` for those of its folds."""

    @field_validator("datasets")
    @classmethod
    def _canonicalize_kfold(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(canonicalize_name(name, ["kfold"]) for name in names)
