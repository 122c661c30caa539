"""Copies of the example configs, for installations without a clone."""

import json
import re
from pathlib import Path

from shapcore.errors import InputError
from shapcore.runtime.files import write_atomically

_INSTALL_ROOT = Path(__file__).parents[3]
_BUNDLED_FILE = re.compile(r"\.\./(\w+/data/[\w.]+)")


def _find_examples() -> Path:
    """Return the directory `configs`: inside shapcore in a wheel, at the top level in a clone."""
    wheel_directory = _INSTALL_ROOT / "shapcore" / "configs"
    return wheel_directory if wheel_directory.is_dir() else _INSTALL_ROOT / "configs"


def _read_with_absolute_paths(config: Path) -> str:
    return _BUNDLED_FILE.sub(
        lambda match: json.dumps(str(_INSTALL_ROOT / match[1]), ensure_ascii=False),
        config.read_text(encoding="utf-8"),
    )


def copy_configs(output_directory: Path, *patterns: str) -> str:
    """Copy the example configs that match `patterns`, and return a summary.

    Existing files are kept, because the user may have edited them.
    """
    if output_directory.is_file():
        raise InputError(f"{output_directory}: is a file; give a directory as --out")
    examples = _find_examples()
    configs = [config for pattern in patterns for config in sorted(examples.glob(pattern))]
    kept_count = 0
    for config in configs:
        target = output_directory / config.relative_to(examples)
        if target.exists():
            kept_count += 1
            continue
        with write_atomically(target) as partial:
            partial.write_text(_read_with_absolute_paths(config), encoding="utf-8")
    note = f"; kept the {kept_count} already there" if kept_count else ""
    return f"wrote {len(configs) - kept_count} configs to {output_directory}{note}"
