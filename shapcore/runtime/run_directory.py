"""The output directory of a command: its manifest, lock and status.

A rerun with the same settings and inputs resumes; any other is rejected.
"""

from collections.abc import Collection, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from importlib.metadata import PackageNotFoundError, version
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ValidationError

from shapcore.errors import InputError
from shapcore.runtime.files import PARTIAL_PREFIX, write_json
from shapcore.runtime.locks import lock_directory

FORMAT_VERSION = 1
MANIFEST_FILE = "_run.json"
_RECORDED_PACKAGES = (
    "hepshap", "numpy", "numba", "scipy", "uproot", "xgboost", "hyperopt", "nnpdf-data",
    "pineappl", "neopdf-hep",
)  # fmt: skip
_HINT = "choose another --out"


@dataclass(frozen=True)
class RunKind:
    """What one command writes.

    Attributes:
        command: The name that the manifest records, such as "toptag train".
        outputs: Glob patterns of the results. A directory that has such files from elsewhere is
            rejected.
        final_output: The file that is written last. It gives the status of a run whose manifest
            has none, as before version 0.3.
        packages: Those whose versions must not change between the results of one run.
    """

    command: str
    outputs: tuple[str, ...]
    final_output: str
    packages: tuple[str, ...] = ("hepshap",)


class Manifest(BaseModel):
    """The content of `_run.json`. `inputs` maps the name of each input to its digest."""

    format: int
    kind: str
    settings: dict[str, Any]
    inputs: dict[str, Any]
    versions: dict[str, str]
    status: Literal["running", "finished"] | None = None


