"""The PDF variance of observables, shared among flavors and regions of x."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, fields
from functools import partial
from uuid import uuid4

import numpy as np
import pandas as pd

from pdfshap.config.ensembles import UncertaintySettings
from pdfshap.pdfs.bases import BASES
from pdfshap.studies.predictions import ObservableInputs, load_observable_inputs
from pdfshap.studies.shards import Arrays, ShardStore
from pdfshap.studies.variance_game import VarianceGame, VarianceShares
from pdfshap.studies.variance_observables import (
    ObservableFunction,
    RegionalPlayers,
    build_function_game,
    build_table_games,
)
from shapcore.errors import InputError
from shapcore.runtime.progress import show_progress


@dataclass(frozen=True, eq=False)
class UncertaintyInputs(ObservableInputs):
    """The inputs of the study, with the user's `functions` as further observables."""

    settings: UncertaintySettings
    functions: Mapping[str, ObservableFunction]


@dataclass(frozen=True, eq=False)
class VarianceBreakdown:
    """One observable of the set `label`.

    `variances`, `sampling_errors` and each of the `replica_terms` are [point, player, region].
    """

    label: str
    observable: str
    points: np.ndarray
    predictions: np.ndarray
    players: tuple[str, ...]
    x_bounds: np.ndarray
    variances: np.ndarray
    sampling_errors: np.ndarray
    replica_terms: np.ndarray

    @property
    def totals(self) -> np.ndarray:
        """The PDF variance of each point."""
        return self.variances.sum(axis=(1, 2))

    @property
    def shares(self) -> np.ndarray:
        """`variances` as fractions of each point's total; 0 for a point without variance."""
        return self._divide_by_totals(self.variances)

    @property
    def errors(self) -> np.ndarray:
        """The standard errors of `variances`, from the finite ensemble and from any sampling."""
        terms = self.replica_terms
        deviations = terms - terms.sum(axis=0) / max(len(terms), 1)
        return np.hypot(np.linalg.norm(deviations, axis=0), self.sampling_errors)

    def _reduce_shares(
        self, reduce: Callable[[np.ndarray], np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return a linear combination of `shares`, and its standard error.

        `reduce` sums or averages the last three axes of its argument. Sampling errors are treated
        as fully correlated.
        """
        terms = self.replica_terms
        deviations = terms - self.shares * terms.sum(axis=(2, 3), keepdims=True)
        replica_errors = np.linalg.norm(reduce(self._divide_by_totals(deviations)), axis=0)
        sampling_errors = reduce(self._divide_by_totals(self.sampling_errors))
        return reduce(self.shares), np.hypot(replica_errors, sampling_errors)

    def average_shares(self) -> tuple[np.ndarray, np.ndarray]:
        """Return the mean shares over the points and their errors, as [player, region].

        An additional last region is the sum over all x.
        """

        def reduce(shares: np.ndarray) -> np.ndarray:
            means = shares.mean(axis=-3)
            return np.concatenate([means, means.sum(axis=-1, keepdims=True)], axis=-1)

        return self._reduce_shares(reduce)

    def _divide_by_totals(self, values: np.ndarray) -> np.ndarray:
        totals = self.totals[:, None, None]
        return np.divide(values, totals, out=np.zeros_like(values), where=totals > 0)

    def to_frame(self) -> pd.DataFrame:
        point, player, region = np.indices(self.variances.shape).reshape(3, -1)
        shares, share_errors = self._reduce_shares(lambda shares: shares)
        return pd.DataFrame({
            "pdf": self.label,
            "observable": self.observable,
            "point": self.points[point],
            "player": np.take(self.players, player),
            "x_min": self.x_bounds[region],
            "x_max": self.x_bounds[region + 1],
            "variance": self.variances.ravel(),
            "error": self.errors.ravel(),
            "sampling_error": self.sampling_errors.ravel(),
            "share": shares.ravel(),
            "share_error": share_errors.ravel(),
        })  # fmt: skip

    def tabulate_totals(self) -> pd.DataFrame:
        std, size = np.sqrt(self.totals.clip(0)), abs(self.predictions)
        return pd.DataFrame({
            "pdf": self.label,
            "observable": self.observable,
            "point": self.points,
            "prediction": self.predictions,
            "uncertainty": std,
            "relative_uncertainty": std / np.where(size > 0, size, np.nan),
        })  # fmt: skip


def load_uncertainty_inputs(
    settings: UncertaintySettings, functions: Mapping[str, ObservableFunction] | None = None
) -> UncertaintyInputs:
    functions = functions or {}
    if not settings.observables and not functions:
        raise InputError("the key 'observables' is missing; list data sets, FK tables or grids")
    source = load_observable_inputs(settings)
    for name, function in functions.items():
        if not callable(function):
            raise InputError(f"observables[{name!r}] is not a function; give one of the PDF")
        if name in source.observables[0].digests:
            raise InputError(f"observables: {name} is listed twice; rename the function")
    sets = [loaded.select_all_members() for loaded in source.sets]
    # A function cannot be compared with that of an earlier run, so its games are never reused.
    digests = source.digests | {f"the function {name}": uuid4().hex for name in functions}
    return UncertaintyInputs(settings, sets, digests, source.observables, functions)


def _iterate_games(
    source: UncertaintyInputs, set_index: int
) -> Iterator[tuple[str, np.ndarray, Iterable[VarianceGame]]]:
    """Yield the name, the point indices and the games of each observable of one set."""
    pdf, predictor = source.sets[set_index].pdf, source.observables[set_index]
    make_players = partial(RegionalPlayers, BASES[source.settings.basis], source.settings.x_edges)
    if predictor.datasets:
        xf = pdf.xf(predictor.x, extrapolate=True)
        players = make_players(lambda x: xf[..., predictor.x.searchsorted(x)])
        for dataset in predictor.datasets:
            yield dataset.name, dataset.kept, build_table_games(dataset.observable, players)
    players = make_players(partial(pdf.xf, extrapolate=True))
    for name, function in source.functions.items():
        game = build_function_game(name, function, pdf.q0, players, pdf.errors.member_count)
        yield name, np.arange(len(game.central)), [game]


def _solve_games(
    source: UncertaintyInputs, set_index: int, games: Iterable[VarianceGame]
) -> Arrays:
    errors, settings = source.sets[set_index].pdf.errors, source.settings
    parts = [game.solve(errors, settings.budget, settings.seed) for game in games]
    names = (field.name for field in fields(VarianceShares))
    return {name: np.concatenate([getattr(part, name) for part in parts], -1) for name in names}


def compute_breakdowns(source: UncertaintyInputs, store: ShardStore) -> list[VarianceBreakdown]:
    """Return the breakdown of each observable of each set. Each is one resumable shard."""
    players, x_bounds = BASES[source.settings.basis].players, np.r_[0, source.settings.x_edges, 1]
    count = len(source.sets) * (len(source.observables[0].datasets) + len(source.functions))
    breakdowns: list[VarianceBreakdown] = []
    with show_progress("Sharing the variances", count) as advance:
        for set_index, loaded in enumerate(source.sets):
            for name, points, games in _iterate_games(source, set_index):
                solve = partial(_solve_games, source, set_index, games)
                shares = VarianceShares(**store.compute_once(f"variance-{len(breakdowns)}", solve))
                shape = len(points), len(players), len(x_bounds) - 1
                breakdown = VarianceBreakdown(
                    label=loaded.label,
                    observable=name,
                    points=points,
                    predictions=shares.central,
                    players=players,
                    x_bounds=x_bounds,
                    variances=shares.values.T.reshape(shape),
                    sampling_errors=shares.sampling_errors.T.reshape(shape),
                    replica_terms=shares.replica_terms.mT.reshape(-1, *shape),
                )
                breakdowns.append(breakdown)
                advance()
    return breakdowns
