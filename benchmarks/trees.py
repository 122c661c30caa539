"""TreeExplainer against Woodelf, shap, shapiq and the tree libraries' own implementations.

Each program gets one thread and is timed in CPU seconds, with its set-up included unless the job
says "built". Woodelf and CatBoost gain from large batches, so they get all rows. The other peers
explain row by row: they are timed on a sample, and that part of their time is scaled up.
"""

import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import catboost
import lightgbm
import numpy as np
import pandas as pd
import shap
import shapiq
import xgboost
from sklearn.ensemble import RandomForestRegressor
from threadpoolctl import threadpool_limits
from woodelf import WoodelfExplainer

from benchmarks.measure import Comparison, measure_min_time
from shapcore import TreeExplainer

ROW_COUNT, FEATURE_COUNT, BACKGROUND_SIZE = 50_000, 39, 1000
type Explain = Callable[[pd.DataFrame], Any]


@dataclass(frozen=True)
class Job:
    """Each `build_*` method sets up one program, and returns the function that explains rows."""

    name: str
    model: Any
    target: float
    sample_size: int  # rows for the peers whose time is linear in the rows
    row_count: int = ROW_COUNT
    pairs: bool = False
    background: Any = None

    def build_shapcore(self) -> Explain:
        return self._select_method(TreeExplainer(self.model, self.background, jobs=1))

    def build_woodelf(self) -> Explain:
        explainer = WoodelfExplainer(self.model, self.background)
        return partial(self._select_method(explainer), verbose=False)

    def build_shap(self) -> Explain:
        """Without a background, shap calls the library's own implementation where there is one."""
        if self.background is None:
            return self._select_method(shap.TreeExplainer(self.model, enable_experimental=True))
        masker = shap.maskers.Independent(self.background, max_samples=len(self.background))
        explainer = shap.TreeExplainer(self.model, masker, enable_experimental=True)
        return partial(explainer.shap_values, check_additivity=False)

    def build_shapiq(self) -> Explain:
        options = {"index": "SII", "max_order": 2} if self.pairs else {"index": "SV"}
        if self.background is not None:
            options |= {"mode": "interventional", "reference_dataset": self.background.to_numpy()}
        explainer = shapiq.TreeExplainer(self.model, backend="shapiq", **options)
        return lambda rows: explainer.explain_X(rows.to_numpy())

    def build_xgboost(self) -> Explain:
        options = {"pred_interactions" if self.pairs else "pred_contribs": True}
        predict = partial(self.model.predict, validate_features=False, **options)
        return lambda rows: predict(xgboost.DMatrix(rows, nthread=1))

    def build_lightgbm(self) -> Explain:
        return partial(self.model.predict, pred_contrib=True, num_threads=1)

    def build_catboost(self) -> Explain:
        kind = "ShapInteractionValues" if self.pairs else "ShapValues"
        compute = partial(self.model.get_feature_importance, type=kind, thread_count=1)
        return lambda rows: compute(catboost.Pool(rows, thread_count=1))

    def list_peers(self) -> Iterator[tuple[str, Callable[[], Explain], int]]:
        """Yield the name of each peer, its set-up, and the number of rows to time it on."""
        yield "Woodelf", self.build_woodelf, self.row_count
        yield "shapiq", self.build_shapiq, self.sample_size
        if isinstance(self.model, catboost.CatBoost):  # shap would call it, on all cores
            yield "CatBoost", self.build_catboost, self.row_count
            return
        yield "shap", self.build_shap, self.sample_size
        if isinstance(self.model, xgboost.Booster) and self.background is None:
            yield "XGBoost", self.build_xgboost, self.sample_size
        if isinstance(self.model, lightgbm.Booster) and not self.pairs:
            yield "LightGBM", self.build_lightgbm, self.sample_size

    def _select_method(self, explainer: Any) -> Explain:
        return explainer.shap_interaction_values if self.pairs else explainer.shap_values


def _generate_sample() -> tuple[pd.DataFrame, np.ndarray]:
    """Return features with 1% NaN, and labels with enough noise for deep trees to keep growing."""
    random = np.random.default_rng(0)
    x = random.normal(size=(ROW_COUNT, FEATURE_COUNT)).astype(np.float32)
    signal = np.tanh(x[:, :13] * x[:, 13:26] + x[:, 26:]).sum(axis=1) + x[:, :6].sum(axis=1)
    x[random.random(x.shape) < 0.01] = np.nan
    return pd.DataFrame(x).add_prefix("f"), (signal + random.logistic(size=ROW_COUNT) > 0) * 1


def _time_peer(build: Callable[[], Explain], rows: pd.DataFrame, sample_size: int) -> float:
    start = time.process_time()
    explain = build()
    setup_seconds = time.process_time() - start
    seconds = measure_min_time(partial(explain, rows[:sample_size]), 1)
    if sample_size < len(rows):
        fixed_seconds = measure_min_time(partial(explain, rows[:1]), 1)
        seconds += (seconds - fixed_seconds) * (len(rows) - sample_size) / (sample_size - 1)
    return setup_seconds + seconds


def _compare_batch(job: Job, rows: pd.DataFrame) -> Iterator[Comparison]:
    rows = rows[: job.row_count]
    seconds = measure_min_time(lambda: job.build_shapcore()(rows), 3)
    for peer, build, sample_size in job.list_peers():
        peer_seconds = _time_peer(build, rows, sample_size)
        yield Comparison(job.name, peer, seconds, peer_seconds, "CPU s", job.target)


