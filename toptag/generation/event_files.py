"""A user's LHE or HepMC file, indexed once so that each shard can extract its events."""

import gzip
import math
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import BinaryIO, NamedTuple, cast

import numpy as np

from shapcore.errors import InputError


class CrossSection(NamedTuple):
    """A cross section and its statistical error, in pb."""

    value: float
    error: float


@dataclass(frozen=True)
class EventFormat:
    name: str
    opening: bytes
    event: re.Pattern[bytes]
    closing: bytes


LHE = EventFormat(
    "LHE", b"<LesHouchesEvents", re.compile(rb"\s*<event[\s>]"), b"</LesHouchesEvents>"
)
HEPMC2 = EventFormat(
    "HepMC2",
    b"HepMC::IO_GenEvent-START_EVENT_LISTING",
    re.compile(rb"E "),
    b"HepMC::IO_GenEvent-END_EVENT_LISTING",
)
HEPMC3 = EventFormat(
    "HepMC3",
    b"HepMC::Asciiv3-START_EVENT_LISTING",
    re.compile(rb"E "),
    b"HepMC::Asciiv3-END_EVENT_LISTING",
)
_HEPMC_CROSS_SECTION = (b"C ", b"A 0 GenCrossSection ")
_INIT = re.compile(rb"<init(?:\s[^>]*)?>\s*")
# Header entries of events that are only valid with a matched or merged shower.
_MATCHING_SCHEMES = {
    "jet merging (ickkw > 0)": rb"^\s*[1-9]\s*=\s*ickkw",
    "CKKW-L merging": rb"^\s*[0.]*[1-9]\S*\s*=\s*(ktdurham|ptlund)\b",
    "MC@NLO matching": rb"=\s*parton_shower\b",
    "POWHEG matching": rb"POWHEG[- _]?BOX",
}
_MAX_PREAMBLE_BYTES = 4096


def _open_binary(path: Path) -> BinaryIO:
    return cast(BinaryIO, gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


@dataclass(frozen=True)
class EventFile:
    """An indexed file. `offsets` has the start of each event, then the end of the last."""

    path: Path
    format: EventFormat
    header: bytes
    offsets: np.ndarray
    cross_section: CrossSection | None

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def extract_events(self, events: range) -> Iterator[bytes]:
        """Yield the chunks of a valid file that has only `events`, with Unix line endings."""
        yield self.header.replace(b"\r", b"")
        with _open_binary(self.path) as stream:
            stream.seek(int(self.offsets[events.start]))
            for size in np.diff(self.offsets[events.start : events.stop + 1]):
                yield stream.read(size).replace(b"\r", b"")
        yield self.format.closing + b"\n"

    def read_lhe_weights(self) -> np.ndarray:
        """Return the weight of each LHE event, the third number after its tag."""
        events = islice(self.extract_events(range(len(self))), 1, len(self) + 1)
        return np.array([float(event.partition(b">")[2].split()[2]) for event in events])


def _detect_format(path: Path, beginning: bytes) -> tuple[EventFormat, int]:
    for candidate in (LHE, HEPMC2, HEPMC3):
        if candidate.opening in beginning:
            return candidate, beginning.index(candidate.opening)
    raise InputError(
        f"{path}: not an LHE, HepMC2 or HepMC3 text file; give one, plain or named *.gz"
    )


def _split_init(lhe: bytes) -> tuple[bytes, list[bytes], list[bytes], bytes]:
    """Return what precedes the <init> block's numbers, its beams, its processes and the rest."""
    start = [tag.end() for tag in _INIT.finditer(lhe)][-1]
    first_line, rest = lhe[start:].split(b"\n", 1)
    *beams, count = first_line.split()[:10]
    *processes, rest = rest.split(b"\n", int(count))
    return lhe[:start], beams, processes, rest


def _parse_lhe_cross_section(header: bytes) -> CrossSection:
    _, _, processes, _ = _split_init(header)
    values, errors = ([float(line.split()[i]) for line in processes] for i in (0, 1))
    return CrossSection(sum(values), math.hypot(*errors))


def remove_unused_processes(lhe: bytes) -> bytes:
    """Remove the processes that have no events from the <init> block of an LHE file."""
    before, beams, processes, rest = _split_init(lhe)
    active = set(map(int, re.findall(rb"<event(?:\s[^>]*)?>\s*\d+\s+(\S+)", rest)))
    kept = [line for line in processes if int(line.split()[3]) in active]
    return before + b"\n".join([b" ".join([*beams, b"%d" % len(kept)]), *kept, rest])


def _scan_events(path: Path, stream: BinaryIO) -> EventFile:
    event_format, start = _detect_format(path, stream.read(_MAX_PREAMBLE_BYTES))
    position = stream.seek(start)
    offsets, end, running_estimate = [], None, None
    for line in stream:
        if event_format.event.match(line):
            if end is not None:
                raise InputError(f"{path}: contains several concatenated files; give one at a time")
            offsets.append(position)
        elif event_format.closing in line:
            end = position + line.index(event_format.closing)
        elif line.startswith(_HEPMC_CROSS_SECTION):
            running_estimate = line
        position += len(line)
    if end is None:
        raise InputError(
            f"{path}: truncated, with no {event_format.closing.decode()}; write it again"
        )
    if not offsets:
        raise InputError(f"{path}: contains no events; give another file")
    stream.seek(start)
    header, cross_section = stream.read(offsets[0] - start), None
    if event_format == LHE:
        cross_section = _parse_lhe_cross_section(header)
    elif running_estimate:
        numbers = running_estimate.removeprefix(b"A 0 ").split()[1:3]
        cross_section = CrossSection(*map(float, numbers))
    return EventFile(path, event_format, header, np.array([*offsets, end]), cross_section)


def index_events(path: Path) -> EventFile:
    if not path.is_file():
        raise InputError(f"{path}: no such file; give an LHE or HepMC file as 'file'")
    try:
        with _open_binary(path) as stream:
            event_file = _scan_events(path, stream)
    except InputError:
        raise
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, IndexError) as error:
        raise InputError(f"{path}: damaged ({error}); write it again") from error
    for scheme, pattern in _MATCHING_SCHEMES.items():
        if event_file.format == LHE and re.search(pattern, event_file.header, re.M | re.I):
            raise InputError(
                f"{path}: generated for {scheme}, which a plain shower does not apply; "
                "shower it with that scheme, and give the HepMC file"
            )
    return event_file
