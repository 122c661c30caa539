"""The SHAP values of a tagger, as a `shap.Explanation`."""

import os
from copy import replace

import pandas as pd
import shap

from shapcore.runtime.execution.executor import count_cores
from shapcore.runtime.files import PathOrPaths
from toptag.explanation.explainer import TaggerExplainer
from toptag.training.datasets import to_matrix
from toptag.training.held_out import read_test_jets
from toptag.training.prediction import read_tagger_inputs
from toptag.training.tagger import Tagger


def compute_shap_values(
    run: str | os.PathLike[str] | Tagger,
    inputs: PathOrPaths | pd.DataFrame | None = None,
    *,
    extrapolate: bool = False,
    jobs: int | None = None,
) -> shap.Explanation:
    """Return the exact, path-dependent SHAP values of a tagger's margin.

    A row's values add up to its margin minus its base value. With `cross_validation`, each jet is
    explained by the model that scores it.

    Args:
        run: The directory of `train`, or the tagger that it returned.
        inputs: Anything that `predict` takes. By default, the rows of the run's `test.parquet`.
        extrapolate: Accept jets outside the range that the tagger was trained on.
        jobs: The number of cores to use; by default all.

    Returns:
        Values of shape [jets, features] in log-odds or, for a tagger trained with `classes`,
        [jets, features, classes] in XGBoost's softmax logits. The report subtracts their mean
        over the classes.
    """
    tagger = run if isinstance(run, Tagger) else Tagger.load(run)
    if inputs is None:
        table = read_test_jets(tagger.directory).jets.table
    else:
        table = read_tagger_inputs(tagger, inputs, jobs=jobs, extrapolate=extrapolate)
    explainer = replace(TaggerExplainer.from_tagger(tagger, count_cores(jobs)), center_logits=False)
    values, base_values = explainer.compute_values(table), explainer.compute_base_values(table)
    explanation = shap.Explanation(
        values if tagger.is_multiclass else values[..., 0],
        base_values if tagger.is_multiclass else base_values[:, 0],
        to_matrix(table, tagger.features),
        feature_names=tagger.features,
        output_names=list(tagger.class_names) if tagger.is_multiclass else None,
    )
    explanation.scale, explanation.exact = explainer.scale, True
    return explanation
