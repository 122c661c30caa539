"""How well the members of a set describe the data."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pdfshap.likelihood.plain import PlainLikelihood
from pdfshap.studies.loading import LoadedSet
from pdfshap.studies.tables import make_table

TOTAL = "total"
CHI2_COLUMNS = ["pdf", "member", "data", "points", "chi2", "chi2_per_point"]


def compute_chi2_table(loaded: LoadedSet, members: Sequence[int]) -> pd.DataFrame:
    """Return χ² of the unperturbed `members`, for each data set and then for all together."""
    inputs = loaded.inputs
    if not inputs.datasets:
        return pd.DataFrame(columns=CHI2_COLUMNS)
    indices = range(len(inputs.datasets))
    subsets = [*((index,) for index in indices), tuple(indices)]
    chi2 = PlainLikelihood(inputs).compute_chi2(inputs.predict(loaded.pdf, members), subsets)
    points = {dataset.name: len(dataset.values) for dataset in inputs.datasets}
    names, counts = [*points, TOTAL], [*points.values(), len(inputs.values)]
    return make_table(
        loaded.label,
        {"member": members, "data": names},
        points=np.broadcast_to(counts, chi2.shape),
        chi2=chi2,
        chi2_per_point=chi2 / counts,
    )
