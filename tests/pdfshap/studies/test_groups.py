import numpy as np
import pytest

import pdfshap
from shapcore import InputError

NMC = ["NMC_NC_NOTFIXED_EM-F2", "NMC_NC_NOTFIXED_P_EM-SIGMARED"]
HERA_CC = ["HERA_CC_318GEV_EP-SIGMARED", "HERA_CC_318GEV_EM-SIGMARED"]


@pytest.fixture(scope="module")
def grouped(config):
    entries = [
        entry | {"custom_group": "tagged"} if entry["dataset"] in HERA_CC else entry
        for entry in config["dataset_inputs"]
    ]
    partitions = [
        {"datasets": NMC, "overfit": True},
        {"datasets": [NMC[0], *HERA_CC, "ATLAS_1JET_8TEV_R06_PTY"]},
    ]
    keys = {
        "dataset_inputs": entries,
        "profiles": ["experiment", "process"],
        "groups": {"mine": ["HERA_CC_*", NMC[1]]},
        "kfold": {"threshold": 10, "partitions": partitions},
    }
    return pdfshap.run(config | keys).table


@pytest.mark.parametrize(
    ("data", "names"),
    [
        ("experiment:NMC", NMC),
        ("tagged", HERA_CC),
        ("mine", [NMC[1], *HERA_CC]),
        ("fold 1", [NMC[0], *HERA_CC]),
        (HERA_CC[0], HERA_CC[:1]),
    ],
)
def test_group_equals_run_on_its_data(config, grouped, data, names):
    entries = [entry for entry in config["dataset_inputs"] if entry["dataset"] in names]
    alone = pdfshap.run(config | {"dataset_inputs": entries}).table
    np.testing.assert_allclose(
        grouped.value[grouped.data == data], alone.value[alone.data == "all"], rtol=0, atol=1e-8
    )


def test_groups_accept_old_names_and_any_case(config, grouped):
    cuts = next(e["cuts"] for e in config["dataset_inputs"] if e["dataset"] == HERA_CC[0])
    cuts = {variable.lower(): cut for variable, cut in cuts.items()}
    entries = [
        {"dataset": HERA_CC[0].lower(), "variant": "Legacy", "cuts": cuts},
        {"dataset": "HERACOMBCCEM", "cuts": cuts},
    ]
    keys = {
        "dataset_inputs": entries,
        "groups": {"mine": ["hera_cc_*", HERA_CC[1]]},
        "kfold": {"partitions": [{"datasets": ["HERACOMBCCEP", HERA_CC[1]]}]},
    }
    table = pdfshap.run(config | keys).table
    assert set(table.data) == {"all", "mine", "fold 1", HERA_CC[0], "HERACOMBCCEM"}
    for name in ("mine", "fold 1"):
        expected = grouped.value[grouped.data == "tagged"]
        np.testing.assert_allclose(table.value[table.data == name], expected, rtol=0, atol=1e-8)


def test_profiles_make_process_groups(grouped):
    assert {"process:DIS NC", "process:DIS CC"} <= set(grouped.data)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"groups": {"a": "NMC_NC_NOTFIXED_EM_F2"}}, f"did you mean '{NMC[0]}'"),
        ({"groups": {"all": "NMC*"}}, "named 'all'"),
        ({"kfold": {"partitions": [{"datasets": ["OTHER"]}]}}, "fold 1 has none"),
    ],
)
def test_invalid_groups_raise(config, keys, message):
    with pytest.raises(InputError, match=message):
        pdfshap.run(config | keys)
