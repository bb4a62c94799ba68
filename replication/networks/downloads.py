"""Pretrained weights arrive whole, or else are `Unavailable`, so that a stand-in can be used."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch.hub

from replication.errors import Unavailable
from replication.transfers import cause_of, fetch, network_errors

HUBS_TRANSFERS = ("huggingface_hub.file_download", "huggingface_hub.utils._http")


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Around a library's own download of the model `name`."""
    try:
        yield
    except Exception as error:
        if not (isinstance(error, network_errors()) or _arose_in_a_transfer(error)):
            raise
        raise Unavailable(f"{name} cannot be downloaded: {cause_of(error)}") from error


def _arose_in_a_transfer(error: Exception) -> bool:
    """Its type cannot tell: Xet raises a `RuntimeError`, and a SOCKS proxy an `ImportError`."""
    frames = (frame for frame, _ in traceback.walk_tb(error.__traceback__))
    return any(frame.f_globals.get("__name__") in HUBS_TRANSFERS for frame in frames)


def fetch_checkpoint(url: str) -> None:
    """Put torchvision's weights where it looks for them.

    Its own download never times out, never resumes, and trusts a cut file that it finds there.
    """
    name = url.rsplit("/", 1)[1]
    digits = torch.hub.HASH_REGEX.search(name)  # the name ends in the start of the file's SHA-256
    path = Path(torch.hub.get_dir(), "checkpoints", name)
    fetch(url, path, f"sha256:{digits[1] if digits else ''}")
