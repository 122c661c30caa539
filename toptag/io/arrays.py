"""Conversion of awkward arrays, and of jets given from Python."""

from typing import Any

import awkward as ak
import numpy as np
import pandas as pd
import pyarrow as pa

from shapcore.errors import InputError
from toptag.io.records import Constituents
from toptag.io.units import require_radians

_HINT = "give a list of constituents for each jet, with the fields pt, eta and phi"
# Field names that `vector` accepts. Its momentum vectors store pt as rho, and px as x.
_VECTOR_FIELDS = {
    "px": "x", "py": "y", "pz": "z", "pt": "rho",
    "x": "x", "y": "y", "z": "z", "rho": "rho", "phi": "phi", "eta": "eta", "theta": "theta",
}  # fmt: skip


def count_items(lists: ak.Array, axis: int = 1) -> np.ndarray:
    """Return the flattened lengths of the lists at `axis`. A missing list is empty."""
    return ak.to_numpy(ak.ravel(ak.fill_none(ak.num(lists, axis), 0)))


def flatten_numbers(array: ak.Array, missing: float = np.nan) -> np.ndarray:
    """Return all numbers of `array` in one dimension, with `missing` for each None."""
    while array.ndim > 1:
        array = ak.flatten(array)
    values = ak.to_numpy(array)
    if np.ma.is_masked(values):
        return values.astype(np.float64).filled(missing)
    return np.ma.getdata(values)


def _convert_coordinates(fields: dict[str, np.ndarray], counts: np.ndarray) -> Constituents | None:
    """Return the constituents, or None if `fields` do not determine the three-momentum."""
    if {"rho", "phi"} <= fields.keys():
        pt, phi = fields["rho"], fields["phi"]
    elif {"x", "y"} <= fields.keys():
        pt, phi = np.hypot(fields["x"], fields["y"]), np.arctan2(fields["y"], fields["x"])
    else:
        return None
    with np.errstate(divide="ignore", invalid="ignore"):
        if "eta" in fields:
            eta = fields["eta"]
        elif "z" in fields:
            eta = np.arcsinh(fields["z"] / pt)
        elif "theta" in fields:
            eta = -np.log(np.tan(fields["theta"] / 2))
        else:
            return None
    return Constituents.from_columns(pt, eta, phi, counts)


def from_awkward(jets: Any) -> Constituents:
    """Convert lists of constituents in any coordinates of `vector`. Masses are not read."""
    try:
        if isinstance(jets, pd.DataFrame):
            jets = pa.Table.from_pandas(jets, preserve_index=False)
        jets = ak.Array(jets)
    except (TypeError, ValueError) as error:
        raise InputError(f"jets: a {type(jets).__name__} is not an array; {_HINT}") from error
    if not jets.fields and not ak.count(jets):
        return Constituents.from_columns([], [], [], np.zeros(len(jets), int))
    # Beside px or pt, the fields x, y and z are positions.
    is_momentum = "pt" in jets.fields or "px" in jets.fields
    ignored = ("x", "y", "z", "rho") if is_momentum else ()
    names = [name for name in _VECTOR_FIELDS if name in jets.fields and name not in ignored]
    lists = {name: jets[name] for name in names if jets[name].ndim == 2}
    counts = [count_items(values) for values in lists.values()]
    if not all(np.array_equal(counts[0], other) for other in counts):
        raise InputError(f"jets: {', '.join(lists)} differ in length; {_HINT}")
    fields = {}
    for name, values in lists.items():
        coordinate = _VECTOR_FIELDS[name]
        missing = np.nan if coordinate in ("eta", "phi", "theta") else 0.0  # pT = 0 is padding
        fields[coordinate] = flatten_numbers(values, missing).astype(np.float64)
    constituents = _convert_coordinates(fields, counts[0]) if lists else None
    if constituents is None:
        raise InputError(f"jets: of type {jets.type!s:.120}; {_HINT}")
    require_radians(constituents, "jets")
    return constituents
