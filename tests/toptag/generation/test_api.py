"""The planning, validation and cleanup in `generate_events`."""

import json
import os
import shutil
import signal
from pathlib import Path

import pytest
import uproot

from shapcore.errors import InputError
from toptag import generate_events
from toptag.generation.api import find_partial_shards, plan_shards
from toptag.generation.delphes import count_events


def test_plan_shards_partitions_events_in_order(tmp_path):
    shards = plan_shards(tmp_path, "top", 2500, 200)
    assert [event for path in sorted(shards) for event in shards[path]] == list(range(2500))
    with pytest.raises(InputError, match="raise 'events_per_shard'"):
        plan_shards(tmp_path, "top", 10_000_000, 1)


def test_find_partial_shards_returns_short_shard_and_rejects_shrinking(tmp_path):
    *complete, short = plan_shards(tmp_path, "top", 25, 10)
    for path in (*complete, short, tmp_path / "top_mine.root"):
        path.touch()
    assert find_partial_shards(tmp_path, "top", plan_shards(tmp_path, "top", 40, 10)) == [short]
    with pytest.raises(InputError, match="already contains events up to 25"):
        find_partial_shards(tmp_path, "top", plan_shards(tmp_path, "top", 22, 10))


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Put on PATH nothing but the given programs, each a script that fails."""
    programs = tmp_path / "env" / "bin"
    programs.mkdir(parents=True)
    monkeypatch.setenv("PATH", str(programs))

    def add_programs(*names):
        for name in names:
            (programs / name).write_text("#!/bin/sh\necho banner\necho 'OSError: no compiler'\n")
            (programs / name).chmod(0o755)

    return add_programs


@pytest.mark.parametrize(
    ("installed", "package"),
    [
        ((), "delphes pythia8"),
        (("DelphesPythia8",), "mg5amcnlo"),
        (("DelphesPythia8", "mg5_aMC"), "herwig"),
    ],
)
def test_generate_missing_program_error_names_package(tmp_path, install, installed, package):
    install(*installed)
    with pytest.raises(InputError, match=f"not on PATH.*conda-forge {package}`"):
        generate_events({"process": "top", "events": 5, "shower": "herwig"}, tmp_path / "out")
    assert not (tmp_path / "out").exists()


def test_generate_silent_failure_leaves_only_log(tmp_path, install):
    install("DelphesPythia8", "mg5_aMC")
    with pytest.raises(InputError, match=r"mg5_aMC failed \(OSError: no compiler\); see "):
        generate_events({"process": "top", "events": 5}, tmp_path / "out")
    (log,) = (tmp_path / "out").iterdir()
    assert log.read_text().startswith("banner")


@pytest.mark.parametrize(
    ("config", "cause"),
    [
        ({"file": "absent.lhe"}, "no such file"),
        ({"file": "a.lhe", "events": 3}, "contains 2 events, not 3"),
        ({"file": "a.lhe", "shower": "herwig"}, "weights differ in magnitude"),
        ({"file": "a.hepmc", "shower": "herwig"}, "showered already"),
    ],
)
def test_generate_file_inconsistent_with_config_raises(
    tmp_path, monkeypatch, make_lhe_text, make_hepmc_text, config, cause
):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.lhe").write_text(make_lhe_text([1, 2]))
    (tmp_path / "a.hepmc").write_text(make_hepmc_text(2, 2))
    with pytest.raises(InputError, match=cause):
        generate_events(config, "out")
    assert not (tmp_path / "out").exists()


def test_count_events_damaged_shard_error_names_file(tmp_path):
    (tmp_path / "a.root").write_bytes(b"root")
    with pytest.raises(InputError, match=r"a\.root: damaged; delete it"):
        count_events(tmp_path / "a.root")


def is_running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except FileNotFoundError, ProcessLookupError:
        return False


@pytest.mark.timeout(90)
@pytest.mark.parametrize(
    ("send_signal", "signal_number"),
    [
        (os.killpg, signal.SIGINT),
        (os.killpg, signal.SIGTERM),
        (os.killpg, signal.SIGKILL),
        (os.kill, signal.SIGKILL),
    ],
)
def test_generate_on_signal_kills_generators_and_removes_workspace(
    tmp_path, monkeypatch, launch, wait_until, send_signal, signal_number
):
    programs, scratch, pid_file = tmp_path / "bin", tmp_path / "scratch", tmp_path / "pid"
    programs.mkdir()
    scratch.mkdir()
    # The stub has a child process and, like Delphes, does not stop on a signal.
    script = f"#!/bin/sh\ntrap '' INT TERM\nsleep 1000 &\necho $! > '{pid_file}'\nwait\n"
    for name in ("DelphesPythia8", "mg5_aMC"):
        (programs / name).write_text(script)
        (programs / name).chmod(0o755)
    monkeypatch.setenv("PATH", str(programs), prepend=":")
    monkeypatch.setenv("TMPDIR", str(scratch))
    config = tmp_path / "top.yaml"
    config.write_text("{process: top, events: 5}")
    arguments = "generate", config, "--out", tmp_path / "out"
    process = launch("toptag", *arguments, until=lambda: pid_file.exists() and pid_file.read_text())
    child_pid = int(pid_file.read_text())
    assert is_running(child_pid)
    assert any(scratch.iterdir())
    send_signal(process.pid, signal_number)
    process.communicate(timeout=30)
    wait_until(lambda: not is_running(child_pid) and not any(scratch.iterdir()))


@pytest.mark.skipif(not shutil.which("DelphesPythia8"), reason="not on PATH: DelphesPythia8")
def test_generate_sample_of_older_version_opens_but_does_not_grow(tmp_path, make_lhe_text):
    (tmp_path / "a.lhe").write_text(make_lhe_text([1, 1]))
    config, manifest_path = {"file": tmp_path / "a.lhe"}, tmp_path / "out" / "_run.json"
    sample = generate_events(config | {"events": 1}, tmp_path / "out", jobs=1)
    manifest = json.loads(manifest_path.read_text())
    del manifest["status"]
    manifest["versions"]["hepshap"] = "0.2.0"
    manifest_path.write_text(json.dumps(manifest))
    with pytest.raises(InputError, match=r"created with hepshap 0\.2\.0"):
        generate_events(config, sample.folder, jobs=1)
    assert generate_events(config | {"events": 1}, sample.folder, jobs=1) == sample


@pytest.mark.skipif(not shutil.which("DelphesPythia8"), reason="not on PATH: DelphesPythia8")
def test_generate_on_cluster_matches_local_run(tmp_path, make_lhe_text, scheduler):
    (tmp_path / "a.lhe").write_text(make_lhe_text([1] * 4))
    config = {"file": tmp_path / "a.lhe", "events_per_shard": 2}
    samples = (
        generate_events(config, tmp_path / "local", jobs=1),
        generate_events(config, tmp_path / "remote", scheduler=scheduler),
    )
    local, remote = (
        [uproot.open({path: "Delphes"})["Tower/Tower.ET"].array().tolist() for path in sample.files]
        for sample in samples
    )
    assert local == remote
    assert local[0] != local[1]
