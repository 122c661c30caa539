"""Several sets pooled into one Monte Carlo ensemble, in the manner of PDF4LHC."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from pdfshap.pdfs.sets import PdfSet
from pdfshap.pdfs.uncertainties import ErrorModel
from shapcore.errors import InputError
from shapcore.runtime.files import hash_json

POOL_NAME = "combined"
_DEFAULT_REPLICA_COUNT = 100


@dataclass(frozen=True, eq=False)
class Pool:
    """Equally many replicas of each of the `parts`, as `weights[part][replica, member]`.

    It has the interface of a `PdfSet`. Member 0 is the mean of the replicas.
    """

    parts: Sequence[PdfSet]
    weights: Sequence[np.ndarray]
    name: str = POOL_NAME

    @classmethod
    def from_sets(cls, parts: Sequence[PdfSet], replica_count: int | None, seed: int) -> Pool:
        """Draw `replica_count` from each set; by default 100, or all of the smallest sample."""
        for part in parts:
            part.errors.require_band()
        samples = [part.errors for part in parts if part.errors.kind == "replicas"]
        sizes = [sample.member_count - 1 for sample in samples]
        count = replica_count or min([_DEFAULT_REPLICA_COUNT, *sizes])
        for sample, size in zip(samples, sizes, strict=True):
            if size < count:
                hint = f"set combine.replicas to at most {size}"
                raise InputError(f"{sample.set_name}: has {size} replicas; {hint}")
        random = np.random.default_rng(seed)
        return cls(parts, [part.errors.draw_replicas(count, random) for part in parts])

    @property
    def q0(self) -> float:
        return self.parts[0].q0

    @property
    def errors(self) -> ErrorModel:
        return ErrorModel("replicas", 1 + sum(map(len, self.weights)), set_name=self.name)

    @property
    def digest(self) -> str:
        return hash_json([part.digest for part in self.parts])

    def xf(self, x: np.ndarray, extrapolate: bool = False) -> np.ndarray:
        return self._combine_members([part.xf(x, extrapolate) for part in self.parts])

    def photon_xf(self, x: np.ndarray) -> np.ndarray:
        return self._combine_members([part.photon_xf(x) for part in self.parts])

    def require_x(self, x: np.ndarray) -> None:
        for part in self.parts:
            part.require_x(x)

    def _combine_members(self, values_by_part: list[np.ndarray]) -> np.ndarray:
        replicas = [
            np.tensordot(weights, values, 1)
            for weights, values in zip(self.weights, values_by_part, strict=True)
        ]
        return np.concatenate([np.mean(replicas, axis=(0, 1))[None], *replicas])


type Ensemble = PdfSet | Pool
