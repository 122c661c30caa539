"""From a batch of entries to its selected jets, with the number of entries that pass each cut."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np

from shapcore.errors import InputError
from toptag.io.records import Batch, Constituents, ParticleFlow, compute_offsets
from toptag.jets.finding import JetDefinition, find_jet_ranks
from toptag.jets.geometry import compute_delta_r, compute_kinematics
from toptag.jets.truth import find_decay_quarks

MAX_EVENT_SIZE = 100_000
CUTS = ("read", "constituents", "eta", "pt", "muon")
_MAX_MUON_FRACTION = 0.5


@dataclass(frozen=True)
class JetCuts:
    """Cuts on jets. Each one that is set applies, also to ready-made jets.

    Attributes:
        pt_min: The inclusive lower limit on pT, in GeV.
        pt_max: The exclusive upper limit on pT, in GeV.
        eta_max: The exclusive upper limit on |η|.
        muon_veto: Whether to reject jets in which muons carry more than half of the scalar pT.
    """

    pt_min: float | None = None
    pt_max: float | None = None
    eta_max: float | None = None
    muon_veto: bool = False


@dataclass(frozen=True)
class SelectedJets:
    """The jets of a batch that pass all cuts.

    Attributes:
        jets: Their constituents.
        constituent_index: The index in `batch.particles` of each constituent.
        columns: One value for each jet: the batch's columns, `entry`, `n`, `jet_pt`, and where
            known `muon_fraction`, the truth columns and `jet_index`.
        passed: For each of `CUTS`, the number of entries that remain after it.
        locate: Maps a jet's index to its file and entry, for error messages.
        flow: The particle-flow candidates of each jet, if the batch has any.
        quark_directions: As in `DecayMatch`, if the batch has a generator record.
    """

    jets: Constituents
    constituent_index: np.ndarray
    columns: dict[str, np.ndarray]
    passed: dict[str, int]
    locate: Callable[[int], str]
    flow: ParticleFlow | None
    quark_directions: np.ndarray | None


@dataclass(frozen=True)
class JetSelector:
    """Finds, cuts and truth-matches the jets of a batch.

    Attributes:
        definition: How to cluster events, or None if the entries are ready-made jets.
        cuts: The cuts to apply.
        select: Whether an event gives all its jets, or only the hardest within `cuts.eta_max`.
        energy_scale: The factor that converts the input's momenta to GeV.
        truth_particle: The key of `TRUTH_PARTICLES` whose decay quarks are matched to the jets.
        use_fastjet: Whether to cluster with FastJet, which needs no compilation.
    """

    definition: JetDefinition | None
    cuts: JetCuts = JetCuts()
    select: Literal["leading", "all"] = "leading"
    energy_scale: float = 1.0
    truth_particle: str = "top"
    use_fastjet: bool = False

    def apply(self, batch: Batch, source_name: str) -> SelectedJets:
        """Return the selected jets of `batch`. `source_name` is used in error messages."""
        entries = batch.entries

        def locate(row: int) -> str:
            return f"{source_name}: entry {entries[row]}"

        particles = batch.particles.scale(self.energy_scale)
        is_particle = particles.flag_real(locate)
        particles = particles.filter(is_particle)
        jets, members, rows, ranks = self._find_jets(particles, locate)
        members, kinematics = np.flatnonzero(is_particle)[members], compute_kinematics(jets)
        columns = {name: values[rows] for name, values in batch.columns.items()}
        columns |= {"entry": entries[rows], "n": jets.counts, "jet_pt": kinematics["jet_pt"]}
        if self.select == "all" and self.definition is not None:
            columns["jet_index"] = ranks
        if batch.is_muon is not None:
            muon_pt = jets.sum_by_list(jets.pt * batch.is_muon[members])
            with np.errstate(invalid="ignore"):  # an empty jet
                columns["muon_fraction"] = muon_pt / jets.sum_by_list(jets.pt)

        masks = self._evaluate_cuts(kinematics["jet_eta"], columns, source_name)
        nonempty_count = np.count_nonzero(particles.counts) if self.definition else particles.size
        counts = [particles.size, int(nonempty_count), *(len(np.unique(rows[m])) for m in masks)]
        kept = np.flatnonzero(masks[-1])
        rows = rows[kept]
        columns = {name: values[kept] for name, values in columns.items()}
        kinematics = {name: values[kept] for name, values in kinematics.items()}
        if "weight" in columns and not np.isfinite(columns["weight"]).all():
            jet = np.isfinite(columns["weight"]).argmin()
            weight = columns["weight"][jet]
            raise InputError(f"{locate(rows[jet])}: weight must be finite, got {weight}")
        quark_directions = None
        if batch.record is not None:
            decay = find_decay_quarks(batch.record, rows, kinematics, self.truth_particle)
            columns, quark_directions = columns | decay.columns, decay.quark_directions
        flow = batch.flow and self._select_flow(batch.flow, rows, kinematics, locate)
        passed = dict(zip(CUTS, counts, strict=True))
        members = members[jets.find_members(kept)[0]]
        return SelectedJets(
            jets.take(kept),
            members,
            columns,
            passed,
            lambda jet: locate(rows[jet]),
            flow,
            quark_directions,
        )

    def _find_jets(
        self, particles: Constituents, locate: Callable[[int], str]
    ) -> tuple[Constituents, np.ndarray, np.ndarray, np.ndarray]:
        """Return the jets, their constituents' indices, and each jet's batch row and pT rank."""
        if self.definition is None:
            rows = np.arange(particles.size)
            return particles, np.arange(len(particles.pt)), rows, np.zeros_like(rows)
        if particles.counts.max(initial=0) > MAX_EVENT_SIZE:
            row = int(particles.counts.argmax())
            raise InputError(
                f"{locate(row)} has {particles.counts[row]} constituents, past the limit of "
                f"{MAX_EVENT_SIZE} for an event; subtract pile-up first"
            )
        eta_max = np.inf if self.cuts.eta_max is None else self.cuts.eta_max
        ranks = find_jet_ranks(particles, self.definition, eta_max, self.use_fastjet)
        members = np.flatnonzero(ranks >= 0 if self.select == "all" else ranks == 0)
        keys = particles.list_indices()[members] * MAX_EVENT_SIZE + ranks[members]
        members = members[np.argsort(keys, stable=True)]
        jet_keys, counts = np.unique(keys, return_counts=True)
        pt, eta, phi, _ = particles
        jets = Constituents(pt[members], eta[members], phi[members], compute_offsets(counts))
        return jets, members, jet_keys // MAX_EVENT_SIZE, jet_keys % MAX_EVENT_SIZE

    def _evaluate_cuts(
        self, eta: np.ndarray, columns: dict[str, np.ndarray], source_name: str
    ) -> np.ndarray:
        """Return the masks [cut, jet] of the jets that remain after the η, pT and muon cuts."""
        cuts, masks = self.cuts, np.ones((3, len(eta)), bool)
        if cuts.eta_max is not None:
            masks[0] = np.abs(eta) < cuts.eta_max
        if cuts.pt_min is not None:
            masks[1] &= columns["jet_pt"] >= cuts.pt_min
        if cuts.pt_max is not None:
            masks[1] &= columns["jet_pt"] < cuts.pt_max
        if cuts.muon_veto:
            fraction = columns.get("muon_fraction", np.full(len(eta), np.nan))
            if np.isnan(fraction[columns["n"] > 0]).any():
                raise InputError(
                    f"{source_name}: jets.muon_veto cannot be applied, because the input does not "
                    "identify muons (Delphes towers need Tower.Eem and Tower.Ehad); "
                    "use --set jets.muon_veto=false"
                )
            masks[2] = ~(fraction > _MAX_MUON_FRACTION)
        return np.logical_and.accumulate(masks)

    def _select_flow(
        self,
        flow: ParticleFlow,
        rows: np.ndarray,
        kinematics: dict[str, np.ndarray],
        locate: Callable[[int], str],
    ) -> ParticleFlow:
        """Return each jet's candidates. In events, these lie within the jet radius of its axis."""
        flow = flow._replace(candidates=flow.candidates.scale(self.energy_scale))
        flow = flow.filter(flow.candidates.flag_real(locate)).take(rows)
        if self.definition is None:
            return flow
        candidates, jet = flow.candidates, flow.candidates.list_indices()
        axis = kinematics["jet_rap"][jet], kinematics["jet_phi"][jet]
        distance = compute_delta_r(candidates.eta, candidates.phi, *axis)
        return flow.filter(distance < self.definition.radius)
