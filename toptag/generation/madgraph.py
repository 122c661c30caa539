"""Hard processes from MadGraph, compiled and integrated once as a gridpack, then sampled."""

import gzip
import os
import re
import shutil
import tarfile
from pathlib import Path
from typing import NamedTuple

from shapcore.errors import InputError
from toptag.generation.event_files import CrossSection
from toptag.generation.programs import create_workspace, find_prefix, run_program
from toptag.generation.settings import GenerationSettings, Stage

PROGRAM = "mg5_aMC"


class _HardProcess(NamedTuple):
    """MadGraph's commands for a process, and the run-card parameter that applies `parton_pt`."""

    commands: str
    pt_cut: str
    model: str = "sm-no_b_mass"


# MadGraph cannot cut on a particle that decays, so `ptllmin` cuts on the recoiling lepton pair.
_PROCESSES = {
    "top": _HardProcess(
        "generate p p > t w-, (t > b w+, w+ > j j), w- > mu- vm~\n"
        "add process p p > t~ w+, (t~ > b~ w-, w- > j j), w+ > mu+ vm",
        "ptllmin",
    ),
    "W": _HardProcess(
        "generate p p > w+ z, w+ > j j, z > vl vl~\nadd process p p > w- z, w- > j j, z > vl vl~",
        "ptllmin",
    ),
    "Z": _HardProcess("generate p p > z z, z > j j, z > vl vl~", "ptllmin"),
    # The decay needs the b Yukawa coupling, which is zero in the five-flavor model.
    "H": _HardProcess("generate p p > h z, h > b b~, z > vl vl~", "ptllmin", model="sm"),
    "gluon": _HardProcess("generate p p > g z, z > vl vl~", "ptj"),
    "quark": _HardProcess("define light = u d u~ d~\ngenerate p p > light z, z > vl vl~", "ptj"),
}
_PDF_LABELS = {"cteq6l1": "cteq6l1", "nnpdf23": "nn23lo1"}
# Characters that are special to the shell, to make or in MadGraph's commands.
_UNSAFE_CHARACTER = re.compile(r"""[][\s:;$#%&|<>()'"`*?=\\]""")
_OPTIONS = """\
auto_update = 0
automatic_html_opening = False
notification_center = False
run_mode = 0
nb_core = 1
"""


def build_card(settings: GenerationSettings) -> str:
    """Return the commands that make the gridpack. Each 0 accepts a menu's defaults.

    Without --no_save, MadGraph writes all its options into its own installation.
    """
    assert settings.process is not None
    process = _PROCESSES[settings.process]
    return f"""\
set auto_update 0 --no_save
import model {process.model}
{process.commands}
output process -nojpeg
launch process
0
set gridpack True
set iseed {settings.derive_seed(Stage.INTEGRATION)}
set ebeam {settings.energy / 2}
set pdlabel {_PDF_LABELS[settings.pdf]}
set use_syst False
set no_parton_cut
set cut_decays True
set {process.pt_cut} {settings.parton_pt}
0
"""


def _prepare_environment(work_directory: Path) -> dict[str, str]:
    """Return variables that select MadGraph's Python and compilers, and hide user options."""
    if unsafe := _UNSAFE_CHARACTER.search(str(work_directory.resolve())):
        raise InputError(
            f"{work_directory.parent}: MadGraph cannot run in a path with {unsafe[0]!r}; "
            "set TMPDIR to another directory"
        )
    (work_directory / "mg5_configuration.txt").write_text(_OPTIONS, encoding="utf-8")
    return {
        "PATH": f"{find_prefix(PROGRAM) / 'bin'}{os.pathsep}{os.environ['PATH']}",
        "HOME": str(work_directory),
        "XDG_STATE_HOME": str(work_directory),
        "FFLAGS": "-w -fPIC -std=legacy",
    }


def build_gridpack(settings: GenerationSettings, path: Path) -> None:
    gridpack = "process/run_01_gridpack.tar.gz"
    with create_workspace() as work_directory:
        (work_directory / "card.mg5").write_text(build_card(settings), encoding="utf-8")
        run_program(
            PROGRAM,
            "card.mg5",
            cwd=work_directory,
            output_file=gridpack,
            env=_prepare_environment(work_directory),
        )
        shutil.move(work_directory / gridpack, path)


def read_cross_section(gridpack: Path) -> CrossSection:
    with tarfile.open(gridpack) as archive:
        results = archive.extractfile("madevent/SubProcesses/results.dat")
        assert results is not None
        value, error = results.readline().split()[:2]
    return CrossSection(float(value), float(error))


def draw_events(gridpack: Path, count: int, seed: int) -> bytes:
    """Return the content of an LHE file with `count` events of unit weight."""
    with create_workspace() as work_directory:
        run_program("tar", "-xzf", gridpack, cwd=work_directory, output_file="run.sh")
        run_program(
            "./run.sh",
            count,
            seed,
            cwd=work_directory,
            output_file="events.lhe.gz",
            env=_prepare_environment(work_directory),
        )
        text = gzip.decompress((work_directory / "events.lhe.gz").read_bytes())
    # Each draw weights its events by its own estimate of the cross section (strategy -4). Declare
    # them unweighted (3) here: MadGraph's `event_norm = unity` crashes in a gridpack.
    return re.sub(rb"(<init>\s+(?:\S+ +){8})-4", rb"\g<1>3", text)
