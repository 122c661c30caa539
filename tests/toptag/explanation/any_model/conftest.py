import json

import awkward as ak
import numpy as np
import onnx
import pyarrow.parquet as pq
import pytest
import vector
from onnx import TensorProto, helper, numpy_helper
from scipy.special import softmax

import toptag
from toptag.demo import DATA

CLASSES = ["label_QCD", "label_Wqq", "label_Tbqq"]
VARIABLES = ["part_logptrel", "part_logerel", "part_deltaR", "part_deta", "part_dphi"]
LENGTH = 60
ROWS = np.random.default_rng(0).permutation(10_000)[:1500]  # the file is sorted by label


class SmallNetwork:
    """softmax(B · mean relu(A · variables)) as a weaver export, and the same in NumPy."""

    def __init__(self, directory, variables=VARIABLES, is_masked=True, scale=20):
        rng = np.random.default_rng(0)
        self.first = rng.normal(size=(8, len(variables))).astype(np.float32)
        self.second = scale * rng.normal(size=(8, len(CLASSES))).astype(np.float32)
        self.variables, self.is_masked, self.path = variables, is_masked, directory / "model.onnx"
        directory.mkdir(exist_ok=True)
        self._write_model()
        self._write_preprocessing(directory / "preprocess.json")

    def _write_model(self):
        pooling = helper.make_node("ReduceMean", ["hidden", "axes"], ["pooled"], keepdims=0)
        if self.is_masked:
            pooling = helper.make_node("ReduceSum", ["masked", "axes"], ["pooled"], keepdims=0)
        nodes = [
            helper.make_node("MatMul", ["first", "pf_features"], ["linear"]),
            helper.make_node("Relu", ["linear"], ["hidden"]),
            helper.make_node("Mul", ["hidden", "pf_mask"], ["masked"]),
            pooling,
            helper.make_node("MatMul", ["pooled", "second"], ["logits"]),
            helper.make_node("Softmax", ["logits"], ["softmax"], axis=1),
        ]
        second = self.second / LENGTH if self.is_masked else self.second
        constants = {"first": self.first, "second": second, "axes": np.array([2])}
        shapes = {"pf_features": ["N", len(self.variables), "P"], "pf_mask": ["N", 1, "P"]}
        graph = helper.make_graph(
            nodes,
            "small",
            [helper.make_tensor_value_info(n, TensorProto.FLOAT, s) for n, s in shapes.items()],
            [helper.make_tensor_value_info("softmax", TensorProto.FLOAT, ["N", len(CLASSES)])],
            [numpy_helper.from_array(value, name) for name, value in constants.items()],
        )
        opsets = [helper.make_opsetid("", 18)]
        onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), self.path)

    def _write_preprocessing(self, path):
        scaling = {"median": -0.5, "norm_factor": 0.7, "lower_bound": -2, "upper_bound": 2}
        groups = {"pf_features": self.variables, "pf_mask": ["part_mask"], "unused": ["unknown"]}
        content = {"output_names": CLASSES, "input_names": list(groups)}
        for group, names in groups.items():
            infos = {name: {} if name == "part_mask" else scaling for name in names}
            content[group] = {"var_names": names, "var_infos": infos, "var_length": LENGTH}
        path.write_text(json.dumps(content))

    def score_variables(self, variables):
        """Return the top-against-QCD score of one jet, from a row for each constituent."""
        scaled = np.clip((np.asarray(variables, float)[:LENGTH] + 0.5) * 0.7, -2, 2)
        logits = np.maximum(scaled @ self.first.T, 0).sum(axis=0) / LENGTH @ self.second
        return softmax(logits[[2, 0]])[0]

    def score_jet(self, pt, eta, phi):
        particles = vector.zip({"pt": pt, "eta": eta, "phi": phi, "mass": np.zeros(len(pt))})
        particles, axis = (
            particles[np.argsort(-pt, stable=True)],
            ak.sum(particles, axis=0, keepdims=True),
        )
        variables = [
            np.log(particles.pt / axis.pt),
            np.log(particles.energy / axis.energy),
            particles.deltaR(axis),
            particles.deltaeta(axis) * np.sign(axis.eta),
            particles.deltaphi(axis),
        ]
        return self.score_variables(np.transpose([ak.to_numpy(v) for v in variables]))


@pytest.fixture(scope="session")
def make_network():
    return SmallNetwork


@pytest.fixture(scope="session")
def network(tmp_path_factory):
    return SmallNetwork(tmp_path_factory.mktemp("small"))


@pytest.fixture(scope="session")
def jets():
    """Bundled jets, as lists of constituents."""
    columns = ak.from_parquet(DATA / "jets.parquet")[ROWS[:40]]
    fields = {name: ak.drop_none(columns[name]) for name in ("pt", "eta", "phi")}
    return ak.values_astype(ak.zip(fields), float)


@pytest.fixture(scope="session")
def jet_file(tmp_path_factory):
    """Bundled jets of each label, with their recorded definition."""
    path = tmp_path_factory.mktemp("jets") / "jets.parquet"
    pq.write_table(pq.read_table(DATA / "jets.parquet").take(ROWS), path)
    return path


@pytest.fixture(scope="session")
def jet_tagger(jet_file, tmp_path_factory):
    directory = tmp_path_factory.mktemp("jet_tagger")
    toptag.extract_features(jet_file, directory / "f", config={"features": {"names": "tau"}})
    config = {"features": "tau", "trials": 1, "retrainings": 2}
    return toptag.train(directory / "f", directory / "run", config=config, jobs=1)
