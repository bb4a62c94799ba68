"""Downloading a data set, and leaving it in a layout that `layouts` finds."""

import io
import os
import shutil
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
from unlzw3 import unlzw

from replication.datasets.formats import read_image_parquet
from replication.datasets.remotes import REMOTES, SECOND_CHOICES, Remote
from replication.errors import Unavailable
from replication.transfers import fetch


def download_set(name: str, root: Path) -> None:
    """Fetch a data set into `root` from the first of its hosts that works, or `Unavailable`."""
    failures: list[str] = []
    for remotes in filter(None, (REMOTES[name], SECOND_CHOICES.get(name))):
        if failures:
            print(f"Trying another address, because {failures[-1]}", file=sys.stderr)
        try:
            paths = [download(remote, root) for remote in remotes]
        except Unavailable as error:
            failures.append(str(error))
            continue
        if paths[0].suffix == ".parquet":
            _convert(paths, root / f"{remotes[0].folder}.npz")
        return
    raise Unavailable("; ".join(failures))


def download(remote: Remote, root: Path) -> Path:
    """Fetch `remote` into `root`, unpacking an archive beside itself, or raise `Unavailable`."""
    path = root / remote.folder / remote.name
    wrapped = remote.member or remote.url.endswith(".Z")
    fetch(remote.url, path, remote.checksum, partial(_unwrap, remote) if wrapped else None)
    if path.name.endswith((".tar.gz", ".tgz")):
        _unpack(path)
    return path


def _unwrap(remote: Remote, content: bytes) -> bytes:
    if remote.member:
        try:
            content = zipfile.ZipFile(io.BytesIO(content)).read(remote.member)
        except (zipfile.BadZipFile, KeyError) as error:
            raise ValueError(f"it is not a zip archive that holds {remote.member}") from error
    return unlzw(content) if (remote.member or remote.url).endswith(".Z") else content


def _convert(splits: list[Path], archive: Path) -> None:
    """Parquet files of PNGs as one `.npz`, so that they are decoded only once."""
    arrays: dict = {}
    for path in splits:
        split = path.name.partition("-")[0]
        arrays[f"x_{split}"], arrays[f"y_{split}"] = read_image_parquet(path)
    with _out_of_sight(archive.parent) as scratch:
        np.savez(scratch / archive.name, **arrays)


def _unpack(archive: Path) -> None:
    """Plain files only. `extractall`'s own filter needs Python 3.11.4, which Debian 12 lacks."""
    with _out_of_sight(archive.parent) as scratch, tarfile.open(archive) as contents:
        for member in contents:
            target = Path(os.path.normpath(scratch / member.name))
            if not target.is_relative_to(scratch):
                raise Unavailable(f"{archive} holds a path outside itself, {member.name}")
            if member.isfile() and (source := contents.extractfile(member)):
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("wb") as file:
                    shutil.copyfileobj(source, file)


@contextmanager
def _out_of_sight(folder: Path) -> Iterator[Path]:
    """A place whose contents move into `folder` once whole, in place of any damaged copy there."""
    with tempfile.TemporaryDirectory(dir=folder.resolve(), prefix=".unpacking-") as name:
        (new := Path(name, "new")).mkdir()
        yield new
        for item in list(new.iterdir()):
            if (old := folder / item.name).is_dir():
                old.rename(Path(name, f"old {item.name}"))
            item.replace(old)
