import numpy as np
import pandas as pd
import pytest

import pdfshap
from shapcore import InputError

POLYNOMIAL = {"clip": False, "sum_rules": "none"}


def test_regions_at_one_x_equal_scan(config):
    keys = {"x": 0.02, "members": [0, 4], "profiles": "experiment"}
    joint, scan = pdfshap.regions(config | keys).table, pdfshap.run(config | keys).table
    pd.testing.assert_frame_equal(joint.drop(columns="error"), scan, atol=1e-8, rtol=0)
    assert not joint.error.any()


def test_regions_errors_equal_those_of_scan_for_bumps_without_interaction(config):
    keys = POLYNOMIAL | {"x": [1e-4, 0.5], "dataset_inputs": config["dataset_inputs"][1:]}
    joint, scan = (
        call(config | keys).bands.query("data.str.startswith('BCDMS') and x == 0.5")
        for call in (pdfshap.regions, pdfshap.run)
    )
    assert scan.amplitude_error.max() > 1
    pd.testing.assert_frame_equal(joint, scan, atol=1e-6)


def test_regions_are_exact_only_for_polynomial_chi2(config):
    default = {key: value for key, value in config.items() if key != "x"}
    linear = default | POLYNOMIAL | {"dataset_inputs": config["dataset_inputs"][1:]}
    exact, with_a_ratio = pdfshap.regions(linear), pdfshap.regions(default | POLYNOMIAL)
    assert exact.findings[0].startswith("32 players")
    assert exact.findings[0].endswith("exact.")
    assert "sampled" in with_a_ratio.findings[0]
    both = exact.table.merge(with_a_ratio.table, on=["x", "data", "player"]).query("data != 'all'")
    assert len(both) == 32 * 12
    np.testing.assert_allclose(both.value_x, both.value_y, atol=1e-6)


def test_regions_with_too_many_x_raise(config):
    with pytest.raises(InputError, match="x has 50 values; give at most 6"):
        pdfshap.regions(config | {"x": {"count": 50}})


def test_sampled_regions_match_enumeration_on_reference_inputs(reference_settings):
    names = ("CMS_WPWM_7TEV_MUON_ASY", "D0_WPWM", "NMC", "HERA_CC")
    entries = [e for e in reference_settings["dataset_inputs"] if e["dataset"].startswith(names)]
    config = reference_settings | {
        "pdf": "nnpdf40-like",
        "dataset_inputs": entries,
        "x": [0.1, 0.5],
    }
    sampled, exact = (
        pdfshap.regions(config | {"budget": budget}).table.query("data == 'all'")
        for budget in (2000, 2**16)
    )
    assert not exact.error.any()
    assert 0.2 < np.sqrt(np.mean(((sampled.value - exact.value) / sampled.error) ** 2)) < 2
