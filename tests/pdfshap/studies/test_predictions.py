import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

import pdfshap
from pdfshap import starter
from pdfshap.cli import app
from shapcore import InputError

HERA = "HERA_CC_318GEV_EP-SIGMARED"
COLUMNS = ["pdf", "member", "data", "point", "prediction", "value", "error"]


def test_predictions_and_member_chi2_match_validphys(reference, reference_settings):
    result = pdfshap.compare_members(
        reference_settings | {"pdf": "CT18NNLO", "members": "replicas"}
    )
    recorded = json.loads((reference / "reference" / "ct18_member_chi2.json").read_bytes())
    chi2 = result.chi2.pivot(index="member", columns="data", values="chi2")
    for name, expected in (recorded["datasets"] | {"total": recorded["total"]}).items():
        np.testing.assert_allclose(chi2[name], expected, rtol=1e-8)
    datasets = json.loads((reference / "reference" / "predictions.json").read_bytes())["datasets"]
    for name, rows in result.table.query("member == 0").groupby("data"):
        entry = datasets[name]
        expected = entry["kept"], entry["prediction"]["CT18NNLO"], entry["data"], entry["sigma"]
        np.testing.assert_allclose(rows[COLUMNS[3:]].T, expected, rtol=1e-10)


def test_compute_predictions_follows_members_and_includes_observables(make_set, make_table):
    path, table = make_table("table", bins=2)
    data = {"name": "data", "fk_table": path, "values": [1, 2], "covariance": [[4, 1], [1, 9]]}
    config = {"pdf": make_set(), "members": [2, 0], "measurements": [data]}
    actual = pdfshap.compute_predictions(
        config | {"observables": [{"name": "o", "fk_table": path}]}
    )
    sigma_and_gluon = np.outer([40, 5], 1 - np.log(table.x)) * (1 + np.log(1.65))
    central = (table.weights * sigma_and_gluon).sum(axis=(1, 2))
    assert list(actual) == COLUMNS
    assert actual.member.tolist() == [0, 0, 2, 2] * 2
    np.testing.assert_allclose(actual.prediction, np.tile([*central, *3 * central], 2), rtol=1e-4)
    np.testing.assert_array_equal(actual.error, [2, 3, 2, 3] + [np.nan] * 4)
    assert actual.attrs["covariance"] == "experimental covariance"


def test_observables_alone_take_scale_from_their_tables(make_set, make_table, tmp_path):
    observable = {"name": "$o", "fk_table": make_table("table", q0=2.0)[0]}
    config = {"pdf": make_set(), "observables": [observable]}
    result = pdfshap.compare_members(config, tmp_path / "run")
    assert (result.source.inputs.q0, len(result.table), len(result.chi2)) == (2, 3, 0)
    assert "data:image/png" in result._repr_html_()


def test_predictions_command_writes_tables_and_report(tmp_path):
    arguments = ["predictions", starter.CONFIG, "--out", tmp_path, "--set", "members=[1,5]"]
    outcome = CliRunner().invoke(app, list(map(str, arguments)))
    assert outcome.exit_code == 0, outcome.output
    table, chi2 = (pd.read_parquet(tmp_path / f"{n}.parquet") for n in ("predictions", "chi2"))
    assert len(table) == 2 * 2255
    assert f"{chi2.query('data == "total"').chi2.max():.1f} (member" in outcome.output
    assert "experimental covariance" in (tmp_path / "report.html").read_text()


def test_plot_dataset_with_unknown_name_suggests_valid_name():
    with pytest.raises(InputError, match=f"did you mean '{HERA}'"):
        pdfshap.compare_members(starter.CONFIG).plot_dataset(HERA[:-1])
