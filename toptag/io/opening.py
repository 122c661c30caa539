"""Opening of an input file as Delphes events or ready-made jets."""

from collections.abc import Sequence

from toptag.io.column_table import ColumnTable
from toptag.io.discovery import split_tree_name
from toptag.io.errors import UnusableFileError
from toptag.io.formats import ROOT, InputFormat, require_format
from toptag.io.mapping import has_constituents, has_momentum_settings
from toptag.io.ready_made import open_ready_made
from toptag.io.sources import TOP_PID, Source
from toptag.settings import ColumnSettings, JetSettings


def has_events(input_format: InputFormat, table: ColumnTable, columns: ColumnSettings) -> bool:
    """Return whether `table` is a Delphes tree whose branches `columns` do not remap."""
    if input_format != ROOT or has_momentum_settings(columns):
        return False
    from toptag.io.delphes import Tree, is_delphes

    return isinstance(table, Tree) and is_delphes(table)


def require_single_table(tables: Sequence[ColumnTable]) -> ColumnTable:
    first, *others = tables
    if others:
        raise UnusableFileError(
            f"{first.file_name}: has the trees {first.key} and {others[0].key}; "
            f"name one, as in {first.file_name}:{first.key}"
        )
    return first


def open_source(
    argument: str, jets: JetSettings, columns: ColumnSettings, truth_pid: int = TOP_PID
) -> Source:
    """Open a path or URL, check that it has what the settings require, and close it again."""
    name, key = split_tree_name(argument)
    input_format = require_format(name)
    with input_format.open_tables(name, key) as tables:
        usable = [
            table
            for table in tables
            if has_events(input_format, table, columns) or has_constituents(table, columns)
        ]
        if not usable and input_format == ROOT and not has_momentum_settings(columns):
            raise UnusableFileError(
                f"{name}: has no tree of events or jets (it holds "
                f"{', '.join(table.key for table in tables[:4])}); name the constituents' branches "
                "with columns.pt, eta and phi, or in a skim keep Delphes' names, such as Tower_ET"
            )
        table = require_single_table(usable or tables[:1])
        if not has_events(input_format, table, columns):
            return open_ready_made(input_format, table, columns)
        from toptag.io.delphes import open_delphes

        constituents = jets.constituents or "towers"
        return open_delphes(table, constituents, columns, bool(jets.muon_veto), truth_pid)  # type: ignore[arg-type]
