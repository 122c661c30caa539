import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax
from sklearn.metrics import balanced_accuracy_score, roc_auc_score

from toptag.training.datasets import LabeledJets
from toptag.training.multiclass import MulticlassScoredJets

LABELS = ("top", "W", "gluon")


def draw_scored_jets(rng, size=1500):
    class_index = rng.choice(3, size, p=[0.2, 0.3, 0.5])
    table, weight = pd.DataFrame({"event": range(size)}), rng.uniform(0.2, 2, size)
    jets = LabeledJets(table, np.arange(size), class_index, weight, LABELS)
    margin = rng.normal(size=(size, 3)) + 1.2 * np.eye(3)[class_index]
    return MulticlassScoredJets(jets, softmax(margin, axis=1))


def test_multiclass_metrics_match_independent_calculation():
    test = draw_scored_jets(np.random.default_rng(0))
    truth, weight, predicted = test.jets.class_index, test.jets.weight, test.score.argmax(axis=1)
    performance = test.compute_performance([0.5])
    aucs = roc_auc_score(truth, test.score, sample_weight=weight, multi_class="ovr", average=None)
    assert [auc.value for auc in performance.class_aucs.values()] == pytest.approx(aucs)
    assert performance.auc.value == pytest.approx(aucs.mean())
    accuracy = balanced_accuracy_score(truth, predicted, sample_weight=weight)
    assert performance.accuracy.value == pytest.approx(accuracy)
    top_as_gluon = np.average(predicted[truth == 0] == 2, weights=weight[truth == 0])
    assert performance.confusion["top"]["gluon"].value == pytest.approx(top_as_gluon)
    is_pair = truth != 0
    ratio = (test.score[:, 1] / test.score[:, 2])[is_pair]
    pair_auc = roc_auc_score(truth[is_pair] == 1, ratio, sample_weight=weight[is_pair])
    assert performance.pairs["W"]["gluon"].auc.value == pytest.approx(pair_auc)


def test_multiclass_errors_match_spread_of_repeated_samples():
    rng, estimates = np.random.default_rng(1), []
    for _ in range(200):
        test = draw_scored_jets(rng, 600)
        confusion = test.compute_confusion_matrix()
        estimates.append([test.auc.estimate, test.accuracy.estimate, confusion["W"]["top"]])
    values, errors = np.array([[(e.value, e.error) for e in row] for row in estimates]).T
    np.testing.assert_allclose(errors.mean(axis=1), values.std(axis=1), rtol=0.15)
