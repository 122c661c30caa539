import numpy as np
import pandas as pd
import pytest

import toptag

FEATURES = ["mass", "tau32_b1", "tau32_b2", "noise"]


@pytest.fixture(scope="session")
def make_table():
    """Return a function that draws jets. The label "top" has a mass peak and low τ32."""

    def make(size=3000, seed=0, labels=("qcd", "top")):
        rng = np.random.default_rng(seed)
        label = rng.choice(labels, size)
        peaks = rng.normal(np.where(label == "top", 170, 80), 15)
        tau = rng.normal(np.where(label == "top", 0.5, 0.7), 0.15)
        return pd.DataFrame(
            {
                "label": label,
                "mass": np.where(label == "qcd", rng.uniform(20, 320, size), peaks),
                "tau32_b1": tau,
                "tau32_b2": tau + rng.normal(0, 0.01, size),
                "noise": rng.normal(size=size),
                "jet_pt": rng.uniform(500, 600, size),
                "weight": rng.uniform(0.5, 1.5, size),
            }
        )

    return make


@pytest.fixture(scope="session")
def train_on_table(make_table, tmp_path_factory):
    def train(table=None, **settings):
        config = {"features": FEATURES, "trials": 2, **settings}
        table = make_table() if table is None else table
        return toptag.train(table, tmp_path_factory.mktemp("run"), config=config, jobs=1)

    return train


@pytest.fixture(scope="session")
def tagger(train_on_table):
    return train_on_table()


@pytest.fixture(scope="session")
def analysis(tagger):
    return toptag.analyze_tagger(tagger, jobs=1)


@pytest.fixture(scope="session")
def multiclass_tagger(train_on_table, make_table):
    return train_on_table(make_table(labels=("qcd", "top", "W")), classes="top,W,qcd")


@pytest.fixture(scope="session")
def kfold_tagger(train_on_table):
    return train_on_table(cross_validation=3)
