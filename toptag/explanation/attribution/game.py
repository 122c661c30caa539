"""The game whose players are parts of a jet.

v(S) is the score of the jet made of the constituents of S, with their momenta scaled so that the
scalar pT sum is that of the whole jet, and v(∅) = 0. Without the rescaling, removing a hard subjet
takes a network far outside the pT range of its training.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from shapcore.errors import InputError
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.particles import JetParticles
from toptag.jets.geometry import compute_delta_r

_PARTICLES_PER_CALL = 400_000  # of whole jets, before a coalition selects some


@dataclass(frozen=True)
class JetGame:
    """The games of `model` on `jets`. Constituent i belongs to the player `player_index[i]`."""

    model: JetModel
    jets: JetParticles
    player_index: np.ndarray
    player_noun: str

    def evaluate(self, rows: np.ndarray, coalitions: np.ndarray) -> np.ndarray:
        """Return v of the non-empty `coalitions` bool[k, players] of the jets `rows` int[k]."""
        calls = np.cumsum(self.jets.constituents.counts[rows]) // _PARTICLES_PER_CALL
        values = np.empty(len(rows))
        for call in np.unique(calls):
            selected = calls == call
            values[selected] = self.model.compute_scores(
                self._build_jets(rows[selected], coalitions[selected])
            )
        if not np.isfinite(values).all():
            index = int(np.isfinite(values).argmin())
            location = self._make_locator(rows, coalitions)(index)
            raise InputError(
                f"{self.model.name} returned {values[index]} for {location}; "
                "the model must give a finite score to every part of a jet"
            )
        return values

    def _make_locator(self, rows: np.ndarray, coalitions: np.ndarray) -> Callable[[int], str]:
        def locate(index: int) -> str:
            players = np.flatnonzero(coalitions[index]).tolist()
            return (
                f"{self.jets.locate(int(rows[index]))}, coalition of {self.player_noun} {players}"
            )

        return locate

    def _build_jets(self, rows: np.ndarray, coalitions: np.ndarray) -> JetParticles:
        copies = self.jets.take(rows)
        members, _ = self.jets.constituents.find_members(rows)
        is_kept = coalitions[copies.constituents.list_indices(), self.player_index[members]]
        is_flow_kept = np.empty(0, bool)
        if self.jets.flow and copies.flow:
            members, _ = self.jets.flow.candidates.find_members(rows)
            candidate_rows = copies.flow.candidates.list_indices()
            is_flow_kept = coalitions[candidate_rows, self._flow_player_index[members]]
        parts = copies.filter_and_rescale(is_kept, is_flow_kept)
        locate = self._make_locator(rows, coalitions)
        return JetParticles(parts.constituents, parts.attributes, parts.flow, locate)

    @cached_property
    def _flow_player_index(self) -> np.ndarray:
        """The player of each particle-flow candidate, which is that of the nearest constituent."""
        assert self.jets.flow is not None
        candidates, constituents = self.jets.flow.candidates, self.jets.constituents
        players = np.zeros(len(candidates.pt), int)
        for row in np.flatnonzero(constituents.counts):
            flow, members = (slice(*c.offsets[row : row + 2]) for c in (candidates, constituents))
            distances = compute_delta_r(
                candidates.eta[flow, None],
                candidates.phi[flow, None],
                constituents.eta[members],
                constituents.phi[members],
            )
            players[flow] = self.player_index[members][distances.argmin(axis=1)]
        return players
