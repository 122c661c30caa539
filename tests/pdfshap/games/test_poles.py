from dataclasses import replace

import numpy as np
import pytest

import pdfshap
import shapcore
from pdfshap.games.evaluation import evaluate_games
from pdfshap.games.game import Part
from pdfshap.games.perturbation import Bump, Perturbation
from pdfshap.games.poles import MAX_DENOMINATOR_FALL
from pdfshap.games.rules import GameRules, PolePolicy
from pdfshap.likelihood.plain import PlainLikelihood

DYE906 = "DYE906_Z0_120GEV_DW_PDXSECRATIO"
SCAN = np.geomspace(1e-4, 0.9, 50)
RATIO = 2


def make_perturbation(sampled, scale):
    return Perturbation(sampled["flavor"], [Bump(0.03, 0.5, scale)], GameRules(False, "none"))


def find_critical_scale(toy, sampled, coalitions, member):
    """Return the scale at which a coalition removes the largest allowed part of a denominator."""
    table = toy.datasets[RATIO].observable.operands[1]
    values = table.convolve(make_perturbation(sampled, 1).compute_xf(member, table.x, coalitions))
    return MAX_DENOMINATOR_FALL / (1 - values / values[:, :1]).max()


@pytest.mark.parametrize(("margin", "is_linearized"), [(0.99, False), (1.01, True)])
def test_ratio_is_linearized_if_coalition_removes_half_of_denominator(
    toy, sampled, coalitions, make_likelihood, margin, is_linearized
):
    scale = margin * find_critical_scale(toy, sampled, coalitions, 0)
    perturbations = [make_perturbation(sampled, scale)]
    results = evaluate_games(make_likelihood(toy), perturbations, [0], [(0,)], PolePolicy())
    assert (results.linearized[0, :, RATIO] == is_linearized).all()
    assert not results.linearized[..., [0, 1, 3, 7]].any()
    assert not results.dropped.any()


def test_pole_of_last_member_linearizes_ratio_for_all_members(
    toy, sampled, coalitions, make_likelihood
):
    scales = {member: find_critical_scale(toy, sampled, coalitions, member) for member in (1, 2)}
    first, last = sorted(scales, key=scales.get, reverse=True)
    perturbation = make_perturbation(sampled, np.mean(list(scales.values())))
    likelihood = make_likelihood(toy)
    results = evaluate_games(likelihood, [perturbation], [first, last], [(RATIO,)], PolePolicy())

    def compute_linearized_chi2(coalitions):
        """Differentiate the exact predictions numerically."""
        tiny = replace(perturbation, bumps=[replace(perturbation.bumps[0], scale=1e-4)])
        rows = np.pad(coalitions, [(1, 0), (0, 0)])
        exact = toy.convolve_on_grids(lambda grid: tiny.compute_xf(first, grid, rows))
        linear = exact[:, :1] + (exact[:, 1:] - exact[:, :1]) * perturbation.bumps[0].scale / 1e-4
        return PlainLikelihood(toy).compute_chi2(linear, [(RATIO,)]).mean(axis=0)[:, 0]

    expected = shapcore.exact(compute_linearized_chi2, 8).values
    np.testing.assert_allclose(results.values[0, 0, Part.FULL, 0], expected, rtol=1e-3)


@pytest.fixture(scope="module")
def drell_yan(reference_settings):
    entries = reference_settings["dataset_inputs"]
    entries = [entry for entry in entries if entry["dataset"].startswith(("DYE906", "NMC"))]
    keys = {"pdf": "nnpdf40-like", "dataset_inputs": entries, "members": "replicas"}
    return reference_settings | keys | {"x": [3e-4, 0.02, SCAN[44]]}


def test_default_keeps_dye906_without_spikes(drell_yan):
    study = pdfshap.run(drell_yan)
    exact = pdfshap.run(drell_yan | {"drop_above": None})
    assert exact.table.value.abs().max() > 1e4
    assert study.table.value.abs().max() < 100
    assert len(study.table) == len(exact.table)
    assert set(study.near_pole.data) == {DYE906}
    assert study.dropped.empty
    is_other = study.table.data.str.startswith("NMC")
    np.testing.assert_allclose(study.table.value[is_other], exact.table.value[is_other], atol=1e-9)


def test_constraints_do_not_rank_dye906_by_its_sum_rule_part(drell_yan):
    ranking = pdfshap.run(drell_yan | {"members": "central"}).constraints("u", 3e-4)
    row = ranking.set_index("data").loc[DYE906]
    assert row["median"] == ranking["median"].max()
    assert abs(row.direct) < 1e-6


def test_drop_removes_dye906_where_its_chi2_diverges(drell_yan):
    study = pdfshap.run(drell_yan | {"poles": "drop", "x": SCAN[44]})
    assert study.dropped.data.tolist() == [DYE906]
    assert DYE906 not in set(study.table.data)
    assert study.near_pole.empty
