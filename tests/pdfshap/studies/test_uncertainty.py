import itertools
import math
import shutil

import numpy as np
import pandas as pd
import pytest

import pdfshap
from pdfshap import starter
from pdfshap.pdfs.bases import BASES, EVOLUTION
from pdfshap.pdfs.sets import load_set
from shapcore import InputError

STARTER_SET = starter.CONFIG.with_name(starter.PDF_NAME)
NODES = (0.01, 0.1, 0.5)
HADRONIC_CHANNELS = [[0, 1], [1, 1], [6, 0]]


@pytest.fixture(params=["replicas", "hessian"])
def pdf(request, tmp_path):
    info_file = shutil.copytree(STARTER_SET, tmp_path / "set") / f"{starter.PDF_NAME}.info"
    error_type = f"ErrorType: {request.param}\nErrorConfLevel: 90"
    text = info_file.read_text().replace("NumMembers: 101", "NumMembers: 13")
    info_file.write_text(text.replace("ErrorType: replicas", error_type))
    return load_set(str(info_file.parent), 1.65)


def enumerate_shapley(compute_value, count):
    coalitions = list(itertools.product([False, True], repeat=count))
    values = {coalition: compute_value(np.array(coalition)) for coalition in coalitions}
    return [
        sum(
            (values[(*s[:i], True, *s[i + 1 :])] - values[s]) / math.comb(count - 1, sum(s)) / count
            for s in coalitions
            if not s[i]
        )
        for i in range(count)
    ]


def compute_variance(pdf, values):
    if pdf.errors.kind == "replicas":
        return values[1:].var(axis=0, ddof=1)
    return np.square((values[1::2] - values[2::2]) / (2 * 1.64485363)).sum(axis=0)


@pytest.mark.parametrize(
    ("basis", "x_edges", "functions"),
    [("flavor", [], None), ("evolution", [0.1, 0.3], ["Sigma", "g", "T3"])],
)
@pytest.mark.parametrize(
    ("operation", "channels", "combine"),
    [
        ("NULL", [[0], [1], [6]], lambda a: a),
        ("ADD", HADRONIC_CHANNELS, lambda a, b: a + b),
        ("ASY", HADRONIC_CHANNELS, lambda a, b: (a - b) / (a + b)),
    ],
)
def test_shares_match_enumeration_of_mixed_pdfs(
    pdf, make_table, basis, x_edges, functions, operation, channels, combine
):
    count = 1 if operation == "NULL" else 2
    paths, tables = zip(*(make_table(f"t{i}", 2, channels) for i in range(count)), strict=True)
    observable = {"name": "o", "fk_table": paths, "operation": operation}
    config = {"pdf": pdf.info_file.parent, "basis": basis, "x_edges": x_edges}
    table = pdfshap.attribute_uncertainty(config | {"observables": [observable]}).table
    basis = BASES[basis]
    xf = basis.from_flavor @ pdf.xf(NODES)
    players = functions or basis.players

    def compute_value(coalition):
        follows = np.zeros((len(basis.players), len(NODES)), dtype=bool)
        follows[list(map(basis.players.index, players))] = coalition.reshape(len(players), -1)
        mixed = basis.to_evolution @ np.where(follows[basis.player_of], xf, xf[0])
        return compute_variance(pdf, combine(*(table.convolve(mixed) for table in tables)))

    expected = np.transpose(enumerate_shapley(compute_value, len(players) * (len(x_edges) + 1)))
    is_active = table.player.isin(players)
    tolerance = 1e-7 * abs(expected).max()
    np.testing.assert_allclose(table.variance[is_active], expected.ravel(), atol=tolerance)
    assert not table.variance[~is_active].any()
    assert not table.sampling_error.any()
    assert table.error.any() == (pdf.errors.kind == "replicas")


def test_sampled_function_matches_exact_table_within_errors(pdf, make_table):
    path, table = make_table("table", 1, [[0, 1], [3, 6], [7, 8]])

    def predict(mixed):
        return table.convolve(np.array([mixed.xf(name, NODES) for name in EVOLUTION]))

    config = {"pdf": pdf.info_file.parent, "x_edges": 0.05, "budget": 200}
    config["observables"] = [{"name": "table", "fk_table": path}]
    result = pdfshap.attribute_uncertainty(config, observables={"function": predict})
    exact, sampled = (result.table[result.table.observable == n] for n in ("table", "function"))
    total = exact.variance.sum()
    assert sampled.variance.sum() == pytest.approx(total)
    assert 0 < sampled.sampling_error.max() < 0.01 * total
    differences = abs(sampled.variance.values - exact.variance.values)
    assert np.all(differences <= 5 * sampled.sampling_error.values)


