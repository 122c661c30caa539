"""Truth matching: the distance from each jet to the decay quarks of a top, W, Z or Higgs boson."""

import inspect
import re
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from toptag.io.records import GeneratorRecord
from toptag.jets import decays
from toptag.jets.geometry import compute_delta_r

TRUTH_PARTICLES = {"top": decays.TOP, "W": decays.W_BOSON, "Z": decays.Z_BOSON, "H": decays.HIGGS}
# "Wjets" and "Zjets" are absent, because they commonly name backgrounds of QCD jets.
_LABEL_PATTERNS = {
    "top": r"(anti)?top(quark|jet)?s?|tbqq",
    "W": r"w(bosons?|qq|plus|minus|\+)?",
    "Z": r"z(bosons?|qq|bb)?",
    "H": r"(h|higgs)(bosons?|bb|cc|4q)?|higgsjets?",
}


def find_truth_particle(label: str | None) -> str | None:
    """Return the key of `TRUTH_PARTICLES` that `label` names, or None.

    >>> [find_truth_particle(name) for name in ("Higgs", "tops", "W_boson", "Wjets", "qcd")]
    ['H', 'top', 'W', None, None]
    """
    name = re.sub(r"[\s_-]", "", (label or "").casefold())
    return next((key for key, form in _LABEL_PATTERNS.items() if re.fullmatch(form, name)), None)


class DecayMatch(NamedTuple):
    """The decay that each jet is matched to. Values are NaN where the event has no such decay.

    Attributes:
        columns: The `TRUTH_COLUMNS`. A boson sets only `max_quark_dr`.
        quark_directions: η and φ of the quarks, as [jet, 4, 2] padded with NaN. They are ordered
            by descending pT, except that a top's b comes first.
    """

    columns: dict[str, np.ndarray]
    quark_directions: np.ndarray


def _gather_rows(column: np.ndarray, rows: np.ndarray) -> np.ndarray:
    values = np.full(rows.shape, np.nan)
    values[rows != decays.NO_ROW] = column[rows[rows != decays.NO_ROW]]
    return values


def find_decay_quarks(
    record: GeneratorRecord,
    entries: np.ndarray,
    kinematics: Mapping[str, np.ndarray],
    particle: str = "top",
    compiled: bool = True,
) -> DecayMatch:
    """Match each jet to the hadronically decaying `particle` whose furthest quark is nearest.

    Args:
        record: The generator particles of a batch of events.
        entries: The index in `record` of each jet's event.
        kinematics: The jets' `jet_eta` and `jet_phi`.
        particle: A key of `TRUTH_PARTICLES`.
        compiled: False runs the kernel as plain Python, which is faster for a few jets.
    """
    kernel = decays.find_nearest_decays if compiled else inspect.unwrap(decays.find_nearest_decays)
    arrays = decays.RecordColumns(*(getattr(record, name) for name in decays.RecordColumns._fields))
    distances, parents, quarks = kernel(
        arrays, TRUTH_PARTICLES[particle], entries, kinematics["jet_eta"], kinematics["jet_phi"]
    )
    tops = parents if particle == "top" else np.full_like(parents, decays.NO_ROW)
    # The b is the down-type quark with the top's sign.
    pid = _gather_rows(record.pid, quarks)
    is_b = (np.abs(pid) % 2 == 1) & (pid * _gather_rows(record.pid, tops)[:, None] > 0)
    order = np.lexsort((-_gather_rows(record.pt, quarks), ~is_b))
    quarks = np.take_along_axis(quarks, order, axis=1)

    momenta = record.pt, record.eta, record.phi
    pt, eta, phi = (_gather_rows(column, quarks) for column in momenta)
    top_pt, top_eta, top_phi = (_gather_rows(column, tops) for column in momenta)
    columns = {"max_quark_dr": distances, "top_pt": top_pt}
    for i, name in enumerate(("b", "q1", "q2")):
        with np.errstate(divide="ignore", invalid="ignore"):  # a top along the beam
            columns[f"{name}_pt_fraction"] = pt[:, i] / top_pt
        columns[f"{name}_top_dr"] = compute_delta_r(eta[:, i], phi[:, i], top_eta, top_phi)
    return DecayMatch(columns, np.stack([eta, phi], axis=-1))
