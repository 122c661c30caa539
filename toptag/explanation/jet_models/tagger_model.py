"""A toptag tagger as a function of constituents."""

import numpy as np
import pandas as pd

from shapcore.errors import InputError
from shapcore.runtime.files import hash_json
from toptag.explanation.jet_models.base import JetModel
from toptag.explanation.jet_models.classes import find_class, select_class_pair
from toptag.explanation.jet_models.particles import JetParticles
from toptag.features.calculator import FeatureCalculator
from toptag.features.prefixes import get_required_tracker
from toptag.jets.geometry import compute_kinematics
from toptag.training.tagger import Tagger


class TaggerModel(JetModel):
    """Computes the features of `tagger` and scores them. `extrapolate` skips its domain check."""

    def __init__(
        self, tagger: Tagger, signal: str | None, background: str | None, extrapolate: bool
    ) -> None:
        tagger.require_observables()
        assert tagger.extraction is not None
        self.tagger, self.name, self.extrapolate = (
            tagger,
            f"tagger {tagger.directory.name}",
            extrapolate,
        )
        self.extraction = tagger.extraction
        try:
            self._calculator = FeatureCalculator(tagger.features, tagger.extraction.features)
        except InputError as error:
            raise InputError(
                f"{self.name}: a feature cannot be computed for part of a jet ({error}); "
                "train without columns from the input file"
            ) from error
        self.class_names = tagger.class_names
        if tagger.is_multiclass:
            self.class_pair = select_class_pair(self.class_names, signal, background, self.name)
        elif signal is None or find_class(signal, self.class_names) == 1:
            self.class_pair = (1, 0)
        else:
            self.class_pair = select_class_pair(self.class_names, signal, None, self.name)
        self.functions = tuple(self._calculator.observable_functions)
        self.needs_flow = self._calculator.needs_flow

    def compute_digest(self) -> str:
        return hash_json([self.tagger.booster.save_raw("json").decode(), self.class_pair])

    def prepare(self, jets: JetParticles) -> None:
        if self.needs_flow and jets.flow is None:
            name = next(f for f in self.tagger.features if get_required_tracker(f) != "none")
            raise InputError(
                f"{self.name}: the feature {name} needs particle-flow candidates, which the jets "
                "lack; give Delphes files with EFlow branches to `toptag attribute`"
            )
        self._calculator.check_size(jets.constituents, jets.locate)
        if not self.extrapolate:
            kinematics = pd.DataFrame(compute_kinematics(jets.constituents))
            self.tagger.domain.require_inside(
                kinematics, jets.locate(0).rpartition(": ")[0] or "jets"
            )

    def compute_log_odds(self, jets: JetParticles) -> np.ndarray:
        columns = self._calculator(jets.constituents, jets.locate, jets.flow)
        matrix = np.stack([columns[name] for name in self.tagger.features], 1, dtype=np.float32)
        margins = self.tagger.booster.inplace_predict(matrix, predict_type="margin").astype(float)
        if not self.tagger.is_multiclass:
            margins = np.stack([np.zeros(len(margins)), margins], axis=1)
        return margins[:, self.class_pair[0]] - margins[:, self.class_pair[1]]
