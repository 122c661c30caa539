"""A working directory in which bundled data substitute for the reader's files and downloads."""

import shutil
import socket
from pathlib import Path

import pyarrow.compute as pc
import pyarrow.parquet as pq
import pytest
import yaml

ROOT = Path(__file__).parents[2]
JETS = ROOT / "toptag/data"
STARTER = ROOT / "pdfshap/starter"
PUBLISHED_SETS = ["NNPDF40_nnlo_as_01180", "MSHT20nnlo_as118", "CT18NNLO"]
JETS_PER_CLASS = 800
REPLICAS = 12


def read_yaml(path):
    return yaml.safe_load(path.read_bytes())


def write_yaml(content, path):
    path.write_text(yaml.safe_dump(content, default_flow_style=None, sort_keys=False, width=10**4))


def write_jet_files(directory):
    """The bundled Delphes files are too small to train on, so each gets ready-made jets beside it.

    toptag detects a format by content, so those can have a name that `top/*.root` matches.
    """
    jets = pq.read_table(JETS / "jets.parquet")
    for label in ("top", "gluon", "quark"):
        (directory / label).mkdir()
        selected = jets.filter(pc.field("label") == label)[:JETS_PER_CLASS]
        pq.write_table(selected, directory / label / "run2.root")
    for label in ("top", "gluon"):
        shutil.copy(JETS / f"{label}.root", directory / label / "run1.root")
    for name in ("events.root", "new.root"):
        shutil.copy(JETS / "top.root", directory / name)


def write_pdf_set(directory):
    """Write the starter set's first replicas as the set that `directory` names."""
    source = STARTER / "pdfshap_starter"
    info = read_yaml(source / f"{source.name}.info") | {"NumMembers": REPLICAS + 1}
    directory.mkdir(parents=True)
    write_yaml(info, directory / f"{directory.name}.info")
    for member in range(REPLICAS + 1):
        suffix = f"_{member:04d}.dat"
        shutil.copy(source / f"{source.name}{suffix}", directory / f"{directory.name}{suffix}")


def write_study_configs(directory):
    """Write a set, a config and a run card, and restrict the example configs to their data."""
    data = {"dataset_inputs": read_yaml(STARTER / "config.yaml")["dataset_inputs"]}
    names = [entry["dataset"] for entry in data["dataset_inputs"]]
    partitions = [{"datasets": names[0::2]}, {"datasets": names[1::2]}]
    scan = directory / "configs/pdf/scan.yaml"
    write_pdf_set(directory / "MyFit")
    write_yaml(data | {"kfold": {"partitions": partitions}}, directory / "runcard.yml")
    write_yaml(data | {"pdf": "./MyFit", "theory": 708}, directory / "study.yaml")
    write_yaml(read_yaml(scan) | data, scan)


@pytest.fixture(scope="session")
def template_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("template_directory")
    shutil.copytree(ROOT / "configs", directory / "configs")
    (directory / "toptag").mkdir()
    for name in ("scripts", "toptag/data"):
        (directory / name).symlink_to(ROOT / name)
    write_jet_files(directory)
    write_study_configs(directory)
    return directory


@pytest.fixture(scope="session")
def downloads(tmp_path_factory):
    cache = tmp_path_factory.mktemp("downloads")
    for name in PUBLISHED_SETS:
        write_pdf_set(cache / "sets" / name)
    shutil.copytree(STARTER / "theory", cache / "theories/theory_708")
    return cache


@pytest.fixture
def working_directory(template_directory, downloads, tmp_path, monkeypatch):
    """Work on one core in a copy of the template directory, with every download refused."""
    shutil.copytree(template_directory, tmp_path, symlinks=True, dirs_exist_ok=True)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")
    monkeypatch.setenv("PDFSHAP_CACHE", str(downloads))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.delenv("LHAPDF_DATA_PATH", raising=False)
    with socket.socket() as unused_socket:
        unused_socket.bind(("127.0.0.1", 0))
        monkeypatch.setenv("PDFSHAP_SERVER", f"http://127.0.0.1:{unused_socket.getsockname()[1]}")
        yield tmp_path
