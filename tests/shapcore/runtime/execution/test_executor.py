import os
from contextlib import suppress

import pytest

from shapcore import InputError
from shapcore.runtime.execution.executor import Executor


@pytest.mark.parametrize("threads", [False, True])
@pytest.mark.parametrize("core_count", [1, 2])
def test_failed_map_keeps_only_complete_shards_and_resumes(tmp_path, core_count, threads):
    def write_or_fail(index, path):
        path.write_text("first")
        if index == 2:
            raise InputError("two")

    executor = Executor(core_count)
    tasks = {tmp_path / f"{index}.txt": index for index in range(3)}
    with pytest.raises(InputError, match="two"):
        executor.map_shards(write_or_fail, tasks, "Counting", threads=threads)
    kept = set(tmp_path.iterdir())
    assert set() < kept <= {tmp_path / "0.txt", tmp_path / "1.txt"}
    executor.map_shards(lambda _, path: path.write_text("second"), tasks, "", threads=threads)
    for path in tasks:
        assert path.read_text() == ("first" if path in kept else "second")


def test_write_during_cleanup_leaves_no_file(tmp_path, monkeypatch):
    def fail_and_write_late(_, path):
        def write_and_remove(*arguments, **options):
            monkeypatch.undo()
            with suppress(FileNotFoundError):
                path.write_text("late")
            os.rmdir(*arguments, **options)

        monkeypatch.setattr(os, "rmdir", write_and_remove)
        raise InputError("failed")

    with pytest.raises(InputError, match="failed"):
        Executor().map_shards(fail_and_write_late, {tmp_path / "0.txt": 0}, "", threads=True)
    assert not list(tmp_path.iterdir())
