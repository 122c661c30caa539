"""Event displays: one jet in the η–φ plane, colored by Shapley values."""

import awkward as ak
import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import PathCollection
from matplotlib.colors import CenteredNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from scipy.optimize import linear_sum_assignment
from scipy.spatial import ConvexHull
from scipy.spatial.distance import cdist

from shapcore.errors import InputError
from shapcore.runtime.reporting.style import escape_mathtext
from toptag.explanation.attribution.constituents import ConstituentAttribution
from toptag.explanation.attribution.examples import ExampleJet
from toptag.explanation.attribution.runner import SampleAttribution
from toptag.explanation.attribution.subjets import SubjetAttribution
from toptag.explanation.jet_models.particles import JetParticles
from toptag.jets.geometry import compute_kinematics, wrap_phi
from toptag.reporting.axes import add_color_bar
from toptag.reporting.canvas import StyledFigure, apply_style, create_figure, set_heading

_AREA_PER_PT_FRACTION = 3500  # in pt²
_MIN_AREA = 7
_PANEL_SIZE = (5.3, 5.0)
# In units of the half-width of the axes. The bottom edge is left to the legend.
_LABEL_POSITIONS = np.array(
    [(x, y) for x in (-0.76, 0.76) for y in (-0.7, -0.35, 0, 0.35, 0.7)]
    + [(-0.3, 0.87), (0.3, 0.87)]
)
_OUTLINE = [withStroke(linewidth=2.5, foreground="white")]


class _JetPlane:
    """The coordinates of one jet's constituents relative to its axis."""

    def __init__(self, jet: ak.Array) -> None:
        constituents = JetParticles.from_awkward(jet).constituents
        if not len(constituents.pt):
            raise InputError("the jet has no constituents; choose another index")
        kinematics = compute_kinematics(constituents)
        self.jet_pt, self.mass = kinematics["jet_pt"][0], kinematics["mass"][0]
        self._axis = kinematics["jet_eta"][0], kinematics["jet_phi"][0]
        self.pt = constituents.pt
        self.points = self.project(np.stack([constituents.eta, constituents.phi], axis=1))
        self.limit = max(0.5, 1.25 * np.abs(self.points).max())

    def project(self, directions: np.ndarray) -> np.ndarray:
        eta, phi = (directions - self._axis).T
        return np.stack([eta, wrap_phi(phi)], axis=1)

    def draw(self, axes: Axes, values: np.ndarray, norm: Normalize) -> PathCollection:
        order = np.argsort(-self.pt)  # small markers on top
        areas = _MIN_AREA + _AREA_PER_PT_FRACTION * self.pt / self.pt.sum()
        markers = axes.scatter(
            self.points[order, 0],
            self.points[order, 1],
            s=areas[order],
            c=values[order],
            cmap="RdBu_r",
            norm=norm,
            edgecolors="0.3",
            linewidths=0.5,
        )
        limit = self.limit
        axes.set(xlim=(-limit, limit), ylim=(-limit, limit), xlabel="Δη", ylabel="Δφ")
        axes.set_box_aspect(1)
        return markers


def _draw_subjets(
    axes: Axes, plane: _JetPlane, result: SubjetAttribution, index: int, norm: Normalize
) -> PathCollection:
    """Color each constituent by its subjet's value, and outline and label each subjet."""
    subjet_index, values = ak.to_numpy(result.subjet_index[index]), result.values[index]
    markers = plane.draw(axes, values[subjet_index], norm)
    members = [subjet_index == subjet for subjet in range(subjet_index.max() + 1)]
    margin = 0.035 * plane.limit * _make_ring(12)
    for is_member in members:
        points = (plane.points[is_member, None] + margin).reshape(-1, 2)
        outline = points[ConvexHull(points).vertices]
        axes.fill(*outline.T, facecolor="0.95", edgecolor="0.75", linewidth=0.6, zorder=0)
    # The labels take distinct positions near the frame, with the least total distance.
    centers = np.array([np.average(plane.points[m], 0, plane.pt[m]) for m in members])
    positions = plane.limit * _LABEL_POSITIONS
    covers_constituent = cdist(plane.points, positions).min(axis=0) < 0.2 * plane.limit
    costs = cdist(centers, positions) + covers_constituent * plane.limit
    for subjet, position in zip(*linear_sum_assignment(costs), strict=True):
        axes.annotate(
            f"{subjet + 1}: {values[subjet]:+z.2f}".replace("-", "−"),
            centers[subjet],
            positions[position],
            ha="center",
            va="center",
            fontsize=10,
            path_effects=_OUTLINE,
            arrowprops={"arrowstyle": "-", "color": "0.35", "linewidth": 0.6},
        )
    return markers


