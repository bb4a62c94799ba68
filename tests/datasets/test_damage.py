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


def places(size):
    return [*range(0, 130, 2), *range(130, size, 301), *range(size - 70, size, 2)]


def readings(path, read, versions):
    """What each version of a file gives, if it is not refused."""
    found = []
    for content in versions:
        path.write_bytes(content)
        with suppress(BadInput):
            found.append(np.asarray(read(path)))
    return found


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", FILES)
def test_a_cut_file_is_refused_unless_nothing_is_lost(tmp_path, kind):
    content, read = FILES[kind]
    versions = [content, *(content[:place] for place in places(len(content)))]
    whole, *others = readings(tmp_path / "file", read, versions)
    assert whole.size == PIXELS.size
    assert kind == "JPEG" or np.array_equal(np.sort(whole, None), np.sort(PIXELS, None))
    assert all(np.array_equal(each, whole) for each in others)


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", FILES)
def test_an_overwritten_byte_spoils_no_more_than_its_format_must_let_it(tmp_path, kind):
    """A checksum lets nothing through. An array without one loses the value that was hit."""
    content, read = FILES[kind]
    versions = [content, *(content[:n] + b"(" + content[n + 1 :] for n in places(len(content)))]
    whole, *others = readings(tmp_path / "file", read, versions)
    assert len(others) < len(versions) - 1, "at least a broken header is refused"
    allowed = {"npz": 0, "idx": 0, "PNG": 0, "npy": 1, "batch": 1}
    for each in others if kind in allowed else []:
        assert np.count_nonzero(each != whole) <= allowed[kind]
