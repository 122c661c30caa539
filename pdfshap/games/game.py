"""The value function of one game: χ² of a member's perturbed PDFs, with and without sum rules."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache, partial

import numpy as np

from pdfshap.data.covariance import Subset
from pdfshap.games.functions import Likelihood, evaluate_functions
from pdfshap.games.perturbation import DIRECTIONS, Perturbation
from pdfshap.likelihood.contracted import ContractedLikelihood, Contraction


class Part(IntEnum):
    """The game with the configured sum rules, and the direct one, in which none is restored."""

    FULL = 0
    DIRECT = 1


@dataclass(frozen=True, eq=False)
class GameLikelihood:
    """The sources of χ². `names` lists the data sets of `tables`, and then the `functions`.

    `members_near_poles` collects the members whose games have changed the treatment of poles.
    """

    names: Sequence[str]
    tables: ContractedLikelihood | None
    functions: Mapping[str, Likelihood] = field(default_factory=dict)
    members_near_poles: set[int] = field(default_factory=set, init=False)

    def make_games(self, requests: Sequence[tuple[Perturbation, int]]) -> Iterator[Game]:
        """Yield the game of each perturbation and member. They are contracted in batches."""
        if not self.tables:
            return (Game(self, *request, None) for request in requests)
        grids, omit_v15 = self.tables.grids, self.tables.merges_v15
        contractions = self.tables.contract(p.make_span(m, grids, omit_v15) for p, m in requests)
        return (
            Game(self, *request, contraction)
            for request, contraction in zip(requests, contractions, strict=True)
        )


@dataclass(frozen=True, eq=False)
class Prediction:
    """The perturbed PDFs of some coalitions, of which the first is empty.

    Attributes:
        coefficients: [basis PDF, coalition] for each direction; empty without FK tables.
        rows: The numerators and denominators [row, coalition] for each direction, likewise.
    """

    coalitions: np.ndarray
    part: Part
    coefficients: Sequence[np.ndarray] = ()
    rows: Sequence[np.ndarray] = ()


@dataclass(frozen=True, eq=False)
class Game:
    """One perturbation of one member."""

    likelihood: GameLikelihood
    perturbation: Perturbation
    member: int
    contraction: Contraction | None

    @property
    def players(self) -> tuple[str, ...]:
        return self.perturbation.pdf.basis.players

    @property
    def parts(self) -> list[Part]:
        """The parts that differ. Without sum rules, the full game is the direct one."""
        return [Part.DIRECT] if self.perturbation.rules.sum_rules == "none" else list(Part)

    def predict(
        self, coalitions: np.ndarray, part: Part, is_enumeration: bool = False
    ) -> Prediction:
        """Return the predictions.

        `is_enumeration` states that `coalitions` are all those of one bump, with one bit of their
        index for each player. That speeds up the direct part.
        """
        if not self.contraction:
            return Prediction(coalitions, part)
        factors = None
        if part == Part.FULL:
            factors = self.perturbation.compute_factors(self.member, coalitions)
        moves = self.perturbation.select_moves(coalitions)
        coefficients = list(self.contraction.span.compute_coefficients(moves, factors))
        is_linear = is_enumeration and factors is None
        rows = [self.contraction.compute_rows(c, is_linear) for c in coefficients]
        return Prediction(coalitions, part, coefficients, rows)

    def compute_chi2(
        self, prediction: Prediction, subsets: tuple[Subset, ...], linearized: Collection[int] = ()
    ) -> np.ndarray:
        """Return χ²[direction, subset, coalition].

        The ratios of the data sets `linearized` are expanded to first order in `prediction`.
        """
        tables, functions = self.likelihood.tables, self.likelihood.functions
        first_function = len(self.likelihood.names) - len(functions)
        chi2 = np.zeros((len(DIRECTIONS), len(subsets), len(prediction.coalitions)))
        if tables and self.contraction:
            table_subsets = _truncate_subsets(subsets, first_function)
            for direction, rows in enumerate(prediction.rows):
                tables.linearize_ratios(rows, linearized)
                chi2[direction] = tables.compute_chi2(
                    self.contraction, rows, prediction.coefficients[direction], table_subsets
                )
        if functions:
            compute_xf = partial(
                self.perturbation.compute_xf,
                self.member,
                coalitions=prediction.coalitions,
                restore_sum_rules=prediction.part == Part.FULL,
            )
            q0, shape = self.perturbation.pdf.set.q0, chi2[:, 0].shape
            by_function = evaluate_functions(functions, q0, compute_xf, shape)
            for index, values in enumerate(by_function, start=first_function):
                chi2[:, [index in subset for subset in subsets]] += values[:, None]
        return chi2


@cache
def _truncate_subsets(subsets: tuple[Subset, ...], stop: int) -> tuple[Subset, ...]:
    return tuple(tuple(index for index in subset if index < stop) for subset in subsets)
