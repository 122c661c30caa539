"""Translation of NNPDF run cards into config keys."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from pdfshap.data.cut_settings import CutSettings
from shapcore.runtime.config.fields import resolve_path
from shapcore.runtime.config.normalization import canonicalize_keys, normalize_key
from shapcore.runtime.config.yaml_files import read_yaml

type Block = dict[str, Any]

_BLOCK_KEYS = ("dataset_inputs", "kfold", "theory", "theoryid", "datacuts", "cuts")
_CUT_KEYS = (
    "q2min",
    "w2min",
    "maxtau",
    "filter_rules",
    "added_filter_rules",
    "drop_internal_rules",
)
_LOCKED_CUT_KEYS = ("default_filter_rules", "default_filter_settings")
# These change the fit's χ² in ways that need files which the card does not contain.
_LIKELIHOOD_KEYS = ("t0pdfset", "theorycovmatconfig", "closuretest", "fiatlux")
# These control the fit itself, and do not affect the χ² of a given PDF.
_FIT_KEYS = (
    "description", "fitting", "parameters", "positivity", "positivity_bound", "integrability",
    "trvlseed", "nnseed", "mcseed", "genrep", "same_trvl_per_replica", "diagonal_basis",
    "diagonal_frac", "use_t0_sampling", "resample_negative_pseudodata", "sampling", "stopping",
    "hyperscan", "hyperscan_config", "trial_specs", "load", "load_weights_from_fit", "save",
    "debug", "maxcores", "parallel_models", "double_precision", "tensorboard",
)  # fmt: skip
_CARD_ONLY_KEYS = {
    "datacuts", "theoryid", "use_cuts", "cuts_intersection_spec", "filter_defaults",
    *_CUT_KEYS, *_LOCKED_CUT_KEYS, *_LIKELIHOOD_KEYS, *_FIT_KEYS,
}  # fmt: skip


def _normalize_block(block: Any) -> Block:
    """Return the non-null items of a mapping under normalized keys; of any other value, none."""
    items = block.items() if isinstance(block, Mapping) else ()
    return {normalize_key(key): value for key, value in items if value is not None}


def _list_intersected_theories(specification: Any, origin: object) -> list[Any]:
    blocks = list(map(_normalize_block, specification)) if isinstance(specification, list) else []
    if not blocks or any(block.keys() != {"theoryid"} for block in blocks):
        raise ValueError(f"{origin}: write cuts_intersection_spec as a list of {{theoryid: ID}}")
    return [block["theoryid"] for block in blocks]


def _translate_cuts(keys: Block, origin: object) -> Block:
    """Return the `cuts` block for a card's top-level and `datacuts` keys."""
    keys = _normalize_block(keys.get("filter_defaults")) | keys
    cuts = {key: keys[key] for key in _CUT_KEYS if key in keys}
    hint = "paste its dataset_inputs into a config, and give those data sets `cuts`"
    if locked := keys.keys() & _LOCKED_CUT_KEYS:
        raise ValueError(f"{origin} takes its cuts from {min(locked)}, a file of validphys; {hint}")
    match normalize_key(keys.get("use_cuts", "internal")):
        case "internal":
            return cuts
        case "nocuts":
            return {"filter_rules": []}
        case "fromintersection":
            theories = _list_intersected_theories(keys.get("cuts_intersection_spec"), origin)
            return cuts | {"intersect_theories": theories}
    raise ValueError(f"{origin} has use_cuts: {keys['use_cuts']}, which needs validphys; {hint}")


def _inherit_from_card(card: Block, settings: Block, origin: object) -> Block:
    """Return `settings` with the theory and cuts of `card` as defaults."""
    keys = _normalize_block(card) | _normalize_block(card.get("datacuts"))
    if "unpolarized_bc" in keys:
        raise ValueError(f"{origin} is that of a polarized fit; use an unpolarized one")
    cuts = settings.get("cuts") or {}
    if isinstance(cuts, Mapping):
        cuts = _translate_cuts(keys, origin) | canonicalize_keys(cuts, CutSettings.model_fields)
    return {
        "theory": card.get("theory", card.get("theoryid")),
        "ignored_card_keys": [key for key in _LIKELIHOOD_KEYS if keys.get(key)],
        **settings,
        "cuts": cuts,
    }


def merge_run_cards(config: Mapping[str, Any]) -> Block:
    """Return `config` with the keys that it takes from run cards.

    A path in place of `dataset_inputs` or `kfold` names a card that has the block. The config may
    also be a card itself, with the study's keys added.
    """
    settings = canonicalize_keys(config, _BLOCK_KEYS)
    if "datacuts" in settings:
        if "pdf" not in map(normalize_key, settings):
            raise ValueError("is an NNPDF run card, and names no set to study; add --set pdf=NAME")
        study = {k: v for k, v in settings.items() if normalize_key(k) not in _CARD_ONLY_KEYS}
        settings = _inherit_from_card(settings, study, "this run card")
    for key in ("dataset_inputs", "kfold"):
        if isinstance(name := settings.get(key), str | Path) and normalize_key(name) != "none":
            path = resolve_path(name)
            card = canonicalize_keys(read_yaml(path), _BLOCK_KEYS)
            if key not in card:
                raise ValueError(f"{path} has no {key} block; give a run card that has one")
            settings[key] = card[key]
            if key == "dataset_inputs":
                settings = _inherit_from_card(card, settings, path)
    return settings
