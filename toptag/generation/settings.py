"""The settings of `toptag generate`."""

from enum import IntEnum
from typing import Literal, Self

import numpy as np
from pydantic import Field, field_validator, model_validator

from shapcore.runtime.config.fields import (
    Choice,
    ConfigPath,
    Integer,
    Nullable,
    Settings,
)

MAX_EVENTS = 99_999_999
_MAX_SEED = 900_000_000  # the largest that both MadGraph and Pythia accept

type Process = Literal["top", "W", "Z", "H", "gluon", "quark"]


class Stage(IntEnum):
    """The steps that draw random numbers, each from an independent stream."""

    INTEGRATION = 0
    HARD_PROCESS = 1
    SHOWER = 2
    DETECTOR = 3
    MINIMUM_BIAS = 4


class GenerationSettings(Settings):
    """The config of `toptag generate`. Energies are in GeV; the defaults are the paper's."""

    process: Nullable[Choice[Process]] = None
    """The hard process: the particle that initiates the jet. Give this or `file`."""
    file: Nullable[ConfigPath] = None
    """An LHE, HepMC2 or HepMC3 file of events, plain or gzipped."""
    events: Nullable[Integer] = Field(None, ge=1, le=MAX_EVENTS)
    """The number of events; by default all those of `file`."""
    events_per_shard: Integer = Field(5000, ge=1, le=100_000)
    """The number of events in each Delphes file. A sample has at most 100,000 files."""
    energy: float = Field(14000, ge=1000, le=200_000)
    """The center-of-mass energy of the pp collisions, in GeV."""
    parton_pt: float = Field(450, ge=20)
    """The minimum pT of the particle that `process` names, in GeV."""
    pdf: Choice[Literal["cteq6l1", "nnpdf23"]] = "cteq6l1"
    """The leading-order PDF set of the hard process, the shower and the underlying event."""
    shower: Choice[Literal["pythia", "herwig"]] = "pythia"
    """The generator for the parton shower and hadronization."""
    pileup: float = Field(0, ge=0, le=1000)
    """The mean number of minimum-bias collisions overlaid on each event."""
    particle_flow: bool = False
    """Also write `EFlowTrack`, `EFlowPhoton` and `EFlowNeutralHadron`."""
    seed: Integer = Field(0, ge=0)
    """The seed of the hard process, the shower and the detector."""

    @field_validator("pileup", mode="before")
    @classmethod
    def _reject_boolean(cls, pileup: object) -> object:
        if pileup is True:
            raise ValueError("must be the mean number of collisions, such as 50, not true")
        return pileup

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if (self.process is None) == (self.file is None):
            raise ValueError("give either 'process' (such as top) or 'file' (LHE or HepMC)")
        if self.file and "parton_pt" in self.model_fields_set:
            raise ValueError("'parton_pt' has no effect on the events of a 'file'; remove it")
        if self.file and ("energy" in self.model_fields_set) != (self.pileup > 0):
            raise ValueError("with a 'file', 'energy' is that of the pile-up; give both or neither")
        if self.process and self.events is None:
            raise ValueError("the key 'events' is missing; add it")
        if self.process and self.parton_pt > 0.4 * self.energy:
            raise ValueError(
                f"parton_pt {self.parton_pt:g} is too large for energy {self.energy:g}; "
                "give both in GeV"
            )
        return self

    def derive_seed(self, stage: Stage, first_event: int = 0) -> int:
        """Return the seed of one step of one shard. It is never 0, which means "use the clock"."""
        entropy = np.random.SeedSequence(self.seed, spawn_key=(stage, first_event))
        return int(entropy.generate_state(1)[0]) % _MAX_SEED + 1
