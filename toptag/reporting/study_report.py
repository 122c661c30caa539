"""The report of `toptag study`."""

from collections.abc import Callable, Sequence
from typing import Any

from shapcore.runtime.progress import show_progress
from shapcore.runtime.reporting.report import Report
from toptag.reporting.canvas import apply_style
from toptag.reporting.claims import add_claims_section
from toptag.reporting.figures.distributions import (
    HISTOGRAM_TAIL,
    format_cuts,
    plot_decay_kinematics,
    plot_ellipses,
    plot_feature_distributions,
    plot_pruning_effect,
    plot_softest_quark_profiles,
)
from toptag.reporting.figures.shap_values import plot_dependence
from toptag.reporting.findings import describe_shap_values
from toptag.reporting.method import describe_jets, describe_shap_method
from toptag.reporting.shap_sections import add_shap_sections
from toptag.reporting.study_sections import (
    add_grid_section,
    add_reduction_section,
    add_robustness_section,
    add_systematics_section,
)
from toptag.reporting.tables import add_table
from toptag.reporting.text import MathText, format_matching, join_words
from toptag.studies.distributions import DistributionStudy
from toptag.studies.ellipse import EllipseStudy
from toptag.studies.runner import StudyResults
from toptag.studies.shap_values import ShapStudy
from toptag.studies.truth import PROFILE_TAIL, TruthStudy


def _add_truth_section(report: Report, study: TruthStudy) -> None:
    report.add_section(
        "Truth", "A top jet is matched if all three decay quarks are within ΔRm of its axis."
    )
    selections = {"as selected": study.matched, "no muon veto": study.matched_without_veto}
    rows = [
        {"jets": name, "top jets": matched.jet_count}
        | {format_matching(radius): fraction for radius, fraction in matched.by_radius.items()}
        for name, matched in selections.items()
        if matched
    ]
    add_table(report, "matched", rows, "The fraction of top jets that are matched.")
    if fractions := study.matched.by_radius:
        radius = max(fractions)
        finding = f"A fraction {fractions[radius]} of the top jets is matched within ΔR = {radius}."
        report.findings.append(finding)
    if study.tops is None:
        report.add_text("These samples lack the momenta of the top and its quarks.")
        return
    caption = "The decay quarks and the top, for all top jets."
    report.add_figure("truth", plot_decay_kinematics(study), caption)
    caption = f"Means of features, without their outer {PROFILE_TAIL:.0%} tails."
    report.add_figure("softest_quark", plot_softest_quark_profiles(study), caption)


def _add_distribution_section(report: Report, study: DistributionStudy) -> None:
    report.add_section(
        "Distributions",
        f"The bands are statistical. The outer {HISTOGRAM_TAIL:.0%} tails are not drawn.",
    )
    for comparison in study.comparisons:
        cut_name = "c3" if comparison.min_c2 else "window" if comparison.mass_window else "all"
        caption = f"{comparison.grooming.capitalize()} jets, {format_cuts(comparison)}."
        figure = plot_feature_distributions(comparison)
        report.add_figure(f"{comparison.grooming}_{cut_name}", figure, caption)
    rows = [
        {
            "feature": name,
            "cut": format_cuts(comparison),
            "signal": f"top, {format_matching(top.match)}",
            **row,
        }
        for comparison in study.comparisons
        for name in comparison.names
        for top, row in comparison.compute_distances(name).items()
    ]
    caption = "Wasserstein-1 distances from top jets to each background, in the feature's units."
    add_table(report, "wasserstein", rows, caption, shown=12)
    caption = "The effect of pruning on each jet."
    report.add_figure("pruned_against_unpruned", plot_pruning_effect(study), caption)


def _add_shap_study(report: Report, study: ShapStudy) -> None:
    report.findings += map(MathText, describe_shap_values(study.reference))
    add_shap_sections(report, study.reference)
    if study.unmatched:
        report.add_section(
            "Unmatched jets", "The same tagger, trained and tested without matching."
        )
        caption = "SHAP values against their feature, for unmatched jets."
        report.add_figure("dependence_unmatched", plot_dependence(study.unmatched), caption)


def _add_ellipse_section(report: Report, study: EllipseStudy) -> None:
    report.add_section(
        "Two features and one cut",
        MathText(
            "Each ellipse's shape is fitted on training jets, and its size gives the efficiency "
            "on the test jets. A jet passes if (a Δ$m$ + b Δ$D_{3c}$)² + (c Δ$D_{3c}$)² ≤ 1, where "
            "Δ is the difference from the center."
        ),
    )
    report.add_figure("ellipse", plot_ellipses(study), "The test jets.")
    rows = [
        {
            "top efficiency": efficiency,
            "rejection": cut.rejection,
            "the tagger's rejection": cut.tagger_rejection,
            "center mass [GeV]": cut.ellipse.center[0],
            "center D3c": cut.ellipse.center[1],
            "a [1/GeV]": cut.ellipse.transform[0, 0],
            "b": cut.ellipse.transform[0, 1],
            "c": cut.ellipse.transform[1, 1],
        }
        for efficiency, cut in study.cuts.items()
    ]
    add_table(report, "ellipse", rows, "The cuts, compared with the full tagger.")


_SECTIONS: dict[str, Callable[[Report, Any], None]] = {
    "truth": _add_truth_section,
    "distributions": _add_distribution_section,
    "grid": add_grid_section,
    "reduction": add_reduction_section,
    "shap": _add_shap_study,
    "ellipse": _add_ellipse_section,
    "robustness": add_robustness_section,
    "systematics": add_systematics_section,
}


@apply_style
def build_study_report(results: StudyResults, studies: Sequence[str]) -> Report:
    """Return the report, with a section for each of `studies`."""
    sizes = join_words(f"{count:,} {label}" for label, count in results.jet_counts.items())
    report = Report("Boosted top tagging with Shapley values", f"On {sizes} jets.")
    with show_progress("Drawing", len(studies)) as advance:
        for name in studies:
            _SECTIONS[name](report, getattr(results, name))
            advance()
    if claims := results.list_claims():
        add_claims_section(report, claims)
    report.add_section("Method", MathText(" ".join(describe_jets(results.phase_space))))
    if results.shap:
        report.add_text(" ".join(describe_shap_method(results.shap.reference)))
    return report
