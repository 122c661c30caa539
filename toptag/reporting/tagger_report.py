"""The report of one tagger: its performance and its SHAP values."""

from collections.abc import Iterator

from shapcore.runtime.progress import show_progress
from shapcore.runtime.reporting.report import Report
from toptag.explanation.analysis import TaggerAnalysis
from toptag.explanation.distillation.fidelity import Distillation
from toptag.explanation.performance import is_well_measured
from toptag.reporting import findings, method
from toptag.reporting.canvas import apply_style
from toptag.reporting.distillation_section import add_distillation_section
from toptag.reporting.performance_sections import (
    ERROR_NOTE,
    add_class_section,
    add_performance,
    add_sculpting_section,
)
from toptag.reporting.shap_sections import (
    add_decisions,
    add_groups,
    add_importance,
    add_interactions,
    add_shap_sections,
)
from toptag.reporting.tables import add_table
from toptag.reporting.text import MathText, format_class, join_words


def _describe_metrics(analysis: TaggerAnalysis, label: str) -> str:
    metrics, tagger = analysis.performance[label].metrics, analysis.tagger
    if tagger is None:
        return f"On the jets of the table, the model has an AUC of {metrics.auc}."
    sentence = (
        f"On jets that it was not trained on, the tagger has an AUC of {metrics.auc} and an "
        f"accuracy of {metrics.accuracy}."
    )
    if error := tagger.retraining_errors.get("auc"):
        sentence += f" Retraining changes the AUC by ±{error:.2g}."
    return sentence


def _list_binary_findings(analysis: TaggerAnalysis) -> Iterator[str]:
    ((label, performance),) = analysis.performance.items()
    yield _describe_metrics(analysis, label)
    yield findings.describe_rejections(performance)
    yield from findings.describe_baseline(performance)
    yield from findings.describe_overtraining(performance)
    if sculpting := analysis.sculpting:
        rejections = sculpting.flat.rejection, sculpting.plain.rejection
        is_measured = all(is_well_measured(value, performance.test) for value in rejections)
        yield findings.describe_sculpting(sculpting, is_measured)
    yield from findings.describe_shap_values(analysis.shap[label])
    yield from map(findings.describe_groups, analysis.groups.values())


def _add_binary_sections(report: Report, analysis: TaggerAnalysis) -> None:
    report.findings += map(MathText, _list_binary_findings(analysis))
    (label,) = analysis.shap
    with show_progress("Drawing", 2) as advance:
        report.add_section("Performance", ERROR_NOTE)
        add_performance(report, analysis.performance[label])
        if analysis.sculpting:
            add_sculpting_section(report, analysis.sculpting)
        advance()
        add_shap_sections(report, analysis.shap[label])
        if label in analysis.groups:
            report.add_section("Kinds of information")
            add_groups(report, analysis.groups[label])
        advance()


def _add_class_output(report: Report, analysis: TaggerAnalysis, label: str, suffix: str) -> None:
    summary = analysis.shap[label]
    report.findings += map(MathText, findings.describe_shap_values(summary))
    report.findings += map(MathText, findings.describe_overtraining(analysis.performance[label]))
    report.add_section(
        f"Class {label}",
        "This class against all others. A SHAP value is a feature's share in one jet's output for "
        f"the class ({summary.scale}).",
    )
    add_performance(report, analysis.performance[label], suffix)
    for add_part in (add_importance, add_interactions, add_decisions):
        add_part(report, summary, suffix)
    if label in analysis.groups:
        add_groups(report, analysis.groups[label], suffix)


def _add_method(report: Report, analysis: TaggerAnalysis) -> None:
    tagger, summary = analysis.tagger, next(iter(analysis.shap.values()))
    paragraphs = [method.describe_jets(analysis.phase_space)]
    if tagger:
        paragraphs += [method.describe_features(tagger), method.describe_training(tagger)]
    else:
        paragraphs.append(method.describe_external_model(summary))
    paragraphs.append(method.describe_shap_method(summary, analysis.background_size))
    report.add_section("Method", *(MathText(" ".join(sentences)) for sentences in paragraphs))
    if tagger:
        add_table(report, "parameters", [tagger.parameters], "The tuned XGBoost parameters.")


def _count_test_jets(analysis: TaggerAnalysis) -> dict[str, int]:
    if analysis.classes:
        return analysis.classes.metrics.jet_counts
    (summary,) = analysis.performance.values()
    metrics = summary.metrics
    return {summary.label: metrics.signal_jets, summary.background_name: metrics.background_jets}


@apply_style
def build_tagger_report(
    analysis: TaggerAnalysis, notice: str = "", distillation: Distillation | None = None
) -> Report:
    """Return the report, with `notice` shown above the findings."""
    counts = {format_class(label): count for label, count in _count_test_jets(analysis).items()}
    title = join_words(counts) if analysis.classes else " against ".join(counts)
    sizes = join_words(f"{count:,} {name}" for name, count in counts.items())
    subtitle = f"Tested on {sizes} jets."
    report = Report(MathText(f"Tagger: {title}"), MathText(subtitle), notice)
    if distillation:
        add_distillation_section(report, distillation, analysis.phase_space)
    if analysis.classes:
        report.findings += map(MathText, findings.describe_classes(analysis.classes))
        add_class_section(report, analysis.classes)
        with show_progress("Drawing", len(analysis.shap)) as advance:
            for number, label in enumerate(analysis.shap, 1):
                _add_class_output(report, analysis, label, f"_{number}")
                advance()
    else:
        _add_binary_sections(report, analysis)
    _add_method(report, analysis)
    return report
