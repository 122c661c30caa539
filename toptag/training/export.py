"""`toptag export`: a tagger as an ONNX model, verified with onnxruntime before it is written."""

import json
import os
from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd

from shapcore.errors import InputError
from shapcore.runtime.files import write_atomically
from toptag.training.boosters import LEAF, parse_forest
from toptag.training.metrics import Performance
from toptag.training.tagger import Tagger

try:
    import onnxruntime
    from onnx import ModelProto, TensorProto, helper
except ImportError as error:
    raise InputError(
        f"export needs {error.name}, which is not installed; run: pip install onnx onnxruntime"
    ) from error

_TOLERANCE = 1e-5
_TEST_ROW_COUNT = 2000
_NODE_FIELDS = (
    "left_children", "right_children", "split_indices", "split_conditions", "default_left",
)  # fmt: skip


def _list_nodes(tagger: Tagger) -> pd.DataFrame:
    """Return a row for each node. At a leaf, `split_conditions` is the leaf value."""
    forest = parse_forest(tagger.booster)
    trees = forest["trees"]
    nodes = pd.DataFrame(
        {key: np.concatenate([tree[key] for tree in trees]) for key in _NODE_FIELDS}
    )
    sizes = [len(tree["left_children"]) for tree in trees]
    nodes["tree"] = np.repeat(np.arange(len(trees)), sizes)
    nodes["output"] = np.repeat(forest["tree_info"], sizes)
    nodes["node"] = nodes.groupby("tree").cumcount()
    nodes["is_leaf"] = nodes["left_children"] == LEAF
    return nodes


def _build_model(tagger: Tagger, nodes: pd.DataFrame) -> ModelProto:
    leaves, output_count = nodes[nodes["is_leaf"]], len(tagger.training.classes) or 1
    ensemble = helper.make_node(
        "TreeEnsembleRegressor",
        ["features"],
        ["log_odds"],
        domain="ai.onnx.ml",
        n_targets=output_count,
        nodes_treeids=nodes["tree"].tolist(),
        nodes_nodeids=nodes["node"].tolist(),
        nodes_modes=np.where(nodes["is_leaf"], "LEAF", "BRANCH_LT").tolist(),
        nodes_featureids=nodes["split_indices"].tolist(),
        nodes_values=nodes["split_conditions"].tolist(),
        nodes_truenodeids=nodes["left_children"].clip(0).tolist(),
        nodes_falsenodeids=nodes["right_children"].clip(0).tolist(),
        nodes_missing_value_tracks_true=nodes["default_left"].tolist(),
        target_treeids=leaves["tree"].tolist(),
        target_nodeids=leaves["node"].tolist(),
        target_ids=leaves["output"].tolist(),
        target_weights=leaves["split_conditions"].tolist(),
    )
    link = helper.make_node(
        "Softmax" if tagger.is_multiclass else "Sigmoid", ["log_odds"], ["score"]
    )
    widths = {"features": len(tagger.features), "score": output_count, "log_odds": output_count}
    features, *outputs = (
        helper.make_tensor_value_info(name, TensorProto.FLOAT, ["jets", width])
        for name, width in widths.items()
    )
    # Old operator sets, because the experiments' frameworks include old runtimes.
    return helper.make_model(
        helper.make_graph([ensemble, link], "toptag", [features], outputs),
        opset_imports=[helper.make_opsetid("", 13), helper.make_opsetid("ai.onnx.ml", 2)],
        ir_version=7,
        producer_name="hepshap",
        producer_version=version("hepshap"),
    )


def _encode_metadata(tagger: Tagger) -> dict[str, str]:
    performance = tagger.performance
    working_points = performance.working_points if isinstance(performance, Performance) else ()
    content = {
        "format": 1,
        "features": tagger.features,
        "classes": list(tagger.training.classes) or [tagger.training.signal],
        "working_points": [asdict(point) for point in working_points],
        "flat_cut": tagger.flat_cut and asdict(tagger.flat_cut),
        "definition": tagger.extraction and tagger.extraction.dump_definition(),
        "pt_range": tagger.domain.pt_range,
        "selection": tagger.training.selection,
    }
    return {key: json.dumps(value) for key, value in content.items()}


def _make_test_rows(nodes: pd.DataFrame, feature_count: int) -> np.ndarray:
    """Return rows whose values are on a threshold, just below one, or NaN."""
    rng, splits = np.random.default_rng(0), nodes[~nodes["is_leaf"]]
    rows = np.empty((_TEST_ROW_COUNT, feature_count), np.float32)
    for index in range(feature_count):
        thresholds = splits.loc[splits["split_indices"] == index, "split_conditions"]
        values = np.append(thresholds, 0).astype(np.float32)
        rows[:, index] = rng.choice(np.append(values, np.nextafter(values, -np.inf)), len(rows))
    rows[rng.random(rows.shape) < 0.1] = np.nan
    return rows


def export_onnx(run: str | os.PathLike[str], out: str | os.PathLike[str]) -> float:
    """Write a tagger as an ONNX model, after checking that onnxruntime reproduces its scores.

    Args:
        run: The directory of `train`.
        out: The file to write.

    Returns:
        The largest difference from XGBoost's score, on values at and just below the thresholds.
    """
    tagger, path = Tagger.load(run), Path(out)
    nodes = _list_nodes(tagger)
    model = _build_model(tagger, nodes)
    helper.set_model_props(model, _encode_metadata(tagger))
    content, rows = model.SerializeToString(), _make_test_rows(nodes, len(tagger.features))
    (score,) = onnxruntime.InferenceSession(content).run(["score"], {"features": rows})
    expected = tagger.booster.inplace_predict(rows).reshape(score.shape)
    max_difference = float(np.abs(score - expected).max())
    if not max_difference <= _TOLERANCE:
        raise InputError(
            f"{run}: its ONNX form differs from XGBoost by {max_difference:.2g}, so nothing was "
            "written; export a model as `toptag train` saved it"
        )
    if path.exists() and not (path.is_file() and path.read_bytes() == content):
        raise InputError(f"{path}: exists with other content; choose another --out, or delete it")
    with write_atomically(path) as partial:
        partial.write_bytes(content)
    return max_difference
