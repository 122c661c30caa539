"""A tagger for every feature set, grooming and matching, against each background."""

from copy import replace
from dataclasses import dataclass
from itertools import product
from typing import Any, NamedTuple

from toptag.explanation.phase_space import PhaseSpace
from toptag.features.sets import Grooming
from toptag.statistics import Statistic, average_statistics
from toptag.studies.context import StudyContext
from toptag.studies.settings import Grid
from toptag.studies.taggers import TaggerRequest
from toptag.training.metrics import Performance


class GridPoint(NamedTuple):
    """The settings that distinguish a tagger of the grid."""

    background: str
    match: float | None
    features: str
    grooming: Grooming


@dataclass(frozen=True)
class GridStudy:
    """The result of the study `grid`.

    Attributes:
        phase_space: The jets of the study.
        grid: Its settings.
        performance: The metrics of each tagger, with statistical errors.
        aucs: The AUC of each tagger. Its error from retraining is measured on one tagger for each
            background and matching.
    """

    phase_space: PhaseSpace
    grid: Grid
    performance: dict[GridPoint, Performance]
    aucs: dict[GridPoint, Statistic]

    def average_auc(self, **fixed: Any) -> Statistic:
        """Return the mean AUC of the taggers whose `GridPoint` has the values `fixed`."""
        return average_statistics(
            auc
            for point, auc in self.aucs.items()
            if all(getattr(point, name) == value for name, value in fixed.items())
        )


def run_grid_study(context: StudyContext) -> GridStudy:
    grid = context.settings.grid
    axes = grid.backgrounds, grid.matches, grid.sets, grid.groomings
    points = [GridPoint(*values) for values in product(*axes)]
    retrained_point = {
        p: p._replace(features=grid.sets[0], grooming=grid.groomings[0]) for p in points
    }
    requests = [
        TaggerRequest(
            context.derive_training(**point._asdict(), trials=grid.trials),
            with_retraining=point == retrained_point[point],
        )
        for point in points
    ]
    taggers = dict(zip(points, context.train_taggers(requests, context.nominal), strict=True))
    errors = {
        point: taggers[point].compute_metric("auc").retraining_error
        for point in set(retrained_point.values())
    }
    efficiencies = context.training.efficiencies
    return GridStudy(
        context.nominal.find_phase_space(),
        grid,
        {point: tagger.test.compute_performance(efficiencies) for point, tagger in taggers.items()},
        {
            point: replace(tagger.test.auc, retraining_error=errors[retrained_point[point]])
            for point, tagger in taggers.items()
        },
    )
