"""Detector simulation with Delphes, on events from its built-in Pythia or a HepMC file."""

import shutil
from pathlib import Path

import uproot

from shapcore.errors import InputError
from shapcore.runtime.files import make_damaged_shard_error
from toptag.generation import pythia
from toptag.generation.programs import (
    CARDS_DIRECTORY,
    ProgramError,
    copy_card,
    create_workspace,
    find_prefix,
    run_program,
)
from toptag.generation.settings import GenerationSettings

_OUTPUT = "delphes.root"
_MINIMUM_BIAS_EVENTS = 5000  # Delphes rotates a collision in azimuth at every reuse
_MAX_LOST_FRACTION = 0.05  # a shower occasionally discards an event


def build_card(settings: GenerationSettings, seed: int, hepmc_format: str | None) -> str:
    lines = [f"set RandomSeed {seed}", "source detector.tcl"]
    if hepmc_format:
        lines += [f"source truth_{hepmc_format.lower()}.tcl"]
    if settings.pileup:
        lines += ["source pileup.tcl", f"set PileUp::MeanPileUp {settings.pileup}"]
    if settings.particle_flow:
        lines += ["source particle_flow.tcl"]
    return "\n".join(lines) + "\n"


def _find_installed_card(name: str) -> Path:
    path = find_prefix(pythia.PROGRAM) / "cards" / name
    if not path.is_file():
        raise InputError(f"{path}: no such card; put conda-forge's Delphes first on PATH")
    return path


def install_cards(work_directory: Path, card: str, minimum_bias: Path) -> None:
    """Write `card` and every file that it references to the workspace."""
    installed = map(_find_installed_card, ("delphes_card_ATLAS.tcl", "trackResolutionATLAS.tcl"))
    for path in (*installed, *CARDS_DIRECTORY.glob("*.tcl")):
        copy_card(path, work_directory)
    (work_directory / "minimum_bias.pileup").symlink_to(minimum_bias)
    (work_directory / "card.tcl").write_text(card, encoding="utf-8")


def count_events(path: Path) -> int:
    try:
        with uproot.open({path: None}) as file:
            return int(file["Delphes"].num_entries)
    except Exception as error:  # uproot raises many exception types for corrupt files
        raise make_damaged_shard_error(path) from error


def _check_output(work_directory: Path, count: int, log: str) -> Path:
    """Return the output if it is complete. Delphes exits with 0 even when it stops early."""
    written_count = count_events(work_directory / _OUTPUT)
    if written_count < max(1, int(count * (1 - _MAX_LOST_FRACTION))):
        raise ProgramError(f"only {written_count} of {count} events were written by Delphes", log)
    return work_directory / _OUTPUT


def simulate_pythia(work_directory: Path, pythia_card: str, count: int) -> Path:
    (work_directory / "pythia.cmnd").write_text(pythia_card, encoding="utf-8")
    env = {"PYTHIA8DATA": str(pythia.get_data_directory() / "xmldoc")}
    log = run_program(
        pythia.PROGRAM,
        "card.tcl",
        "pythia.cmnd",
        _OUTPUT,
        cwd=work_directory,
        output_file=_OUTPUT,
        env=env,
    )
    return _check_output(work_directory, count, log)


def simulate_hepmc(work_directory: Path, hepmc: Path, format_name: str, count: int) -> Path:
    log = run_program(
        f"Delphes{format_name}",
        "card.tcl",
        _OUTPUT,
        hepmc.name,
        cwd=work_directory,
        output_file=_OUTPUT,
    )
    return _check_output(work_directory, count, log)


def generate_minimum_bias(settings: GenerationSettings, path: Path) -> None:
    """Write the pool of collisions that pile-up is drawn from."""
    with create_workspace() as work_directory:
        (work_directory / "card.tcl").symlink_to(_find_installed_card("converter_card.tcl"))
        collisions = pythia.build_minimum_bias_card(settings, _MINIMUM_BIAS_EVENTS)
        simulate_pythia(work_directory, collisions, _MINIMUM_BIAS_EVENTS)
        run_program("root2pileup", "pool", _OUTPUT, cwd=work_directory, output_file="pool")
        shutil.move(work_directory / "pool", path)
