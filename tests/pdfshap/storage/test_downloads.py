"""Downloads, from a server that item test starts on loopback."""

import io
import json
import tarfile
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from pdfshap import starter
from pdfshap.data.inputs import load_inputs
from pdfshap.data.settings import InputSettings
from pdfshap.storage import downloads
from pdfshap.storage.downloads import Server, fetch_resource
from shapcore.errors import InputError
from shapcore.runtime.files import PARTIAL_PREFIX


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.files.get(self.path.lstrip("/"))
        if content is None:
            return self.send_error(404)
        self.send_response(200)
        self.send_header("Content-Length", str(len(content) + self.server.withheld))
        self.end_headers()
        return self.wfile.write(content)

    def log_message(self, *_):
        pass


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PDFSHAP_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def server(cache, monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        server.files, server.withheld = {}, 0
        monkeypatch.setenv("PDFSHAP_SERVER", f"http://127.0.0.1:{server.server_port}")
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield server
        server.shutdown()


def pack_directory(directory, name):
    stream = io.BytesIO()
    with tarfile.open(fileobj=stream, mode="w:gz", compresslevel=1) as archive:
        archive.add(directory, name)
    return stream.getvalue()


def pack_with_entry(name, kind=tarfile.REGTYPE, target=""):
    """Pack a set named toy that has one more entry."""
    stream, info, entry = io.BytesIO(), tarfile.TarInfo("toy/toy.info"), tarfile.TarInfo(name)
    info.size, entry.type, entry.linkname = 4, kind, target
    with tarfile.open(fileobj=stream, mode="w:gz") as archive:
        archive.addfile(info, io.BytesIO(b"info"))
        archive.addfile(entry)
    return stream.getvalue()


def encode_index(*files):
    return json.dumps({"files": files}).encode()


def assert_refused(name, cause, cache):
    with pytest.raises(InputError, match=cause):
        fetch_resource(name)
    assert not list(cache.glob("*/*"))


def test_fetch_set_downloads_once_with_progress(server, make_set, capsys):
    source = make_set()
    server.files["toy.tar.gz"] = pack_directory(source, "toy")
    directory = fetch_resource("toy")
    assert "1/1" in capsys.readouterr().err
    contents = [{path.name: path.read_bytes() for path in f.iterdir()} for f in (source, directory)]
    assert contents[0] == contents[1]
    server.files.clear()
    assert fetch_resource("toy") == directory
    assert list(directory.parent.iterdir()) == [directory]


def test_fetch_set_falls_back_to_nnpdf_server(server, make_set):
    archive = pack_directory(make_set("fit-1.2"), "fit-1.2")
    server.files |= {"pdfdata.json": encode_index("fit-1.2.tgz"), "fit-1.2.tgz": archive}
    assert (fetch_resource("fit-1.2") / "fit-1.2.info").is_file()


def test_load_inputs_downloads_theory_and_set(server, make_set, cache):
    server.files |= {
        "theorydata.json": encode_index("theory_700.tgz", "theory_708.tgz"),
        "theory_708.tgz": pack_directory(starter.CONFIG.with_name("theory"), "any_name"),
        "toy.tar.gz": pack_directory(make_set(), "toy"),
    }
    entry = {"dataset": "HERA_CC_318GEV_EP-SIGMARED", "variant": "legacy"}
    inputs = load_inputs(InputSettings(theory=708, dataset_inputs=[entry]))
    assert inputs.predict(inputs.load_pdf("toy")).shape == (1, 39)
    server.files.clear()
    assert (
        fetch_resource("708") == fetch_resource("theory_708") == cache / "theories" / "theory_708"
    )


def test_fetch_unknown_name_is_rejected(server, cache):
    server.files["theorydata.json"] = encode_index("theory_708.tgz")
    assert_refused("709", "did you mean 'theory_708'", cache)
    assert_refused("toy", "not found.*LHAPDF_DATA_PATH", cache)
    assert_refused("../toy", "not the name of a PDF set", cache)
    server.files["theorydata.json"] = b"<html>"
    assert_refused("708", "index is damaged", cache)


def test_fetch_unreachable_server_is_named(cache):
    assert_refused("toy", r"http://127\.0\.0\.1:\d+/: .*ConnectionError", cache)


def test_fetch_failure_leaves_nothing_and_can_be_retried(server, make_set, cache):
    archive = pack_directory(make_set(), "toy")
    for content, withheld, cause in [
        (archive[:500], len(archive) - 500, "truncated"),
        (archive[: len(archive) // 2], 0, "damaged"),
        (archive[:-8] + bytes(8), 0, "damaged"),
        (b"<html>Please log in</html>", 0, "damaged"),
        (pack_directory(make_set("other"), "other"), 0, r"has no toy\.info"),
    ]:
        server.files["toy.tar.gz"], server.withheld = content, withheld
        assert_refused("toy", cause, cache)
    server.files["toy.tar.gz"] = archive
    assert (fetch_resource("toy") / "toy.info").is_file()


@pytest.mark.parametrize(
    "entry",
    [
        ("toy/../../../../../outside",),
        ("toy/link", tarfile.SYMTYPE, "{tmp}"),
        ("toy/link", tarfile.LNKTYPE, "../outside"),
        ("toy/pipe", tarfile.FIFOTYPE),
    ],
)
def test_fetch_archive_outside_its_directory_is_rejected(server, cache, tmp_path, entry):
    entry = [part.format(tmp=tmp_path) if isinstance(part, str) else part for part in entry]
    server.files["toy.tar.gz"] = pack_with_entry(*entry)
    assert_refused("toy", "unsafe", cache)
    assert list(tmp_path.iterdir()) == [cache]


def test_fetch_internal_link_is_kept(server):
    server.files["toy.tar.gz"] = pack_with_entry("toy/link", tarfile.SYMTYPE, "toy.info")
    assert (fetch_resource("toy") / "link").read_bytes() == b"info"


def test_fetch_deletes_partial_download(server, make_set, cache):
    (cache / "sets" / f"{PARTIAL_PREFIX}toy" / "unpacked" / "stale").mkdir(parents=True)
    server.files["toy.tar.gz"] = pack_directory(make_set(), ".")
    directory = fetch_resource("toy")
    assert list(directory.parent.iterdir()) == [directory]
    assert not (directory / "stale").exists()


def test_fetch_fit_installs_postfit_set_without_links(server, make_set, tmp_path):
    fit = tmp_path / "my_fit"
    replicas = make_set("my_fit/nnfit/replica_1")
    (fit / "postfit" / "my_fit").mkdir(parents=True)
    (fit / "postfit" / "my_fit" / "my_fit.info").write_text("NumMembers: 1")
    link = fit / "postfit" / "my_fit" / "my_fit_0000.dat"
    link.symlink_to("../../nnfit/replica_1/replica_1_0000.dat")
    server.files["fitdata.json"] = encode_index("my_fit.tar.gz")
    server.files["my_fit.tar.gz"] = pack_directory(fit, "my_fit")
    installed = fetch_resource("my_fit") / "my_fit_0000.dat"
    assert installed.read_bytes() == (replicas / "replica_1_0000.dat").read_bytes()


@pytest.mark.parametrize("name", ["40_000_000", "40000000", "theory_40000000"])
def test_fetch_theory_id_with_separators_is_a_theory(server, cache, tmp_path, name):
    (tmp_path / "theory" / "fastkernel").mkdir(parents=True)
    server.files["theorydata.json"] = encode_index("theory_40000000.tgz")
    server.files["theory_40000000.tgz"] = pack_directory(tmp_path / "theory", "theory_40000000")
    assert fetch_resource(name) == cache / "theories" / "theory_40000000"


def test_fetch_theory_prefers_last_server_of_validphys(server, tmp_path, monkeypatch):
    servers = []
    for official in downloads.THEORY_SERVERS:
        name = official.base_url.split("/")[-2]
        servers.append(Server(f"http://127.0.0.1:{server.server_port}/{name}/", "theorydata.json"))
        (tmp_path / name / "fastkernel" / name).mkdir(parents=True)
        server.files[f"{name}/theorydata.json"] = encode_index("theory_1.tgz")
        server.files[f"{name}/theory_1.tgz"] = pack_directory(tmp_path / name, "theory_1")
    monkeypatch.setattr(downloads, "THEORY_SERVERS", tuple(servers))
    monkeypatch.delenv("PDFSHAP_SERVER")
    assert (fetch_resource("1") / "fastkernel" / "tables_box").is_dir()
