from pathlib import Path

import numpy as np
import pytest
import yaml

import pdfshap
from pdfshap.studies.partition import PartitionProblem
from shapcore import InputError

KFOLD = Path(__file__).parents[3] / "configs" / "pdf" / "kfold.yaml"


def compute_distances(config, kfold, column):
    """Return the distance of each fold, from the table of an ordinary run."""
    study = pdfshap.run(config | {"kfold": kfold})
    phi = study.table.pivot(index=["x", "player"], columns="data", values=column)
    points = study.chi2.set_index("data").points
    full = phi["all"] / points["total"]
    partitions = yaml.safe_load(kfold.read_bytes())["kfold"]["partitions"]
    return [
        np.linalg.norm(phi[f"fold {number}"] / points[fold["datasets"]].sum() - full)
        / np.linalg.norm(full)
        for number, fold in enumerate(partitions, start=1)
    ]


@pytest.fixture(scope="module")
def names(config):
    return [entry["dataset"] for entry in config["dataset_inputs"]]


def test_folds_partition_data_and_run_confirms_distances(config, names, tmp_path):
    result = pdfshap.folds(config | {"folds": {"count": 3, "imbalance": 0.1}}, tmp_path)
    block = yaml.safe_load((tmp_path / "kfold.yaml").read_bytes())["kfold"]
    assert block == result.kfold
    assert sorted(name for fold in block["partitions"] for name in fold["datasets"]) == sorted(
        names
    )
    assert len(result.table) == 3
    assert (abs(result.table.points / result.table.points.mean() - 1) <= 0.1).all()
    for column, part in {"distance": "value", "direct": "direct", "sum_rule": "sum_rule"}.items():
        expected = compute_distances(config, tmp_path / "kfold.yaml", part)
        np.testing.assert_allclose(result.table[column], expected)


def test_folds_rerun_keeps_stored_finalists(config, tmp_path, monkeypatch):
    first = pdfshap.folds(config, tmp_path)
    search = PartitionProblem.search
    monkeypatch.setattr(PartitionProblem, "search", lambda *given: search(*given)[::-1])
    assert pdfshap.folds(config, tmp_path).kfold == first.kfold
    (tmp_path / "_games" / "finalists.npz").write_bytes(b"")
    with pytest.raises(InputError, match=r"finalists\.npz: damaged"):
        pdfshap.folds(config, tmp_path)


def test_single_given_fold_does_not_set_count(config, names):
    result = pdfshap.folds(config | {"kfold": {"partitions": [{"datasets": names[:3]}]}})
    assert len(result.kfold["partitions"]) == 4


def test_dropped_data_count_in_fold_size(config):
    result = pdfshap.folds(config | {"drop_above": 300})
    assert "(3 of 3 x)" in result.findings[-1]
    assert result.table.points.sum() == result.chi2.set_index("data").points["total"]


def test_folds_improve_given_block_and_keep_its_other_keys(config, names):
    always = {"datasets": names[:1], "overfit": True}
    partitions = [{"datasets": names[1:6]}, {"datasets": names[6:12]}, always]
    keys = {"kfold": {"threshold": 10, "partitions": partitions}, "folds": {"datasets": "kfold"}}
    result = pdfshap.folds(config | keys)
    first, second, last = result.kfold["partitions"]
    assert (result.kfold["threshold"], last) == (10, always)
    assert sorted(first["datasets"] + second["datasets"]) == sorted(names[1:12])
    distance = result.table.groupby("choice").distance.mean()
    assert distance["chosen"] < distance["given"] / 2


@pytest.mark.parametrize(
    ("choice", "message"),
    [
        ({"count": 14}, "13 data sets cannot fill 14 folds"),
        ({"count": 10}, "has \\d+ points, and a fold at most 281"),
        ({"imbalance": 0}, "found no 4 folds"),
        ({"datasets": "kfold"}, "that key is missing"),
        ({"datasets": "ATLAS*"}, "matches no data set"),
    ],
)
def test_infeasible_folds_raise(config, choice, message):
    with pytest.raises(InputError, match=message):
        pdfshap.folds(config | {"folds": choice})


def test_chosen_folds_halve_distance_of_run_card(reference_settings):
    keys = {"pdf": "nnpdf40-like", "kfold": str(KFOLD), "x": {"count": 12}}
    table = pdfshap.folds(reference_settings | keys).table
    means = table.groupby("choice")[["direct", "distance"]].mean()
    ratios = means.loc["chosen"] / means.loc["given"]
    assert ratios.distance < 0.5
    assert ratios.direct < 0.6
