"""The tagger reduced to one cut: an ellipse in the plane of the mass and D3c."""

from dataclasses import dataclass

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit

from toptag.explanation.phase_space import PhaseSpace
from toptag.statistics import Estimate, compute_quantile
from toptag.studies.context import StudyContext
from toptag.training.datasets import LabeledJets
from toptag.training.metrics import ScoredJets

PLANE = ("mass", "D3c")
_MAX_FITTED_JETS = 200_000
_EDGE_WIDTH = 0.05  # relative to the radius; a smooth edge gives the optimizer a gradient
_UNDEFINED_RADIUS = 1e30
_REGULARIZATION = 0.005  # keeps the ellipse from growing into a half-plane


@dataclass(frozen=True)
class Ellipse:
    """The points p with |transform @ (p − center)| ≤ 1."""

    center: np.ndarray
    transform: np.ndarray

    def compute_radius(self, points: np.ndarray) -> np.ndarray:
        """Return |transform @ (p − center)| for each row p of `points`."""
        radius = np.hypot(*(self.transform @ (points - self.center).T))
        return np.nan_to_num(radius, nan=_UNDEFINED_RADIUS)

    def compute_outline(self) -> np.ndarray:
        """Return points on the boundary, [2, points]."""
        angle = np.linspace(0, 2 * np.pi, 200)
        circle = [np.cos(angle), np.sin(angle)]
        return self.center[:, None] + np.linalg.solve(self.transform, circle)


@dataclass(frozen=True)
class EllipseCut:
    """An ellipse, its rejection, and that of the reference tagger at the same efficiency."""

    ellipse: Ellipse
    rejection: Estimate
    tagger_rejection: Estimate


@dataclass(frozen=True)
class EllipseStudy:
    """The result of the study `ellipse`: the test jets, and the cut for each top efficiency."""

    phase_space: PhaseSpace
    test: LabeledJets
    cuts: dict[float, EllipseCut]


def fit_ellipse(jets: LabeledJets, efficiency: float) -> Ellipse:
    """Return the ellipse that contains the least background, at a given signal efficiency."""
    points = jets.to_matrix(PLANE).astype(float)
    signal, signal_weight = points[jets.signal], jets.weight[jets.signal]
    background, background_weight = points[~jets.signal], jets.weight[~jets.signal]
    lower_quartile, median, upper_quartile = np.nanquantile(signal, [0.25, 0.5, 0.75], axis=0)
    scale = np.where(upper_quartile > lower_quartile, upper_quartile - lower_quartile, 1)

    def make_ellipse(parameters: np.ndarray) -> Ellipse:
        """Take the center's offset, the log stretch and the shear; the efficiency sets the size."""
        shape = np.array([[np.exp(parameters[2]), parameters[3]], [0, 1]])
        unit = Ellipse(median + scale * parameters[:2], shape / scale)
        size = compute_quantile(unit.compute_radius(signal), signal_weight, efficiency)
        return Ellipse(unit.center, unit.transform / size)

    def compute_loss(parameters: np.ndarray) -> float:
        inside = expit((1 - make_ellipse(parameters).compute_radius(background)) / _EDGE_WIDTH)
        background_efficiency = np.average(inside, weights=background_weight)
        return np.log(background_efficiency + 1e-9) + _REGULARIZATION * parameters @ parameters

    options = {"initial_simplex": 0.5 * np.eye(5, 4), "xatol": 1e-3, "fatol": 1e-4}
    return make_ellipse(
        minimize(compute_loss, np.zeros(4), method="Nelder-Mead", options=options).x
    )


def run_ellipse_study(context: StudyContext) -> EllipseStudy:
    """Fit each ellipse's shape on the training jets, and set its size on the test jets."""
    train, _, test = context.nominal.get_splits(context.training)
    cuts = {}
    for efficiency in context.settings.ellipse_efficiencies:
        ellipse = fit_ellipse(train.subsample(_MAX_FITTED_JETS), efficiency)
        scored = ScoredJets(test, -ellipse.compute_radius(test.to_matrix(PLANE)))
        (point,) = scored.compute_working_points([efficiency])
        (tagger_point,) = context.reference.test.compute_working_points([efficiency])
        resized = Ellipse(ellipse.center, ellipse.transform / -point.threshold)
        cuts[efficiency] = EllipseCut(resized, point.rejection, tagger_point.rejection)
    return EllipseStudy(context.nominal.find_phase_space(context.training.match), test, cuts)
