"""Settings of the extraction: the input columns, the jets and the definitions of the features."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from shapcore.runtime.config.fields import Choice, Integer, ListOf, Nullable, Settings
from shapcore.runtime.config.normalization import canonicalize_name, normalize_key

Axes = Literal["onepass", "kt", "wta"]
type PositiveFloat = Annotated[float, Field(gt=0)]
type ColumnName = Nullable[str]

AUTO = "auto"
LABELS = ("top", "gluon", "quark", "W", "Z", "H")
CLUSTERING_KEYS = ("constituents", "algorithm", "radius")
_ALGORITHM_NAMES = {"cambridge": "C/A", "antikt": "anti-kT", "kt": "kT"}
_CONSTITUENT_NAMES = {"towers": "tower", "eflow": "particle-flow", "particles": "particle-level"}


def canonicalize_label(label: str) -> str:
    """Return the canonical form of a built-in or numeric label, and any other label stripped.

    >>> [canonicalize_label(label) for label in (" Top", "w", "1.0", "False", "Wjets")]
    ['top', 'W', '1', '0', 'Wjets']
    """
    label = unicodedata.normalize("NFKC", label).strip()
    if integer := re.fullmatch(r"(-?\d+)\.0*", label):
        return integer[1]
    return {"true": "1", "false": "0"}.get(label.lower(), canonicalize_name(label, LABELS))


class JetSettings(Settings):
    """How jets are found and cut. In stored results, `null` means unknown or not applied."""

    constituents: Nullable[Choice[Literal["towers", "eflow", "particles"]]] = "towers"
    """The Delphes objects to cluster."""
    algorithm: Nullable[Choice[Literal["cambridge", "antikt", "kt"]]] = "cambridge"
    """The clustering algorithm."""
    radius: Nullable[Annotated[float, Field(gt=0, le=10)]] = 1.0
    """The clustering radius R."""
    select: Nullable[Choice[Literal["leading", "all"]]] = "leading"
    """Keep the hardest jet within `eta_max` of each event, or every jet that passes the cuts."""
    pt_min: Nullable[Annotated[float, Field(ge=0)]] = 500.0
    """The minimum jet pT in GeV, inclusive."""
    pt_max: Nullable[PositiveFloat] = 600.0
    """The maximum jet pT in GeV, exclusive."""
    eta_max: Nullable[PositiveFloat] = 2.5
    """The maximum |η| of the jet, exclusive."""
    muon_veto: Nullable[bool] = True
    """Drop a jet if muons carry more than half of its scalar pT."""
    energy_scale: PositiveFloat = 1.0
    """The factor applied to the momentum of every constituent, before clustering and cuts."""

    @model_validator(mode="after")
    def _validate_pt_window(self) -> Self:
        # A default limit does not apply to ready-made jets, so it is checked only with the inputs.
        if {"pt_min", "pt_max"} <= self.model_fields_set and (error := self.find_window_error()):
            raise ValueError(error)
        return self

    def find_window_error(self) -> str | None:
        """Return an error message if no pT lies between `pt_min` and `pt_max`."""
        if self.pt_min is None or self.pt_max is None or self.pt_min < self.pt_max:
            return None
        window = f"{self.pt_min:g} to {self.pt_max:g} GeV"
        return f"the pT window is empty ({window}); set pt_max above pt_min, or null"

    @property
    def is_defined(self) -> bool:
        """Whether the clustering is known, which it is not for ready-made jets."""
        return all(getattr(self, key) is not None for key in CLUSTERING_KEYS)

    def describe(self) -> str:
        """Return the clustering as a caption, such as "C/A R = 1.0 tower jets"."""
        if self.algorithm is None or self.constituents is None:
            return "ready-made jets"
        algorithm = _ALGORITHM_NAMES[self.algorithm]
        return f"{algorithm} R = {self.radius} {_CONSTITUENT_NAMES[self.constituents]} jets"

    @classmethod
    def from_common_values(cls, blocks: Sequence[Self]) -> Self:
        """Return the values on which all `blocks` agree, and None for the other keys."""
        common = blocks[0].model_dump()
        for block in blocks:
            common |= {key: None for key, value in block if value != common[key]}
        return cls(**common | {"energy_scale": blocks[0].energy_scale})


UNDEFINED_JETS = JetSettings.model_validate(
    dict.fromkeys(JetSettings.model_fields) | {"energy_scale": 1.0}
)


class TableColumns(Settings):
    """The columns with a special role. `auto` finds one by name, and `none` ignores it."""

    label: ColumnName = AUTO
    """The class: `label` or `labels` in any letter case, or a pattern of one-hot columns."""
    weight: ColumnName = AUTO
    """The weight: `weight`, `weights`, `event_weight` or `genWeight` in any letter case."""
    event: ColumnName = AUTO
    """The event number: `event`, `event_number` or `event_id` in any letter case."""


class ColumnSettings(TableColumns):
    """The columns of ready-made jets. `auto` follows the preset that the file matches."""

    pt: ColumnName = AUTO
    """The pT of each constituent; 0 is padding."""
    eta: ColumnName = AUTO
    """The pseudorapidity of each constituent."""
    phi: ColumnName = AUTO
    """The azimuth of each constituent, in radians."""
    px: ColumnName = AUTO
    """With `py` and `pz`, the alternative to `pt`, `eta` and `phi`."""
    py: ColumnName = AUTO
    """See `px`."""
    pz: ColumnName = AUTO
    """See `px`."""
    unit: Choice[Literal["auto", "GeV", "MeV"]] = "auto"
    """The unit of the momenta; GeV unless the preset has another. Also accepted as `unit`."""
    constituent_weight: ColumnName = AUTO
    """A factor on the momentum of each constituent, such as its PUPPI weight."""
    constituent_jet: ColumnName = AUTO
    """For entries with several jets: the jet index of each constituent, negative for none."""
    constituent_index: ColumnName = AUTO
    """The constituent of each `constituent_jet` value, if those form a separate link table."""
    energy: ColumnName = AUTO
    """The energy of each constituent. Features do not use it, but external models may."""
    pid: ColumnName = AUTO
    """The PDG id of each constituent, which identifies muons."""
    charge: ColumnName = AUTO
    """The charge of each constituent, which enables the particle-flow features."""
    d0: ColumnName = AUTO
    """The transverse impact parameter of each constituent."""
    d0_error: ColumnName = AUTO
    """The error of `d0`; positive values enable the features of displaced tracks."""
    dz: ColumnName = AUTO
    """The longitudinal impact parameter of each constituent."""
    dz_error: ColumnName = AUTO
    """The error of `dz`."""
    length_unit: Choice[Literal["auto", "mm", "cm"]] = "auto"
    """The unit of the impact parameters; mm unless the preset has another."""
    extra: Nullable[ListOf[str]] = (AUTO,)
    """Names or patterns of the numeric columns to copy to the features; by default all per jet."""


class Pruning(Settings):
    """The parameters of the `pruned_` features."""

    z_cut: float = Field(default=0.1, ge=0, lt=1)
    """The pT fraction below which a wide-angle branch is dropped."""
    r_cut_factor: float = Field(default=0.5, ge=0)
    """The angular cut is this factor × 2m/pT, as in FastJet; 0.5 gives the paper's m/pT."""


