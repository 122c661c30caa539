"""The kernels give the same numbers as plain Python, which checks every index, and on any CPU."""

import os
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

SCRIPT = """
import sys
import numpy as np
from shapcore import TreeExplainer
from shapcore.trees.algorithms.interventional import (
    InterventionalGame, PairwiseAlgorithm as A, PatternAlgorithm as B
)

rows, results = np.load("rows.npy"), []
for background, count, algorithm in [
    (None, 2, None), (None, 70, None), (rows[:3], 70, A), (rows, 2, A), (rows[:20], 70, B)
]:
    InterventionalGame.choose_algorithm = lambda *_: algorithm
    explainer = TreeExplainer("model.json", background)
    results.append(explainer.shap_interaction_values(rows[:count]))  # includes the values
np.save(sys.argv[1], np.concatenate([result.ravel() for result in results]))
"""


@pytest.fixture(scope="module")
def run_script(train, tmp_path_factory):
    directory, random = tmp_path_factory.mktemp("kernels"), np.random.default_rng(0)
    rows = random.normal(size=(400, 14))
    rows[random.random(rows.shape) < 0.05] = np.nan
    rows[:, 0] = random.integers(70, size=len(rows))
    frame = pd.DataFrame(rows)
    frame[0] = pd.Categorical(rows[:, 0].astype(int), range(70))
    model = train(frame, random.normal(size=len(rows)), rounds=2, max_depth=12, min_child_weight=2)
    model.save_model(directory / "model.json")
    np.save(directory / "rows.npy", rows[:70])

    def run(**settings):
        command = [sys.executable, "-W", "error::RuntimeWarning", "-c", SCRIPT, "results.npy"]
        subprocess.run(command, cwd=directory, env=os.environ | settings, check=True)
        return np.load(directory / "results.npy")

    return run


@pytest.mark.parametrize(
    "setting", [{"NUMBA_DISABLE_JIT": "1"}, {"NUMBA_CPU_NAME": "generic", "NUMBA_BOUNDSCHECK": "1"}]
)
def test_kernels_uncompiled_or_generic_cpu_give_same_values(run_script, setting):
    np.testing.assert_allclose(run_script(**setting), run_script(), rtol=0, atol=1e-12)
