"""The input variables of weaver networks, as JetClass (arXiv:2202.03772) defines them."""

from collections.abc import Callable
from functools import cached_property

import numpy as np

from toptag.explanation.jet_models.particles import JetParticles
from toptag.jets.geometry import wrap_phi

_NON_HADRON_IDS = {"isElectron": 11, "isMuon": 13, "isPhoton": 22}


class MissingAttributeError(LookupError):
    """The constituents lack the attribute named by the argument."""


class JetClassVariables:
    """The quantities that the variables of some `jets` have in common."""

    def __init__(self, jets: JetParticles) -> None:
        self.jets = jets
        self.pt, self.eta, self.phi, _ = jets.constituents
        self.counts = jets.constituents.counts
        self.px, self.py = self.pt * np.cos(self.phi), self.pt * np.sin(self.phi)
        self.pz, self.energy = self.pt * np.sinh(self.eta), jets.compute_energy()
        jet_px, jet_py, jet_pz, self.jet_energy = map(
            jets.constituents.sum_by_list, (self.px, self.py, self.pz, self.energy)
        )
        self.jet_pt, self.jet_phi = np.hypot(jet_px, jet_py), np.arctan2(jet_py, jet_px)
        self.jet_eta = np.arcsinh(jet_pz / self.jet_pt)
        self.jet_mass = np.sqrt((self.jet_energy**2 - self.jet_pt**2 - jet_pz**2).clip(0))

    def broadcast(self, jet_values: np.ndarray) -> np.ndarray:
        return np.repeat(jet_values, self.counts)

    @cached_property
    def delta_eta(self) -> np.ndarray:
        """The difference in η to the jet axis, positive away from η = 0."""
        jet_eta = self.broadcast(self.jet_eta)
        return (self.eta - jet_eta) * np.where(jet_eta > 0, 1, -1)

    @cached_property
    def delta_phi(self) -> np.ndarray:
        return wrap_phi(self.phi - self.broadcast(self.jet_phi))

    def get_attribute(self, *names: str) -> np.ndarray:
        if (values := self.jets.find_attribute(*names)) is None:
            raise MissingAttributeError(names[0])
        return values

    def flag_type(self, name: str) -> np.ndarray:
        """Return a particle-type flag, such as `isPhoton`: as given, or from the PDG id."""
        pid = self.jets.find_attribute("pid", "pdgId")
        if pid is None or self.jets.find_attribute(name) is not None:
            return self.get_attribute(name)
        if name in _NON_HADRON_IDS:
            return np.abs(pid) == _NON_HADRON_IDS[name]
        is_hadron = ~np.isin(np.abs(pid), list(_NON_HADRON_IDS.values()))
        return is_hadron & ((self.get_attribute("charge") != 0) == (name == "isChargedHadron"))


type Formula = Callable[[JetClassVariables], np.ndarray]

PARTICLE_VARIABLES: dict[str, Formula] = {
    "part_mask": lambda v: np.ones_like(v.pt),
    "part_px": lambda v: v.px,
    "part_py": lambda v: v.py,
    "part_pz": lambda v: v.pz,
    "part_energy": lambda v: v.energy,
    "part_pt": lambda v: v.pt,
    "part_pt_log": lambda v: np.log(v.pt),
    "part_e_log": lambda v: np.log(v.energy),
    "part_logptrel": lambda v: np.log(v.pt / v.broadcast(v.jet_pt)),
    "part_logerel": lambda v: np.log(v.energy / v.broadcast(v.jet_energy)),
    "part_deta": lambda v: v.delta_eta,
    "part_dphi": lambda v: v.delta_phi,
    "part_deltaR": lambda v: np.hypot(v.delta_eta, v.delta_phi),
    "part_charge": lambda v: v.get_attribute("charge"),
    "part_isChargedHadron": lambda v: v.flag_type("isChargedHadron"),
    "part_isNeutralHadron": lambda v: v.flag_type("isNeutralHadron"),
    "part_isPhoton": lambda v: v.flag_type("isPhoton"),
    "part_isElectron": lambda v: v.flag_type("isElectron"),
    "part_isMuon": lambda v: v.flag_type("isMuon"),
    "part_d0val": lambda v: v.get_attribute("d0val", "d0"),
    "part_dzval": lambda v: v.get_attribute("dzval", "dz"),
    "part_d0": lambda v: np.tanh(v.get_attribute("d0val", "d0")),
    "part_dz": lambda v: np.tanh(v.get_attribute("dzval", "dz")),
    "part_d0err": lambda v: v.get_attribute("d0err", "d0_error"),
    "part_dzerr": lambda v: v.get_attribute("dzerr", "dz_error"),
}
JET_VARIABLES: dict[str, Formula] = {
    "jet_pt": lambda v: v.jet_pt,
    "jet_eta": lambda v: v.jet_eta,
    "jet_phi": lambda v: v.jet_phi,
    "jet_energy": lambda v: v.jet_energy,
    "jet_mass": lambda v: v.jet_mass,
    "jet_nparticles": lambda v: v.counts,
}
