"""The sentences at the top of a report. All are mathtext."""

import math
from copy import replace

import numpy as np

from toptag.explanation.classes import ClassSummary
from toptag.explanation.feature_groups import GroupSummary
from toptag.explanation.performance import PerformanceSummary
from toptag.explanation.ranking import RankedValue
from toptag.explanation.sculpting import SculptingSummary
from toptag.explanation.summary import ShapSummary
from toptag.reporting.tables import format_rank_range
from toptag.reporting.text import (
    format_baseline,
    format_class,
    format_number,
    format_symbol,
    format_unit,
    join_words,
)
from toptag.training.metrics import format_percent

_LEADER_COUNT = 3
_CUMULATIVE_SHARE = 0.8


def describe_rejections(summary: PerformanceSummary) -> str:
    """Quote the rejections that rest on enough background jets."""
    signal, background = format_class(summary.label), format_class(summary.background_name)
    if not summary.quoted_points:
        return f"Too few {background} test jets pass a cut to quote a rejection."
    rejections = join_words(
        f"{point.rejection} at {format_percent(point.efficiency)}"
        for point in summary.quoted_points
    )
    return f"The rejection of {background} jets is {rejections} efficiency for {signal} jets."


def describe_baseline(summary: PerformanceSummary) -> list[str]:
    if not summary.baseline:
        return []
    auc, gain = summary.baseline.auc.estimate, (summary.test.auc - summary.baseline.auc).estimate
    comparison = (
        f"{'higher' if gain.value > 0 else 'lower'} by {replace(gain, value=abs(gain.value))}"
    )
    features = format_baseline(summary.label)
    return [f"Trees on {features} alone have an AUC of {auc}; the tagger's is {comparison}."]


def describe_overtraining(summary: PerformanceSummary) -> list[str]:
    """Return a finding if the AUC on training jets is significantly above that on test jets."""
    if not (check := summary.overtraining):
        return []
    excess = (check.training.auc - check.test.auc).estimate
    if not (excess.significant and excess.value > 0):
        return []
    return [
        f"The AUC for {format_class(summary.label)} is higher by {excess} on training jets. The "
        "results here are unbiased, but the scores of training jets are not."
    ]


def describe_classes(summary: ClassSummary) -> list[str]:
    metrics = summary.metrics
    aucs = join_words(
        f"{auc} for {format_class(label)}" for label, auc in metrics.class_aucs.items()
    )
    true, predicted = max(summary.pairs, key=lambda pair: metrics.confusion[pair[0]][pair[1]].value)
    return [
        f"The accuracy is {metrics.accuracy}. The AUC of one class against the rest is {aucs}.",
        f"The largest confusion is that of {format_class(true)} jets, of which a fraction "
        f"{metrics.confusion[true][predicted]} is classified as {format_class(predicted)}.",
    ]


def _format_with_ranks(symbol: str, entry: RankedValue) -> str:
    if len(set(entry.ranks)) == 1:
        return f"{symbol} ({entry})"
    return f"{symbol} ({entry}; rank {format_rank_range(entry)} when retrained)"


def _describe_importance(summary: ShapSummary) -> str:
    leaders = join_words(
        _format_with_ranks(format_symbol(name), summary.importance[name])
        for name in summary.names[:_LEADER_COUNT]
    )
    if summary.is_multiclass:
        label = format_class(summary.label)
        return f"The largest mean |SHAP values| for {label} are those of {leaders}."
    cumulative = np.cumsum([entry.value for entry in summary.importance.values()])
    count = np.searchsorted(cumulative, _CUMULATIVE_SHARE * cumulative[-1]) + 1
    sentence = f"The largest mean |SHAP values| are those of {leaders}."
    if 1 < count < len(cumulative):
        sentence += (
            f" The first {count} of {len(cumulative)} give {_CUMULATIVE_SHARE:.0%} of the total."
        )
    return sentence


def _describe_direction(summary: ShapSummary, name: str) -> str:
    symbol, unit = format_symbol(name), format_unit(name, summary.phase_space)
    if (favored := summary.favored_ranges[name]) is None:
        return f"{symbol} has no single direction"
    (low, high), like = map(format_number, favored), f"{format_class(summary.label)}-like"
    if math.isinf(favored[0]):
        return f"low {symbol} is {like} (up to {high}{unit})"
    if math.isinf(favored[1]):
        return f"high {symbol} is {like} (above {low}{unit})"
    return f"intermediate {symbol} is {like} ({low} to {high}{unit})"


def _describe_directions(summary: ShapSummary) -> str:
    """State which values of the leading features favor the class."""
    clauses = "; ".join(
        _describe_direction(summary, name) for name in summary.names[:_LEADER_COUNT]
    )
    return f"According to the SHAP values, {clauses}."


def describe_shap_values(summary: ShapSummary) -> list[str]:
    """Return the findings on the leading features, their directions and the strongest pair."""
    findings = [_describe_importance(summary), _describe_directions(summary)]
    if any(entry.value for entry in summary.interactions.values()) and not summary.is_multiclass:
        pair, entry = next(iter(summary.interactions.items()))
        symbols = _format_with_ranks(join_words(map(format_symbol, pair)), entry)
        correlation = f"{summary.correlation.loc[pair]:.2f}".replace("-", "−")
        findings.append(
            f"The strongest interaction is between {symbols}, whose correlation is {correlation}."
        )
    return findings


def describe_groups(summary: GroupSummary) -> str:
    leaders = list(summary.separation.items())[:_LEADER_COUNT]
    return (
        f"The mean output for {format_class(summary.label)} jets exceeds that for the others by "
        f"{summary.total_separation} ({summary.scale}), mostly through "
        f"{join_words(_format_with_ranks(group, entry) for group, entry in leaders)}."
    )


def describe_sculpting(summary: SculptingSummary, quote_rejections: bool) -> str:
    plain, flat = summary.plain, summary.flat
    sentence = (
        f"At a signal efficiency of {summary.signal_efficiency}, the mass-decorrelated cut changes "
        f"the sculpting from {plain.sculpting} to {flat.sculpting}"
    )
    if quote_rejections:
        sentence += f", and the rejection from {plain.rejection} to {flat.rejection}"
    return f"{sentence}."
