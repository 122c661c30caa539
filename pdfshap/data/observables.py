"""The entries of `observables`: predictions without a measurement."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from pdfshap.data.cuts import require_known_datasets
from pdfshap.data.datasets import DatasetLoader
from pdfshap.data.predictor import Predictor
from pdfshap.data.settings import InputSettings, ObservableInput
from shapcore.errors import InputError


def load_observables(
    entries: Sequence[ObservableInput],
    settings: InputSettings,
    pdf_name: str,
    q0: float | None = None,
) -> Predictor:
    """Load `entries` with the theory and cuts of `settings`, evolving grids for `pdf_name`.

    `q0` is the starting scale of the study's other tables, if it has any.
    """
    require_known_datasets(settings.cuts, settings.dataset_names)
    loader = replace(DatasetLoader.from_settings(settings), q0=q0 or settings.q0)
    predictor, _ = loader.load_entries(entries, pdf_name)
    for name, count in Counter(dataset.name for dataset in predictor.datasets).items():
        if count > 1:
            raise InputError(f"observables: {name} is listed twice; give each its own `name`")
    return predictor
