"""`TreeExplainer`: the interface of shap's class of that name, on shapcore's kernels."""

from __future__ import annotations

import time
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike, DTypeLike

from shapcore.errors import InputError
from shapcore.games.arguments import Groups, parse_integer
from shapcore.trees import options
from shapcore.trees.algorithms.routing import PackedRows
from shapcore.trees.evaluator import Evaluator, GameOptions
from shapcore.trees.inputs.table import InputTable
from shapcore.trees.model import TreeModel, squeeze_result
from shapcore.trees.players import FeaturePlayers
from shapcore.trees.readers.registry import read_ensemble

if TYPE_CHECKING:
    import shap


class TreeExplainer:
    """Exact Shapley values of a tree ensemble, as `shap.TreeExplainer` defines them.

    Results follow the column order of the explained table. Several outputs add a last axis.

    Args:
        model: A tree model of XGBoost, LightGBM, CatBoost or scikit-learn, the path of a file
            saved by one of the first three, or the path of a TMVA `weights.xml`.
        data: Background rows, all of which are used. They make the game interventional.
        model_output: "raw", or with a background "probability", "predict_proba" or "log_loss".
        feature_perturbation: "interventional", "tree_path_dependent", or "auto" to go by `data`.
        feature_names: Names for results on unnamed rows, in the model's order.
        approximate: Must be False.
        link: Must be None or the identity.
        linearize_link: Ignored, as in shap.
        enable_experimental: Ignored.
        groups: Features that join and leave as one player, such as `{"shape": ["C2", "D2"]}`.
            Results then list the groups, followed by the features in no group.
        rounds: Boosting rounds to explain; by default those that `model.predict` uses.
        missing: A number that stands for NaN; by default that of an XGBoost estimator.
        max_samples: Use only this many background rows.
        seed: The seed for sampling them.
        dtype: The type of the results. With float32, the path-dependent game uses it internally.
        jobs: Threads; by default numba's number, one for each core. Results do not depend on it.

    Attributes:
        model: The parsed model, a `TreeModel`.
        expected_value: The output minus the sum of a row's values. For "log_loss" it is a function
            of the label.
        scale: What the output measures, such as "log-odds".
        exact: False if the values are rescaled to a probability or a loss.
        rounds: The number of boosting rounds explained.
        background_size: The number of background rows used, or 0.
    """

    def __init__(
        self,
        model: Any,
        data: Any = None,
        model_output: str = "raw",
        feature_perturbation: str = "auto",
        feature_names: Sequence[str] | None = None,
        approximate: bool = False,
        link: Any = None,
        linearize_link: Any = None,
        enable_experimental: bool = False,
        *,
        groups: Groups | None = None,
        rounds: int | None = None,
        missing: float | None = None,
        max_samples: int | None = None,
        seed: int = 0,
        dtype: DTypeLike = np.float64,
        jobs: int | None = None,
    ) -> None:
        if approximate:
            raise InputError("approximate=True is not supported here; pass it to shap_values")
        options.check_link(link)
        self.model_output = options.parse_model_output(model_output)
        self.feature_perturbation = options.parse_perturbation(
            feature_perturbation, data is not None
        )
        ensemble = read_ensemble(model)
        self._schema = options.update_schema(ensemble.schema, missing, feature_names)
        self._is_order_assumed = False
        background = None if data is None else self._read_background(data, max_samples, seed)
        self.model = TreeModel(replace(ensemble, schema=self._schema), model_output, rounds)
        transform = self.model.transform
        is_interventional = self.feature_perturbation == "interventional"
        if transform and not is_interventional:
            cause = f"model_output={model_output!r} needs the interventional game"
            raise InputError(f"{cause}; give background rows as `data`")
        self._players = FeaturePlayers(self._schema, groups)
        jobs = None if jobs is None else parse_integer("jobs", jobs, 1)
        self._game_options = GameOptions(
            self._players, background, is_interventional, options.parse_dtype(dtype), jobs
        )
        self.feature_names = self._players.names
        self.scale, self.exact = (transform or ensemble.link).scale, transform is None
        self.background_size = 0 if background is None else background.row_count
        self._default_evaluator = Evaluator(
            self.model, self.model.resolve_rounds(None), self._game_options
        )
        self._set_latest_evaluator(self._default_evaluator)

    @property
    def data(self) -> np.ndarray | None:
        """The background rows as the model sees them: in its order, with category codes."""
        background = self._game_options.background
        return None if background is None else background.to_array()

    def shap_values(
        self,
        X: Any,
        y: Any = None,
        tree_limit: int | None = None,
        approximate: bool = False,
        check_additivity: bool = True,
        from_call: bool = False,
    ) -> np.ndarray:
        """Return the Shapley value of each feature in each row, [rows, features].

        Args:
            X: Rows, as an array or a table. Named columns are matched to the model by name.
            y: The labels, for `model_output="log_loss"`.
            tree_limit: Explain only this many trees. `expected_value` follows the latest call.
            approximate: Return Saabas's attribution, which is not a Shapley value.
            check_additivity: Compare the sums of the first rows with the library's own output.
            from_call: Ignored.
        """
        table, evaluator = self._open_table(X), self._select_evaluator(tree_limit)
        labels = self.model.parse_labels(y, table.row_count)
        columns = self._players.match_columns(table)
        values = evaluator.select_engine(approximate).compute_values(table, columns.players, labels)
        if check_additivity:
            evaluator.verify_sums(table, values, labels)
        return squeeze_result(values, table.is_vector)

    def shap_interaction_values(
        self,
        X: Any,
        y: Any = None,
        tree_limit: int | None = None,
        *,
        features: Iterable[str | int] | None = None,
    ) -> np.ndarray:
        """Return the SHAP interaction values of each row, [rows, features, features].

        Half of a pair's effect is on (i, j) and half on (j, i). The diagonal holds the main
        effects, so that row i of the full matrix adds up to the value of feature i.

        Args:
            X: As for `shap_values`.
            y: As for `shap_values`.
            tree_limit: As for `shap_values`.
            features: Keep only these rows and columns of the matrix, by name or index.
        """
        table, engine = self._open_table(X), self._select_evaluator(tree_limit).engine
        players = self._players.match_columns(table).select(features).players
        pairs = engine.compute_pairs(table, players, self.model.parse_labels(y, table.row_count))
        return squeeze_result(pairs, table.is_vector)

    def mean_abs_interactions(
        self, X: Any, weights: ArrayLike | None = None, y: Any = None
    ) -> np.ndarray:
        """Return `Σ w |Φ| / Σ w` over the rows, [features, features], in bounded memory.

        Args:
            X: As for `shap_values`.
            weights: One for each row. They may be negative, as those of generated events are.
            y: As for `shap_values`.
        """
        return self._average_pairs(X, weights, y, absolute=True)

    def mean_interactions(
        self, X: Any, weights: ArrayLike | None = None, y: Any = None
    ) -> np.ndarray:
        """Like `mean_abs_interactions`, but with signs: `Σ w Φ / Σ w`."""
        return self._average_pairs(X, weights, y, absolute=False)

    def summed_shap_values(self, X: Any, groups: Groups, y: Any = None) -> np.ndarray:
        """Return the sum of the values of each group, followed by the features in no group.

        This is not the value of a group as one player, which `TreeExplainer(groups=...)` gives.

        Args:
            X: As for `shap_values`.
            groups: Maps a name to features, given by name or by index in the model.
            y: As for `shap_values`.
        """
        if self._players.are_groups:
            raise InputError("the players of this explainer are groups already; call shap_values")
        grouped, table = FeaturePlayers(self._schema, groups), self._open_table(X)
        labels = self.model.parse_labels(y, table.row_count)
        engine = self._select_evaluator().engine
        values = engine.compute_values(table, self._players.indices, labels)
        sums = [values[:, grouped.indices == group].sum(axis=1) for group in range(grouped.count)]
        return squeeze_result(np.stack(sums, axis=1), table.is_vector)

    def __call__(
        self,
        X: Any,
        y: Any = None,
        interactions: bool = False,
        check_additivity: bool = True,
        approximate: bool = False,
        *,
        base_margin: ArrayLike | None = None,
    ) -> shap.Explanation:
        """Explain rows for shap's plots. Arguments not listed are those of `shap_values`.

        Args:
            interactions: Return pairs instead of values.
            base_margin: The offset of each row, if one replaces the model's intercept.

        Returns:
            A `shap.Explanation` with names, data and base values, and with `scale` and `exact`.
        """
        import shap

        if approximate and interactions:
            raise InputError("approximate=True does not define interactions; omit one of them")
        start, table, evaluator = time.perf_counter(), self._open_table(X), self._select_evaluator()
        labels = self.model.parse_labels(y, table.row_count)
        columns = self._players.match_columns(table)
        base_margin = table.base_margin if base_margin is None else base_margin
        baselines = evaluator.compute_baselines(table.row_count, labels, base_margin)
        engine = evaluator.select_engine(approximate)
        compute = engine.compute_pairs if interactions else engine.compute_values
        values = compute(table, columns.players, labels)
        if check_additivity:
            evaluator.verify_sums(table, values, labels)
        data = self._players.extract_data(table)
        explanation = shap.Explanation(
            squeeze_result(values, table.is_vector),
            base_values=squeeze_result(baselines, table.is_vector),
            data=data[0] if table.is_vector else data,
            feature_names=columns.names or [f"Feature {k}" for k in range(table.column_count)],
            compute_time=time.perf_counter() - start,
        )
        explanation.scale, explanation.exact = self.scale, self.exact and not approximate
        return explanation

    def assert_additivity(self, phi: Any, model_output: ArrayLike) -> None:
        """Raise `InputError` unless the values add up to `model_output`, with shap's tolerance.

        Args:
            phi: The result of `shap_values`, or a list with the values of each output.
            model_output: The predictions for the same rows.
        """
        if callable(self.expected_value):
            raise InputError(
                "the baseline of a loss depends on y; check the sums of explainer(X, y)"
            )
        values = np.stack(phi, axis=-1) if isinstance(phi, list) else phi
        sums = values.sum(axis=-2 if self.model.num_outputs > 1 else -1) + self.expected_value
        if not np.allclose(sums, model_output, rtol=0.01, atol=0.01):
            cause = f"the sums differ from model_output by {np.abs(sums - model_output).max():.3g}"
            raise InputError(f"{cause}; give the model's output on the scale {self.scale!r}")

    def _read_background(self, data: Any, max_samples: int | None, seed: int) -> PackedRows:
        table = InputTable(data, self._schema, "the background")
        if table.is_named and not (self._schema.names or self._schema.user_names):
            self._schema = replace(self._schema, user_names=table.names)
            self._is_order_assumed = True
        rows = options.choose_background_rows(table.row_count, max_samples, seed)
        return PackedRows.from_array(table.read(rows))

    def _open_table(self, X: Any) -> InputTable:
        table = InputTable(X, self._schema)
        if self._is_order_assumed and (np.diff(table.feature_columns) < 0).any():
            raise InputError(
                "X and the background order their columns differently, and the model has no "
                "feature names; give feature_names in the order of training"
            )
        if self.model.transform and table.base_margin is not None:
            raise InputError(
                "X has a base margin, which needs model_output='raw'; omit one of them"
            )
        return table

    def _select_evaluator(self, tree_limit: int | None = None) -> Evaluator:
        """Return the evaluator for `tree_limit`. The default and the latest one are reused."""
        rounds, evaluator = self.model.resolve_rounds(tree_limit), self._latest_evaluator
        if rounds != evaluator.rounds:
            evaluator = self._default_evaluator
            if rounds != evaluator.rounds:
                evaluator = Evaluator(self.model, rounds, self._game_options)
            self._set_latest_evaluator(evaluator)
        return evaluator

    def _set_latest_evaluator(self, evaluator: Evaluator) -> None:
        self._latest_evaluator, self.rounds = evaluator, evaluator.rounds
        self.expected_value: Any = evaluator.compute_expected_value
        if self.model_output != "log_loss":
            self.expected_value = evaluator.compute_expected_value()

    def _average_pairs(
        self, X: Any, weights: ArrayLike | None, y: Any, absolute: bool
    ) -> np.ndarray:
        table, engine = self._open_table(X), self._select_evaluator().engine
        if weights is None:
            weights = np.broadcast_to(1.0, table.row_count)
        weights = options.parse_row_values("weights", weights, (table.row_count,))
        if weights.sum() == 0:
            raise InputError("X has no rows, or its weights add up to zero, so it has no mean")
        labels = self.model.parse_labels(y, table.row_count)
        columns = self._players.match_columns(table)
        sums = engine.sum_pairs(table, columns.players, labels, weights, absolute)
        return squeeze_result((sums / weights.sum()).astype(self._game_options.dtype))
