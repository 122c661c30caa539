import numpy as np
import pandas as pd
import pytest

from toptag.features.sets import SETS


@pytest.fixture
def table():
    """Random features in which only the mass and D3c separate the classes; two jets per event."""
    rng, size = np.random.default_rng(0), 3000
    is_top = rng.random(size) < 0.6
    table = pd.DataFrame(rng.normal(size=(size, 47)), columns=SETS["combined"])
    table["mass"] += 2 * is_top
    table["D3c"] -= is_top
    table["U1_b1"] = -2 * table["C1_b1"]
    return table.assign(
        label=np.where(is_top, "top", "gluon"),
        weight=1.0,
        event=rng.integers(2**63, size=size // 2, dtype=np.uint64).repeat(2),
        source="made.root",
        entry=np.arange(size),
        jet_pt=500 + 100 * rng.beta(np.where(is_top, 2, 1), 1.5),
        max_quark_dr=np.where(is_top, rng.uniform(0, 1.3, size), np.nan),
    )


@pytest.fixture(scope="session")
def make_flat_table():
    """Return a function for tables of unit Gaussians: class 1 is shifted in a, class 2 in b."""

    def make_table(size=2000, class_count=2, seed=0):
        rng = np.random.default_rng(seed)
        y = rng.integers(class_count, size=size)
        a, b, c = rng.normal(size=(3, size)) + 2 * np.array([y == 1, y == 2, y < 0])
        return pd.DataFrame({"a": a, "b": b, "c": c, "y": y, "w": rng.uniform(0.5, 2, size)})

    return make_table


@pytest.fixture(scope="session")
def flat_config():
    columns = {"label": "y", "weight": "w"}
    return {"features": "a,b,c", "signal": 1, "columns": columns, "trials": 2, "retrainings": 2}
