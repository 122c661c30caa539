import json

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from toptag.io.records import FINGERPRINT_COLUMNS
from toptag.settings import JetSettings


@pytest.fixture
def jets_file(tmp_path):
    """Write seeded Parquet jets of 8 constituents."""

    def write(name, count=25, seed=0, labels=("top",), **options):
        rng = np.random.default_rng(seed)
        offsets = np.arange(count + 1, dtype=np.int32) * 8
        flat = {"pt": rng.uniform(1, 99, 8 * count)}
        flat |= {angle: rng.normal(0, 0.3, 8 * count) for angle in ("eta", "phi")}
        lists = {name: pa.ListArray.from_arrays(offsets, values) for name, values in flat.items()}
        table = pa.table(lists | {"label": np.resize(labels, count)})
        pq.write_table(table, tmp_path / name, **options)
        return tmp_path / name

    return write


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out"


@pytest.fixture
def make_old():
    """Remove from a feature directory what version 0.3 has added."""

    def convert(directory):
        manifest = json.loads((directory / "_run.json").read_text())
        keys = ("features", "shard_size", "label", "observables", "tracker")
        settings = {key: manifest["settings"][key] for key in keys}
        manifest["settings"] = settings | {"jets": JetSettings().model_dump(exclude={"select"})}
        del manifest["status"]
        (directory / "_run.json").write_text(json.dumps(manifest))
        for path in directory.glob("part-*"):
            footer = {b"toptag.tally": pq.read_metadata(path).metadata[b"toptag.tally"]}
            added = [*FINGERPRINT_COLUMNS, "event_number", "jet_index"]
            table = pq.read_table(path).drop_columns(added).replace_schema_metadata(footer)
            pq.write_table(table, path)

    return convert
