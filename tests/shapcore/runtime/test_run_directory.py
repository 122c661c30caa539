import errno
import fcntl
import json
import os
from contextlib import ExitStack
from dataclasses import replace

import filelock
import pytest

from shapcore import InputError
from shapcore.runtime.config.fields import Settings
from shapcore.runtime.run_directory import MANIFEST_FILE, RunDirectory, RunKind

KIND = RunKind("count", outputs=("*.txt", "sub/*"), final_output="1.txt")


class SeedSettings(Settings):
    seed: int = 0


def open_run(path, seed=0, digest="a"):
    return RunDirectory(path, KIND).open(SeedSettings(seed=seed), {"in.dat": digest})


def edit_manifest(path, **changes):
    manifest = json.loads((path / MANIFEST_FILE).read_text()) | changes
    (path / MANIFEST_FILE).write_text(json.dumps({k: v for k, v in manifest.items() if v}))


@pytest.fixture
def finished(tmp_path):
    with open_run(tmp_path / "run") as run:
        (run.path / "1.txt").write_text("1")
        assert not run.is_finished
    assert run.is_finished
    return run.path


@pytest.mark.parametrize(
    ("change", "message"), [({"seed": 1}, "seed was 0, now 1"), ({"digest": "b"}, "in.dat differs")]
)
def test_open_rejects_other_run_and_keeps_outputs(finished, change, message):
    with pytest.raises(InputError, match=message), open_run(finished, **change):
        pass
    with open_run(finished):
        assert (finished / "1.txt").read_text() == "1"


def test_open_rejects_concurrent_run(finished):
    with open_run(finished), pytest.raises(InputError, match="another run"), open_run(finished):
        pass


def test_open_rejects_newer_format(finished):
    edit_manifest(finished, format=99)
    with pytest.raises(InputError, match="newer hepshap"), open_run(finished):
        pass


def test_open_rejects_foreign_files(tmp_path):
    (tmp_path / "user.txt").write_text("user data")
    with pytest.raises(InputError, match=r"already contains user\.txt"), open_run(tmp_path):
        pass


def test_failure_before_first_output_removes_directory(tmp_path):
    with pytest.raises(ZeroDivisionError), open_run(tmp_path / "run"):
        _ = 1 / 0
    assert not list(tmp_path.iterdir())


def test_failure_while_extending_run_marks_it_unfinished(finished):
    with pytest.raises(ZeroDivisionError), open_run(finished) as run:
        run.start_computing()
        _ = 1 / 0
    with pytest.raises(InputError, match="is unfinished"):
        run.require_finished()


def test_manifest_without_status_uses_final_output(finished):
    edit_manifest(finished, status=None)
    assert RunDirectory(finished, KIND).is_finished
    (finished / "1.txt").unlink()
    assert not RunDirectory(finished, KIND).is_finished


def test_unrecorded_setting_differs_only_if_not_default(tmp_path):
    class Item(SeedSettings):
        width: float = 1.0

    class OldSettings(Settings):
        items: list[SeedSettings]

    class NewSettings(Settings):
        items: list[Item]
        block: SeedSettings = SeedSettings()

    def run(settings):
        with RunDirectory(tmp_path, KIND).open(settings, {}):
            (tmp_path / "1.txt").touch()

    run(OldSettings(items=[{"seed": 3}]))
    run(NewSettings(items=[{"seed": 3}]))
    for changed in (
        NewSettings(items=[{"seed": 3, "width": 2}]),
        NewSettings(items=[{"seed": 3}], block={"seed": 1}),
    ):
        with pytest.raises(InputError, match="other settings"):
            run(changed)


def test_start_computing_compares_only_listed_packages(finished):
    edit_manifest(finished, versions={"numpy": "0.1"})
    RunDirectory(finished, KIND).start_computing()
    with pytest.raises(InputError, match=r"created with numpy 0\.1"):
        RunDirectory(finished, replace(KIND, packages=("numpy",))).start_computing()


def test_open_deletes_partial_files_in_own_subdirectories_only(finished):
    own_file, foreign_file = finished / "sub/deep/.partial-1/a", finished / "other/.partial-2"
    for path in (own_file, foreign_file):
        path.parent.mkdir(parents=True)
        path.touch()
    with open_run(finished):
        assert list(finished.rglob(".partial-*")) == [foreign_file]


def test_lock_acquired_during_release_is_kept(tmp_path, monkeypatch):
    with ExitStack() as second_run:

        def start_second_run_and_release(lock):
            monkeypatch.undo()
            second_run.enter_context(open_run(tmp_path))
            lock.release()

        with open_run(tmp_path):
            monkeypatch.setattr(filelock.FileLock, "release", start_second_run_and_release)
        with pytest.raises(InputError, match="another run"), open_run(tmp_path):
            pass


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS])
def test_file_system_without_locks_is_named(tmp_path, monkeypatch, code):
    def raise_error(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", raise_error)
    with pytest.raises(InputError, match="does not support locks"), open_run(tmp_path):
        pass
