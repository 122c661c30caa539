"""The files that a run writes beside its report."""

from collections.abc import Iterable, Mapping
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import yaml

from shapcore.runtime.files import write_atomically

type FileContent = Iterable[pd.DataFrame] | Mapping[str, Any]


def write_file(path: Path, content: FileContent) -> None:
    """Write a mapping as YAML, or the chunks of a table as Parquet. No chunks give no file."""
    if isinstance(content, Mapping):
        with write_atomically(path) as partial:
            partial.write_text(yaml.safe_dump(content, sort_keys=False), encoding="utf-8")
        return
    tables = (pa.Table.from_pandas(chunk, preserve_index=False, nthreads=1) for chunk in content)
    if (first := next(tables, None)) is None:
        return
    # Dictionaries only slow down the writing of columns whose values do not repeat.
    repeating = [f.name for f in first.schema if f.name == "x" or not pa.types.is_floating(f.type)]
    with (
        write_atomically(path) as partial,
        pq.ParquetWriter(partial, first.schema, use_dictionary=repeating) as writer,
    ):
        for table in chain([first], tables):
            writer.write_table(table)
