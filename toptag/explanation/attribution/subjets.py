"""Exact Shapley values of exclusive kT subjets."""

from dataclasses import dataclass
from functools import partial

import awkward as ak
import numpy as np
import pandas as pd

from shapcore import exact
from shapcore.runtime.execution.pools import map_on_threads
from toptag.explanation.attribution.game import JetGame
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.particles import JetParticles
from toptag.io.records import Constituents
from toptag.jets.clustering import cluster_particles, rank_by_pt

MAX_SUBJETS = 12
_COALITIONS_PER_CHUNK = 8192


@dataclass(frozen=True, repr=False)
class SubjetAttribution:
    """The Shapley values of the subjets of some jets, hardest subjet first.

    A subjet that a small jet lacks has the value 0, and an empty jet has the score 0.

    Attributes:
        scores: The model's score of each jet, [jets].
        values: [jets, subjets]. A row sums to its score.
        interactions: SHAP interaction values, [jets, subjets, subjets]. A pair's effect is halved
            between (i, j) and (j, i), and row i sums to the value of subjet i.
        subjet_index: The subjet of each constituent, in input order, without padding.
        jets: The constituents, with the fields `pt`, `eta` and `phi`.
    """

    scores: np.ndarray
    values: np.ndarray
    interactions: np.ndarray
    subjet_index: ak.Array
    jets: ak.Array

    def to_frame(self) -> pd.DataFrame:
        """Return a row for each jet, with its `score` and the values `subjet_0`, `subjet_1`, ..."""
        columns = {f"subjet_{index}": values for index, values in enumerate(self.values.T)}
        return pd.DataFrame({"score": self.scores, **columns})

    def __repr__(self) -> str:
        return f"<SubjetAttribution: {len(self.values)} jets, {self.values.shape[1]} subjets>"

    def _repr_html_(self) -> str:
        return self.to_frame().to_html(max_rows=10, float_format="{:.3f}".format)


def assign_subjets(jets: Constituents, subjet_count: int) -> np.ndarray:
    """Return each constituent's subjet, numbered by descending pT within its jet.

    In a jet with fewer than `subjet_count` constituents, each is a subjet.
    """
    history = cluster_particles(jets, "kt")
    subjets = history.assign_particles(history.find_exclusive_jets(subjet_count)) % subjet_count
    rows = jets.list_indices()
    return np.where(jets.counts[rows] < subjet_count, rank_by_pt(jets.pt, rows), subjets)


def _solve_games(game: JetGame, subjet_count: int, rows: np.ndarray) -> tuple[np.ndarray, ...]:
    """Return `rows` with their scores, values and interactions."""
    bits = 1 << np.arange(subjet_count)
    codes = np.arange(2**subjet_count)
    # Subjets that a jet lacks are null players, so only coalitions without them are evaluated.
    full_codes = 2 ** np.minimum(game.jets.constituents.counts[rows], subjet_count) - 1
    jet_index, code = np.nonzero((codes > 0) & (codes <= full_codes[:, None]))
    table = np.zeros((len(codes), len(rows)))
    table[code, jet_index] = game.evaluate(rows[jet_index], (code[:, None] & bits) > 0)
    table = np.take_along_axis(table, codes[:, None] & full_codes, axis=0)
    result = exact(lambda coalitions: table[coalitions @ bits], subjet_count, interactions=True)
    assert result.interactions is not None
    return rows, table[-1], result.values.T, result.interactions.transpose(2, 0, 1)


def compute_subjet_attribution(
    model: JetModel, jets: JetParticles, subjet_count: int, thread_count: int = 1
) -> SubjetAttribution:
    model.prepare(jets)
    constituents = jets.constituents
    subjet_index = assign_subjets(constituents, subjet_count)
    game = JetGame(model, jets, subjet_index, "subjets")
    scores = np.zeros(constituents.size)
    values = np.zeros((constituents.size, subjet_count))
    interactions = np.zeros((constituents.size, subjet_count, subjet_count))
    chunk_count = max(thread_count, (constituents.size << subjet_count) // _COALITIONS_PER_CHUNK)
    chunks = [rows for rows in np.array_split(np.arange(len(scores)), chunk_count) if len(rows)]
    for rows, *results in map_on_threads(
        partial(_solve_games, game, subjet_count), chunks, thread_count
    ):
        scores[rows], values[rows], interactions[rows] = results
    subjet_lists = ak.unflatten(subjet_index, constituents.counts)
    kinematics = JetParticles(constituents).to_awkward()
    return SubjetAttribution(scores, values, interactions, subjet_lists, kinematics)
