"""Reads the weights.xml of a BDT of ROOT's TMVA."""

from xml.etree import ElementTree

import numpy as np

from shapcore.errors import InputError
from shapcore.trees import links
from shapcore.trees.ensemble import Tree, TreeArrays, TreeEnsemble
from shapcore.trees.inputs.schema import FeatureSchema
from shapcore.trees.links import Link
from shapcore.trees.readers.base import Reader

_RESPONSE = Link("response")
_ATANH_RESPONSE = Link("atanh response", logistic_slope=2.0)  # (1 + tanh x) / 2 = expit(2x)


def _is_file_format(content: bytes) -> bool:
    return b"<MethodSetup" in content[:4096]


def _read_file(content: bytes) -> TreeEnsemble:
    root = ElementTree.fromstring(content)
    options = {o.attrib["name"]: (o.text or "").strip() for o in root.iterfind("Options/Option")}
    _check_supported(root, options)
    info = {i.attrib["name"]: i.attrib["value"] for i in root.iterfind("GeneralInfo/Info")}
    analysis, is_gradient = info["AnalysisType"], options["BoostType"].lower() == "grad"
    elements = root.findall("Weights/BinaryTree")
    boost_weights = np.array([element.attrib["boostWeight"] for element in elements], float)
    output_count = len(root.findall("Classes/Class")) if analysis == "Multiclass" else 1
    # Gradient boosting adds its trees with weight 1. Other boost types take a weighted mean.
    is_averaged = not is_gradient and analysis != "Multiclass"
    if not elements or (is_averaged and boost_weights.sum() <= 0):
        raise InputError("the BDT has no trees, or their weights add up to zero; retrain it")
    leaf_attribute = _choose_leaf_attribute(root, options)
    trees = [
        _read_tree(
            element, leaf_attribute, boost_weights[k] if is_averaged else 1, k % output_count
        )
        for k, element in enumerate(elements)
    ]
    intercept = boost_weights[0] if is_gradient and analysis == "Regression" else 0.0
    analysis_links = {
        "Classification": _ATANH_RESPONSE if is_gradient else _RESPONSE,
        "Multiclass": links.SOFTMAX,
        "Regression": links.PREDICTION,
    }
    return TreeEnsemble(
        trees=TreeArrays.from_trees(trees),
        intercepts=np.full(output_count, intercept),
        round_ends=range(0, len(trees) + 1, output_count),
        round_weights=boost_weights if is_averaged else None,
        link=analysis_links[analysis],
        schema=_read_schema(root),
    )


def _check_supported(root: ElementTree.Element, options: dict[str, str]) -> None:
    """Reject models whose response is not a sum of trees that cut on single input variables."""
    if (method := root.attrib["Method"].partition("::")[0]) != "BDT":
        raise InputError(f"the TMVA method {method} is not supported; give the file of a BDT")
    if names := [element.attrib["Name"] for element in root.iterfind("Transformations/Transform")]:
        cause = f"the trees cut on transformed inputs ({', '.join(names)})"
        raise InputError(
            f"{cause}, from VarTransform={options.get('VarTransform')}; retrain without it"
        )
    if any(node.get("NCoef", "0") != "0" for node in root.iter("Node")):
        raise InputError("Fisher cuts combine several inputs; retrain without UseFisherCuts")
    if options.get("DoPreselection", "").lower() == "true":
        raise InputError("preselection cuts override the trees; retrain without DoPreselection")
    if options["BoostType"].lower() == "adaboostr2":
        raise InputError("AdaBoostR2 takes a median of the trees; retrain with BoostType=Grad")


def _read_schema(root: ElementTree.Element) -> FeatureSchema:
    variables = [element.attrib for element in root.iterfind("Variables/Variable")]
    names = [variable.get("Label", variable["Expression"]) for variable in variables]
    aliases = {
        variable[key]: name
        for variable, name in zip(variables, names, strict=True)
        for key in ("Expression", "Internal")
    }
    # For an event with NaN, TMVA returns -999 instead of a response.
    return FeatureSchema(len(names), names, allows_nan=False, allows_infinity=True, aliases=aliases)


def _choose_leaf_attribute(root: ElementTree.Element, options: dict[str, str]) -> str:
    weights = root.findall("Weights")[0]
    if weights.get("AnalysisType", weights.get("TreeType")) == "1":  # regression trees
        return "res"
    uses_purity = options["BoostType"].lower() in ("grad", "realadaboost")
    return "purity" if uses_purity or options["UseYesNoLeaf"].lower() != "true" else "nType"


def _read_tree(
    element: ElementTree.Element, leaf_attribute: str, weight: float, output: int
) -> Tree:
    nodes = list(element.iter("Node"))
    indices = {node: index for index, node in enumerate(nodes)}
    children = np.full((len(nodes), 2), -1)
    for index, node in enumerate(nodes):
        if node.attrib["nType"] == "0":  # a pruned node is a leaf, although it can have children
            sides = {child.attrib["pos"]: indices[child] for child in node}
            # With cType 1, a value below the cut goes left. With cType 0 it goes right.
            children[index] = [sides[side] for side in ("lr" if node.get("cType") == "1" else "rl")]

    def parse_attribute(name: str) -> np.ndarray:
        return np.array([node.attrib[name] for node in nodes], np.float32).astype(np.float64)

    return Tree(
        left=children[:, 0],
        right=children[:, 1],
        features=parse_attribute("IVar"),
        thresholds=parse_attribute("Cut"),
        default_left=True,
        values=weight * parse_attribute(leaf_attribute),
        output=output,
    )


READER = Reader(is_file_format=_is_file_format, read_file=_read_file)
