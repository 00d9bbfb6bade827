"""Downloads, from a server on loopback."""

import gzip
import hashlib
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from trainables.errors import InputError
from trainables.tasks.downloads import Source

EDGES = b"1 2\n" * 50


@pytest.fixture
def server(tmp_path, monkeypatch):
    site = tmp_path / "site"
    (site / "net").mkdir(parents=True)
    (site / "net/edges.txt").write_bytes(EDGES)
    (site / "edges.txt.gz").write_bytes(gzip.compress(EDGES))
    shutil.move(shutil.make_archive(tmp_path / "net", "gztar", site, "net"), site / "net.tgz")
    monkeypatch.setenv("STUDY_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("STUDY_DATA", str(tmp_path / "data"))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=site)) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


@pytest.mark.parametrize("name", ["net/edges.txt", "edges.txt.gz", "net.tgz"])
def test_a_file_is_downloaded_once_with_a_progress_bar(server, tmp_path, capsys, name):
    source = Source(
        "net/edges.txt", f"{server}/{name}", hashlib.sha256((tmp_path / "site" / name).read_bytes()).hexdigest()
    )
    assert source.fetch() == tmp_path / "cache/net/edges.txt"
    assert "%|" in capsys.readouterr().err
    shutil.rmtree(tmp_path / "site")
    assert source.fetch().read_bytes() == EDGES


def test_study_data_comes_first(server, tmp_path):
    shutil.copytree(tmp_path / "site", tmp_path / "data")
    assert Source("net/edges.txt", f"{server}/net.tgz").fetch() == tmp_path / "data/net/edges.txt"
    assert not (tmp_path / "cache").exists()


@pytest.mark.parametrize(
    ("name", "sha256", "cause"), [("gone.txt", None, "HTTPError"), ("net.tgz", "0" * 64, "checksum")]
)
def test_a_failed_download_keeps_nothing_and_says_which_file_to_put_where(server, tmp_path, name, sha256, cause):
    with pytest.raises(InputError, match=f"{cause}.*put edges.txt from there at {tmp_path}/data/net/edges.txt"):
        Source("net/edges.txt", f"{server}/{name}", sha256).fetch()
    assert not [path for path in (tmp_path / "cache").rglob("*") if path.is_file()]
