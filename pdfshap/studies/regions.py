"""Flavor × x regions as the players of one game, with one resumable shard for each member."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice

import numpy as np
import pandas as pd

from pdfshap.games.game import Part
from pdfshap.games.joint import JointResult, evaluate_joint_game
from pdfshap.games.perturbation import Perturbation
from pdfshap.studies.plan import LikelihoodCache, Plan, SetPlan
from pdfshap.studies.scan import Band
from pdfshap.studies.scan_tables import list_band_columns
from pdfshap.studies.shards import Arrays, ShardStore
from pdfshap.studies.tables import make_table, split_parts
from pdfshap.studies.tails import MAX_TAIL_SHARE, compute_tail_shares


@dataclass(frozen=True, eq=False)
class JointGames:
    """The games of one set, one for each member. The subsets are the groups, then the data sets."""

    plan: Plan
    set: SetPlan
    results: Sequence[JointResult]

    @property
    def label(self) -> str:
        return self.set.label

    @property
    def _axes(self) -> dict[str, Sequence[object]]:
        return {
            "x": [bump.x for bump in self.set.bumps],
            "data": self.plan.subset_names,
            "player": self.set.sampled.basis.players,
        }

    def to_table(self) -> pd.DataFrame:
        """Return the table of `Regions` for this set."""
        parts = split_parts(np.array([result.values for result in self.results]), axis=1)
        error = np.array([result.errors for result in self.results]).max(axis=1)
        return make_table(
            self.label, {"member": self.set.members, **self._axes}, **parts, error=error
        )

    @cached_property
    def bands(self) -> list[Band]:
        """For each part, φ over the members as [bump, subset, flavor]."""
        values = np.stack([result.values for result in self.results], axis=1)
        errors = np.mean([result.amplitude_errors for result in self.results], axis=0)
        return [
            Band(**vars(self.set.summarize(values[part])), amplitude_error=errors[part])
            for part in Part
        ]

    @cached_property
    def band_table(self) -> pd.DataFrame:
        """`Regions.bands` for this set."""
        set_plan = self.set
        shares = compute_tail_shares(
            set_plan.inputs, set_plan.sampled, set_plan.bumps, self.plan.subsets
        )
        columns = list_band_columns(set_plan, *self.bands)
        return make_table(self.label, self._axes, **columns, tail_share=shares)

    def find_leading_data(self) -> pd.DataFrame:
        """Return the row of `band_table` with the largest direct part, for each player."""
        rows = self.band_table
        rows = rows[rows.data.isin(self.plan.names) & (rows.tail_share <= MAX_TAIL_SHARE)]
        return rows.loc[rows.groupby(["player", "x"], sort=False).direct.idxmax()]


def run_joint_games(plan: Plan, budget: int, store: ShardStore) -> list[JointGames]:
    likelihoods = LikelihoodCache(plan)
    groups = [group.datasets for group in plan.groups]

    def evaluate_shard(task: tuple[SetPlan, int]) -> Arrays:
        set_plan, member = task
        perturbation = Perturbation(set_plan.sampled, set_plan.bumps, plan.rules)
        (game,) = likelihoods.get_likelihood(set_plan).make_games([(perturbation, member)])
        return vars(evaluate_joint_game(game, groups, plan.pole_policy, budget, plan.seed))

    tasks = {
        f"{set_index}-{member:04d}": (set_plan, member)
        for set_index, set_plan in enumerate(plan.sets)
        for member in set_plan.members
    }
    results = (JointResult(**arrays) for arrays in store.compute_shards(evaluate_shard, tasks))
    return [
        JointGames(plan, set_plan, list(islice(results, len(set_plan.members))))
        for set_plan in plan.sets
    ]
