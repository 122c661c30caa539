"""The report of `pdfshap impact`."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from pdfshap.reporting import figures
from pdfshap.reporting.figures import ALL_DATA_STYLE, Curve, get_line_style
from pdfshap.reporting.labels import format_dataset_label, format_dataset_labels
from pdfshap.reporting.page import Page
from pdfshap.reporting.study import TAIL_CAPTION
from pdfshap.studies.chi2 import TOTAL
from pdfshap.studies.impact import ALL_CANDIDATES, ImpactPlan, find_peak_gains
from pdfshap.studies.scan import Scan
from pdfshap.studies.tails import MAX_TAIL_SHARE

_MAX_CURVES = 8
_MAP_LABELS = {
    "direct": "direct gain in φ",
    "sum_rule": "sum-rule part of the gain",
    "direct_share": "direct share",
    "direct_pull": "direct odd part, in units of χ²",
}


def _pivot_column(scan: Scan, table: pd.DataFrame, candidate: str, column: str) -> np.ndarray:
    """Return one column for one candidate as [x, player], with NaN where it was dropped."""
    rows = table[(table.pdf == scan.label) & (table.candidate == candidate)]
    by_cell = rows.pivot(index="x", columns="player", values=column)
    return by_cell.reindex(index=scan.x, columns=list(scan.players)).to_numpy(float)


def draw_gain_map(scan: Scan, table: pd.DataFrame, column: str) -> Figure:
    """Draw one of the columns in `_MAP_LABELS`, for all candidates together."""
    candidate = scan.plan.select_groups("candidate")[0].name
    values = _pivot_column(scan, table, candidate, column)
    hatched = _pivot_column(scan, table, candidate, "tail_share") > MAX_TAIL_SHARE
    colors = {"cmap": "RdBu", "vmin": -1, "vmax": 1} if column == "direct_share" else None
    return figures.draw_heat_map(scan.x, scan.players, values, _MAP_LABELS[column], colors, hatched)


def draw_gain_profiles(scan: Scan, table: pd.DataFrame) -> Figure:
    fit = scan.direct.median[:, scan.plan.subset_names.index("fit")]
    curves = [Curve("the fit's data", fit, ALL_DATA_STYLE)]
    candidates = find_peak_gains(table[table.pdf == scan.label]).candidate[:_MAX_CURVES]
    for index, name in enumerate(candidates):
        gain, error = (_pivot_column(scan, table, name, c) for c in ("direct", "direct_error"))
        band = gain - error, gain + error
        curves.append(Curve(format_dataset_label(name), gain, get_line_style(index), band))
    return figures.draw_profiles(scan.x, scan.players, curves, "direct part of φ")


def draw_forecast(scan: Scan, forecast: pd.DataFrame) -> Figure:
    names = forecast.candidate.unique().tolist()
    shares = [100 * _pivot_column(scan, forecast, name, "variance_reduction") for name in names]
    labels = format_dataset_labels(names)
    fall = np.sum(shares, axis=0)
    error = 100 * _pivot_column(scan, forecast, names[0], "sum_error")
    label = ALL_CANDIDATES if len(names) > 1 else labels[0]
    curves = [Curve(label, fall, ALL_DATA_STYLE, (fall - error, fall + error))]
    if len(names) > 1:
        curves += [Curve(labels[i], share, get_line_style(i)) for i, share in enumerate(shares)]
    return figures.draw_profiles(scan.x, scan.players, curves, "fall in variance, %")


def build_page(
    plan: ImpactPlan,
    scans: Sequence[Scan],
    findings: Sequence[str],
    table: pd.DataFrame,
    chi2: pd.DataFrame,
    forecasts: tuple[pd.DataFrame, pd.DataFrame] | None,
) -> Page:
    """Return the report. `forecasts` are those of the players and of the observables."""
    page = Page("The impact of new measurements", plan, findings)
    if plan.projected:
        names = ", ".join(plan.names[index] for index in plan.projected)
        page.report.notice += f" Projection: the values of {names} are the central predictions."
    if forecasts:
        _add_forecast(page, plan, scans, *forecasts)
    _add_gains(page, plan, scans, table)
    page.report.add_section("The candidates")
    peaks = pd.concat([find_peak_gains(table[table.pdf == scan.label]) for scan in scans])
    shown = {"pdf", "x", "candidate", "player", "gain", "direct", "sum_rule", "direct_error"}
    hidden = [column for column in table if column not in shown | {"direct_fit", "direct_share"}]
    page.add_table("peaks", peaks, "Each candidate where its direct gain is largest.", hidden, 100)
    chi2 = chi2[chi2.data.isin(table.candidate) | (chi2.data == TOTAL)]
    caption = "χ² of the central member; the total is of all data."
    page.add_table("chi2", chi2, caption, ["member"], 100)
    return page


def _add_forecast(
    page: Page,
    plan: ImpactPlan,
    scans: Sequence[Scan],
    forecast: pd.DataFrame,
    observable_forecast: pd.DataFrame,
) -> None:
    page.report.add_section(
        "Forecast",
        "How much the variance of each PDF would fall if the candidates were added to the fit, in "
        f"the Gaussian approximation with tolerance T = {plan.tolerance:g}. Shapley values share "
        "the fall among the candidates, so it does not depend on their order. For replicas it is "
        "cross-validated, and a share near zero can be slightly negative. The set is assumed to "
        "have been fitted without the candidates.",
    )
    for scan in scans:
        caption = "The relative fall in variance with any error, and each candidate's share."
        page.add_set_figure(scan.label, "forecast", draw_forecast(scan, forecast), caption)
    caption = "Each candidate's share of the relative fall in the variance of the predictions."
    page.add_table("observable_forecast", observable_forecast, caption, rows_per_set=48)


def _add_gains(page: Page, plan: ImpactPlan, scans: Sequence[Scan], table: pd.DataFrame) -> None:
    page.report.add_section(
        "What the candidates add",
        "The gain is φ of the fit's data and a candidate together, less φ of the fit's data, for "
        "bumps of the size of the present band. Its direct part is without the sum rules.",
    )
    name = plan.select_groups("candidate")[0].name
    maps = {"gain": ("direct", f"The direct gain from {name}. {TAIL_CAPTION}")}
    if plan.rules.sum_rules != "none":
        maps["sum_rule"] = "sum_rule", "The rest of the gain, from restoring the sum rules."
    caption = "The direct gain over |gain| + |φ of the fit|. Near 1, the fit's data add little."
    maps["share"] = "direct_share", caption
    if plan.projected != plan.candidates:
        maps["pull"] = "direct_pull", f"The pull of {name}: red fits better moved up, blue down."
    for scan in scans:
        for file_name, (column, caption) in maps.items():
            page.add_set_figure(scan.label, file_name, draw_gain_map(scan, table, column), caption)
        caption = "The direct part of the fit's data, and the direct gains with their errors."
        page.add_set_figure(scan.label, "profiles", draw_gain_profiles(scan, table), caption)
