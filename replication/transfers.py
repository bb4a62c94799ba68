"""Fetching one file. It appears only once it is whole and its sum matches."""

import hashlib
import time
from collections.abc import Callable
from http import HTTPStatus
from pathlib import Path

from filelock import FileLock

from replication.errors import Unavailable

MOST_REQUESTS = 30  # for one file
MOST_FRUITLESS = 5  # requests in a row that add nothing to it
PAUSE = 0.25  # seconds between requests, doubled for each fruitless one
PASSING_FAULTS = {408, 429, 500, 502, 503, 504}  # statuses that a later request may not get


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
    # The client raises an ImportError for a SOCKS proxy, unless `socksio` is installed.
    failures: tuple[type[Exception], ...] = (*network_errors(), ValueError, ImportError)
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
    """Add the rest of `url` to `part`, in a limited number of requests."""
    from huggingface_hub.errors import HTTPError

    part.touch()
    fruitless, longest = 0, part.stat().st_size
    for request in range(1, MOST_REQUESTS + 1):
        try:
            _append(url, part, title)
            return
        except HTTPError as error:
            size = part.stat().st_size
            fruitless, longest = 0 if size > longest else fruitless + 1, max(longest, size)
            response = getattr(error, "response", None)  # a cut or a timeout has none
            refused = response is not None and response.status_code not in PASSING_FAULTS
            if refused or fruitless == MOST_FRUITLESS or request == MOST_REQUESTS:
                raise
        time.sleep(PAUSE * 2**fruitless)


def _append(url: str, part: Path, title: str) -> None:
    """One request, through the Hub's client, which heeds its settings for proxies and timeouts."""
    from huggingface_hub import constants, get_session
    from huggingface_hub.utils import tqdm

    start, timeout = part.stat().st_size, constants.HF_HUB_DOWNLOAD_TIMEOUT
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    with get_session().stream("GET", url, headers=headers, timeout=timeout) as response:
        if response.status_code == HTTPStatus.REQUESTED_RANGE_NOT_SATISFIABLE:  # none is left
            return
        response.raise_for_status()
        if response.status_code != HTTPStatus.PARTIAL_CONTENT:  # the host cannot resume
            start = 0
        left = response.headers.get("Content-Length")
        sizes = {"initial": start, "total": left and start + int(left), "unit_scale": True}
        with (
            part.open("ab" if start else "wb") as file,
            tqdm(desc=title, unit="B", disable=None, **sizes) as bar,
        ):
            for chunk in response.iter_bytes():
                bar.update(file.write(chunk))
