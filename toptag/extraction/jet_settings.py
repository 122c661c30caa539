"""The `jets` settings that apply to each input, which are the ones that a result records."""

from collections.abc import Collection
from typing import Any

from shapcore.errors import InputError
from toptag.io.sources import Source
from toptag.jets.finding import JetDefinition
from toptag.jets.selection import JetCuts, JetSelector
from toptag.settings import CLUSTERING_KEYS, UNDEFINED_JETS, JetSettings

_CUT_KEYS = ("pt_min", "pt_max", "eta_max", "muon_veto")


def _require_pt_window(settings: JetSettings, name: str) -> JetSettings:
    if error := settings.find_window_error():
        raise InputError(f"{name}: jets: {error}")
    return settings


def _is_looser(key: str, requested: float | None, recorded: float | None) -> bool:
    """Return whether the cut `key` would keep jets that its `recorded` value has removed."""
    if not recorded:
        return False
    if not requested:
        return True
    return requested < recorded if key == "pt_min" else requested > recorded


def _resolve_for_events(source: Source, requested: JetSettings) -> JetSettings:
    defaults = JetSettings()
    keys = (*CLUSTERING_KEYS, "select")
    changes = {key: getattr(defaults, key) for key in keys if getattr(requested, key) is None}
    return _require_pt_window(requested.model_copy(update=changes), source.name)


def _resolve_for_ready_made(
    source: Source, requested: JetSettings, explicit_keys: Collection[str]
) -> JetSettings:
    recorded = JetSettings(**source.jet_settings) if source.jet_settings else UNDEFINED_JETS
    changes: dict[str, Any] = {"energy_scale": requested.energy_scale}
    for key, value in requested:
        recorded_value = getattr(recorded, key)
        if key not in explicit_keys or key == "energy_scale":
            continue
        if value == recorded_value:
            is_possible = True
        elif key in _CUT_KEYS:
            is_possible = not _is_looser(key, value, recorded_value)
        elif key == "select":
            is_possible = source.has_jet_lists or (recorded_value is None and value == "all")
        else:
            is_possible = False
        if not is_possible:
            origin = "" if recorded_value is None else f", made with jets.{key}={recorded_value}"
            raise InputError(
                f"{source.name}: jets.{key}={value} cannot be applied to ready-made jets{origin}; "
                "remove this setting, or give the events"
            )
        changes[key] = value
    # The recorded pT window applied before scaling.
    for key, choose_tighter in (("pt_min", max), ("pt_max", min)):
        if limit := getattr(recorded, key):
            scaled = limit * requested.energy_scale
            changes[key] = choose_tighter(scaled, changes.get(key, scaled))
    return _require_pt_window(recorded.model_copy(update=changes), source.name)


def resolve_jet_settings(
    source: Source, requested: JetSettings, explicit_keys: Collection[str]
) -> JetSettings:
    """Return the settings that the selected jets of `source` satisfy.

    Events take all of `requested`. Ready-made jets keep the settings that their file records, if
    any; of `requested`, each of the `explicit_keys` is applied to them or raises `InputError`.
    """
    if source.has_events:
        return _resolve_for_events(source, requested)
    return _resolve_for_ready_made(source, requested, explicit_keys)


def make_selector(
    source: Source, settings: JetSettings, explicit_keys: Collection[str], truth_particle: str
) -> JetSelector:
    """Return the selector for `settings`, which are the result of `resolve_jet_settings`."""
    cuts = {key: getattr(settings, key) for key in _CUT_KEYS}
    cuts["muon_veto"] = bool(cuts["muon_veto"])
    if not source.has_events:
        cuts = {key: value for key, value in cuts.items() if key in explicit_keys}
        return JetSelector(None, JetCuts(**cuts), energy_scale=settings.energy_scale)
    assert settings.algorithm and settings.radius and settings.select
    definition = JetDefinition(settings.algorithm, settings.radius)
    return JetSelector(
        definition, JetCuts(**cuts), settings.select, settings.energy_scale, truth_particle
    )
