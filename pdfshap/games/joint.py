"""One game in which each flavor has a bump at each of several x, and every bump is a player."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

import shapcore
from pdfshap.data.covariance import Subset, list_subsets
from pdfshap.games.amplitudes import EVEN_WEIGHTS, Amplitudes
from pdfshap.games.game import Game, Part
from pdfshap.games.perturbation import Perturbation
from pdfshap.games.poles import PoleTreatment, find_divergent, find_poles
from pdfshap.games.rules import PolePolicy

# With the empty coalition, this many fill whole SIMD vectors and stay in the cache.
_CHUNK_SIZE = 255

# Maps coalitions[k, player] to χ²[k, part, direction, subset].
type Chi2Function = Callable[[np.ndarray], np.ndarray]


@dataclass(frozen=True, eq=False)
class JointResult:
    """The game of one member, in units of χ². Subsets that are empty hold NaN.

    Attributes:
        values: φ as [part, bump, subset, flavor].
        errors: One sigma of its sampling error.
        amplitude_errors: Its error from the finite sample that sets the bumps' amplitudes.
        dropped: [data set].
        linearized: [part, data set].
        evaluations: The number of coalitions that were evaluated.
    """

    values: np.ndarray
    errors: np.ndarray
    amplitude_errors: np.ndarray
    dropped: np.ndarray
    linearized: np.ndarray
    evaluations: int


class _Chi2OverflowError(Exception):
    """Stops an attribution, which must be repeated without `datasets`."""

    def __init__(self, datasets: frozenset[int]) -> None:
        self.datasets = datasets


def evaluate_joint_game(
    game: Game, groups: Sequence[Subset], policy: PolePolicy, budget: int, seed: int
) -> JointResult:
    """Return exact values if χ² is a polynomial in the players, and else sampled ones.

    The subsets are `groups`, then each data set.
    """
    dataset_count, player_count = len(game.likelihood.names), game.perturbation.player_count
    subsets = list_subsets(groups, dataset_count)
    treatment = PoleTreatment()
    if policy.method == "linearize":
        empty_and_single = np.eye(player_count + 1, player_count, -1, dtype=bool)
        for part in game.parts:
            poles = find_poles(game, game.predict(empty_and_single, part), add_falls=True)
            treatment = treatment.add_linearized(game, part, poles)
    while True:
        remaining_subsets = treatment.filter_subsets(subsets)
        compute_chi2 = partial(_compute_chi2, game, remaining_subsets, policy, treatment)
        degree = _find_degree(game, remaining_subsets[0])
        try:
            result = _attribute_mean(compute_chi2, player_count, degree, budget, seed)
            amplitude_errors = _compute_amplitude_errors(compute_chi2, game.perturbation, seed)
            break
        except _Chi2OverflowError as error:
            treatment = treatment.add_dropped(error.datasets)
    is_empty = [not subset for subset in remaining_subsets]
    shape = len(game.perturbation.bumps), -1, len(game.parts), len(subsets)
    values, errors, amplitude_errors = (
        np.where(is_empty, np.nan, array).reshape(shape).transpose(2, 0, 3, 1)[[Part.FULL, -1]]
        for array in (result.values, result.errors, amplitude_errors)
    )
    masks = treatment.to_masks(dataset_count)
    return JointResult(values, errors, amplitude_errors, *masks, result.evaluations)


def _attribute_mean(
    compute_chi2: Chi2Function, player_count: int, degree: int | None, budget: int, seed: int
) -> shapcore.Attribution:
    """Return the Shapley values of (v₊ + v₋)/2, as [player, part, subset]."""

    def compute_mean(coalitions: np.ndarray) -> np.ndarray:
        return compute_chi2(coalitions).mean(axis=2)

    if degree:
        return shapcore.exact(compute_mean, player_count, degree=degree)
    return shapcore.estimate(compute_mean, player_count, budget=budget, seed=seed)


def _compute_amplitude_errors(
    compute_chi2: Chi2Function, perturbation: Perturbation, seed: int
) -> np.ndarray:
    """Return errors[player, part, subset], from the interactions of the pairs on their own."""
    count = perturbation.player_count
    first, second = np.triu_indices(count)
    singletons = np.eye(count, dtype=bool)
    chi2 = compute_chi2(np.pad(singletons[first] | singletons[second], [(1, 0), (0, 0)]))
    changes = np.empty((count, count, *chi2.shape[1:]))
    changes[first, second] = changes[second, first] = chi2[1:] - chi2[0]
    single = changes[singletons]
    interactions = (changes - single - single[:, None]) / 2
    interactions[singletons] = single
    clip = perturbation.rules.clip
    amplitudes = Amplitudes.from_bumps(perturbation.pdf, perturbation.bumps, clip, seed)
    errors = [
        amplitudes.merge_bumps().propagate_to_values(of_part[None], EVEN_WEIGHTS)[0]
        for of_part in interactions.transpose(2, 4, 3, 0, 1)
    ]
    return np.transpose(errors, (2, 0, 1))


def _compute_chi2(
    game: Game,
    subsets: tuple[Subset, ...],
    policy: PolePolicy,
    treatment: PoleTreatment,
    coalitions: np.ndarray,
) -> np.ndarray:
    values = []
    for start in range(0, len(coalitions), _CHUNK_SIZE):
        chunk = np.pad(coalitions[start : start + _CHUNK_SIZE], [(1, 0), (0, 0)])
        chi2 = np.array([
            game.compute_chi2(game.predict(chunk, part), subsets, treatment.linearized[part])
            for part in game.parts
        ])  # fmt: skip
        if divergent := find_divergent(game, chi2, policy):
            raise _Chi2OverflowError(divergent)
        values.append(np.moveaxis(chi2[..., 1:], -1, 0))
    return np.concatenate(values)


def _find_degree(game: Game, datasets: Subset) -> int | None:
    rules, tables = game.perturbation.rules, game.likelihood.tables
    if rules.clip or rules.sum_rules != "none" or game.likelihood.functions or not tables:
        return None
    return tables.find_degree(datasets)
