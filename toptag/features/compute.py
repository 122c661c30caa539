"""The public functions for features: `compute_features` and `observable`."""

import re
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import pandas as pd

from shapcore.errors import InputError
from shapcore.runtime.config.loading import ConfigSource, load_config
from shapcore.runtime.execution.executor import count_cores
from toptag.features.calculator import FeatureCalculator
from toptag.features.custom import OBSERVABLES, JetFunction, Observable
from toptag.features.families.correlators import Correlator
from toptag.features.prefixes import split_prefix
from toptag.features.registry import find_builtin_feature
from toptag.features.sets import SETS, require_tracker
from toptag.io.records import JET_COLUMNS, Constituents
from toptag.settings import ExtractionSettings, FeatureSettings

_TYPICAL_CONSTITUENT_COUNT = 50
_CHUNK_COST = 2000  # about 1,000 typical jets


def _split_rows(jets: Constituents, calculator: FeatureCalculator) -> list[np.ndarray]:
    """Split the rows into chunks of similar cost, so that a few large jets use several threads."""
    points = max((c.points for c in calculator.list_quantities(Correlator)), default=1)
    cost = np.cumsum(1 + (jets.counts / _TYPICAL_CONSTITUENT_COUNT) ** min(points, 4))
    return np.split(np.arange(jets.size), np.flatnonzero(np.diff(cost // _CHUNK_COST)) + 1)


def compute_features(
    jets: Any,
    names: str | Sequence[str] | None = None,
    *,
    settings: ExtractionSettings | FeatureSettings | ConfigSource = None,
    jobs: int | None = None,
) -> pd.DataFrame:
    """Compute features of ready-made jets, without cuts. An undefined value is NaN.

    Args:
        jets: A list of constituents for each jet, as an awkward array or anything that converts to
            one. Their fields are `pt` (GeV), `eta` and `phi`, or other coordinates of `vector`,
            such as `px`, `py` and `pz`. They are treated as massless, and `pt` = 0 is padding.
        names: Features and sets. A set gives its members unpruned and pruned. The default is
            `features.names` of `settings`.
        settings: A YAML file or a mapping, as for `extract_features`. Only `features` is used.
        jobs: Threads to use; by default one for each core.

    Returns:
        A table with a row for each jet and a column for each feature. Masses, pT and the
        unnormalized τ are in GeV.

    Raises:
        InputError: For an unknown name, a momentum that is not finite, or too large a jet.

    >>> jet = [{"pt": 300, "eta": 0.0, "phi": 0.0}, {"pt": 100, "eta": 0.0, "phi": 0.4}]
    >>> compute_features([jet], ["mass", "C1_b1", "tau32_b1"]).round(3)
         mass  C1_b1  tau32_b1
    0  68.821  0.075       NaN
    """
    from toptag.io.arrays import from_awkward

    if not isinstance(settings, FeatureSettings):
        settings = load_config(ExtractionSettings, settings).features
    calculator = FeatureCalculator(settings.names if names is None else names, settings)
    require_tracker(calculator.features, "none", "jets")
    constituents = from_awkward(jets)
    constituents = constituents.filter(constituents.flag_real("jet {}".format))
    calculator.check_size(constituents, "jet {}".format)
    values = np.empty((len(calculator.features), constituents.size))

    def fill_rows(rows: np.ndarray) -> None:
        columns = calculator(constituents.take(rows), lambda jet: f"jet {rows[jet]}")
        values[:, rows] = list(columns.values())

    with ThreadPoolExecutor(count_cores(jobs)) as pool:
        list(pool.map(fill_rows, _split_rows(constituents, calculator)))
    table = pd.DataFrame(values.T, columns=list(calculator.features), copy=False)
    for name in calculator.features:
        if split_prefix(name)[1] == "n":
            table[name] = table[name].astype(np.int64)
    return table


def observable(function: JetFunction, name: str | None = None) -> JetFunction:
    """Register a function of one jet's arrays (pt, eta, phi) as a feature.

    The feature accepts prefixes such as `pruned_`, like a built-in one.

    Args:
        function: Takes the constituents, hardest first and with pT in GeV, and returns a number.
            `phi` lies within π of the jet axis, so differences need no wrapping.
        name: The feature's name, of letters, digits and underscores; by default the function's.

    Returns:
        The function, unchanged, so that `observable` works as a decorator.

    Raises:
        InputError: The name is invalid, or is that of a built-in feature, set or column.

    >>> @observable
    ... def leading_fraction(pt, eta, phi):
    ...     return pt[0] / pt.sum()
    """
    name = name or getattr(function, "__name__", "")
    if not re.fullmatch(r"[A-Za-z][\w.]*", name):
        raise InputError(f"observable {name!r}: invalid name; use letters, digits and _")
    is_reserved = name in (*SETS, *JET_COLUMNS) or find_builtin_feature(name, FeatureSettings())
    if is_reserved or split_prefix(name)[0]:
        raise InputError(f"observable {name!r}: the name is reserved by toptag; choose another")
    OBSERVABLES[name] = Observable(name, function)
    return function
