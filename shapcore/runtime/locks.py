"""Exclusive write access to a directory."""

import errno
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

import filelock

from shapcore.errors import InputError
from shapcore.runtime.files import PARTIAL_PREFIX, write_atomically

_LOCK_FILE = "_lock"


def _delete_partial_files(directory: Path, outputs: Iterable[str]) -> None:
    """Delete what a killed run left. Subdirectories outside `outputs` may belong to other runs."""
    pattern = f"{PARTIAL_PREFIX}*"
    partial_paths = list(directory.glob(pattern))
    for name in {Path(output).parts[0] for output in outputs}:
        partial_paths += (directory / name).rglob(pattern)
    for path in partial_paths:
        if path.is_dir():
            shutil.rmtree(path, ignore_errors=True)
        else:
            path.unlink(missing_ok=True)


def _acquire_lock(directory: Path) -> filelock.BaseFileLock:
    # A soft lock would outlive a killed run, and block its resumption.
    lock = filelock.FileLock(directory / _LOCK_FILE, fallback_to_soft=False)
    try:
        lock.acquire(blocking=False)
    except filelock.Timeout as error:
        raise InputError(f"{directory}: another run is writing here; wait for it to end") from error
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.EOPNOTSUPP, errno.ENOSYS):
            raise
        raise InputError(
            f"{directory}: the file system does not support locks (flock: {error.strerror}); "
            "give an --out on another file system, or mount this one with locking enabled"
        ) from error
    return lock


@contextmanager
def lock_directory(directory: Path, outputs: Iterable[str] = ()) -> Iterator[Path]:
    """Create and lock `directory`. If it was created here and stays empty, it is removed.

    `outputs` are glob patterns of what the run writes. The kernel releases a killed run's lock.
    """
    if directory.is_file():
        raise InputError(f"{directory}: is a file; give a directory as --out")
    is_new = not directory.exists()
    directory.mkdir(parents=True, exist_ok=True)
    lock = _acquire_lock(directory)
    try:
        _delete_partial_files(directory, outputs)
        yield directory
    finally:
        # Unlinking before the release is safe: filelock never accepts a lock on an unlinked file,
        # and its release does not touch a file that the next run has created in the meantime.
        (directory / _LOCK_FILE).unlink(missing_ok=True)
        lock.release()
        if is_new:
            with suppress(OSError):
                directory.rmdir()


@contextmanager
def open_resumable_file(path: Path) -> Iterator[tuple[Path, Path]]:
    """Yield a locked, hidden directory for shards, and the file in it that will become `path`.

    The shards are kept until the block succeeds. There is no manifest, so their names must
    identify their inputs and settings.
    """
    directory = path.absolute().with_name(f".{path.name}.unfinished")
    try:
        with lock_directory(directory):
            with write_atomically(path, within=directory) as partial:
                yield directory, partial
            for shard in set(directory.iterdir()) - {directory / _LOCK_FILE}:
                shard.unlink()
    finally:
        with suppress(OSError):
            directory.rmdir()
