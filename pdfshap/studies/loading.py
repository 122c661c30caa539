"""The PDF sets and the data that a study's settings name."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

import numpy as np

from pdfshap.config import StudySettings
from pdfshap.data.inputs import Inputs, load_inputs_by_set
from pdfshap.pdfs.bases import BASES
from pdfshap.pdfs.pooling import Ensemble, Pool
from pdfshap.pdfs.uncertainties import Summary
from pdfshap.studies.closure import make_pseudo_data
from shapcore.errors import InputError


@dataclass(frozen=True, eq=False)
class LoadedSet:
    """One set, its `members` to evaluate, and its data.

    The data differ between sets in a closure test, and if grids are evolved for each set.
    """

    label: str
    pdf: Ensemble
    members: list[int]
    inputs: Inputs

    @property
    def has_band(self) -> bool:
        """Whether `members` has all that define the set's uncertainty."""
        return set(self.members) >= set(self.pdf.errors.band_members)

    def summarize(self, values: np.ndarray) -> Summary:
        """Reduce values[member, ...] over `members`. Without a band, `std` is 0."""
        if not self.has_band:
            mean, median = values.mean(axis=0), np.median(values, axis=0)
            return Summary(mean, np.zeros_like(mean), median, median, median)
        if self.members[0] != 0:  # a placeholder for member 0, which replica statistics skip
            values = np.concatenate([values[:1], values])
        return self.pdf.errors.summarize(values)

    def select_all_members(self) -> Self:
        """Select all members, of a set that must define an uncertainty."""
        self.pdf.errors.require_band()
        return replace(self, members=list(range(self.pdf.errors.member_count)))


@dataclass(frozen=True, eq=False)
class StudyInputs:
    """All that a study reads. `digests` identifies its contents for the run directory."""

    settings: StudySettings
    sets: Sequence[LoadedSet]
    digests: dict[str, str]

    @property
    def inputs(self) -> Inputs:
        """The data of the first set. Their names, points and covariance are those of all sets."""
        return self.sets[0].inputs


def load_study_inputs(settings: StudySettings, require_data: bool = True) -> StudyInputs:
    """Load the data and the sets, pool the sets if requested, and make any pseudo-data."""
    inputs_by_set = load_inputs_by_set(settings, settings.pdf)
    if require_data and not inputs_by_set[0].datasets:
        raise InputError("the config has no data; list some in dataset_inputs or measurements")
    pdfs: Sequence[Ensemble]
    if settings.combine:
        inputs_by_set = inputs_by_set[:1]
        parts = [inputs_by_set[0].load_pdf(name) for name in settings.pdf]
        pdfs = [Pool.from_sets(parts, settings.combine.replicas, settings.seed)]
    else:
        pdfs = list(map(Inputs.load_pdf, inputs_by_set, settings.pdf, strict=True))
    sets, digests = [], dict(inputs_by_set[0].digests)
    for label, pdf, inputs in zip(settings.labels, pdfs, inputs_by_set, strict=True):
        digests[f"the set {label}"] = pdf.digest
        if settings.closure:
            basis = BASES[settings.basis]
            inputs = make_pseudo_data(
                inputs, pdf, basis, settings.rules, settings.closure, settings.seed
            )
        sets.append(LoadedSet(label, pdf, _list_members(pdf, settings.members), inputs))
    return StudyInputs(settings, sets, digests)


def _list_members(
    pdf: Ensemble, requested: Literal["central", "replicas"] | Sequence[int]
) -> list[int]:
    if isinstance(requested, str):
        return [0] if requested == "central" else list(pdf.errors.band_members)
    if max(requested) >= (count := pdf.errors.member_count):
        hint = f"choose from 0 to {count - 1}"
        raise InputError(f"members: {pdf.name} has no member {max(requested)}; {hint}")
    return sorted(requested)
