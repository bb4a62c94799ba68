"""The order in which places are searched for data."""

import sys
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

from replication.datasets.download import download_set
from replication.errors import BadInput, Unavailable

T = TypeVar("T")


def stamps(paths: Iterable[Path]) -> list[tuple[int, ...]]:
    """Numbers that change whenever one of the files at `paths` is saved again."""
    statuses = (path.stat() for path in paths if path.exists())
    return [(each.st_ino, each.st_mtime_ns, each.st_ctime_ns, each.st_size) for each in statuses]


@dataclass(frozen=True)
class Locations:
    """The user's `data` folder, which is only read; then `downloads`, which `online` may fill."""

    data: Path | None = None
    downloads: Path | None = None
    online: bool = True
    _failures: dict[str, str] = field(default_factory=dict, compare=False, repr=False)

    def stamp(self) -> object:
        """It changes when a file in `data`, or in one of its folders, is saved again."""
        return self.data and stamps([*self.data.glob("*"), *self.data.glob("*/*")])

    def obtain(self, remote: str, wanted: str, find: Callable[[Path], T | None]) -> T:
        """What `find` finds first, downloading `remote` if it finds nothing on disk."""
        if self.data and (found := find(self.data)) is not None:
            return found
        try:
            if self.downloads and (found := find(self.downloads)) is not None:
                return found
        except BadInput as error:
            if not self.online:
                raise
            print(f"Downloading again, because {error}", file=sys.stderr)

        missing = f"{wanted} not found in {self.data or 'the data folder, which is not set'}"
        if self.downloads is None or not self.online:
            raise Unavailable(f"{missing}, and downloads are off")
        if failure := self._download(remote, self.downloads):
            raise Unavailable(f"{missing}, and {failure}")
        if (found := find(self.downloads)) is None:
            raise Unavailable(f"{missing}, and the official download does not hold that many")
        return found

    def _download(self, remote: str, folder: Path) -> str:
        """Why it failed, if it did. A run tries once, so as not to mix real data and stand-in."""
        if remote not in self._failures:
            try:
                download_set(remote, folder)
            except Unavailable as error:
                self._failures[remote] = str(error)
        return self._failures.get(remote, "")
