"""YAML written by users.

Scalars are loaded as text, because only the type of a field distinguishes the name `1.10` from the
number. Each remembers the directory of its file, against which a relative path is resolved.
"""

import re
from pathlib import Path
from typing import Any, Self

import yaml

from shapcore.errors import InputError

MAX_FILE_BYTES = 10_000_000
MAX_DEPTH = 32
MAX_VALUES = 1_000_000  # with all aliases expanded


class ConfigText(str):
    """A scalar of a config file in `directory`."""

    directory: Path

    def __new__(cls, text: str, directory: Path = Path()) -> Self:
        instance = super().__new__(cls, text)
        instance.directory = directory
        return instance


class _TextLoader(yaml.CSafeLoader):
    def __init__(self, text: str | bytes, directory: Path) -> None:
        super().__init__(text)
        self._directory = directory
        self._checked_nodes: set[yaml.MappingNode] = set()

    def construct_text(self, node: yaml.ScalarNode) -> ConfigText:
        return ConfigText(self.construct_scalar(node), self._directory)

    def flatten_mapping(self, node: yaml.MappingNode) -> None:
        """Reject duplicate keys, of which PyYAML would keep the last, and then resolve merges."""
        if node in self._checked_nodes:
            return
        self._checked_nodes.add(node)
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                problem = f'found duplicate key "{key.value}"'
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        super().flatten_mapping(node)


for _tag in ("str", "bool", "int", "float", "timestamp", "value"):
    _TextLoader.add_constructor(f"tag:yaml.org,2002:{_tag}", _TextLoader.construct_text)


def _check_limits(text: str | bytes, origin: object) -> None:
    """Bound the depth and the size after alias expansion, before any object is constructed."""
    value_count = 0
    anchor_sizes: dict[str | None, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.CSafeLoader):
        assert event.start_mark is not None
        location = f"{origin}, line {event.start_mark.line + 1}"
        match event:
            case yaml.ScalarEvent():
                value_count += 1
            case yaml.CollectionStartEvent():
                open_collections.append((event.anchor, value_count))
                value_count += 1
            case yaml.CollectionEndEvent():
                anchor, start_count = open_collections.pop()
                anchor_sizes[anchor] = value_count - start_count
            case yaml.AliasEvent():
                if any(anchor == event.anchor for anchor, _ in open_collections):
                    raise InputError(f"{location}: *{event.anchor} refers to itself; remove it")
                value_count += anchor_sizes.get(event.anchor, 1)
        if len(open_collections) > MAX_DEPTH:
            raise InputError(f"{location}: nested more than {MAX_DEPTH} levels deep; flatten it")
        if value_count > MAX_VALUES:
            raise InputError(
                f"{location}: more than {MAX_VALUES:,} values with aliases expanded; "
                "use fewer aliases, and put large tables in files"
            )


def parse_yaml(text: str | bytes, origin: object, directory: Path = Path()) -> Any:
    """Parse `text`, whose relative paths start at `directory`. Errors name `origin`."""
    try:
        _check_limits(text, origin)
        return _TextLoader(text, directory).get_single_data()
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        if "alias" in f"{error.context} {error.problem}":
            hint = "put quotes around text that starts with *"
        elif "cannot start any token" in str(error.problem):
            hint = "indent with spaces, not tabs, and quote text that starts with % or @"
        else:
            hint = "correct the YAML there"
        raise InputError(f"{origin}{line}: {error.problem}; {hint}") from error
    except yaml.YAMLError as error:
        raise InputError(f"{origin}: not YAML text; give a YAML file saved as UTF-8") from error


def read_yaml(path: Path) -> dict[str, Any]:
    """Read a YAML file whose top level is a mapping. Scalars are `ConfigText` or None."""
    if not path.is_file():
        cause = "is a directory" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {cause}; give the path of a YAML config")
    if path.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{path}: larger than {MAX_FILE_BYTES:,} bytes; give a YAML config")
    if not (text := path.read_bytes()).strip():
        raise InputError(f"{path}: is empty; write the settings into it, or give another file")
    # Text pasted from a web page has no-break spaces in place of spaces.
    content = parse_yaml(re.sub(rb"\xc2\xa0", b" ", text), path, path.parent)
    if not isinstance(content, dict | None):
        raise InputError(f"{path}: not a config; give a YAML file of 'key: value' lines")
    return content or {}
