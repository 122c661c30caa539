"""Pythia 8 cards, for the copy of Pythia that runs inside Delphes."""

import gzip
from pathlib import Path

from toptag.generation.programs import find_prefix
from toptag.generation.settings import GenerationSettings, Stage

PROGRAM = "DelphesPythia8"
_BUILT_IN_PDFS = {"cteq6l1": 8, "nnpdf23": 13}


def get_data_directory() -> Path:
    return find_prefix(PROGRAM) / "share" / "Pythia8"


def _build_common_card(settings: GenerationSettings, count: int, seed: int) -> str:
    # Tune 9 is ATLAS AU2-CTEQ6L1. It resets the PDF, so it comes first.
    return f"""\
Tune:pp = 9
PDF:pSet = {_BUILT_IN_PDFS[settings.pdf]}
Random:setSeed = on
Random:seed = {seed}
Main:numberOfEvents = {count}
Main:timesAllowErrors = {count}
"""


def prepare_shower(
    work_directory: Path, lhe: bytes, settings: GenerationSettings, count: int, seed: int
) -> str:
    """Write LHE events to a workspace, and return the card that showers and hadronizes them."""
    # Given a plain file, Delphes reads it too and numbers its particles ahead of Pythia's, so that
    # mother and daughter indices no longer equal fUniqueID - 1. Only Pythia reads a gzipped one.
    (work_directory / "events.lhe.gz").write_bytes(gzip.compress(lhe, compresslevel=1))
    common = _build_common_card(settings, count, seed)
    return f"{common}Beams:frameType = 4\nBeams:LHEF = events.lhe.gz\n"


def build_minimum_bias_card(settings: GenerationSettings, count: int) -> str:
    common = _build_common_card(settings, count, settings.derive_seed(Stage.MINIMUM_BIAS))
    # Delphes crashes on an event that Pythia discards, unless it has an LHE file open.
    return (
        f"{common}Beams:eCM = {settings.energy}\nSoftQCD:inelastic = on\nBeams:LHEF = /dev/null\n"
    )
