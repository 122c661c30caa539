"""The errors of input files."""

import errno
import os

from shapcore.errors import InputError


class DamagedFileError(InputError):
    """A truncated or corrupted file of a supported format, which `skip_damaged` may omit."""

    def __init__(self, name: str, cause: str) -> None:
        super().__init__(name, cause)
        self.name, self.cause = name, cause

    def __str__(self) -> str:
        return f"{self.name}: {self.cause}; replace it, or omit it with --set skip_damaged=true"


class UnusableFileError(InputError):
    """An intact file that lacks what the settings require. `details` describe its content."""

    def __init__(self, message: str, details: dict[str, str] | None = None) -> None:
        super().__init__(message)
        self.details = details or {}


def summarize_exception(error: Exception) -> str:
    """Return the type of `error` and the start of its first line."""
    return f"{type(error).__name__}: {str(error).strip().partition('\n')[0]:.100}"


def make_read_error(name: str, error: Exception) -> InputError:
    """Return the error for a failed read. A failing disk or mount does not count as damage."""
    # EINVAL results from a seek to a corrupted position.
    if isinstance(error, OSError) and error.errno and error.errno != errno.EINVAL:
        return InputError(f"{name}: could not be read ({os.strerror(error.errno)}); check its disk")
    return DamagedFileError(name, f"truncated or corrupted ({summarize_exception(error)})")
