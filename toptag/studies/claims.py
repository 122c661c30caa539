"""The claims in the text of arXiv:2212.11606, each with its measurement and verdict.

All of them concern top jets against gluon jets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any, Literal

from toptag.settings import ExtractionSettings
from toptag.statistics import Estimate, Statistic
from toptag.studies.context import StudyContext
from toptag.studies.ellipse import EllipseStudy
from toptag.studies.grid import GridStudy
from toptag.studies.reduction import ReductionStudy, get_match_radius
from toptag.studies.settings import Grid, ReferenceTagger
from toptag.studies.verdicts import Verdict, evaluate_gain, evaluate_leaders, evaluate_value

_BACKGROUND = "gluon"
_MATCHES = Grid().matches
_SETS = Grid().sets
# By matching: the reduced tagger's accuracy and AUC, and the accuracy that `combined` adds.
_REDUCED_METRICS = {1.0: (0.909, 0.969, 0.001), None: (0.859, 0.932, 0.002)}
_METRIC_ROUNDING, _INTEGER_ROUNDING = 0.0005, 0.5
_LEADING_FEATURES = ("D3c", "mass", "M3_b1")
_COMBINED_COUNT, _COMMON_COUNT = 39, 11
_ELLIPSE_REJECTIONS = {0.32: 64, 0.61: 22}
_TASK_SETTINGS = {
    "grooming",
    "background",
    "match",
    "reweight_pt",
    "max_correlation",
    "reduced_size",
}

type Topic = Literal[
    "matching", "grooming", "best set", "worst set", "accuracy", "auc", "combined gain",
    "leading features", "combined count", "common count", "ellipse",
]  # fmt: skip


@dataclass(frozen=True)
class Claim:
    """One claim of the paper.

    Attributes:
        topic: The kind of claim.
        subjects: What it is about: the matchings, groomings or sets, or an efficiency.
        paper: The paper's value, or None if it claims that `measured` is positive.
        measured: The value here. Its error includes retraining, where a tagger is involved.
        verdict: Whether the measurement confirms the claim.
    """

    topic: Topic
    subjects: tuple[Any, ...]
    paper: float | tuple[str, ...] | None
    measured: Estimate | tuple[str, ...]
    verdict: Verdict


def _make_gain_claim(topic: Topic, subjects: tuple[Any, ...], gain: Statistic) -> Claim:
    return Claim(topic, subjects, None, gain.estimate, evaluate_gain(gain.estimate))


def _make_value_claim(
    topic: Topic,
    subjects: tuple[Any, ...],
    paper: float,
    measured: Estimate,
    rounding: float = _INTEGER_ROUNDING,
    origin: float = 0,
) -> Claim:
    return Claim(
        topic, subjects, paper, measured, evaluate_value(paper, measured, rounding, origin)
    )


def has_paper_setup(context: StudyContext) -> bool:
    """Return whether the jets and the tagger are those for which the paper gives numbers."""
    paper, phase_space = ExtractionSettings(), context.nominal.find_phase_space()
    low, high = phase_space.pt_range or (0, 0)
    applied = context.nominal.definition.settings
    if not applied.jets.is_defined:  # the pT range is all that is known of ready-made jets
        applied = applied.model_copy(update={"jets": paper.jets})
    return (
        context.training.model_dump(include=_TASK_SETTINGS)
        == ReferenceTagger().model_dump(include=_TASK_SETTINGS)
        and applied.dump_definition() == paper.dump_definition()
        and (round(low, -1), round(high, -1)) == (paper.jets.pt_min, paper.jets.pt_max)
    )


def list_grid_claims(study: GridStudy) -> Iterator[Claim]:
    """Yield the orderings of AUCs, each averaged over the rest of the grid."""
    grid, average_auc = study.grid, partial(study.average_auc, background=_BACKGROUND)
    if _BACKGROUND not in grid.backgrounds:
        return
    for tight, loose in pairwise(sorted(set(grid.matches) & set(_MATCHES), key=get_match_radius)):
        gain = average_auc(match=tight) - average_auc(match=loose)
        yield _make_gain_claim("matching", (tight, loose), gain)
    for better, worse in (("unpruned", "pruned"), ("both", "unpruned")):
        if {better, worse} <= set(grid.groomings):
            gain = average_auc(grooming=better) - average_auc(grooming=worse)
            yield _make_gain_claim("grooming", (better, worse), gain)
    names = [name for name in grid.sets if name in _SETS]
    if "unpruned" not in grid.groomings or len(names) < 2:
        return
    aucs = {name: average_auc(grooming="unpruned", features=name) for name in names}
    ascending = sorted(names, key=lambda name: aucs[name].value)
    if "tau" in aucs:
        rival = [name for name in ascending if name != "tau"][-1]
        yield _make_gain_claim("best set", ("tau", rival), aucs["tau"] - aucs[rival])
    if "M" in aucs:
        rival = next(name for name in ascending if name != "M")
        yield _make_gain_claim("worst set", ("M", rival), aucs[rival] - aucs["M"])


def list_reduction_claims(study: ReductionStudy) -> Iterator[Claim]:
    for match, (accuracy, auc, gain) in _REDUCED_METRICS.items():
        if pair := study.pairs.get(match):
            make_claim = partial(_make_value_claim, subjects=(match,), rounding=_METRIC_ROUNDING)
            measured = pair.reduced.compute_metric("accuracy").estimate
            yield make_claim("accuracy", paper=accuracy, measured=measured, origin=1)
            measured = pair.reduced.compute_metric("auc").estimate
            yield make_claim("auc", paper=auc, measured=measured, origin=1)
            yield make_claim("combined gain", paper=gain, measured=pair.compute_gain("accuracy"))
    for match in _MATCHES:
        if pair := study.pairs.get(match):
            leaders = tuple(pair.importance)[: len(_LEADING_FEATURES)]
            verdict = evaluate_leaders(_LEADING_FEATURES, pair.importance)
            yield Claim("leading features", (match,), _LEADING_FEATURES, leaders, verdict)
    if pair := study.pairs.get(1.0):
        count = Estimate(len(pair.combined.features), 0)
        yield _make_value_claim("combined count", (1.0,), _COMBINED_COUNT, count)
    if set(study.pairs) == set(_MATCHES):
        yield _make_value_claim("common count", (), _COMMON_COUNT, study.common_count)


def list_ellipse_claims(study: EllipseStudy) -> Iterator[Claim]:
    for efficiency, rejection in _ELLIPSE_REJECTIONS.items():
        if cut := study.cuts.get(efficiency):
            yield _make_value_claim("ellipse", (efficiency,), rejection, cut.rejection)
