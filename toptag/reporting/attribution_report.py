"""The report of `toptag attribute`."""

import math
from collections.abc import Iterator, Mapping
from itertools import pairwise
from pathlib import Path

from shapcore.runtime.reporting.report import Report
from toptag.explanation.attribution.runner import SampleAttribution
from toptag.explanation.attribution.sample import BIN_EDGES, MIN_JETS, LabelSummary
from toptag.explanation.attribution.table import MAX_QUARK_DISTANCE
from toptag.reporting.canvas import apply_style
from toptag.reporting.figures.jet_displays import plot_example_jet
from toptag.reporting.figures.subjet_profiles import (
    format_origin,
    plot_origin_shares,
    plot_subjet_interactions,
    plot_subjet_profiles,
)
from toptag.reporting.tables import Row, add_table
from toptag.reporting.text import join_words
from toptag.statistics import Estimate

_MIN_SIGMAS = 3  # above the usual 2, because every subjet is tested
_EQUAL_SHARE = (
    "Even a model that ignores the jet gives each subjet an equal share of its score, so a group "
    "of subjets gets a share in proportion to their number. Only the excess over that shows what "
    "the model prefers."
)
_GAME = (
    "The players are the {count} exclusive kT subjets of a jet, numbered by descending pT. The "
    "value of a coalition is the score of the jet made of its constituents, with their momenta "
    "scaled to the scalar pT sum of the whole jet; that of the empty coalition is 0. All "
    "coalitions are evaluated, so the values are exact, and a jet's values sum to its score."
)
_ERRORS = (
    "Averages use the jets' weights. Their errors are the statistical errors of the sample, for "
    "the model as given: another training of it would give other values."
)


def _is_significant(estimate: Estimate) -> bool:
    return abs(estimate.value) > _MIN_SIGMAS * (estimate.error or 0)


def _describe_excesses(excesses: Mapping[str, Estimate]) -> str:
    """Name the parts that get significantly more, and less, than a constant model gives them."""
    clauses = []
    for sign, comparison in ((1, "more"), (-1, "less")):
        parts = [
            f"{name} ({excess})"
            for name, excess in excesses.items()
            if _is_significant(excess) and sign * excess.value > 0
        ]
        if parts:
            clauses.append(f"{comparison} goes to {join_words(parts)}")
    conclusion = "; ".join(clauses) or "none differs significantly"
    return f"Compared with equal shares for all subjets, {conclusion}."


def _describe_label(result: SampleAttribution, label: str, summary: LabelSummary) -> Iterator[str]:
    for name, profile in zip(result.model_names, summary.profiles, strict=True):
        excesses = {f"subjet {rank}": e for rank, e in enumerate(profile.excess_by_rank, 1)}
        yield (
            f"On {summary.jet_count:,} {label} jets, {name} has a mean score of {profile.score}. "
            + _describe_excesses(excesses)
        )
        if profile.origin_shares:
            names = {
                origin: f"the {format_origin(origin, profile)}" for origin in profile.origin_shares
            }
            shares = join_words(f"{s} for {names[o]}" for o, s in profile.origin_shares.items())
            yield (
                f"In the {summary.matched_count:,} {label} jets whose decay quarks are matched to "
                f"subjets, the shares of the score of {name} are {shares}. "
                + _describe_excesses({names[o]: e for o, e in profile.excess_origin_shares.items()})
            )
    if summary.comparison:
        differences = summary.comparison.rank_differences
        rank = max(range(len(differences)), key=lambda index: abs(differences[index].value))
        first, second = result.model_names
        difference = "No subjet's mean value differs significantly."
        if _is_significant(differences[rank]):
            difference = (
                f"They differ most on subjet {rank + 1}, by {differences[rank]} "
                f"({second} minus {first})."
            )
        yield (
            f"Both models give the largest value to the same subjet in a share "
            f"{summary.comparison.same_top_subjet} of the {label} jets. {difference}"
        )


def _list_rank_rows(result: SampleAttribution) -> Iterator[Row]:
    for label, summary in result.labels.items():
        for name, profile in zip(result.model_names, summary.profiles, strict=True):
            ranks = {f"subjet {rank}": value for rank, value in enumerate(profile.by_rank, 1)}
            yield {"label": label, "model": name, "score": profile.score, **ranks}


def _list_bin_rows(result: SampleAttribution) -> Iterator[Row]:
    for label, summary in result.labels.items():
        for name, profile in zip(result.model_names, summary.profiles, strict=True):
            for variable, edges in BIN_EDGES.items():
                for (low, high), value in zip(
                    pairwise(edges), profile.binned[variable], strict=True
                ):
                    bin_columns = {"variable": variable, "from": low, "to": high}
                    if not math.isnan(value.value):
                        yield {"label": label, "model": name, **bin_columns, "mean excess": value}


def _add_sample_section(report: Report, result: SampleAttribution) -> None:
    report.add_section("Over the sample", _EQUAL_SHARE, _ERRORS)
    caption = f"Bins with fewer than {MIN_JETS} jets are omitted. The last includes the overflow."
    report.add_figure("subjet_profiles", plot_subjet_profiles(result), caption)
    add_table(report, "by_rank", list(_list_rank_rows(result)), "Mean values by subjet rank.")
    add_table(report, "by_bin", list(_list_bin_rows(result)), "The binned excesses.", shown=5)
    for number, (label, summary) in enumerate(result.labels.items(), 1):
        if summary.profiles[0].origin_shares:
            caption = (
                f"{summary.matched_count:,} {label} jets in which each decay quark is within ΔR = "
                f"{MAX_QUARK_DISTANCE} of a subjet. A top's b quark must have its own."
            )
            report.add_figure(f"origins_{number}", plot_origin_shares(result, label), caption)
        if label in (result.signal_labels or result.labels):
            caption = (
                "Relative to a constant model, and positive where two subjets raise the score more "
                "together than apart. A pair's "
                "effect is halved between its two cells, and a row sums to the subjet's excess."
            )
            figure = plot_subjet_interactions(result, label)
            report.add_figure(f"interactions_{number}", figure, caption)


@apply_style
def build_attribution_report(result: SampleAttribution, notice: str = "") -> Report:
    subtitle = f"{result.jet_count:,} jets, {result.subjet_count} subjets each."
    report = Report(
        f"Which part of the jet decided: {join_words(result.model_names)}", subtitle, notice
    )
    for label in sorted(result.labels, key=lambda label: label not in result.signal_labels):
        report.findings += _describe_label(result, label, result.labels[label])
    if not result.labels:
        report.findings.append(f"No label has the {MIN_JETS} jets that an average needs.")
    report.add_section(
        "Single jets",
        "A constituent's area is proportional to its pT. Red raises the score, and blue lowers it. "
        "Typical and wrongly tagged jets have the median score of those on the correct and the "
        "wrong side of 0.5.",
    )
    for number, example in enumerate(result.examples, 1):
        caption = f"{example.kind.capitalize()} {example.label} jet: "
        caption += f"{Path(example.source).name}, entry {example.entry}."
        report.add_figure(f"jet_{number}", plot_example_jet(result, example), caption)
    if result.labels:
        _add_sample_section(report, result)
    scores = zip(result.model_names, result.score_definitions, strict=True)
    report.add_section(
        "Method",
        _GAME.format(count=result.subjet_count),
        " ".join(f"The score of {name} is {definition}." for name, definition in scores),
        "With constituents as the players, the same game is sampled. Their values need not sum to "
        "their subjet's, because the two games have different coalitions.",
    )
    return report
