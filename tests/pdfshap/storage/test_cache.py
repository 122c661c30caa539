import os

import numpy as np
import pytest

from pdfshap.storage import cache


@pytest.fixture(autouse=True)
def directory(tmp_path, monkeypatch):
    monkeypatch.setenv("PDFSHAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "parsed"


def store(key, value, size=3):
    return cache.cache_arrays("test", key, lambda: {"a": np.full(size, float(value))})["a"][0]


def test_cache_arrays_round_trip_is_exact_and_read_only():
    arrays = {
        "large": np.arange(300_000.0).reshape(3, -1).T,
        "text": np.array(["a", "bcd"]),
        "scalar": np.array(True),
        "empty": np.zeros((0, 2), int),
    }
    cache.cache_arrays("test", 1, lambda: arrays)
    again = cache.cache_arrays("test", 1, dict)
    for name, array in arrays.items():
        np.testing.assert_array_equal(again[name], array, strict=True)
        assert not again[name].flags.writeable


def test_cache_entry_depends_on_key_and_version(monkeypatch):
    assert [store("a", 1), store("a", 2), store("b", 3)] == [1, 1, 3]
    monkeypatch.setattr(cache, "VERSION", f"{cache.VERSION}.1")
    assert store("a", 4) == 4


@pytest.mark.parametrize("kept", [0, 5, -1])
def test_cache_damaged_entry_is_rebuilt(directory, kept):
    store("a", 1)
    (entry,) = directory.iterdir()
    entry.write_bytes(entry.read_bytes()[:kept])
    assert [store("a", 2), store("a", 3)] == [2, 2]


def test_cache_unwritable_directory_is_skipped(directory):
    directory.parent.write_text("a file, not a directory")
    assert [store("a", 1), store("a", 2)] == [1, 2]


def test_cache_over_limit_evicts_least_recently_used(directory, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 5 * 10**6)
    size = 250_000
    store("used", 1, size), store("idle", 1, size)
    for entry in directory.iterdir():
        os.utime(entry, (0, 0))
    store("used", 2, size), store("new", 1, size)
    assert [store("used", 2, size), store("new", 2, size), store("idle", 2, size)] == [1, 1, 2]


def test_hash_files_is_cached_and_detects_change_with_same_size_and_mtime(tmp_path, monkeypatch):
    path = tmp_path / "input"
    path.write_text("one")
    with monkeypatch.context() as long_after:
        long_after.setattr(cache, "TIMESTAMP_RESOLUTION_NS", -(10**18))
        before, status = cache.hash_files([path]), path.stat()
        with monkeypatch.context() as unreadable:
            unreadable.delattr(cache, "hash_file")
            assert cache.hash_files([path]) == before
        while path.stat().st_ctime_ns == status.st_ctime_ns:
            path.write_text("two")
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
        assert cache.hash_files([path]) != before
