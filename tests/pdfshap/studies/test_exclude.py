import json

import pandas as pd
import pytest
import yaml

import pdfshap
from shapcore import InputError

NMC = ["NMC_NC_NOTFIXED_EM-F2", "NMC_NC_NOTFIXED_P_EM-SIGMARED"]
HERA_CC = "HERA_CC_318GEV_EP-SIGMARED"


def remove_nmc(config):
    entries = [entry for entry in config["dataset_inputs"] if entry["dataset"] not in NMC]
    return config | {"dataset_inputs": entries}


def test_exclude_equals_deleting_entries(config):
    entries = [e | {"custom_group": e["dataset"][:3]} for e in config["dataset_inputs"]]
    kfold = {"partitions": [{"datasets": [NMC[0], HERA_CC]}]}
    whole = config | {"dataset_inputs": entries, "kfold": kfold}
    excluded = pdfshap.run(whole | {"exclude": "NMC*", "groups": {"mine": [NMC[1], HERA_CC]}})
    deleted = pdfshap.run(remove_nmc(whole) | {"groups": {"mine": [HERA_CC]}})
    pd.testing.assert_frame_equal(excluded.table, deleted.table)


def test_excluded_data_are_in_no_fold_or_candidate(config):
    keys = {"exclude": NMC, "folds": {"count": 2, "datasets": ["NMC*", "HERA*"]}}
    folds = pdfshap.folds(config | keys).kfold["partitions"]
    assert {name[:4] for fold in folds for name in fold["datasets"]} == {"HERA"}
    impact = pdfshap.impact(config | {"exclude": NMC[0], "candidates": "NMC*"})
    assert set(impact.table.candidate) == {NMC[1]}


def test_missing_table_hint_can_be_pasted(config):
    absent = [{"dataset": f"LHCB_Z0_{energy}TEV_DIELECTRON_Y"} for energy in (7, 8)]
    card = config | {"dataset_inputs": config["dataset_inputs"] + absent, "exclude": "*MC_NC*"}
    with pytest.raises(InputError) as refusal:
        pdfshap.chi2(card)
    pasted = yaml.safe_load(str(refusal.value).partition("in the config: ")[2])
    pd.testing.assert_frame_equal(pdfshap.chi2(card | pasted), pdfshap.chi2(remove_nmc(config)))


def test_run_without_recorded_exclude_resumes_unless_it_is_set(config, tmp_path):
    keys = config | {"candidates": HERA_CC, "x": [0.1]}
    first = pdfshap.impact(keys, tmp_path).table
    manifest = json.loads((tmp_path / "_run.json").read_bytes())
    del manifest["settings"]["exclude"]
    (tmp_path / "_run.json").write_text(json.dumps(manifest))
    pd.testing.assert_frame_equal(pdfshap.impact(keys, tmp_path).table, first)
    with pytest.raises(InputError, match=r"other settings \(exclude"):
        pdfshap.impact(keys | {"exclude": NMC}, tmp_path)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"exclude": ["NMC*", HERA_CC[:-1]]}, f"exclude: .* matches no data set.*'{HERA_CC}'"),
        ({"exclude": "*"}, "leaves out every data set"),
        ({"exclude": NMC, "groups": {"a": "NMC*"}}, "groups.a: `exclude` leaves out all"),
        ({"exclude": NMC, "kfold": {"partitions": [{"datasets": NMC}]}}, "leaves fold 1 empty"),
    ],
)
def test_invalid_exclude_raises(config, keys, message):
    with pytest.raises(InputError, match=message):
        pdfshap.run(config | keys)