def describe_differences(old: Any, new: Any, key: str = "") -> Iterator[str]:
    """Yield a description of each dotted key at which two nested settings differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for name in old | new:
            dotted_key = f"{key}.{name}" if key else name
            yield from describe_differences(old.get(name), new.get(name), dotted_key)
    elif old != new:
        yield f"{key} was {old!r:.60}, now {new!r:.60}"


def _drop_unrecorded_defaults(current: Any, recorded: Any, non_default: Any) -> Any:
    """Remove keys of `current` that are absent from `recorded`, unless they are in `non_default`.

    A setting that a later version has added is thus no difference while it has its default.
    """
    if isinstance(current, dict) and isinstance(recorded, dict):
        non_default = non_default or {}
        return {
            key: _drop_unrecorded_defaults(value, recorded.get(key), non_default.get(key))
            for key, value in current.items()
            if key in recorded or key in non_default
        }
    if isinstance(current, list) and isinstance(recorded, list) and len(current) == len(recorded):
        non_default = non_default or [None] * len(current)
        return list(map(_drop_unrecorded_defaults, current, recorded, non_default, strict=True))
    return current


def _read_installed_versions() -> dict[str, str]:
    versions = {}
    for package in _RECORDED_PACKAGES:
        with suppress(PackageNotFoundError):
            versions[package] = version(package)
    return versions


@dataclass(frozen=True)
class RunDirectory:
    """The directory `path`, as the output of a command of the given `kind`."""

    path: Path
    kind: RunKind

    @property
    def has_manifest(self) -> bool:
        return (self.path / MANIFEST_FILE).is_file()

    @property
    def is_finished(self) -> bool:
        return self.read_manifest().status == "finished"

    def read_manifest(self) -> Manifest:
        """Return the manifest, or raise `InputError` if this is not a run of this kind."""
        command, file = self.kind.command, self.path / MANIFEST_FILE
        if not self.has_manifest:
            cause = f"has no {MANIFEST_FILE}" if self.path.exists() else "no such directory"
            raise InputError(f"{self.path}: {cause}; give the --out directory of `{command}`")
        try:
            manifest = Manifest.model_validate_json(file.read_bytes())
        except ValidationError as error:
            raise InputError(f"{file}: damaged; run `{command}` with a new --out") from error
        if manifest.format > FORMAT_VERSION:
            raise InputError(f"{self.path}: written by a newer hepshap; upgrade to read it")
        if manifest.kind != command:
            raise InputError(
                f"{self.path}: created by `{manifest.kind}`, not by `{command}`; "
                "give another directory"
            )
        if not (self.path / self.kind.final_output).exists():
            manifest.status = "running"
        elif manifest.status is None:
            manifest.status = "finished"
        return manifest

    def require_finished(self) -> None:
        if not self.is_finished:
            hint = f"run the same `{self.kind.command}` again to finish it"
            raise InputError(f"{self.path}: is unfinished; {hint}")

    def update_manifest(self, **changes: Any) -> None:
        """Replace fields of the manifest. The caller must hold the lock."""
        write_json(self.path / MANIFEST_FILE, self.read_manifest().model_dump() | changes)

    def lock(self) -> AbstractContextManager[Path]:
        """Exclude other writers, as when adding a report to a finished run."""
        return lock_directory(self.path, self.kind.outputs)

    @contextmanager
    def open(
        self, settings: BaseModel, inputs: Mapping[str, str], may_change: Collection[str] = ()
    ) -> Iterator[Self]:
        """Lock the directory and start or resume a run, which is finished if the block succeeds.

        A directory without any completed output can be reused with different settings.

        Args:
            settings: The resolved settings.
            inputs: The digest of each input, by name.
            may_change: Top-level settings, or "inputs", that the caller compares itself.
        """
        with self.lock():
            recorded = self.read_manifest() if self.has_manifest else None
            if not (output := self._find_output()):
                self._create_manifest(settings, inputs)
            elif recorded is None:
                raise InputError(f"{self.path}: already contains {output.name}; {_HINT}")
            else:
                self._require_same_settings(recorded, settings, may_change)
                if "inputs" not in may_change:
                    self._require_same_inputs(recorded, inputs)
            try:
                yield self
            except BaseException:
                if not self._find_output():
                    (self.path / MANIFEST_FILE).unlink()
                raise
            if not self.is_finished:
                self.update_manifest(status="finished")

    def start_computing(self) -> None:
        """Mark an open run as running. Call this before adding results to it.

        Results of different versions of `kind.packages` are never mixed.
        """
        manifest, installed = self.read_manifest(), _read_installed_versions()
        for package in self.kind.packages:
            recorded = manifest.versions.get(package, installed[package])
            if recorded != installed[package]:
                raise InputError(
                    f"cannot resume {self.path}: created with {package} {recorded}, installed "
                    f"version is {installed[package]}; use {recorded}, or {_HINT}"
                )
        self.update_manifest(status="running")

    def _create_manifest(self, settings: BaseModel, inputs: Mapping[str, str]) -> None:
        manifest = Manifest(
            format=FORMAT_VERSION,
            kind=self.kind.command,
            settings=settings.model_dump(mode="json"),
            inputs=dict(inputs),
            versions=_read_installed_versions(),
            status="running",
        )
        write_json(self.path / MANIFEST_FILE, manifest.model_dump())

    def _find_output(self) -> Path | None:
        for pattern in self.kind.outputs:
            for path in self.path.glob(pattern):
                if PARTIAL_PREFIX not in str(path.relative_to(self.path)):
                    return path
        return None

    def _require_same_settings(
        self, recorded: Manifest, settings: BaseModel, may_change: Collection[str]
    ) -> None:
        current = _drop_unrecorded_defaults(
            settings.model_dump(mode="json"),
            recorded.settings,
            settings.model_dump(mode="json", exclude_defaults=True),
        )
        ignored = dict.fromkeys(may_change)
        differences = describe_differences(recorded.settings | ignored, current | ignored)
        if difference := next(differences, None):
            raise InputError(
                f"{self.path}: contains a run with other settings ({difference}); {_HINT}"
            )

    def _require_same_inputs(self, recorded: Manifest, inputs: Mapping[str, str]) -> None:
        for name in {**recorded.inputs, **inputs}:
            if recorded.inputs.get(name) != inputs.get(name):
                raise InputError(
                    f"{self.path}: contains a run on other inputs ({name} differs); {_HINT}"
                )
