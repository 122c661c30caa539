"""The metadata of an LHAPDF set: its .info file, and the header of its central member."""

import itertools
import math
from pathlib import Path
from typing import Any

import yaml
from pydantic import BaseModel, Field, ValidationError

from pdfshap.pdfs.locations import list_member_files
from shapcore.errors import InputError

PROTON_ID = 2212
_MIN_XF_BY_FORCE_POSITIVE = (-math.inf, 0.0, 1e-10)


class SetHeader(BaseModel):
    """The keys that pdfshap reads, with LHAPDF's defaults. Scales are in GeV."""

    member_count: int = Field(alias="NumMembers", gt=0)
    error_type: str = Field("unknown", alias="ErrorType")
    confidence: float = Field(68, alias="ErrorConfLevel")
    particle: int = Field(PROTON_ID, alias="Particle")
    is_polarized: bool = Field(False, alias="Polarized")
    set_type: str = Field("", alias="SetType")
    x_min: float = Field(0, alias="XMin")
    x_max: float = Field(1, alias="XMax")
    q_min: float = Field(0, alias="QMin")
    q_max: float = Field(math.inf, alias="QMax")
    bottom_mass: float = Field(4.19, alias="MBottom")
    bottom_threshold: float | None = Field(None, alias="ThresholdBottom")
    force_positive: int = Field(0, alias="ForcePositive", ge=0, le=2)
    interpolator: str = Field("logcubic", alias="Interpolator")
    extrapolator: str = Field("continuation", alias="Extrapolator")

    @property
    def min_xf(self) -> float:
        return _MIN_XF_BY_FORCE_POSITIVE[self.force_positive]

    def describe_non_proton(self) -> str | None:
        """Return the key that marks the set as other than an unpolarized proton PDF, if any."""
        if self.particle != PROTON_ID:
            return f"Particle: {self.particle}"
        if self.is_polarized:
            return "Polarized: true"
        if self.set_type.lower() in ("fragfn", "timelike"):
            return f"SetType: {self.set_type}"
        return None

    def describe_custom_interpolation(self) -> str | None:
        """Return the key that selects another method than LHAPDF's default, if any."""
        if self.interpolator.lower() != "logcubic":
            return f"Interpolator: {self.interpolator}"
        # `error` only forbids the continuation to small x, which the sum rules need.
        if self.extrapolator.lower() not in ("continuation", "error"):
            return f"Extrapolator: {self.extrapolator}"
        return None


def _read_keys(path: Path) -> dict[str, Any]:
    """Return the non-empty keys above the first `---`, with all scalars as text."""
    with path.open(encoding="utf-8-sig", errors="replace") as stream:
        text = "".join(itertools.takewhile(lambda line: line.strip() != "---", stream))
    hint = "correct it, or unpack the set again"
    try:
        keys = yaml.load(text, yaml.CBaseLoader) or {}
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{path}{line}: invalid YAML ({error.problem}); {hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{path}: not a text file; {hint}") from error
    if not isinstance(keys, dict):
        raise InputError(f"{path}: does not start with 'Key: value' lines; {hint}")
    return {key: value for key, value in keys.items() if value != ""}


def read_header[M: BaseModel](model: type[M], info_file: Path) -> M:
    """Parse a set's keys into `model`. Those of the central member take precedence."""
    keys = _read_keys(info_file)
    (central_file,) = list_member_files(info_file, 1)
    central_keys = _read_keys(central_file)
    try:
        return model.model_validate(keys | central_keys)
    except ValidationError as error:
        detail = error.errors()[0]
        key = detail["loc"][0]
        if detail["type"] == "missing":
            raise InputError(f"{info_file}: has no {key}; add that key") from error
        path = central_file if key in central_keys else info_file
        expected = detail["msg"].partition(", unable")[0].removeprefix("Input ")
        raise InputError(
            f"{path}: {key} {expected}, not {detail['input']!r:.40}; correct that key"
        ) from error
