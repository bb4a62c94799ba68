"""Which folder holds the photographs, and in which order they are taken."""

import hashlib
import os
import re
import unicodedata
from collections.abc import Iterator
from pathlib import Path

SUFFIXES = {".jpg", ".jpeg", ".png", ".bmp", ".gif", ".webp", ".tif", ".tiff"}
VALIDATION = {"val", "valid", "validation"}
ELSEWHERE = {"train", "test", "devkit", "annotations", "imagesets"}
CLASS_FOLDER = re.compile(r"n\d{8}")
DEEPEST = 5  # as in Kaggle's imagenet-object-localization-challenge/ILSVRC/Data/CLS-LOC/val


def image_folder(root: Path) -> Path:
    """The validation split, if there is one; else a subfolder named like ImageNet; else `root`."""
    named = [
        folder
        for folder in _subfolders(root)
        if folder.name.lower().startswith(("imagenet", "ilsvrc"))
        and "devkit" not in _words(folder)
        and any(_images_below(folder))
    ]
    level = named or _subfolders(root)
    for _ in range(DEEPEST):
        for folder in level:
            if is_validation(folder) and any(_images_below(folder)):
                return folder
        level = [
            child
            for folder in level
            if not _words(folder) & ELSEWHERE and not CLASS_FOLDER.fullmatch(folder.name)
            for child in _subfolders(folder)
        ]
    return named[0] if named else root


def is_validation(folder: Path) -> bool:
    words = _words(folder)
    return bool(words & VALIDATION) and not words & ELSEWHERE


def list_images(folder: Path) -> list[Path]:
    """Every image below `folder`, sorted by a digest of its name, which mixes the classes."""

    def digest(path: Path) -> tuple[bytes, Path]:
        name = unicodedata.normalize("NFC", path.name)
        return hashlib.sha256(os.fsencode(name)).digest(), path

    return sorted(_images_below(folder), key=digest)


def _images_below(folder: Path) -> Iterator[Path]:
    seen = set()
    for parent, children, names in os.walk(folder, followlinks=True):
        if (real := os.path.realpath(parent)) in seen:  # a link back would repeat every image
            children.clear()
            continue
        seen.add(real)
        children[:] = sorted(filter(_is_shown, children))
        paths = (Path(parent, name) for name in filter(_is_shown, names))
        yield from (path for path in paths if path.suffix.lower() in SUFFIXES)


def _subfolders(folder: Path) -> list[Path]:
    _, children, _ = next(os.walk(folder), ("", [], []))
    return [folder / name for name in sorted(filter(_is_shown, children))]


def _is_shown(name: str) -> bool:
    return not name.startswith((".", "__MACOSX"))


def _words(folder: Path) -> set[str]:
    return set(re.findall("[a-z]+", folder.name.lower()))
