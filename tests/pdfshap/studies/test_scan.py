from pathlib import Path

import numpy as np
import pytest
from scipy.stats import norm

import pdfshap
from pdfshap.pdfs.sets import load_set
from pdfshap.pdfs.writing import write_set
from shapcore import InputError

KEYS = ["x", "data", "player"]


@pytest.fixture(scope="module")
def make_set(config, tmp_path_factory):
    """Write some members of the starter set as a set of another kind."""
    x = np.geomspace(1e-6, 1, 120)
    xf = np.repeat(load_set(config["pdf"], 1.65).xf(x)[..., None], 4, axis=-1)

    def write(name, members, **info):
        directory = tmp_path_factory.mktemp("set") / name
        write_set(directory, x, np.array([1, 1.65, 2, 3]), xf[:members], **info)
        return str(directory)

    return write


def pivot_members(study):
    """Return φ[member, cell], and the bands in the same order of cells."""
    phi = study.table.pivot(index="member", columns=KEYS, values="value")
    return phi.to_numpy(), study.bands.set_index(KEYS).loc[phi.columns]


def test_replica_bands_are_sample_statistics_without_member_0(config):
    study = pdfshap.run(config | {"members": "replicas"})
    phi, bands = pivot_members(study)
    assert set(study.table.member) == set(range(1, 101))
    np.testing.assert_allclose(bands.center, phi.mean(axis=0), atol=1e-12)
    np.testing.assert_allclose(bands["std"], phi.std(axis=0, ddof=1), atol=1e-12)
    percentiles = np.percentile(phi, [15.87, 50, 84.13], axis=0).T
    np.testing.assert_allclose(bands[["low", "median", "high"]], percentiles, atol=1e-12)
    np.testing.assert_allclose(bands.total_error**2, bands["std"] ** 2 + bands.amplitude_error**2)


@pytest.mark.parametrize("kind", ["hessian", "symmhessian"])
def test_hessian_bands_follow_master_formula_at_68_percent(config, make_set, kind):
    pdf = make_set(kind, 7, ErrorType=kind, ErrorConfLevel=90)
    phi, bands = pivot_members(pdfshap.run(config | {"pdf": pdf, "members": "replicas"}))
    steps = (phi[1::2] - phi[2::2]) / 2 if kind == "hessian" else phi[1:] - phi[0]
    assert len(phi) == 7
    assert not bands.amplitude_error.any()
    np.testing.assert_array_equal(bands.center, phi[0])
    np.testing.assert_allclose(bands["std"], np.linalg.norm(steps, axis=0) / norm.ppf(0.95))


def test_member_subset_has_no_band(config):
    study = pdfshap.run(config | {"members": [5, 2]})
    assert study.table.member.unique().tolist() == [2, 5]
    assert study.bands.low.isna().all()
    assert not any(finding.startswith("Tension") for finding in study.findings)


def test_scale_applies_per_set(config):
    """With nothing clipped or rescaled and no ratios, χ² is quadratic in a symmetric bump."""
    keys = {
        "pdf": [config["pdf"]] * 2,
        "scale": [1, 0.5],
        "dataset_inputs": config["dataset_inputs"][1:],
        "closure": True,
        "clip": False,
        "sum_rules": "none",
    }
    table, name = pdfshap.run(config | keys).table, Path(config["pdf"]).name
    whole, half = (table.value[table.pdf == f"{name} (scale {scale})"] for scale in (1, 0.5))
    assert whole.max() > 1
    np.testing.assert_allclose(half, whole / 4, rtol=0, atol=1e-9)


def test_widths_stay_with_their_x(config):
    both = pdfshap.run(config | {"x": [0.3, 0.02], "width": [0.1, 0.4]}).table
    one = pdfshap.run(config | {"x": 0.3, "width": 0.1}).table
    np.testing.assert_array_equal(both.value[both.x == 0.3], one.value)


def test_pairs_are_symmetric_and_sum_to_phi(config):
    study = pdfshap.run(config | {"x": 0.02})
    pairs = study.pairs.pivot(index="player", columns="other", values="value")
    phi = study.table.query("data == 'all'").set_index("player").value
    np.testing.assert_allclose(pairs, pairs.T)
    np.testing.assert_allclose(pairs.sum(axis=1), phi[pairs.index], atol=1e-9)


