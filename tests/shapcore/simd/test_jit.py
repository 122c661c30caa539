"""The disk cache of `compile_kernel`, tested with a small package in subprocesses."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from shapcore.simd.jit import compile_kernel

KERNEL_MODULE = """
from shapcore.simd.jit import compile_kernel
from example.helpers import scale

@compile_kernel
def compute(x):
    return scale(x)
"""
HELPER_MODULE = """
from shapcore.simd.jit import compile_helper
from example.constants import FACTOR

@compile_helper
def scale(x):
    return FACTOR * x
"""
SCRIPT = """
{setup}
from concurrent.futures import ThreadPoolExecutor
from numba.core.event import install_recorder
from example.kernels import compute

with install_recorder("numba:compile") as recorder, ThreadPoolExecutor(4) as pool:
    (result,) = set(pool.map(compute, [{argument}] * 4))
print(result, "compiled" if recorder.buffer else "cached")
"""
# File permissions do not apply to root, so these simulate the failures.
CACHE_FAILURES = {
    "read-only": "import os; os.makedirs = lambda *_, **__: os.mkdir('/dev/null/cache')",
    "disk-full": "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100))",
}


@pytest.fixture
def run_kernel(tmp_path):
    """Return a function that calls the kernel from four threads of a new process."""
    (package := tmp_path / "example").mkdir()
    modules = {"kernels": KERNEL_MODULE, "helpers": HELPER_MODULE, "constants": "FACTOR = 2"}
    for name, source in (modules | {"__init__": ""}).items():
        (package / f"{name}.py").write_text(source)

    def run(setup="", argument=7, directory=tmp_path):
        command = [sys.executable, "-BWerror", "-c", SCRIPT.format(setup=setup, argument=argument)]
        environment = os.environ | {"NUMBA_CACHE_DIR": ""}
        return subprocess.check_output(command, cwd=directory, env=environment, text=True).strip()

    return run


def test_kernel_after_edit_of_imported_module_is_recompiled(run_kernel, tmp_path):
    assert [run_kernel(), run_kernel()] == ["14 compiled", "14 cached"]
    (tmp_path / "example/constants.py").write_text("FACTOR = 3")
    assert run_kernel() == "21 compiled"


def test_kernel_edited_after_import_is_not_cached_as_new_source(run_kernel):
    edit = "import example.kernels as k, pathlib as p; "
    edit += "p.Path('example/constants.py').write_text('FACTOR = 3')"
    assert [run_kernel(edit), run_kernel()] == ["14 compiled", "21 compiled"]


def test_kernel_copied_with_new_path_and_mtime_stays_cached(run_kernel, tmp_path):
    run_kernel()
    shutil.copytree(tmp_path / "example", tmp_path / "copy/example", copy_function=shutil.copy)
    assert run_kernel(directory=tmp_path / "copy") == "14 cached"


def test_concurrent_processes_write_one_index_per_signature(run_kernel, tmp_path):
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda argument: run_kernel(argument=argument), [7, 0.25]))
    assert results == ["14 compiled", "0.5 compiled"]
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
    assert [run_kernel(), run_kernel(argument=0.25)] == ["14 cached", "0.5 cached"]


@pytest.mark.parametrize("failure", CACHE_FAILURES)
def test_kernel_without_writable_cache_runs(run_kernel, tmp_path, failure):
    assert run_kernel(CACHE_FAILURES[failure]) == "14 compiled"
    assert not list(tmp_path.rglob("*.nbc"))


@compile_kernel
def get_second_element(arrays):
    return arrays[0][1]


def test_kernel_dispatches_on_dtype_and_layout():
    values = np.arange(4)
    results = [get_second_element((array,)) for array in (values, values / 2, values[::2])]
    assert results == [1, 0.5, 2]
