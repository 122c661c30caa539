"""The SHAP values of the reference tagger, with and without truth matching."""

from dataclasses import dataclass

from toptag.explanation.summary import ShapSummary, summarize_shap_values
from toptag.studies.context import StudyContext
from toptag.training.settings import DEFAULT_SIGNAL


@dataclass(frozen=True)
class ShapStudy:
    """The result of the study `shap`.

    Attributes:
        reference: The SHAP values of the reference tagger.
        unmatched: Those of the same tagger trained without matching, if `grid.matches` has `none`.
    """

    reference: ShapSummary
    unmatched: ShapSummary | None


def _explain_matching(context: StudyContext, match: float | None) -> ShapSummary:
    tagger = context.train_tagger(context.derive_training(match=match), context.nominal)
    explainer = tagger.make_explainer(context.executor.core_count)
    phase_space = context.nominal.find_phase_space(match)
    return summarize_shap_values(explainer, tagger.test.jets, phase_space)[DEFAULT_SIGNAL]


def run_shap_study(context: StudyContext) -> ShapStudy:
    match = context.training.match
    has_unmatched = match is not None and None in context.settings.grid.matches
    return ShapStudy(
        _explain_matching(context, match),
        _explain_matching(context, None) if has_unmatched else None,
    )
