"""The report of `pdfshap folds`."""

from collections.abc import Mapping, Sequence

import pandas as pd

from pdfshap.reporting.page import Page
from pdfshap.reporting.scan_figures import draw_fold_profiles
from pdfshap.studies.groups import Group
from pdfshap.studies.scan import Scan

DISTANCE_CAPTION = (
    "The distance is the norm of the difference from the profile of all data, over the norm of "
    "that profile: for φ, and then for each of its parts."
)


def build_page(
    scans: Sequence[Scan],
    folds_by_choice: Mapping[str, Sequence[Group]],
    findings: Sequence[str],
    table: pd.DataFrame,
) -> Page:
    plan = scans[0].plan
    page = Page("Folds that represent the full data set", plan, findings)
    page.report.add_section(
        "The folds",
        "A fold represents all data if their profiles, φ and its direct part per data point, are "
        "alike. Each fold has its own covariance. kfold.yaml has the block for a run card.",
    )
    page.add_table("folds", table, DISTANCE_CAPTION, rows_per_set=100)
    for number, fold in enumerate(folds_by_choice["chosen"], start=1):
        page.report.add_text(f"Fold {number}: {', '.join(plan.names[i] for i in fold.datasets)}.")
    for choice, folds in folds_by_choice.items():
        page.report.add_section(f"Profiles of the {choice} folds")
        for scan in scans:
            figure = draw_fold_profiles(scan, folds)
            page.add_set_figure(scan.label, choice, figure, "The folds beside all data.")
    return page
