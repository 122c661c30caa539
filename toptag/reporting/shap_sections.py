"""The report's sections on the SHAP values of one output."""

from shapcore.runtime.reporting.report import Report
from toptag.explanation.feature_groups import GroupSummary
from toptag.explanation.summary import ShapSummary
from toptag.reporting.figures.decisions import plot_decisions, plot_single_decisions
from toptag.reporting.figures.shap_values import (
    plot_beeswarm,
    plot_dependence,
    plot_group_separation,
    plot_importance,
    plot_interactions,
)
from toptag.reporting.tables import add_table, make_rank_columns

_SHOWN_ROWS = 10
DEPENDENCE_CAPTION = (
    "SHAP values against their feature, colored by its strongest interaction partner."
)


def add_importance(report: Report, summary: ShapSummary, suffix: str = "") -> None:
    """Add the figures and the table of single features. `suffix` ends the file names."""
    errors = "include retraining" if summary.retrained_count else "are statistical"
    caption = f"The leading features. The errors {errors}."
    report.add_figure(f"importance{suffix}", plot_importance(summary), caption)
    caption = "One dot for each feature of a sample of jets; gray where the feature is undefined."
    report.add_figure(f"beeswarm{suffix}", plot_beeswarm(summary), caption)
    report.add_figure(f"dependence{suffix}", plot_dependence(summary), DEPENDENCE_CAPTION)
    rows = [
        {
            "feature": name,
            "mean |SHAP|": entry,
            "strongest partner": summary.find_partner(name),
            **make_rank_columns(entry),
        }
        for name, entry in summary.importance.items()
    ]
    caption = f"Every feature ({summary.scale}). The errors {errors}."
    add_table(report, f"importance{suffix}", rows, caption, _SHOWN_ROWS)


def add_interactions(report: Report, summary: ShapSummary, suffix: str = "") -> None:
    caption = (
        "Left: the main effects, on the diagonal, and what each pair adds to them. "
        "Right: the correlations of the features."
    )
    report.add_figure(f"interactions{suffix}", plot_interactions(summary), caption)
    rows = [
        {"feature": first, "partner": second, "mean |interaction|": entry}
        for (first, second), entry in summary.interactions.items()
    ]
    caption = f"Every pair, both halves added ({summary.scale})."
    add_table(report, f"interactions{suffix}", rows, caption, _SHOWN_ROWS)


def add_decisions(report: Report, summary: ShapSummary, suffix: str = "") -> None:
    caption = (
        "Each line is a jet. It starts at the bottom from the base value (gray) plus the features "
        "that are not shown, and ends at the top on the jet's output."
    )
    report.add_figure(f"decisions{suffix}", plot_decisions(summary), caption)
    caption = "The jet of median output in each of these panels, with its feature values."
    report.add_figure(f"single_decisions{suffix}", plot_single_decisions(summary), caption)


def add_shap_sections(report: Report, summary: ShapSummary) -> None:
    """Add the three sections of a binary tagger."""
    report.add_section(
        "Feature importance",
        f"A SHAP value is a feature's share in one jet's output ({summary.scale}), counted from "
        f"the base value of {summary.base_values.mean():.3f}. A positive value favors the signal.",
    )
    add_importance(report, summary)
    report.add_section("Interactions")
    add_interactions(report, summary)
    report.add_section("Decisions")
    add_decisions(report, summary)


def add_groups(report: Report, summary: GroupSummary, suffix: str = "") -> None:
    report.add_text(
        "Here all features of one kind, groomed or not, form one player. A kind's separation is "
        "its mean Shapley value for the signal minus that for the other jets, and the separations "
        "add up to the total. They show what this tagger uses, not what a tagger trained without "
        "that kind would lose."
    )
    caption = "The separation that each kind of information gives."
    report.add_figure(f"kinds{suffix}", plot_group_separation(summary), caption)
    rows = [
        {
            "kind": group,
            "features": len(summary.members[group]),
            "separation": entry,
            "mean |Shapley value|": summary.importance[group],
        }
        for group, entry in summary.separation.items()
    ]
    add_table(report, f"kinds{suffix}", rows, f"Group Shapley values ({summary.scale}).")
