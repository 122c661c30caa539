"""Locating and running the external programs."""

import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from subprocess import DEVNULL, PIPE, STDOUT

from shapcore.errors import InputError

CARDS_DIRECTORY = Path(__file__).with_name("cards")
_PACKAGES = {
    "mg5_aMC": ("mg5amcnlo",),
    "Herwig": ("herwig",),
    "DelphesPythia8": ("delphes", "pythia8"),
}
_ERROR_LINE = re.compile(r"(Error|ERROR|error) ?:|PYTHIA (Error|Abort)|^\S*Herwig:")
_DISK_FULL = re.compile("No space left on device|Disk quota exceeded")
_ANSI_COLOR = re.compile(r"\x1b\[[\d;]*m")

# Each script starts a detached shell that cleans up at the end of its input. The input is a pipe
# from this process, so the cleanup also runs after SIGKILL, unlike that of `tempfile`.
_REMOVE_AFTERWARDS = """
exec 3<&0
(read _ <&3; rm -rf "$0" || { sleep 1; rm -rf "$0"; }) &  # a dying program may still add files
"""
_RUN_AND_KILL_AFTERWARDS = """
exec 3<&0
( (exec >/dev/null 2>&1; read _ <&3; kill -KILL 0) & )
exec "$@" </dev/null 3<&-
"""


def find_prefix(program: str) -> Path:
    """Return the installation prefix of the `program` on PATH."""
    path = shutil.which(program)
    if path is None:
        packages = " ".join(_PACKAGES[program])
        raise InputError(
            f"{program}: not on PATH; install it with `conda create -p DIR -c conda-forge "
            f"{packages}`, and add DIR/bin to the end of PATH"
        )
    return Path(path).absolute().parent.parent


def read_versions(programs: Iterable[str]) -> dict[str, str]:
    """Check that the programs are installed, and return the versions of their conda packages."""
    return {
        package: record.name.rsplit("-", 2)[1]
        for program in programs
        for package in _PACKAGES[program]
        for record in find_prefix(program).glob(f"conda-meta/{package}-[0-9]*.json")
    }


@contextmanager
def create_workspace() -> Iterator[Path]:
    """Yield a temporary directory. Cards use relative names, so they contain no user path."""
    work_directory = tempfile.mkdtemp(prefix="toptag-")
    with subprocess.Popen(
        ["/bin/sh", "-c", _REMOVE_AFTERWARDS, work_directory],
        env={"PATH": os.defpath},
        stdin=PIPE,
        stdout=PIPE,
        stderr=DEVNULL,
        start_new_session=True,
    ) as guard:
        try:
            guard.wait()  # until it has detached, it would be killed together with a worker
            yield Path(work_directory)
        finally:
            guard.communicate()


def copy_card(card: Path, work_directory: Path) -> None:
    """Copy a card to a workspace, with the Unix line endings that the programs require."""
    (work_directory / card.name).write_text(card.read_text(encoding="utf-8-sig"), encoding="utf-8")


class ProgramError(Exception):
    """An external program failed. `log` is its complete output."""

    def __init__(self, cause: str, log: str) -> None:
        super().__init__(cause, log)
        self.cause, self.log = cause, log


def _find_cause(log: str, status: int) -> str:
    error_lines = (line for line in log.splitlines() if _ERROR_LINE.search(line))
    return _ANSI_COLOR.sub("", next(error_lines, f"exit status {status}")).strip(" *|")


def run_program(
    *command: object, cwd: Path, output_file: str, env: Mapping[str, str] | None = None
) -> str:
    """Run a program that writes the file `output_file`, and return its output.

    It runs in a new session, so its descendants can be killed together, and it does not receive
    SIGINT, on which Delphes would close a truncated file and report success.
    """
    with subprocess.Popen(
        ["/bin/sh", "-c", _RUN_AND_KILL_AFTERWARDS, "sh", *map(str, command)],
        cwd=cwd,
        env={**os.environ, "TMPDIR": str(cwd), **(env or {})},
        stdin=PIPE,
        stdout=PIPE,
        stderr=STDOUT,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as program:
        assert program.stdout is not None
        log = program.stdout.read()
        program.wait()
    # ROOT continues after a failed write, and MadGraph exits with 0 after most failures.
    if disk_full := _DISK_FULL.search(log):
        raise ProgramError(
            f"{cwd.parent}: {disk_full[0]}; set TMPDIR to a directory with free space", log
        )
    if program.returncode or not (cwd / output_file).exists():
        raise ProgramError(
            f"{command[0]} failed ({_find_cause(log, program.returncode):.160})", log
        )
    return log
