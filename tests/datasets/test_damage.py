"""A binary file that is cut or overwritten anywhere gives its true contents or a plain error."""

import gzip
import io
import pickle
from contextlib import suppress

import numpy as np
import pytest
from PIL import Image

from replication.datasets.formats import read_cifar_batch, read_idx, read_npy, read_npz
from replication.datasets.pixels import decode
from replication.errors import BadInput

PIXELS = np.random.default_rng(0).integers(256, size=(32, 32, 3), dtype=np.uint8)


def written(write):
    write(content := io.BytesIO())
    return content.getvalue()


def picture(kind):
    content = written(lambda file: Image.fromarray(PIXELS).save(file, kind))
    return content, lambda path: np.asarray(decode(path.name, path.read_bytes()))


FILES = {
    "npy": (written(lambda file: np.save(file, PIXELS)), read_npy),
    "npz": (
        written(lambda file: np.savez_compressed(file, x=PIXELS)),
        lambda path: list(read_npz(path).values()),
    ),
    "idx": (gzip.compress(b"\0\0\x08\x01\0\0\x0c\0" + PIXELS.tobytes()), read_idx),
    "batch": (
        pickle.dumps({"data": PIXELS.reshape(1, -1), "labels": [3]}),
        lambda path: read_cifar_batch(path, "labels")[0],
    ),
    **{kind: picture(kind) for kind in ("PNG", "JPEG", "TIFF", "BMP")},
}


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", FILES)
def test_cut_and_overwritten_files(tmp_path, kind):
    (content, read), path = FILES[kind], tmp_path / "file"
    path.write_bytes(content)
    whole, size = read(path), len(content)
    for place in [*range(0, 130, 2), *range(130, size, 301), *range(size - 70, size, 2)]:
        path.write_bytes(content[:place])
        with suppress(BadInput):
            assert np.array_equal(read(path), whole)
        path.write_bytes(content[:place] + b"(" + content[place + 1 :])
        with suppress(BadInput):
            read(path)
