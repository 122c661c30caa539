"""The reference that a tagger is compared with: boosted trees on the mass and one τ ratio."""

import numpy as np
import xgboost as xgb
from sklearn.model_selection import StratifiedKFold

from toptag.explanation.summary import MAX_EXPLAINED_JETS
from toptag.training.datasets import LabeledJets
from toptag.training.metrics import ScoredJets

_TWO_PRONG_LABELS = ("W", "Z", "H")
_FOLD_COUNT = 4
_MIN_JETS_PER_CLASS = 20
_ROUNDS = 100
_PARAMETERS = {"objective": "binary:logistic", "eta": 0.1, "max_depth": 3, "base_score": 0.5}


def get_baseline_features(label: str) -> tuple[str, str]:
    """Return the mass, and τ21 for a two-prong signal or else τ32."""
    return "mass", "tau21_b1" if label in _TWO_PRONG_LABELS else "tau32_b1"


def score_with_baseline(
    test: LabeledJets, training: LabeledJets | None, names: tuple[str, str], threads: int
) -> ScoredJets | None:
    """Score `test` out of fold, or return None if the jets are too few or lack `names`.

    Each fold's model is fitted on all jets of `test` and `training` that are of other events.
    """
    test = test.subsample(MAX_EXPLAINED_JETS)
    samples = [test] if training is None else [test, training]
    if not all(name in jets.table for name in names for jets in samples):
        return None
    if np.bincount(test.signal, minlength=2).min() < _MIN_JETS_PER_CLASS:
        return None
    features = np.concatenate([jets.to_matrix(names) for jets in samples])
    is_signal = np.concatenate([jets.signal for jets in samples])
    weight = np.abs(np.concatenate([jets.balanced_weight for jets in samples]))
    event = np.concatenate([jets.get_column("event") for jets in samples])
    score = np.empty(len(test))
    for _, held_out in StratifiedKFold(_FOLD_COUNT).split(score, test.signal):
        rows = ~np.isin(event, event[held_out])
        matrix = xgb.DMatrix(features[rows], is_signal[rows], weight=weight[rows], nthread=threads)
        model = xgb.train(_PARAMETERS | {"nthread": threads}, matrix, _ROUNDS)
        score[held_out] = model.inplace_predict(features[held_out])
    return ScoredJets(test, score)
