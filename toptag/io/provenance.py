"""The record in a Parquet file of the settings and input digests from which it was made."""

import json
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from shapcore.errors import InputError

_METADATA_KEY = b"toptag.recipe"


def encode_provenance(provenance: dict[str, Any]) -> dict[bytes, str]:
    """Return the schema metadata that stores `provenance`."""
    return {_METADATA_KEY: json.dumps(provenance)}


def decode_provenance(schema: pa.Schema) -> dict[str, Any] | None:
    """Return the provenance in the metadata of `schema`, if there is one."""
    return json.loads((schema.metadata or {}).get(_METADATA_KEY, "null"))


def require_same_provenance(path: Path, provenance: dict[str, Any]) -> None:
    """Raise `InputError` if `path` exists and was not made with this `provenance`."""
    if not path.exists():
        return
    try:
        recorded = decode_provenance(pq.read_schema(path.absolute()))
    except OSError, ValueError:
        recorded = None
    if recorded != json.loads(json.dumps(provenance)):
        content = "the result of another run" if recorded else "something else"
        raise InputError(f"{path}: holds {content}; choose another --out, or delete it")
