"""The meaning of a table of features, on which tables, and a tagger and its input, must agree."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from shapcore.errors import InputError
from shapcore.runtime.run_directory import describe_differences
from toptag.extraction.cutflow import PtRange
from toptag.features.prefixes import split_prefix
from toptag.io.records import Tracker
from toptag.settings import ExtractionSettings


@dataclass(frozen=True)
class FeatureDefinition:
    """How the jets of a table were selected, and how its features were computed.

    Attributes:
        settings: The applied `jets` settings, in which None is unknown, and the `features`.
        observables: The digest of the code of each custom observable.
        tracker: The tracker information that all inputs had.
        pt_range: The observed minimum and maximum jet pT, in GeV.
        extra_columns: The columns that were copied from the inputs.
    """

    settings: ExtractionSettings
    observables: dict[str, str] = field(default_factory=dict)
    tracker: Tracker = "none"
    pt_range: PtRange | None = None
    extra_columns: tuple[str, ...] = ()

    def restrict_observables(self, names: Iterable[str]) -> FeatureDefinition:
        """Omit the observables that the features `names` do not use."""
        stems = {split_prefix(name)[1] for name in names}
        return replace(self, observables={k: v for k, v in self.observables.items() if k in stems})

    def require_same(self, other: FeatureDefinition, origin: object, owner: object) -> None:
        """Raise `InputError` if `other`, from `origin`, contradicts this definition of `owner`.

        Jets whose clustering is unknown contradict no others.
        """
        expected, actual = self.settings.dump_definition(), other.settings.dump_definition()
        if not (self.settings.jets.is_defined and other.settings.jets.is_defined):
            del expected["jets"], actual["jets"]
        if difference := next(describe_differences(expected, actual), None):
            raise InputError(
                f"{origin}: its jets or features are not defined like those of {owner} "
                f"({difference}); extract both with the same settings"
            )
        for name, digest in self.observables.items():
            if other.observables.get(name, digest) != digest:
                raise InputError(
                    f"{origin}: the observable {name!r} is not defined like that of {owner}; "
                    "use the same code for both, under the same version of Python"
                )
