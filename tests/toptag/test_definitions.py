"""Features that mean different things never meet in one tagger."""

import numpy as np
import pandas as pd
import pytest

import toptag
from shapcore.errors import InputError
from toptag.demo import DATA
from toptag.features.custom import OBSERVABLES

CUSTOM_FEATURES = {"features.names": ["mass", "pruned_mine"]}
QUICK = {"features": "mass,pruned_mine", "trials": 1}


def define(power):
    toptag.observable(lambda pt, eta, phi: pt[0] ** power, "mine")


def extract(label, directory, file=None):
    file = file or DATA / f"{label}.root"
    return toptag.extract_features(
        file, directory, label=label, overrides=CUSTOM_FEATURES, jobs=1
    ).path


@pytest.fixture
def directories(tmp_path, monkeypatch):
    monkeypatch.setitem(OBSERVABLES, "mine", None)
    define(1)
    return [extract(label, tmp_path / label) for label in ("top", "gluon")]


@pytest.fixture
def run(directories, tmp_path):
    toptag.train(directories, tmp_path / "run", config=QUICK)
    return tmp_path / "run"


def test_edited_observable_is_rejected(directories, run, tmp_path):
    define(2)
    edited, out = extract("gluon", tmp_path / "edited"), tmp_path / "out"
    for refused in (
        lambda: toptag.train([directories[0], edited], out, config=QUICK),
        lambda: toptag.predict(run, edited, out),
        lambda: toptag.predict(run, DATA / "top.root", out),
        lambda: toptag.explain_transfer(run, directories[1], edited, out),
        lambda: toptag.Tagger.load(run).predict([[{"pt": 500, "eta": 0, "phi": 0}]]),
    ):
        with pytest.raises(InputError, match="observable 'mine' is not defined like"):
            refused()
    toptag.train([directories[0], edited], out, config=QUICK | {"features": "mass"})


def test_predict_without_observable_accepts_only_features(directories, run, tmp_path):
    del OBSERVABLES["mine"]
    with pytest.raises(InputError, match="the tagger needs your observable 'mine'"):
        toptag.predict(run, DATA / "top.root", tmp_path / "out")
    assert len(toptag.predict(run, directories[0], tmp_path / "out"))


def test_write_jets_output_keeps_jet_definition(directories, run, tmp_path):
    narrow, copy, out = (tmp_path / name for name in ("narrow.parquet", "copy.parquet", "out"))
    toptag.write_jets(DATA / "top.root", narrow, overrides={"jets.radius": 0.6})
    toptag.write_jets(narrow, copy)
    tops = extract("top", tmp_path / "narrow", narrow)
    for refused in (
        lambda: toptag.train([directories[1], tops], out, config=QUICK),
        lambda: toptag.predict(run, narrow, out),
        lambda: toptag.predict(run, copy, out),
        lambda: toptag.extract_features([DATA / "gluon.root", narrow], out),
    ):
        with pytest.raises(InputError, match=r"radius was 1\.0, now 0\.6"):
            refused()


def test_predict_accepts_data_frame_and_rejects_jet_settings(directories, run, tmp_path):
    path, tagger = tmp_path / "jets.parquet", toptag.Tagger.load(run)
    toptag.write_jets(DATA / "top.root", path, label="top")
    scores = toptag.predict(run, path, tmp_path / "scores.parquet").score
    np.testing.assert_array_equal(tagger.predict(pd.read_parquet(path)), scores)
    with pytest.raises(InputError, match=r"Tagger\.score"):
        tagger.predict(pd.read_parquet(directories[0]))
    with pytest.raises(InputError, match=r"only jets\.energy_scale"):
        toptag.predict(run, path, tmp_path / "out", overrides={"jets.radius": 0.8})
    with pytest.raises(InputError, match="to scale energies, give the events"):
        toptag.predict(run, directories[0], tmp_path / "out", overrides={"jets.energy_scale": 1.1})
