"""A cluster gives the results of one process."""

import os

import pandas as pd
import pytest

import pdfshap
from pdfshap.starter import CONFIG


@pytest.mark.parametrize(
    ("call", "settings"),
    [
        (pdfshap.run, {"members": [0, 1, 2]}),
        (pdfshap.folds, {}),
        (pdfshap.impact, {"candidates": "CHORUS*"}),
        (pdfshap.regions, {"budget": 300, "members": [0, 1]}),
    ],
)
def test_cluster_result_equals_local_result(call, settings, scheduler):
    overrides = {"x": [0.01, 0.3], **settings}
    local, remote = (
        call(CONFIG, overrides=overrides, jobs=1, scheduler=s) for s in (None, scheduler)
    )
    pd.testing.assert_frame_equal(local.table, remote.table, check_exact=True)


def test_likelihood_function_runs_on_workers(scheduler, tmp_path):
    def compute_chi2(pdf):
        (tmp_path / str(os.getpid())).touch()
        return pdf.xf("g", 0.1) ** 2

    arguments = {"overrides": {"x": [0.1]}, "likelihoods": {"gluon": compute_chi2}}
    remote = pdfshap.run(CONFIG, **arguments, scheduler=scheduler)
    assert {path.name for path in tmp_path.iterdir()} > {str(os.getpid())}
    pd.testing.assert_frame_equal(pdfshap.run(CONFIG, **arguments).table, remote.table)
