from dataclasses import replace

import numpy as np
import pytest
import yaml

from pdfshap.data import cuts
from pdfshap.data.catalog import list_dataset_names, resolve_dataset
from pdfshap.data.commondata import load_measurement
from pdfshap.data.covariance import Covariance
from pdfshap.data.cut_settings import CutSettings
from pdfshap.data.settings import DatasetInput, InputSettings
from shapcore.errors import InputError
from shapcore.runtime.config.loading import load_config

HERA = "HERA_NC_300GEV_EP-SIGMARED"
CHARM = "HERA_NC_318GEV_EAVG_CHARM-SIGMARED"
NNLO, NLO, PERTURBATIVE_CHARM = 708, 208, 211


def load(entry):
    return load_measurement(resolve_dataset(entry.dataset, entry.variant))


def select(name, theory_id=NNLO, limits=None, **entry):
    entry = DatasetInput(dataset=name, **entry)
    return cuts.select_points(load(entry), entry.cuts, limits or CutSettings(), theory_id)


@pytest.mark.parametrize(
    ("name", "variant", "theory_id", "points"),
    [
        (HERA, "legacy", None, 70),
        (CHARM, "legacy", NNLO, 37),
        (CHARM, "legacy", PERTURBATIVE_CHARM, 47),
        ("DYE866_Z0_800GEV_PXSEC", "legacy", None, 88),
        ("D0_WPWM_1P96TEV_ASY", "legacy", NNLO, 9),
        ("D0_WPWM_1P96TEV_ASY", "legacy", NLO, 10),
        ("ATLAS_Z0_7TEV_LOMASS_M", "legacy", NNLO, 6),
        ("ATLAS_Z0_7TEV_LOMASS_M", "legacy", NLO, 4),
        ("CMS_Z0_7TEV_DIMUON_2D", None, NNLO, 110),
        ("CMS_Z0_7TEV_DIMUON_2D", None, NLO, 88),
        ("ATLAS_Z0J_8TEV_PT-M", "legacy_10", NNLO, 44),
        ("ATLAS_Z0J_8TEV_PT-Y", "legacy_10", NNLO, 48),
        ("CMS_Z0J_8TEV_PT-Y", "legacy_10", NNLO, 28),
        ("ATLAS_WJ_8TEV_WP-PT", "legacy", NNLO, 15),
        ("CMS_1JET_8TEV_PTY", "legacy", NNLO, 185),
        ("ATLAS_TTBAR_8TEV_LJ_DIF_YT-NORM", "legacy", NNLO, 4),
        ("CMS_TTBAR_8TEV_2L_DIF_MTTBAR-YT-NORM", "legacy", NNLO, 15),
    ],
)
def test_standard_cuts_keep_point_counts_of_nnpdf_fits(name, variant, theory_id, points):
    assert len(select(name, theory_id, variant=variant)) == points


def test_standard_cuts_name_existing_datasets():
    assert cuts.load_standard_cuts("4.2").rules.keys() <= set(list_dataset_names())


def test_run_card_datasets_load_with_cuts_and_covariance(reference):
    card = yaml.safe_load((reference / "reference" / "nnpdf_run_card.yml").read_bytes())
    entries = {"theory": card["theory"]["theoryid"], "dataset_inputs": card["dataset_inputs"]}
    settings, errors = load_config(InputSettings, entries), {}
    for entry in settings.dataset_inputs:
        data = load(entry)
        points = cuts.select_points(data, entry.cuts, settings.cuts, settings.theory_id)
        errors[entry.dataset] = data.uncertainties.select_points(points).to_covariance()
    blocks = Covariance(tuple(errors), tuple(errors.values())).build_blocks(range(len(errors)))
    assert len(errors) == 82
    assert sum(len(block.points) for block in blocks) == 4615


def test_explicit_cuts_replace_standard_cuts():
    q2 = load(DatasetInput(dataset=HERA)).kinematics["Q2"]
    window = {"Q2": {"min": 3.5, "max": 10}}
    assert select(HERA, cuts="none").tolist() == list(range(len(q2)))
    assert select(HERA, cuts={"keep": [5, 0, 5]}).tolist() == [0, 5]
    np.testing.assert_array_equal(
        select(HERA, cuts=window), np.flatnonzero((q2 >= 3.5) & (q2 <= 10))
    )
    np.testing.assert_array_equal(
        select(HERA, limits=CutSettings(q2min=10)), np.flatnonzero(q2 > 10)
    )


