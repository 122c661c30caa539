"""Opening of all inputs of a run, before any work begins."""

import filecmp
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from shapcore.errors import InputError
from shapcore.runtime.files import PathOrPaths, list_paths
from toptag.generation.sample import is_unfinished
from toptag.io.discovery import find_files, split_tree_name
from toptag.io.errors import DamagedFileError
from toptag.io.formats import is_url
from toptag.io.opening import open_source
from toptag.io.records import split_range
from toptag.io.sources import Source
from toptag.jets.truth import TRUTH_PARTICLES, find_truth_particle
from toptag.settings import ExtractionSettings

_WEIGHTS_PER_READ = 1_000_000


@dataclass(frozen=True)
class OpenedInputs:
    """The result of `open_inputs`.

    Attributes:
        sources: The usable inputs, by their index among all files.
        damaged: The error of each damaged file.
        duplicates: For each repeated file, the name under which it is read.
    """

    sources: dict[int, Source]
    damaged: tuple[DamagedFileError, ...]
    duplicates: dict[str, str]


def _require_finished_samples(arguments: list[str], files: list[str]) -> None:
    """Reject a directory that `toptag generate` has not completed, unless its files are named."""
    paths = set(map(Path, arguments))
    for directory in dict.fromkeys(Path(file).parent for file in files):
        if paths & {directory, *directory.parents} and is_unfinished(directory):
            raise InputError(
                f"{directory}: an unfinished sample; run `toptag generate` again to complete it, "
                f"or take its files so far as '{directory}/*.root'"
            )


def _has_same_bytes(first: str, second: str) -> bool:
    """Compare files with the same digest. A corrupted copy of a ROOT file keeps its digest."""
    if is_url(first) or is_url(second) or Path(first).samefile(second):
        return True
    return filecmp.cmp(first, second, shallow=False)


def _require_single_class(source: Source, label: str) -> None:
    if len(classes := source.read_distinct_labels()) > 1:
        raise InputError(
            f"{source.name}: holds jets labeled {', '.join(classes[:4])}, which would all "
            f"become {label}; omit --label to keep them, or set columns.label=none"
        )


def open_inputs(
    inputs: PathOrPaths, output: Path, settings: ExtractionSettings, label: str | None
) -> OpenedInputs:
    """Open every file. Any error other than damage is raised at once.

    Without `skip_damaged`, the files after a damaged one are checked but not used.
    """
    arguments = list_paths(inputs)
    files = find_files(arguments, output)
    _require_finished_samples(arguments, files)
    truth_pid = TRUTH_PARTICLES[find_truth_particle(label) or "top"]
    sources, damaged, duplicates = {}, [], {}
    first_by_digest: dict[str, Source] = {}
    for index, name in enumerate(files):
        try:
            source = open_source(name, settings.jets, settings.columns, truth_pid)
            if label is not None:
                _require_single_class(source, label)
        except DamagedFileError as error:
            damaged.append(error)
            continue
        first = first_by_digest.setdefault(source.digest, source)
        if first is not source and _has_same_bytes(first.name, split_tree_name(name)[0]):
            duplicates[source.display_name] = first.display_name
        elif settings.skip_damaged or not damaged:
            sources[index] = source
    return OpenedInputs(sources, tuple(damaged), duplicates)


def compute_weight_scale(inputs: OpenedInputs, settings: ExtractionSettings) -> float:
    """Return `cross_section` divided by the sum of the weights of all entries, before any cut."""
    if settings.cross_section is None:
        return 1.0
    if inputs.damaged and not (settings.skip_damaged and inputs.sources):
        raise inputs.damaged[0]
    weight_sum = 0.0
    for source in inputs.sources.values():
        if source.jet_settings and any(source.jet_settings.get(k) for k in ("pt_min", "radius")):
            raise InputError(
                f"{source.name}: lacks the weights of the events that `toptag jets` cut; "
                "give cross_section to that command instead"
            )
        for entries in split_range(range(source.entry_count), _WEIGHTS_PER_READ):
            weight_sum += float(source.read_weights(entries).sum(dtype=np.float64))
    if not 0 < weight_sum < np.inf:
        raise InputError(
            f"cross_section: the weights of the inputs sum to {weight_sum:g}; "
            "they must be finite, with a positive sum"
        )
    return settings.cross_section / weight_sum
