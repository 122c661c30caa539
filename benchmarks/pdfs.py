"""PDF games on one thread, with results for every data set.

With $HEPSHAP_TEST_DATA these are the 63 reference data sets, and otherwise the starter set. If
$HEPSHAP_BASELINE is a checkout of version 0.2, its games are timed too.
"""

import json
import os
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

import shapcore
from benchmarks.measure import Comparison, measure_min_time
from pdfshap import starter
from pdfshap.config import StudySettings
from pdfshap.games.evaluation import evaluate_games
from pdfshap.games.game import Part
from pdfshap.games.perturbation import Perturbation
from pdfshap.games.rules import PolePolicy
from pdfshap.likelihood.plain import PlainLikelihood
from pdfshap.studies.plan import LikelihoodCache, load_plan
from shapcore.runtime.config.loading import load_config

ROOT = Path(__file__).parents[1]
# The centers of ten equal parts of the default scan, because clipping makes large x cost more.
X = np.geomspace(1e-4, 0.9, 21)[1::2].tolist()
# For each job: the overrides of a small and of a large run, their difference in games, the target.
MARGINAL_JOBS = {
    "PDF game of one more replica": (
        {"x": X, "members": [1]},
        {"x": X, "members": "replicas"},
        990,
        2,
    ),
    "PDF game of one more x, central member": ({"x.count": 10}, {"x.count": 110}, 100, 3),
}
# It uses only the public interface, which both versions have. The first run warms the caches.
TIME_RUNS = """
import json, sys, time, pdfshap
small, large = json.loads(sys.argv[2])
for overrides in small, large, small, large:
    start = time.process_time()
    study = pdfshap.run(sys.argv[1], overrides=overrides, jobs=1)
    study.table, study.bands
    print(time.process_time() - start)
"""
RUN_COMMAND = "from pdfshap.cli import app; app()"


def write_reference_config(reference: Path, directory: Path) -> Path:
    with tarfile.open(reference / "sets" / "nnpdf40-like.tar.xz") as archive:
        archive.extractall(directory)
    datasets = json.loads((reference / "reference" / "predictions.json").read_bytes())["datasets"]
    config = {
        "pdf": str(directory / "nnpdf40-like"),
        "theory": str(reference / "theory" / "theory_708"),
        "dataset_inputs": [
            {"dataset": name, "variant": entry["variant"], "cfac": entry["cfac"]}
            for name, entry in datasets.items()
        ],
    }
    (directory / "config.yaml").write_text(json.dumps(config), encoding="utf-8")
    return directory / "config.yaml"


def compare_with_plain_path(config: Path) -> Comparison:
    """Time one game, after checking that the two paths agree to 1e-8."""
    plan = load_plan(load_config(StudySettings, config, {"x": X}))
    (set_plan,), members = plan.sets, range(1, 26)
    perturbations = [Perturbation(set_plan.sampled, [bump], plan.rules) for bump in set_plan.bumps]
    likelihood = LikelihoodCache(plan).get_likelihood(plan.sets[0])
    plain = PlainLikelihood(plan.inputs)

    def compute_plain_values(coalitions: np.ndarray) -> np.ndarray:
        predictions = plan.inputs.convolve_on_grids(
            lambda grid: perturbations[-2].compute_xf(1, grid, coalitions)
        )
        return plain.compute_chi2(predictions, plan.subsets).mean(axis=0)

    def evaluate(selected: list[Perturbation]) -> np.ndarray:
        policy = PolePolicy("exact")
        return evaluate_games(likelihood, selected, members, plan.subsets[:1], policy).values

    with threadpool_limits(1):
        expected = shapcore.exact(compute_plain_values, 8).values.T
        actual = evaluate([perturbations[-2]])[0, 0, Part.FULL]
        # At a pole φ reaches 1e5, where rounding alone exceeds the absolute tolerance.
        np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-8)
        plain_seconds = measure_min_time(lambda: shapcore.exact(compute_plain_values, 8), repeats=1)
        seconds = measure_min_time(lambda: evaluate(perturbations), repeats=1) / (
            len(X) * len(members)
        )
    return Comparison("PDF game in a replica scan", "plain NumPy", seconds, plain_seconds, "CPU s")


def run_python(checkout: Path, *arguments: object) -> tuple[str, float, float]:
    """Return the output, the CPU seconds and the peak gigabytes of `python -c` on one thread."""
    limits = {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    environment = os.environ | limits | {"PYTHONPATH": str(checkout)}
    command = [sys.executable, "-c", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as output, tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(
            command, cwd=checkout, env=environment, stdout=output, stderr=log
        )
        _, process.returncode, usage = os.wait4(process.pid, 0)
        stream = log if process.returncode else output
        stream.seek(0)
        text = stream.read()
    if process.returncode:
        raise RuntimeError(text)
    gigabytes = usage.ru_maxrss / (1e9 if sys.platform == "darwin" else 1e6)
    return text, usage.ru_utime + usage.ru_stime, gigabytes


def measure_marginal_time(checkout: Path, config: Path, job: str) -> float:
    """Return the CPU seconds that one more game adds to `pdfshap.run`."""
    small, large, game_count, _ = MARGINAL_JOBS[job]
    output, _, _ = run_python(checkout, TIME_RUNS, config, json.dumps([small, large]))
    _, first_large, small_seconds, second_large = map(float, output.split())
    return (min(first_large, second_large) - small_seconds) / game_count


def run() -> Iterator[Comparison]:
    if not (data := os.environ.get("HEPSHAP_TEST_DATA")):
        yield compare_with_plain_path(starter.CONFIG)
        return
    with tempfile.TemporaryDirectory() as name:
        directory = Path(name)
        config = write_reference_config(Path(data).resolve() / "pdf", directory)
        if baseline := os.environ.get("HEPSHAP_BASELINE"):
            for job, (*_, target) in MARGINAL_JOBS.items():
                times = (measure_marginal_time(c, config, job) for c in (ROOT, Path(baseline)))
                yield Comparison(job, "hepshap 0.2", *times, "CPU s", target)
        # Before this process grows, because a child's peak memory includes its parent's.
        options = "--out", directory / "run", "--set", "members=replicas", "--jobs", 1
        _, seconds, gigabytes = run_python(ROOT, RUN_COMMAND, "run", config, *options)
        job = "pdfshap run, 100 replicas × 50 x"
        yield Comparison(job, "the limit", seconds, 360, "CPU s", 1)
        yield Comparison(job, "the limit", gigabytes, 2.0, "GB", 1)
        options = "--out", directory / "regions", "--jobs", 1
        _, seconds, _ = run_python(ROOT, RUN_COMMAND, "regions", config, *options)
        yield Comparison("pdfshap regions, 32 players", "the limit", seconds, 60, "CPU s", 1)
        yield compare_with_plain_path(config)
