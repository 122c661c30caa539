"""Models that show how a tagger would change with the seed.

A new seed changes the training events, the hyperparameters that the search selects, and XGBoost's
random numbers. A retrained model varies all three, at the cost of one trial.
"""

from collections.abc import Callable
from functools import partial

import numpy as np
import xgboost as xgb
from numpy.typing import ArrayLike

from toptag.training.datasets import LabeledJets, draw_validation_split
from toptag.training.fit import TunedModel, make_classification_problem
from toptag.training.search import BoostingProblem, draw_parameters
from toptag.training.settings import TrainingSettings

_MAX_JETS = 100_000  # bounds the cost; with more jets, the spread is overestimated
# A model fitted to n of N events has a sampling variance proportional to 1/n − 1/N. A new seed
# draws 60% of all events; drawing 65% of the 80% that are not test events gives the same variance.
_VALIDATION_SHARE = 0.35


def fit_retrained_models(
    train: LabeledJets,
    validation: LabeledJets,
    fit: TunedModel,
    settings: TrainingSettings,
    threads: int,
    on_model: Callable[[], object] = lambda: None,
    make_problem: Callable[[LabeledJets, LabeledJets], BoostingProblem] | None = None,
) -> list[xgb.Booster]:
    """Return `settings.retrainings` models with the features of `fit`.

    Each has its own split of `train` and `validation`, and the hyperparameters of the next-best
    trial. If the search had too few trials, the remaining hyperparameters are drawn at random.
    `make_problem` replaces the classification of the training and validation jets.
    """
    jets = LabeledJets.concatenate([train, validation]).subsample(_MAX_JETS)
    events, names = jets.get_column("event"), fit.booster.feature_names or ()
    next_best = sorted(fit.trials, key=lambda trial: (trial.abandoned, trial.loss))[1:]
    make_problem = make_problem or partial(
        make_classification_problem,
        names=names,
        is_multiclass=bool(settings.classes),
        threads=threads,
    )
    boosters = []
    for index, rng in enumerate(np.random.default_rng(settings.seed).spawn(settings.retrainings)):
        parameters = next_best[index].parameters if index < len(next_best) else draw_parameters(rng)
        train_rows, validation_rows = draw_validation_split(
            events, int(rng.integers(2**32)), _VALIDATION_SHARE
        )
        problem = make_problem(jets[train_rows], jets[validation_rows])
        boosters.append(problem.fit_booster(parameters))
        on_model()
    return boosters


def compute_retraining_error(values: ArrayLike, axis: int = 0) -> np.ndarray:
    """Return the standard deviation of a quantity over the retrained models along `axis`."""
    return np.std(np.asarray(values), axis=axis, ddof=1)
