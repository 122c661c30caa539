"""The games of one set at every x, and their statistics over the members."""

import math
from dataclasses import dataclass, fields
from functools import cached_property
from itertools import batched, islice

import numpy as np

from pdfshap.games.amplitudes import EVEN_WEIGHTS, ODD_WEIGHTS, Amplitudes
from pdfshap.games.evaluation import GameResults, evaluate_games
from pdfshap.games.game import Part
from pdfshap.games.perturbation import Bump, Perturbation
from pdfshap.likelihood.contracted import BATCH_SIZE
from pdfshap.pdfs.uncertainties import Summary
from pdfshap.studies.plan import LikelihoodCache, Plan, SetPlan
from pdfshap.studies.shards import Arrays, ShardStore
from pdfshap.studies.tails import compute_tail_shares

# Shards have several x, as long as that leaves enough of them to run in parallel.
_MIN_X_PER_SHARD, _MIN_SHARD_COUNT = 3, 4


@dataclass(frozen=True, eq=False)
class Band(Summary):
    """A quantity over the members. Without all error members, `std` is 0 and the band is empty."""

    amplitude_error: np.ndarray

    @cached_property
    def total_error(self) -> np.ndarray:
        return np.hypot(self.std, self.amplitude_error)


@dataclass(frozen=True, eq=False)
class Scan:
    """The games of one set. Its subsets of the data are the groups, then the data sets."""

    plan: Plan
    set: SetPlan
    games: GameResults

    @property
    def label(self) -> str:
        return self.set.label

    @property
    def players(self) -> tuple[str, ...]:
        return self.set.sampled.basis.players

    @property
    def dataset_slice(self) -> slice:
        """The positions of the single data sets among the subsets."""
        return slice(len(self.plan.groups), None)

    @cached_property
    def x(self) -> np.ndarray:
        return np.array([bump.x for bump in self.set.bumps])

    @cached_property
    def amplitudes(self) -> Amplitudes:
        plan = self.plan
        return Amplitudes.from_bumps(self.set.sampled, self.set.bumps, plan.rules.clip, plan.seed)

    @cached_property
    def phi(self) -> Band:
        """φ as [x, subset, player]."""
        return self._summarize_values(self.games.values, Part.FULL, EVEN_WEIGHTS)

    @cached_property
    def direct(self) -> Band:
        """The direct part of φ."""
        return self._summarize_values(self.games.values, Part.DIRECT, EVEN_WEIGHTS)

    @cached_property
    def direct_odd(self) -> Band:
        """The direct part of the Shapley values of (v₊ − v₋)/2."""
        return self._summarize_values(self.games.odd, Part.DIRECT, ODD_WEIGHTS)

    @cached_property
    def single(self) -> list[Band]:
        """For each part, Δχ² of the move of one player, [x, subset, direction, player]."""
        return [
            Band(
                **vars(self.summarize(changes)),
                amplitude_error=self.amplitudes.propagate_to_single(changes.mean(axis=1)),
            )
            for changes in np.moveaxis(self.games.single, 2, 0)
        ]

    @cached_property
    def tail_shares(self) -> np.ndarray:
        """The share of each bump's effect that is due to its far tails, [x, subset, player]."""
        subsets = self.plan.subsets
        return compute_tail_shares(self.set.inputs, self.set.sampled, self.set.bumps, subsets)

    @cached_property
    def relative_width(self) -> np.ndarray:
        """Half the PDF's 68% band over its magnitude, [x, player]."""
        xf, player_matrix = self.set.sampled.get_xf(self.x), self.set.sampled.player_matrix
        half_width = player_matrix @ np.mean(self.set.pdf.errors.compute_band(xf), axis=0)
        magnitude = player_matrix @ abs(xf[0])
        return (half_width / np.where(magnitude > 0, magnitude, np.nan)).T

    def summarize(self, values: np.ndarray) -> Summary:
        """Reduce values[x, member, ...] over the members."""
        return self.set.summarize(values.swapaxes(0, 1))

    def _summarize_values(
        self, values: np.ndarray, part: Part, direction_weights: tuple[float, float]
    ) -> Band:
        interactions = self.games.mean_interactions[:, part]
        error = self.amplitudes.propagate_to_values(interactions, direction_weights)
        return Band(**vars(self.summarize(values[:, :, part])), amplitude_error=error)


def run_scans(plan: Plan, store: ShardStore) -> list[Scan]:
    """Evaluate the games of each set. A shard has all members at a few x."""
    likelihoods = LikelihoodCache(plan)
    groups = [group.datasets for group in plan.groups]

    def evaluate_shard(task: tuple[SetPlan, tuple[Bump, ...]]) -> Arrays:
        set_plan, bumps = task
        likelihood = likelihoods.get_likelihood(set_plan)
        perturbations = [Perturbation(set_plan.sampled, [bump], plan.rules) for bump in bumps]
        members = set_plan.members
        return vars(evaluate_games(likelihood, perturbations, members, groups, plan.pole_policy))

    tasks_by_set = [
        [(set_plan, bumps) for bumps in _split_bumps(set_plan, bool(plan.functions))]
        for set_plan in plan.sets
    ]
    tasks = {
        f"{set_index}-{task_index:04d}": task
        for set_index, set_tasks in enumerate(tasks_by_set)
        for task_index, task in enumerate(set_tasks)
    }
    shards = store.compute_shards(evaluate_shard, tasks, plan.functions.values())
    return [
        Scan(plan, set_plan, _concatenate_shards(list(islice(shards, len(set_tasks)))))
        for set_plan, set_tasks in zip(plan.sets, tasks_by_set, strict=True)
    ]


def _split_bumps(set_plan: SetPlan, has_functions: bool) -> list[tuple[Bump, ...]]:
    """Games at several x share the contraction of a member. Users' functions gain nothing by it."""
    max_count = 1 if has_functions else max(_MIN_X_PER_SHARD, BATCH_SIZE // len(set_plan.members))
    x_count = min(max_count, math.ceil(len(set_plan.bumps) / _MIN_SHARD_COUNT))
    return list(batched(set_plan.bumps, x_count, strict=False))


def _concatenate_shards(shards: list[Arrays]) -> GameResults:
    names = (field.name for field in fields(GameResults))
    return GameResults(*(np.concatenate([shard.pop(name) for shard in shards]) for name in names))
