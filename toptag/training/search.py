"""The hyperopt search for XGBoost's hyperparameters, for any objective whose loss is minimized."""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import xgboost as xgb
from hyperopt import fmin, hp, tpe
from hyperopt.pyll import stochastic

from shapcore.runtime.files import make_damaged_shard_error, write_json

SPACE = {
    "eta": hp.loguniform("eta", math.log(0.03), math.log(0.3)),
    "gamma": hp.loguniform("gamma", math.log(0.01), math.log(5)),
    "max_depth": hp.uniformint("max_depth", 3, 8),
    "min_child_weight": hp.loguniform("min_child_weight", math.log(1), math.log(50)),
    "subsample": hp.uniform("subsample", 0.5, 1),
    "colsample_bytree": hp.uniform("colsample_bytree", 0.4, 1),
}
MAX_ROUNDS = 2000
EARLY_STOPPING_ROUNDS = 5
# Most short plateaus of the loss are noise, so a trial whose loss is within the relative
# _LOSS_TOLERANCE of the best trial's stops later.
EXTENDED_STOPPING_ROUNDS = 30
_LOSS_TOLERANCE = 0.005
_RANDOM_TRIAL_COUNT = 8
_BIN_COUNT = 64
_MIN_ROWS_PER_THREAD = 5000  # with fewer, synchronization takes most of the time
# Values of eta × rounds at which a trial may be abandoned. The remaining decrease of the loss is
# assumed to be at most twice the decrease since the previous value. The error of a tighter
# forecast exceeds the differences between good trials.
_FORECAST_POINTS = 2 * 1.5 ** np.arange(-1, 15)


@dataclass(frozen=True)
class Trial:
    """`loss` is the validation loss or, for an abandoned trial, its forecast lower bound."""

    parameters: dict[str, float]
    loss: float
    rounds: int
    abandoned: bool = False


class Examples(NamedTuple):
    """A float32 matrix of features, with a target and a non-negative weight for each row."""

    matrix: np.ndarray
    target: np.ndarray
    weight: np.ndarray


class BoostingProblem:
    """Training rows, binned once for all trials, validation rows, and XGBoost's `objective`."""

    def __init__(
        self,
        train: Examples,
        validation: Examples,
        feature_names: Sequence[str],
        objective: Mapping[str, Any],
        threads: int,
    ) -> None:
        threads = min(threads, 1 + len(train.matrix) // _MIN_ROWS_PER_THREAD)
        self._feature_names = list(feature_names)
        self._fixed_parameters = {**objective, "max_bin": _BIN_COUNT, "nthread": threads}
        self._train = xgb.QuantileDMatrix(
            train.matrix, train.target, weight=train.weight, max_bin=_BIN_COUNT, nthread=threads
        )
        # Not binned, because XGBoost predicts three times faster from the raw values.
        self._validation = xgb.DMatrix(
            validation.matrix, validation.target, weight=validation.weight, nthread=threads
        )

    def run_trial(
        self, parameters: dict[str, float], target_loss: float = math.inf
    ) -> tuple[Trial, xgb.Booster | None]:
        """Boost until the validation loss stops falling, and return the model of the best round.

        A trial that is forecast not to reach `target_loss` is abandoned, and has no model.
        """
        booster = xgb.Booster(self._fixed_parameters | parameters, [self._train, self._validation])
        forecast_rounds = set(np.ceil(_FORECAST_POINTS / parameters["eta"]).astype(int))
        best_loss, best_round, previous_loss = math.inf, 0, math.inf
        for round_count in range(1, MAX_ROUNDS + 1):
            booster.update(self._train, round_count - 1)
            # Rounded, because the last digits depend on the number of threads.
            loss = round(float(booster.eval(self._validation).rpartition(":")[2]), 9)
            if loss < best_loss:
                best_loss, best_round = loss, round_count
            is_competitive = best_loss < target_loss * (1 + _LOSS_TOLERANCE)
            stopping_rounds = EXTENDED_STOPPING_ROUNDS if is_competitive else EARLY_STOPPING_ROUNDS
            if round_count - best_round >= stopping_rounds:
                break
            if round_count in forecast_rounds:
                forecast, previous_loss = best_loss - 2 * (previous_loss - best_loss), best_loss
                if forecast > target_loss:
                    return Trial(parameters, forecast, best_round, abandoned=True), None
        best_booster = booster[:best_round]
        best_booster.feature_names = self._feature_names
        return Trial(parameters, best_loss, best_round), best_booster

    def fit_booster(self, parameters: dict[str, float]) -> xgb.Booster:
        """Return the model of one trial that is never abandoned."""
        _, booster = self.run_trial(parameters)
        assert booster is not None
        return booster


def find_best_trial(trials: Sequence[Trial]) -> Trial:
    return min(trials, key=lambda trial: trial.loss)


def _complete_parameters(sample: dict[str, Any], rng: np.random.Generator) -> dict[str, float]:
    return sample | {"max_depth": int(sample["max_depth"]), "seed": int(rng.integers(2**31))}


def draw_parameters(rng: np.random.Generator) -> dict[str, float]:
    """Return a random point of the search space, with a seed for XGBoost."""
    return _complete_parameters(stochastic.sample(SPACE, rng), rng)


def _read_checkpoint(path: Path | None) -> list[Trial]:
    if path is None or not path.exists():
        return []
    try:
        return [Trial(**entry) for entry in json.loads(path.read_bytes())]
    except (TypeError, ValueError) as error:
        raise make_damaged_shard_error(path) from error


def search_parameters(
    problem: BoostingProblem,
    *,
    trial_count: int,
    seed: int,
    checkpoint: Path | None = None,
    on_trial: Callable[[Trial], object] = lambda trial: None,
) -> tuple[xgb.Booster, list[Trial]]:
    """Return the model with the lowest validation loss, and all trials.

    A resumed search runs TPE from the start and reads the losses from `checkpoint`, so it makes
    the same trials as an uninterrupted one.
    """
    recorded = _read_checkpoint(checkpoint)
    trials: list[Trial] = []
    best_booster: xgb.Booster | None = None

    def compute_loss(sample: dict[str, Any]) -> float:
        nonlocal best_booster
        index = len(trials)
        parameters = _complete_parameters(sample, np.random.default_rng([seed, index]))
        if index < len(recorded) and recorded[index].parameters == parameters:
            trial, booster = recorded[index], None
        else:
            recorded.clear()
            target_loss = find_best_trial(trials).loss if trials else math.inf
            trial, booster = problem.run_trial(parameters, target_loss)
            if checkpoint:
                write_json(checkpoint, [asdict(entry) for entry in (*trials, trial)])
        trials.append(trial)
        if trial is find_best_trial(trials):
            best_booster = booster
        on_trial(trial)
        return trial.loss

    algorithm = partial(tpe.suggest, n_startup_jobs=_RANDOM_TRIAL_COUNT, verbose=False)
    rng = np.random.default_rng(seed)
    fmin(compute_loss, SPACE, algorithm, trial_count, rstate=rng, verbose=False)
    if best_booster is None:
        best_booster = problem.fit_booster(find_best_trial(trials).parameters)
    return best_booster, trials
