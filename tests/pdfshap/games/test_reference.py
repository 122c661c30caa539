"""Tests against the code of the method's authors, and of the fast path on real tables."""

import json

import numpy as np
import pytest

import pdfshap
from pdfshap.config import StudySettings
from pdfshap.games.game import Part
from pdfshap.games.perturbation import Perturbation
from pdfshap.studies.plan import LikelihoodCache, load_plan

CASE_COUNT = 16


@pytest.fixture(scope="module")
def cases(reference):
    cases = json.loads((reference / "reference" / "shapley.json").read_bytes())["cases"]
    assert len(cases) == CASE_COUNT
    return cases


def make_config(case, reference_settings):
    entries = {entry["dataset"]: entry for entry in reference_settings["dataset_inputs"]}
    return reference_settings | {
        "dataset_inputs": [entries[name] for name in case["datasets"]],
        **{key: case[key] for key in ("pdf", "basis", "x", "width", "members")},
        "scale": case["amplitude"],
        "sum_rules": "n3fit" if case["sum_rules"] else "none",
        "amplitude_at": "grid_node",
        "drop_above": None,
    }


def to_authors_units(table, case):
    """Return the values on all data as [member, player], per data point."""
    by_member = table[table.data == "all"].pivot(index="member", columns="player", values="value")
    players = [name.removesuffix("/V15") for name in case["players"]]
    return by_member[players].to_numpy() / case["ndata"]


@pytest.mark.parametrize("index", range(CASE_COUNT))
def test_run_reproduces_authors_values(cases, reference_settings, index):
    case = cases[index]
    study = pdfshap.run(make_config(case, reference_settings))
    phi, odd = to_authors_units(study.table, case), to_authors_units(study.odd, case)
    np.testing.assert_allclose(phi, case.get("phi_per_member", [case["phi"]]), rtol=0, atol=1e-10)
    np.testing.assert_allclose(odd.mean(axis=0), case["phi_odd"], rtol=0, atol=1e-10)


def test_game_chi2_matches_plain_convolution_on_real_tables(
    reference_settings, coalitions, compute_plain_chi2
):
    keys = {"pdf": "nnpdf40-like", "x": [1e-3, 0.04, 0.4], "profiles": "process"}
    plan = load_plan(StudySettings(**reference_settings, **keys))
    (set_plan,), subsets, selected = plan.sets, tuple(plan.subsets), coalitions[::15]
    requests = [(Perturbation(set_plan.sampled, [bump], plan.rules), 3) for bump in set_plan.bumps]
    for game in LikelihoodCache(plan).get_likelihood(plan.sets[0]).make_games(requests):
        actual = game.compute_chi2(game.predict(selected, Part.FULL), subsets)
        expected = compute_plain_chi2(plan.inputs, game.perturbation, 3, selected, subsets)
        np.testing.assert_allclose(actual.swapaxes(1, 2), expected, rtol=0, atol=1e-8)


def test_chi2_of_every_ct18_member_matches_validphys(reference, reference_settings):
    expected = json.loads((reference / "reference" / "ct18_member_chi2.json").read_bytes())
    table = pdfshap.chi2(reference_settings | {"pdf": "CT18NNLO", "members": "replicas"})
    np.testing.assert_allclose(table.query("data == 'total'").chi2, expected["total"], rtol=1e-6)
