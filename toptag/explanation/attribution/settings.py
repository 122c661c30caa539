"""The settings of `toptag attribute`."""

from pydantic import Field

from shapcore.runtime.config.fields import Integer, Nullable
from toptag.explanation.attribution.subjets import MAX_SUBJETS
from toptag.explanation.jet_models.planning import ModelInputSettings


class AttributionSettings(ModelInputSettings):
    """The game of `toptag attribute`, and its jets."""

    subjets: Integer = Field(6, ge=2, le=MAX_SUBJETS)
    """The number of exclusive kT subjets, which are the players."""
    signal: Nullable[str] = None
    """The model's signal class; by default top, or a binary tagger's own signal."""
    background: Nullable[str] = None
    """The model's background class; by default QCD, or the only other class."""
    constituent_budget: Integer = Field(30, ge=0, le=10_000)
    """The coalitions per constituent for the sampled values in the event displays; 0 for none."""
    seed: Integer = Field(0, ge=0)
    """The seed of those sampled values."""
