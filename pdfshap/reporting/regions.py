"""The report of `pdfshap regions`."""

from collections.abc import Sequence

import pandas as pd
from matplotlib.figure import Figure

from pdfshap.reporting.figures import draw_matrices
from pdfshap.reporting.page import Page
from pdfshap.reporting.study import describe_members
from pdfshap.studies.regions import JointGames


def draw_values(games: JointGames) -> Figure:
    full, direct = (band.median[:, 0].T for band in games.bands)
    matrices = {"φ": full, "direct part": direct}
    if games.plan.rules.sum_rules == "none":
        del matrices["direct part"]
    x = [bump.x for bump in games.set.bumps]
    return draw_matrices(games.set.sampled.basis.players, matrices, "in units of χ²", x)


def build_page(games_by_set: Sequence[JointGames], findings: Sequence[str]) -> Page:
    page = Page("Flavors and regions of x as players", games_by_set[0].plan, findings)
    page.report.add_section(
        "One game for all x",
        "Each flavor has a bump at each x, and every bump is a player. Unlike in a scan, φ "
        "includes how bumps at different x add up or compensate each other.",
    )
    for games in games_by_set:
        caption = f"All data, {describe_members(games.set)}. bands.parquet has the errors."
        page.add_set_figure(games.label, "regions", draw_values(games), caption)
    page.report.add_section("Which data constrain what")
    table = pd.concat([games.find_leading_data() for games in games_by_set])
    caption = "The data set with the largest direct part for each player; shapley.parquet has all."
    hidden = ["center", "std", "low", "high", "amplitude_error", "total_error", "tail_share"]
    page.add_table("leading_data", table, caption, hidden, rows_per_set=64)
    return page
