"""Exact Shapley values of games with one bump, for every member and every subset of the data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

import shapcore
from pdfshap.data.covariance import Subset, list_subsets
from pdfshap.games.game import Game, GameLikelihood
from pdfshap.games.perturbation import Perturbation
from pdfshap.games.poles import PoleTreatment, find_divergent, find_poles
from pdfshap.games.rules import PolePolicy


@dataclass(frozen=True, eq=False)
class GameResults:
    """The games of some x and members, in units of χ². Subsets that are empty hold NaN.

    Attributes:
        values: φ, the Shapley values of (v₊ + v₋)/2, [x, member, part, subset, player].
        odd: Those of (v₊ − v₋)/2.
        single: Δχ² when one player moves, [x, member, part, subset, direction, player].
        pairs: Interactions in (v₊ + v₋)/2 of subset 0, [x, member, part, player, player].
        mean_interactions: Averaged over members, [x, part, subset, direction, player, player].
        dropped: [x, data set].
        linearized: [x, part, data set].
    """

    values: np.ndarray
    odd: np.ndarray
    single: np.ndarray
    pairs: np.ndarray
    mean_interactions: np.ndarray
    dropped: np.ndarray
    linearized: np.ndarray


def evaluate_games(
    likelihood: GameLikelihood,
    perturbations: Sequence[Perturbation],
    members: Sequence[int],
    groups: Sequence[Subset],
    policy: PolePolicy,
) -> GameResults:
    """Evaluate each perturbation on each member. The subsets are `groups`, then each data set.

    All members of a perturbation get the same treatment of poles: when one of them adds to it, the
    members before it are evaluated again. Members that did so before are therefore evaluated first.
    """
    subsets = list_subsets(groups, len(likelihood.names))
    treatments = dict.fromkeys(perturbations, PoleTreatment())
    ordered_members = sorted(members, key=lambda m: m not in likelihood.members_near_poles)
    requests = [(p, member) for member in ordered_members for p in perturbations]
    effects: dict[tuple[Perturbation, int], np.ndarray] = {}
    applied: dict[tuple[Perturbation, int], PoleTreatment] = {}
    while pending := [(p, m) for p, m in requests if applied.get((p, m)) != treatments[p]]:
        for game in likelihood.make_games(pending):
            request = game.perturbation, game.member
            chi2, treatment = _enumerate_chi2(game, subsets, policy, treatments[game.perturbation])
            divergent = find_divergent(game, chi2, policy)
            if (extended := treatment.add_dropped(divergent)) != treatments[game.perturbation]:
                treatments[game.perturbation] = extended
                likelihood.members_near_poles.add(game.member)
            if not divergent:
                effects[request], applied[request] = _attribute_chi2(game, chi2), treatment
    players = perturbations[0].pdf.basis.players
    by_x = [
        _collect_members(
            np.array([effects.pop((p, m)) for m in members]), players, subsets, treatments[p]
        )
        + treatments[p].to_masks(len(likelihood.names))
        for p in perturbations
    ]
    return GameResults(*map(np.array, zip(*by_x, strict=True)))


@cache
def _list_coalitions(players: tuple[str, ...]) -> tuple[np.ndarray, np.ndarray]:
    """Return all coalitions, and the amount that each player adds to a coalition's index.

    The gluon's bit is the highest: the quarks do not depend on it, so they repeat in each half.
    """
    bits = np.argsort(np.argsort([player == "g" for player in players], kind="stable"))
    return (np.arange(2 ** len(players))[:, None] >> bits & 1).astype(bool), 1 << bits


class _Attributor(NamedTuple):
    """The effects of a game are linear in its values, so one matrix gives them for many games.

    Attributes:
        matrix: [coalition, effect]. The first effects are the values of the single players.
        interaction_indices: The effect that is each entry of the symmetric interactions.
    """

    matrix: np.ndarray
    interaction_indices: np.ndarray


@cache
def _make_attributor(players: tuple[str, ...]) -> _Attributor:
    coalitions, index_steps = _list_coalitions(players)
    unit_games = np.eye(len(coalitions))
    result = shapcore.exact(lambda s: unit_games[s @ index_steps], players, interactions=True)
    assert result.interactions is not None
    first, second = np.triu_indices(len(players))
    indices = np.empty((len(players), len(players)), int)
    indices[first, second] = indices[second, first] = len(players) + np.arange(len(first))
    matrix = np.vstack([unit_games[index_steps], result.interactions[first, second]]).T
    return _Attributor(matrix, indices)


def _enumerate_chi2(
    game: Game, subsets: Sequence[Subset], policy: PolePolicy, treatment: PoleTreatment
) -> tuple[np.ndarray, PoleTreatment]:
    """Return χ²[part, direction, subset, coalition], and `treatment` with this game's poles."""
    coalitions, _ = _list_coalitions(game.players)
    remaining_subsets = treatment.filter_subsets(subsets)
    chi2 = []
    for part in game.parts:
        prediction = game.predict(coalitions, part, is_enumeration=True)
        if policy.method == "linearize":
            treatment = treatment.add_linearized(game, part, find_poles(game, prediction))
        chi2.append(game.compute_chi2(prediction, remaining_subsets, treatment.linearized[part]))
    return np.array(chi2), treatment


def _attribute_chi2(game: Game, chi2: np.ndarray) -> np.ndarray:
    """Return the distinct effects of `_Attributor`, as [part, subset, direction, effect]."""
    effects = (chi2 - chi2[..., :1]).reshape(-1, chi2.shape[-1]) @ _make_attributor(
        game.players
    ).matrix
    by_part = effects.reshape(*chi2.shape[:-1], -1).swapaxes(1, 2)
    return by_part[[0, -1]]  # without sum rules, one game is both parts


def _collect_members(
    effects: np.ndarray,
    players: tuple[str, ...],
    subsets: Sequence[Subset],
    treatment: PoleTreatment,
) -> tuple[np.ndarray, ...]:
    """Return the first five fields of `GameResults` for one x, from effects[member, ...]."""
    is_empty = [not subset for subset in treatment.filter_subsets(subsets)]
    effects[:, :, is_empty] = np.nan
    single = effects[..., : len(players)]
    interactions = effects[..., _make_attributor(players).interaction_indices]
    up, down = np.moveaxis(interactions.sum(axis=-1), -2, 0)
    pairs = interactions[:, :, 0].mean(axis=2)
    return (up + down) / 2, (up - down) / 2, single, pairs, interactions.mean(axis=0)
