"""The settings of `toptag train`."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from shapcore.runtime.config.fields import (
    Choice,
    Integer,
    ListOf,
    Nullable,
    NumberList,
    Settings,
)
from shapcore.runtime.config.normalization import canonicalize_name
from toptag.features.sets import Grooming, split_selection
from toptag.io.records import Tracker
from toptag.jets.truth import find_truth_particle
from toptag.settings import TableColumns, canonicalize_label
from toptag.training.expressions import Selection

DEFAULT_SIGNAL = "top"
ALL_LABELS = "all"


def _parse_label(label: Any) -> Any:
    return canonicalize_label(str(label).strip()) if isinstance(label, str | int | float) else label


def canonicalize_background(background: Any) -> str:
    """Return one label, several labels or `all` as comma-separated text."""
    is_list = isinstance(background, list | tuple)
    items = background if is_list else str(background).split(",")
    labels = (canonicalize_name(_parse_label(item), [ALL_LABELS]) for item in items)
    return ",".join(dict.fromkeys(filter(None, labels)))


Label = Annotated[str, Field(min_length=1), BeforeValidator(_parse_label)]
Match = Nullable[Annotated[float, Field(gt=0)]]
Efficiency = Annotated[float, Field(gt=0, lt=1)]
type NegativeWeights = Literal["refuse", "drop", "absolute"]


class TrainingSettings(Settings):
    """The classes, features and search of a tagger."""

    features: str | ListOf[str] = "combined"
    """A set (tau, C, D, M, N, U, combined, reduced, extended), or a list of sets and columns."""
    grooming: Choice[Grooming] = "unpruned"
    """Whether the features are those of the unpruned jet, of the pruned jet, or both."""
    signal: Label = DEFAULT_SIGNAL
    """The label of the signal."""
    background: str = ALL_LABELS
    """The labels of the background, or `all` for every label but the signal's."""
    classes: ListOf[Label] = ()
    """The labels of a multiclass tagger, instead of `signal` and `background`."""
    match: Match = 1.0
    """Largest ΔR from a top, W, Z or H jet to its decay quarks; by default the radius, if known."""
    selection: Nullable[str] = None
    """A condition on columns that jets must satisfy, such as `mass > 100 and abs(eta) < 2`."""
    columns: TableColumns = TableColumns()
    """The label, weight and event columns of flat tables."""
    trials: Integer = Field(30, ge=1)
    """The number of trials of the hyperparameter search."""
    seed: Integer = Field(0, ge=0, lt=2**32)
    """The seed of the split, the search and XGBoost."""
    cross_validation: Nullable[Annotated[Integer, Field(ge=2, le=100)]] = None
    """The number of folds, so that every jet is a test jet of one model."""
    retrainings: Integer = Field(5, ge=2, le=100)
    """The number of further models that measure the spread from retraining."""
    negative_weights: Choice[NegativeWeights] = "refuse"
    """Whether training refuses jets of negative weight, drops them, or uses absolute weights."""
    tracker: Choice[Literal[Tracker, "auto"]] = "auto"
    """What `extended` uses of the tracker; `auto` is what all inputs have."""
    decorrelate: Nullable[Efficiency] = None
    """The background efficiency of a mass-decorrelated working point."""
    reweight_pt: bool = False
    """Reweight the other classes to the pT spectrum of the signal, or of the first class."""
    max_correlation: float = Field(0.95, gt=0, le=1)
    """The largest Pearson correlation between two features of `combined` or `reduced`."""
    reduced_size: Integer = Field(15, ge=1)
    """The number of features in `reduced`."""
    efficiencies: NumberList[Efficiency] = Field((0.3, 0.5), min_length=1)
    """The signal efficiencies of the working points."""

    @field_validator("features")
    @classmethod
    def _require_feature(cls, features: str | tuple[str, ...]) -> str | tuple[str, ...]:
        if not split_selection(features):
            raise ValueError("names no feature; give a set, such as combined, or a list")
        return features

    @field_validator("background", mode="before")
    @classmethod
    def _parse_background(cls, background: Any) -> str:
        if background is None or not (labels := canonicalize_background(background)):
            raise ValueError("names no label; give a list of labels, or all")
        return labels

    @field_validator("selection")
    @classmethod
    def _parse_selection(cls, selection: str | None) -> str | None:
        return selection and Selection(selection).text

    @model_validator(mode="after")
    def _require_distinct_classes(self) -> Self:
        if not self.classes:
            if self.signal in self.background_labels:
                raise ValueError(f"background: {self.signal} is the signal; give other labels")
        elif (self.signal, self.background) != (DEFAULT_SIGNAL, ALL_LABELS):
            raise ValueError("classes replaces signal and background; give one or the other")
        elif len(set(self.classes)) < max(2, len(self.classes)):
            raise ValueError("classes: give two or more labels, each once")
        return self

    @model_validator(mode="after")
    def _require_single_binary_model_to_decorrelate(self) -> Self:
        if self.decorrelate and (self.classes or self.cross_validation):
            raise ValueError(
                "decorrelate needs one signal, and validation jets that are never test jets; "
                "omit classes and cross_validation"
            )
        return self

    @property
    def feature_items(self) -> list[str]:
        """The items of `features`, spelled as they were given."""
        texts = [self.features] if isinstance(self.features, str) else self.features
        return [item.strip() for text in texts for item in text.split(",") if item.strip()]

    @property
    def choices(self) -> list[str]:
        """The sets and features that `features` lists."""
        return split_selection(self.features)

    @property
    def background_labels(self) -> list[str]:
        """The labels that `background` lists; empty for `all`."""
        return [] if self.background == ALL_LABELS else self.background.split(",")

    @property
    def labels(self) -> list[str]:
        """All labels that the settings name."""
        return list(self.classes) or [self.signal, *self.background_labels]

    @property
    def selection_columns(self) -> list[str]:
        """The columns that `selection` reads."""
        return Selection(self.selection).columns if self.selection else []

    def with_default_match(self, radius: float | None) -> Self:
        """Return the settings with `match` resolved from the jet `radius`, unless it was given."""
        if "match" in self.model_fields_set:
            return self
        has_decay = any(find_truth_particle(label) for label in self.labels)
        return self.model_copy(update={"match": (radius or self.match) if has_decay else None})
