"""The settings of the commands that have keys of their own."""

from collections.abc import Mapping
from typing import Annotated, Any, Self

from pydantic import Discriminator, Field, PositiveFloat, Tag, model_validator

from pdfshap.config.blocks import NON_EMPTY, FoldChoice
from pdfshap.config.study import StudySettings, XValues
from pdfshap.data.settings import DatasetInput, ObservableInput, OwnMeasurement
from shapcore.runtime.config.fields import Integer, ListOf, Settings
from shapcore.runtime.config.normalization import normalize_key

MAX_REGION_COUNT = 6
_COMMAND_KEYS = {
    "folds", "candidates", "projected", "tolerance", "observables", "x_edges", "budget",
}  # fmt: skip


class Chi2Settings(StudySettings):
    """The config of any command. The keys of single commands do not affect χ², and are skipped."""

    @model_validator(mode="before")
    @classmethod
    def _remove_command_keys(cls, config: Any) -> Any:
        if not isinstance(config, Mapping):
            return config
        skipped_keys = _COMMAND_KEYS - cls.model_fields.keys()
        return {key: config[key] for key in config if normalize_key(key) not in skipped_keys}


class FoldsSettings(StudySettings):
    """The settings of `pdfshap folds`."""

    folds: FoldChoice = FoldChoice()
    """The folds to choose."""

    @model_validator(mode="after")
    def _check_kfold(self) -> Self:
        if self.folds.datasets == ("kfold",) and not self.kfold:
            raise ValueError("folds.datasets is kfold, but that key is missing; add it")
        return self


def _classify_candidate(candidate: Any) -> str:
    if isinstance(candidate, Mapping):
        is_own = {"name", "fk_table", "grid"} & set(map(normalize_key, candidate))
        return "<own>" if is_own else "<published>"
    if isinstance(candidate, Settings):
        return "<own>" if isinstance(candidate, OwnMeasurement) else "<published>"
    return "<name>"


Candidate = Annotated[
    Annotated[str, Tag("<name>")]
    | Annotated[DatasetInput, Tag("<published>")]
    | Annotated[OwnMeasurement, Tag("<own>")],
    Discriminator(_classify_candidate),
]


class ImpactSettings(StudySettings):
    """The settings of `pdfshap impact`."""

    candidates: Annotated[ListOf[Candidate], NON_EMPTY]
    """The data outside the fit: names or patterns among the config's data, or new entries."""
    projected: bool = False
    """Replace the candidates' values by the predictions of the central member."""
    observables: ListOf[ObservableInput] = ()
    """Predictions whose uncertainty is forecast too."""
    tolerance: PositiveFloat = 1.0
    """The tolerance T of the forecast: one sigma of the set corresponds to Δχ² = T²."""

    @model_validator(mode="after")
    def _check_new_entries(self) -> Self:
        joined = self.with_candidates()
        if joined.dataset_inputs and self.theory is None:
            raise ValueError("the key 'theory' is missing; give an NNPDF theory id or a directory")
        if repeated := joined.find_repeated_name():
            raise ValueError(f"{repeated} has two entries; under candidates, give its name alone")
        return self

    @property
    def candidate_names(self) -> list[str]:
        return [entry if isinstance(entry, str) else entry.name for entry in self.candidates]

    def is_projected(self, name: str) -> bool:
        own = [entry for entry in self.candidates if isinstance(entry, OwnMeasurement)]
        return self.projected or any(entry.name == name and entry.values is None for entry in own)

    def with_candidates(self) -> Self:
        """Return the settings with the candidates' entries among the data."""
        published = tuple(entry for entry in self.candidates if isinstance(entry, DatasetInput))
        own = tuple(entry for entry in self.candidates if isinstance(entry, OwnMeasurement))
        data = {
            "dataset_inputs": self.dataset_inputs + published,
            "measurements": self.measurements + own,
        }
        return self.model_copy(update=data)


class RegionsSettings(StudySettings):
    """The settings of `pdfshap regions`."""

    x: XValues = (1e-3, 0.01, 0.1, 0.5)
    """The centers of up to six bumps for each flavor."""
    budget: Integer = Field(default=4000, ge=100, le=10**6)
    """The number of coalitions of a sampled game. With 2ⁿ or more, all are evaluated."""

    @model_validator(mode="after")
    def _check_region_count(self) -> Self:
        if (count := len(self.x_values)) > MAX_REGION_COUNT:
            raise ValueError(f"x has {count} values; give at most {MAX_REGION_COUNT} for one game")
        return self
