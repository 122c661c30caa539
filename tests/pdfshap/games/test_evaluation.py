from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

import shapcore
from pdfshap.games.evaluation import evaluate_games
from pdfshap.games.game import Part
from pdfshap.games.perturbation import Bump, Perturbation, SampledPdf
from pdfshap.games.rules import GameRules, PolePolicy
from pdfshap.likelihood.contracted import BATCH_SIZE
from pdfshap.pdfs.bases import BASES, FLAVORS
from shapcore import InputError

ALL = tuple(range(8))
GROUPS = [ALL, (0, 2, 3, 4), (1, 5)]
SUBSETS = (*GROUPS, *((index,) for index in ALL))
EXACT = PolePolicy("exact")


@pytest.mark.parametrize("amplitude_at", ["x", "grid_node"])
@pytest.mark.parametrize(
    ("basis", "bump", "rules"),
    [
        ("flavor", Bump(1e-3, 0.25), GameRules()),
        ("flavor", Bump(0.4, 0.3, scale=8), GameRules()),
        ("flavor", Bump(0.4, 0.3, scale=8), GameRules(clip=False, sum_rules="none")),
        ("evolution", Bump(0.03, 0.6, scale=3), GameRules()),
        ("evolution", Bump(0.4, 0.2, scale=8), GameRules(sum_rules="spectators")),
    ],
)
def test_game_chi2_matches_plain_convolution(
    toy, sampled, coalitions, make_likelihood, compute_plain_chi2, basis, bump, rules, amplitude_at
):
    perturbation = Perturbation(sampled[basis], [bump], replace(rules, amplitude_at=amplitude_at))
    likelihood = make_likelihood(toy, merge_grids=amplitude_at == "x")
    for game in likelihood.make_games([(perturbation, member) for member in (0, 17)]):
        actual = game.compute_chi2(game.predict(coalitions, Part.FULL), SUBSETS)
        expected = compute_plain_chi2(toy, perturbation, game.member, coalitions, SUBSETS)
        np.testing.assert_allclose(actual.swapaxes(1, 2), expected, rtol=1e-10)


@pytest.mark.parametrize(("part", "sum_rules"), [(Part.FULL, "n3fit"), (Part.DIRECT, "none")])
def test_evaluate_games_matches_shapley_values_of_plain_game(
    toy, sampled, make_likelihood, compute_plain_chi2, part, sum_rules
):
    pdf, member = sampled["flavor"], BATCH_SIZE + 1
    perturbations = [Perturbation(pdf, [Bump(x, 0.25)], GameRules()) for x in (0.03, 0.4)]
    results = evaluate_games(make_likelihood(toy), perturbations, range(member + 1), GROUPS, EXACT)
    plain = Perturbation(pdf, [Bump(0.4, 0.25)], GameRules(sum_rules=sum_rules))

    def compute_chi2(coalitions):
        return compute_plain_chi2(toy, plain, member, coalitions, SUBSETS)

    even = shapcore.exact(lambda s: compute_chi2(s).mean(axis=0), 8, interactions=True)
    odd = shapcore.exact(lambda s: np.subtract(*compute_chi2(s)) / 2, 8)
    single = compute_chi2(np.eye(8, dtype=bool)) - even.baseline
    for actual, expected in [
        (results.values, even.values.T),
        (results.odd, odd.values.T),
        (results.pairs, even.interactions[..., 0]),
        (results.single, single.transpose(2, 0, 1)),
    ]:
        np.testing.assert_allclose(actual[1, member, part], expected, rtol=0, atol=1e-8)


def test_drop_removes_dataset_for_all_members_if_last_member_diverges(
    toy, sampled, coalitions, make_likelihood, compute_plain_chi2
):
    perturbation = Perturbation(sampled["flavor"], [Bump(1e-3, 0.25)], GameRules())
    peaks = [compute_plain_chi2(toy, perturbation, m, coalitions, [(0,)]).max() for m in range(4)]
    members, limit = np.argsort(peaks).tolist(), np.sort(peaks)[-2:].mean()
    likelihood = make_likelihood(toy)

    results = evaluate_games(likelihood, [perturbation], members, [ALL], PolePolicy("drop", limit))
    assert results.dropped[0, 0]
    assert np.isnan(results.values[:, :, :, 1]).all()
    kept = tuple(np.flatnonzero(~results.dropped[0]).tolist())
    expected = evaluate_games(likelihood, [perturbation], members, [kept], EXACT)
    np.testing.assert_allclose(results.values[:, :, :, 0], expected.values[:, :, :, 0], atol=1e-9)


def test_zero_denominator_is_dropped_or_raises(toy, sampled, make_likelihood):
    ratio = toy.datasets[5]
    numerator, denominator = ratio.observable.operands
    operands = numerator, replace(denominator, weights=0 * denominator.weights)
    broken = replace(ratio, observable=replace(ratio.observable, operands=operands))
    inputs = replace(toy, datasets=(*toy.datasets[:5], broken, *toy.datasets[6:]))
    perturbation = Perturbation(sampled["flavor"], [Bump(0.03, 0.25)], GameRules())
    arguments = make_likelihood(inputs), [perturbation], [0], [ALL]

    results = evaluate_games(*arguments, PolePolicy("drop", 1e5))
    assert np.flatnonzero(results.dropped).tolist() == [5]
    assert np.isfinite(results.values[:, :, :, 0]).all()
    for policy in EXACT, PolePolicy("linearize"):
        with pytest.raises(InputError, match="normalized: χ² is not finite"):
            evaluate_games(*arguments, policy)


def test_game_chi2_matches_plain_convolution_for_asymmetric_charm(
    toy, starter_set, sampled, coalitions, make_likelihood, compute_plain_chi2
):
    charm_factors = np.where(np.array(FLAVORS) == "c", 1.3, 1)[:, None]
    asymmetric = SimpleNamespace(
        errors=starter_set.errors,
        photon_xf=starter_set.photon_xf,
        xf=lambda x, extrapolate: charm_factors * starter_set.xf(x, extrapolate),
    )
    pdf = SampledPdf(asymmetric, BASES["flavor"], np.r_[toy.x, 0.4])
    assert sampled["flavor"].has_symmetric_charm
    assert not pdf.has_symmetric_charm
    perturbation = Perturbation(pdf, [Bump(0.4, 0.3, scale=8)], GameRules())
    (game,) = make_likelihood(toy, merge_v15=False).make_games([(perturbation, 3)])
    actual = game.compute_chi2(game.predict(coalitions, Part.FULL), SUBSETS)
    expected = compute_plain_chi2(toy, perturbation, 3, coalitions, SUBSETS)
    np.testing.assert_allclose(actual.swapaxes(1, 2), expected, rtol=1e-10)
