"""Metrics of multiclass scores, with statistical errors."""

from collections.abc import Iterable
from copy import replace
from dataclasses import dataclass

import numpy as np
import pandas as pd
from sklearn.metrics import confusion_matrix

from toptag.statistics import Estimate, Statistic, average_statistics
from toptag.training.datasets import LabeledJets
from toptag.training.metrics import (
    Performance,
    ScoredJets,
    format_html_table,
    format_percent,
    sum_by_event,
)


@dataclass(frozen=True)
class MulticlassPerformance:
    """The metrics of a multiclass tagger on its test jets, with one-sigma statistical errors.

    Attributes:
        auc: The mean of `class_aucs`.
        accuracy: The mean over classes of the fraction whose own class has the highest score.
        class_aucs: The AUC of each class against all others.
        confusion: `confusion[true][predicted]` is the fraction of the class `true` whose highest
            score is that of `predicted`.
        pairs: `pairs[signal][background]` is the performance of p_s / (p_s + p_b) on the jets of
            those two classes.
        jet_counts: The number of test jets of each class.
    """

    auc: Estimate
    accuracy: Estimate
    class_aucs: dict[str, Estimate]
    confusion: dict[str, dict[str, Estimate]]
    pairs: dict[str, dict[str, Performance]]
    jet_counts: dict[str, int]

    def _list_tables(self) -> dict[str, dict[str, dict[str, object]]]:
        """Return the confusion matrix and the rejections at the last efficiency, by title."""
        confusion: dict[str, dict[str, object]] = {
            label: {**row, "AUC against rest": self.class_aucs[label]}
            for label, row in self.confusion.items()
        }
        rejections: dict[str, dict[str, object]] = {}
        for signal, row in self.pairs.items():
            rejections[signal] = dict.fromkeys(self.pairs, "")
            for background, performance in row.items():
                point = performance.working_points[-1]
                rejections[signal][background] = point.quoted_rejection
        efficiency = format_percent(point.efficiency)
        return {
            "Fraction of each true class (row) by predicted class": confusion,
            f"Rejection of each class (column) at {efficiency} efficiency for the row": rejections,
        }

    def _summarize(self) -> str:
        return f"mean AUC {self.auc}, accuracy {self.accuracy}"

    def __str__(self) -> str:
        tables = (
            f"{title}:\n{pd.DataFrame.from_dict(rows, orient='index').map(str).to_string()}"
            for title, rows in self._list_tables().items()
        )
        return "\n".join([self._summarize(), *tables])

    def _repr_html_(self) -> str:
        tables = self._list_tables().items()
        sections = (f"<p>{title}:</p>{format_html_table(rows)}" for title, rows in tables)
        return f"<p>{self._summarize()}</p>{''.join(sections)}"


@dataclass(frozen=True)
class MulticlassScoredJets:
    """Jets with the probability of each class; `score` has the shape [jets, classes]."""

    jets: LabeledJets
    score: np.ndarray

    def select_against_rest(self, label: str) -> ScoredJets:
        """Return all jets, with `label` as the signal and its probability as the score."""
        index = self.jets.class_names.index(label)
        is_signal = self.jets.class_index == index
        jets = replace(self.jets, class_index=is_signal.astype(int), class_names=("rest", label))
        return ScoredJets(jets, self.score[:, index])

    def select_pair(self, signal: str, background: str) -> ScoredJets:
        """Return the jets of two classes, with the score p_s / (p_s + p_b)."""
        indices = [self.jets.class_names.index(label) for label in (background, signal)]
        is_member = np.isin(self.jets.class_index, indices)
        jets = self.select_against_rest(signal).jets[is_member]
        probabilities = self.score[is_member][:, indices].astype(float).clip(np.finfo(float).tiny)
        score = probabilities[:, 1] / probabilities.sum(axis=1)
        return ScoredJets(replace(jets, class_names=(background, signal)), score)

    @property
    def auc(self) -> Statistic:
        """The mean over classes of the AUC against the rest."""
        labels = self.jets.class_names
        return average_statistics(self.select_against_rest(label).auc for label in labels)

    @property
    def accuracy(self) -> Statistic:
        """The accuracy of the highest score, for classes of equal weight."""
        class_index = self.jets.class_index
        recalls = np.diag(self._count_confusion(self.jets.balanced_weight, normalize="true"))
        residual = (self.score.argmax(axis=1) == class_index) - recalls[class_index]
        influence = residual * self.jets.balanced_weight / len(self.jets)
        return Statistic(float(recalls.mean()), sum_by_event(influence, self.jets))

    def _count_confusion(self, weight: np.ndarray, normalize: str | None = None) -> np.ndarray:
        return confusion_matrix(
            self.jets.class_index,
            self.score.argmax(axis=1),
            labels=range(len(self.jets.class_names)),
            sample_weight=weight,
            normalize=normalize,
        )

    def compute_confusion_matrix(self) -> dict[str, dict[str, Estimate]]:
        """Return, by true class, the fraction of each predicted class with its binomial error."""
        counts, squares = (self._count_confusion(self.jets.weight**power) for power in (1, 2))
        totals, total_squares = (matrix.sum(axis=1, keepdims=True) for matrix in (counts, squares))
        fractions = counts / totals
        variances = squares * (1 - fractions) ** 2 + (total_squares - squares) * fractions**2
        errors, labels = np.sqrt(variances.clip(0)) / totals, self.jets.class_names
        return {
            true: {
                predicted: Estimate(fractions.item(row, column), errors.item(row, column))
                for column, predicted in enumerate(labels)
            }
            for row, true in enumerate(labels)
        }

    def compute_performance(self, efficiencies: Iterable[float]) -> MulticlassPerformance:
        labels, efficiencies = self.jets.class_names, tuple(efficiencies)
        aucs = {label: self.select_against_rest(label).auc for label in labels}
        pairs = {
            signal: {
                background: self.select_pair(signal, background).compute_performance(efficiencies)
                for background in labels
                if background != signal
            }
            for signal in labels
        }
        return MulticlassPerformance(
            average_statistics(aucs.values()).estimate,
            self.accuracy.estimate,
            {label: auc.estimate for label, auc in aucs.items()},
            self.compute_confusion_matrix(),
            pairs,
            dict(zip(labels, np.bincount(self.jets.class_index).tolist(), strict=True)),
        )
