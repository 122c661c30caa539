"""How the working points change when the energy scale or the jet mass is shifted."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

import pandas as pd

from toptag.statistics import Estimate
from toptag.studies.context import StudyContext
from toptag.studies.taggers import score_binary
from toptag.training.datasets import make_splits
from toptag.training.metrics import ScoredJets

type ShiftedQuantity = Literal["energy scale", "jet mass"]


@dataclass(frozen=True)
class SystematicShift:
    """The absolute changes of one working point's efficiencies, paired on the test events."""

    quantity: ShiftedQuantity
    relative_shift: float
    working_point: float
    signal_change: Estimate
    background_change: Estimate


@dataclass(frozen=True)
class SystematicsStudy:
    """The result of the study `systematics`."""

    shifts: list[SystematicShift]


def _shift_tables(context: StudyContext) -> Iterator[tuple[ShiftedQuantity, float, pd.DataFrame]]:
    settings, names, table = context.settings, context.reference.features, context.nominal.table
    for shift in (settings.energy_shift, -settings.energy_shift):
        scale = settings.extraction.jets.energy_scale * (1 + shift)
        case = context.extract_with_jets(tuple(names), energy_scale=scale)
        yield "energy scale", shift, case.table
    for shift in (settings.mass_shift, -settings.mass_shift):
        masses = {name: table[name] * (1 + shift) for name in names if name.endswith("mass")}
        yield "jet mass", shift, table.assign(**masses)


def _score_test_events(context: StudyContext, table: pd.DataFrame) -> ScoredJets:
    # Reweighting the pT spectra again would absorb part of the shift.
    test = make_splits(table, context.derive_training(reweight_pt=False)).test
    return score_binary(context.reference.booster, test)


def run_systematics_study(context: StudyContext) -> SystematicsStudy:
    nominal, shifts = _score_test_events(context, context.nominal.table), []
    points = nominal.compute_working_points(context.training.efficiencies)
    for quantity, relative_shift, table in _shift_tables(context):
        shifted = _score_test_events(context, table)
        for point in points:
            changes = (
                shifted.compute_efficiency(point.threshold, of_signal)
                - nominal.compute_efficiency(point.threshold, of_signal)
                for of_signal in (True, False)
            )
            estimates = (change.estimate for change in changes)
            shifts.append(SystematicShift(quantity, relative_shift, point.efficiency, *estimates))
    return SystematicsStudy(shifts)