def _make_ring(point_count: int) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, point_count, endpoint=False)
    return np.stack([np.cos(angles), np.sin(angles)], axis=1)


def _draw_quarks(axes: Axes, plane: _JetPlane, quarks: np.ndarray) -> None:
    points = plane.project(quarks)
    groups = {"b quark": points[:1], "W quarks": points[1:]} if len(points) == 3 else {}
    for marker, (name, group) in zip(
        "x+", (groups or {"decay quarks": points}).items(), strict=False
    ):
        axes.scatter(
            group[:, 0],
            group[:, 1],
            s=90,
            c="black",
            marker=marker,
            label=name,
            path_effects=_OUTLINE,
        )
    axes.legend(loc="lower center", ncols=2, handletextpad=0.1, borderaxespad=0.1)


def _make_norm(values: np.ndarray) -> Normalize:
    return CenteredNorm(0, max(float(np.abs(values).max()), 1e-6))


def _draw_constituents(
    axes: Axes, plane: _JetPlane, result: ConstituentAttribution, index: int
) -> None:
    values, errors = ak.to_numpy(result.values[index]), ak.to_numpy(result.errors[index])
    markers = plane.draw(axes, values, _make_norm(values))
    add_color_bar([axes], markers, "Shapley value of the constituent", shrink=0.85)
    axes.set_title(f"Constituents, sampled: errors up to {errors.max():.2g}", fontsize="medium")


@apply_style
def plot_event_display(
    result: SubjetAttribution | ConstituentAttribution, index: int = 0
) -> Figure:
    """Plot one jet in η–φ, with constituents sized by pT and colored by their Shapley value.

    Args:
        result: The result of `attribute_subjets` or `attribute_constituents`.
        index: The jet to show.
    """
    if not -len(result.scores) <= index < len(result.scores):
        raise InputError(f"index must be below the jet count {len(result.scores)}, got {index}")
    plane, figure = _JetPlane(result.jets[[index]]), StyledFigure(figsize=_PANEL_SIZE)
    set_heading(
        figure,
        rf"jet {index}: $p_\mathrm{{T}}$ = {plane.jet_pt:.0f} GeV, $m$ = {plane.mass:.0f} GeV, "
        f"score {result.scores[index]:.3g}",
    )
    axes = figure.subplots()
    if isinstance(result, ConstituentAttribution):
        _draw_constituents(axes, plane, result, index)
    else:
        markers = _draw_subjets(axes, plane, result, index, _make_norm(result.values[index]))
        add_color_bar([axes], markers, "Shapley value of the subjet", shrink=0.85)
    return figure


@apply_style
def plot_example_jet(result: SampleAttribution, example: ExampleJet) -> Figure:
    """Plot one of `result.examples`: its subjets for each model, and its constituents."""
    panel_count = len(example.subjets) + (example.constituents is not None)
    figure = create_figure(result.phase_space, _PANEL_SIZE[0] * panel_count, _PANEL_SIZE[1])
    panels = list(figure.subplots(1, panel_count, squeeze=False).flat)
    plane = _JetPlane(example.subjets[0].jets)
    norm = _make_norm(np.concatenate([subjets.values for subjets in example.subjets]))
    for axes, name, subjets in zip(panels, result.model_names, example.subjets, strict=False):
        markers = _draw_subjets(axes, plane, subjets, 0, norm)
        add_color_bar([axes], markers, "Shapley value of the subjet", shrink=0.85)
        title = f"{escape_mathtext(name)}: score {subjets.scores[0]:.3g}"
        axes.set_title(title, fontsize="medium")
    if example.constituents:
        _draw_constituents(panels[-1], plane, example.constituents, 0)
    if len(example.quarks):
        for axes in panels:
            _draw_quarks(axes, plane, example.quarks)
    return figure
