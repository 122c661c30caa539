import errno
import http.server
import os
import re
import shutil
import threading
from pathlib import Path
from unittest.mock import Mock

import awkward as ak
import h5py
import numpy as np
import pandas as pd
import pytest
import uproot

import toptag
from shapcore.errors import InputError
from toptag.io.discovery import find_files


@pytest.mark.parametrize(
    "name",
    ["a b.ROOT", "12:30.root", "x.root:Delphes", "a::b.root", "run[1].root", "é.root.1", "x"],
)
def test_root_file_with_unusual_name_is_read(delphes, extract, name):
    expected, renamed = extract(delphes), delphes.rename(delphes.with_name(name))
    for given in (str(renamed), renamed.parent):
        table = extract(given)
        assert set(table.source) == {str(renamed)}
        assert table.drop(columns="source").equals(expected.drop(columns="source"))


@pytest.mark.parametrize("name", ["é [1]: $a.x", os.fsdecode(b"latin-1 \xe9")])
def test_parquet_and_hdf5_with_unusual_name_are_read(tmp_path, monkeypatch, extract, name):
    monkeypatch.chdir(tmp_path)
    rows = np.zeros(1, [("values_block_0", "f4", 804)])
    rows["values_block_0"][0, :4] = 5, 3, 4, 0
    with h5py.File(f"h:{name}", "w") as file:
        file["table/table"] = rows
    Path(f"p:{name}").write_bytes(
        pd.DataFrame({"pt": [[7]], "eta": [[0]], "phi": [[0]]}).to_parquet()
    )
    assert extract([f"h:{name}", f"p:{name}"]).jet_pt.tolist() == [5, 7]


def test_tree_name_after_colon_selects_tree(tmp_path, delphes, towers, extract):
    assert extract([f"{tmp_path}/*.root:Delphes", delphes]).equals(extract(delphes))
    with pytest.raises(InputError, match="has no tree delphes; did you mean 'Delphes'"):
        extract(f"{delphes}:delphes")
    path = tmp_path / "two.root"
    with uproot.recreate(path) as file:
        for key, start in (("all", 0), ("last", 5)):
            file.mktree(key, {name: ak.Array(values)[start:] for name, values in towers.items()})
    with pytest.raises(InputError, match=r"has the trees all and last; name one, as in .*root:all"):
        extract(path)
    sources = extract([f"{path}:last", f"{path}:all"]).source
    assert sources.tolist() == [f"{path}:last", f"{path}:all", f"{path}:all"]


def test_find_files_brackets_in_existing_directory_are_literal(tmp_path):
    for directory in ("run[1]", "run1"):
        (tmp_path / directory).mkdir()
        (tmp_path / directory / "a.root").touch()
    assert find_files(tmp_path / "run[1]/*.root") == [f"{tmp_path}/run[1]/a.root"]
    assert find_files(tmp_path / "run[12]/*.root") == [f"{tmp_path}/run1/a.root"]


def test_find_files_directories_and_globs_are_sorted(tmp_path, delphes):
    for name in ("b/2.root", "b/1.root", "a/x/3.ROOT", "_old/4.root", "a/._3.root", "out/5.root"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(delphes, tmp_path / name)
    (tmp_path / "b/notes.txt").write_text("root files of run 2")
    (tmp_path / "b/loop").symlink_to(tmp_path)

    def find_relative(*inputs):
        return [name.removeprefix(f"{tmp_path}/") for name in find_files(inputs, tmp_path / "out")]

    assert find_relative(tmp_path) == ["a/x/3.ROOT", "b/1.root", "b/2.root", "events.root"]
    assert find_relative(delphes, tmp_path / "b/*.root") == ["events.root", "b/1.root", "b/2.root"]
    assert find_relative(tmp_path / "a/**/*.ROOT") == ["a/x/3.ROOT"]


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("absent.root", "no such file"),
        ("*.h5", "matches no file"),
        ("empty", "holds no ROOT, Parquet or HDF5 file"),
        ("text.root", "not a ROOT, Parquet or HDF5 file"),
        ("other.root", r"has no tree of events or jets \(it holds ntuple\)"),
    ],
)
def test_invalid_input_stops_run_before_output(tmp_path, delphes, write_tree, name, message):
    (tmp_path / "empty").mkdir()
    (tmp_path / "text.root").write_text("pt,eta,phi")
    write_tree(tmp_path / "other.root", {"x": [1.0]}, "ntuple")
    with pytest.raises(InputError, match=f"{re.escape(name)}: {message}"):
        toptag.extract_features(
            [delphes, tmp_path / name], tmp_path / "out", overrides={"skip_damaged": True}
        )
    assert not (tmp_path / "out").exists()


@pytest.fixture
def server(delphes, monkeypatch):
    """Serve the one file on loopback, by ranges, and yield the server's address."""
    content = delphes.read_bytes()

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            if not self.path.startswith("/events.root"):
                return self.send_error(404)
            byte_range = re.fullmatch(r"bytes=(\d+)-(\d+)", self.headers.get("Range", ""))
            body = content[int(byte_range[1]) : int(byte_range[2]) + 1] if byte_range else content
            self.send_response(206 if byte_range else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            return body

        def do_GET(self):
            self.wfile.write(self.do_HEAD() or b"")

    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as running:
        threading.Thread(target=running.serve_forever, args=[0.01]).start()
        yield f"http://127.0.0.1:{running.server_port}"
        running.shutdown()


def test_url_equals_local_file_and_token_is_not_stored(server, delphes, extract):
    table = extract([f"{server}/events.root?token=secret", delphes])
    assert set(table.source) == {f"{server}/events.root"}
    assert not any(b"secret" in path.read_bytes() for path in delphes.parent.glob("_out0/*"))
    assert table.drop(columns="source").equals(extract(delphes).drop(columns="source"))


def test_skip_damaged_does_not_skip_failed_transfer(server, delphes, tmp_path):
    inputs, settings = [delphes, f"{server}/absent.root"], {"skip_damaged": True}
    with pytest.raises(InputError, match=r"absent\.root: could not be read .*check the address"):
        toptag.extract_features(inputs, tmp_path / "out", overrides=settings)


@pytest.mark.parametrize(
    ("head", "reader"),
    [(b"root\0", "uproot.open"), (b"PAR1", "pyarrow.OSFile"), (b"\x89HDF", "h5py.File")],
)
def test_skip_damaged_does_not_skip_disk_error(tmp_path, monkeypatch, head, reader):
    (path := tmp_path / "jets").write_bytes(head)
    assert "truncated or corrupted" in toptag.inspect_file(path).problem
    monkeypatch.setattr(reader, Mock(side_effect=OSError(errno.EIO, "failed")))
    with pytest.raises(InputError, match="check its disk"):
        toptag.extract_features(path, tmp_path / "out", overrides={"skip_damaged": True})
