from dataclasses import replace

import numpy as np
import pytest

import shapcore
from pdfshap.games.game import Part
from pdfshap.games.joint import evaluate_joint_game
from pdfshap.games.perturbation import Bump, Perturbation
from pdfshap.games.rules import GameRules, PolePolicy
from pdfshap.games.sum_rules import GRID

ALL, POLYNOMIAL = tuple(range(8)), (0, 1, 3)
MEMBER, EXACT = 3, PolePolicy("exact")


def make_perturbation(pdf, x, scale=1.0, **rules):
    return Perturbation(pdf, [Bump(center, 0.4, scale) for center in x], GameRules(**rules))


def select_datasets(inputs, indices):
    names, parts, datasets = (
        tuple(items[index] for index in indices)
        for items in (inputs.covariance.names, inputs.covariance.parts, inputs.datasets)
    )
    covariance = replace(inputs.covariance, names=names, parts=parts)
    return replace(inputs, datasets=datasets, covariance=covariance)


def enumerate_values(game, subset):
    """Return φ[bump, flavor] from all coalitions."""

    def compute_value(coalitions):
        return game.compute_chi2(game.predict(coalitions, Part.FULL), (subset,))[:, 0].mean(axis=0)

    return shapcore.exact(compute_value, game.perturbation.player_count).values.reshape(-1, 8)


@pytest.mark.parametrize("clip", [False, True])
def test_compute_xf_adds_bumps_before_clipping(sampled, clip):
    pdf, x = sampled["flavor"], GRID[::10]
    perturbation = make_perturbation(pdf, [0.03, 0.3, 0.4], scale=6, clip=clip, sum_rules="none")
    coalitions = np.random.default_rng(0).random((40, 3, 8)) < 0.5
    member = pdf.get_xf(x, MEMBER)
    shifts = [
        pdf.compute_amplitudes(bump.x)[..., None] * bump.compute_shape(x)
        for bump in perturbation.bumps
    ]
    unclipped = member + np.einsum("kbf,bdfx->dkfx", coalitions[..., pdf.basis.player_of], shifts)
    crosses_zero = (member >= 0) & (unclipped < 0)
    assert crosses_zero.any()
    expected = pdf.basis.to_evolution @ np.where(clip & crosses_zero, 0, unclipped)
    actual = perturbation.compute_xf(MEMBER, x, coalitions.reshape(40, -1))
    np.testing.assert_allclose(actual, expected, atol=1e-12)


@pytest.mark.parametrize("sum_rules", ["n3fit", "spectators"])
def test_players_at_one_x_give_single_bump_pdfs(sampled, coalitions, sum_rules):
    joint, single = (
        make_perturbation(sampled["evolution"], x, scale=4, sum_rules=sum_rules)
        for x in ([1e-3, 0.4], [0.4])
    )
    at_second_x, x = np.hstack([np.zeros_like(coalitions), coalitions]), GRID[::50]
    expected = single.compute_xf(MEMBER, x, coalitions)
    np.testing.assert_allclose(joint.compute_xf(MEMBER, x, at_second_x), expected, atol=1e-12)


@pytest.mark.parametrize("clip", [False, True])
def test_joint_chi2_matches_plain_convolution(
    toy, sampled, make_likelihood, compute_plain_chi2, clip
):
    perturbation = make_perturbation(sampled["flavor"], [1e-3, 0.03, 0.3, 0.4], 4, clip=clip)
    coalitions, subsets = np.random.default_rng(1).random((31, 32)) < 0.5, (ALL, POLYNOMIAL)
    (game,) = make_likelihood(toy).make_games([(perturbation, MEMBER)])
    actual = game.compute_chi2(game.predict(coalitions, Part.FULL), subsets).swapaxes(1, 2)
    expected = compute_plain_chi2(toy, perturbation, MEMBER, coalitions, subsets)
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


@pytest.mark.parametrize(("datasets", "coalition_count"), [((0, 1), 137), (POLYNOMIAL, 2517)])
def test_polynomial_game_matches_enumeration_at_16_players(
    toy, sampled, make_likelihood, datasets, coalition_count
):
    perturbation = make_perturbation(sampled["flavor"], [0.03, 0.4], clip=False, sum_rules="none")
    (game,) = make_likelihood(select_datasets(toy, datasets)).make_games([(perturbation, MEMBER)])
    subset = tuple(range(len(datasets)))
    result = evaluate_joint_game(game, [subset], EXACT, budget=100, seed=0)
    assert coalition_count <= result.evaluations <= coalition_count + 64
    assert not result.errors.any()
    expected = enumerate_values(game, subset)
    np.testing.assert_allclose(result.values[Part.FULL, :, 0], expected, rtol=0, atol=1e-8)


def test_sampled_game_matches_enumeration_within_errors(toy, sampled, make_likelihood):
    perturbation = make_perturbation(sampled["flavor"], [0.03, 0.4], scale=2)
    (game,) = make_likelihood(toy).make_games([(perturbation, MEMBER)])
    result = evaluate_joint_game(game, [ALL], EXACT, budget=1000, seed=0)
    expected = enumerate_values(game, ALL)
    values, errors = result.values[Part.FULL, :, 0], result.errors[Part.FULL, :, 0]
    assert result.evaluations <= 1000
    assert 0 < errors.max() < 0.01 * abs(expected).max()
    assert 0.2 < np.sqrt(np.mean(((values - expected) / errors) ** 2)) < 2


def test_drop_removes_divergent_dataset_from_whole_game(toy, sampled, make_likelihood):
    perturbation = make_perturbation(sampled["flavor"], [0.03], 0.1, clip=False, sum_rules="none")
    (game,) = make_likelihood(select_datasets(toy, POLYNOMIAL)).make_games([(perturbation, MEMBER)])
    result = evaluate_joint_game(game, [(0, 1, 2)], PolePolicy("drop", 200), budget=100, seed=0)
    assert result.dropped.tolist() == [True, False, False]
    assert np.isnan(result.values[:, :, 1]).all()
    expected = enumerate_values(game, (1, 2))
    np.testing.assert_allclose(result.values[Part.FULL, :, 0], expected, atol=1e-8)
