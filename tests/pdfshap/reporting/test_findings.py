"""Findings on the reference inputs."""

import numpy as np
import pytest

import pdfshap

SCAN = np.geomspace(1e-4, 0.9, 50)


@pytest.fixture(scope="module")
def study(reference_settings):
    return pdfshap.run(reference_settings | {"pdf": "nnpdf40-like"})


def select_row(table, player, x, query="data == 'all'"):
    (row,) = table[np.isclose(table.x, x) & (table.player == player)].query(query).itertuples()
    return row


def test_zero_crossing_of_phi_is_no_blind_spot(study):
    assert abs(select_row(study.table, "g", SCAN[7]).value) < 1
    downward = "data == 'all' and direction == 'down'"
    assert select_row(study.single_flavor, "g", SCAN[7], downward).value > 4
    assert (study.blind_spots.x_min > 0.8).all()


def test_peak_does_not_rest_on_far_tail(study):
    assert select_row(study.bands, "s", SCAN[46]).tail_share > 0.25
    assert select_row(study.bands, "s", SCAN[30]).tail_share < 0.01
    assert "x = 0.52" not in study.findings[0]


def test_leading_dataset_at_small_x_is_hera(study):
    assert study.constraints("u", 3e-4).data[0].startswith("HERA_NC")


def test_pull_on_several_flavors_is_one_tension(study):
    tensions = study.tensions
    assert tensions.other_moves.str.len().max() > 0
    for _, rows in tensions.sort_values("x_min").groupby("data"):
        assert (rows.x_min.to_numpy()[1:] > rows.x_max.to_numpy()[:-1]).all()
    assert (tensions.change < -2 * tensions.change_error).all()


def test_gluon_dip_near_mellin_mode_is_not_in_direct_part(study):
    (mode,) = study.mellin.itertuples()
    assert mode.x_mode == pytest.approx(0.074, abs=5e-4)
    assert mode.x_dip == pytest.approx(mode.x_cancellation, rel=0.1)
    assert np.isnan(mode.x_direct_dip)
    assert any("is not in the direct part" in finding for finding in study.findings)


def test_range_of_x_ends_at_gap_between_bumps(study, reference_settings):
    assert select_row(study.table, "g", SCAN[13]).value > 10
    sparse = pdfshap.run(reference_settings | {"pdf": "nnpdf40-like", "x": SCAN[[5, 6, 24]]})
    ranges = sparse.negative.query("player == 'g'").sort_values("x_min")[["x_min", "x_max"]]
    np.testing.assert_allclose(ranges, SCAN[[[5, 6], [24, 24]]])
