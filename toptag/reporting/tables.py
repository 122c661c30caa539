"""Tables of estimates: rounded to their errors on the page, and plain numbers in the CSV file."""

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from shapcore.runtime.reporting.report import Report
from toptag.explanation.ranking import RankedValue
from toptag.statistics import Estimate

type Row = Mapping[str, Any]


def format_rank_range(entry: RankedValue) -> str:
    """Return the ranks that an entry has for the tagger and its retrained models, as "2–4"."""
    best, worst = min(entry.ranks), max(entry.ranks)
    return f"{best}–{worst}" if worst > best else str(best)


def _to_page_row(row: Row) -> Row:
    return {
        key: str(cell) if isinstance(cell, Estimate | RankedValue) else cell
        for key, cell in row.items()
    }


def _to_csv_row(row: Row) -> Row:
    numbers: dict[str, Any] = {}
    for key, cell in row.items():
        if not isinstance(cell, Estimate | RankedValue):
            numbers[key] = cell
        elif cell.error is None:
            numbers |= {key: None, f"{key} error": None, f"{key} lower limit": cell.value}
        else:
            numbers |= {key: cell.value, f"{key} error": cell.error}
    return numbers


def make_rank_columns(entry: RankedValue) -> Row:
    """Return the columns that describe the retrained models, if there are any."""
    if entry.retraining_error is None:
        return {}
    return {
        "retraining error": entry.retraining_error,
        "best rank": min(entry.ranks),
        "worst rank": max(entry.ranks),
    }


def add_table(
    report: Report, name: str, rows: Sequence[Row], caption: str, shown: int = 40
) -> None:
    """Add a table to the page, and save it as tables/`name`.csv. One without rows is omitted."""
    if rows:
        page, csv = pd.DataFrame(map(_to_page_row, rows)), pd.DataFrame(map(_to_csv_row, rows))
        report.add_table(name, page, caption, shown=shown, saved=csv)
