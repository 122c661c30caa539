"""The beta integrals that are the Shapley weights of the interventional game.

For one row and one background row, a leaf is reached by the coalitions that contain each player
whose tests the background row fails (a of them) and no player whose tests the row fails (b of
them). If both rows fail one player, the leaf is unreachable. Otherwise its multilinear extension is
tᵃ (1 − t)ᵇ, and values and pairs are integrals of its derivatives.
"""

from functools import cache

import numpy as np


@cache
def compute_beta_integrals(max_power: int) -> np.ndarray:
    """Return ∫ tᵃ (1 − t)ᵇ dt at [a + 2, b + 2], with zeros for the powers −2 and −1."""
    beta, powers = np.zeros((max_power + 3, max_power + 3)), np.arange(max_power + 1)
    beta[2, 2:] = 1 / (powers + 1)
    for a in range(1, max_power + 1):
        beta[a + 2, 2:] = beta[a + 1, 2:] * a / (a + powers + 1)
    return beta
