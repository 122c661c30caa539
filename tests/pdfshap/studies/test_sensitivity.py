import json

import numpy as np
import pandas as pd
import pytest
from neopdf.pdf import PDF

import pdfshap
from pdfshap import starter
from pdfshap.pdfs.bases import FLAVORS
from pdfshap.pdfs.locations import find_set
from pdfshap.pdfs.sets import load_set
from shapcore import InputError

X = [0.003, 0.2]
HERA = "HERA_NC_318GEV_EP-SIGMARED"
STARTER_SET = str(starter.CONFIG.with_name(starter.PDF_NAME))


def test_hessian_sensitivity_matches_gradients_of_validphys_chi2(reference, reference_settings):
    table = pdfshap.compute_sensitivity(reference_settings | {"pdf": "CT18NNLO", "x": X})
    recorded = json.loads((reference / "reference" / "ct18_member_chi2.json").read_bytes())
    chi2 = pd.DataFrame(recorded["datasets"] | {"all": recorded["total"]})
    files = sorted(find_set("CT18NNLO").glob("*.dat"))
    members = [PDF.mkPDF_lhapdf_file(str(file)) for file in files]

    def compute_gradient(values):
        return (np.asarray(values)[1::2] - np.asarray(values)[2::2]) / (2 * 1.6448536)

    for x in X:
        for player, ids in {"g": [21], "dbar": [-1], "c+": [4, -4]}.items():
            gradient = compute_gradient([sum(m.xfxQ2(i, x, 1.65**2) for i in ids) for m in members])
            expected = gradient @ compute_gradient(chi2) / np.linalg.norm(gradient)
            actual = table[(table.x == x) & (table.player == player)].set_index("data").value
            np.testing.assert_allclose(actual[chi2.columns], expected, atol=1e-5, rtol=1e-6)
    assert not table.error.any()


@pytest.mark.parametrize(
    ("basis", "player", "weights"),
    [
        ("flavor", "u", {"u": 1}),
        ("evolution", "V", {name: -1 if "bar" in name else 1 for name in FLAVORS if name != "g"}),
    ],
)
def test_replica_sensitivity_and_error_match_sample_statistics(basis, player, weights):
    table = pdfshap.compute_sensitivity(starter.CONFIG, overrides={"x": X, "basis": basis})
    row = table.set_index(["x", "data", "player"]).loc[X[1], HERA, player]
    chi2 = pdfshap.chi2(starter.CONFIG, overrides={"members": "replicas"})
    chi2 = chi2[chi2.data == HERA].chi2.to_numpy()
    xf = load_set(STARTER_SET, 1.65).xf([X[1]])[1:, :, 0] @ [weights.get(f, 0) for f in FLAVORS]

    def compute_l2(indices):
        return np.cov(chi2[indices], xf[indices])[0, 1] / xf[indices].std(ddof=1)

    resampled = map(compute_l2, np.random.default_rng(0).integers(100, size=(300, 100)))
    assert row.value == pytest.approx(compute_l2(np.arange(100)))
    assert row.error == pytest.approx(np.std(list(resampled)), rel=0.25)


def test_analyze_sensitivity_includes_central_shapley_values(tmp_path):
    overrides = {"x": X[::-1], "profiles": "experiment", "members": "replicas"}
    result = pdfshap.analyze_sensitivity(starter.CONFIG, tmp_path, overrides=overrides, jobs=1)
    study = pdfshap.run(starter.CONFIG, overrides=overrides | {"members": "central"}, jobs=1)
    stored = pd.read_parquet(tmp_path / "comparison.parquet")
    joined = stored.merge(study.table, on=["x", "data", "player"], suffixes=("", "_study"))
    assert len(joined) == len(result.table) == 2 * (1 + 4 + 13) * 8
    np.testing.assert_allclose(joined[["phi", "direct"]], joined[["value_study", "direct_study"]])
    assert "L2 beside φ" in (tmp_path / "report.html").read_text()
    assert "data:image/png" in result._repr_html_()
    with pytest.raises(InputError, match="no player 'gluon'"):
        result.plot_player("gluon")


def test_findings_name_opposed_measurements(make_table):
    path, _ = make_table("gluon", bins=1, channels=[[1]], x=(0.15, 0.2, 0.25))
    config = {"pdf": STARTER_SET, "x": 0.2}
    observables = {"observables": [{"name": "gluon", "fk_table": path}], "members": "replicas"}
    predictions = pdfshap.compute_predictions(config | observables).prediction
    mean, std = predictions.mean(), predictions.std()
    measurements = [
        {"name": name, "fk_table": path, "values": mean + pull * std, "covariance": std**2}
        for name, pull in {"LOW": -20, "HIGH": 10}.items()
    ]
    result = pdfshap.analyze_sensitivity(config | {"measurements": measurements}, jobs=1)
    # χ² = (z − pull)² has the slope −2 pull in z, the prediction in units of its uncertainty.
    gluon = result.table.query("player == 'g'").set_index("data").value
    np.testing.assert_allclose(gluon[["LOW", "HIGH"]], [40, -20], rtol=0.05)
    assert "on g at x = 0.2: LOW prefers less" in result.findings[1]


def test_symmetric_hessian_sensitivity_omits_curvature(make_set, make_table):
    path, _ = make_table("table", bins=1)
    config = {"pdf": make_set(members=2, ErrorType="symmhessian", ErrorConfLevel=90), "x": 0.1}
    observables = {"observables": [{"name": "o", "fk_table": path}]}
    (central,) = pdfshap.compute_predictions(config | observables).prediction
    data = {"name": "data", "fk_table": path, "values": 0.9 * central, "covariance": central**2}
    # Member 1 is twice member 0, so χ² = (0.1 + z)² along the eigenvector.
    table = pdfshap.compute_sensitivity(config | {"measurements": [data]})
    np.testing.assert_allclose(table.value, 0.2 / 1.6448536, rtol=1e-3)


def test_set_without_error_members_is_rejected(make_set):
    with pytest.raises(InputError, match="too few members"):
        pdfshap.compute_sensitivity(starter.CONFIG, overrides={"pdf": make_set()})
