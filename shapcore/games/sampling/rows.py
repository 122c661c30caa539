"""The rows evaluated so far, and the record of how each could have been targeted."""

import numpy as np
from scipy.special import expit, log_expit

from shapcore.games.coalitions import deduplicate_complement_pairs, hash_complement_pairs
from shapcore.games.game import Game


class EvaluatedRows:
    """A growing set of distinct complement pairs, which starts with the empty coalition.

    Attributes:
        coalitions: The smaller side of each row, bool[rows, n].
        values: The values of that side and of its complement, [rows, 2, games].
        is_targeted: Whether `add_certain` selected the row or `add_tilted` added it.
        is_certain: Whether `add_certain` selected the row.
    """

    def __init__(self, game: Game) -> None:
        self._game = game
        self.coalitions = np.zeros((1, game.player_count), bool)
        self.values = self._evaluate(self.coalitions)
        self.is_targeted = np.zeros(1, bool)
        self.is_certain = np.zeros(1, bool)
        self._tilts: list[tuple[np.ndarray, int]] = []

    def __len__(self) -> int:
        return len(self.coalitions)

    def add(self, coalitions: np.ndarray, targeted: bool = False) -> None:
        """Evaluate and append those `coalitions` that are not present yet."""
        merged = deduplicate_complement_pairs(np.vstack([self.coalitions, coalitions]))
        new = merged[len(self) :]
        if len(new):
            self.coalitions = merged
            self.values = np.vstack([self.values, self._evaluate(new)])
            self.is_targeted = np.append(self.is_targeted, np.full(len(new), targeted))
            self.is_certain = np.append(self.is_certain, np.zeros(len(new), bool))

    def add_certain(self, coalitions: np.ndarray) -> np.ndarray:
        """Include `coalitions` with probability 1, and return their row indices."""
        self.add(coalitions)
        keys = hash_complement_pairs(self.coalitions)
        order = keys.argsort()
        indices = order[keys.searchsorted(hash_complement_pairs(coalitions), sorter=order)]
        self.is_targeted[indices] = self.is_certain[indices] = True
        return indices

    def add_tilted(self, logits: np.ndarray, count: int, rng: np.random.Generator) -> None:
        """Draw `count` coalitions in which player i is present with log-odds `logits[i]`."""
        self.add(rng.random((count, len(logits))) < expit(logits), targeted=True)
        self._tilts.append((logits, count))

    def compute_tilt_probability(self) -> np.ndarray:
        """Return the probability that `add_tilted` includes each row."""
        log_exclusion = np.zeros(len(self))
        for logits, count in self._tilts:
            log_odds = np.einsum("ri,i->r", self.coalitions, logits)
            probability = np.exp(log_expit(-logits).sum() + log_odds)
            probability += np.exp(log_expit(logits).sum() - log_odds)  # of the complement
            log_exclusion += count * np.log1p(-np.minimum(probability, 1 - 1e-12))
        return -np.expm1(log_exclusion)

    def _evaluate(self, coalitions: np.ndarray) -> np.ndarray:
        both_sides = np.stack([coalitions, ~coalitions], axis=1).reshape(-1, coalitions.shape[1])
        return self._game(both_sides).reshape(len(coalitions), 2, -1).copy()
