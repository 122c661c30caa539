"""The settings of `toptag distill`."""

from pydantic import Field

from shapcore.runtime.config.fields import Integer, ListOf, Nullable
from toptag.explanation.jet_models.planning import ModelInputSettings
from toptag.settings import FeatureSettings
from toptag.training.settings import Match

_DEFAULT_CANDIDATES = (
    "jet_rap", "sqrt_d12", "sqrt_d23", "z_g", "R_g", "Q_W", "pTD", "softdrop_mass",
    "angularity_k1_b0.5", "angularity_k1_b1", "angularity_k1_b2", "angularity_k0.5_b1",
)  # fmt: skip


class DistillationSettings(ModelInputSettings):
    """The regression of `toptag distill`, and its jets."""

    signal: Nullable[str] = None
    """The signal, as a class of the model or as a label of the jets; by default top."""
    background: Nullable[str] = None
    """The background, likewise; by default QCD, which includes the labels gluon and quark."""
    features: ListOf[str] = Field(("extended", "jet_pt"), min_length=1)
    """The sets and observables that the regression uses."""
    candidates: ListOf[str] = _DEFAULT_CANDIDATES
    """Further observables, which are ranked by what each would add."""
    definitions: FeatureSettings = FeatureSettings()
    """The definitions of the observables, as under `features` of `toptag features`."""
    match: Match = 1.0
    """Largest ΔR from a signal jet to its decay quarks; by default the radius, if known."""
    trials: Integer = Field(10, ge=1)
    """The number of trials of the hyperparameter search."""
    retrainings: Integer = Field(3, ge=2, le=100)
    """The number of further models that measure the spread from retraining."""
    seed: Integer = Field(0, ge=0, lt=2**32)
    """The seed of the split, the search and XGBoost."""
