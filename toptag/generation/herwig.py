"""The Herwig 7 shower, which converts LHE events to HepMC."""

from pathlib import Path

import numpy as np

from shapcore.errors import InputError
from toptag.generation import pdf_grids
from toptag.generation.event_files import EventFile, remove_unused_processes
from toptag.generation.programs import CARDS_DIRECTORY, ProgramError, copy_card, run_program

PROGRAM = "Herwig"
# Herwig does not start unless sets with the names of its defaults exist. The card replaces them.
_PDF_SETS = ("sample_pdf", "CT14lo", "CT14nlo")


def check_weights(input_file: EventFile) -> None:
    """Reject unequal weights: Herwig divides by the largest so far, which differs by shard."""
    magnitudes = np.abs(input_file.read_lhe_weights())
    if not np.allclose(magnitudes, magnitudes[0], rtol=1e-4, atol=0):
        raise InputError(
            f"{input_file.path}: its weights differ in magnitude, and Herwig would distort them; "
            "unweight the events, or use 'shower: pythia'"
        )


def shower_events(work_directory: Path, lhe: bytes, pdf: str, count: int, seed: int) -> Path:
    """Shower LHE events, and return the HepMC file."""
    # A process without events makes Herwig divide by zero.
    (work_directory / "events.lhe").write_bytes(remove_unused_processes(lhe))
    grid = pdf_grids.read_grid(pdf)
    for name in _PDF_SETS:
        pdf_grids.write_set(work_directory / "pdfs" / name, grid)
    env = {"LHAPDF_DATA_PATH": "pdfs"}  # relative, since a colon would split it
    copy_card(CARDS_DIRECTORY / "herwig.in", work_directory)
    run_program(PROGRAM, "read", "herwig.in", cwd=work_directory, output_file="shower.run", env=env)
    options = ("--quiet", "--numevents", count, "--seed", seed)
    try:
        run_program(
            PROGRAM,
            "run",
            "shower.run",
            *options,
            cwd=work_directory,
            output_file="events.hepmc",
            env=env,
        )
    except ProgramError as error:
        # Herwig requests an extra event for each one that it discards. Its output is complete.
        if "More events requested than available" not in error.log:
            raise
    return work_directory / "events.hepmc"
