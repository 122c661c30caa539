"""The result of `exact` and `estimate`."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False)
class Attribution:
    """The Shapley values of n players. In shapes, `...` stands for the axes of the games.

    Attributes:
        players: The names, or 0 to n − 1.
        values: Shapley values, [n, ...].
        errors: One standard deviation of the sampling error, [n, ...]; zero if exact, and
            infinite if the sample cannot bound it.
        baseline: v(∅), [...].
        evaluations: The number of coalitions evaluated.
        interactions: SHAP interaction values, [n, n, ...], if requested. A pair's effect is
            halved between (i, j) and (j, i), and the diagonal makes row i sum to `values[i]`.
        interaction_errors: One standard deviation for each entry of `interactions`.
    """

    players: tuple[str | int, ...]
    values: np.ndarray
    errors: np.ndarray
    baseline: np.ndarray
    evaluations: int
    interactions: np.ndarray | None = None
    interaction_errors: np.ndarray | None = None

    def to_frame(self) -> "pd.DataFrame":  # noqa: UP037 (inspect.signature must not evaluate it)
        """Return the columns `player`, `value` and `error`, with a row per player and game.

        Multiple games are identified by a column `game`, or by `game_0`, `game_1`, ... if they lie
        along several axes.
        """
        import pandas as pd

        player, *games = np.indices(self.values.shape).reshape(self.values.ndim, -1)
        axes = ["game"] if len(games) == 1 else [f"game_{axis}" for axis in range(len(games))]
        return pd.DataFrame(
            {
                "player": [self.players[i] for i in player],
                **dict(zip(axes, games, strict=True)),
                "value": self.values.ravel(),
                "error": self.errors.ravel(),
            }
        )


def build_interaction_matrix(values: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Return [n, n, games] from values [n, games] and the entries above the diagonal, by row."""
    n = len(values)
    first, second = np.triu_indices(n, 1)
    matrix = np.zeros((n, *values.shape))
    matrix[first, second] = matrix[second, first] = pairs
    matrix[np.diag_indices(n)] = values - matrix.sum(axis=1)
    return matrix
