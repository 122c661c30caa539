"""Jet finding in events, with the recombination kernel or with FastJet."""

from typing import NamedTuple

import numpy as np

from toptag.io.records import Constituents
from toptag.jets.clustering import cluster_particles, rank_by_pt
from toptag.jets.recombination import NONE

_MAX_KERNEL_PARTICLES = 5000  # in larger events, FastJet's tiling is faster than the kernel
_CHUNK_PARTICLES = 50_000  # bounds the memory of a clustering history


class JetDefinition(NamedTuple):
    """A clustering algorithm ("kt", "cambridge" or "antikt") and its radius."""

    algorithm: str
    radius: float


class _InclusiveJets(NamedTuple):
    particle_jet: np.ndarray  # the index of each particle's jet
    event: np.ndarray  # this field and the following have one value for each jet
    pt: np.ndarray
    pz: np.ndarray


def _cluster_with_kernel(events: Constituents, definition: JetDefinition) -> _InclusiveJets:
    history = cluster_particles(events, *definition)
    indices = history.find_inclusive_jets()
    jets = history.nodes.take(indices)
    pz = (jets["plus"] - jets["minus"]) / 2
    return _InclusiveJets(history.assign_particles(indices), jets["list_index"], jets["pt"], pz)


def _cluster_with_fastjet(events: Constituents, definition: JetDefinition) -> _InclusiveJets:
    import awkward as ak
    import fastjet

    pt, eta, phi, offsets = events
    directions = {"px": np.cos(phi), "py": np.sin(phi), "pz": np.sinh(eta), "E": np.cosh(eta)}
    particles = ak.zip({name: pt * direction for name, direction in directions.items()})
    algorithm = getattr(fastjet, f"{definition.algorithm}_algorithm")
    fastjet.ClusterSequenceArea.set_fastjet_banner_stream(None)
    sequence = fastjet.ClusterSequence(
        ak.unflatten(particles, events.counts), fastjet.JetDefinition(algorithm, definition.radius)
    )
    jets = sequence.inclusive_jets()
    members = ak.flatten(sequence.constituent_index() + offsets[:-1])
    particle_jet = np.empty(len(pt), np.int64)
    particle_jet[ak.to_numpy(ak.flatten(members))] = _repeat_indices(ak.num(members))
    px, py, pz = (ak.to_numpy(ak.flatten(jets[name])) for name in ("px", "py", "pz"))
    return _InclusiveJets(particle_jet, _repeat_indices(ak.num(jets)), np.hypot(px, py), pz)


def _repeat_indices(counts: np.typing.ArrayLike) -> np.ndarray:
    counts = np.asarray(counts)
    return np.repeat(np.arange(len(counts)), counts)


def _rank_central_jets(jets: _InclusiveJets, eta_max: float) -> np.ndarray:
    central = np.flatnonzero(np.arcsinh(np.abs(jets.pz) / jets.pt) < eta_max)
    ranks = np.full(len(jets.pt), NONE)
    ranks[central] = rank_by_pt(jets.pt[central], jets.event[central])
    return ranks[jets.particle_jet]


def find_jet_ranks(
    events: Constituents, definition: JetDefinition, eta_max: float, use_fastjet: bool = False
) -> np.ndarray:
    """Return, for each particle, the pT rank of its jet in its event, starting at 0.

    Only jets with |η| < `eta_max` are ranked; the particles of other jets get NONE.
    """
    ranks = np.empty(len(events.pt), np.int64)
    needs_fastjet = use_fastjet | (events.counts > _MAX_KERNEL_PARTICLES)
    chunk_ids = events.offsets[:-1] // _CHUNK_PARTICLES
    for mask, cluster in (
        (needs_fastjet, _cluster_with_fastjet),
        (~needs_fastjet, _cluster_with_kernel),
    ):
        selected = mask & (events.counts > 0)
        for chunk_id in np.unique(chunk_ids[selected]):
            rows = np.flatnonzero(selected & (chunk_ids == chunk_id))
            jets = cluster(events.take(rows), definition)
            ranks[events.find_members(rows)[0]] = _rank_central_jets(jets, eta_max)
    return ranks