def test_constraints_rank_datasets_by_direct_part_at_nearest_x(config):
    study = pdfshap.run(config | {"profiles": "experiment"})
    ranking = study.constraints("u", 0.015)
    assert set(ranking.data) == {entry["dataset"] for entry in config["dataset_inputs"]}
    assert set(ranking.x) == {0.02}
    assert ranking.direct.is_monotonic_decreasing
    with pytest.raises(InputError, match="did you mean 'ubar'"):
        study.constraints("u_bar", 0.02)
    with pytest.raises(InputError, match=r"not evaluated, and 0\.3 is the nearest"):
        study.constraints("u", 0.9)


def test_x_below_all_data_is_blind_spot(config):
    study = pdfshap.run(config | {"x": [1e-6, 2e-6, 0.1], "sum_rules": "none"})
    spots = study.blind_spots.set_index("player")
    assert spots.loc["u", ["x_min", "x_max"]].tolist() == [1e-6, 2e-6]
    assert any("Blind spot" in text and "1e-06 to 2e-06" in text for text in study.findings)


def test_set_without_band_raises_but_has_chi2(config, make_set):
    few = config | {"pdf": make_set("few", 3)}
    with pytest.raises(InputError, match="too few members"):
        pdfshap.run(few)
    assert pdfshap.chi2(few).chi2_per_point.iloc[-1] < 2


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"x": [1e-12]}, "outside the grid"),
        ({"x": [1.5]}, "outside the grid"),
        ({"members": [101]}, "no member 101"),
        ({"width": [0.02, 0.25, 0.25]}, "cannot resolve 0.02 decades at x = 0.001; use at least"),
    ],
)
def test_input_outside_set_or_tables_raises(config, keys, message):
    with pytest.raises(InputError, match=message):
        pdfshap.run(config | keys)


def test_direct_columns_equal_run_without_sum_rules(config):
    keys = config | {"members": [0, 3]}
    study, expected = pdfshap.run(keys), pdfshap.run(keys | {"sum_rules": "none"})
    for name in "table", "odd", "pairs", "single_flavor":
        table = getattr(study, name)
        np.testing.assert_allclose(table.direct, getattr(expected, name).value, atol=1e-8)
        np.testing.assert_allclose(table.direct + table.sum_rule, table.value, atol=1e-12)
        assert table.sum_rule.abs().max() > 1
    np.testing.assert_allclose(study.bands.direct, expected.bands["median"], atol=1e-8)
    assert not expected.table.sum_rule.any()


def test_single_flavor_equals_chi2_of_shifted_set(config, tmp_path):
    x, keys = np.geomspace(1e-6, 1, 400), {"x": 0.02, "sum_rules": "none", "clip": False}
    pdf = load_set(config["pdf"], 1.65)
    xf, gluon = pdf.xf(x)[:2].copy(), pdf.xf([0.02])[:, 4, 0]
    height = np.percentile(gluon[1:], 84.13) - gluon[0]
    xf[1] = xf[0]
    xf[1, 4] += height * np.exp(-0.5 * (np.log10(x / 0.02) / 0.25) ** 2)
    write_set(tmp_path / "shifted", x, np.array([1, 1.65, 2, 3]), np.repeat(xf[..., None], 4, -1))
    chi2 = pdfshap.chi2(config | {"pdf": str(tmp_path / "shifted"), "members": [0, 1]})
    before, after = chi2.query("data == 'total'").chi2
    table = pdfshap.run(config | keys).single_flavor
    actual = table.query("data == 'all' and player == 'g' and direction == 'up'").value.item()
    assert actual == pytest.approx(after - before, rel=0.01)


def test_neutron_with_proton_header_raises_unless_sum_rules_are_off(config, tmp_path):
    x = np.geomspace(1e-6, 1, 120)
    neutron = load_set(config["pdf"], 1.65).xf(x)[:12, [0, 1, 3, 2, 4, 6, 5, 7, 8], :, None]
    write_set(tmp_path / "neutron", x, np.array([1, 1.65, 2, 3]), np.repeat(neutron, 4, -1))
    keys = config | {"pdf": str(tmp_path / "neutron"), "x": 0.1}
    with pytest.raises(InputError, match=r"integral of V3 is -.*where a proton has 1"):
        pdfshap.run(keys)
    assert len(pdfshap.run(keys | {"sum_rules": "none"}).table)
