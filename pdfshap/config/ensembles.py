"""The settings of the commands that evaluate a set's members without perturbing them."""

from pydantic import Field, field_validator

from pdfshap.config.commands import Chi2Settings
from pdfshap.data.settings import ObservableInput
from shapcore.runtime.config.fields import Integer, ListOf, NumberList

MAX_X_EDGE_COUNT = 15


class PredictionsSettings(Chi2Settings):
    """The settings of `pdfshap predictions`."""

    observables: ListOf[ObservableInput] = ()
    """Predictions without a measurement: data sets of nnpdf-data, FK tables or grids."""


class UncertaintySettings(PredictionsSettings):
    """The settings of `pdfshap uncertainty`."""

    x_edges: NumberList[float] = Field((1e-3, 0.01, 0.1, 0.3), max_length=MAX_X_EDGE_COUNT)
    """The boundaries between the regions of x. The outer regions extend to 0 and 1."""
    budget: Integer = Field(default=2000, ge=200, le=10**5)
    """The number of coalitions of a sampled game. With 2ⁿ or more, all are evaluated."""

    @field_validator("x_edges")
    @classmethod
    def _sort_edges(cls, edges: tuple[float, ...]) -> tuple[float, ...]:
        if not all(0 <= edge <= 1 for edge in edges):
            raise ValueError("has a value outside 0 to 1; give momentum fractions")
        return tuple(sorted(set(edges) - {0, 1}))
