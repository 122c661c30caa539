import numpy as np
import pandas as pd
import pytest

import pdfshap
from pdfshap.starter import CONFIG

FOLD = ["NMC_NC_NOTFIXED_EM-F2", "HERA_CC_318GEV_EP-SIGMARED"]
LARGEST = "HERA_NC_318GEV_EP-SIGMARED"


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    chi2 = pdfshap.chi2(CONFIG).set_index("data").chi2
    keys = {
        "x": [1e-3, 0.02, 0.3],
        "groups": {"<b>$\\mine$</b>": "BCDMS*"},
        "kfold": {"partitions": [{"datasets": [*FOLD, "ABSENT_SET"]}]},
        "drop_above": chi2[LARGEST],
    }
    return pdfshap.run(CONFIG, tmp_path_factory.mktemp("run"), overrides=keys)


def test_page_has_every_section_and_escapes_names(study):
    page = (study.folder / "report.html").read_text("utf-8")
    for heading in [
        "Flavor and x",
        "Bands",
        "Mellin",
        "Which data",
        "Pulls",
        "Pairs",
        "named",
        "Folds",
    ]:
        assert any(heading in line for line in page.splitlines() if line.startswith("<h2"))
    assert "<b>" not in page
    assert "experimental covariance" in page
    assert (study.folder / "figures" / "heatmap.pdf").is_file()


def test_dropped_data_are_named_and_have_no_rows(study):
    assert study.dropped.query("data == @LARGEST").x.tolist() == [1e-3, 0.02, 0.3]
    assert LARGEST not in set(study.table.data)
    assert LARGEST in study.findings[-1]


def test_fold_distance_compares_values_per_point(study):
    points = study.chi2.set_index("data").points.drop("total")
    phi = study.table.set_index(["data", "x", "player"]).value.sort_index()
    lost = study.dropped.assign(points=study.dropped.data.map(points)).groupby("x").points.sum()
    full, fold = phi["all"] / (points.sum() - lost), phi["fold 1"] / points[FOLD].sum()

    (row,) = pd.read_csv(study.folder / "tables" / "folds.csv").to_dict("records")
    assert row["distance"] == pytest.approx(np.linalg.norm(fold - full) / np.linalg.norm(full))
    assert row["listed, but not in this run"] == "ABSENT_SET"


def test_run_with_all_data_dropped_says_so(tmp_path):
    study = pdfshap.run(CONFIG, tmp_path, overrides={"x": 0.1, "drop_above": 1})
    assert pd.read_parquet(tmp_path / "shapley.parquet").empty
    assert study.findings[0].startswith("Dropped")
