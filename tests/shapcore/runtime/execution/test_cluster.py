"""The map on a real local cluster."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from queue import SimpleQueue
from types import SimpleNamespace

import numpy as np
import pytest
from distributed import Client, Event, Status
from threadpoolctl import threadpool_info, threadpool_limits

from shapcore import InputError
from shapcore.runtime.execution import cluster
from shapcore.runtime.execution.executor import open_executor
from shapcore.runtime.execution.serialization import SerializedTask


def map_and_read(write_shard, directory, shard_count, scheduler):
    """`write_shard` must be a local function, because workers cannot import the tests."""
    tasks = {directory / f"{index}.txt": index for index in range(shard_count)}
    with open_executor(1, scheduler) as executor:
        executor.map_shards(write_shard, tasks, "Counting")
    return [path.read_text() for path in tasks]


@pytest.fixture
def messages(monkeypatch):
    queue = SimpleQueue()
    monkeypatch.setattr(cluster, "console", SimpleNamespace(print=queue.put))
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 1)
    return queue


def test_killed_worker_loses_no_shard(start_cluster, tmp_path):
    def write_shard(index, path):
        path.write_text("incomplete")
        if index == 5 and not (tmp_path / "killed").exists():
            (tmp_path / "killed").touch()
            os.kill(os.getpid(), signal.SIGKILL)
        path.write_text(str(index))

    with start_cluster(2) as local:
        contents = map_and_read(write_shard, tmp_path / "out", 12, local.scheduler_address)
    assert (tmp_path / "killed").exists()
    assert contents == [str(index) for index in range(12)]
    assert len(list((tmp_path / "out").iterdir())) == 12


def test_worker_loads_task_once_and_limits_blas(scheduler, tmp_path):
    class SharedInput:
        def __reduce__(self):
            return np.random.default_rng, ()  # each load gets a different seed

    def write_shard(_, path, shared=SharedInput()):  # noqa: B008
        threads = max(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas")
        path.write_text(f"{os.getpid()} {shared.bit_generator.seed_seq.entropy} {threads}")

    def allow_two_threads():
        np.eye(2)
        with ThreadPoolExecutor(1) as pool:
            pool.submit(threadpool_limits, 2).result()

    with Client(scheduler, set_as_default=False) as client:
        client.run(allow_two_threads)
        rows = map(str.split, map_and_read(write_shard, tmp_path, 20, client))
        process_ids, seeds, thread_counts = zip(*rows, strict=True)
        assert client.status == "running"
    assert str(os.getpid()) not in process_ids
    assert len(set(seeds)) == len(set(process_ids))
    assert set(thread_counts) == {"1"}


def test_failure_propagates_and_late_worker_adds_no_shard(scheduler, tmp_path):
    def write_shard(index, path):
        if index == 0:
            Event("started").wait(60)
            raise InputError("zero")
        Event("started").set()
        Event("failed").wait(60)
        try:
            path.write_text("late")
        finally:
            Event("written").set()

    with Client(scheduler, set_as_default=False) as client:
        with pytest.raises(InputError, match="zero"):
            map_and_read(write_shard, tmp_path, 2, client)
        Event("failed", client).set()
        assert Event("written", client).wait(60)
    assert not list(tmp_path.iterdir())


def test_lost_scheduler_stops_run_and_keeps_shards(start_cluster, tmp_path, wait_until):
    def write_shard(index, path):
        if index:
            Event("never").wait(60)
        path.write_text("complete")

    (tmp_path / "0.txt").write_text("complete")
    with start_cluster(1) as local, ThreadPoolExecutor(1) as pool:
        run = pool.submit(map_and_read, write_shard, tmp_path, 3, local.scheduler_address)
        wait_until(lambda: len(local.scheduler.tasks) == 2)
        local.sync(local.scheduler.close)
        with pytest.raises(InputError, match="scheduler has stopped"):
            run.result(timeout=120)
    assert [path.name for path in tmp_path.iterdir()] == ["0.txt"]


@pytest.mark.parametrize("cause", ["no workers", "lack of memory"])
def test_run_without_running_workers_reports_and_waits(start_cluster, tmp_path, messages, cause):
    def set_status(dask_worker, status):
        dask_worker.status = status

    with ThreadPoolExecutor(1) as pool, start_cluster(1) as local, local.get_client() as client:
        client.wait_for_workers(1)
        with open_executor(1, client) as executor:
            if cause == "no workers":
                local.sync(local.scheduler.retire_workers, list(client.nthreads()), remove=True)
                local.scale(0)
            else:
                client.run(set_status, status=Status.paused)
            tasks = {tmp_path / "shard": 0}
            run = pool.submit(executor.map_shards, lambda _, path: path.touch(), tasks, "")
            assert cause in messages.get(timeout=60)
            with pytest.raises(InputError, match=cause), open_executor(1, client):
                pass
            if cause == "no workers":
                local.scale(1)
            else:
                client.run(set_status, status=Status.running)
            run.result(timeout=120)
    assert (tmp_path / "shard").exists()


def test_worker_rejects_other_version_or_inaccessible_task(tmp_path):
    task = SerializedTask.from_function(print, tmp_path / "task")
    with pytest.raises(InputError, match=r"not hepshap 0\.0 on Python"):
        replace(task, environment="hepshap 0.0 on Python 3.14")()
    for corrupt in (lambda: task.path.write_text("another file"), task.path.unlink):
        corrupt()
        with pytest.raises(InputError, match="cannot access this directory"):
            task()


def test_unusable_cluster_error_names_cause(scheduler, monkeypatch):
    def get_error(address):
        with pytest.raises(InputError) as raised, open_executor(1, address):
            pass
        return str(raised.value)

    client_pid = os.getpid()
    monkeypatch.setattr(cluster, "version", lambda _: "0.1" if os.getpid() == client_pid else "0.0")
    assert "has hepshap 0.0; start it with hepshap 0.1" in get_error(scheduler)
    monkeypatch.setattr(cluster, "TIMEOUT_SECONDS", 1)
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        assert "no dask scheduler" in get_error(f"tcp://127.0.0.1:{unused.getsockname()[1]}")
    assert "write tcp://HOST:PORT" in get_error("nonsense://127.0.0.1")
    assert "must be an address" in get_error("")
    monkeypatch.setitem(sys.modules, "distributed", None)
    assert "extra `cluster`" in get_error(scheduler)
