from dataclasses import dataclass

import numpy as np
import pytest

from pdfshap.games.perturbation import Bump, Perturbation, SampledPdf
from pdfshap.games.rules import GameRules
from pdfshap.games.sum_rules import GRID
from pdfshap.pdfs.bases import BASES, EVOLUTION, FLAVORS, TO_EVOLUTION

EMPTY, FULL = np.zeros((1, 8), bool), np.ones((1, 8), bool)
UNCONSTRAINED = GameRules(clip=False, sum_rules="none")


def compute_flavors(perturbation, member, grid, coalition):
    """Return x·f[direction, flavor, x]."""
    return np.linalg.solve(TO_EVOLUTION, perturbation.compute_xf(member, grid, coalition)[:, 0])


def test_bump_reaches_band_edges_and_is_gaussian(sampled, starter_set):
    perturbation = Perturbation(sampled["flavor"], [Bump(0.03, 0.2, scale=0.5)], UNCONSTRAINED)
    x = np.array([0.03, 0.03 * 10**0.2])
    members = starter_set.xf(x)
    low, high = np.percentile(members[1:, :, 0], [15.87, 84.13], axis=0)
    band = [np.maximum(high - members[0, :, 0], 0), np.minimum(low - members[0, :, 0], 0)]
    expected = members[7] + 0.5 * np.multiply.outer(band, [1, np.exp(-0.5)])
    np.testing.assert_allclose(compute_flavors(perturbation, 7, x, FULL), expected, atol=1e-13)


def test_charm_player_moves_only_charm_and_anticharm(sampled):
    perturbation = Perturbation(sampled["flavor"], [Bump(0.03, 0.25)], UNCONSTRAINED)
    x, charm = np.array([0.03]), np.arange(8)[None] == 7
    moved, unmoved = (compute_flavors(perturbation, 0, x, s)[0, :, 0] for s in (charm, EMPTY))
    assert np.array(FLAVORS)[abs(moved - unmoved) > 1e-12].tolist() == ["cbar", "c"]


def test_clip_stops_only_non_negative_values_at_zero(sampled):
    pdf, x = sampled["evolution"], GRID[::10]
    unclipped, clipped = (
        Perturbation(pdf, [Bump(0.4, 1, 50)], GameRules(clip, "none")).compute_xf(3, x, FULL)[1, 0]
        for clip in (False, True)
    )
    member = pdf.get_xf(x, 3)
    crosses_zero = (member >= 0) & (unclipped < 0)
    assert crosses_zero.any()
    assert (member < 0).any()
    np.testing.assert_array_equal(clipped, np.where(crosses_zero, 0, unclipped))


@dataclass
class SetWithPhoton:
    """A set with the photon x·γ = 0.02 (1 − x), whose momentum is 0.01."""

    base: object

    def photon_xf(self, x):
        return np.tile(0.02 * (1 - x), (self.errors.member_count, 1))

    def __getattr__(self, name):
        return getattr(self.base, name)


@pytest.mark.parametrize(
    ("basis", "mode"), [("flavor", "n3fit"), ("evolution", "n3fit"), ("evolution", "spectators")]
)
def test_sum_rules_hold_with_photon_for_every_coalition(starter_set, coalitions, basis, mode):
    pdf = SampledPdf(SetWithPhoton(starter_set), BASES[basis], np.array([0.03]))
    perturbation = Perturbation(pdf, [Bump(0.03, 0.25)], GameRules(sum_rules=mode))
    channels = np.moveaxis(perturbation.compute_xf(5, GRID, coalitions), 2, 0)
    xf = dict(zip(EVOLUTION, channels, strict=True))
    np.testing.assert_allclose(np.trapezoid(xf["Sigma"] + xf["g"], GRID), 0.99, rtol=1e-9)
    for name, count in {"V": 3, "V3": 1, "V8": 3, "V15": 3}.items():
        np.testing.assert_allclose(np.trapezoid(xf[name] / GRID, GRID), count, rtol=1e-12)


def test_spectators_differs_only_if_gluon_moves_without_singlet(sampled, coalitions):
    n3fit, spectators = (
        Perturbation(
            sampled["evolution"], [Bump(0.03, 0.25)], GameRules(sum_rules=mode)
        ).compute_factors(5, coalitions)
        for mode in ("n3fit", "spectators")
    )
    gluon_only = coalitions[:, 1] & ~coalitions[:, 0]
    np.testing.assert_array_equal(spectators[..., ~gluon_only], n3fit[..., ~gluon_only])
    assert (spectators[:, 1, gluon_only] == 1).all()
    assert (spectators[0, 0, gluon_only] < spectators[1, 0, gluon_only]).all()


def test_grid_node_takes_band_at_nearest_node_in_linear_x(sampled):
    pdf, grid = sampled["evolution"], np.array([0.01, 0.1])
    rules = GameRules(clip=False, sum_rules="none", amplitude_at="grid_node")
    moved = Perturbation(pdf, [Bump(0.05, 1e6)], rules).compute_xf(0, grid, FULL)[:, 0]
    np.testing.assert_allclose((moved - pdf.get_xf(grid, 0))[..., 1], pdf.compute_amplitudes(0.01))
