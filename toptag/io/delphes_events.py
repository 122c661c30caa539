"""The branches of Delphes events: constituents, particle flow, weights and generator record."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from toptag.io.arrays import count_items, flatten_numbers
from toptag.io.errors import UnusableFileError
from toptag.io.keys import hash_particle_lists
from toptag.io.records import (
    Constituents,
    GeneratorRecord,
    ParticleFlow,
    Tracker,
    compute_offsets,
    infer_tracker,
)

if TYPE_CHECKING:
    from toptag.io.root import Tree

_EFLOW = ("EFlowTrack", "EFlowPhoton", "EFlowNeutralHadron")
_CANDIDATES = "ParticleFlowCandidate"  # those three merged; some cards write only this collection
COLLECTIONS = ("Tower", *_EFLOW, "Particle", _CANDIDATES)
_LINKS = ("Particle.M1", "Particle.D1", "Particle.D2")
_RECORD_INTEGERS = ("Particle.PID", "Particle.Status", *_LINKS)
_RECORD_FLOATS = ("Particle.PT", "Particle.Eta", "Particle.Phi")
_UNIQUE_ID = "Particle.fUniqueID"
_DEPOSITS = ("Tower.Eem", "Tower.Ehad")
_ATTRIBUTE_LEAVES = {
    "pid": "PID", "charge": "Charge",
    "d0": "D0", "d0_error": "ErrorD0", "dz": "DZ", "dz_error": "ErrorDZ",
}  # fmt: skip
_NEUTRAL_PIDS = {"EFlowPhoton": 22, "EFlowNeutralHadron": 130}  # collections without a PID leaf
_MUON_PID = 13
_VISIBLE_PIDS = (1, 2, 3, 4, 5, 11, 13, 15, 21, 22)  # besides hadrons and nuclei
_MIN_HADRON_FRACTION = 0.25  # about half of an unfiltered final state are hadrons
_BEAM_ETA = 999  # Delphes writes ±999.9 for a particle along the beam


def list_momentum_branches(collection: str) -> list[str]:
    # A tower's E is too imprecise to give a mass, so all constituents are built from pT, η and φ.
    transverse = "PT" if collection in ("EFlowTrack", "Particle", _CANDIDATES) else "ET"
    return [f"{collection}.{leaf}" for leaf in (transverse, "Eta", "Phi")]


def _is_hadron(pid: np.ndarray) -> np.ndarray:
    """Include nuclei, and exclude new particles, whose PDG ids have seven digits."""
    return (np.abs(pid) > 100) & ((np.abs(pid) < 10**6) | (np.abs(pid) > 10**9))


class DelphesEvents:
    """Consecutive events. Indexing by a branch name gives its flattened values, read once.

    A `kind` is a value of `jets.constituents`.
    """

    def __init__(self, tree: Tree, entries: range) -> None:
        self.tree, self.entries, self.has_branches = tree, entries, tree.has_branches
        self._branches: dict[str, tuple[np.ndarray, np.ndarray]] = {}
        self._first_branches: dict[str, str] = {}  # the first branch read of each collection

    def read_lists(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """Return the values and counts of a branch, which must match those of its collection."""
        if name not in self._branches:
            array = self.tree.read_branch(name, self.entries)
            counts = count_items(array) if array.ndim > 1 else np.ones(len(array), np.int64)
            self._branches[name] = flatten_numbers(array), counts
            first = self._first_branches.setdefault(name.partition(".")[0], name)
            if (differs := counts != self._branches[first][1]).any():
                raise UnusableFileError(
                    f"{self.tree.file_name}: {first} and {name} differ in length in entry "
                    f"{self.entries[differs.argmax()]}; in a skim, make the same cut on all "
                    "branches of a collection"
                )
        return self._branches[name]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.read_lists(name)[0]

    def read_first_values(self, name: str, default: float) -> np.ndarray:
        """Return the first value of a branch in each event, or `default` where there is none."""
        result = np.full(len(self.entries), default)
        if self.has_branches(name):
            array = self.tree.read_branch(name, self.entries)
            counts = count_items(array) if array.ndim > 1 else np.ones(len(array), np.int64)
            result[counts > 0] = flatten_numbers(array)[compute_offsets(counts)[:-1][counts > 0]]
        return result

    def list_collections(self, kind: str) -> tuple[str, ...]:
        if kind != "eflow":
            return ("Tower",) if kind == "towers" else ("Particle",)
        has_merged = self.has_branches(f"{_CANDIDATES}.PT", f"{_CANDIDATES}.Charge")
        has_separate = self.has_branches(*(f"{name}.Phi" for name in _EFLOW))
        return (_CANDIDATES,) if has_merged and not has_separate else _EFLOW

    def _read_leaf(self, collections: Sequence[str], leaf: str) -> np.ndarray:
        """Concatenate a leaf of `collections`, with a constant for those that lack it."""
        parts = []
        for name in collections:
            if self.has_branches(f"{name}.{leaf}"):
                parts.append(self[f"{name}.{leaf}"])
            else:
                constant = _NEUTRAL_PIDS.get(name, 0) if leaf == "PID" else 0
                parts.append(np.full(len(self[f"{name}.Phi"]), constant))
        return np.concatenate(parts)

    def read_constituents(self, kind: str) -> tuple[Constituents, np.ndarray]:
        """Return the visible particles, and their indices in the concatenated collections."""
        branches = [list_momentum_branches(name) for name in self.list_collections(kind)]
        pt, eta, phi = (np.concatenate([self[b[axis]] for b in branches]) for axis in range(3))
        counts = [self.read_lists(names[0])[1] for names in branches]
        index = np.arange(len(pt))
        if len(branches) > 1:
            events = np.concatenate([np.repeat(np.arange(len(c)), c) for c in counts])
            index = np.argsort(events, kind="stable")
            pt, eta, phi = pt[index], eta[index], phi[index]
        particles = Constituents.from_columns(pt, eta, phi, np.sum(counts, axis=0))
        if kind != "particles":
            return particles, index
        pid = self["Particle.PID"]
        is_visible = (self["Particle.Status"] == 1) & ~(np.abs(eta) > _BEAM_ETA)
        is_visible &= np.isin(np.abs(pid), _VISIBLE_PIDS) | _is_hadron(pid)
        return particles.filter(is_visible), index[is_visible]

    def list_missing_muon_branches(self, kind: str) -> list[str]:
        required = _DEPOSITS if kind == "towers" else [f"{self.list_collections(kind)[0]}.PID"]
        return [name for name in required if not self.has_branches(name)]

    def flag_muons(self, kind: str, index: np.ndarray) -> np.ndarray | None:
        """Flag the muons among the particles `index`, or return None if that is impossible."""
        if self.list_missing_muon_branches(kind):
            return None
        if kind == "towers":
            return (self["Tower.Eem"] == 0) & (self["Tower.Ehad"] == 0)
        return np.abs(self._read_leaf(self.list_collections(kind), "PID")[index]) == _MUON_PID

    def read_attributes(self, kind: str, index: np.ndarray) -> dict[str, np.ndarray]:
        """Return `Batch.attributes` for the particles `index`."""
        collections = self.list_collections(kind)
        return {
            attribute: self._read_leaf(collections, leaf)[index]
            for attribute, leaf in _ATTRIBUTE_LEAVES.items()
            if self.has_branches(f"{collections[0]}.{leaf}")
        }

    def read_flow(self) -> ParticleFlow:
        collections = self.list_collections("eflow")
        candidates, index = self.read_constituents("eflow")
        if collections == _EFLOW:
            is_track = index < len(self["EFlowTrack.PT"])
        else:
            is_track = self[f"{_CANDIDATES}.Charge"] != 0
        d0, d0_error = (self._read_leaf(collections, leaf)[index] for leaf in ("D0", "ErrorD0"))
        return ParticleFlow(candidates, is_track, d0.astype(float), d0_error.astype(float))

    def detect_tracker(self) -> Tracker:
        if self.find_missing_content("eflow"):
            return "none"
        tracks = self.list_collections("eflow")[0]
        if not self.has_branches(f"{tracks}.D0", f"{tracks}.ErrorD0"):
            return "particle_flow"
        return infer_tracker(self[f"{tracks}.ErrorD0"])

    def compute_keys(self) -> np.ndarray:
        """Hash the first non-empty collection of each event, regardless of the jet settings."""
        keys = np.zeros(len(self.entries), np.uint64)
        for name in COLLECTIONS:
            pt, _, phi = list_momentum_branches(name)
            if not keys.all() and self.has_branches(pt, phi):
                keys = np.where(keys, keys, hash_particle_lists(self[pt], *self.read_lists(phi)))
        return keys

    def _has_particle(self, pid: int) -> bool:
        return self.has_branches("Particle.PID") and pid in np.abs(self["Particle.PID"])

    def _is_record_filtered(self) -> bool:
        """Return whether a link points past the end of its event's record."""
        counts = self.read_lists("Particle.PID")[1]
        max_links = np.max([self[name] for name in _LINKS], axis=0)
        return bool((max_links >= np.repeat(counts, counts)).any())

    def list_missing_truth_branches(self, truth_pid: int) -> list[str]:
        """Return the branches that matching lacks, if the record has the particle `truth_pid`."""
        if not self._has_particle(truth_pid):
            return []
        missing = [n for n in (*_RECORD_INTEGERS, *_RECORD_FLOATS) if not self.has_branches(n)]
        if not missing and self._is_record_filtered() and not self.has_branches(_UNIQUE_ID):
            return [_UNIQUE_ID]
        return missing

    def read_record(self, truth_pid: int) -> GeneratorRecord | None:
        """Return the generator record, if it is complete and has the particle `truth_pid`."""
        is_complete = self.has_branches(*_RECORD_INTEGERS, *_RECORD_FLOATS)
        if not is_complete or not self._has_particle(truth_pid):
            return None
        pid, status, mother, first, last = (np.asarray(self[n], np.int32) for n in _RECORD_INTEGERS)
        pt, eta, phi = (np.asarray(self[name], np.float32) for name in _RECORD_FLOATS)
        serial = np.arange(len(pid), dtype=np.int32)
        if self.has_branches(_UNIQUE_ID) and self._is_record_filtered():
            # Only fUniqueID preserves the unfiltered positions. Its top byte is a process number.
            serial = (self[_UNIQUE_ID] & 0xFFFFFF).astype(np.int32)
        offsets = compute_offsets(self.read_lists("Particle.PID")[1])
        return GeneratorRecord(pid, status, serial, mother, first, last, pt, eta, phi, offsets)

    def find_missing_content(self, kind: str) -> str | None:
        """Return the reason why jets cannot be clustered from `kind`, or None if they can."""
        required = [n for c in self.list_collections(kind) for n in list_momentum_branches(c)]
        required += ["Particle.PID", "Particle.Status"] if kind == "particles" else []
        for name in required:
            if not self.has_branches(name):
                collection = name.partition(".")[0]
                is_partial = any(map(self.has_branches, list_momentum_branches(collection)))
                return f"no {name if is_partial else collection} branch"
        if kind == "particles" and self.entries:
            is_hadron = _is_hadron(self["Particle.PID"][self["Particle.Status"] == 1])
            if not is_hadron.any() or is_hadron.mean() < _MIN_HADRON_FRACTION:
                return "its Particle branch lacks the final-state hadrons"
        return None
