"""The games of a model for one number of boosting rounds, with their baselines."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from shapcore.errors import InputError
from shapcore.trees import options
from shapcore.trees.algorithms.engine import Engine, TreeGame
from shapcore.trees.algorithms.forest import Forest
from shapcore.trees.algorithms.interventional import InterventionalGame, RescaledGame
from shapcore.trees.algorithms.path_dependent import PathDependentGame
from shapcore.trees.algorithms.routing import PackedRows
from shapcore.trees.algorithms.saabas import SaabasAttribution
from shapcore.trees.algorithms.traversal import SplitTraversal
from shapcore.trees.inputs.table import InputTable
from shapcore.trees.model import TreeModel
from shapcore.trees.players import FeaturePlayers

_CHECKED_ROWS = 32


@dataclass(frozen=True)
class GameOptions:
    """What the evaluators of one explainer have in common."""

    players: FeaturePlayers
    background: PackedRows | None
    is_interventional: bool
    dtype: np.dtype
    jobs: int | None


class Evaluator:
    """Each call of an explainer uses one evaluator, so calls with other rounds cannot interfere."""

    def __init__(self, model: TreeModel, rounds: int, game_options: GameOptions) -> None:
        self.rounds, self._model, self._options = rounds, model, game_options
        games = [self._build_game(forest) for forest in model.ensemble.select_forests(rounds)]
        self.engine = self._build_engine(games)
        self._traversals = [game.traversal for game in games]
        self._raw_baselines = np.array([game.traversal.expected_value for game in games])
        self._background_outputs = np.transpose(
            [game.background_outputs for game in games if isinstance(game, RescaledGame)]
        )
        self._is_verified = False

    def select_engine(self, approximate: bool) -> Engine:
        """Return the engine for exact values, or for Saabas's approximation."""
        if not approximate:
            return self.engine
        if self._options.is_interventional:
            raise InputError("approximate=True needs the path-dependent game; omit it or `data`")
        return self._build_engine([SaabasAttribution(trees) for trees in self._traversals])

    def _build_engine(self, games: Sequence[TreeGame]) -> Engine:
        return Engine(games, self._options.players.count, self._options.dtype, self._options.jobs)

    def _build_game(self, forest: Forest) -> TreeGame:
        background, transform = self._options.background, self._model.transform
        if background is not None:
            forest = forest.with_covers_from(background)
        elif not self._model.ensemble.has_covers:
            raise InputError("the model has no usable covers; give background rows as `data`")
        traversal = SplitTraversal.from_forest(forest, self._options.players.indices)
        if background is None or not self._options.is_interventional:
            return PathDependentGame(traversal, self._options.dtype)
        if transform is None:
            return InterventionalGame(traversal, background)
        return RescaledGame(traversal, background, forest, transform)

    def compute_expected_value(self, label: float | None = None) -> Any:
        """Return the baseline: a number, or one for each output. A loss needs the `label`."""
        means = self._raw_baselines
        if transform := self._model.transform:
            means = transform.apply(self._background_outputs, label).mean(axis=0)
        return means.copy() if len(means) > 1 else means[0]

    def compute_baselines(self, row_count: int, labels: Any, base_margin: Any = None) -> np.ndarray:
        """Return [rows, outputs]. `base_margin` replaces the intercepts."""
        shape = (row_count, self._model.num_outputs)
        if base_margin is not None:
            if self._model.transform:
                raise InputError("base_margin needs model_output='raw'; omit one of them")
            margins = options.parse_row_values("base_margin", base_margin, shape)
            return margins + (self._raw_baselines - self._model.ensemble.intercepts)
        if labels is None:
            return np.full(shape, self.compute_expected_value())
        distinct, inverse = np.unique(labels, return_inverse=True)
        return np.array([*map(self.compute_expected_value, distinct)])[inverse].reshape(shape)

    def verify_sums(self, table: InputTable, result: np.ndarray, labels: Any) -> None:
        """Compare with the library's own output once, to detect a format that has changed."""
        predict_reference = self._model.ensemble.predict_reference
        count = min(table.row_count, _CHECKED_ROWS)
        if self._is_verified or predict_reference is None or count == 0:
            return
        terms = result[:count].reshape(count, -1, result.shape[-1])
        labels = None if labels is None else labels[:count]
        expected = predict_reference(table.read(slice(count)), self.rounds).reshape(count, -1)
        if self._model.transform:
            expected = self._model.transform.apply(expected.astype(float), labels)
        error = np.abs(terms.sum(axis=1) + self.compute_baselines(count, labels) - expected).max()
        # XGBoost adds its trees in float32.
        if error > 1e-3 * (np.abs(terms).sum(axis=1) + np.abs(expected)).max() + 1e-5:
            raise InputError(
                f"the values differ from the library's own output by {error:.3g}, so the model may "
                "be misread; upgrade hepshap, or pass check_additivity=False to get them anyway"
            )
        self._is_verified = True
