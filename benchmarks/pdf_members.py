"""All members' χ² and L2 sensitivities of a 100-replica set, against validphys, on one thread.

It needs $HEPSHAP_TEST_DATA, and in $VALIDPHYS_PYTHON an interpreter with nnpdf and LHAPDF.
"""

import json
import os
import resource
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

import pdfshap
from benchmarks.measure import Comparison, measure_min_time
from benchmarks.pdfs import write_reference_config

_SCRIPT = "import sys, pdfshap; pdfshap.compute_sensitivity(sys.argv[1])"
_SERVER_KEYS = ("fit", "hyperscan", "theory", "eko", "photon_qed", "lhapdf", "nnpdf_pdfs")
_TARGET = 20


def _get_child_seconds() -> float:
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def _time_process(*command: object, repeats: int, **environment: str) -> float:
    """Return the minimum CPU time of a new process on one thread."""
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"} | environment
    job = partial(subprocess.run, list(map(str, command)), env=environment, check=True)
    return measure_min_time(job, repeats, _get_child_seconds)


def _write_offline_profile(reference: Path, directory: Path) -> Path:
    (directory / "theories").mkdir()
    (directory / "theories" / "theory_708").symlink_to(reference / "theory" / "theory_708")
    profile = {"nnpdf_share": str(directory)} | {f"{key}_urls": [] for key in _SERVER_KEYS}
    (directory / "profile.yaml").write_text(json.dumps(profile))
    return directory / "profile.yaml"


def run() -> Iterator[Comparison]:
    data, python = os.environ.get("HEPSHAP_TEST_DATA"), os.environ.get("VALIDPHYS_PYTHON")
    if not data or not python:
        print("pdf_members: skipped; set HEPSHAP_TEST_DATA and VALIDPHYS_PYTHON", file=sys.stderr)
        return
    reference = Path(data).resolve() / "pdf"
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        config, output = write_reference_config(reference, directory), directory / "validphys.npy"
        table = pdfshap.compute_sensitivity(config)  # also fills the cache
        peer_seconds = _time_process(
            python,
            Path(__file__).with_name("validphys_members.py"),
            config,
            output,
            *table.x.unique(),
            repeats=1,
            NNPDF_PROFILE_PATH=str(_write_offline_profile(reference, directory)),
            LHAPDF_DATA_PATH=name,
        )
        np.testing.assert_allclose(table.value, np.load(output).ravel(), rtol=1e-6, atol=1e-6)
        seconds = _time_process(sys.executable, "-c", _SCRIPT, config, repeats=3)
    job = "χ² and L2 of 100 replicas, new process, warm cache"
    yield Comparison(job, "validphys", seconds, peer_seconds, "CPU s", _TARGET)
