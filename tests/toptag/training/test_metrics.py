import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve

from toptag.statistics import Estimate
from toptag.training.datasets import LabeledJets
from toptag.training.metrics import ScoredJets, WorkingPoint

EVENTS = pd.DataFrame({"event": range(3000)})


def draw_scored_jets(rng, size=3000, separation=1.5):
    signal = rng.random(size) < 0.4
    jets = LabeledJets(EVENTS, np.arange(size), signal, rng.uniform(0.2, 2, size))
    return ScoredJets(jets, 0.2 * (rng.normal(size=size) + separation * signal) + 0.35)


def test_metrics_match_scikit_learn():
    test = draw_scored_jets(np.random.default_rng(0))
    truth, weight, tied = test.jets.signal, test.jets.weight, test.score.round(1)
    auc = roc_auc_score(truth, tied, sample_weight=weight)
    assert ScoredJets(test.jets, tied).auc.value == pytest.approx(auc)
    accuracy = balanced_accuracy_score(truth, test.score >= 0.5, sample_weight=weight)
    assert test.accuracy.value == pytest.approx(accuracy)
    false_rate, true_rate, thresholds = roc_curve(
        truth, test.score, sample_weight=weight, drop_intermediate=False
    )
    (point,), index = test.compute_working_points([0.3]), np.searchsorted(true_rate, 0.3)
    assert (point.threshold, point.rejection.value) == pytest.approx(
        (thresholds[index], 1 / false_rate[index])
    )


def test_errors_match_spread_of_repeated_samples():
    rng, repeats = np.random.default_rng(1), []
    for _ in range(300):
        test = draw_scored_jets(rng)
        smeared = ScoredJets(test.jets, test.score + 0.05 * rng.normal(size=len(test.score)))
        repeats.append(
            [*test.compute_performance([0.5]).to_dict().values(), (test.auc - smeared.auc).estimate]
        )
    values, errors = np.array([[(e.value, e.error) for e in row] for row in repeats]).T
    np.testing.assert_allclose(errors.mean(axis=1), values.std(axis=1), rtol=0.15)
    assert errors[-1].mean() < 0.4 * errors[0].mean()


def test_negative_weight_cancels_identical_jet():
    test = draw_scored_jets(np.random.default_rng(2))
    rows = np.r_[:3000, :500]
    weight = test.jets.weight[rows] * np.where(np.arange(3500) < 3000, 1, -1)
    signed = ScoredJets(LabeledJets(EVENTS, rows, test.jets.signal[rows], weight), test.score[rows])
    remaining = ScoredJets(test.jets[500:], test.score[500:])
    assert signed.auc.value == pytest.approx(remaining.auc.value)
    assert signed.accuracy.value == pytest.approx(remaining.accuracy.value)


def test_rejection_with_tied_scores_equals_random_tie_breaking():
    signal = np.arange(400) < 100
    score = np.where(signal, np.arange(400) < 90, np.arange(400) < 130).astype(float)
    (point,) = ScoredJets(
        LabeledJets(EVENTS, np.arange(400), signal, np.ones(400)), score
    ).compute_working_points([0.3])
    assert (point.reached, point.rejection.value) == pytest.approx((0.9, 30))


def test_rejection_without_passing_jets_is_lower_limit():
    signal = np.arange(400) < 100
    test = ScoredJets(
        LabeledJets(EVENTS, np.arange(400), signal, np.ones(400)), signal.astype(float)
    )
    (point,) = test.compute_working_points([0.5])
    assert str(point.rejection) == "> 101"


def test_quoted_rejection_of_one_passing_jet_is_poisson_limit():
    one_jet, nine_jets = (WorkingPoint(0.3, 0.9, 0.3, Estimate(474.4, e)) for e in (474.4, 158))
    assert str(one_jet.quoted_rejection) == "> 100"  # the 95% limit for one event is 4.744
    assert nine_jets.quoted_rejection == nine_jets.rejection
