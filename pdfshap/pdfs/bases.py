"""The flavor and evolution bases of four quarks and the gluon, and their players."""

from dataclasses import dataclass

import numpy as np

FLAVORS = ("cbar", "sbar", "ubar", "dbar", "g", "d", "u", "s", "c")
FLAVOR_IDS = (-4, -3, -2, -1, 21, 1, 2, 3, 4)
BOTTOM_ID, GLUON_ID, PHOTON_ID = 5, 21, 22
EVOLUTION = ("Sigma", "g", "V", "V3", "V8", "V15", "T3", "T8", "T15")
EVOLUTION_IDS = (100, 21, 200, 203, 208, 215, 103, 108, 115)

TO_EVOLUTION = np.array(
    [  # c̄  s̄   ū   d̄  g   d  u   s   c
        [ 1,  1,  1,  1, 0,  1, 1,  1,  1],  # Σ
        [ 0,  0,  0,  0, 1,  0, 0,  0,  0],  # g
        [-1, -1, -1, -1, 0,  1, 1,  1,  1],  # V
        [ 0,  0, -1,  1, 0, -1, 1,  0,  0],  # V3
        [ 0,  2, -1, -1, 0,  1, 1, -2,  0],  # V8
        [ 3, -1, -1, -1, 0,  1, 1,  1, -3],  # V15
        [ 0,  0,  1, -1, 0, -1, 1,  0,  0],  # T3
        [ 0, -2,  1,  1, 0,  1, 1, -2,  0],  # T8
        [-3,  1,  1,  1, 0,  1, 1,  1, -3],  # T15
    ],
    dtype=float,
)  # fmt: skip


@dataclass(frozen=True, eq=False)
class Basis:
    """Nine functions of x, moved by eight players: function i belongs to `player_of[i]`."""

    name: str
    functions: tuple[str, ...]
    players: tuple[str, ...]
    player_of: np.ndarray
    from_flavor: np.ndarray
    to_evolution: np.ndarray

    @property
    def player_weights(self) -> np.ndarray:
        """The matrix [player, function] that gives each player's distribution.

        That is the function of the player's name, or for c+ the sum of its two functions.
        """
        is_named = np.equal.outer(self.players, self.functions)
        is_moved = np.equal.outer(range(len(self.players)), self.player_of)
        return np.where(is_named.any(axis=1, keepdims=True), is_named, is_moved).astype(float)


BASES = {
    "flavor": Basis(
        name="flavor",
        functions=FLAVORS,
        players=("sbar", "ubar", "dbar", "g", "d", "u", "s", "c+"),
        player_of=np.array([7, 0, 1, 2, 3, 4, 5, 6, 7]),
        from_flavor=np.eye(9),
        to_evolution=TO_EVOLUTION,
    ),
    "evolution": Basis(
        name="evolution",
        functions=EVOLUTION,
        players=("Sigma", "g", "V", "V3", "V8", "T3", "T8", "T15"),
        player_of=np.array([0, 1, 2, 3, 4, 2, 5, 6, 7]),
        from_flavor=TO_EVOLUTION,
        to_evolution=np.eye(9),
    ),
}
