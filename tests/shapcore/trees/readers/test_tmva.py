"""The TMVA reader, against ROOT's responses and against files with known outputs."""

import json

import numpy as np
import pandas as pd
import pytest

from shapcore import InputError, TreeExplainer

TREE = """<BinaryTree boostWeight="{weight}">
<Node pos="s" NCoef="{coefficients}" IVar="{feature}" Cut="0.1"
      cType="{feature}" res="9" purity="0.5" nType="0">
  <Node pos="l" IVar="-1" Cut="0" cType="1" res="-0.5" purity="0.25" nType="-1"/>
  <Node pos="r" IVar="-1" Cut="0" cType="1" res="2" purity="0.75" nType="1"/>
</Node></BinaryTree>"""
FILE = """<?xml version="1.0"?>
<MethodSetup Method="{method}::tagger">
<GeneralInfo><Info name="AnalysisType" value="{analysis}"/></GeneralInfo>
<Options>{options}</Options>
<Variables>
  <Variable Expression="log(pt)" Label="log_pt" Internal="log_pt_"/>
  <Variable Expression="eta" Label="eta" Internal="eta"/>
</Variables>
<Classes><Class Name="a"/><Class Name="b"/></Classes>
<Weights AnalysisType="{tree_type}">{trees}</Weights>
</MethodSetup>"""
# The first tree sends values below the cut right (cType 0), and the second sends them left.
ROWS = pd.DataFrame({"eta": [0.0, 0.1, 0.0], "log(pt)": [0.0, 0.0, 0.1 - 1e-12]})


@pytest.fixture
def write_weights(tmp_path):
    def write(analysis="Classification", method="BDT", coefficients=0, **options):
        options = {"BoostType": "AdaBoost", "UseYesNoLeaf": "True"} | options
        trees = (
            TREE.format(weight=3 - 2 * k, feature=k, coefficients=coefficients) for k in (0, 1)
        )
        text = FILE.format(
            method=method,
            analysis=analysis,
            options="".join(f'<Option name="{k}">{v}</Option>' for k, v in options.items()),
            tree_type=int(options["BoostType"] == "Grad"),
            trees="".join(trees),
        )
        (path := tmp_path / "weights.xml").write_text(text)
        return path

    return write


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, [0.5, 1, -1]),
        ({"UseYesNoLeaf": "False"}, [0.625, 0.75, 0.25]),
        ({"BoostType": "Grad"}, [1.5, 4, -1]),
        ({"BoostType": "Grad", "analysis": "Regression"}, [4.5, 7, 2]),
        ({"BoostType": "Grad", "analysis": "Multiclass"}, [[2, -0.5], [2, 2], [-0.5, -0.5]]),
    ],
)
def test_reader_boost_type_gives_known_output(write_weights, options, expected):
    explainer = TreeExplainer(write_weights(**options), ROWS)
    sums = explainer.shap_values(ROWS).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(sums, expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "MLP"}, "method MLP"),
        ({"coefficients": 3}, "UseFisherCuts"),
        ({"DoPreselection": "True"}, "DoPreselection"),
        ({"BoostType": "AdaBoostR2"}, "median"),
        ({}, "give background rows"),
    ],
)
def test_reader_unsupported_model_raises(write_weights, options, message):
    with pytest.raises(InputError, match=message):
        TreeExplainer(write_weights(**options))


def test_reader_nan_raises(write_weights):
    with pytest.raises(InputError, match="'eta' of X has NaN"):
        TreeExplainer(write_weights(), ROWS).shap_values(ROWS.assign(eta=np.nan))


@pytest.mark.parametrize(("name", "link"), [("adaboost", np.asarray), ("gradient", np.tanh)])
def test_reader_trained_bdt_matches_root(reference_data, name, link):
    directory = reference_data / "models" / "tmva"
    reference = json.loads((directory / "reference.json").read_text())
    frame = pd.DataFrame(reference["rows"], columns=reference["columns"])
    explainer = TreeExplainer(directory / f"{name}.weights.xml", frame[:50])
    sums = explainer.shap_values(frame).sum(axis=1) + explainer.expected_value
    np.testing.assert_allclose(link(sums), reference["responses"][name], atol=1e-7)  # float32


def test_reader_decorrelated_inputs_raise(reference_data):
    with pytest.raises(InputError, match=r"transformed inputs \(Decorrelation\)"):
        TreeExplainer(reference_data / "models" / "tmva" / "decorrelated.weights.xml")
