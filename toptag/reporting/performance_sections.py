"""The report's sections on how well a tagger separates the classes."""

from shapcore.runtime.reporting.report import Report
from toptag.explanation.classes import ClassSummary
from toptag.explanation.performance import PerformanceSummary
from toptag.explanation.sculpting import SculptingSummary
from toptag.reporting.figures.performance import (
    plot_confusion_matrix,
    plot_efficiency_profiles,
    plot_pair_rocs,
    plot_roc,
    plot_scores,
    plot_sculpting,
)
from toptag.reporting.tables import add_table

ERROR_NOTE = "Errors and bands are one sigma, from the finite number of test jets."
_LIMIT_NOTE = "Where no background jet passes, the rejection is a 95% lower limit."


def add_performance(report: Report, summary: PerformanceSummary, suffix: str = "") -> None:
    """Add the figures and tables of one signal. `suffix` ends the file names."""
    caption = "The ROC curve."
    if summary.baseline:
        caption += " The dashed line is for boosted trees on two features, scored out of fold."
    report.add_figure(f"roc{suffix}", plot_roc(summary), caption)
    caption = "The scores of both classes."
    if check := summary.overtraining:
        caption = (
            f"The overtraining check. The AUC is {check.training.auc.estimate} on "
            f"training jets and {check.test.auc.estimate} on the same model's test jets; p is the "
            "Kolmogorov–Smirnov probability. All quoted results are from test jets."
        )
    report.add_figure(f"scores{suffix}", plot_scores(summary), caption)
    rows = [
        {
            "top efficiency" if summary.label == "top" else "signal efficiency": point.efficiency,
            "score at least": point.threshold,
            "which keeps": point.reached,
            "rejection": point.rejection,
        }
        for point in dict.fromkeys([*summary.metrics.working_points, *summary.quoted_points])
    ]
    add_table(report, f"working_points{suffix}", rows, f"Working points. {_LIMIT_NOTE}")
    if summary.efficiency_profiles:
        caption = "The efficiencies of one fixed cut on the score, with Wilson intervals."
        report.add_figure(f"efficiency{suffix}", plot_efficiency_profiles(summary), caption)


def add_class_section(report: Report, summary: ClassSummary) -> None:
    metrics = summary.metrics
    report.add_section(
        "Classes", f"{ERROR_NOTE} A pair of classes is separated by the score p₁ / (p₁ + p₂)."
    )
    report.add_figure("confusion", plot_confusion_matrix(summary), "The confusion matrix.")
    rows = [
        {"true class": true, **{f"as {label}": fraction for label, fraction in row.items()}}
        for true, row in metrics.confusion.items()
    ]
    add_table(report, "confusion", rows, "The fraction of each class with each highest score.")
    report.add_figure("roc", plot_pair_rocs(summary), "The ROC curve of each pair of classes.")
    rows = [
        {"signal": signal, "background": other, **metrics.pairs[signal][other].to_dict()}
        for signal, other in summary.pairs
    ]
    add_table(report, "pairs", rows, f"Each pair of classes. {_LIMIT_NOTE}")


def add_sculpting_section(report: Report, summary: SculptingSummary) -> None:
    report.add_section(
        "Mass decorrelation",
        f"The flat cut is fitted on validation jets to keep {summary.target_efficiency:.1%} of the "
        "background at every mass. The plain cut has the same signal efficiency. Sculpting is the "
        "Jensen–Shannon distance between the masses of the background jets that pass and that "
        f"fail; a random cut on this sample gives {summary.random_sculpting}.",
    )
    caption = "The background test jets. The dashed line is the target of the flat cut."
    report.add_figure("sculpting", plot_sculpting(summary), caption)
    rows = [
        {"cut": name, "rejection": cut.rejection, "sculpting": cut.sculpting}
        for name, cut in {"flat cut": summary.flat, "plain cut": summary.plain}.items()
    ]
    caption = f"Both cuts, at a signal efficiency of {summary.signal_efficiency}."
    add_table(report, "sculpting", rows, caption)
