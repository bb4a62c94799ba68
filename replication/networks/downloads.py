"""Pretrained weights arrive whole, or else are `Unavailable`, so that a stand-in can be used."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch.hub

from replication.errors import Unavailable
from replication.transfers import cause_of, fetch, network_errors


@contextmanager
def fetching(name: str) -> Iterator[None]:
    """Around a library's own download of the model `name`."""
    try:
        yield
    except network_errors() as error:
        raise Unavailable(f"{name} cannot be downloaded: {cause_of(error)}") from error


def fetch_checkpoint(url: str) -> None:
    """Put torchvision's weights where it looks for them.

    Its own download never times out, never resumes, and trusts a cut file that it finds there.
    """
    name = url.rsplit("/", 1)[1]
    digits = torch.hub.HASH_REGEX.search(name)  # the name ends in the start of the file's SHA-256
    path = Path(torch.hub.get_dir(), "checkpoints", name)
    fetch(url, path, f"sha256:{digits[1] if digits else ''}")
