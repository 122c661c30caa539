"""The base class of settings, and field types for values as users type them.

pydantic converts text to floats and booleans. The types here add what it lacks.
"""

import os
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from pydantic import (
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    GetCoreSchemaHandler,
    GetPydanticSchema,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from shapcore.errors import suggest_name
from shapcore.runtime.config.normalization import (
    canonicalize_keys,
    canonicalize_name,
    normalize_key,
)
from shapcore.runtime.config.yaml_files import ConfigText


class Settings(BaseModel):
    """Base class of every config block. It is frozen, and rejects unknown keys and NaN.

    The docstring below a field describes it in the settings reference.
    """

    model_config = ConfigDict(
        extra="forbid", frozen=True, allow_inf_nan=False, str_strip_whitespace=True
    )

    @model_validator(mode="before")
    @classmethod
    def _canonicalize_keys(cls, block: Any) -> Any:
        if not isinstance(block, Mapping | None):
            return block
        block = canonicalize_keys(block or {}, cls.model_fields)
        for key in block:
            if key not in cls.model_fields and cls.model_config["extra"] == "forbid":
                raise ValueError(f"unknown key {key!r}; {suggest_name(str(key), cls.model_fields)}")
        return block


def get_base_directory(value: object) -> Path:
    """Return the directory of the config file that `value` is from, or the working directory."""
    return value.directory if isinstance(value, ConfigText) else Path()


def resolve_path(value: str | os.PathLike[str]) -> Path:
    """Return `value` as an absolute path. Call it in a validator of mode "before"."""
    expanded = os.path.expanduser(os.fspath(value).strip())  # noqa: PTH111  (Path's raises for ~nobody)
    return (get_base_directory(value) / expanded).resolve()


def _parse_path(value: Any) -> Any:
    return resolve_path(value) if isinstance(value, str | os.PathLike) else value


def _parse_integer(value: Any) -> Any:
    if isinstance(value, str) and "e" in value.lower():
        with suppress(ValueError):
            return float(value)
    return value


def _parse_null(value: Any) -> Any:
    is_null = isinstance(value, str) and normalize_key(value) in ("", "null", "none")
    return None if is_null else value


def _parse_switch(value: Any) -> Any:
    with suppress(ValidationError):
        return {} if TypeAdapter(bool).validate_python(value) else None
    return value


def _parse_list(value: Any) -> Any:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if not isinstance(value, str):
        return [value] if isinstance(value, int | float | os.PathLike) else value or []
    directory = get_base_directory(value)
    # A comma is not a separator if it is part of the name of an existing file or directory.
    comma_path = re.match(r"[^,]*,[^/]*", value)
    if not comma_path or os.path.lexists(resolve_path(ConfigText(comma_path[0], directory))):
        return [value]
    return [ConfigText(item.strip(), directory) for item in value.split(",") if item.strip()]


def _reject_decimal_comma(value: Any) -> Any:
    if isinstance(value, str) and re.fullmatch(r"0,\d+", value.strip()):
        raise ValueError(f"{value!r} has a decimal comma; write {value.replace(',', '.')}")
    return value


def _make_choice_schema(literal: Any, handler: GetCoreSchemaHandler) -> Any:
    choices = handler.resolve_ref_schema(handler(literal))["expected"]
    canonicalize = partial(canonicalize_name, valid_names=choices)
    return handler.generate_schema(Annotated[literal, BeforeValidator(canonicalize)])


# A path, relative to the config file in which it is written.
type ConfigPath = Annotated[Path, BeforeValidator(_parse_path)]
# An integer, which may be written as 1e5.
type Integer = Annotated[int, BeforeValidator(_parse_integer)]
type NonNegativeInteger = Annotated[Integer, Field(ge=0)]
# One value of the `Literal` L, in any letter case.
type Choice[L] = Annotated[L, GetPydanticSchema(_make_choice_schema)]
# T, or `none`.
type Nullable[T] = Annotated[T | None, BeforeValidator(_parse_null)]
# The block T, `yes` for its defaults, or `no`.
type OptionalBlock[T] = Annotated[Nullable[T], BeforeValidator(_parse_switch)]
# A list, comma-separated text, or a single value.
type ListOf[T] = Annotated[tuple[T, ...], BeforeValidator(_parse_list)]
# The same for floats, where "0,25" is rejected as ambiguous.
type NumberList[T] = Annotated[ListOf[T], BeforeValidator(_reject_decimal_comma)]
# A block whose keys are the user's own names.
type MappingOf[T] = Annotated[dict[str, T], BeforeValidator(lambda value: value or {})]
