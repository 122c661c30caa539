"""Everything that the report of a tagger shows, as one result object."""

import os
from dataclasses import dataclass

import pandas as pd

from shapcore.runtime.execution.executor import open_executor
from toptag.explanation.classes import ClassSummary, get_background_name, summarize_classes
from toptag.explanation.explainer import TaggerExplainer
from toptag.explanation.feature_groups import GroupSummary, summarize_feature_groups
from toptag.explanation.performance import PerformanceSummary, summarize_performance
from toptag.explanation.phase_space import PhaseSpace
from toptag.explanation.sculpting import SculptingSummary, summarize_sculpting
from toptag.explanation.summary import ShapSummary, summarize_shap_values
from toptag.training.held_out import AnyScoredJets, read_test_jets, read_training_sample
from toptag.training.metrics import ScoredJets
from toptag.training.multiclass import MulticlassScoredJets
from toptag.training.tagger import Tagger


@dataclass(frozen=True, repr=False)
class TaggerAnalysis:
    """The performance and the SHAP values of a tagger, as the functions of `figures` take them.

    The mappings have an entry for the signal's label or, with `classes`, for each class.

    Attributes:
        phase_space: The jets that were analyzed.
        performance: How each class is separated from the rest.
        shap: The SHAP values of each class's output.
        groups: The Shapley values of groups of features; empty if the features form no groups.
        classes: The confusion matrix and the pairs of classes, for a tagger with `classes`.
        sculpting: The effect of the mass-decorrelated cut, if the tagger has one.
        tagger: The tagger, or None for a model that was trained elsewhere.
        background_size: The background rows of interventional SHAP values; 0 if path-dependent.
    """

    phase_space: PhaseSpace
    performance: dict[str, PerformanceSummary]
    shap: dict[str, ShapSummary]
    groups: dict[str, GroupSummary]
    classes: ClassSummary | None
    sculpting: SculptingSummary | None
    tagger: Tagger | None
    background_size: int

    @property
    def table(self) -> pd.DataFrame:
        """The AUC and the three leading features, with a column for each label."""
        columns = {
            label: {
                "AUC": str(self.performance[label].metrics.auc),
                **{
                    f"feature {rank}": f"{name}: {summary.importance[name]}"
                    for rank, name in enumerate(summary.names[:3], 1)
                },
            }
            for label, summary in self.shap.items()
        }
        return pd.DataFrame(columns)

    def __repr__(self) -> str:
        return self.table.to_string()

    def _repr_html_(self) -> str:
        return self.table.to_html(border=0)


def _select_binary(scored: AnyScoredJets, label: str) -> ScoredJets:
    return scored if isinstance(scored, ScoredJets) else scored.select_against_rest(label)


def analyze_scored_jets(
    explainer: TaggerExplainer,
    test: AnyScoredJets,
    efficiencies: tuple[float, ...],
    phase_space: PhaseSpace,
    training: AnyScoredJets | None = None,
    tagger: Tagger | None = None,
) -> TaggerAnalysis:
    """Analyze the model of `explainer` on `test`. `training` holds jets that it was fitted on."""
    class_names = explainer.class_names
    performance = {
        label: summarize_performance(
            _select_binary(test, label),
            _select_binary(training, label) if training else None,
            (get_background_name(class_names, label), label),
            efficiencies,
            phase_space,
            explainer.threads,
        )
        for label in explainer.output_labels
    }
    classes = sculpting = None
    if isinstance(test, MulticlassScoredJets):
        classes = summarize_classes(test, efficiencies, phase_space)
    elif tagger and tagger.flat_cut:
        sculpting = summarize_sculpting(test, tagger.flat_cut, phase_space)
    return TaggerAnalysis(
        phase_space,
        performance,
        summarize_shap_values(explainer, test.jets, phase_space),
        summarize_feature_groups(explainer, test.jets, phase_space),
        classes,
        sculpting,
        tagger,
        0 if explainer.background is None else len(explainer.background),
    )


def analyze_tagger(
    run: str | os.PathLike[str] | Tagger, *, jobs: int | None = None
) -> TaggerAnalysis:
    """Compute what the report of a tagger shows, on its test jets, without writing any file.

    Args:
        run: The directory of `train`, or the tagger that it returned.
        jobs: The number of cores to use; by default all.
    """
    tagger = run if isinstance(run, Tagger) else Tagger.load(run)
    settings, test = tagger.training, read_test_jets(tagger.directory)
    phase_space = PhaseSpace.from_jets(
        tagger.extraction.jets if tagger.extraction else None,
        test.jets.get_column("jet_pt"),
        settings.match,
        settings.selection,
    )
    with open_executor(jobs) as executor:
        explainer = TaggerExplainer.from_tagger(tagger, executor.core_count)
        training = read_training_sample(tagger.directory)
        return analyze_scored_jets(
            explainer, test, settings.efficiencies, phase_space, training, tagger
        )
