"""The variance games of FK tables and of users' functions."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from pdfshap.games.functions import Pdf
from pdfshap.pdfs.bases import Basis
from pdfshap.studies.variance_game import VarianceGame
from pdfshap.theory.fk_tables import FkTable, Observable
from shapcore.errors import InputError

_POINTS_PER_GAME = 16  # bounds the memory of a batch of coalitions
# Enough for 40 players of a hadronic table, and for 16 players of a ratio.
_MAX_EXACT_COALITIONS = 2**17 - 1

type ObservableFunction = Callable[[Pdf], ArrayLike]


@dataclass(frozen=True, eq=False)
class RegionalPlayers:
    """The players of `basis` in each region between `x_edges`, with the region running fastest.

    `get_xf(x)` returns the set's x·f[member, flavor, x].
    """

    basis: Basis
    x_edges: Sequence[float]
    get_xf: Callable[[np.ndarray], np.ndarray]

    @property
    def count(self) -> int:
        return len(self.basis.players) * (len(self.x_edges) + 1)

    def split_members(self, x: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return central[function, x], differences[member, function, x], player[function, x]."""
        xf = self.basis.from_flavor @ self.get_xf(x)
        regions = np.searchsorted(self.x_edges, x, side="right")
        players = self.basis.player_of[:, None] * (len(self.x_edges) + 1) + regions
        return xf[0], xf - xf[0], players


@dataclass(frozen=True, eq=False)
class _Polynomial:
    """A table's value as a function of the coalition.

    It is `central[point]`, plus `coefficients[term, member, point]` for each term whose two
    players, `terms[0][term]` and `terms[1][term]`, are in the coalition.
    """

    central: np.ndarray
    terms: tuple[np.ndarray, ...]
    coefficients: np.ndarray


def _expand_table(table: FkTable, rows: slice, players: RegionalPlayers) -> _Polynomial:
    """Expand the points `rows` of a table around the central member. A cell is (function, x)."""
    central, differences, owners = players.split_members(table.x)
    central, owners = central.ravel(), owners.ravel()
    differences = differences.reshape(len(differences), -1)
    weights = table.weights if len(table.weights) == 1 else table.weights[rows]
    legs = players.basis.to_evolution[table.channels.T]  # [leg, channel, function]
    is_owner = np.eye(players.count)[owners]  # [cell, player]
    if len(legs) == 1:
        gradient = np.einsum("pcx,cf->pfx", weights, legs[0]).reshape(len(weights), -1)
        linear = (gradient[:, None] * differences) @ is_owner
        return _Polynomial(gradient @ central, (np.arange(players.count),) * 2, linear.T)

    form = np.einsum("pcxy,cf,cg->pfxgy", weights, *legs, optimize=True)
    form = form.reshape(len(weights), len(central), len(central))
    form = form + form.swapaxes(1, 2)  # twice the symmetric part: the Hessian
    gradient = form @ central
    coefficients = []
    for player in range(players.count):
        cells = owners == player
        cross = (differences[:, cells] @ form[:, cells] * differences) @ is_owner[:, player:]
        cross[..., 0] = cross[..., 0] / 2 + gradient[:, cells] @ differences[:, cells].T
        coefficients.append(cross.T)
    terms = np.triu_indices(players.count)
    return _Polynomial(gradient @ central / 2, terms, np.concatenate(coefficients))


def _build_table_game(
    observable: Observable, rows: slice, players: RegionalPlayers
) -> VarianceGame:
    polynomials = [_expand_table(table, rows, players) for table in observable.operands]
    (first, second), shape = polynomials[0].terms, polynomials[0].coefficients.shape
    is_ratio = observable.denominator is not None
    factors = np.array([observable.numerator, *([observable.denominator] if is_ratio else [])])
    # The first axis of both is the numerator and, for a ratio, the denominator.
    centrals = factors @ np.broadcast_arrays(*(part.central for part in polynomials))
    coefficients = np.tensordot(
        factors, np.broadcast_arrays(*(part.coefficients for part in polynomials)), 1
    ).reshape(len(factors), len(first), -1)
    is_used = coefficients.any(axis=(0, 2))
    first, second, coefficients = first[is_used], second[is_used], coefficients[:, is_used]
    central = centrals[0] / centrals[1] if is_ratio else centrals[0]

    def compute_deviations(coalitions: np.ndarray) -> np.ndarray:
        has_term = sparse.csr_array(coalitions[:, first] & coalitions[:, second], dtype=float)
        changes = [(has_term @ side).reshape(-1, *shape[1:]) for side in coefficients]
        if not is_ratio:
            return changes[0]
        return (changes[0] - central * changes[1]) / (centrals[1] + changes[1])

    degree = None if is_ratio else observable.operands[0].channels.shape[1]
    return VarianceGame(central, compute_deviations, players.count, degree, _MAX_EXACT_COALITIONS)


def build_table_games(observable: Observable, players: RegionalPlayers) -> Iterator[VarianceGame]:
    """Yield the games of consecutive points of `observable`."""
    for start in range(0, observable.point_count, _POINTS_PER_GAME):
        yield _build_table_game(observable, slice(start, start + _POINTS_PER_GAME), players)


def _call_function(
    name: str, function: ObservableFunction, pdf: Pdf, size: int | None
) -> np.ndarray:
    result = function(pdf)
    values = np.ravel(result)
    is_valid = values.dtype.kind in "iuf" and values.size and values.size == (size or values.size)
    if not is_valid or not np.isfinite(values).all():
        raise InputError(
            f"observables[{name!r}] returned {result!r:.40}; "
            "return a finite number, or an array of them of constant length"
        )
    return values.astype(float)


def build_function_game(
    name: str, function: ObservableFunction, q0: float, players: RegionalPlayers, member_count: int
) -> VarianceGame:
    """Return the game of a function, which is called for each member and coalition."""
    split_members = lru_cache(256)(lambda x: players.split_members(np.frombuffer(x)))

    def mix_members(coalition: np.ndarray, x: bytes) -> np.ndarray:
        central, differences, owners = split_members(x)
        return players.basis.to_evolution @ (central + differences * coalition[owners])

    def predict_members(coalition: np.ndarray, count: int, size: int | None) -> list[np.ndarray]:
        get_xf = lru_cache(256)(partial(mix_members, coalition))
        return [_call_function(name, function, Pdf(q0, get_xf, (m,)), size) for m in range(count)]

    (central,) = predict_members(np.zeros(players.count, dtype=bool), 1, None)

    def compute_deviations(coalitions: np.ndarray) -> np.ndarray:
        values = [predict_members(row, member_count, len(central)) for row in coalitions]
        return np.array(values) - central

    return VarianceGame(central, compute_deviations, players.count, None, max_exact_coalitions=0)
