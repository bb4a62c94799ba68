"""Downloads, against a server on the loopback interface."""

import gzip
import hashlib
import io
import pickle
import sys
import tarfile
import threading
import time
import zipfile
from dataclasses import replace
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import huggingface_hub
import numpy as np
import pandas as pd
import pytest
import torch
from huggingface_hub import constants, file_download
from PIL import Image

from replication import transfers
from replication.datasets.classification import Subset
from replication.datasets.download import download
from replication.datasets.image_files import ImageNetBatch
from replication.datasets.locations import Locations
from replication.datasets.remotes import REMOTES, SECOND_CHOICES, Remote
from replication.datasets.small_images import SmallImages
from replication.errors import BadInput, Unavailable
from replication.networks.downloads import fetch_checkpoint, fetching

BODY = b"0123456789" * 1000
RNG = np.random.default_rng(0)
IMAGES, LABELS = RNG.integers(256, size=(30, 32, 32, 3), dtype=np.uint8), RNG.integers(10, size=30)


class Handler(BaseHTTPRequestHandler):
    """Serves `server.files`. Each request uses up one of `server.faults`, if any are left."""

    def do_GET(self):
        start = int(self.headers.get("Range", "bytes=0-").removeprefix("bytes=").rstrip("-"))
        self.server.starts.append(start)
        fault = self.server.faults.pop(0) if self.server.faults else None
        whole = self.server.files.get(self.path)
        if fault == "silent":
            time.sleep(0.3)
        elif whole is None or fault == "forbidden":
            self.send_error(403)
        elif fault == "busy":
            self.send_error(503)
        elif start >= len(whole):
            self.send_error(416)
        else:
            start = 0 if fault == "no ranges" else start
            body = whole[start:]
            self.send_response(206 if start else 200)
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Content-Range", f"bytes {start}-{len(whole) - 1}/{len(whole)}")
            self.end_headers()
            spoilt = {"cut": body[: len(body) * 9 // 10], "empty": b"", "altered": body[::-1]}
            self.wfile.write(body[:10] if fault == "trickle" else spoilt.get(fault, body))

    def do_CONNECT(self):
        self.send_error(403)

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """Every data set's hosts are replaced by this one."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10)
    monkeypatch.setattr(transfers, "PAUSE", 0)
    huggingface_hub.close_session()

    def serve(name, content, checked=None, **fields):
        http.files[f"/{name}"] = content
        checksum = f"md5:{hashlib.md5(checked or content).hexdigest()}"
        return Remote(f"{http.url}/{name}", checksum, **fields)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as http:
        http.files, http.faults, http.starts, http.serve = {}, [], [], serve
        http.url = f"http://127.0.0.1:{http.server_port}"
        for hosts in (REMOTES, SECOND_CHOICES):
            for name in hosts:
                monkeypatch.setitem(hosts, name, [Remote(f"{http.url}/absent", "md5:0")])
        threading.Thread(target=http.serve_forever, args=(0.01,), daemon=True).start()
        yield http
        http.shutdown()
    huggingface_hub.close_session()


def shown(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


def unix_compressed(content):
    """The plainest valid `.Z` file: a 9-bit literal code for each byte."""
    codes = sum(byte << 9 * position for position, byte in enumerate(content))
    return b"\x1f\x9d\x90" + codes.to_bytes((9 * len(content) + 7) // 8, "little")


def tarred(files):
    with tarfile.open(fileobj=(packed := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def png(pixels):
    Image.fromarray(pixels).save(content := io.BytesIO(), "PNG")
    return content.getvalue()


def test_a_file_is_fetched_once(server, tmp_path):
    for _ in range(2):
        assert download(server.serve("file", BODY), tmp_path).read_bytes() == BODY
    assert server.starts == [0]


def test_a_cut_at_90_percent_goes_on_from_there(server, tmp_path):
    server.faults = ["cut"]
    assert download(server.serve("file", BODY), tmp_path).read_bytes() == BODY
    assert server.starts == [0, 9000]


@pytest.mark.parametrize("faults", [["busy"] * 4, ["cut", "no ranges"], ["trickle"] * 20])
def test_a_busy_or_a_poor_host_is_asked_again(server, tmp_path, faults):
    server.faults = list(faults)
    assert download(server.serve("file", BODY), tmp_path).read_bytes() == BODY


@pytest.mark.parametrize(("fault", "requests"), [("trickle", 30), ("busy", 5), ("forbidden", 1)])
def test_but_not_for_ever(server, tmp_path, fault, requests):
    server.faults = [fault] * 100
    with pytest.raises(Unavailable):
        download(server.serve("file", BODY), tmp_path)
    assert len(server.starts) == requests


def test_the_next_run_goes_on_from_a_cut(server, tmp_path):
    remote, server.faults = server.serve("file", BODY), ["cut", "forbidden"]
    with pytest.raises(Unavailable):
        download(remote, tmp_path)
    assert download(remote, tmp_path).read_bytes() == BODY
    assert server.starts == [0, 9000, 9000]


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("forbidden", "403"), ("empty", "closed"), ("altered", "hash"), ("silent", "timed out")],
)
def test_a_failure_names_its_cause_and_leaves_no_file(server, tmp_path, monkeypatch, fault, cause):
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 0.05 if fault == "silent" else 10)
    remote, server.faults = server.serve("file", BODY), [fault] * 20
    with pytest.raises(Unavailable, match=cause):
        download(remote, tmp_path)
    assert shown(tmp_path) == []
    server.faults.clear()
    monkeypatch.setattr(constants, "HF_HUB_DOWNLOAD_TIMEOUT", 10)
    assert download(remote, tmp_path).read_bytes() == BODY


def test_ucis_two_forms_are_checked_by_their_contents(server, tmp_path):
    table = b"1,2,3\n"
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("table.Z", unix_compressed(table))
    legacy = server.serve("table.Z", unix_compressed(table), table)
    current = server.serve("all.zip", packed.getvalue(), table, member="table.Z")
    for folder, remote in enumerate([legacy, current]):
        path = download(remote, tmp_path / str(folder))
        assert (path.name, path.read_bytes()) == ("table", table)
    with pytest.raises(Unavailable, match="not a zip archive"):
        download(replace(legacy, member="table.Z"), tmp_path)


def test_imagenette_is_the_download_when_data_has_no_photographs(server, tmp_path, monkeypatch):
    monkeypatch.delattr(tarfile.TarFile, "extractall")  # whose `filter` older Pythons lack
    names = ("val/n01/a.png", "val/n02/b.png", "train/n01/c.png")
    content = tarred({f"imagenette2-320/{name}": png(IMAGES[0]) for name in names})
    REMOTES["imagenette"] = [server.serve("photos.tgz", content)]
    (data := tmp_path / "data").mkdir()
    (data / "preview.png").write_bytes(png(IMAGES[1]))
    album = ImageNetBatch(2).load(Locations(data, tmp_path / "downloads"))
    assert (album.label, sorted(album.files)) == ("imagenette2-320/val", ["n01/a.png", "n02/b.png"])
    assert shown(data) == ["preview.png"]


def test_an_archive_writes_nothing_outside_its_folder(server, tmp_path):
    with pytest.raises(Unavailable, match="outside itself"):
        download(server.serve("a.tgz", tarred({"../../../x": BODY})), tmp_path / "downloads")
    assert shown(tmp_path) == ["downloads"]


def on_the_hub(server, name, label, **splits):
    def parquet(rows):
        files = [{"bytes": png(image), "path": None} for image in IMAGES[rows]]
        return pd.DataFrame({"img": files, label: LABELS[rows]}).to_parquet()

    return [
        server.serve(f"{split}-00000-of-00001.parquet", parquet(rows), folder=name)
        for split, rows in splits.items()
    ]


def at_toronto(server):
    names = [*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]
    rows = IMAGES.transpose(0, 3, 1, 2).reshape(6, 5, -1)
    batches = {
        f"cifar-10-batches-py/{name}": pickle.dumps({"data": x, "labels": y.tolist()})
        for name, x, y in zip(names, rows, LABELS.reshape(6, 5), strict=True)
    }
    return [server.serve("cifar-10-python.tar.gz", tarred(batches))]


def test_cifar_is_the_same_from_the_hub_from_toronto_and_in_any_order(server, tmp_path, capsys):
    request, shuffled = SmallImages("cifar10", 25, test=5), RNG.permutation(25)
    arrays = {"x_train": IMAGES[shuffled], "y_train": LABELS[shuffled]}
    np.savez(tmp_path / "cifar10.npz", **arrays, x_test=IMAGES[25:], y_test=LABELS[25:])
    expected = request.load(Locations(tmp_path)).fingerprint

    SECOND_CHOICES["cifar10"] = at_toronto(server)
    assert request.load(Locations(None, tmp_path / "second")).fingerprint == expected
    assert "Trying another address" in capsys.readouterr().err
    REMOTES["cifar10"] = on_the_hub(server, "cifar10", "label", train=slice(25), test=slice(25, 30))
    assert request.load(Locations(None, tmp_path / "first")).fingerprint == expected
    assert shown(tmp_path / "first") == ["cifar10", "cifar10.npz"]


def test_only_the_test_images_of_cifar_100_are_fetched(server, tmp_path):
    REMOTES["cifar100 test"] = on_the_hub(server, "cifar100", "fine_label", test=slice(30))
    data = SmallImages("cifar100", 0, test=30).load(Locations(None, tmp_path))
    assert sorted(data.test.labels.tolist()) == sorted(LABELS)


def test_a_run_never_mixes_a_data_set_with_its_stand_in(server, tmp_path):
    with pytest.raises(Unavailable, match="403"):
        SmallImages("cifar10", 5).load(first := Locations(None, tmp_path))
    REMOTES["cifar10"] = at_toronto(server)  # the host is back
    with pytest.raises(Unavailable, match="403"):
        SmallImages("cifar10", 9).load(first)
    assert SmallImages("cifar10", 9).load(Locations(None, tmp_path)).label == "CIFAR-10"


def test_a_cut_mnist_file_is_fetched_again_unless_it_is_the_users(server, tmp_path):
    def idx(array):
        shape = np.array(array.shape, ">u4").tobytes()
        return gzip.compress(bytes([0, 0, 8, array.ndim]) + shape + array.astype("u1").tobytes())

    contents = {"images-idx3": idx(IMAGES[:, :28, :28, 0]), "labels-idx1": idx(LABELS)}
    REMOTES["mnist"] = [
        server.serve(f"{split}-{kind}-ubyte.gz", content)
        for split in ("train", "t10k")
        for kind, content in contents.items()
    ]
    request = Subset("mnist", 10)
    whole = request.load(Locations(None, tmp_path)).fingerprint
    (tmp_path / "train-images-idx3-ubyte.gz").write_bytes(contents["images-idx3"][:-99])
    np.savez(tmp_path / "cifar10.npz", x_test=IMAGES, y_test=LABELS)

    with pytest.raises(BadInput, match=r"train-images.*not a whole idx file"):
        request.load(Locations(tmp_path))
    assert len(SmallImages("cifar10", 0, test=3).load(Locations(tmp_path)).test) == 3
    assert request.load(Locations(None, tmp_path)).fingerprint == whole


def test_a_cut_checkpoint_is_replaced_where_torchvision_finds_it(server, tmp_path, monkeypatch):
    monkeypatch.setenv("TORCH_HOME", str(tmp_path))
    torch.save({"weight": torch.ones(900)}, saved := io.BytesIO())
    name = f"net-{hashlib.sha256(saved.getvalue()).hexdigest()[:8]}.pth"
    url = server.serve(name, saved.getvalue()).url
    (cache := tmp_path / "hub" / "checkpoints").mkdir(parents=True)
    (cache / name).write_bytes(saved.getvalue()[:500])

    fetch_checkpoint(url)
    assert torch.hub.load_state_dict_from_url(url, weights_only=True)["weight"].sum() == 900
    assert server.starts == [0]


@pytest.mark.parametrize("cause", ["timed out", "403"])
def test_the_hub_clients_timeouts_and_proxy_errors_mean_unavailable(server, cause):
    server.faults = ["silent"]
    client = type(huggingface_hub.get_session())
    if cause == "403":  # the server, as a proxy, refuses a tunnel to itself
        session, url = client(proxy=server.url), server.url.replace("http", "https")
    else:
        session, url = client(timeout=0.05), server.url
    refused = pytest.raises(Unavailable, match=f"hf:net cannot be downloaded: .*{cause}")
    with session, refused, fetching("hf:net"):
        session.get(url)


@pytest.mark.parametrize("scheme", ["socks5", "socks4"])
def test_a_proxy_that_the_client_cannot_use_means_unavailable(
    server, tmp_path, monkeypatch, scheme
):
    monkeypatch.setitem(sys.modules, "socksio", None)
    monkeypatch.setenv("all_proxy", server.url.replace("http", scheme))
    with pytest.raises(Unavailable, match="socks"):
        download(server.serve("file", BODY), tmp_path)
    with pytest.raises(Unavailable, match="socks"), fetching("hf:net"):
        huggingface_hub.hf_hub_download("a/net", "file", endpoint=server.url, cache_dir=tmp_path)


def test_a_runtime_error_means_unavailable_only_inside_a_transfer(server, tmp_path, monkeypatch):
    def fail(*_, **__):
        raise RuntimeError("CAS service error")

    monkeypatch.setattr(file_download, "get_hf_file_metadata", fail)
    with pytest.raises(Unavailable, match="CAS service"), fetching("hf:net"):
        huggingface_hub.hf_hub_download("a/net", "file", endpoint=server.url, cache_dir=tmp_path)
    with pytest.raises(RuntimeError), fetching("hf:net"):
        fail()
