"""The user's value function, wrapped so that the algorithms see validated float64 arrays."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from shapcore.errors import InputError
from shapcore.games.arguments import Groups, Players, parse_players, resolve_groups
from shapcore.games.attribution import Attribution

type ValueFunction = Callable[[np.ndarray], ArrayLike]

# Coalitions per call of the value function, and entries in its argument or result.
MAX_BATCH_SIZE = 4096
MAX_BATCH_ENTRIES = 2**26
MAX_RESULT_ENTRIES = 2**28
# Above this many planned evaluations, the number of games is measured on one coalition first.
MAX_UNCHECKED_EVALUATIONS = 1024


class Game:
    """Maps coalitions bool[k, n] to finite float64[k, games]. A group counts as one player.

    Attributes:
        players: The names of the n players.
        column_count: The number of columns that the value function receives.
        evaluation_count: The number of coalitions evaluated so far.
        shape: The trailing axes of the value function's result, known after the first call.
        epsilon: The machine epsilon of the least precise dtype that it has returned.
    """

    def __init__(
        self, value: ValueFunction, players: Players, groups: Groups | None = None
    ) -> None:
        if not callable(value):
            raise InputError(f"value must be a function of coalitions, not {type(value).__name__}")
        self._value = value
        self.players = parse_players(players)
        self.column_count = len(self.players)
        self._group_indices: np.ndarray | None = None
        if groups is not None:
            self.players, self._group_indices = resolve_groups(self.players, groups)
        self.player_count = len(self.players)
        self.evaluation_count = 0
        self.shape: tuple[int, ...] = ()
        self.epsilon = float(np.finfo(float).eps)
        self._max_games = MAX_RESULT_ENTRIES
        self._planned_evaluations = 0

    @property
    def game_count(self) -> int:
        return int(np.prod(self.shape))

    @property
    def batch_size(self) -> int:
        width = max(self.column_count, self.game_count)
        return max(1, min(MAX_BATCH_SIZE, MAX_BATCH_ENTRIES // width))

    def limit_games(self, max_games: int, planned_evaluations: int, interactions: bool) -> None:
        """Make the first evaluation fail if it has over `max_games` games or too large a result."""
        entries_per_game = self.player_count ** (2 if interactions else 1)
        if entries_per_game > MAX_RESULT_ENTRIES:
            raise InputError(
                f"the interactions of {self.player_count:,} players exceed the limit of "
                f"{MAX_RESULT_ENTRIES:,} result entries; use groups or interactions=False"
            )
        self._max_games = min(max_games, MAX_RESULT_ENTRIES // entries_per_game)
        self._planned_evaluations = planned_evaluations

    def __call__(self, coalitions: np.ndarray) -> np.ndarray:
        needs_check = self._planned_evaluations > MAX_UNCHECKED_EVALUATIONS
        first_size = 1 if needs_check and not self.evaluation_count else self.batch_size
        first = self._evaluate_batch(coalitions[:first_size])
        if len(coalitions) <= first_size:
            return first
        values = np.empty((len(coalitions), first.shape[1]))
        values[:first_size] = first
        for start in range(first_size, len(coalitions), self.batch_size):
            rows = slice(start, start + self.batch_size)
            values[rows] = self._evaluate_batch(coalitions[rows])
        return values

    def build_attribution(
        self,
        baseline: np.ndarray,
        values: np.ndarray,
        interactions: np.ndarray | None,
        errors: np.ndarray | None = None,
        interaction_errors: np.ndarray | None = None,
    ) -> Attribution:
        """Label a result and reshape its last axis to `shape`. Errors default to zero."""

        def restore_shape(array: np.ndarray) -> np.ndarray:
            return array.reshape(array.shape[:-1] + self.shape)

        if errors is None:
            errors = np.zeros(values.shape)
        if interactions is not None and interaction_errors is None:
            interaction_errors = np.zeros(interactions.shape)
        return Attribution(
            self.players,
            restore_shape(values),
            restore_shape(errors),
            restore_shape(baseline.copy())[()],
            self.evaluation_count,
            None if interactions is None else restore_shape(interactions),
            None if interaction_errors is None else restore_shape(interaction_errors),
        )

    def _evaluate_batch(self, coalitions: np.ndarray) -> np.ndarray:
        # Both branches copy, because the value function may keep or overwrite its argument.
        if self._group_indices is None:
            result = self._value(coalitions.copy())
        else:
            result = self._value(coalitions.take(self._group_indices, axis=1))
        try:
            array = np.asarray(result)
        except ValueError as error:
            raise InputError(f"value must return a rectangular array ({error})") from error
        self._check_result(array, len(coalitions))
        if np.ma.isMaskedArray(result):
            array = np.where(np.ma.getmaskarray(result), np.nan, array)
        self.shape = array.shape[1:]
        self.evaluation_count += len(coalitions)
        if array.dtype.kind == "f":
            self.epsilon = max(self.epsilon, float(np.finfo(array.dtype).eps))
        values = array.astype(float, copy=False).reshape(len(coalitions), -1)
        if not np.isfinite(values).all():
            raise InputError(self._describe_non_finite(coalitions, values))
        return values

    def _check_result(self, array: np.ndarray, coalition_count: int) -> None:
        if array.dtype.kind not in "biuf":
            raise InputError(f"value must return real numbers, but returned {array.dtype}")
        game_shape = self.shape if self.evaluation_count else array.shape[1:]
        if array.shape != (coalition_count, *game_shape) or not array.size:
            raise InputError(
                f"value returned shape {array.shape} for {coalition_count} coalitions; return one "
                "row per coalition, with the same games along the other axes in every call"
            )
        game_count = array.size // coalition_count
        if game_count > self._max_games:
            raise InputError(
                f"value returned {game_count:,} games, and the limit is {self._max_games:,} for "
                f"{self.player_count:,} players and {self._planned_evaluations:,} coalitions; "
                "use fewer games per call, or fewer coalitions"
            )

    def _describe_non_finite(self, coalitions: np.ndarray, values: np.ndarray) -> str:
        """Name the smallest coalition with a non-finite value, and its game."""
        rows = np.flatnonzero(~np.isfinite(values).all(axis=1))
        row = rows[coalitions[rows].sum(axis=1).argmin()]
        column = np.isfinite(values[row]).argmin()
        number = "NaN" if np.isnan(values[row, column]) else values[row, column]
        members = ", ".join(str(self.players[i]) for i in np.flatnonzero(coalitions[row]))
        location = f"the coalition {{{members}}}" if members else "the empty coalition"
        if self.shape:
            location += f" in game {[int(i) for i in np.unravel_index(column, self.shape)]}"
        return f"value returned {number} for {location}; it must be finite for every coalition"
