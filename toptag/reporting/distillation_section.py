"""The section of a tagger's report on the model that it was distilled from."""

from collections.abc import Iterator

from matplotlib.figure import Figure

from shapcore.runtime.reporting.report import Report
from shapcore.runtime.reporting.style import escape_mathtext
from toptag.explanation.distillation.fidelity import Distillation
from toptag.explanation.phase_space import PhaseSpace
from toptag.reporting.axes import label_rows
from toptag.reporting.canvas import apply_style, create_figure
from toptag.reporting.tables import add_table
from toptag.reporting.text import MathText, format_symbol, join_words
from toptag.statistics import Estimate

_MIN_GAIN = 0.002  # an unrelated observable can gain this much, by correcting the trees' steps
_MIN_GAIN_SIGMAS = 3  # above the usual 2, because the largest of many gains is selected


def _compute_unexplained(result: Distillation) -> Estimate:
    return Estimate(1 - result.r_squared.value, result.r_squared.error)


@apply_style
def plot_variance_shares(result: Distillation, phase_space: PhaseSpace) -> Figure:
    """Plot each group of observables' share of the variance of the model's log-odds."""
    shares = result.group_shares | {"unexplained": _compute_unexplained(result)}
    figure = create_figure(phase_space, height=1.3 + 0.35 * len(shares))
    axes = figure.subplots()
    axes.barh(
        range(len(shares)),
        [share.value for share in shares.values()],
        xerr=[share.error for share in shares.values()],
        color=[*["C0"] * len(result.group_shares), "0.6"],
    )
    label_rows(axes, list(shares))
    axes.invert_yaxis()
    axes.set_xlabel("Share of the variance of the model's log-odds")
    return figure


def _list_findings(result: Distillation) -> Iterator[str]:
    yield (
        f"Named observables reproduce the log-odds of {escape_mathtext(result.model_name)} with "
        f"R² = {result.r_squared} on test jets, and order a share {result.pair_agreement} of the "
        f"signal–background pairs alike. Its AUC is {result.model_auc}, and theirs {result.auc}."
    )
    leading = join_words(f"{name} ({share})" for name, share in [*result.group_shares.items()][:3])
    yield (
        f"The largest shares of that R² belong to {leading}. "
        f"A share {_compute_unexplained(result)} of the variance is unexplained."
    )
    gains = [
        f"{format_symbol(name)} ({gain})"
        for name, gain in result.candidate_gains.items()
        if gain.value > max(_MIN_GAIN, _MIN_GAIN_SIGMAS * (gain.error or 0))
    ]
    if gains:
        yield f"Further observables that would raise R²: {join_words(gains[:3])}."
    elif result.candidate_gains:
        yield f"None of {len(result.candidate_gains)} further observables raises R² notably."


def add_distillation_section(report: Report, result: Distillation, phase_space: PhaseSpace) -> None:
    report.findings += map(MathText, _list_findings(result))
    report.add_section(
        "What the model has learned",
        f"This tagger is a regression on the log-odds of {result.model_name}, whose score is "
        f"{result.score_definition}. The jets' labels only balance the two classes.",
        "R² is shared by exact Shapley values among the groups of observables. The value of a "
        "coalition is the R² of the prediction that sums the SHAP values of its groups. Groups "
        "that carry the same information divide it as the trees do, so a small share does not "
        "mean that the model ignores a group. The errors include retraining.",
    )
    figure = plot_variance_shares(result, phase_space)
    report.add_figure("variance_shares", figure, "The shares and the unexplained rest sum to 1.")
    rows = [{"group": name, "share of R²": share} for name, share in result.group_shares.items()]
    add_table(report, "variance_shares", rows, "The shares of R².")
    rows = [{"observable": name, "gain in R²": g} for name, g in result.candidate_gains.items()]
    caption = "The gain from a small model of the residuals that also sees one further observable."
    add_table(report, "candidates", rows, caption)
