"""The order in which places are searched for data."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from replication.datasets.download import REMOTES, download
from replication.errors import Unavailable

T = TypeVar("T")


@dataclass(frozen=True)
class Locations:
    """The user's `data` folder, which is only read; then `downloads`, which `online` may fill."""

    data: Path | None = None
    downloads: Path | None = None
    online: bool = True

    def obtain(self, remote: str, wanted: str, find: Callable[[Path], T | None]) -> T:
        """What `find` finds first, downloading `remote` if it finds nothing on disk."""
        for folder in filter(None, (self.data, self.downloads)):
            if (found := find(folder)) is not None:
                return found

        missing = f"{wanted} not found in {self.data or 'DATA, which is not set'}"
        if self.downloads is None or not self.online:
            raise Unavailable(f"{missing}, and downloads are off")
        try:
            for file in REMOTES[remote]:
                download(file, self.downloads)
        except Unavailable as error:
            raise Unavailable(f"{missing}, and {error}") from error
        if (found := find(self.downloads)) is None:
            raise Unavailable(f"{missing}, and the official download does not hold that many")
        return found
