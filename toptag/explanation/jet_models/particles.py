"""Jets with all per-constituent inputs that a model may read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import awkward as ak
import numpy as np

from toptag.io.arrays import from_awkward
from toptag.io.records import Batch, Constituents, ParticleFlow
from toptag.jets.selection import SelectedJets

_ENERGY_FIELDS = ("energy", "e")
_MASS_FIELDS = ("mass", "m")
# These have the dimension of a momentum, and are therefore rescaled with pT.
_MOMENTUM_FIELDS = {"px", "py", "pz", "p", "rho", "et", *_ENERGY_FIELDS, *_MASS_FIELDS}
_GEOMETRIC_FIELDS = {"x": "px", "y": "py", "z": "pz", "t": "energy", "tau": "mass"}


def _strip_prefix(name: str) -> str:
    return name.lower().removeprefix("part_")


@dataclass(frozen=True)
class JetParticles:
    """The constituents of some jets.

    Attributes:
        constituents: Their pT, η and φ, without padding.
        attributes: Further values for each constituent, such as energy, charge and type.
        flow: Each jet's particle-flow candidates, where these are not its constituents.
        locate: Maps the index of a jet to its description in error messages.
    """

    constituents: Constituents
    attributes: Mapping[str, np.ndarray] = field(default_factory=dict)
    flow: ParticleFlow | None = None
    locate: Callable[[int], str] = "jet {}".format

    @classmethod
    def from_awkward(cls, jets: Any) -> Self:
        """Convert lists of constituents. Every further numeric field becomes an attribute."""
        padded = from_awkward(jets)
        is_particle = padded.flag_real("jet {}".format)
        jets = ak.Array(jets if isinstance(jets, ak.Array | list) else [])
        # `vector` stores momenta under geometric names. Beside pt or px, these are positions.
        renames = {} if {"pt", "px"} & set(jets.fields) else _GEOMETRIC_FIELDS
        attributes = {}
        for name in jets.fields:
            column = jets[name]
            if name in ("pt", "eta", "phi") or column.ndim != 2 or column.fields:
                continue
            values = ak.to_numpy(ak.fill_none(ak.flatten(column), 0))
            if len(values) == len(is_particle) and values.dtype.kind in "biuf":
                attributes[renames.get(name, name)] = values[is_particle]
        return cls(padded.filter(is_particle), attributes)

    @classmethod
    def from_selected(cls, selected: SelectedJets, batch: Batch) -> Self:
        index = selected.constituent_index
        attributes = {name: values[index] for name, values in batch.attributes.items()}
        if "energy" in attributes:  # `selected` has had `jets.energy_scale` applied
            attributes["energy"] = (
                attributes["energy"] * selected.jets.pt / batch.particles.pt[index]
            )
        return cls(selected.jets, attributes, selected.flow, selected.locate)

    def to_awkward(self) -> ak.Array:
        pt, eta, phi, _ = self.constituents
        fields = {"pt": pt, "eta": eta, "phi": phi, **self.attributes}
        return ak.unflatten(ak.zip(fields), self.constituents.counts)

    def find_attribute(self, *names: str) -> np.ndarray | None:
        """Return the first of the attributes `names` that exists, ignoring case and `part_`."""
        attributes = {_strip_prefix(name): values for name, values in self.attributes.items()}
        return next((attributes[n.lower()] for n in names if n.lower() in attributes), None)

    def compute_energy(self) -> np.ndarray:
        """Return each constituent's energy: as given, from its mass, or else as massless."""
        if (energy := self.find_attribute(*_ENERGY_FIELDS)) is not None:
            return energy.astype(float)
        momentum = self.constituents.pt * np.cosh(self.constituents.eta)
        mass = self.find_attribute(*_MASS_FIELDS)
        return momentum if mass is None else np.hypot(momentum, mass)

    def take(self, rows: np.ndarray) -> JetParticles:
        """Return the jets `rows`, which may repeat."""
        members, _ = self.constituents.find_members(rows)
        return JetParticles(
            self.constituents.take(rows),
            {name: values[members] for name, values in self.attributes.items()},
            self.flow and self.flow.take(rows),
            lambda index: self.locate(int(rows[index])),
        )

    def filter_and_rescale(self, is_kept: np.ndarray, is_flow_kept: np.ndarray) -> JetParticles:
        """Keep some constituents of each jet, rescaled so that its scalar pT sum is unchanged."""
        kept = self.constituents.filter(is_kept)
        jet_factors = self.constituents.sum_by_list(self.constituents.pt) / kept.sum_by_list(
            kept.pt
        )
        factors = np.repeat(jet_factors, kept.counts)
        attributes = {
            name: values[is_kept] * factors
            if _strip_prefix(name) in _MOMENTUM_FIELDS
            else values[is_kept]
            for name, values in self.attributes.items()
        }
        flow = self.flow and self.flow.filter(is_flow_kept)
        if flow:
            flow_factors = np.repeat(jet_factors, flow.candidates.counts)
            candidates = flow.candidates._replace(pt=flow.candidates.pt * flow_factors)
            flow = flow._replace(candidates=candidates)
        return JetParticles(kept._replace(pt=kept.pt * factors), attributes, flow, self.locate)
