"""The decay quarks of the top: how often the jet contains them, and their effect on features."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from toptag.explanation.phase_space import PhaseSpace
from toptag.statistics import Estimate, compute_mean
from toptag.studies.context import Case, StudyContext
from toptag.training.datasets import LabeledJets, select_classes

QUARKS = ("b", "q1", "q2")
PT_FRACTION_EDGES = np.linspace(0, 0.35, 8)
PROFILE_TAIL = 0.01


@dataclass(frozen=True)
class MatchedFractions:
    """The number of top jets, and the fraction that is matched within each radius."""

    jet_count: int
    by_radius: dict[float, Estimate]


@dataclass(frozen=True)
class TruthStudy:
    """The result of the study `truth`.

    Attributes:
        phase_space: The jets of the study.
        matched: The matched fractions.
        matched_without_veto: The same without the muon veto, if it removed any jet.
        tops: All top jets, or None if the samples lack the momenta of the top and its quarks.
        profiles: The mean of each shown feature, in bins of the smallest quark pT fraction.
    """

    phase_space: PhaseSpace
    matched: MatchedFractions
    matched_without_veto: MatchedFractions | None
    tops: LabeledJets | None
    profiles: dict[str, list[Estimate]]


def _select_tops(case: Case) -> LabeledJets:
    jets = select_classes(case.table)
    return jets[jets.signal]


def _compute_matched_fractions(case: Case, radii: list[float]) -> MatchedFractions:
    tops = _select_tops(case)
    distance = tops.get_column("max_quark_dr")
    if np.isnan(distance).all():
        return MatchedFractions(len(tops), {})
    return MatchedFractions(len(tops), {r: compute_mean(distance < r, tops.weight) for r in radii})


def _compute_profile(tops: LabeledJets, name: str) -> list[Estimate]:
    softest = np.min([tops.get_column(f"{quark}_pt_fraction") for quark in QUARKS], axis=0)
    values = tops.get_column(name)
    low, high = np.nanquantile(values, [PROFILE_TAIL, 1 - PROFILE_TAIL])
    in_bulk = (values >= low) & (values <= high)
    bins = [in_bulk & (softest >= a) & (softest < b) for a, b in pairwise(PT_FRACTION_EDGES)]
    return [compute_mean(values[in_bin], tops.weight[in_bin]) for in_bin in bins]


def run_truth_study(context: StudyContext) -> TruthStudy:
    radii = [match for match in context.settings.grid.matches if match]
    tops, without_veto = _select_tops(context.nominal), context.extract_without_muon_veto()
    has_momenta = not np.isnan(tops.get_column("top_pt")).all()
    return TruthStudy(
        context.nominal.find_phase_space(),
        _compute_matched_fractions(context.nominal, radii),
        _compute_matched_fractions(without_veto, radii) if without_veto else None,
        tops if has_momenta else None,
        {name: _compute_profile(tops, name) for name in context.settings.shown if has_momenta},
    )
