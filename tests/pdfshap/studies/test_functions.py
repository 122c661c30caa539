import numpy as np
import pytest

import pdfshap
from pdfshap.pdfs.bases import EVOLUTION
from pdfshap.theory.fk_tables import FkTable
from pdfshap.theory.pineappl_files import write_table
from shapcore import InputError

X = np.array([0.01, 0.1, 0.3])


def compute_isovector_chi2(pdf):
    t3 = pdf.xf("u", X) + pdf.xf("ubar", X) - pdf.xf("d", X) - pdf.xf("dbar", X)
    return ((t3.sum() - 0.5) / 0.01) ** 2


def test_function_equals_same_measurement(config, tmp_path):
    path = tmp_path / "t3.pineappl.lz4"
    write_table(path, FkTable(X, np.array([[EVOLUTION.index("T3")]]), np.ones((1, 1, 3))), 1.65)
    own = {"name": "lattice", "values": [0.5], "covariance": [[1e-4]], "fk_table": str(path)}
    keys = config | {"x": [0.02, 0.3], "groups": {"both": ["lattice", "NMC*"]}}

    measured = pdfshap.run(keys | {"measurements": [own]}).table
    written = pdfshap.run(keys, likelihoods={"lattice": compute_isovector_chi2}).table
    assert written.data.equals(measured.data)
    assert written.query("data == 'lattice'").value.abs().max() > 0.1
    parts = ["value", "direct"]
    np.testing.assert_allclose(written[parts], measured[parts], rtol=0, atol=1e-8)


def test_function_above_drop_limit_raises(config):
    with pytest.raises(InputError, match=r"'mine' is 200000 .* past drop_above"):
        pdfshap.run(config | {"poles": "drop"}, likelihoods={"mine": lambda pdf: 2e5})


def test_function_needs_no_data_and_is_never_resumed(config, tmp_path):
    keys = {"pdf": config["pdf"], "q0": 1.65, "x": 0.1, "sum_rules": "none"}
    likelihoods = {"gluon": lambda pdf: 1e4 * pdf.xf("g", 0.1) * pdf.xf(21, 0.1)}
    table = pdfshap.run(keys, tmp_path, likelihoods=likelihoods).table
    assert table.query("data == 'all' and abs(value) > 1e-9").player.tolist() == ["g"]
    with pytest.raises(InputError, match="the function gluon differs"):
        pdfshap.run(keys, tmp_path, likelihoods=likelihoods)


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda pdf: pdf.xf("g", X), "return one number"),
        (lambda pdf: None, "return one number"),
        (lambda pdf: np.nan, "not finite"),
        (lambda pdf: -np.inf, "not finite"),
        (lambda pdf: pdf.xf("sigma", 0.1), "did you mean 'Sigma'"),
        (3.0, "not a function"),
    ],
)
def test_invalid_function_raises(config, function, message):
    keys = {"pdf": config["pdf"], "q0": 1.65, "x": 0.1, "drop_above": None}
    with pytest.raises(InputError, match=message):
        pdfshap.run(keys, likelihoods={"mine": function})
