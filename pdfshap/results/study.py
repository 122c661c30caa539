"""The result of `pdfshap run`."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import asdict, dataclass, fields
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd

from pdfshap.config import StudySettings
from pdfshap.reporting.findings import describe_scan
from pdfshap.reporting.text import format_effects
from pdfshap.results.base import Result, StudyKind
from pdfshap.studies import diagnostics, mellin, scan_tables, tensions
from pdfshap.studies.plan import Plan, load_plan
from pdfshap.studies.scan import Scan, run_scans
from shapcore.errors import InputError, suggest_name
from shapcore.runtime.config.normalization import canonicalize_name

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from pdfshap.reporting.page import Page

# Tables of members are written in chunks, to bound the memory.
_MEMBERS_PER_CHUNK = 10


def select_constraints(bands: pd.DataFrame, plan: Plan, player: str, x: float) -> pd.DataFrame:
    """Return the rows of `bands` for the single data sets, one player and the x nearest `x`."""
    players = plan.sets[0].sampled.basis.players
    if (player := canonicalize_name(player, players)) not in players:
        raise InputError(f"no player {player!r}; {suggest_name(player, players)}")
    bump = scan_tables.find_nearest_bump(plan.sets[0].bumps, x)
    return bands[(bands.player == player) & (bands.x == bump.x) & bands.data.isin(plan.names)]


@dataclass(frozen=True, eq=False, repr=False)
class Study(Result):
    """The result of `run`. Values are in units of χ².

    In every table, `direct` is the value when no sum rule is restored, and `sum_rule` is the rest.
    """

    source: Plan
    scans: Sequence[Scan]

    @cached_property
    def table(self) -> pd.DataFrame:
        """φ, with the columns pdf, member, x, data, player, value, direct and sum_rule."""
        return self._tabulate_members("values")

    @cached_property
    def odd(self) -> pd.DataFrame:
        """Shapley values of (v₊ − v₋)/2, in the layout of `table`. Below zero, up fits better."""
        return self._tabulate_members("odd")

    @cached_property
    def single_flavor(self) -> pd.DataFrame:
        """Δχ² when only one player moves: the layout of `table`, with `direction` up or down."""
        return self._tabulate_members("single")

    @cached_property
    def pairs(self) -> pd.DataFrame:
        """Interactions of `player` with `other` on all data. Over `other`, they sum to φ."""
        return self._tabulate_members("pairs")

    @cached_property
    def bands(self) -> pd.DataFrame:
        """φ over the members: center, std, median, and the 68% interval from low to high.

        `amplitude_error` is the error from the finite sample that sets the bump's height, and
        `total_error` adds `std` in quadrature. `direct` is the median of the direct part, with its
        total error `direct_error`, and `sum_rule` the rest of `median`. `tail_share` is the share
        of the bump's effect from where it exceeds three local sigma.

        If not all error members were evaluated, `center` and `median` are the mean and the median
        of those that were, and `std`, `low`, `high` and `total_error` are NaN.
        """
        return self._concatenate(map(scan_tables.tabulate_bands, self.scans))

    @cached_property
    def single_flavor_bands(self) -> pd.DataFrame:
        """`single_flavor` over the members, in the layout of `bands`."""
        return self._concatenate(map(scan_tables.tabulate_single_bands, self.scans))

    @cached_property
    def blind_spots(self) -> pd.DataFrame:
        """The ranges of x in which the data are insensitive to a player."""
        return self._tabulate_intervals(diagnostics.find_blind_spots, diagnostics.XInterval)

    @cached_property
    def negative(self) -> pd.DataFrame:
        """The ranges of x in which φ on all data is below −1, and two total errors below zero."""
        return self._tabulate_intervals(diagnostics.find_negative_values, diagnostics.XInterval)

    @cached_property
    def tensions(self) -> pd.DataFrame:
        """One row for each range of x in which `data` pull on the PDF by more than 3σ.

        `player` and `direction` are the move that explains the pull best, and `other_moves` the
        others that those data favor. At `x` it changes their χ² by `change` ± `change_error`.
        """
        return self._tabulate_intervals(tensions.find_tensions, tensions.Tension)

    @cached_property
    def mellin(self) -> pd.DataFrame:
        """For each set, the x of the gluon's N = 2 Mellin mode and the dips of φ near it.

        `x_mode` has the 68% band `x_low` to `x_high`. At `x_cancellation`, restoring momentum
        cancels a bump best. `x_dip` and `x_direct_dip` are NaN if there is no such dip.
        """
        rows = [{"pdf": scan.label, **asdict(mellin.analyze_mode(scan))} for scan in self.scans]
        return self._concatenate([pd.DataFrame(rows)])

    @cached_property
    def near_pole(self) -> pd.DataFrame:
        """Each data set whose ratios were linearized, and the x at which they were."""
        flags = (scan.games.linearized.any(axis=1) for scan in self.scans)
        return self._concatenate(map(scan_tables.tabulate_flags, self.scans, flags, strict=True))

    @cached_property
    def dropped(self) -> pd.DataFrame:
        """Each data set that was dropped for its χ², and the x at which it was."""
        flags = (scan.games.dropped for scan in self.scans)
        return self._concatenate(map(scan_tables.tabulate_flags, self.scans, flags, strict=True))

    @cached_property
    def findings(self) -> list[str]:
        """The conclusions that open the report."""
        closure = self.source.settings.closure
        return self._label_sentences(describe_scan(scan, closure) for scan in self.scans)

    def constraints(self, player: str, x: float) -> pd.DataFrame:
        """Rank the data sets by how much they constrain one player.

        Args:
            player: A player of the study's basis, such as "s".
            x: The nearest evaluated x is used. It must be within the width of its bump.

        Returns:
            The data sets' rows of `bands`, by descending direct part.
        """
        rows = select_constraints(self.bands, self.source, player, x)
        return rows.sort_values("direct", ascending=False, ignore_index=True)

    def plot(
        self, pdf: str | None = None, part: Literal["value", "direct", "sum_rule"] = "value"
    ) -> Figure:
        """Return the map by flavor and x of φ on all data, or of one `part` of it."""
        from pdfshap.reporting import scan_figures

        if part not in scan_figures.PART_LABELS:
            raise InputError(f"part: no {part!r}; {suggest_name(part, scan_figures.PART_LABELS)}")
        return scan_figures.draw_value_map(self.scans[self._find_set_index(pdf)], part)

    def plot_bands(self) -> Figure:
        """Return φ on all data and its direct part against x, for all sets."""
        from pdfshap.reporting import scan_figures

        return scan_figures.draw_bands(self.scans)

    def plot_data(self, pdf: str | None = None) -> Figure:
        """Return, for each player, the direct part of the data sets that constrain it most."""
        from pdfshap.reporting import scan_figures

        return scan_figures.draw_dataset_maps(self.scans[self._find_set_index(pdf)])

    def plot_single_flavor(self, pdf: str | None = None) -> Figure:
        """Return the Δχ² of all data when one player moves up or down."""
        from pdfshap.reporting import scan_figures

        return scan_figures.draw_single_flavor(self.scans[self._find_set_index(pdf)])

    def plot_gluon(self, pdf: str | None = None) -> Figure:
        """Return the gluon's φ and its band, with the x of the N = 2 Mellin mode marked."""
        from pdfshap.reporting import scan_figures

        return scan_figures.draw_gluon(self.scans[self._find_set_index(pdf)])

    def build_page(self) -> Page:
        from pdfshap.reporting.study import build_page

        names = "chi2", "blind_spots", "tensions", "negative", "mellin", "near_pole", "dropped"
        return build_page(self.scans, self.findings, {name: getattr(self, name) for name in names})

    def _tabulate_members(self, name: scan_tables.MemberArray) -> pd.DataFrame:
        return self._concatenate(scan_tables.tabulate_members(scan, name) for scan in self.scans)

    def _tabulate_intervals(
        self, find_intervals: Callable[[Scan], Sequence[Any]], interval_type: type
    ) -> pd.DataFrame:
        rows = [
            (scan.label, *map(_format_cell, vars(interval).values()))
            for scan in self.scans
            for interval in find_intervals(scan)
        ]
        columns = ["pdf", *(field.name for field in fields(interval_type))]
        return self._concatenate([pd.DataFrame(rows, columns=columns)])


def _format_cell(value: Any) -> Any:
    if isinstance(value, dict):
        return format_effects(value)
    return ", ".join(value) if isinstance(value, list) else value


def _iter_member_chunks(name: scan_tables.MemberArray, study: Study) -> Iterator[pd.DataFrame]:
    for scan in study.scans:
        for start in range(0, len(scan.set.members), _MEMBERS_PER_CHUNK):
            chunk = scan_tables.tabulate_members(
                scan, name, slice(start, start + _MEMBERS_PER_CHUNK)
            )
            chunk.attrs["covariance"] = study.covariance
            yield chunk


STUDY = StudyKind(
    settings_type=StudySettings,
    load=load_plan,
    compute=lambda plan, store: Study(plan, run_scans(plan, store)),
    files={
        "shapley.parquet": partial(_iter_member_chunks, "values"),
        "odd.parquet": partial(_iter_member_chunks, "odd"),
        "pairs.parquet": partial(_iter_member_chunks, "pairs"),
        "single_flavor.parquet": partial(_iter_member_chunks, "single"),
        "bands.parquet": lambda study: [study.bands],
    },
)
