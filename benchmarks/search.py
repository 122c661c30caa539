"""The hyperparameter search, against a plain loop of hyperopt and XGBoost."""

import os
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import xgboost as xgb
from hyperopt import fmin, tpe

import toptag
from benchmarks.measure import Comparison
from toptag.demo import DATA
from toptag.training.datasets import Splits, make_splits
from toptag.training.fit import fit_model
from toptag.training.retraining import fit_retrained_models
from toptag.training.search import (
    EARLY_STOPPING_ROUNDS,
    EXTENDED_STOPPING_ROUNDS,
    MAX_ROUNDS,
    SPACE,
    Trial,
)
from toptag.training.selection import list_candidate_features
from toptag.training.settings import TrainingSettings

TRIAL_COUNT, SEED_COUNT = 30, 8
type History = list[tuple[float, float]]  # CPU seconds so far, and the trial's validation loss


def run_plain_loop(splits: Splits, names: list[str], seed: int, stopping_rounds: int) -> History:
    """Search the same space, with the matrices built once and with early stopping."""
    start, history = time.process_time(), []
    train, validation = (
        xgb.DMatrix(jets.to_matrix(names), jets.signal, weight=jets.balanced_weight, nthread=1)
        for jets in (splits.train, splits.validation)
    )

    def compute_loss(sample: dict) -> float:
        fixed_parameters = {"objective": "binary:logistic", "nthread": 1, "seed": seed}
        booster = xgb.train(
            sample | fixed_parameters | {"max_depth": int(sample["max_depth"])},
            train,
            MAX_ROUNDS,
            evals=[(validation, "validation")],
            early_stopping_rounds=stopping_rounds,
            verbose_eval=False,
        )
        history.append((time.process_time() - start, booster.best_score))
        return booster.best_score

    rng = np.random.default_rng(seed)
    fmin(compute_loss, SPACE, tpe.suggest, TRIAL_COUNT, rstate=rng, verbose=False)
    return history


def run_toptag_search(splits: Splits, names: list[str], seed: int) -> tuple[History, float]:
    """Return the history of the search, and the CPU seconds including the retrained models."""
    settings = TrainingSettings(features=tuple(names), trials=TRIAL_COUNT, seed=seed)
    start, history = time.process_time(), []

    def record_trial(trial: Trial) -> None:
        history.append((time.process_time() - start, np.inf if trial.abandoned else trial.loss))

    model = fit_model(splits.train, splits.validation, settings, threads=1, on_trial=record_trial)
    fit_retrained_models(splits.train, splits.validation, model, settings, threads=1)
    return history, time.process_time() - start


def average_best_loss(histories: list[History], max_seconds: float = np.inf) -> float:
    """Return the mean over seeds of the lowest loss within `max_seconds`."""
    best_losses = [
        min((loss for seconds, loss in history if seconds <= max_seconds), default=np.inf)
        for history in histories
    ]
    return float(np.mean(best_losses))


def average_duration(histories: list[History]) -> float:
    return float(np.mean([history[-1][0] for history in histories]))


def compare_histories(
    job: str,
    peer: str,
    histories: list[History],
    peer_histories: list[History],
    target: float | None,
) -> Iterator[Comparison]:
    duration, peer_duration = average_duration(histories), average_duration(peer_histories)
    loss, peer_loss = average_best_loss(histories), average_best_loss(peer_histories)
    times = sorted(seconds for history in histories for seconds, _ in history)
    reached = next((t for t in times if average_best_loss(histories, t) <= peer_loss), np.inf)
    yield Comparison(f"{job}: {TRIAL_COUNT} trials", peer, duration, peer_duration, "CPU s", target)
    yield Comparison(f"{job}: best loss found", peer, loss, peer_loss, "log loss")
    yield Comparison(
        f"{job}: reaching the peer's loss", peer, reached, peer_duration, "CPU s", target
    )


def run() -> Iterator[Comparison]:
    reference = os.environ.get("HEPSHAP_TEST_DATA")
    jets = Path(reference, "jets/jets_500_600.parquet") if reference else DATA / "jets.parquet"
    with tempfile.TemporaryDirectory() as directory:
        toptag.extract_features(jets, directory)
        table = toptag.read_features(directory)
    histories, total_seconds = [], []
    peer_histories = {EARLY_STOPPING_ROUNDS: [], EXTENDED_STOPPING_ROUNDS: []}
    for seed in range(SEED_COUNT):
        settings = TrainingSettings(seed=seed)
        splits, names = make_splits(table, settings), list_candidate_features(settings)
        history, seconds = run_toptag_search(splits, names, seed)
        histories.append(history)
        total_seconds.append(seconds)
        for rounds, peer_runs in peer_histories.items():
            peer_runs.append(run_plain_loop(splits, names, seed, rounds))
    job = f"Search on {sum(map(len, splits)):,} jets"
    for rounds, peer_runs in peer_histories.items():
        peer, target = (
            f"plain loop, {rounds} rounds",
            2 if rounds == EARLY_STOPPING_ROUNDS else None,
        )
        yield from compare_histories(job, peer, histories, peer_runs, target)
        total = float(np.mean(total_seconds))
        yield Comparison(
            f"{job}: with retraining", peer, total, average_duration(peer_runs), "CPU s"
        )
