"""Subprocesses for libraries that keep global state, print, or abort on invalid input."""

import json
import os
import subprocess
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

from shapcore.errors import InputError

_ERROR_FILE = "error.txt"


def run_worker(module: str, work_directory: Path, **arguments: Any) -> bool:
    """Run `module`, which calls `serve_request`, and return whether it succeeded.

    An `InputError` of the worker is raised here. Results are passed as files in `work_directory`.
    """
    process = subprocess.run(
        [sys.executable, "-P", "-m", module, work_directory],
        input=json.dumps(arguments).encode(),
        capture_output=True,
        env=os.environ | {"PYTHONPATH": os.pathsep.join(sys.path), "OMP_NUM_THREADS": "1"},
    )
    if (error_file := work_directory / _ERROR_FILE).exists():
        raise InputError(error_file.read_text("utf-8"))
    return process.returncode == 0


def serve_request(handler: Callable[..., None]) -> None:
    """Call `handler(work_directory, **arguments)` in a process that `run_worker` started."""
    work_directory = Path(sys.argv[1])
    try:
        handler(work_directory, **json.load(sys.stdin))
    except InputError as error:
        (work_directory / _ERROR_FILE).write_text(str(error), "utf-8")
