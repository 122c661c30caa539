"""The config keys that select the points of a measurement."""

import operator
import re
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from pdfshap.data.expressions import validate_expression
from shapcore.runtime.config.fields import (
    Choice,
    ListOf,
    MappingOf,
    NonNegativeInteger,
    Nullable,
    Settings,
)
from shapcore.runtime.config.normalization import canonicalize_keys

_ORDER_PATTERN = re.compile(r"(?:N(?P<count>\d+)|(?P<letters>N*))LO(?P<relation>[-+!]?)")
_ORDER_RELATIONS = {"": operator.eq, "+": operator.ge, "-": operator.lt, "!": operator.ne}

type Expression = Annotated[str, BeforeValidator(str), AfterValidator(validate_expression)]


class Range(Settings):
    """Limits on a kinematic variable; both ends are included."""

    min: Nullable[float] = None
    """The lower limit."""
    max: Nullable[float] = None
    """The upper limit."""

    @model_validator(mode="after")
    def _require_limit(self) -> Self:
        if self.min is None and self.max is None:
            raise ValueError("give min, max or both")
        return self


def _parse_explicit_cuts(cuts: Any) -> Any:
    if not isinstance(cuts, Mapping):
        return cuts
    cuts = canonicalize_keys(cuts, ["keep"])
    if not cuts or any(isinstance(cuts[key], Mapping | Range) == (key == "keep") for key in cuts):
        raise ValueError("write none, {keep: [indices]} or {Q2: {min: 10, max: 100}}")
    return cuts


type ExplicitCuts = Annotated[
    Choice[Literal["none"]] | dict[str, Range | ListOf[NonNegativeInteger]] | None,
    BeforeValidator(_parse_explicit_cuts),
]


class FilterRule(Settings):
    """A cut in the form of validphys's filter rules."""

    rule: Expression
    """The condition that a kept point satisfies, such as `pT >= 30`."""
    dataset: str | None = None
    """The data set to cut."""
    process_type: str | None = None
    """The process type to cut, as nnpdf-data names it; `DIS_ALL` is every kind of DIS."""
    local_variables: MappingOf[Expression] = Field(default_factory=dict)
    """Named expressions that `rule` and later ones may use."""
    pto: str | None = None
    """Cut only at these orders: `NNLO`, `NNLO+` (and above), `NNLO-` (below) or `NNLO!` (other)."""
    fns: str | None = None
    """Cut only in this flavor scheme."""
    ic: bool | None = None
    """Cut only with, or only without, intrinsic charm."""
    reason: str | None = None
    """A comment."""

    @field_validator("pto")
    @classmethod
    def _parse_order(cls, order: str | None) -> str | None:
        if order is not None and not _ORDER_PATTERN.fullmatch(order.upper()):
            raise ValueError(f"{order!r} is not an order; write one like NLO, NNLO+ or N3LO-")
        return order and order.upper()

    @model_validator(mode="after")
    def _require_target(self) -> Self:
        if not self.dataset and not self.process_type:
            raise ValueError("give the rule a dataset or a process_type")
        return self

    def matches_order(self, order: int) -> bool:
        """Return whether `pto` includes the perturbative `order`, where 0 is LO."""
        if not (match := _ORDER_PATTERN.fullmatch(self.pto or "")):
            return True
        limit = int(match["count"]) if match["count"] else len(match["letters"])
        return _ORDER_RELATIONS[match["relation"]](order, limit)


class CutSettings(Settings):
    """The standard cuts, and changes to them."""

    q2min: float = 3.49
    """DIS points need a larger Q², in GeV²."""
    w2min: float = 12.5
    """DIS points need a larger W², in GeV²."""
    maxtau: float = 0.08
    """The largest M²/s of fixed-target Drell-Yan points."""
    theory_id: Nullable[NonNegativeInteger] = None
    """The NNPDF theory whose standard cuts apply; by default that of `theory`."""
    intersect_theories: ListOf[NonNegativeInteger] = ()
    """Keep only the points that pass the cuts of all these theories, in place of `theory_id`."""
    drop_internal_rules: ListOf[str] = ()
    """Data sets whose own standard rules do not apply. The DIS cuts still do."""
    filter_rules: Nullable[ListOf[FilterRule]] = None
    """Rules that replace all standard cuts."""
    added_filter_rules: ListOf[FilterRule] = ()
    """Rules that apply besides the standard or the explicit cuts."""
