"""Where the project keeps its files, and how it writes them."""

import os
import uuid
from pathlib import Path

import pooch

from replication.errors import ReplicationError

PACKAGE = Path(__file__).resolve().parents[1]
INSTALLED = (PACKAGE / "notebooks").is_dir()  # a wheel carries the notebooks and the records
ROOT = Path() if INSTALLED else PACKAGE.parent
_CACHE = pooch.os_cache("nonlinearity-replication") if INSTALLED else ROOT / "data"

NOTEBOOKS = (PACKAGE if INSTALLED else ROOT) / "notebooks"
RECORDED = PACKAGE / "recorded" if INSTALLED else ROOT / "data" / "recorded"
DOWNLOADS = _CACHE / "downloads"
STORE = _CACHE / "store"
FIGURES = ROOT / "figures"
GALLERY = FIGURES / "standard"  # committed
TRIALS = FIGURES / "standard-changed"
BUILD = ROOT / "build"


def write_atomically(path: Path, content: str | bytes) -> None:
    """Readers see the old file or the whole new one, even after a crash or on a full disk."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with draft.open("wb") as file:
                file.write(content.encode() if isinstance(content, str) else content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise ReplicationError(
            f"cannot write {path}: {error.strerror}. Finished results are safe, and the next run "
            "goes on from them"
        ) from error
