"""Fetching one file. It appears only once it is whole and its sum matches."""

import hashlib
from collections.abc import Callable
from pathlib import Path

from filelock import FileLock

from replication.errors import Unavailable

RANGE_NOT_SATISFIABLE = 416


def fetch(
    url: str, path: Path, checksum: str, unwrap: Callable[[bytes], bytes] | None = None
) -> None:
    """Make `path` the file at `url`, or raise `Unavailable`. A cut transfer goes on next time.

    `checksum` is `algorithm:hex digits`, which may be only the first few. It is that of the file
    after `unwrap`, which takes it out of whatever it is served in.
    """
    if matches(path, checksum):
        return
    part = path.with_name(f".{path.name}.{hashlib.sha256(url.encode()).hexdigest()[:8]}.part")
    failures: tuple[type[Exception], ...] = (*network_errors(), ValueError)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(path.with_name(f".{path.name}.lock")):
            if matches(path, checksum):  # another run fetched it meanwhile
                return
            _receive(url, part, path.name)
            try:
                if unwrap:
                    part.write_bytes(unwrap(part.read_bytes()))
                if not matches(part, checksum):
                    raise ValueError(f"the file's hash is not {checksum}")
                part.replace(path)
            finally:
                part.unlink(missing_ok=True)
    except failures as error:
        raise Unavailable(f"downloading {url} failed: {cause_of(error)}") from error


def matches(path: Path, checksum: str) -> bool:
    if not path.is_file():
        return False
    algorithm, _, digits = checksum.partition(":")
    with path.open("rb") as file:
        return hashlib.file_digest(file, algorithm).hexdigest().startswith(digits)


def network_errors() -> tuple[type[Exception], ...]:
    """A timeout or a proxy's refusal in the Hub's HTTP client is no `OSError`."""
    from http.client import HTTPException

    from huggingface_hub.errors import HTTPError

    return OSError, HTTPException, HTTPError


def cause_of(error: BaseException) -> str:
    """The first line, since network libraries follow it with paragraphs of advice."""
    return str(error).strip().partition("\n")[0] or type(error).__name__


def _receive(url: str, part: Path, title: str) -> None:
    """Add the rest of `url` to `part`. The Hub's client retries and resumes, from any host."""
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.file_download import http_get

    with part.open("ab") as file:
        try:
            http_get(url, file, resume_size=file.tell(), displayed_filename=title)
        except HfHubHTTPError as error:
            if error.response.status_code != RANGE_NOT_SATISFIABLE:  # which means: none is left
                raise
