"""The players of the game, and their order and names in a result."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapcore.games.arguments import Groups, Player, find_player_indices, resolve_groups
from shapcore.trees.inputs.schema import FeatureSchema
from shapcore.trees.inputs.table import InputTable


@dataclass(frozen=True)
class ResultColumns:
    """The player of each column of a result, and the column names if there are any."""

    players: np.ndarray
    names: list[str] | None

    def select(self, features: Iterable[str | int] | None) -> ResultColumns:
        """Keep the columns with these names or indices, in this order."""
        if features is None:
            return self
        requested = [features] if isinstance(features, str | int) else features
        available: tuple[Any, ...] = tuple(self.names or range(len(self.players)))
        indices = find_player_indices("features", requested, available)
        return ResultColumns(self.players[indices], self.names and [self.names[k] for k in indices])


def _resolve_aliases(groups: Any, schema: FeatureSchema) -> Any:
    """Return `groups`, or one group or member, with the model's names for the features."""
    match groups:
        case str() if groups not in (schema.user_names or schema.names or ()):
            alias = schema.resolve_alias(groups)
            return alias if alias in (schema.names or ()) else groups
        case Mapping():
            return {name: _resolve_aliases(group, schema) for name, group in groups.items()}
        case Iterable() if not isinstance(groups, str):
            return [_resolve_aliases(item, schema) for item in groups]
    return groups


class FeaturePlayers:
    """The model's features, or groups of them. `indices[k]` is the player of feature k."""

    def __init__(self, schema: FeatureSchema, groups: Groups | None) -> None:
        self.names = schema.user_names or schema.names
        self.indices = np.arange(schema.count)
        self.are_groups = groups is not None
        if groups is not None:
            players: tuple[Player, ...] = tuple(self.names or range(schema.count))
            names, self.indices = resolve_groups(players, _resolve_aliases(groups, schema))
            self.names = [str(name) for name in names]
        self.count = int(self.indices.max()) + 1

    def match_columns(self, table: InputTable) -> ResultColumns:
        """Follow the order of `table`. A column that the model lacks gets the null player."""
        if self.are_groups:
            return ResultColumns(np.arange(self.count), self.names)
        players = np.full(table.column_count, self.count)
        players[table.feature_columns] = self.indices
        return ResultColumns(players, table.names or self.names)

    def extract_data(self, table: InputTable) -> np.ndarray:
        """Return the input value for each column of a result; NaN for a group of several."""
        data = table.to_array()
        if not self.are_groups:
            return data
        _, first_features, sizes = np.unique(self.indices, return_index=True, return_counts=True)
        return np.where(sizes == 1, data[:, table.feature_columns[first_features]], np.nan)
