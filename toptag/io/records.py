"""The arrays that readers return, which are the same for every format."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, Self, get_args

import numpy as np

from shapcore.errors import InputError

TRUTH_COLUMNS = (
    "max_quark_dr", "top_pt", "b_pt_fraction", "q1_pt_fraction", "q2_pt_fraction",
    "b_top_dr", "q1_top_dr", "q2_top_dr",
)  # fmt: skip
NUMBER_COLUMNS = ("weight", "muon_fraction", *TRUTH_COLUMNS)
# The seven hardest constituents, by which copies of a jet are recognized.
FINGERPRINT_COLUMNS = tuple(
    f"constituent{rank}_{coordinate}" for rank in range(1, 8) for coordinate in ("pt", "eta", "phi")
)
# The columns of a jet that are bookkeeping or truth, and therefore never features.
JET_COLUMNS = (
    "label", "source", "entry", "jet_index", "event", "event_number", "row_key",
    *NUMBER_COLUMNS, *FINGERPRINT_COLUMNS,
)  # fmt: skip
JETS_PER_BATCH = 5000
MAX_PT, MAX_ETA = 1e30, 100.0  # far above physical values, and below overflow in the kernels

# The tracker information of an input, in increasing order. "displacement" has smeared d0 values.
Tracker = Literal["none", "particle_flow", "displacement"]


def find_common_tracker(*trackers: Tracker) -> Tracker:
    """Return the tracker information that all `trackers` include."""
    return min(trackers, key=get_args(Tracker).index, default="none")


def infer_tracker(d0_errors: np.ndarray) -> Tracker:
    """Return "displacement" if `d0_errors` are those of smeared tracks.

    Unsmeared tracks have the true d0, with error 0. Delphes' ImpactParameterSmearing stores a
    random number of either sign as the error, which is unusable.
    """
    return "displacement" if d0_errors.any() and not (d0_errors < 0).any() else "particle_flow"


def compute_offsets(counts: np.ndarray) -> np.ndarray:
    """Return the start of each list, followed by the total length."""
    return np.concatenate([[0], np.cumsum(counts, dtype=np.int64)])


def split_range(entries: range, size: int) -> list[range]:
    """Return consecutive parts of `entries` with at most `size` elements."""
    return [entries[start : start + size] for start in range(0, len(entries), size)]


class Constituents(NamedTuple):
    """Massless particles in one list per jet or event. List i is offsets[i]:offsets[i + 1]."""

    pt: np.ndarray
    eta: np.ndarray
    phi: np.ndarray
    offsets: np.ndarray

    @classmethod
    def from_columns(cls, pt: Any, eta: Any, phi: Any, counts: np.ndarray) -> Self:
        """Copy flat columns into the array type for which the kernels are compiled."""
        pt, eta, phi = (np.array(column, np.float64) for column in (pt, eta, phi))
        return cls(pt, eta, phi, compute_offsets(counts))

    @classmethod
    def from_momenta(cls, px: Any, py: Any, pz: Any, counts: np.ndarray) -> Self:
        """Convert flat Cartesian momenta."""
        px, py, pz = (np.asarray(column, np.float64) for column in (px, py, pz))
        pt = np.hypot(px, py)
        with np.errstate(divide="ignore", invalid="ignore"):
            return cls(pt, np.arcsinh(pz / pt), np.arctan2(py, px), compute_offsets(counts))

    @property
    def size(self) -> int:
        """The number of lists."""
        return len(self.offsets) - 1

    @property
    def counts(self) -> np.ndarray:
        """The length of each list."""
        return np.diff(self.offsets)

    def list_indices(self) -> np.ndarray:
        """Return the index of each particle's list."""
        return np.repeat(np.arange(self.size), self.counts)

    def sum_by_list(self, values: np.ndarray) -> np.ndarray:
        """Return the sum in each list of the per-particle `values`."""
        return np.bincount(self.list_indices(), values, self.size)

    def filter(self, mask: np.ndarray) -> Constituents:
        """Keep the particles where `mask` is true, and all lists."""
        if mask.all():
            return self
        index = np.flatnonzero(mask)
        offsets = np.searchsorted(index, self.offsets)
        return Constituents(self.pt[index], self.eta[index], self.phi[index], offsets)

    def find_members(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the particle indices of the lists `rows`, and the offsets of those lists."""
        counts = self.offsets[rows + 1] - self.offsets[rows]
        offsets = compute_offsets(counts)
        shifts = np.repeat(self.offsets[rows] - offsets[:-1], counts)
        return np.arange(offsets[-1]) + shifts, offsets

    def take(self, rows: np.ndarray) -> Constituents:
        """Keep the lists `rows`."""
        index, offsets = self.find_members(rows)
        return Constituents(self.pt[index], self.eta[index], self.phi[index], offsets)

    def scale(self, factor: float | np.ndarray) -> Constituents:
        """Multiply the momenta by `factor`."""
        return self._replace(pt=self.pt * factor)

    def sort_by_pt(self) -> Constituents:
        """Sort each list by decreasing pT."""
        order = np.lexsort((-self.pt, self.list_indices()))
        return Constituents(self.pt[order], self.eta[order], self.phi[order], self.offsets)

    def keep_hardest(self, count: int) -> Constituents:
        """Keep the `count` particles of highest pT in each list."""
        ranks = np.arange(len(self.pt)) - self.offsets[self.list_indices()]
        return self.sort_by_pt().filter(ranks < count)

    def flag_real(self, locate: Callable[[int], str]) -> np.ndarray:
        """Return false for padding (pT = 0), and raise `InputError` for an invalid momentum.

        `locate` returns the location of a list for the message, given its index.
        """
        is_real = self.pt != 0
        is_valid = (self.pt > 0) & (self.pt < MAX_PT) & (np.abs(self.eta) < MAX_ETA)
        is_invalid = is_real & ~(is_valid & np.isfinite(self.phi))
        if is_invalid.any():
            index = is_invalid.argmax()
            values = f"pt={self.pt[index]:g}, eta={self.eta[index]:g}, phi={self.phi[index]:g}"
            raise InputError(
                f"{locate(int(self.list_indices()[index]))} has a constituent with {values}; "
                "remove it, or give it pt=0 if it is padding"
            )
        return is_real


class ParticleFlow(NamedTuple):
    """Lists of particle-flow candidates. Impact parameters are in mm, and 0 where unknown."""

    candidates: Constituents
    is_track: np.ndarray
    d0: np.ndarray
    d0_error: np.ndarray

    def filter(self, mask: np.ndarray) -> ParticleFlow:
        """Keep the candidates where `mask` is true, and all lists."""
        return ParticleFlow(self.candidates.filter(mask), *(column[mask] for column in self[1:]))

    def take(self, rows: np.ndarray) -> ParticleFlow:
        """Keep the lists `rows`."""
        index, _ = self.candidates.find_members(rows)
        return ParticleFlow(self.candidates.take(rows), *(column[index] for column in self[1:]))


class GeneratorRecord(NamedTuple):
    """The generator's particles, in one list per event. Links index the unfiltered record."""

    pid: np.ndarray
    status: np.ndarray
    serial: np.ndarray  # increases by one for each particle of the unfiltered record
    mother: np.ndarray
    first_daughter: np.ndarray
    last_daughter: np.ndarray
    pt: np.ndarray
    eta: np.ndarray
    phi: np.ndarray
    offsets: np.ndarray


@dataclass(frozen=True)
class Batch:
    """Consecutive entries of a file: whole events, or ready-made jets.

    Attributes:
        start: The first entry.
        particles: One list per event or ready-made jet.
        columns: One value per list: `event`, the other jet columns that the file has, and the
            extra columns.
        is_muon: One flag per particle, if the file identifies muons.
        record: The generator record, if it contains the particle to match to.
        flow: The particle-flow candidates of each list, if requested.
        list_counts: The number of lists in each entry; None if each has one.
        attributes: If requested, one value per particle for those of `energy` (GeV), `pid`,
            `charge`, `d0`, `d0_error`, `dz` and `dz_error` (mm) that the file has; 0 if unknown.
    """

    start: int
    particles: Constituents
    columns: dict[str, np.ndarray]
    is_muon: np.ndarray | None = None
    record: GeneratorRecord | None = None
    flow: ParticleFlow | None = None
    list_counts: np.ndarray | None = None
    attributes: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def entries(self) -> np.ndarray:
        """The file entry of each list of particles."""
        if self.list_counts is None:
            return self.start + np.arange(self.particles.size)
        return self.start + np.repeat(np.arange(len(self.list_counts)), self.list_counts)
