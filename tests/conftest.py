import os
import subprocess
import sys
import time
from pathlib import Path

import pytest

_LAUNCH = """
import itertools, signal, sys, threading
from {program}.cli import app

def block_after_shards(event, arguments, shard_counter=itertools.count()):
    is_shard = event == "os.rename" and "/.partial-" in str(arguments[0]).rpartition("/")[0]
    if is_shard and next(shard_counter) == {at_most}:
        threading.Event().wait()

sys.addaudithook(block_after_shards)
signal.signal(signal.SIGINT, signal.default_int_handler)
app()
"""


@pytest.fixture(scope="session")
def reference_data():
    """The directory of third-party reference inputs, with `jets/` and `pdf/` inside."""
    directory = os.environ.get("HEPSHAP_TEST_DATA")
    if not directory:
        pytest.skip("set HEPSHAP_TEST_DATA to test against the reference data")
    return Path(directory).resolve(strict=True)


@pytest.fixture(scope="session")
def start_cluster():
    """Return a function that starts a real dask cluster on the loopback interface."""
    from distributed import LocalCluster

    def start(workers, **options):
        web = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
        return LocalCluster(
            n_workers=workers,
            threads_per_worker=2,
            host="127.0.0.1",
            memory_limit=None,
            scheduler_kwargs=web,
            **options,
        )

    return start


@pytest.fixture(scope="session")
def scheduler(start_cluster):
    """The address of two worker processes, with two threads each."""
    with start_cluster(2) as cluster:
        yield cluster.scheduler_address


@pytest.fixture(scope="session")
def wait_until():
    """Return a function that polls a condition. The test's timeout bounds the wait."""

    def poll(condition):
        while not condition():
            time.sleep(0.002)

    return poll


@pytest.fixture
def launch(wait_until):
    """Return a function that starts a command, and returns its process once `until()` is true.

    The command blocks after `at_most` shards, so it cannot finish before the test stops it.
    """
    processes = []

    def start(program, *arguments, until, at_most=None):
        script = _LAUNCH.format(program=program, at_most=at_most)
        process = subprocess.Popen(
            [sys.executable, "-c", script, *map(str, arguments)],
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        processes.append(process)
        wait_until(lambda: until() or process.poll() is not None)
        assert until(), process.stderr.read()
        return process

    yield start
    for process in processes:
        with process:
            process.kill()
