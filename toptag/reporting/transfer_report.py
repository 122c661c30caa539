"""The report on why a tagger's output differs between two samples."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from shapcore.runtime.reporting.report import Report
from toptag.explanation.transfer import Shift
from toptag.reporting.canvas import apply_style
from toptag.reporting.figures.transfer import plot_shift, plot_shifted_features
from toptag.reporting.tables import add_table, make_rank_columns
from toptag.reporting.text import MathText, format_class, format_symbol, join_words


def _describe_shift(shift: Shift, format_feature: Callable[[str], str]) -> str:
    parts = [
        f"{format_feature(name)} ({part})"
        for name, part in shift.by_feature.items()
        if part.estimate.significant
    ][:3]
    if shift.total.significant:
        cause = f", mostly through {join_words(parts)}" if parts else ""
        return f"the mean {shift.scale} changes by {shift.total}{cause}"
    exceptions = f", but single features do: {join_words(parts)}" if parts else ""
    return f"the mean {shift.scale} does not change by two sigma ({shift.total}){exceptions}"


@dataclass(frozen=True)
class Transfer:
    """Why a tagger's output differs between two samples.

    Attributes:
        shifts: The shift for each label that both samples have.
        report: The path of `report.html`.
    """

    shifts: dict[str, Shift]
    report: Path

    def __str__(self) -> str:
        lines = [f"{label}: {_describe_shift(shift, str)}" for label, shift in self.shifts.items()]
        return "\n".join([*lines, f"report: {self.report}"])

    def _repr_html_(self) -> str:
        columns = {
            k: {"total": shift.total, **shift.by_feature} for k, shift in self.shifts.items()
        }
        return pd.DataFrame(columns).map(str).to_html(border=0)


@apply_style
def build_transfer_report(shifts: dict[str, Shift], first: str, second: str) -> Report:
    """Return the report of the shifts from the sample named `first` to that named `second`."""
    has_retraining = any(
        part.retraining_error for shift in shifts.values() for part in shift.by_feature.values()
    )
    report = Report(
        "Why the score shifts",
        f"From {first} to {second}. Each jet's SHAP values add up to its output, so the changes of "
        "their means add up to the shift. The errors are statistical"
        + (", and for single features include retraining." if has_retraining else "."),
    )
    for number, (label, shift) in enumerate(shifts.items(), 1):
        finding = f"For {format_class(label)} jets, {_describe_shift(shift, format_symbol)}."
        report.findings.append(MathText(finding))
        report.add_section(
            label,
            "{:,} jets in the first sample and {:,} in the second. ".format(*shift.jets)
            + f"The output is that for {shift.output_label}.",
        )
        report.add_figure(f"shift_{number}", plot_shift(shift), "Each feature's part of the shift.")
        caption = "The features that change the output most."
        report.add_figure(f"features_{number}", plot_shifted_features(shift), caption)
        rows = [
            {"feature": name, "shift": part, **make_rank_columns(part)}
            for name, part in shift.by_feature.items()
        ]
        add_table(report, f"shift_{number}", rows, f"Every feature ({shift.scale}).", shown=8)
    return report
