"""Resolution of the `columns` settings and a preset into the columns of one table."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

import awkward as ak

from toptag.io.column_table import ColumnTable, is_numeric
from toptag.io.errors import UnusableFileError
from toptag.io.presets import Preset, find_preset
from toptag.io.records import NUMBER_COLUMNS
from toptag.io.roles import find_label_columns, find_role_column, match_column, require_column
from toptag.settings import AUTO, ColumnSettings

POLAR_ROLES, CARTESIAN_ROLES = ("pt", "eta", "phi"), ("px", "py", "pz")
LENGTH_ROLES = ("d0", "d0_error", "dz", "dz_error")
ATTRIBUTE_ROLES = ("energy", "pid", "charge", *LENGTH_ROLES)
LINK_ROLES = ("constituent_jet", "constituent_index")
_STORED_COLUMNS = (*NUMBER_COLUMNS[1:], "jet_index", "event_number")  # as `toptag jets` writes them


@dataclass(frozen=True)
class ColumnMapping:
    """The columns of one table.

    Attributes:
        preset: The preset that the table matches.
        constituent_columns: The column of each per-constituent role that the table has.
        jet_columns: The column of each per-jet role, other than the label, that the table has.
        label_columns: The result of `find_label_columns`.
        pid_flags: The preset's flags of particle types that the table has.
        momentum_scale: The factor that converts momenta to GeV.
        length_scale: The factor that converts impact parameters to mm.
    """

    preset: Preset
    constituent_columns: dict[str, str]
    jet_columns: dict[str, str]
    label_columns: dict[str, str | None]
    pid_flags: dict[str, int]
    momentum_scale: float
    length_scale: float

    @property
    def momentum_roles(self) -> tuple[str, ...]:
        return POLAR_ROLES if "pt" in self.constituent_columns else CARTESIAN_ROLES


def has_momentum_settings(settings: ColumnSettings) -> bool:
    return any(getattr(settings, role) != AUTO for role in (*POLAR_ROLES, *CARTESIAN_ROLES))


def _apply_preset(
    settings: ColumnSettings, preset: Preset, names: Collection[str]
) -> ColumnSettings:
    """Replace each `auto` by the preset's value, unless that names a column that is absent."""
    values = {
        key: value
        for key, value in preset.columns.model_dump(exclude={"extra"}).items()
        if key.endswith("unit") or any(fnmatchcase(name, value) for name in names)
    }
    return ColumnSettings(**values | settings.model_dump(exclude_defaults=True))


def _find_momentum_columns(table: ColumnTable, settings: ColumnSettings) -> dict[str, str]:
    """Return the columns of the momenta, or an empty mapping if the table has no such lists."""
    names, origin = table.column_names, table.file_name
    for roles in (POLAR_ROLES, CARTESIAN_ROLES):
        if any(getattr(settings, role) not in (AUTO, None) for role in roles):
            requested = {role: getattr(settings, role) for role in roles}
            return {
                role: require_column(role if name in (AUTO, None) else name, names, origin)
                for role, name in requested.items()
            }
    for roles in (POLAR_ROLES, CARTESIAN_ROLES):
        columns = {role: name for role in roles if (name := match_column(role, names, origin))}
        if (
            len(columns) == len(roles)
            and table.read_types([columns[roles[0]]]).popitem()[1].ndim > 1
        ):
            return columns
    return {}


def has_constituents(table: ColumnTable, settings: ColumnSettings) -> bool:
    """Return whether `table` has the momentum columns that `settings` or a preset name."""
    names = table.column_names
    try:
        return bool(
            _find_momentum_columns(table, _apply_preset(settings, find_preset(names), names))
        )
    except UnusableFileError:
        return False


