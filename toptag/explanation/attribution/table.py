"""The columns that `toptag attribute` stores for each jet."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any

import awkward as ak
import numpy as np
import pyarrow as pa

from toptag.explanation.attribution.subjets import compute_subjet_attribution
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.particles import JetParticles
from toptag.io.records import Batch, Constituents, compute_offsets
from toptag.jets.geometry import compute_delta_r, compute_kinematics
from toptag.jets.selection import SelectedJets

MAX_QUARK_DISTANCE = 0.25  # from a decay quark to the axis of its subjet
MODEL_PREFIXES = ("", "second_")  # of the columns of the first and the second model


class Origin(IntEnum):
    """The decay quark that a subjet is matched to, as stored in `subjet_origin`."""

    UNKNOWN = -1
    RADIATION = 0
    B_QUARK = 1
    BOSON_QUARK = 2


def compute_subjet_kinematics(
    jets: Constituents, subjet_index: np.ndarray, subjet_count: int
) -> dict[str, np.ndarray]:
    """Return the `eta`, `phi`, `pt_fraction` and `delta_r` to the jet axis, as [jets, subjets]."""
    slots = jets.list_indices() * subjet_count + subjet_index
    order = np.argsort(slots, stable=True)
    offsets = compute_offsets(np.bincount(slots, minlength=jets.size * subjet_count))
    subjets = Constituents(jets.pt[order], jets.eta[order], jets.phi[order], offsets)
    kinematics, axis = compute_kinematics(subjets), compute_kinematics(jets)
    eta, phi = (kinematics[name].reshape(-1, subjet_count) for name in ("jet_eta", "jet_phi"))
    pt = subjets.sum_by_list(subjets.pt).reshape(-1, subjet_count)
    with np.errstate(invalid="ignore"):  # an empty jet
        pt_fraction = np.where(pt > 0, pt / pt.sum(axis=1, keepdims=True), np.nan)
    delta_r = compute_delta_r(eta, phi, axis["jet_eta"][:, None], axis["jet_phi"][:, None])
    return {"eta": eta, "phi": phi, "pt_fraction": pt_fraction, "delta_r": delta_r}


def match_subjets(
    eta: np.ndarray, phi: np.ndarray, quarks: np.ndarray, is_top: np.ndarray
) -> np.ndarray:
    """Return the `Origin` of each subjet, from the directions `quarks` [jets, quarks, 2].

    Each quark belongs to the nearest subjet. The origins of a jet are unknown unless each of its
    quarks is within `MAX_QUARK_DISTANCE` of one, and the b quark (the first) shares none.
    """
    distances = compute_delta_r(quarks[..., :1], quarks[..., 1:], eta[:, None], phi[:, None])
    distances = np.nan_to_num(distances, nan=np.inf)
    exists = np.isfinite(quarks[..., 0])
    is_match = (distances.argmin(axis=2)[..., None] == np.arange(eta.shape[1])) & exists[..., None]
    is_b = is_match[:, 0] & is_top[:, None]
    is_boson = is_match[:, 1:].any(axis=1) | (is_match[:, 0] & ~is_top[:, None])
    is_contained = ((distances.min(axis=2) < MAX_QUARK_DISTANCE) | ~exists).all(axis=1)
    is_known = exists.any(axis=1) & is_contained & ~(is_b & is_boson).any(axis=1)
    origins = np.select([is_b, is_boson], [Origin.B_QUARK, Origin.BOSON_QUARK], Origin.RADIATION)
    return np.where(is_known[:, None], origins, Origin.UNKNOWN).astype(np.int8)


def _to_lists(values: np.ndarray | ak.Array) -> pa.Array:
    return ak.to_arrow(ak.to_packed(values), list_to32=True, extensionarray=False)


@dataclass(frozen=True)
class AttributionColumns:
    """Computes the columns of one or two `models` for the jets of a batch."""

    models: Sequence[JetModel]
    subjet_count: int

    def __call__(self, selected: SelectedJets, batch: Batch) -> dict[str, Any]:
        jets, columns = JetParticles.from_selected(selected, batch), {}
        for prefix, model in zip(MODEL_PREFIXES, self.models, strict=False):
            result = compute_subjet_attribution(model, jets, self.subjet_count)
            columns[f"{prefix}score"] = result.scores
            columns[f"{prefix}values"] = _to_lists(result.values)
            columns[f"{prefix}interactions"] = _to_lists(result.interactions)
        subjet_index = ak.to_numpy(ak.flatten(result.subjet_index))
        subjets = compute_subjet_kinematics(selected.jets, subjet_index, self.subjet_count)
        subjets["origin"] = np.full(result.values.shape, Origin.UNKNOWN, np.int8)
        if (quarks := selected.quark_directions) is not None:
            is_top = np.isfinite(selected.columns["top_pt"])
            subjets["origin"] = match_subjets(subjets["eta"], subjets["phi"], quarks, is_top)
        columns |= {f"subjet_{name}": _to_lists(values) for name, values in subjets.items()}
        columns |= {name: _to_lists(result.jets[name]) for name in result.jets.fields}
        return columns | {"subjet_index": _to_lists(ak.values_astype(result.subjet_index, np.int8))}