def test_errors_match_bootstrap_of_replicas(make_table):
    path, table = make_table("table", 1, [[0], [1], [6]])
    config = {"pdf": STARTER_SET, "x_edges": [], "observables": [{"name": "o", "fk_table": path}]}
    result = pdfshap.attribute_uncertainty(config)
    basis, xf = BASES["flavor"], load_set(str(STARTER_SET), 1.65).xf(NODES)
    is_moved = np.equal.outer(range(8), basis.player_of)[:, None, :, None]
    shifts = table.convolve(basis.to_evolution @ (is_moved * xf[1:]))[..., 0]
    random = np.random.default_rng(0)
    variances = np.array([np.cov(random.choice(shifts, 100, axis=1)).sum(1) for _ in range(1000)])
    shares = variances / variances.sum(axis=1, keepdims=True)
    np.testing.assert_allclose(result.table.error, variances.std(axis=0), rtol=0.15)
    np.testing.assert_allclose(result.table.share_error, shares.std(axis=0), rtol=0.15)
    leader = result.table.share.idxmax()
    assert f" ± {100 * result.table.share_error[leader]:.0f}%" in result.findings[0]


def test_top_pair_w_and_z_shares_sum_to_member_variance(reference_settings):
    names = ["ATLAS_TTBAR_13TEV_TOT_X-SEC", "ATLAS_WPWM_13TEV_TOT", "ATLAS_Z0_13TEV_TOT"]
    entries = [e for e in reference_settings["dataset_inputs"] if e["dataset"] in names]
    config = {"pdf": "nnpdf40-like", "theory": reference_settings["theory"], "observables": entries}
    table = pdfshap.attribute_uncertainty(config | {"x_edges": [0.01, 0.1]}).table
    predictions = pdfshap.compute_predictions(config | {"members": "replicas"})
    expected = predictions.groupby(["data", "point"]).prediction.var()
    np.testing.assert_allclose(table.groupby(["observable", "point"]).variance.sum(), expected)
    assert table[table.observable == names[0]].groupby("player").share.sum().idxmax() == "g"


def test_run_writes_tables_and_report_for_data_set_with_several_games(tmp_path):
    entry = {"name": "<CC>", "dataset": "HERA_CC_318GEV_EP-SIGMARED", "variant": "legacy"}
    overrides = {"observables": [entry], "x_edges": [0.3, 0, 0.1]}
    result = pdfshap.attribute_uncertainty(starter.CONFIG, tmp_path, overrides=overrides)
    table = pd.read_parquet(tmp_path / "uncertainty.parquet")
    assert sorted(set(zip(table.x_min, table.x_max, strict=True))) == [
        (0, 0.1),
        (0.1, 0.3),
        (0.3, 1),
    ]
    members = pdfshap.compute_predictions(starter.CONFIG, overrides={"members": "replicas"})
    expected = members[members.data == entry["dataset"]].groupby("point").prediction.std()
    np.testing.assert_allclose(result.totals.uncertainty, expected)
    assert "&lt;CC&gt; has a PDF uncertainty" in (tmp_path / "report.html").read_text()
    assert "data:image/png" in result._repr_html_()


def test_constant_function_has_no_uncertainty():
    result = pdfshap.attribute_uncertainty({"pdf": STARTER_SET}, observables={"one": lambda _: 1})
    assert not result.table.variance.any()
    assert "no PDF uncertainty" in result.findings[0]


@pytest.mark.parametrize(
    ("keys", "functions", "cause"),
    [
        ({}, {}, "'observables' is missing"),
        ({}, {"f": 3}, "is not a function"),
        ({}, {"f": lambda pdf: np.nan}, "returned nan"),
        ({}, {"f": lambda pdf: None}, "returned None"),
        ({"x_edges": [0.1, 2]}, {}, "outside 0 to 1"),
        ({"observables": [{"name": "o"}]}, {}, "exactly one of the keys fk_table and grid"),
        ({"observables": [{"dataset": "HERA_CC_318GEV_EP-SIGMARED"}]}, {}, "'theory' is missing"),
    ],
)
def test_invalid_observables_are_rejected(keys, functions, cause):
    with pytest.raises(InputError, match=cause):
        pdfshap.attribute_uncertainty({"pdf": STARTER_SET} | keys, observables=functions)
