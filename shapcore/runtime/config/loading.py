"""Loading of settings from a config and its `key=value` overrides."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from shapcore.errors import InputError
from shapcore.runtime.config.fields import Settings
from shapcore.runtime.config.normalization import canonicalize_name, require_unique_keys
from shapcore.runtime.config.yaml_files import MAX_DEPTH, parse_yaml, read_yaml

type ConfigSource = str | os.PathLike[str] | Mapping[str, Any] | None

# pydantic's error locations also contain the labels of union members, such as `function-before[]`.
_UNION_LABEL = re.compile(r"str|int|float|bool|none|.*\[.*\]|<.*>")


def _parse_value(text: str, origin: str) -> Any:
    """Parse a list, a block or quoted text as YAML. Return any other `text` unchanged."""
    if text in ("", "~", "null"):
        return None
    if text.startswith("{"):
        return parse_yaml(text, origin)
    if text.startswith(("[", "'", '"')):
        with suppress(InputError):
            return parse_yaml(text, origin)
        if text.startswith("[") and text.endswith("]"):
            return text[1:-1]  # glob patterns, which YAML parses as aliases
    return text


def parse_assignments(
    assignments: Iterable[str] | None, options: Mapping[str, Any] | None = None
) -> dict[str, Any]:
    """Return the overrides from the `key=value` arguments of `--set` and the named `options`."""
    pairs = []
    for assignment in assignments or ():
        key, separator, value = map(str.strip, assignment.partition("="))
        if not separator:
            raise InputError(f"--set {assignment}: no '='; write --set key=value")
        pairs.append((key, _parse_value(value, f"--set {assignment:.60}")))
    pairs += (options or {}).items()
    require_unique_keys(key for key, _ in pairs)
    return dict(pairs)


def _apply_override(content: Any, keys: list[str], value: Any) -> Any:
    if not keys:
        return value
    block = content if isinstance(content, Mapping) else {}
    key = canonicalize_name(keys[0], block)
    return {**block, key: _apply_override(block.get(key), keys[1:], value)}


def _describe_validation_error(error: ValidationError) -> str:
    # A union fails once for each member. Our own validators, then the deepest error, are the most
    # specific.
    detail = max(error.errors(), key=lambda e: (e["type"] == "value_error", len(e["loc"])))
    key = ".".join(part for part in map(str, detail["loc"]) if not _UNION_LABEL.fullmatch(part))
    value = f"{detail['input']!r:.60}"
    match detail["type"]:
        case "missing":
            return f"the key {key!r} is missing; add it"
        case "value_error":
            cause = str(detail["ctx"]["error"])
        case "too_short":
            cause = f"needs at least {detail['ctx']['min_length']} value; add one"
        case _ if detail["input"] is None:
            cause = "has no value; give one, or remove the key"
        case "model_type" | "dict_type":
            cause = f"must be a block, as in {{key: value}}, not {value}"
        case _:
            expected = detail["msg"].partition(", unable")[0].replace("valid tuple", "list")
            cause = f"{expected[0].lower()}{expected[1:]}, not {value}"
    return f"{key}: {cause}" if key else cause


def load_config[S: Settings](
    model: type[S], source: S | ConfigSource = None, overrides: Mapping[str, Any] | None = None
) -> S:
    """Validate a YAML file, a mapping or existing settings, after applying `overrides`.

    The keys of `overrides` are dotted paths, such as `jets.pt_min`.
    """
    origin = "settings"
    if isinstance(source, Settings):
        content = source.model_dump(exclude_unset=True)
    elif isinstance(source, str | os.PathLike):
        content = read_yaml(Path(source))
        origin = f"{source} and its overrides" if overrides else str(source)
    else:
        content = dict(source or {})
    require_unique_keys(overrides or {})
    for key, value in (overrides or {}).items():
        content = _apply_override(content, key.split(".", MAX_DEPTH), value)
    try:
        return model.model_validate(content)
    except ValidationError as error:
        raise InputError(f"{origin}: {_describe_validation_error(error)}") from error