def _require_types(table: ColumnTable, mapping: ColumnMapping) -> int:
    """Check the column types, and return the number of dimensions of a per-jet column."""
    lists, scalars = mapping.constituent_columns, mapping.jet_columns
    labels = [name for name in mapping.label_columns if name in table.column_names]
    types = table.read_types([*lists.values(), *scalars.values(), *labels])
    list_ndim = types[lists[mapping.momentum_roles[0]]].ndim
    for name in lists.values():
        allowed = (2,) if "constituent_jet" in lists else (2, 3)
        if not is_numeric(types[name]) or types[name].ndim != list_ndim or list_ndim not in allowed:
            raise UnusableFileError(
                f"{table.file_name}: {name} is not a list of numbers; "
                "give a list with one value for each constituent"
            )
    jet_ndim = 2 if "constituent_jet" in lists else list_ndim - 1
    for role, name in [*scalars.items(), *(("label", name) for name in labels)]:
        may_be_text = role in ("label", "event") and not types[name].fields
        if types[name].ndim > jet_ndim or not (may_be_text or is_numeric(types[name])):
            alternative = (
                f"set columns.{role}" if role in ("label", "weight", "event") else "drop it"
            )
            raise UnusableFileError(
                f"{table.file_name}: its column {name} cannot be of type "
                f"{ak.type(types[name]).content}; convert it, or {alternative}"
            )
    return jet_ndim


def find_extra_columns(
    table: ColumnTable, patterns: Sequence[str] | None, defaults: Sequence[str], max_ndim: int
) -> tuple[str, ...]:
    """Return the numeric columns that `columns.extra` names. `auto` stands for `defaults`."""

    def filter_usable(names: Sequence[str]) -> list[str]:
        types = table.read_types(names)
        return [name for name in names if is_numeric(types[name]) and types[name].ndim <= max_ndim]

    columns: list[str] = []
    for pattern in patterns or ():
        if pattern == AUTO:
            columns += filter_usable(defaults)
            continue
        matches = [name for name in table.column_names if fnmatchcase(name, pattern)]
        matches = matches or [require_column(pattern, table.column_names, table.file_name)]
        if not (usable := filter_usable(matches)):
            raise UnusableFileError(
                f"{table.file_name}: {pattern} is not one number per jet; "
                "remove it from columns.extra"
            )
        columns += usable
    return tuple(dict.fromkeys(columns))


def resolve_mapping(
    table: ColumnTable, settings: ColumnSettings, partitions: Mapping[str, str | None]
) -> tuple[ColumnMapping, int]:
    """Return the mapping, and the number of dimensions of a per-jet column.

    `partitions` are the constant columns that the file has from its directory.
    """
    names, origin = table.column_names, table.file_name
    preset = find_preset(names)
    if has_momentum_settings(settings):
        # The preset does not describe another collection of the same file.
        requested = {getattr(settings, role) for role in (*POLAR_ROLES, *CARTESIAN_ROLES)}
        preset = find_preset(names if requested & set(preset.signature) else ())
    settings = _apply_preset(settings, preset, names)
    lists = _find_momentum_columns(table, settings)
    if not lists:
        raise UnusableFileError(
            f"{origin}: has no lists pt, eta and phi; name the constituents' columns with "
            "columns.pt, eta and phi, or give a flat table directly to `toptag train`"
        )
    for role in ("constituent_weight", *LINK_ROLES, *ATTRIBUTE_ROLES):
        if (name := getattr(settings, role)) not in (AUTO, None):
            lists[role] = require_column(name, names, origin)
    scalars = {role: match_column(role, names, origin) for role in _STORED_COLUMNS}
    for role in ("weight", "event"):
        scalars[role] = find_role_column(role, getattr(settings, role), names, origin)
    if settings.event != AUTO:
        del scalars["event_number"]
    mapping = ColumnMapping(
        preset,
        lists,
        {role: name for role, name in scalars.items() if name},
        find_label_columns(settings.label, [*names, *partitions.keys() - set(names)], origin),
        {name: pid for name, pid in preset.pid_flags.items() if name in names},
        momentum_scale=1e-3 if settings.unit == "MeV" else 1.0,
        length_scale=10.0 if settings.length_unit == "cm" else 1.0,
    )
    return mapping, _require_types(table, mapping)
