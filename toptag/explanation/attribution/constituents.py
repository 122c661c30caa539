"""Sampled Shapley values of single constituents."""

from dataclasses import dataclass

import awkward as ak
import numpy as np

from shapcore import Attribution, estimate
from shapcore.runtime.execution.pools import map_on_threads
from toptag.explanation.attribution.game import JetGame
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.particles import JetParticles

_MIN_EXTRA_COALITIONS = 12  # `estimate` needs this many beyond one for each player


@dataclass(frozen=True, repr=False)
class ConstituentAttribution:
    """The estimated Shapley values of the constituents of some jets, in input order.

    Attributes:
        scores: The model's score of each jet, [jets].
        values: For each jet, the value of each constituent. They sum to its score.
        errors: One standard deviation of each value's sampling error.
        jets: The constituents without padding, with the fields `pt`, `eta` and `phi`.
    """

    scores: np.ndarray
    values: ak.Array
    errors: ak.Array
    jets: ak.Array

    def __repr__(self) -> str:
        return f"<ConstituentAttribution: {len(self.scores)} jets>"


def compute_constituent_attribution(
    model: JetModel, jets: JetParticles, budget: int, seed: int, thread_count: int = 1
) -> ConstituentAttribution:
    """Estimate each jet's values from `budget` coalitions for each of its constituents."""
    model.prepare(jets)
    constituents = jets.constituents
    positions = np.arange(len(constituents.pt)) - constituents.offsets[constituents.list_indices()]
    game = JetGame(model, jets, positions, "constituents")

    def estimate_jet(row: int) -> tuple[int, Attribution]:
        def evaluate(coalitions: np.ndarray) -> np.ndarray:
            values, is_nonempty = np.zeros(len(coalitions)), coalitions.any(axis=1)
            rows = np.full(is_nonempty.sum(), row)
            values[is_nonempty] = game.evaluate(rows, coalitions[is_nonempty])
            return values

        count = int(constituents.counts[row])
        return row, estimate(
            evaluate, count, budget=max(budget * count, count + _MIN_EXTRA_COALITIONS), seed=seed
        )

    values, errors = np.zeros((2, len(positions)))
    nonempty_rows = np.flatnonzero(constituents.counts).tolist()
    for row, result in map_on_threads(estimate_jet, nonempty_rows, thread_count):
        members = slice(*constituents.offsets[row : row + 2])
        values[members], errors[members] = result.values, result.errors
    scores = constituents.sum_by_list(values)
    if ((scores > -1e-9) & (scores < 1 + 1e-9)).all():
        errors = np.where(np.isinf(errors), 1, errors)  # the bound on a value of a probability
    return ConstituentAttribution(
        scores,
        ak.unflatten(values, constituents.counts),
        ak.unflatten(errors, constituents.counts),
        JetParticles(constituents).to_awkward(),
    )
