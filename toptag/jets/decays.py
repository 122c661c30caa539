"""The kernel that finds the decay quarks of tops and bosons in a generator record.

Status codes differ between generators, so decays are identified by PDG ids and mother links.
An event is the rows from `start` to `stop` of the record.
"""

from typing import NamedTuple

import numpy as np

from shapcore.simd.jit import compile_helper, compile_kernel
from toptag.jets.geometry import compute_delta_r

BOTTOM, TOP, Z_BOSON, W_BOSON, HIGGS = 5, 6, 23, 24, 25
MAX_QUARKS = 4  # in H → WW or ZZ
NO_ROW = -1
_DECAYED_STATUS, _HERWIG_STATUS = 2, 11


class RecordColumns(NamedTuple):
    """The columns of a `GeneratorRecord`, in a type that does not depend on `toptag.io`."""

    pid: np.ndarray
    status: np.ndarray
    serial: np.ndarray
    mother: np.ndarray
    first_daughter: np.ndarray
    last_daughter: np.ndarray
    eta: np.ndarray
    phi: np.ndarray
    offsets: np.ndarray


@compile_helper
def _find_row(serial: np.ndarray, start: int, stop: int, number: int) -> int:
    """Return the row with the serial `number`, by binary search."""
    while start < stop:
        middle = (start + stop) // 2
        if serial[middle] == number:
            return middle
        start, stop = (middle + 1, stop) if serial[middle] < number else (start, middle)
    return NO_ROW


@compile_helper
def _find_mother(record: RecordColumns, start: int, stop: int, child: int, shift: int) -> int:
    """Return the row of the mother of `child`, if it is stored and lists `child` as a daughter.

    A link is an index in the unfiltered record; adding `shift` converts it to a serial number.
    """
    if record.mother[child] < 0:
        return NO_ROW
    row = _find_row(record.serial, start, stop, record.mother[child] + shift)
    if row == NO_ROW:
        return NO_ROW
    first, last = record.first_daughter[row], record.last_daughter[row]
    if record.status[row] == _DECAYED_STATUS and first < 0:
        return row  # DelphesLHEF stores no daughters
    link = record.serial[child] - shift
    return row if link in (first, last) or 0 <= first < link < last else NO_ROW


@compile_helper
def _is_resonance(pid: int) -> bool:
    return abs(pid) == TOP or Z_BOSON <= abs(pid) <= HIGGS


@compile_helper
def _infer_shift(record: RecordColumns, start: int, stop: int) -> int:
    """Return the serial number of the first particle of the unfiltered record.

    It is not always 1, because Delphes can number the partons of an LHE file first. In a filtered
    record, the candidates are the shifts that make a resonance the mother of a quark, and the one
    that gives the largest number of consistent links is chosen.
    """
    is_contiguous = record.serial[stop - 1] - record.serial[start] == stop - 1 - start
    if is_contiguous and record.mother[start] < 0:
        return record.serial[start]
    best_shift, max_link_count = -1, 0
    for resonance in range(start, stop):
        if not _is_resonance(record.pid[resonance]):
            continue
        for child in range(start, stop):
            shift = record.serial[resonance] - record.mother[child]
            if abs(record.pid[child]) > BOTTOM or shift == best_shift:
                continue
            if _find_mother(record, start, stop, child, shift) == resonance:
                link_count = 0
                for row in range(start, stop):
                    link_count += _find_mother(record, start, stop, row, shift) != NO_ROW
                if link_count > max_link_count:
                    best_shift, max_link_count = shift, link_count
    return best_shift


@compile_helper
def _find_final_copy(record: RecordColumns, start: int, stop: int, quark: int, shift: int) -> int:
    """Return the row that has the momentum of `quark` in the frame of the final event.

    Herwig lists decay products with their momenta before the shower boosted their mother, and then
    copies each one. Without that copy the momentum is unknown.
    """
    copy = record.first_daughter[quark]
    if record.status[quark] != _HERWIG_STATUS or copy < 0 or record.last_daughter[quark] > copy:
        return quark
    row = _find_row(record.serial, start, stop, copy + shift)
    return row if row != NO_ROW and record.pid[row] == record.pid[quark] else NO_ROW


@compile_helper
def _assign_quark_origins(
    record: RecordColumns, start: int, stop: int, pid: int, origin: np.ndarray, depth: np.ndarray
) -> None:
    """Set `origin` to the particle of type `pid` from whose decay each quark comes.

    `depth` is set to the number of W or Z rows between the two.
    """
    shift = _infer_shift(record, start, stop)
    for quark in range(start, stop):
        if not 0 < abs(record.pid[quark]) <= BOTTOM:
            continue
        row = quark
        for boson_count in range(stop - start):  # bounded, because the links can form a cycle
            row = _find_mother(record, start, stop, row, shift)
            if row == NO_ROW:
                break
            if abs(record.pid[row]) == pid:
                final = _find_final_copy(record, start, stop, quark, shift)
                if final != NO_ROW:
                    origin[final], depth[final] = row, boson_count
                break
            if not Z_BOSON <= abs(record.pid[row]) <= W_BOSON:
                break


@compile_kernel
def find_nearest_decays(
    record: RecordColumns, pid: int, events: np.ndarray, eta: np.ndarray, phi: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Match each jet to the fully hadronic decay of a `pid` with the smallest maximum quark ΔR.

    `events`, `eta` and `phi` have one value for each jet.

    Returns:
        That ΔR or NaN, the particle's row, and its quarks' rows [jet, MAX_QUARKS]. Absent rows
        are NO_ROW.
    """
    origin, depth = np.full(len(record.pid), NO_ROW), np.zeros(len(record.pid), np.int64)
    distances, particles = np.full(len(events), np.nan), np.full(len(events), NO_ROW)
    quarks = np.full((len(events), MAX_QUARKS), NO_ROW)
    for jet in range(len(events)):
        start, stop = record.offsets[events[jet]], record.offsets[events[jet] + 1]
        if start < stop and (jet == 0 or events[jet] != events[jet - 1]):
            _assign_quark_origins(record, start, stop, pid, origin, depth)
        for particle in range(start, stop):
            if abs(record.pid[particle]) != pid:
                continue
            count, expected_count, distance = 0, 3 if pid == TOP else 2, 0.0
            for row in range(start, stop):
                if origin[row] == particle:
                    count += 1
                    if pid != TOP and depth[row]:
                        expected_count = MAX_QUARKS
                    direction = np.float64(record.eta[row]), np.float64(record.phi[row])
                    distance = max(distance, compute_delta_r(*direction, eta[jet], phi[jet]))
            if count != expected_count or distance >= distances[jet]:
                continue
            distances[jet], particles[jet], count = distance, particle, 0
            for row in range(start, stop):
                if origin[row] == particle:
                    quarks[jet, count] = row
                    count += 1
            quarks[jet, count:] = NO_ROW
    return distances, particles, quarks