class SoftDrop(Settings):
    """The parameters of the `softdrop_` features, in the condition z > z_cut (ΔR / r0)^beta."""

    z_cut: float = Field(default=0.1, ge=0, lt=1)
    """The threshold on the pT fraction."""
    beta: float = 0.0
    """The angular exponent."""
    r0: float = Field(default=1.0, gt=0)
    """The reference angle."""


class D3(Settings):
    """The parameters of D3 = D3a + x D3b + y D3c."""

    alpha: float = Field(default=2.0, gt=0)
    """The angular exponent of e2."""
    beta: float = Field(default=0.8, gt=0)
    """The angular exponent of e3."""
    gamma: float = Field(default=0.6, gt=0)
    """The angular exponent of e4."""
    x: float = 5.0
    """The weight of D3b."""
    y: float = 0.35
    """The weight of D3c."""


class FeatureSettings(Settings):
    """The features to write, and their definitions."""

    names: ListOf[str] = Field(default=("extended",), min_length=1)
    """Features and sets of features. A set is written both pruned and unpruned."""
    axes: Choice[Axes] = "onepass"
    """The axes of N-subjettiness: one-pass kT, exclusive kT, or winner-take-all kT."""
    pruning: Pruning = Pruning()
    """The parameters of pruning."""
    soft_drop: SoftDrop = SoftDrop()
    """The parameters of soft drop."""
    d3: D3 = D3()
    """The parameters of D3."""
    correlator_constituents: Nullable[Annotated[Integer, Field(ge=4)]] = None
    """Compute the correlators from at most this many of the hardest constituents."""


class ExtractionSettings(Settings):
    """The settings of `toptag features`, `toptag jets` and `toptag inspect`."""

    jets: JetSettings = JetSettings()
    """How jets are found and cut."""
    features: FeatureSettings = FeatureSettings()
    """The features to write, and their definitions."""
    columns: ColumnSettings = ColumnSettings()
    """The columns of ready-made jets."""
    cross_section: Nullable[PositiveFloat] = None
    """Scale the weights so that those of all input entries, before cuts, sum to this value."""
    skip_damaged: bool = False
    """Omit a truncated or corrupted file, and record it, instead of stopping."""
    shard_size: Integer = Field(default=5000, ge=1, le=50_000)
    """The entries per shard, or more if a file's blocks are large. Results do not depend on it."""

    @model_validator(mode="before")
    @classmethod
    def _check_top_level_keys(cls, content: Any) -> Any:
        if not isinstance(content, Mapping):
            return content
        content = dict(content)
        if isinstance(columns := content.get("columns") or {}, Mapping) and "unit" in content:
            content["columns"] = {**columns, "unit": content.pop("unit")}
        blocks = {
            "jets": JetSettings.model_fields,
            "features": FeatureSettings.model_fields,
            "columns": ColumnSettings.model_fields,
        }
        for key in content:
            for name, block in blocks.items():
                if normalize_key(key) in block:
                    hint = f"did you mean '{name}.{normalize_key(key)}'?"
                    raise ValueError(f"unknown key {key!r}; {hint}")
        return content

    def dump_definition(self) -> dict[str, Any]:
        """Return the settings that determine which jets are selected and what a feature means."""
        return {
            "jets": self.jets.model_dump(mode="json", exclude={"energy_scale"}),
            "features": self.features.model_dump(mode="json", exclude={"names"}),
        }
