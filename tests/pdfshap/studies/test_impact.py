import numpy as np
import pandas as pd
import pytest

import pdfshap
from pdfshap.reporting.text import format_number
from shapcore import InputError

NEW = "HERA_NC_318GEV_EM-SIGMARED"  # it shares systematics with data in the fit


def split_candidate(config):
    entries = config["dataset_inputs"]
    (new,) = (entry for entry in entries if entry["dataset"] == NEW)
    return config | {"dataset_inputs": [entry for entry in entries if entry is not new]}, new


def test_gain_equals_difference_of_runs(config):
    fit, new = split_candidate(config)
    table = pdfshap.impact(fit | {"candidates": [new]}).table
    before, after = pdfshap.run(fit), pdfshap.run(config)
    without, both = (s.table.query("data == 'all'").value.to_numpy() for s in (before, after))
    np.testing.assert_allclose(table.fit, without, atol=1e-8)
    np.testing.assert_allclose(table.gain, both - without, atol=1e-8)
    np.testing.assert_allclose(table.pull, after.odd.query("data == @NEW").value, atol=1e-8)
    direct = pdfshap.impact(fit | {"candidates": [new], "sum_rules": "none"}).table
    for column in "fit", "share", "pull":
        np.testing.assert_allclose(table[f"direct_{column}"], direct[column], atol=1e-8)
    np.testing.assert_allclose(table.direct, direct.gain, atol=1e-8)
    np.testing.assert_allclose(table.direct + table.sum_rule, table.gain, atol=1e-12)
    by_name = pdfshap.impact(config | {"candidates": NEW}).table
    pd.testing.assert_frame_equal(by_name, table, atol=1e-8, rtol=0)


def test_several_candidates_have_single_and_joint_gains(config):
    table = pdfshap.impact(config | {"candidates": "CHORUS*", "members": "replicas"}).table
    assert table.candidate.nunique() == 3
    assert table.candidate[0] == "all candidates"
    assert ((table.low <= table.gain) & (table.gain <= table.high)).all()


def test_projection_replaces_only_candidate_and_scales_with_errors(config):
    table_file = f"{config['theory']}/fastkernel/HERA_CC_318GEV_EP_SIGMARED.pineappl.lz4"

    def run_impact(sigma, **values):
        own = {"name": "future", "covariance": sigma**2 * np.eye(39), "fk_table": table_file}
        keys = {"candidates": [own | values], "projected": bool(values), "sum_rules": "none"}
        return pdfshap.impact(config | keys)

    coarse, fine, measured = (
        run_impact(0.02),
        run_impact(0.01),
        run_impact(0.01, values=np.ones(39)),
    )
    chi2, usual = (t.set_index("data").chi2 for t in (fine.chi2, pdfshap.chi2(config)))
    assert chi2["future"] == pytest.approx(0, abs=1e-12)
    assert chi2["total"] == pytest.approx(usual["total"])
    assert fine.table.gain.max() > 0.1
    np.testing.assert_allclose(fine.table.gain, 4 * coarse.table.gain, atol=1e-8)
    pd.testing.assert_frame_equal(measured.table, fine.table)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({}, "'candidates' is missing"),
        ({"candidates": "*"}, "no data set is left in the fit"),
        ({"candidates": NEW[:-1]}, f"did you mean '{NEW}'"),
        ({"candidates": [{"dataset": NEW}]}, "give its name alone"),
        ({"candidates": [{"dataset": "A_B", "varient": "legacy"}]}, "did you mean 'variant'"),
        (
            {
                "candidates": NEW,
                "measurements": [{"name": "a", "covariance": [[1]], "fk_table": "f"}],
            },
            "a has no `values`",
        ),
    ],
)
def test_invalid_candidates_raise(config, keys, message):
    with pytest.raises(InputError, match=message):
        pdfshap.impact(config | keys)


def test_findings_rank_gains_by_direct_part(config):
    impact = pdfshap.impact(config | {"candidates": NEW})
    row = impact.table.loc[impact.table.direct.idxmax()]
    expected = f"grows most for {row.player} at x = {row.x:.2g}, where {format_number(row.direct)}"
    assert expected in impact.findings[0]


def test_findings_name_single_move_of_candidate_whose_moves_cancel(reference_settings):
    entries = reference_settings["dataset_inputs"]
    entries = [entry for entry in entries if entry["dataset"].startswith(("DYE906", "NMC"))]
    keys = {"pdf": "nnpdf40-like", "dataset_inputs": entries, "candidates": "DYE906*", "x": 0.29}
    impact = pdfshap.impact(reference_settings | keys)
    assert impact.table.direct.max() < 1 < 8 < impact.table.single_flavor.max()
    assert "bar alone at x = 0.29 directly raises its χ²" in impact.findings[1]
