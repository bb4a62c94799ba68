"""Writing a file so that a crash cannot leave half of it."""

import os
import uuid
from pathlib import Path

from replication.errors import ReplicationError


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
