"""Downloads, against a server on the loopback interface."""

import hashlib
import io
import tarfile
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from PIL import Image

from replication.datasets import download as downloads
from replication.datasets.download import Remote, download
from replication.datasets.image_files import ImageNetBatch
from replication.datasets.locations import Locations
from replication.errors import Unavailable

BODY = b"0123456789" * 1000


def md5(content):
    return f"md5:{hashlib.md5(content).hexdigest()}"


def unix_compressed(content):
    """The plainest valid `.Z` file: a 9-bit literal code for each byte."""
    codes = sum(byte << 9 * position for position, byte in enumerate(content))
    return b"\x1f\x9d\x90" + codes.to_bytes((9 * len(content) + 7) // 8, "little")


def archive_of_photographs():
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name in ("val/n01/a.png", "val/n02/b.png", "train/n01/c.png"):
            Image.new("RGB", (4, 4)).save(image := io.BytesIO(), "PNG")
            member = tarfile.TarInfo(f"imagenette2-320/{name}")
            member.size = image.tell()
            archive.addfile(member, io.BytesIO(image.getvalue()))
    return packed.getvalue()


FILES = {"/table.Z": unix_compressed(b"1,2,3\n"), "/photos.tgz": archive_of_photographs()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.requests += 1
        if self.path == "/silent":
            time.sleep(1)
            return
        body = FILES.get(self.path, BODY)
        self.send_response(403 if self.path == "/forbidden" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write({"/cut": body[:500], "/altered": body[::-1]}.get(self.path, body))

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.requests, http.url = 0, f"http://127.0.0.1:{http.server_port}"
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()


def test_a_file_is_fetched_once_with_a_progress_bar(server, tmp_path, capsys):
    for _ in range(2):
        assert download(Remote(f"{server.url}/file", md5(BODY)), tmp_path).read_bytes() == BODY
    assert server.requests == 1
    assert "100%" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("path", "cause"),
    [("forbidden", "403"), ("cut", "IncompleteRead"), ("altered", "hash"), ("silent", "timed out")],
)
def test_a_failure_names_its_cause_and_leaves_no_file(server, tmp_path, monkeypatch, path, cause):
    monkeypatch.setattr(downloads, "TIMEOUT", 0.2 if path == "silent" else 10)
    with pytest.raises(Unavailable, match=cause):
        download(Remote(f"{server.url}/{path}", md5(BODY)), tmp_path)
    assert list(tmp_path.iterdir()) == []


def test_a_unix_compressed_file_is_checked_by_its_contents(server, tmp_path):
    path = download(Remote(f"{server.url}/table.Z", md5(b"1,2,3\n")), tmp_path)
    assert (path.name, path.read_bytes()) == ("table", b"1,2,3\n")


def test_imagenette_is_the_download_when_data_has_no_photographs(server, tmp_path, monkeypatch):
    remote = Remote(f"{server.url}/photos.tgz", md5(FILES["/photos.tgz"]))
    monkeypatch.setitem(downloads.REMOTES, "imagenette", [remote])
    (data := tmp_path / "data").mkdir()
    album = ImageNetBatch(2).load(Locations(data, tmp_path / "downloads"))
    assert (album.label, sorted(album.files)) == ("imagenette2-320/val", ["n01/a.png", "n02/b.png"])
    assert list(data.iterdir()) == []
