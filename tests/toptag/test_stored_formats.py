"""Results of hepshap 0.1.0 and 0.2.0 open unchanged, and are never mixed with newer ones."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import toptag
from shapcore import InputError
from toptag.demo import DATA

NAMES = ["mass", "tau32_b1", "D3c"]
DIRECTORIES, FILES = ["top", "gluon"], ["top.root", "gluon.root"]
SEEDS = {"run": 0, "v0_2/run": 2}


@pytest.fixture(autouse=True)
def copy_stored_results(tmp_path, monkeypatch):
    shutil.copytree(Path(__file__).with_name("format1"), tmp_path, dirs_exist_ok=True)
    for name in FILES:
        shutil.copy(DATA / name, tmp_path)
    monkeypatch.chdir(tmp_path)


def extract_tops(files=FILES[0]):
    return toptag.extract_features(files, "top", label="top", overrides={"features.names": NAMES})


def train_tagger(out, seed=0):
    config = {"features": ",".join(NAMES), "match": None, "trials": 3, "seed": seed}
    return toptag.train(DIRECTORIES, out, config=config)


@pytest.mark.parametrize(
    ("inputs", "out"), [(FILES, "scores.parquet"), (DIRECTORIES, "new.parquet")]
)
def test_predict_with_old_tagger_gives_stored_scores(inputs, out):
    expected = pd.read_parquet("scores.parquet").drop(columns="label")
    assert expected.score.nunique() > 3
    toptag.predict("run", inputs, out)
    pd.testing.assert_frame_equal(pd.read_parquet(out)[expected.columns], expected)


@pytest.mark.parametrize("run", SEEDS)
def test_old_run_opens_with_stored_numbers(run):
    tagger, test = train_tagger(run, SEEDS[run]), pd.read_parquet(f"{run}/test.parquet")
    stored = json.loads(Path(run, "tagger.json").read_bytes())["performance"]
    assert vars(tagger.performance.accuracy) == stored["accuracy"]
    np.testing.assert_array_equal(tagger.score(test), test.score)
    assert not tagger.retrained_boosters
    assert "these models only" in str(toptag.compare(run, run))
    assert toptag.export_onnx(run, "tagger.onnx") < 1e-6


@pytest.mark.parametrize("inputs", [FILES, DIRECTORIES])
@pytest.mark.parametrize("run", SEEDS)
def test_predict_with_old_run_gives_splits_of_new_run(run, inputs):
    train_tagger("new", SEEDS[run])
    splits = toptag.predict(run, inputs).split
    assert set(splits) == {"train", "validation", "test"}
    pd.testing.assert_series_equal(splits, toptag.predict("new", inputs).split)


def test_predict_with_old_run_marks_other_file_as_new():
    jets = pd.read_parquet(DATA / "jets.parquet")[:50]
    jets.to_parquet("other.parquet")
    assert set(toptag.predict("run", "other.parquet").split) == {"new"}


def test_old_tagger_rejects_other_pt_range():
    test = pd.read_parquet("run/test.parquet")
    with pytest.raises(InputError, match="--extrapolate"):
        toptag.Tagger.load("run").score(test.assign(jet_pt=2 * test.jet_pt))


def test_finished_old_features_open_unchanged():
    assert extract_tops().cutflow.jets == len(pd.read_parquet("top"))


def test_unfinished_old_run_is_not_resumed():
    Path("run/tagger.json").unlink()
    with pytest.raises(InputError, match=r"created with hepshap 0\.1\.0"):
        train_tagger("run")
    Path("top/_cutflow.json").unlink()
    with pytest.raises(InputError, match=r"created with hepshap 0\.1\.0"):
        extract_tops(FILES)


def test_train_on_set_that_old_features_lack_suggests_extraction():
    message = r"top: lacks \S+ and \d+ more .* into a new directory, with the default features"
    with pytest.raises(InputError, match=message):
        toptag.train(DIRECTORIES, "new", config={"features": "extended"})
    assert not Path("new").exists()


def test_saved_copy_needs_both_files():
    toptag.Tagger.load("run").save("copy")
    assert toptag.Tagger.load("copy").features == NAMES
    Path("copy/model.json").unlink()
    with pytest.raises(InputError, match=r"model\.json: missing"):
        toptag.Tagger.load("copy")