@pytest.mark.parametrize("theory_id", [None, 123456])
def test_theory_dependent_cuts_require_known_theory(theory_id):
    with pytest.raises(InputError, match=r"cuts are not known for .*theory.*give it `cuts`"):
        select(CHARM, theory_id, variant="legacy")


def test_dataset_with_unknown_cuts_is_rejected():
    entry = DatasetInput(dataset="LHCB_Z0_7TEV_DIELECTRON_Y")
    newer = replace(load(entry), name="LHCB_Z0_14TEV_DIELECTRON_Y")
    with pytest.raises(InputError, match="standard cuts are not known; give it `cuts`"):
        cuts.select_points(newer, None, CutSettings(), NNLO)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ({"Q22": {"min": 10}}, "did you mean 'Q2'"),
        ({"Q2": {"min": 1e9}}, "no point passes"),
        ({"keep": [0, 999]}, "no point 999; keep from 0 to"),
    ],
)
def test_invalid_explicit_cuts_are_rejected(given, cause):
    with pytest.raises(InputError, match=cause):
        select(HERA, cuts=given)


def test_standard_cuts_follow_nnpdf_data_version():
    released, later = cuts.load_standard_cuts("4.1.5"), cuts.load_standard_cuts("4.1.6")
    changed = {name for name in later.rules if later.rules[name] != released.rules[name]}
    assert len(changed) == 11
    assert all("TTBAR" in name and name.endswith("-NORM") for name in changed)
    assert released.origin == "validphys 4.1.5"


@pytest.mark.parametrize(
    ("rule", "is_applied"),
    [
        ({"dataset": HERA}, True),
        ({"dataset": "HERACOMBNCEP820"}, True),
        ({"process_type": "DIS_ALL"}, True),
        ({"process_type": "DIS_NC", "PTO": "N2LO+", "FNS": "FONLL-C", "IC": "True"}, True),
        ({"process_type": "DIS_NC", "PTO": "NNLO-"}, False),
        ({"process_type": "DIS_NC", "FNS": "FONLL-A"}, False),
        ({"process_type": "POS_XPDF"}, False),
        ({"dataset": "NNPDF_POS_2P24GEV_FLL"}, False),
    ],
)
def test_added_rule_cuts_only_its_target(rule, is_applied):
    rule = rule | {"local_variables": {"Q": "sqrt(Q2)", "limit": 5}, "rule": "Q > limit"}
    actual = select(HERA, limits=CutSettings(added_filter_rules=[rule]))
    q2 = load(DatasetInput(dataset=HERA)).kinematics["Q2"]
    np.testing.assert_array_equal(actual, np.flatnonzero(q2 > 25) if is_applied else select(HERA))


def test_drop_internal_rules_keeps_dis_cuts_and_added_rules():
    name = "CMS_Z0J_8TEV_PT-Y"
    rules = [{"dataset": name, "rule": "pT >= 30"}]
    settings = CutSettings(drop_internal_rules=[name, CHARM], added_filter_rules=rules)
    pt = load(DatasetInput(dataset=name)).kinematics["pT"]
    np.testing.assert_array_equal(select(name, limits=settings), np.flatnonzero(pt >= 30))
    assert len(select(CHARM, limits=settings, variant="legacy")) == 37


def test_intersect_theories_applies_all_cuts():
    settings = CutSettings(intersect_theories=[NNLO, NLO])
    assert len(select("ATLAS_Z0_7TEV_LOMASS_M", limits=settings, variant="legacy")) == 4
    assert len(select("D0_WPWM_1P96TEV_ASY", NLO, limits=settings, variant="legacy")) == 9


def test_rule_for_misspelled_dataset_is_rejected():
    settings = CutSettings(added_filter_rules=[{"dataset": HERA[:-1], "rule": "x > 0.1"}])
    with pytest.raises(InputError, match=f"did you mean '{HERA}'"):
        cuts.require_known_datasets(settings, [HERA])
