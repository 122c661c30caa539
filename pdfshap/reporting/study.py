"""The report of `pdfshap run`, section by section."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd

from pdfshap.games.game import Part
from pdfshap.reporting import figures, scan_figures
from pdfshap.reporting.folds import DISTANCE_CAPTION
from pdfshap.reporting.page import Page
from pdfshap.studies import diagnostics, mellin
from pdfshap.studies.chi2 import TOTAL
from pdfshap.studies.loading import LoadedSet
from pdfshap.studies.profiles import tabulate_folds
from pdfshap.studies.scan import Scan
from pdfshap.studies.tails import MAX_LOCAL_SIGMAS, MAX_TAIL_SHARE
from pdfshap.studies.tensions import MIN_FALL
from shapcore.runtime.progress import show_progress

type Tables = Mapping[str, pd.DataFrame]

_PROFILE_TITLES = {
    "experiment": "by experiment",
    "process": "by process",
    "group": "by named group",
}
TAIL_CAPTION = (
    f"Where hatched, over {MAX_TAIL_SHARE:.0%} of the effect is from a tail of the bump that is "
    f"more than {MAX_LOCAL_SIGMAS:g} local sigma high; no finding uses those values."
)


def build_page(scans: Sequence[Scan], findings: Sequence[str], tables: Tables) -> Page:
    """Return the report. `tables` has the tables of `Study`, by attribute name."""
    totals = tables["chi2"][tables["chi2"].data == TOTAL]
    if len(totals):
        fits = ", ".join(f"{row.chi2_per_point:.3f} for {row.pdf}" for row in totals.itertuples())
        quality = f"On {totals.points.iloc[0]} data points, the central χ² per point is {fits}."
        findings = [quality, *findings]
    page = Page("Shapley values of parton distributions", scans[0].plan, findings)
    sections = (
        _add_maps,
        _add_gluon,
        _add_datasets,
        _add_pulls,
        _add_pairs,
        _add_groups,
        _add_inputs,
    )
    with show_progress("Drawing the report", len(sections)) as advance:
        for add_section in sections:
            add_section(page, scans, tables)
            advance()
    return page


def _add_maps(page: Page, scans: Sequence[Scan], tables: Tables) -> None:
    page.report.add_section(
        "Flavor and x",
        "Each player is moved by a bump as high as its 68% band, and φ is its share of the change "
        "in χ², averaged over moving up and down. Above zero the data constrain it there; near "
        "zero they are insensitive to it, or its effect cancels another player's, as in a ratio; "
        "below zero its bump improves χ², on average over the other players' moves.",
        "φ has two parts. The direct part is the response of the data to the bump itself. The "
        "sum-rule part is their response to the rescaling, at all x, that restores the sum rules.",
    )
    for scan in scans:
        caption = f"φ on all data, {describe_members(scan.set)}. {TAIL_CAPTION}"
        captions = {"heatmap": ("value", caption)}
        if scan.plan.rules.sum_rules != "none":
            captions["direct"] = "direct", "The direct part: φ when no sum rule is restored."
            captions["sum_rule"] = "sum_rule", "The sum-rule part: φ less its direct part."
        for name, (part, caption) in captions.items():
            figure = scan_figures.draw_value_map(scan, part, scans)
            page.add_set_figure(scan.label, name, figure, caption)
        caption = (
            "Half the width of the PDF's own band, relative to the PDF. Where both this and φ are "
            "small, something other than these data keeps the band narrow."
        )
        page.add_set_figure(
            scan.label, "band_width", scan_figures.draw_relative_width(scan), caption
        )
    caption = (
        f"Blind spots: within the total errors, |φ| < {diagnostics.MIN_PHI:g} and neither move of "
        f"the player changes χ² by {diagnostics.MIN_SINGLE_CHANGE:g}, with and without sum rules."
    )
    page.add_table("blind_spots", tables["blind_spots"], caption)
    page.report.add_section("Bands")
    errors = "the noise of the bump's amplitude"
    if any(scan.set.has_band for scan in scans):
        errors += " and the spread over the members"
    caption = f"φ on all data, with the error from {errors}. It includes the hatched values."
    page.report.add_figure("bands", scan_figures.draw_bands(scans), caption)


def _add_gluon(page: Page, scans: Sequence[Scan], tables: Tables) -> None:
    page.report.add_section(
        "The gluon and the N = 2 Mellin mode",
        "The total momentum does not evolve, and this mode maps to x = exp⟨ln x⟩ over the gluon's "
        "momentum. If scaling violations cannot reveal the gluon there, its direct part has a dip. "
        "A dip in φ alone has another cause: restoring momentum through the gluon cancels a bump "
        "with the same ⟨ln x⟩, whose center is at slightly smaller x.",
    )
    for scan, x_mode in zip(scans, tables["mellin"].x_mode, strict=True):
        caption = "The gluon's φ on all data with its total error, and its own 68% band."
        page.add_set_figure(scan.label, "gluon", scan_figures.draw_gluon(scan), caption)
        caption = (
            "The data with the largest direct part at the mode, and the x of any dips near it."
        )
        table = mellin.tabulate_mode_data(scan, x_mode).head(12)
        page.add_set_table(scan.label, "mellin_data", table, caption)
    page.add_table("mellin", tables["mellin"], "The mode, and the dip of all data near it.")


def _add_datasets(page: Page, scans: Sequence[Scan], tables: Tables) -> None:
    page.report.add_section(
        "Which data constrain what",
        "Each data set has the same games with its own covariance, and is ranked by its direct "
        "part. Because of correlations between data sets, their values do not sum to that of all.",
    )
    for scan in scans:
        caption = f"The data sets that constrain each player most. {TAIL_CAPTION}"
        if scan.games.dropped.any():
            caption += " Gray marks a dropped data set."
        page.add_set_figure(scan.label, "data_sets", scan_figures.draw_dataset_maps(scan), caption)
        caption = "The data set with the largest direct part at each x; bands.parquet has them all."
        table = diagnostics.tabulate_leading_data(scan)
        page.add_set_table(scan.label, "leading_data", table, caption)


def _add_pulls(page: Page, scans: Sequence[Scan], tables: Tables) -> None:
    page.report.add_section(
        "Pulls and tensions",
        f"A tension is a move of one player that lowers a χ² by more than {MIN_FALL:g}, which "
        f"requires a pull of more than 3σ, and by {diagnostics.SIGNIFICANCE:g} total errors, with "
        "and without sum rules. All moves that one data set favors at neighboring x count once.",
    )
    for scan in scans:
        caption = "Δχ² of all data when one player moves alone, with its total error."
        figure = scan_figures.draw_single_flavor(scan)
        page.add_set_figure(scan.label, "single_flavor", figure, caption)
        caption = (
            "The direct odd part, the Shapley value of (v₊ − v₋)/2. Red fits better moved up, and "
            "blue moved down. Hatched values are within their total error of zero."
        )
        page.add_set_figure(scan.label, "odd_part", scan_figures.draw_odd_part(scan), caption)
    hidden = ["phi", "direct", "sum_rule", "total_error", "behind", "against", "other_moves"]
    page.add_table(
        "tensions", tables["tensions"], "Tensions, with the direct Δχ² of the data.", hidden
    )
    caption = "Negative φ. One player's bump compensating another's is enough to cause it."
    page.add_table("negative", tables["negative"], caption)


def _add_pairs(page: Page, scans: Sequence[Scan], tables: Tables) -> None:
    page.report.add_section(
        "Pairs",
        "The interaction of two players is positive where the data constrain their sum, and "
        "negative where one compensates the other. A member's row, diagonal included, sums to φ.",
    )
    for scan in scans:
        pairs = scan.summarize(scan.games.pairs).median
        if (has_data := ~np.isnan(pairs[:, 0, 0, 0])).any():
            mean = pairs[has_data].mean(axis=0)
            matrices = {"with sum rules": mean[Part.FULL], "direct part": mean[Part.DIRECT]}
            if scan.plan.rules.sum_rules == "none":
                del matrices["with sum rules"]
            figure = figures.draw_matrices(scan.players, matrices, "interaction")
            page.add_set_figure(scan.label, "pairs", figure, "On all data, averaged over x.")
            table = diagnostics.tabulate_strongest_pairs(scan)
            page.add_set_table(scan.label, "pairs", table, "The strongest pairs, each at its peak.")


def _add_groups(page: Page, scans: Sequence[Scan], tables: Tables) -> None:
    plan = scans[0].plan
    for kind, title in _PROFILE_TITLES.items():
        if groups := plan.select_groups(kind):
            page.report.add_section(f"Profiles {title}")
            for scan in scans:
                figure = scan_figures.draw_group_profiles(scan, groups)
                caption = f"The direct part {title}, each with its own covariance."
                page.add_set_figure(scan.label, f"by_{kind}", figure, caption)
    if folds := plan.select_groups("fold"):
        page.report.add_section("Folds", "A fold represents all data if their profiles are alike.")
        for scan in scans:
            figure = scan_figures.draw_fold_profiles(scan, folds)
            page.add_set_figure(scan.label, "folds", figure, "The folds beside all data.")
            page.add_set_table(scan.label, "folds", tabulate_folds(scan, folds), DISTANCE_CAPTION)


def _add_inputs(page: Page, scans: Sequence[Scan], tables: Tables) -> None:
    page.report.add_section("The data")
    page.add_table("chi2", tables["chi2"], "χ² of the central member.", ["member"], 400)
    caption = "Ratios near a pole. At that x they are expanded to first order, for all members."
    page.add_table("near_pole", tables["near_pole"], caption)
    caption = "Data sets whose χ² exceeded drop_above. At that x they are omitted from all games."
    page.add_table("dropped", tables["dropped"], caption)


def describe_members(loaded: LoadedSet) -> str:
    members = loaded.members
    if len(members) == 1 or (loaded.has_band and loaded.pdf.errors.kind != "replicas"):
        return f"for member {members[0]}"
    return "the median over the members"
