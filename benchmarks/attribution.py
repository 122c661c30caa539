"""Subjet attribution, against shap's exact explainer and against `Tagger.predict`."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from unittest import mock

import awkward as ak
import numpy as np
import onnxruntime
import shap

import toptag
from benchmarks.measure import Comparison, measure_min_time
from toptag.demo import DATA
from toptag.explanation.jet_models.particles import JetParticles
from toptag.explanation.jet_models.preprocessing import Preprocessing

SUBJET_COUNT = 6


def _read_jets(count: int) -> ak.Array:
    columns = ak.from_parquet(DATA / "jets.parquet")
    jets = ak.zip({name: columns[name] for name in ("pt", "eta", "phi")})
    return jets[ak.num(jets) >= SUBJET_COUNT][:count]


def _explain_with_shap(
    score: Callable[[ak.Array], np.ndarray], result: toptag.SubjetAttribution
) -> np.ndarray:
    """Return the values from shap's exact explainer, given the subjets of `result`."""
    values = []
    for jet, subjet_index in zip(result.jets, result.subjet_index, strict=True):

        def evaluate(
            masks: np.ndarray, jet: ak.Array = jet, index: ak.Array = subjet_index
        ) -> np.ndarray:
            scores, is_nonempty = np.zeros(len(masks)), masks.any(axis=1)
            is_kept = ak.from_regular(masks[is_nonempty][:, ak.to_numpy(index)] > 0)
            parts = jet[np.newaxis][np.zeros(len(is_kept), int)][is_kept]
            parts["pt"] = parts.pt * ak.sum(jet.pt) / ak.sum(parts.pt, axis=1)
            scores[is_nonempty] = score(parts)
            return scores

        explainer = shap.explainers.Exact(evaluate, np.zeros((1, SUBJET_COUNT)))
        values.append(explainer(np.ones((1, SUBJET_COUNT)), silent=True).values[0])
    return np.array(values)


def _compare(
    job: str,
    peer: str,
    model: Path | toptag.Tagger,
    score: Callable[[ak.Array], np.ndarray],
    jet_count: int,
    peer_jet_count: int,
) -> Comparison:
    """Time both sides for each jet. The peer gets evenly spaced jets, as its cost is linear."""
    jets = _read_jets(jet_count)
    result = toptag.attribute_subjets(model, jets[:: jet_count // peer_jet_count], jobs=1)
    np.testing.assert_allclose(_explain_with_shap(score, result), result.values, atol=1e-4)
    seconds = measure_min_time(lambda: toptag.attribute_subjets(model, jets, jobs=1), 1)
    peer_seconds = measure_min_time(lambda: _explain_with_shap(score, result), 1)
    return Comparison(job, peer, seconds / jet_count, peer_seconds / peer_jet_count, "s per jet", 5)


def _benchmark_network(path: Path) -> Iterator[Comparison]:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(path, options)
    names = [tensor.name for tensor in session.get_inputs()]
    preprocessing = Preprocessing.from_file(path.with_name("preprocess.json"), names)
    signal, background = map(preprocessing.output_names.index, ("label_Tbqq", "label_QCD"))

    def score_padded(jets: ak.Array) -> np.ndarray:
        particles = JetParticles.from_awkward(jets)
        softmax = session.run(None, preprocessing.build_tensors(particles, 128))[0]
        return softmax[:, signal] / (softmax[:, signal] + softmax[:, background])

    yield _compare("ParticleNet, 6 subjets", "shap exact, padded", path, score_padded, 60, 3)

    run, inference_times = onnxruntime.InferenceSession.run, []

    def run_timed(*arguments: object) -> object:
        start = time.process_time()
        outputs = run(*arguments)
        inference_times.append(time.process_time() - start)
        return outputs

    jets = _read_jets(60)
    with mock.patch.object(onnxruntime.InferenceSession, "run", run_timed):
        total = measure_min_time(lambda: toptag.attribute_subjets(path, jets, jobs=1), 1)
    job = "ParticleNet, time outside inference"
    yield Comparison(job, "the total time", total - sum(inference_times), total, "s", 1 / 0.15)


def _benchmark_tagger() -> Comparison:
    with tempfile.TemporaryDirectory() as directory:
        features, config = Path(directory, "features"), {"features": {"names": "combined"}}
        toptag.extract_features(DATA / "jets.parquet", features, config=config, jobs=1)
        tagger = toptag.train(features, Path(directory, "run"), config={"trials": 2}, jobs=1)

    def score_one_by_one(jets: ak.Array) -> np.ndarray:
        scores = [tagger.predict(jets[[i]], jobs=1, extrapolate=True) for i in range(len(jets))]
        return np.concatenate(scores)

    job = "Tagger on `combined`, 6 subjets"
    return _compare(job, "Tagger.predict", tagger, score_one_by_one, 300, 3)


def run() -> Iterator[Comparison]:
    yield _benchmark_tagger()
    if reference_data := os.environ.get("HEPSHAP_TEST_DATA"):
        yield from _benchmark_network(Path(reference_data, "models/particlenet/model.onnx"))
