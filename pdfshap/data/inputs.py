"""Everything that a χ² needs besides the PDF, loaded from the settings."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property

import numpy as np
import yaml

from pdfshap.data.commondata import MissingTableError
from pdfshap.data.covariance import Covariance, CovarianceBlock, DatasetCovariance, Uncertainties
from pdfshap.data.cut_settings import CutSettings
from pdfshap.data.cuts import load_standard_cuts, require_known_datasets
from pdfshap.data.datasets import DatasetLoader, LoadedDataset
from pdfshap.data.predictor import Predictor
from pdfshap.data.settings import InputSettings
from pdfshap.data.theory_covariance import load_theory_covariance
from shapcore.errors import InputError


@dataclass(frozen=True, eq=False, kw_only=True)
class Inputs(Predictor):
    """Data sets with their covariance. The descriptions are phrases for reports."""

    covariance: Covariance
    covariance_description: str = "experimental covariance"
    cuts_description: str = ""  # empty if no data set has the standard cuts

    @cached_property
    def values(self) -> np.ndarray:
        return np.concatenate([[], *(dataset.values for dataset in self.datasets)])

    def build_blocks(self, datasets: Iterable[int] | None = None) -> list[CovarianceBlock]:
        """Return the covariance of `datasets`, by default of all, as independent blocks."""
        return self.covariance.build_blocks(
            range(len(self.datasets)) if datasets is None else datasets
        )


def _load_datasets(
    settings: InputSettings, pdf_name: str | None
) -> tuple[Predictor, list[LoadedDataset]]:
    excluded = settings.excluded_names
    entries = [e for e in settings.dataset_inputs + settings.measurements if e.name not in excluded]
    if not entries and not settings.q0:
        raise InputError("the config has no data; list some in `dataset_inputs`, or give `q0`")
    require_known_datasets(settings.cuts, settings.dataset_names)
    try:
        predictor, items = DatasetLoader.from_settings(settings).load_entries(entries, pdf_name)
    except MissingTableError as error:
        names = [*settings.exclude, *error.names]
        line = yaml.safe_dump(names, default_flow_style=True, width=math.inf).strip()
        raise InputError(f"{error}, or put this in the config: exclude: {line}") from error
    first_items: dict[str, LoadedDataset] = {}
    for item in items:
        if (first := first_items.setdefault(item.published_name, item)) is not item:
            cause = f"is the same data set as {first.dataset.name}"
            raise InputError(f"{item.dataset.name}: {cause}; keep one")
    return predictor, items


def _build_dataset_covariance(
    item: LoadedDataset, t0_prediction: np.ndarray | None
) -> DatasetCovariance:
    uncertainties = item.uncertainties
    if not isinstance(uncertainties, Uncertainties):
        assert uncertainties is not None
        return uncertainties
    if t0_prediction is not None:
        uncertainties = uncertainties.scale_to_prediction(t0_prediction, item.dataset.values)
    return uncertainties.to_covariance()


def _describe_ignored_keys(settings: InputSettings) -> str:
    replacements = {"t0pdfset": settings.t0, "theorycovmatconfig": settings.theory_covariance}
    keys = [key for key in settings.ignored_card_keys if not replacements.get(key)]
    return f"; not applied from the run card: {', '.join(keys)}" if keys else ""


def _describe_cuts(settings: InputSettings) -> str:
    cuts = settings.cuts
    if cuts.filter_rules is not None or all(entry.cuts for entry in settings.dataset_inputs):
        return ""
    is_modified = cuts != CutSettings(theory_id=cuts.theory_id)
    return f"{'modified ' if is_modified else ''}standard cuts of {load_standard_cuts().origin}"


def load_inputs(settings: InputSettings, pdf_name: str | None = None) -> Inputs:
    """Load the measurements with their cuts, tables and covariance.

    Grids are evolved for the set `pdf_name`, which is required only if there are any.
    """
    predictor, items = _load_datasets(settings, pdf_name)
    digests, description = dict(predictor.digests), "experimental covariance"
    t0_predictions: list[np.ndarray | None] = [None] * len(items)
    if settings.t0:
        # t0 affects no measurement with a grid, so the set's evolution need not match.
        t0_set = replace(predictor, evolution=None).load_pdf(settings.t0)
        (prediction,) = predictor.predict(t0_set)
        t0_predictions = [prediction[points] for points in predictor.slices]
        digests["t0"], description = t0_set.digest, f"t0 covariance ({t0_set.name})"
    names = tuple(dataset.name for dataset in predictor.datasets)
    parts = map(_build_dataset_covariance, items, t0_predictions, strict=True)
    covariance = Covariance(names, tuple(parts))
    if path := settings.theory_covariance:
        points = [(item.published_name, i) for item in items for i in item.dataset.kept.tolist()]
        theory = load_theory_covariance(path, points)
        covariance = replace(covariance, added=theory.matrix)
        digests["theory_covariance"] = theory.digest
        description += f" plus the theory covariance {path.name}"
        if theory.absent:
            description += f", which lacks {', '.join(theory.absent)}"
    inherited = {field.name: getattr(predictor, field.name) for field in fields(predictor)}
    inherited["digests"] = digests
    return Inputs(
        **inherited,
        covariance=covariance,
        covariance_description=description + _describe_ignored_keys(settings),
        cuts_description=_describe_cuts(settings),
    )


def load_inputs_by_set(settings: InputSettings, pdf_names: Sequence[str]) -> list[Inputs]:
    """Return the inputs for each set. They are one object, unless there are grids to evolve."""
    first = load_inputs(settings, pdf_names[0])
    others = [load_inputs(settings, name) if first.evolution else first for name in pdf_names[1:]]
    return [first, *others]
