"""An ONNX network exported by weaver, run by onnxruntime."""

import bisect
import hashlib
import threading
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from shapcore.errors import InputError
from shapcore.runtime.files import hash_file, hash_json
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.classes import select_class_pair
from toptag.explanation.jet_models.particles import JetParticles
from toptag.explanation.jet_models.preprocessing import Preprocessing

if TYPE_CHECKING:
    from onnxruntime import InferenceSession

_PARTICLES_PER_BATCH = 128  # larger batches are slower, as their activations exceed the CPU cache
_PROBE_COUNT = 8
_LOG_ODDS_TOLERANCE = 1e-4
_FATAL_LOG_LEVEL = 4
_CALIBRATION_LOCK = threading.Lock()


def _load_graph(path: Path) -> tuple[bytes, bool]:
    """Return the serialized model and whether it outputs logits.

    A final softmax is removed, because its float32 output underflows for confident scores.
    """
    try:
        import onnx
        import onnxruntime  # noqa: F401
    except ImportError as error:
        hint = "install hepshap with its extra `onnx`"
        raise InputError(f"{path}: running it needs onnx and onnxruntime; {hint}") from error
    try:
        model = onnx.load(path, format="protobuf")
        output = model.graph.output[0]
    except Exception as error:  # the exceptions of onnx and protobuf have no common base class
        hint = "give an ONNX file with its external data, or the directory of a tagger"
        raise InputError(f"{path}: not a complete ONNX model; {hint}") from error
    for node in model.graph.node:
        if output.name in node.output and node.op_type in ("Softmax", "LogSoftmax"):
            node.op_type = "Identity"
            del node.attribute[:]
            return model.SerializeToString(), True
    return model.SerializeToString(), False


@cache
def _create_session(graph: bytes) -> InferenceSession:
    """Return this process's session for `graph`. It uses one thread, and is thread-safe."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = options.inter_op_num_threads = 1
    options.log_severity_level = _FATAL_LOG_LEVEL  # errors are raised as exceptions anyway
    return onnxruntime.InferenceSession(graph, options, providers=["CPUExecutionProvider"])


class NetworkModel(JetModel):
    """The network at `path`, with `preprocess.json` beside it, as `signal` against `background`."""

    def __init__(self, path: Path, signal: str | None, background: str | None) -> None:
        self.name = f"{path.absolute().parent.name}/{path.name}"
        self._graph, self._outputs_logits = _load_graph(path)
        try:
            input_names = [tensor.name for tensor in _create_session(self._graph).get_inputs()]
        except Exception as error:  # onnxruntime's exceptions have no common base class
            raise InputError(f"{path}: onnxruntime cannot load it ({error!s:.200})") from error
        self._preprocessing = Preprocessing.from_file(
            path.with_name("preprocess.json"), input_names
        )
        self.class_names = self._preprocessing.output_names
        self.class_pair = select_class_pair(self.class_names, signal, background, self.name)
        self._min_length: int | None = None

    def compute_digest(self) -> str:
        graph_digest = hashlib.sha256(self._graph).hexdigest()
        return hash_json([graph_digest, hash_file(self._preprocessing.path), self.class_pair])

    def prepare(self, jets: JetParticles) -> None:
        """Find how far padding can be trimmed, from the first jets that the network is given."""
        with _CALIBRATION_LOCK:
            if self._min_length is None and jets.constituents.counts.any():
                self._min_length = self._find_min_length(jets)

    def compute_log_odds(self, jets: JetParticles) -> np.ndarray:
        return self._run_trimmed(jets, self._min_length or self._preprocessing.max_length)

    def _find_min_length(self, jets: JetParticles) -> int:
        """Return the least input length at which probe jets score as with full padding."""
        counts, max_length = jets.constituents.counts, self._preprocessing.max_length
        # The probes are the first constituents of the largest jet, from one to all of them.
        sizes = np.unique(np.geomspace(1, counts.max(), _PROBE_COUNT).round())
        copies = jets.take(np.full(len(sizes), counts.argmax()))
        is_kept = (np.arange(counts.max()) < sizes[:, None]).ravel()
        probes = copies.filter_and_rescale(is_kept, np.empty(0, bool))
        expected = self._run_trimmed(probes, max_length)

        def is_sufficient(length: int) -> bool:
            try:
                actual = self._run_trimmed(probes, length, particles_per_batch=1)
            except InputError:  # for example, fewer inputs than nearest neighbors
                return False
            return np.allclose(actual, expected, rtol=0, atol=_LOG_ODDS_TOLERANCE)

        return bisect.bisect_left(range(max_length), True, lo=1, key=is_sufficient)

    def _run_trimmed(
        self, jets: JetParticles, min_length: int, particles_per_batch: int = _PARTICLES_PER_BATCH
    ) -> np.ndarray:
        """Score `jets` in batches of equal length: their constituent count or `min_length`."""
        lengths = jets.constituents.counts.clip(min_length, self._preprocessing.max_length)
        log_odds = np.empty(len(lengths))
        groups = self._preprocessing.inputs
        for length in np.unique(lengths):
            rows = np.flatnonzero(lengths == length)
            tensors = self._preprocessing.build_tensors(jets.take(rows), length)
            batch_size = 1 if self._has_fixed_batch_size else max(1, particles_per_batch // length)
            for start in range(0, len(rows), batch_size):
                batch = slice(start, start + batch_size)
                log_odds[rows[batch]] = self._run({name: tensors[name][batch] for name in groups})
        return log_odds

    @property
    def _has_fixed_batch_size(self) -> bool:
        return _create_session(self._graph).get_inputs()[0].shape[:1] == [1]

    def _run(self, inputs: dict[str, np.ndarray]) -> np.ndarray:
        hint = f"check that {self._preprocessing.path} was exported with it"
        try:
            outputs = _create_session(self._graph).run(None, inputs)[0].astype(float)
        except Exception as error:  # onnxruntime's exceptions have no common base class
            raise InputError(
                f"{self.name}: failed on its inputs ({error!s:.200}); {hint}"
            ) from error
        class_count = len(self._preprocessing.output_names)
        if outputs.ndim != 2 or outputs.shape[1] < class_count:
            raise InputError(
                f"{self.name}: outputs the shape {outputs.shape} for {class_count} classes; {hint}"
            )
        pair = outputs[:, list(self.class_pair)]
        if not self._outputs_logits and ((pair < 0) | (pair > 1)).any():
            raise InputError(
                f"{self.name}: outputs {pair.flat[np.abs(pair - 0.5).argmax()]:g}, which is not a "
                "probability; export the network with its softmax"
            )
        with np.errstate(divide="ignore", invalid="ignore"):
            signal, background = (pair if self._outputs_logits else np.log(pair)).T
            return signal - background
