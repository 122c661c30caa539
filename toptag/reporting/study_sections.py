"""The sections of the studies that compare taggers."""

from itertools import zip_longest

from shapcore.runtime.reporting.report import Report
from toptag.reporting.figures.comparisons import (
    plot_dropped_correlations,
    plot_grid,
    plot_importance_by_matching,
    plot_reduced_rocs,
    plot_robustness,
)
from toptag.reporting.tables import Row, add_table, format_rank_range, make_rank_columns
from toptag.reporting.text import MathText, format_matching, format_symbol, join_words
from toptag.studies.grid import GridStudy
from toptag.studies.reduction import ReductionStudy
from toptag.studies.robustness import RobustnessStudy
from toptag.studies.settings import NOMINAL
from toptag.studies.systematics import SystematicsStudy
from toptag.studies.taggers import StudyTagger


def add_grid_section(report: Report, study: GridStudy) -> None:
    report.add_section(
        "Feature sets, grooming and matching",
        f"{len(study.performance)} taggers share one split of the events, and each has a "
        f"{study.grid.trials}-trial search. The errors are statistical.",
    )
    for number, background in enumerate(study.grid.backgrounds, 1):
        caption = f"Top against {background} jets."
        report.add_figure(f"grid_{number}", plot_grid(study, background), caption)
    rows = [
        {
            "background": point.background,
            "matching": format_matching(point.match),
            "set": point.features,
            "grooming": point.grooming,
            **performance.to_dict(),
        }
        for point, performance in study.performance.items()
    ]
    add_table(report, "grid", rows, "Every tagger of the grid, on its test jets.", shown=18)


def _make_tagger_row(study: ReductionStudy, matching: str, name: str, tagger: StudyTagger) -> Row:
    performance = tagger.test.compute_performance(study.training.efficiencies)
    return {
        "matching": matching,
        "set": name,
        "features": len(tagger.features),
        "top": performance.signal_jets,
        "background": performance.background_jets,
        **performance.to_dict(),
    }


def _add_reduction_performance(report: Report, study: ReductionStudy) -> None:
    report.add_figure(
        "reduced_roc", plot_reduced_rocs(study), "The reduced tagger of each matching."
    )
    rows = [
        _make_tagger_row(study, format_matching(match), name, tagger)
        for match, pair in study.pairs.items()
        for name, tagger in (("combined", pair.combined), ("reduced", pair.reduced))
    ]
    if tagger := study.without_veto:
        rows.append(_make_tagger_row(study, "unmatched, no muon veto", "reduced", tagger))
    caption = "The numbers of test jets, and the performance with statistical errors."
    add_table(report, "reduction", rows, caption)
    gains = [
        {
            "matching": format_matching(match),
            "AUC": pair.compute_gain("auc"),
            "accuracy": pair.compute_gain("accuracy"),
        }
        for match, pair in study.pairs.items()
    ]
    caption = "Combined minus reduced, paired on the same jets. The errors include retraining."
    add_table(report, "reduction_cost", gains, caption)


def _add_reduced_features(report: Report, study: ReductionStudy) -> None:
    caption = "The features of each reduced tagger. The errors include retraining."
    report.add_figure("importance_by_matching", plot_importance_by_matching(study), caption)
    columns = {}
    for match, pair in study.pairs.items():
        matching = format_matching(match)
        columns[matching] = list(pair.importance)
        columns[f"rank, {matching}"] = list(map(format_rank_range, pair.importance.values()))
    rows = [dict(zip(columns, cells, strict=True)) for cells in zip_longest(*columns.values())]
    caption = "The reduced sets by decreasing importance, with the range of ranks when retrained."
    add_table(report, "reduced_features", rows, caption)
    values = [
        {"matching": format_matching(match), "feature": name, "mean |SHAP|": entry}
        | dict(make_rank_columns(entry))
        for match, pair in study.pairs.items()
        for name, entry in pair.importance.items()
    ]
    add_table(report, "importance_by_matching", values, "The values of the figure.", shown=3)
    if study.common_features and len(study.pairs) > 1:
        finding = (
            f"{len(study.common_features)} features (±{study.common_count.error:.1f} when "
            "retrained) are in the reduced set of every matching. By mean rank, they are "
            f"{join_words(map(format_symbol, study.common_features))}."
        )
        report.findings.append(MathText(finding))


def add_reduction_section(report: Report, study: ReductionStudy) -> None:
    training = study.training
    report.add_section(
        "The combined and reduced sets",
        f"Top against {training.background} jets. Combined omits each feature whose correlation "
        f"with a kept one is above {training.max_correlation:g}. Reduced keeps the "
        f"{training.reduced_size} of largest mean |SHAP value| on the validation jets.",
    )
    if study.dropped_features:
        caption = "The omitted features, in red, and the features that replace them."
        report.add_figure("dropped_correlations", plot_dropped_correlations(study), caption)
    _add_reduction_performance(report, study)
    _add_reduced_features(report, study)


def add_robustness_section(report: Report, study: RobustnessStudy) -> None:
    if not study.tests:
        report.findings.append("Robustness is not tested, because the config has no variations.")
        return
    report.add_section(
        "Robustness",
        "Each tagger is tested on those jets of another sample that it was not trained on. A class "
        "that the sample lacks is taken from the tagger's own test jets. The efficiency and the "
        f"rejection are those of the cut that keeps {study.efficiency:.0%} of its own top jets. "
        "Each tagger is trained on its whole sample, so the sizes of the samples matter too.",
    )
    caption = "Trained on → tested on. Squares are taggers on their own test jets."
    report.add_figure("robustness", plot_robustness(study), caption)
    rows = [
        {
            "trained on": test.trained_on,
            "tested on": test.tested_on,
            "top": test.signal_count,
            "other": test.background_count,
            **test.metrics,
        }
        for test in study.tests
    ]
    add_table(report, "robustness", rows, "With the numbers of jets tested.", shown=len(rows))
    nominal, *others = study.tests
    if varied := [test for test in others if test.trained_on == NOMINAL and test.metrics]:
        worst = min(varied, key=lambda test: test.metrics["AUC"].value)
        report.findings.append(
            f"The tagger has an AUC of {nominal.metrics['AUC']} on its own test jets. Its lowest "
            f"AUC on another sample is {worst.metrics['AUC']}, on {worst.tested_on}."
        )


def add_systematics_section(report: Report, study: SystematicsStudy) -> None:
    report.add_section(
        "Systematic shifts",
        "The cuts stay fixed. The energy scale multiplies every constituent before the jet "
        "selection, so jets also migrate through any pT cut. The mass shift changes only the "
        "features that are jet masses. The errors are paired on the test events.",
    )
    rows = [
        {
            "shift": f"{shift.quantity} {shift.relative_shift:+.1%}",
            "working point": shift.working_point,
            "Δ top efficiency": shift.signal_change,
            "Δ background efficiency": shift.background_change,
        }
        for shift in study.shifts
    ]
    add_table(report, "systematics", rows, "Absolute changes of each working point's efficiencies.")
