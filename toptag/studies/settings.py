"""The settings of `toptag study`. The defaults are the paper's."""

import glob
import os
from pathlib import Path
from typing import Annotated, Any, Literal, Self, get_args

from pydantic import BeforeValidator, Field, field_validator, model_validator

from shapcore.errors import InputError, suggest_name
from shapcore.runtime.config.fields import (
    Choice,
    ConfigPath,
    Integer,
    ListOf,
    MappingOf,
    Nullable,
    NumberList,
    Settings,
    get_base_directory,
    resolve_path,
)
from shapcore.runtime.config.loading import load_config
from shapcore.runtime.config.normalization import canonicalize_name
from toptag.features.sets import Grooming, canonicalize_selection, expand_feature_names
from toptag.io.formats import is_url
from toptag.settings import ExtractionSettings, JetSettings
from toptag.training.settings import (
    Efficiency,
    Label,
    Match,
    TrainingSettings,
    canonicalize_background,
)

NOMINAL = "nominal"
_UNSUPPORTED_TRAINING_KEYS = (
    "signal", "classes", "selection", "columns", "cross_validation", "decorrelate",
)  # fmt: skip
StudyName = Literal[
    "truth", "distributions", "grid", "reduction", "shap", "ellipse", "robustness", "systematics"
]


def _resolve_pattern(file: Any) -> Any:
    """Make a path absolute. In a glob pattern, the directory that is prepended is escaped."""
    if not isinstance(file, str | os.PathLike) or is_url(str(file)):
        return file
    path, base = resolve_path(file), get_base_directory(file).resolve()
    if path.exists() or not glob.has_magic(str(file)):
        return str(path)
    prefix = Path(os.path.commonpath([path, base]))
    return str(Path(glob.escape(str(prefix)), path.relative_to(prefix)))


class StudySample(Settings):
    """The files of one label."""

    files: ListOf[Annotated[str, BeforeValidator(_resolve_pattern)]] = Field(min_length=1)
    """Files, directories, globs or URLs; with `generate`, the directory that it writes."""
    label: Label | None = None
    """The label of the jets; by default that in the files."""
    generate: Nullable[ConfigPath] = None
    """A config of `toptag generate`, which is run unless its sample exists."""

    @model_validator(mode="after")
    def _require_one_generated_directory(self) -> Self:
        if self.generate and len(self.files) > 1:
            raise ValueError("a generated sample has one directory; give one path as files")
        return self


class Variation(Settings):
    """Other samples, on which `robustness` tests a tagger."""

    samples: ListOf[StudySample] = Field(min_length=1)
    """The samples. A class that they lack is taken from the case `trained_on`."""
    jets: MappingOf[Any] = Field(default_factory=dict)
    """Changes to the jet settings of the case `trained_on`."""
    trained_on: str = NOMINAL
    """The case whose tagger is tested: `nominal`, or an earlier variation."""

    @field_validator("trained_on")
    @classmethod
    def _canonicalize_nominal(cls, case: str) -> str:
        return canonicalize_name(case, [NOMINAL])


class ReferenceTagger(TrainingSettings):
    """The tagger that a study explains, and from which its other taggers start.

    `signal`, `classes`, `selection`, `columns`, `cross_validation` and `decorrelate` cannot be set.
    """

    features: str | ListOf[str] = "reduced"
    """A set, or a list of sets and features."""
    background: str = "gluon"
    """The labels of the background, or `all`."""

    @model_validator(mode="after")
    def _require_supported_keys(self) -> Self:
        for key in _UNSUPPORTED_TRAINING_KEYS:
            if getattr(self, key) != TrainingSettings.model_fields[key].default:
                raise ValueError(f"{key} cannot be set in a study; use `toptag train` for it")
        return self


class Grid(Settings):
    """The taggers of the study `grid`: one for each combination."""

    sets: ListOf[str] = Field(("tau", "C", "D", "U", "M", "N"), min_length=1)
    """The feature sets."""
    groomings: ListOf[Choice[Grooming]] = Field(("pruned", "unpruned", "both"), min_length=1)
    """The groomings."""
    matches: NumberList[Match] = Field((0.6, 0.8, 1.0, None), min_length=1)
    """The truth-matching radii, also for the other studies."""
    backgrounds: ListOf[str] = Field(("gluon", "quark"), min_length=1)
    """The backgrounds, also for `distributions`."""
    trials: Integer = Field(10, ge=1)
    """The number of trials of each tagger's search."""

    @field_validator("sets")
    @classmethod
    def _canonicalize_sets(cls, sets: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(canonicalize_selection, sets))

    @field_validator("backgrounds")
    @classmethod
    def _canonicalize_backgrounds(cls, labels: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(map(canonicalize_background, labels))


def _apply_jet_changes(jets: JetSettings, changes: dict[str, Any], variation: str) -> JetSettings:
    try:
        return load_config(JetSettings, jets, changes)
    except InputError as error:
        cause = str(error).removeprefix("settings: ")
        raise ValueError(f"variations.{variation}.jets: {cause}") from error


class StudySettings(Settings):
    """The samples and the studies of `toptag study`."""

    samples: ListOf[StudySample] = Field(min_length=1)
    """The main samples, which form the case `nominal`."""
    studies: ListOf[Choice[StudyName]] = Field(get_args(StudyName), min_length=1)
    """The studies to run."""
    variations: MappingOf[Variation] = Field(default_factory=dict)
    """The other cases of `robustness`, by name."""
    extraction: ExtractionSettings = ExtractionSettings()
    """The definitions of the jets and the features."""
    training: ReferenceTagger = ReferenceTagger()
    """The reference tagger."""
    grid: Grid = Grid()
    """The taggers of the study `grid`."""
    shown: ListOf[str] = Field(
        ("mass", "tau32_b1", "C2_b1", "C3_b1", "D2_a1_b2", "D3c", "M3_b1", "N3_b1", "U2_b0.5"),
        min_length=1,
    )
    """The features that `truth` and `distributions` plot."""
    mass_window: NumberList[float] = Field((145, 205), min_length=2, max_length=2)
    """The mass cut of `distributions`, in GeV."""
    ellipse_efficiencies: NumberList[Efficiency] = Field((0.32, 0.61), min_length=1)
    """The top efficiencies of the elliptical cuts."""
    energy_shift: Annotated[float, Field(gt=0, lt=1)] = 0.02
    """The relative shift of the energy scale in `systematics`."""
    mass_shift: Annotated[float, Field(gt=0, lt=1)] = 0.05
    """The relative shift of the jet mass in `systematics`."""

    @field_validator("shown")
    @classmethod
    def _expand_sets(cls, names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(expand_feature_names(names))

    @field_validator("mass_window")
    @classmethod
    def _require_increasing_window(cls, window: tuple[float, float]) -> tuple[float, float]:
        if window[0] >= window[1]:
            raise ValueError("the window is empty; give the lower mass first")
        return window

    @model_validator(mode="after")
    def _validate_variations(self) -> Self:
        jets_by_case = {NOMINAL: self.extraction.jets}
        for name, variation in self.variations.items():
            if name in jets_by_case:
                raise ValueError(f"{name!r} names the main samples; rename the variation")
            if variation.trained_on not in jets_by_case:
                raise ValueError(
                    f"variations.{name}.trained_on: no case {variation.trained_on!r} comes before "
                    f"it; {suggest_name(variation.trained_on, jets_by_case)}"
                )
            base = jets_by_case[variation.trained_on]
            jets_by_case[name] = _apply_jet_changes(base, variation.jets, name)
        return self
