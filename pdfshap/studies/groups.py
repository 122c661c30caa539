"""The groups of data sets that get Shapley values of their own."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from pdfshap.config import StudySettings
from pdfshap.config.blocks import Partition
from pdfshap.data.covariance import Subset
from pdfshap.data.names import find_dataset_indices, match_datasets
from pdfshap.data.predictor import DataSet
from shapcore.errors import InputError

ALL = "all"


@dataclass(frozen=True)
class Group:
    """`kind` is its origin, such as process or fold. A fold may also list `absent` data sets."""

    name: str
    kind: str
    datasets: Subset
    absent: tuple[str, ...] = ()


def make_groups(
    settings: StudySettings, datasets: Sequence[DataSet], names: Sequence[str]
) -> list[Group]:
    """Return the group of all data, then those of the config. `names` includes the functions."""
    groups = [Group(ALL, ALL, tuple(range(len(names))))]
    for kind in dict.fromkeys(settings.profiles):
        groups += _group_by_label(kind, [f"{kind}:{getattr(d, kind)}" for d in datasets])
    excluded = settings.excluded_names
    entries = [entry for entry in settings.dataset_inputs if entry.name not in excluded]
    groups += _group_by_label("group", [entry.custom_group for entry in entries])
    for name, patterns in settings.groups.items():
        indices = match_datasets(f"groups.{name}", patterns, names, excluded)
        groups.append(Group(name, "group", indices))
    if settings.kfold:
        groups += _make_folds(settings.kfold.partitions, names, excluded)
    all_names = [*(group.name for group in groups), *names]
    for name in all_names:
        if all_names.count(name) > 1:
            raise InputError(f"two groups or data sets are named {name!r}; rename yours")
    return groups


def _group_by_label(kind: str, labels: Sequence[str | None]) -> Iterator[Group]:
    for label in filter(None, dict.fromkeys(labels)):
        yield Group(label, kind, tuple(i for i, other in enumerate(labels) if other == label))


def _make_folds(
    partitions: Sequence[Partition], names: Sequence[str], excluded: Sequence[str]
) -> Iterator[Group]:
    folds = [partition for partition in partitions if not partition.overfit]
    for number, fold in enumerate(folds, start=1):
        if not (present := find_dataset_indices(fold.datasets, names)):
            if find_dataset_indices(fold.datasets, excluded):
                cause = f"`exclude` leaves fold {number} empty"
                raise InputError(f"kfold: {cause}; keep one of its data sets, or remove the fold")
            raise InputError(
                f"kfold: fold {number} has none of the data sets; add one or remove it"
            )
        absent = tuple(name for name in fold.datasets if name not in present)
        yield Group(f"fold {number}", "fold", tuple(sorted(set(present.values()))), absent)
