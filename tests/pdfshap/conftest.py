import json
import os
import socket
import tarfile

import numpy as np
import pytest
import yaml

from pdfshap import starter
from pdfshap.pdfs.writing import write_set
from pdfshap.theory.fk_tables import FkTable
from pdfshap.theory.pineappl_files import write_table


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory):
    """Use an empty cache, and send every download to a loopback port that refuses it."""
    with pytest.MonkeyPatch.context() as patch, socket.socket() as closed_socket:
        closed_socket.bind(("127.0.0.1", 0))
        patch.setenv("PDFSHAP_SERVER", f"http://127.0.0.1:{closed_socket.getsockname()[1]}")
        patch.setenv("PDFSHAP_CACHE", str(tmp_path_factory.mktemp("cache")))
        patch.setenv("no_proxy", "127.0.0.1")
        patch.delenv("LHAPDF_DATA_PATH", raising=False)
        yield patch


@pytest.fixture(scope="session")
def reference(reference_data, isolated_environment, tmp_path_factory):
    """The directory of reference inputs, with its PDF sets unpacked onto LHAPDF_DATA_PATH."""
    sets = tmp_path_factory.mktemp("sets")
    for path in (reference_data / "pdf" / "sets").iterdir():
        with tarfile.open(path) as archive:
            archive.extractall(sets)
    isolated_environment.setenv("LHAPDF_DATA_PATH", os.fspath(sets))
    return reference_data / "pdf"


@pytest.fixture(scope="session")
def reference_predictions(reference):
    """The results of validphys for the reference inputs."""
    return json.loads((reference / "reference" / "predictions.json").read_bytes())


@pytest.fixture(scope="session")
def reference_settings(reference, reference_predictions):
    """The config keys that select the 63 reference data sets and their tables."""
    return {
        "theory": str(reference / "theory" / "theory_708"),
        "dataset_inputs": [
            {"dataset": name, "variant": entry["variant"], "cfac": entry["cfac"]}
            for name, entry in reference_predictions["datasets"].items()
        ],
    }


@pytest.fixture
def make_set(tmp_path):
    """Return a function that writes a set of x·f = (member + 1) (flavor + 1) (1 − ln x) ln(e Q).

    That is linear in ln x and ln Q, so interpolation reproduces it at any point.
    """

    def write(name="toy", members=3, x_min=1e-6, factor=1.0, **info):
        x, q = np.geomspace(x_min, 1, round(-np.log10(x_min)) * 2 + 1), np.array([1, 1.5, 2, 3])
        xf = np.einsum(
            "m,f,x,q->mfxq", np.arange(members) + 1, np.arange(9) + 1, 1 - np.log(x), 1 + np.log(q)
        )
        write_set(tmp_path / name, x, q, factor * xf, **info)
        return tmp_path / name

    return write


@pytest.fixture
def make_table(tmp_path):
    """Return a function that writes an FK table of random weights, and returns (path, table)."""
    random = np.random.default_rng(0)

    def write(name, bins=3, channels=((0,), (1,)), x=(0.01, 0.1, 0.5), q0=1.65, empty=()):
        channels = np.array(channels)
        weights = random.uniform(1, 2, (bins, len(channels), *[len(x)] * channels.shape[1]))
        weights[list(empty)] = 0
        table, path = FkTable(np.array(x), channels, weights), tmp_path / f"{name}.pineappl.lz4"
        write_table(path, table, q0)
        return path, table

    return write


@pytest.fixture(scope="session")
def config():
    """The starter set's config as a mapping, at three values of x."""
    directory, content = starter.CONFIG.parent, yaml.safe_load(starter.CONFIG.read_bytes())
    paths = {key: str(directory / content[key]) for key in ("pdf", "theory")}
    return content | paths | {"x": [1e-3, 0.02, 0.3]}