def _compare_built(job: Job, peer: str, build: Callable[[], Explain], rows: Any) -> Comparison:
    """Time two explainers alternately, after checking that they agree."""
    calls = [partial(explain, rows[: job.row_count]) for explain in (job.build_shapcore(), build())]
    np.testing.assert_allclose(calls[0](), calls[1]()[:, :FEATURE_COUNT], atol=1e-4)
    seconds = np.min([[measure_min_time(call, 2) for call in calls] for _ in range(5)], axis=0)
    return Comparison(job.name, peer, *seconds, "CPU s", job.target)


def _compare_small_jobs(booster: Any, depth: int, rows: pd.DataFrame) -> Iterator[Comparison]:
    """The rows are an array, so that the conversion of a data frame does not dominate."""
    array = np.ascontiguousarray(rows[:1000])
    for count in (1, 100):
        job = Job(f"values, depth {depth}, {count} rows, built", booster, 1, count, count)
        yield _compare_built(job, "XGBoost", job.build_xgboost, array)
    for count, size in ((1, 100), (400, 1), (20, 20)):
        name = f"interventional, depth {depth}, {count} × {size}, built"
        job = Job(name, booster, 2, count, count, background=array[-size:])
        yield _compare_built(job, "shap", job.build_shap, array)


def _compare_threads(booster: xgboost.Booster, rows: pd.DataFrame) -> Comparison:
    explainers = [TreeExplainer(booster, jobs=jobs) for jobs in (2, 1)]
    seconds = [
        measure_min_time(partial(e.shap_values, rows), 3, time.perf_counter) for e in explainers
    ]
    return Comparison("values, depth 6, two threads", "one thread", *seconds, "s", 1.7)


def _measure_memory(booster: xgboost.Booster, rows: pd.DataFrame) -> Comparison:
    table = pd.concat([rows.astype(float)] * (10**6 // len(rows)))
    tracemalloc.start()
    result_bytes = TreeExplainer(booster, rounds=10, jobs=2).shap_values(table).nbytes
    extra_mb = (tracemalloc.get_traced_memory()[1] - result_bytes) / 1e6
    tracemalloc.stop()
    return Comparison("values, a million rows, extra memory", "limit", extra_mb, 200, "MB", 1)


def _time_startup(booster: xgboost.Booster) -> Comparison:
    script = "import sys, shapcore; shapcore.TreeExplainer(sys.argv[1])."
    script += f"shap_values([0] * {FEATURE_COUNT})"
    with tempfile.TemporaryDirectory() as directory:
        booster.save_model(path := Path(directory, "model.json"))
        start = partial(subprocess.run, [sys.executable, "-c", script, path], check=True)
        seconds = measure_min_time(start, 3, time.perf_counter)
    return Comparison("import, read a JSON model, explain one row", "limit", seconds, 2, "s", 1)


def _list_jobs(rows: pd.DataFrame, labels: np.ndarray, boosters: dict[int, Any]) -> list[Job]:
    """All programs take time proportional to the number of trees, so deep models have few."""
    parameters = {"objective": "binary", "num_threads": 1, "verbose": -1}
    leafwise = lightgbm.train(parameters, lightgbm.Dataset(rows, labels), 100)
    symmetric = catboost.CatBoostClassifier(100, thread_count=1, allow_writing_files=False)
    symmetric.fit(rows, labels, verbose=False)
    forest = RandomForestRegressor(1, max_depth=20, max_features="sqrt", random_state=0)
    forest.fit(rows[:10_000], labels[:10_000])
    background = rows[-BACKGROUND_SIZE:]
    return [
        Job("values, depth 6", boosters[6], 8, 500),
        Job("values, depth 10", boosters[10][:10], 8, 500),
        Job("pairs, depth 6", boosters[6][:50], 3, 200, 20_000, pairs=True),
        Job("interventional, depth 6", boosters[6], 2, 20, background=background),
        Job("interventional, depth 10", boosters[10][:5], 2, 20, background=background),
        Job("values, LightGBM", leafwise, 2, 500),
        Job("pairs, LightGBM", leafwise, 2, 100, 20_000, pairs=True),
        Job("values, CatBoost", symmetric, 2, 500),
        Job("pairs, CatBoost", symmetric, 2, 100, 5000, pairs=True),
        Job("values, forest of depth 20", forest, 2, 200, 10_000),
        Job("pairs, forest of depth 20", forest, 2, 50, 2000, pairs=True),
    ]


def run() -> Iterator[Comparison]:
    rows, labels = _generate_sample()
    matrix = xgboost.DMatrix(rows, labels, nthread=1)
    parameters = {"objective": "binary:logistic", "eta": 0.1, "nthread": 1}
    boosters = {
        depth: xgboost.train(parameters | {"max_depth": depth}, matrix, tree_count)
        for depth, tree_count in ((5, 100), (6, 100), (8, 60), (10, 40))
    }
    with threadpool_limits(1):
        for depth, booster in boosters.items():
            yield from _compare_small_jobs(booster, depth, rows)
        for job in _list_jobs(rows, labels, boosters):
            yield from _compare_batch(job, rows)
    if (os.process_cpu_count() or 1) > 1:
        yield _compare_threads(boosters[6], rows)
    yield _measure_memory(boosters[6], rows)
    yield _time_startup(boosters[6])
