"""Downloads from the official sources. A file appears only once it is whole and its sum matches."""

import tarfile
import tempfile
from dataclasses import dataclass
from pathlib import Path

import pooch
from unlzw3 import unlzw

from replication.errors import Unavailable

TIMEOUT = 10  # seconds of silence


@dataclass(frozen=True)
class Remote:
    """A file to fetch. For a Unix-compressed `.Z` file, `checksum` is that of its contents."""

    url: str
    checksum: str
    folder: str = "."

    @property
    def name(self) -> str:
        return self.url.rsplit("/", 1)[1].removesuffix(".Z")


_MNIST = "https://ossci-datasets.s3.amazonaws.com/mnist"  # the mirror that torchvision uses
_MNIST_SUMS = {
    "train-images-idx3-ubyte.gz": "f68b3c2dcbeaaa9fbdd348bbdeb94873",
    "train-labels-idx1-ubyte.gz": "d53e105ee54ea40749a09fcbcd1e9432",
    "t10k-images-idx3-ubyte.gz": "9fb629c4189551a2d022fa330f9573f3",
    "t10k-labels-idx1-ubyte.gz": "ec29112dd5afa0611ce80d1b7f02629c",
}
_CIFAR = "https://www.cs.toronto.edu/~kriz"
_UCI = "https://archive.ics.uci.edu/ml/machine-learning-databases"
_FAST_AI = "https://s3.amazonaws.com/fast-ai-imageclas"

REMOTES = {
    "mnist": [
        Remote(f"{_MNIST}/{name}", f"md5:{md5}", "MNIST/raw") for name, md5 in _MNIST_SUMS.items()
    ],
    "cifar10": [Remote(f"{_CIFAR}/cifar-10-python.tar.gz", "md5:c58f30108f718f92721af3b95e74349a")],
    "cifar100": [
        Remote(f"{_CIFAR}/cifar-100-python.tar.gz", "md5:eb9058c3a382ffc7106e4002c42a8d85")
    ],
    "waveform": [
        Remote(
            f"{_UCI}/waveform/waveform-+noise.data.Z",
            "sha256:b95842ef008156c06fbdebd9b6b1c45b058dfd6592d41f21c73b8c164b9579c6",
        )
    ],
    "imagenette": [
        Remote(f"{_FAST_AI}/imagenette2-320.tgz", "md5:3df6f0d01a2c9592104656642f5e78a3")
    ],
}


def download(remote: Remote, root: Path) -> Path:
    """Fetch `remote` into `root`, unpacking an archive beside itself, or raise `Unavailable`."""
    pooch.get_logger().setLevel("WARNING")
    folder = root / remote.folder
    try:
        path = Path(pooch.retrieve(remote.url, remote.checksum, remote.name, folder, None, _fetch))
    except (OSError, ValueError) as error:  # pooch reports a wrong checksum as a ValueError
        raise Unavailable(f"downloading {remote.url} failed: {_root_cause(error)}") from error
    if path.name.endswith((".tar.gz", ".tgz")):
        _unpack(path)
    return path


def _fetch(url: str, destination: str, _: object) -> None:
    pooch.HTTPDownloader(progressbar=True, timeout=TIMEOUT)(url, destination, None)
    if url.endswith(".Z"):
        Path(destination).write_bytes(unlzw(Path(destination)))


def _unpack(archive: Path) -> None:
    """Unpack out of sight, so that an interruption never leaves half a folder to be found."""
    with tempfile.TemporaryDirectory(dir=archive.parent, prefix=".unpacking-") as scratch:
        with tarfile.open(archive) as contents:
            contents.extractall(scratch, filter="data")
        for item in Path(scratch).iterdir():
            if not (archive.parent / item.name).exists():
                item.rename(archive.parent / item.name)


def _root_cause(error: BaseException) -> str:
    """Network libraries wrap one plain reason in several long ones."""
    while inner := error.__cause__ or error.__context__:
        error = inner
    return str(error)
