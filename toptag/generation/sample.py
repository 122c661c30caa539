"""The output directory of `toptag generate`."""

from pathlib import Path

from shapcore.errors import InputError
from shapcore.runtime.run_directory import RunDirectory, RunKind

GRIDPACK_FILE = "_gridpack.tar.gz"
MINIMUM_BIAS_FILE = "_minimum_bias.pileup"
SUMMARY_FILE = "_sample.json"
SAMPLE_RUN = RunKind(
    "toptag generate",
    outputs=("*.root", GRIDPACK_FILE, MINIMUM_BIAS_FILE),
    final_output=SUMMARY_FILE,
)


def is_unfinished(directory: Path) -> bool:
    """Return whether `directory` is a sample that is being generated, or was interrupted."""
    try:
        return not RunDirectory(directory, SAMPLE_RUN).is_finished
    except InputError:
        return False
