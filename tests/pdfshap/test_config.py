from pathlib import Path

import numpy as np
import pytest

import pdfshap
from pdfshap.config import FoldsSettings, ImpactSettings, RegionsSettings, StudySettings
from pdfshap.config.ensembles import UncertaintySettings
from shapcore import InputError
from shapcore.runtime.config.loading import load_config, parse_assignments

SHIPPED = sorted((Path(__file__).parents[2] / "configs" / "pdf").glob("*.yaml"))
RUN = StudySettings, pdfshap.run
COMMANDS = {
    "folds": (FoldsSettings, pdfshap.folds),
    "impact": (ImpactSettings, pdfshap.impact),
    "regions": (RegionsSettings, pdfshap.regions),
    "predictions": (StudySettings, pdfshap.compare_members),
    "sensitivity": (StudySettings, pdfshap.analyze_sensitivity),
    "uncertainty": (UncertaintySettings, pdfshap.attribute_uncertainty),
}
MINIMAL = {"pdf": "CT18NNLO", "theory": 708, "dataset_inputs": [{"dataset": "A_B"}]}


def test_default_scan_has_50_log_spaced_points():
    x, widths = zip(*load_config(StudySettings, MINIMAL).scan, strict=True)
    np.testing.assert_allclose(x, np.geomspace(1e-4, 0.9, 50))
    assert set(widths) == {0.25}


def test_scale_by_name_defaults_to_one():
    keys = {"pdf": ["MSHT20", "sets/CT18NNLO"], "scale": {"CT18NNLO": 0.5}}
    assert load_config(StudySettings, MINIMAL | keys).scales == (1, 0.5)


@pytest.mark.parametrize(
    ("typed", "clean"),
    [
        (["Basis=Evolution", "Sum-Rules=None"], {"basis": "evolution", "sum_rules": "none"}),
        (["basis=Flavour", "members=Replicas"], {"members": "replicas"}),
        (["x=1e-4, 0.1", "members=0,1"], {"x": [1e-4, 0.1], "members": [0, 1]}),
        (["X.Count=1e1", "clip=no"], {"x": {"count": 10}, "clip": False}),
        (["drop_above=None", "t0=none", "kfold=None"], {"drop_above": None}),
        (["closure=yes", "combine=off"], {"closure": {}}),
        (["pdf=A,B", "scale.B=.5"], {"pdf": ["A", "B"], "scale": {"B": 0.5}}),
        (["groups.Jets 2011=*JET*,CMS_*"], {"groups": {"Jets 2011": ["*JET*", "CMS_*"]}}),
        (["candidates=[*JET*, A_B]"], {"candidates": ["*JET*", "A_B"]}),
        (["candidates=[{Dataset: C_D}]"], {"candidates": [{"dataset": "C_D"}]}),
    ],
)
def test_typed_settings_equal_clean_settings(typed, clean):
    minimal = MINIMAL | {"candidates": ["A_B"]}
    settings = load_config(ImpactSettings, minimal, parse_assignments(typed))
    assert settings == ImpactSettings(**minimal | clean)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"widht": 1}, "did you mean 'width'"),
        ({"width": [0.2, 0.3]}, "width has 2 values"),
        ({"width": 0}, "width.*greater than 0"),
        ({"x": [0.1, 0.1]}, "x has a value twice"),
        ({"x": [-0.1]}, "x.*greater than 0"),
        ({"x": []}, "x.*at least 1"),
        ({"x": {"min": 0.5, "max": 0.1}}, "swap them"),
        ({"x": {"cuont": 5}}, "did you mean 'count'"),
        ({"x": {"count": 10**6}}, "x.count.*2000"),
        ({"members": "all"}, "not central, replicas"),
        ({"members": [1, 1]}, "twice"),
        ({"sum_rules": "spectators"}, "set basis: evolution"),
        ({"scale": [1, 2]}, "scale has 2 values"),
        ({"scale": {"CT18": 2}}, "did you mean 'CT18NNLO'"),
        ({"pdf": ["CT18NNLO", "CT18NNLO"]}, "two sets of one name"),
        ({"closure": {"tension": {"dataset": "A_B", "player": "T3", "x": 0.1}}}, "no player 'T3'"),
        ({"poles": "linearize", "drop_above": 1e3}, "drop_above has no effect"),
        ({"dataset_inputs": ["A_B"]}, "write each entry as in a run card"),
        ({"dataset_inputs": [{"dataset": "A_B", "cuts": {"q2min": 10}}]}, "write none, {keep"),
        ({"combine": True}, "two or more sets"),
        ({"pdf": ["A", "B"], "combine": True, "scale": {"A": 2}}, "no set 'A' is evaluated"),
        ({"kfold": "missing.yml"}, "missing.yml: no such file"),
    ],
)
def test_invalid_settings_raise_one_line(keys, message):
    with pytest.raises(InputError, match=message) as error:
        load_config(StudySettings, MINIMAL | keys)
    assert "\n" not in str(error.value)


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_configs_name_82_datasets(path):
    model, _ = COMMANDS.get(path.stem, RUN)
    expected = 0 if path.stem == "uncertainty" else 82
    assert len(load_config(model, path).dataset_inputs) == expected


@pytest.mark.parametrize("path", SHIPPED, ids=lambda path: path.stem)
def test_shipped_configs_run_on_reference_inputs(path, reference_settings):
    model, command = COMMANDS.get(path.stem, RUN)
    several = len(load_config(model, path).pdf) > 1
    keys = {"pdf": ["nnpdf40-like", "CT18NNLO"][: 1 + several], "x": 0.02, "width": 0.25}
    result = command(path, overrides=reference_settings | keys | {"members": [1]})
    assert len(result.chi2) >= 64
    numbers = result.table.select_dtypes(float).dropna(axis=1, how="all")
    assert numbers.size
    assert np.isfinite(numbers).all(axis=None)


def test_config_of_another_program_raises():
    with pytest.raises(InputError, match="has none of the keys pdf, theory and dataset_inputs"):
        pdfshap.run({"jets": {"pt_min": 450}})


@pytest.mark.parametrize(
    ("keys", "method"),
    [
        ({}, "linearize"),
        ({"drop_above": 1e5}, "linearize"),
        ({"poles": "Drop"}, "drop"),
        ({"drop_above": 300}, "drop"),
        ({"poles": "drop", "drop_above": None}, "exact"),
        ({"drop_above": None}, "exact"),
    ],
)
def test_pole_policy_follows_poles_and_drop_above(keys, method):
    assert load_config(StudySettings, MINIMAL | keys).pole_policy.method == method
