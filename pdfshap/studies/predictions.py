"""The predictions of a set's members, for the data and for further observables."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from pdfshap.config.ensembles import PredictionsSettings
from pdfshap.data.datasets import DEFAULT_Q0
from pdfshap.data.observables import load_observables
from pdfshap.data.predictor import Predictor
from pdfshap.data.settings import ObservableInput
from pdfshap.studies.loading import LoadedSet, StudyInputs, load_study_inputs
from shapcore.errors import InputError


@dataclass(frozen=True, eq=False)
class ObservableInputs(StudyInputs):
    """The inputs of a study, with the config's `observables` for each set."""

    observables: Sequence[Predictor]


def load_set_observables(
    entries: Sequence[ObservableInput], source: StudyInputs
) -> tuple[list[Predictor], dict[str, str]]:
    """Return the predictor of `entries` for each set, and the digests of `source` with theirs."""
    settings = source.settings
    predictors = [
        load_observables(entries, settings, name, source.inputs.q0)
        for name in settings.pdf[: len(source.sets)]
    ]
    # All parts of a pool must suit the one predictor.
    for index, name in enumerate(settings.pdf):
        predictors[min(index, len(predictors) - 1)].load_pdf(name)
    digests = {f"the observable {name}": value for name, value in predictors[0].digests.items()}
    return predictors, source.digests | digests


def load_observable_inputs(settings: PredictionsSettings) -> ObservableInputs:
    """Load a config that may have `observables` and no data."""
    entries = settings.observables
    study_settings = settings
    if not settings.dataset_names and not settings.q0:
        q0 = load_observables(entries, settings, settings.pdf[0]).q0 if entries else DEFAULT_Q0
        study_settings = settings.model_copy(update={"q0": q0})
    source = load_study_inputs(study_settings, require_data=False)
    predictors, digests = load_set_observables(entries, source)
    return ObservableInputs(settings, source.sets, digests, predictors)


def load_prediction_inputs(settings: PredictionsSettings) -> ObservableInputs:
    if not settings.dataset_names and not settings.observables:
        raise InputError("the config has nothing to predict; add dataset_inputs or observables")
    return load_observable_inputs(settings)


def _tabulate_members(
    loaded: LoadedSet, predictor: Predictor, points: pd.DataFrame
) -> pd.DataFrame:
    predictions = predictor.predict(loaded.pdf, loaded.members)
    table = points.take(np.tile(np.arange(len(points)), len(predictions)))
    table.insert(0, "pdf", loaded.label)
    table.insert(1, "member", np.repeat(loaded.members, len(points)))
    table.insert(4, "prediction", predictions.ravel())
    return table


def tabulate_predictions(loaded: LoadedSet, observables: Predictor) -> pd.DataFrame:
    """Return a row for each member and point: of the data, and then of the `observables`.

    An observable with the name of a data set is omitted, because it has the same rows.
    """
    inputs, tables = loaded.inputs, []
    if inputs.datasets:
        errors = np.sqrt(inputs.covariance.variances)
        points = pd.DataFrame(inputs.points, columns=["data", "point"]).assign(
            value=inputs.values, error=errors
        )
        tables.append(_tabulate_members(loaded, inputs, points))
    if observables.datasets:
        points = pd.DataFrame(observables.points, columns=["data", "point"]).assign(
            value=np.nan, error=np.nan
        )
        table = _tabulate_members(loaded, observables, points)
        tables.append(table[~table.data.isin(inputs.covariance.names)])
    return pd.concat(tables, ignore_index=True)
